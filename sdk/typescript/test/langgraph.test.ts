import { AIMessage, type BaseMessage, HumanMessage, RemoveMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  type BaseCheckpointSaver,
  Command,
  DeltaChannel,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  messagesDeltaReducer,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { TurnsealSaver } from "turnseal/langgraph";
import { expect, test } from "vitest";
import { z } from "zod";
import { reported, RISKY, shown } from "./support/reports.js";
import { cli, collect, filesWith, open, SECRET } from "./support/scratch.js";

type State = typeof MessagesAnnotation.State;
const thread = (thread_id: string) => ({ configurable: { thread_id } });
const say = (content: string) => ({ messages: [new HumanMessage(content)] });
const texts = (state: unknown) => (state as State).messages.map(({ text }) => text);

/** Calls the shell for a prompt that starts with `run`, and otherwise answers. */
function model({ messages }: State) {
  const { text } = messages.at(-1)!;
  if (text === "fail") throw new Error("The model is down.");
  const call = { id: `call-${messages.length}`, name: "bash", args: { command: text.slice(4) } };
  const reply = new AIMessage({
    ...(text.startsWith("run ") ? { content: "", tool_calls: [call] } : { content: "Done." }),
    response_metadata: { model_name: "mock" },
    usage_metadata: {
      input_tokens: 30,
      output_tokens: 5,
      total_tokens: 35,
      input_token_details: { cache_read: 20 },
    },
  });
  return { messages: [reply] };
}

function agent({ asks = false, state = MessagesAnnotation } = {}) {
  const run = () => (asks && interrupt("May I?"), JSON.stringify({ exitCode: 1 }));
  const bash = tool(run, { name: "bash", schema: z.object({ command: z.string() }) });
  return new StateGraph(state)
    .addNode("model", model)
    .addNode("tools", new ToolNode([bash]))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model");
}

const deltaState = Annotation.Root({ messages: () => new DeltaChannel(messagesDeltaReducer) });
const graphs = {
  "a graph": () => agent(),
  "a subgraph": () =>
    new StateGraph(MessagesAnnotation).addNode("inner", agent().compile()).addEdge(START, "inner"),
  "a delta channel": () => agent({ state: deltaState as unknown as typeof MessagesAnnotation }),
};

test.each([
  ["a graph", "async"],
  ["a graph", "exit"],
  ["a subgraph", "async"],
  ["a delta channel", "async"],
] as const)("the thread of %s with %s durability is a full session", async (name, durability) => {
  const { location } = await open();
  for (const prompt of [`run ${RISKY}`, "Thanks."]) {
    const checkpointer = new TurnsealSaver((await open(location)).store);
    await graphs[name]()
      .compile({ checkpointer })
      .invoke(say(prompt), { ...thread("t"), durability });
  }
  expect(shown(location, "langgraph:t")).toEqual([
    [
      "completed",
      `user_message: run ${RISKY}`,
      `command: ${RISKY} (failed)`,
      "assistant_message: Done.",
    ],
    ["completed", "user_message: Thanks.", "assistant_message: Done."],
  ]);
  expect(reported(location)).toEqual({
    prompts: 2,
    calls: 1,
    commands: [[RISKY, 1]],
    findings: ["force-push"],
    tokens: [30, 15, 60, 0],
  });
});

test("an interrupted graph goes on in another connection, in the same turn", async () => {
  const { store, location } = await open();
  const graph = agent({ asks: true });
  await graph
    .compile({ checkpointer: new TurnsealSaver(store) })
    .invoke(say("run ls"), thread("t"));
  await store.close();
  const checkpointer = new TurnsealSaver((await open(location)).store);
  await graph.compile({ checkpointer }).invoke(new Command({ resume: true }), thread("t"));
  expect(shown(location, "t")).toEqual([
    ["completed", "user_message: run ls", "command: ls (failed)", "assistant_message: Done."],
  ]);
});

test("a node's error fails the turn", async () => {
  const { store, location } = await open();
  const graph = agent().compile({ checkpointer: new TurnsealSaver(store) });
  await expect(graph.invoke(say("fail"), thread("t"))).rejects.toThrow("The model is down.");
  expect(shown(location, "t")).toEqual([["failed", "user_message: fail"]]);
});

test("edits, removals, changes in place and forks give the history that MemorySaver gives", async () => {
  const edits: Record<string, (messages: BaseMessage[]) => BaseMessage[]> = {
    add: ({ length }) => [new AIMessage(`reply ${length}`)],
    replace: ([, second]) => [new AIMessage({ id: second!.id, content: "replaced" })],
    trim: ([first]) => [new RemoveMessage({ id: first!.id! })],
    mutate: ([first]) => [Object.assign(first!, { content: "changed in place" })],
  };
  const state = Annotation.Root({ ...MessagesAnnotation.spec, bytes: Annotation<Uint8Array[]> });
  const history = async (checkpointer: BaseCheckpointSaver, reader = checkpointer) => {
    const graph = new StateGraph(state)
      .addNode("edit", ({ messages }) => ({ messages: edits[messages.at(-1)!.text]!(messages) }))
      .addEdge(START, "edit");
    const [writing, reading] = [checkpointer, reader].map((c) =>
      graph.compile({ checkpointer: c }),
    );
    const options = { ...thread("t"), durability: "sync" } as const;
    await writing!.invoke({ ...say("add"), bytes: [new Uint8Array([0, 255])] }, options);
    const { config: early } = await writing!.getState(thread("t"));
    for (const edit of ["add", "replace", "trim", "mutate"])
      await writing!.invoke(say(edit), options);
    await writing!.invoke(say("replace"), { ...options, ...early });
    const states = await collect(reading!.getStateHistory(thread("t")));
    return states.map(({ values, next }) => [
      texts(values),
      (values as typeof state.State).bytes,
      next,
    ]);
  };
  const { store } = await open();
  const ours = await history(new TurnsealSaver(store), new TurnsealSaver(store));
  expect(ours).toEqual(await history(new MemorySaver()));
  expect(JSON.stringify(ours)).toContain("changed in place");
});

test("a step stores what it adds", async () => {
  const checkpointer = new TurnsealSaver((await open()).store);
  const graph = agent().compile({ checkpointer });
  const copies = async () =>
    JSON.stringify(await collect(checkpointer.session("t").events())).split("heron").length;
  await graph.invoke(say("heron"), thread("t"));
  const before = await copies();
  for (let count = 0; count < 3; count++) await graph.invoke(say("More."), thread("t"));
  expect(await copies()).toBe(before);
});

test("a secret in the state is found and masked, also for a saver that has read it", async () => {
  const { store, location } = await open();
  const graph = new StateGraph(Annotation.Root({ note: Annotation<string> }))
    .addNode("keep", () => ({ note: `token:\n${SECRET}` }))
    .addEdge(START, "keep");
  const checkpointer = new TurnsealSaver(store);
  await graph.compile({ checkpointer }).invoke({}, thread("t"));
  expect(cli(location, "secrets")).not.toEqual([]);
  cli(location, "redact", "--secrets", "--yes");
  expect(filesWith(location, SECRET)).toEqual([]);
  for (const saver of [checkpointer, new TurnsealSaver(store)]) {
    const note = (await saver.get(thread("t")))?.channel_values.note;
    expect(note).toMatch(/^token:\n./);
    expect(note).not.toContain(SECRET);
  }
});

test("two savers share a thread, and see it erased", async () => {
  const { store, location } = await open();
  const savers = [store, (await open(location)).store].map((each) => new TurnsealSaver(each));
  const [one, other] = savers.map((checkpointer) => agent().compile({ checkpointer }));
  await one!.invoke(say("heron"), thread("t"));
  await other!.invoke(say("b"), thread("t"));
  expect(texts(await one!.invoke(say("c"), thread("t")))).toHaveLength(6);

  await savers[1]!.deleteThread("t");
  expect(filesWith(location, "heron")).toEqual([]);
  for (const prompt of "defg") await other!.invoke(say(prompt), thread("t"));
  const prompts = texts((await one!.getState(thread("t"))).values).filter(
    (text) => text !== "Done.",
  );
  expect(prompts).toEqual([..."defg"]);
});

test("ids that no session can have stay apart", async () => {
  const checkpointer = new TurnsealSaver((await open()).store);
  const graph = agent().compile({ checkpointer });
  const long = "é".repeat(200);
  const lookalike = checkpointer.session("a/b").id.slice("langgraph:".length);
  const ids = ["a/b", "a_b", "A_B", " a_b", "a\nb", lookalike, `${long}1`, `${long}2`];
  for (const id of ids) await graph.invoke(say(id), thread(id));
  for (const id of ids)
    expect(texts((await graph.getState(thread(id))).values)).toEqual([id, "Done."]);
  const listed = await collect(checkpointer.list({}));
  expect(new Set(listed.map(({ config }) => config.configurable?.thread_id as string))).toEqual(
    new Set(ids),
  );
});
