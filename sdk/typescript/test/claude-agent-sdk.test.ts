import { join } from "node:path";
import { json } from "node:stream/consumers";
import { deleteSession, listSessions, type Options, query } from "@anthropic-ai/claude-agent-sdk";
import { runSessionStoreConformance } from "@anthropic-ai/claude-agent-sdk/testing";
import { TurnsealSessionStore } from "turnseal/claude-agent-sdk";
import { describe, expect, test } from "vitest";
import { sendEvents, serve } from "./support/http.js";
import { reported, shown } from "./support/reports.js";
import { collect, filesWith, open, scratchFolder } from "./support/scratch.js";

describe("the SDK's conformance suite", () => {
  runSessionStoreConformance(async () => new TurnsealSessionStore((await open()).store), { test });
});

const COMMAND = "chmod 777 .";

/** A Messages API that answers each request with the next block, and keeps the requests. */
async function mockModel(...blocks: ({ text: string } | { name: string; input: object })[]) {
  const requests: string[] = [];
  let count = 0;
  const url = await serve(async (request, response) => {
    if (!/^\/v1\/messages(\?|$)/.test(request.url ?? "")) return void response.writeHead(404).end();
    const body = (await json(request)) as { model: string; messages: unknown; tools?: unknown[] };
    const isMain = Boolean(body.tools?.length);
    if (isMain) requests.push(JSON.stringify(body.messages));
    const block = (isMain && blocks.shift()) || { text: "OK" };
    const usage = {
      input_tokens: 10,
      output_tokens: 5,
      cache_read_input_tokens: 100,
      cache_creation_input_tokens: 20,
    };
    const id = `msg_${++count}`;
    const [content_block, delta, stop_reason] =
      "text" in block
        ? [{ type: "text", text: "" }, { type: "text_delta", text: block.text }, "end_turn"]
        : [
            { type: "tool_use", id: `toolu_${count}`, name: block.name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(block.input) },
            "tool_use",
          ];
    const message = {
      id,
      type: "message",
      role: "assistant",
      model: body.model,
      content: [],
      usage,
    };
    const events = [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 5 } },
      { type: "message_stop" },
    ];
    sendEvents(response, events);
  });
  return { url, requests };
}

/** Runs Claude Code in a new, empty home, and returns its session's id. */
async function ask(url: string, prompt: string, options: Options): Promise<string> {
  const home = scratchFolder();
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    // The SDK mirrors only what is written where it expects it.
    CLAUDE_CONFIG_DIR: join(home, ".claude"),
    ANTHROPIC_API_KEY: "dummy",
    ANTHROPIC_BASE_URL: url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  const permissions = { permissionMode: "default" as const, allowedTools: ["Bash", "Agent"] };
  const messages = await collect(query({ prompt, options: { ...options, ...permissions, env } }));
  const result = messages.findLast(({ type }) => type === "result");
  expect(result).toMatchObject({ subtype: "success", is_error: false });
  return String(result?.session_id);
}

test("Claude Code resumes on an empty home, and the session is a full one", async () => {
  const { store, location } = await open();
  const cwd = scratchFolder();
  const { url, requests } = await mockModel(
    { name: "Bash", input: { command: COMMAND } },
    { text: "It is open." },
    { text: "You said heron." },
  );
  const resume = await ask(url, "Remember heron.", {
    cwd,
    sessionStore: new TurnsealSessionStore(store),
  });

  const sessionStore = new TurnsealSessionStore((await open(location)).store);
  await ask(url, "What did I say?", { cwd, sessionStore, resume });
  for (const text of ["Remember heron.", COMMAND, "It is open."])
    expect(requests[2]).toContain(text);

  expect(shown(location, resume)).toEqual([
    [
      "completed",
      "user_message: Remember heron.",
      `command: ${COMMAND}`,
      "assistant_message: It is open.",
    ],
    ["completed", "user_message: What did I say?", "assistant_message: You said heron."],
  ]);
  expect(reported(location)).toEqual({
    prompts: 2,
    calls: 1,
    commands: [[COMMAND, 0]],
    findings: ["access-widened"],
    tokens: [30, 15, 300, 60],
  });
  expect(await listSessions({ dir: cwd, sessionStore })).toMatchObject([{ sessionId: resume }]);

  await deleteSession(resume, { dir: cwd, sessionStore });
  expect(filesWith(location, "heron")).toEqual([]);
});

test("a subagent's work is a session under its parent's", async () => {
  const { store, location } = await open();
  const task = {
    description: "Look",
    prompt: "Look around.",
    subagent_type: "general-purpose",
    run_in_background: false,
  };
  const { url } = await mockModel(
    { name: "Agent", input: task },
    { name: "Bash", input: { command: "echo inner" } },
    { text: "Looked." },
    { text: "Done." },
  );
  await ask(url, "Delegate.", {
    cwd: scratchFolder(),
    sessionStore: new TurnsealSessionStore(store),
  });

  const sessions = await store.list({ agent: "claude-code" });
  const [child, main] = [true, false].map((is) => sessions.find(({ parent }) => !!parent === is));
  expect(child?.parent).toBe(main!.id);
  expect(shown(location, child!.id)).toEqual([
    [
      "completed",
      "agent_message: Look around.",
      "command: echo inner",
      "assistant_message: Looked.",
    ],
  ]);
  expect(reported(location)).toMatchObject({ prompts: 1, calls: 2, tokens: [40, 20, 400, 80] });
});

test("an entry that is appended again is stored once, unless it has no uuid", async () => {
  const { store, location } = await open();
  const [one, other] = [store, (await open(location)).store].map(
    (s) => new TurnsealSessionStore(s),
  );
  const key = { projectKey: "a/b", sessionId: " odd/id " };
  const [a, b, tag] = [{ type: "x", uuid: "a" }, { type: "x", uuid: "b" }, { type: "tag" }];
  await one!.append(key, [a, tag]);
  await other!.append(key, [a, b]);
  await one!.append(key, [b, tag]);
  expect(await one!.load(key)).toEqual([a, tag, b, tag]);
  expect(await one!.listSessions("a/b")).toMatchObject([{ sessionId: " odd/id " }]);

  await other!.delete(key);
  await one!.append(key, [a]);
  expect(await one!.load(key)).toEqual([a]);
});
