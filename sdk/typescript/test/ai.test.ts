import { json } from "node:stream/consumers";
import {
  AbstractChat,
  type ChatState,
  convertToModelMessages,
  DefaultChatTransport,
  isToolUIPart,
  pipeUIMessageStreamToResponse,
  stepCountIs,
  streamText,
  tool,
  type UIMessage,
  type UIMessageChunk,
} from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { TurnsealChats } from "turnseal/ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { serve } from "./support/http.js";
import { reported, RISKY, shown } from "./support/reports.js";
import { cli, collect, filesWith, open, SECRET } from "./support/scratch.js";

type Streamed = Awaited<ReturnType<MockLanguageModelV3["doStream"]>>["stream"];
type ModelPart = Streamed extends ReadableStream<infer Part> ? Part : never;
/** A delta, a call of the shell, something to wait for, or a failure. */
type Step = (string | { run: string } | Promise<unknown> | Error)[];

async function* play(step: Step): AsyncGenerator<ModelPart> {
  const hasText = step.some((each) => typeof each === "string");
  if (hasText) yield { type: "text-start", id: "t" };
  for (const each of step) {
    if (typeof each === "string") yield { type: "text-delta", id: "t", delta: each };
    else if (each instanceof Promise) await each;
    else if (each instanceof Error) yield { type: "error", error: each };
    else
      yield {
        type: "tool-call",
        toolCallId: "call",
        toolName: "bash",
        input: JSON.stringify({ command: each.run }),
      };
  }
  if (hasText) yield { type: "text-end", id: "t" };
  const usage = {
    inputTokens: { total: 30, noCache: 10, cacheRead: 20, cacheWrite: 0 },
    outputTokens: { total: 5, text: 5, reasoning: 0 },
  };
  const unified = step.some((each) => typeof each === "object" && "run" in each)
    ? "tool-calls"
    : "stop";
  yield { type: "finish", usage, finishReason: { unified, raw: undefined } };
}

/** A route's call of `reply`, with a model that plays these steps. */
function replier(chats: TurnsealChats, steps: Step[], { needsApproval = false } = {}) {
  const model = new MockLanguageModelV3({
    doStream: ({ abortSignal }) => {
      const parts = play(steps.shift()!);
      const stream = new ReadableStream<ModelPart>({
        start: (controller) =>
          abortSignal?.addEventListener("abort", () => controller.error(abortSignal.reason)),
        async pull(controller) {
          const next = await parts.next();
          if (next.done) controller.close();
          else controller.enqueue(next.value);
        },
      });
      return Promise.resolve({ stream });
    },
  });
  const inputSchema = z.object({ command: z.string() });
  const tools = { bash: tool({ inputSchema, needsApproval, execute: () => ({ exitCode: 0 }) }) };
  return async (messages: UIMessage[]) => {
    const prompt = await convertToModelMessages(messages);
    return chats.reply("c", messages, (abortSignal) =>
      streamText({
        model,
        prompt,
        tools,
        abortSignal,
        stopWhen: stepCountIs(5),
        onError: () => {},
      }),
    );
  };
}

/** What `useChat` wraps. */
class Chat extends AbstractChat<UIMessage> {
  constructor(api: string, messages: UIMessage[] = []) {
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages,
      pushMessage: (message) => void (state.messages = [...state.messages, message]),
      popMessage: () => void (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) =>
        void (state.messages = state.messages.with(index, message)),
      snapshot: (thing) => structuredClone(thing),
    };
    super({ id: "c", state, transport: new DefaultChatTransport({ api }) });
  }
}

const user = (id: string, text: string): UIMessage => ({
  id,
  role: "user",
  parts: [{ type: "text", text }],
});
const textOf = (message?: UIMessage) =>
  message?.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
const deltasOf = (chunks: UIMessageChunk[]) =>
  chunks.flatMap((chunk) => (chunk.type === "text-delta" ? chunk.delta : []));
const never = new Promise(() => undefined);

async function setUp() {
  const { store, location } = await open();
  const elsewhere = new TurnsealChats((await open(location)).store);
  return { store, location, chats: new TurnsealChats(store), elsewhere };
}

async function untilText(chats: TurnsealChats): Promise<void> {
  for await (const { event } of chats.session("c").events({ follow: true })) {
    if (event.type === "text_delta") return;
  }
}

