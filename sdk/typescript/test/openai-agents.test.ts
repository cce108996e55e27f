import { once } from "node:events";
import { json } from "node:stream/consumers";
import {
  type AgentInputItem,
  RunState,
  setTraceProcessors,
  setTracingDisabled,
  withTrace,
} from "@openai/agents";
import { TurnsealSession, TurnsealTracingProcessor } from "turnseal/openai-agents";
import { expect, test } from "vitest";
import { sendEvents, serve } from "./support/http.js";
import { agent, runner } from "./support/openai-agent.js";
import { reported, RISKY, shown } from "./support/reports.js";
import { cli, filesWith, open, start } from "./support/scratch.js";

/** A Responses API. It calls a tool for a prompt that starts with `run` or `shell`. */
async function mockModel() {
  const requests: string[] = [];
  const url = await serve(async (request, response) => {
    const body = (await json(request)) as { input: { content?: string }[]; stream?: boolean };
    const id = requests.push(JSON.stringify(body.input));
    const [verb, ...words] = String(body.input.at(-1)?.content).split(" ");
    if (verb === "fail") return void response.writeHead(400).end('{"error":{"message":"No."}}');
    const command = words.join(" ");
    const item = {
      run: {
        type: "function_call",
        call_id: `call_${id}`,
        name: "bash",
        arguments: JSON.stringify({ command }),
      },
      shell: { type: "shell_call", call_id: `call_${id}`, action: { commands: [command] } },
    }[verb!] ?? {
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text: "Done." }],
    };
    const usage = {
      input_tokens: 30,
      output_tokens: 5,
      total_tokens: 35,
      input_tokens_details: { cached_tokens: 20 },
    };
    const output = [{ ...item, id: `item_${id}`, status: "completed" }];
    const whole = { id: `resp_${id}`, model: "mock", status: "completed", output, usage };
    const completed = { type: "response.completed", response: whole };
    if (body.stream) return sendEvents(response, [completed]);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(whole));
  });
  return { url, requests };
}

async function setUp(isTraced: boolean) {
  const { store, location } = await open();
  const processor = new TurnsealTracingProcessor(store);
  setTracingDisabled(false);
  setTraceProcessors(isTraced ? [processor] : []);
  return {
    store,
    location,
    processor,
    session: new TurnsealSession(store, "c"),
    ...(await mockModel()),
  };
}

test.each([
  { name: "a session alone", traced: false },
  { name: "a session alone, streamed", traced: false, stream: true },
  { name: "a processor alone", traced: true, config: { groupId: "c" }, sessionless: true },
  { name: "both", traced: true, config: { groupId: "c" } },
  { name: "both, streamed", traced: true, config: { groupId: "c" }, stream: true },
  { name: "both, without a group", traced: true },
  {
    name: "both, without sensitive data",
    traced: true,
    config: { traceIncludeSensitiveData: false },
  },
])(
  "$name gives a full session, with nothing twice",
  async ({ traced, config, stream, sessionless }) => {
    const { location, processor, url, ...made } = await setUp(traced);
    const session = sessionless ? undefined : made.session;
    for (const prompt of [`run ${RISKY}`, "shell make"]) {
      if (stream)
        await (
          await runner(url, config).run(agent(), prompt, { session, stream })
        ).completed;
      else await runner(url, config).run(agent(), prompt, { session });
    }
    await processor.forceFlush();
    expect(shown(location, "openai-agents:c")).toEqual([
      ["completed", `user_message: run ${RISKY}`, `command: ${RISKY}`, "assistant_message: Done."],
      [
        "completed",
        "user_message: shell make",
        "command: make (failed)",
        "assistant_message: Done.",
      ],
    ]);
    expect(reported(location)).toEqual({
      prompts: 2,
      calls: 2,
      commands: [
        [RISKY, 0],
        ["make", 3],
      ],
      findings: ["force-push"],
      tokens: [40, 20, 80, 0],
    });
    expect(await made.session.getItems()).toHaveLength(sessionless ? 0 : 8);
  },
);

test.each([false, true])(
  "a run that waits for approval counts once (traced: %s)",
  async (traced) => {
    const { store, location, processor, session, url } = await setUp(traced);
    const worker = agent({ needsApproval: true });
    const paused = await runner(url).run(worker, "run ls", { session });
    const state = await RunState.fromString(worker, paused.state.toString());
    for (const request of state.getInterruptions()) state.approve(request);
    await runner(url).run(worker, state, { session: new TurnsealSession(store, "c") });
    await processor.forceFlush();
    expect(reported(location)).toMatchObject({
      prompts: 1,
      calls: 1,
      commands: [["ls", 0]],
      tokens: [20, 10, 40, 0],
    });
  },
);

