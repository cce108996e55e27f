// A thread of 1,000 steps, each of which adds a message. Both checkpointers have their defaults.

import { randomBytes, randomUUID } from "node:crypto";
import { readdirSync, statSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { performance } from "node:perf_hooks";
import { AIMessage } from "@langchain/core/messages";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { Store } from "../dist/index.js";
import { TurnsealSaver } from "../dist/langgraph/index.js";

const STEPS = 1000;

async function sqlite(folder) {
  const saver = SqliteSaver.fromConnString(join(folder, "checkpoints.db"));
  return { saver, close: () => saver.db.close() };
}

async function turnseal(folder) {
  const store = await Store.open(folder);
  return { saver: new TurnsealSaver(store), close: () => store.close() };
}

async function timed(open, folder, use) {
  const start = performance.now();
  const { saver, close } = await open(folder);
  const reply = () =>
    new AIMessage({ id: randomUUID(), content: randomBytes(150).toString("hex") });
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", () => ({ messages: [reply()] }))
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.length > STEPS ? END : "model"))
    .compile({ checkpointer: saver });
  const config = { configurable: { thread_id: "t" }, recursionLimit: STEPS + 10 };
  const { messages } = await use(graph, config);
  await close();
  if (messages.length !== STEPS + 1) throw new Error(`The thread has ${messages.length} messages.`);
  return (performance.now() - start) / 1000;
}

async function measure(open, folder) {
  mkdirSync(folder, { mode: 0o700 });
  const input = { messages: [{ role: "user", content: "Go on." }] };
  const run = await timed(open, folder, (graph, config) => graph.invoke(input, config));
  const load = await timed(
    open,
    folder,
    async (graph, config) => (await graph.getState(config)).values,
  );
  const files = readdirSync(folder, { recursive: true });
  const disk =
    files.reduce((sum, file) => sum + statSync(join(folder, file)).blocks * 512, 0) / 1e6;
  return { run, load, disk };
}

export async function langgraph(folder) {
  const ours = await measure(turnseal, join(folder, "turnseal"));
  const theirs = await measure(sqlite, join(folder, "sqlite"));
  const line = (label, key, unit) =>
    `LangGraph, ${label}: ${ours[key].toFixed(2)} ${unit} against ${theirs[key].toFixed(2)} ${unit}, ` +
    `${(ours[key] / theirs[key]).toFixed(3)} x SQLite`;
  return [
    line("disk", "disk", "MB"),
    line("run", "run", "s"),
    line("reopen and load", "load", "s"),
  ];
}