test("clients that reconnect mid-reply, to another server, get each delta once", async () => {
  const { chats, elsewhere } = await setUp();
  let release = () => {};
  const gate = new Promise<void>((resolve) => (release = resolve));
  const words = ["one ", "two ", "two ", "three"];
  const reply = replier(chats, [[...words.slice(0, 2), gate, ...words.slice(2)]]);
  const api = await serve(async (request, response) => {
    const stream =
      request.method === "POST"
        ? await reply(((await json(request)) as { messages: UIMessage[] }).messages)
        : await elsewhere.resume("c");
    if (stream) await pipeUIMessageStreamToResponse({ response, stream });
    else response.writeHead(204).end();
  });

  const dropped = new Chat(api);
  const sending = dropped.sendMessage({ text: "Count." });
  await expect.poll(() => textOf(dropped.lastMessage), { timeout: 20_000 }).toBe("one two ");
  await dropped.stop();
  await sending;

  const reloaded = new Chat(api, await elsewhere.load("c"));
  const raw = collect((await elsewhere.resume("c"))!);
  const resuming = Promise.all([dropped.resumeStream(), reloaded.resumeStream()]);
  await expect
    .poll(() => [dropped.status, reloaded.status], { timeout: 20_000 })
    .toEqual(["streaming", "streaming"]);
  release();
  await resuming;

  expect(deltasOf(await raw)).toEqual(words);
  expect(dropped.messages.map(textOf)).toEqual(["Count.", words.join("")]);
  expect(reloaded.messages).toEqual(dropped.messages);
  expect(await elsewhere.load("c")).toEqual(dropped.messages);
  expect(await elsewhere.resume("c")).toBeUndefined();
});

test("a chat is a full session, and saving it again adds nothing", async () => {
  const { chats, location } = await setUp();
  const reply = replier(chats, [[{ run: RISKY }], ["Pushed", "."], ["Welcome."]]);
  await collect(await reply([user("1", "Push.")]));
  await collect(await reply([...(await chats.load("c")), user("2", "Thanks.")]));
  await chats.save("c", await chats.load("c"));
  expect(shown(location, "ai-sdk:c")).toEqual([
    ["completed", "user_message: Push.", `command: ${RISKY}`, "assistant_message: Pushed."],
    ["completed", "user_message: Thanks.", "assistant_message: Welcome."],
  ]);
  expect(reported(location)).toEqual({
    prompts: 2,
    calls: 1,
    commands: [[RISKY, 0]],
    findings: ["force-push"],
    tokens: [30, 15, 60, 0],
  });

  await chats.save("copy", await chats.load("c"));
  expect(shown(location, "copy")).toEqual(shown(location, "c"));
});

test("a call that is approved in a later request counts once", async () => {
  const { chats, location } = await setUp();
  const reply = replier(chats, [[{ run: "ls" }], ["Listed."]], { needsApproval: true });
  await collect(await reply([user("1", "List.")]));
  const messages = await chats.load("c");
  const call = messages[1]!.parts.find(isToolUIPart)!;
  Object.assign(call, {
    state: "approval-responded",
    approval: { ...call.approval, approved: true },
  });
  await collect(await reply(messages));
  expect((await chats.load("c")).map(textOf)).toEqual(["List.", "Listed."]);
  expect(reported(location)).toMatchObject({ prompts: 1, calls: 1, commands: [["ls", 0]] });
});

test("regenerating replaces the reply, and deleting erases both", async () => {
  const { chats, location } = await setUp();
  const reply = replier(chats, [["heron"], ["egret"]]);
  for (let count = 0; count < 2; count++) await collect(await reply([user("1", "A bird?")]));
  expect((await chats.load("c")).map(textOf)).toEqual(["A bird?", "egret"]);
  expect(filesWith(location, "heron")).not.toEqual([]);
  await chats.delete("c");
  expect(await chats.load("c")).toEqual([]);
  expect(filesWith(location, "heron")).toEqual([]);
});

test("another process can stop a reply, whose text so far is kept", async () => {
  const { chats, elsewhere, location } = await setUp();
  const chunks = collect(await replier(chats, [["Well", never]])([user("1", "Talk.")]));
  await untilText(elsewhere);
  await elsewhere.session("c").cancel();
  expect((await chunks).at(-1)?.type).toBe("abort");
  expect((await chats.load("c")).map(textOf)).toEqual(["Talk.", "Well"]);
  expect(shown(location, "c")[0]?.[0]).toBe("cancelled");
});

test("a model's error fails the turn, with its class", async () => {
  const { chats } = await setUp();
  await collect(await replier(chats, [[new Error("429 Too Many Requests")]])([user("1", "Talk.")]));
  expect((await chats.session("c").page()).turns).toMatchObject([
    { status: "failed", failure: { class: "rate_limited" } },
  ]);
});

test("a resumed stream ends with an error when its writer has gone", async () => {
  const { store, chats, elsewhere } = await setUp();
  await replier(chats, [["Well", never]])([user("1", "Talk.")]);
  await untilText(elsewhere);
  const chunks = collect((await elsewhere.resume("c"))!);
  await store.close();
  expect(deltasOf(await chunks)).toEqual(["Well"]);
  expect((await chunks).at(-1)?.type).toBe("error");
});

test("a secret that spans deltas is masked in all that is stored", async () => {
  const { chats, location } = await setUp();
  const halves = [SECRET.slice(0, 12), SECRET.slice(12)];
  await collect(await replier(chats, [["It is ", ...halves]])([user("1", "Which token?")]));
  cli(location, "redact", "--secrets", "--yes");
  expect(filesWith(location, halves[1]!)).toEqual([]);
  expect(textOf((await chats.load("c"))[1])).toMatch(/^It is ./);
});