test.each([false, true])(
  "with the processor alone, a resumed run keeps its group and its result (stored: %s)",
  async (isStored) => {
    const { location, processor, url } = await setUp(true);
    const worker = agent({ needsApproval: true });
    const paused = await runner(url, { groupId: "c" }).run(worker, "run ls");
    const state = isStored
      ? await RunState.fromString<undefined, typeof worker>(worker, paused.state.toString())
      : paused.state;
    for (const request of state.getInterruptions()) state.approve(request);
    await runner(url).run(worker, state);
    await processor.forceFlush();
    expect(cli(location, "list", "--all")).toMatchObject([{ id: "openai-agents:c" }]);
    expect(reported(location)).toMatchObject({ prompts: 1, calls: 1, commands: [["ls", 0]] });
  },
);

test.each([false, true])("runs that overlap keep their own turns (session: %s)", async (has) => {
  const { location, processor, session, url } = await setUp(true);
  const run = (word: string) =>
    runner(url).run(agent(), `run echo ${word}`, { session: has ? session : undefined });
  const work = async () => {
    await Promise.all(["a", "b", "c"].map(run));
    await run("d");
  };
  await withTrace("Parallel", work, { groupId: "c" });
  await processor.forceFlush();
  const sessions = cli<{ id: string; parent: string | null }>(location, "list", "--all");
  const parents = sessions.flatMap(({ parent }) => parent ?? []);
  expect(parents).toEqual(["openai-agents:c", "openai-agents:c"]);
  expect(sessions.flatMap(({ id }) => shown(location, id)).sort()).toEqual(
    [..."abcd"].map((word) => [
      "completed",
      `user_message: run echo ${word}`,
      `command: echo ${word}`,
      "assistant_message: Done.",
    ]),
  );
  expect(reported(location).tokens).toEqual([80, 40, 160, 0]);
  expect(await session.getItems()).toHaveLength(has ? 16 : 0);
});

test("an agent that is run as a tool adds its calls and usage, but no prompt", async () => {
  const { location, processor, session, url } = await setUp(true);
  const inner = agent().asTool({
    toolName: "bash",
    toolDescription: "Delegates.",
    parameters: {
      type: "object",
      properties: { command: { type: "string" } },
      required: ["command"],
      additionalProperties: false,
    },
    inputBuilder: () => "shell make",
  });
  await runner(url).run(agent().clone({ tools: [inner] }), "run outer", { session });
  await processor.forceFlush();
  expect(reported(location)).toMatchObject({ prompts: 1, calls: 2, tokens: [40, 20, 80, 0] });
});

test("a model's error fails the turn", async () => {
  const { location, processor, session, url } = await setUp(true);
  await expect(runner(url, { groupId: "c" }).run(agent(), "fail", { session })).rejects.toThrow(
    "No.",
  );
  await processor.forceFlush();
  expect(shown(location, "c").map(([status]) => status)).toEqual(["failed"]);
});

test("a run that is killed leaves its call behind, and the conversation goes on", async () => {
  const { location, session, url, requests } = await setUp(false);
  const host = (prompt: string) => start("test/support/openai-host.ts", location, url, prompt);
  expect(await once(host("Remember heron."), "exit")).toEqual([0, null]);

  const doomed = host("run hang");
  for await (const { event } of session.session.events({ follow: true })) {
    if (event.type === "item" && event.kind === "command") break;
  }
  doomed.kill("SIGKILL");
  await once(doomed, "exit");

  expect(await once(host("Go on."), "exit")).toEqual([0, null]);
  expect(requests.at(-1)).toContain("Remember heron.");
  expect(shown(location, "c")).toEqual([
    ["completed", "user_message: Remember heron.", "assistant_message: Done."],
    ["interrupted", "user_message: run hang", "command: hang (unknown)"],
    ["completed", "user_message: Go on.", "assistant_message: Done."],
  ]);
  expect(reported(location)).toMatchObject({ prompts: 3, calls: 1, tokens: [30, 15, 60, 0] });
});

test("popping and clearing change the context and keep the record, until it is forgotten", async () => {
  const { location, session, url } = await setUp(false);
  await runner(url).run(agent(), "run echo heron", { session });
  const items = await session.getItems();
  expect(await session.getItems(1)).toEqual(items.slice(-1));
  expect(await session.getItems(0)).toEqual([]);
  expect(await session.popItem()).toEqual(items.at(-1));
  await session.clearSession();
  expect(await session.popItem()).toBeUndefined();

  await session.addItems(items);
  expect(await session.getItems()).toEqual(items);
  expect(cli(location, "list")).toMatchObject([{ prompts: 1, tool_calls: 1 }]);

  await session.session.forget();
  expect(filesWith(location, "heron")).toEqual([]);
});

test("bytes in an item come back as bytes", async () => {
  const { session } = await setUp(false);
  const output = {
    type: "image",
    image: { data: new Uint8Array([1, 255]), mediaType: "image/png" },
  } as const;
  const item: AgentInputItem = {
    type: "function_call_result",
    name: "look",
    callId: "1",
    status: "completed",
    output,
  };
  await session.addItems([item]);
  expect(await session.getItems()).toEqual([item]);
});
