import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { EventInput, Session } from "turnseal";
import { expect, test } from "vitest";
import { open, repository, scratchFolder } from "./support/scratch.js";

const BAD = { type: "no_such_event" } as unknown as EventInput;
const APPROVAL = { id: "may", kind: "approval", text: "rm notes.txt" } as const;

/** A session that is locked, and the same session as another process sees it. */
async function setUp() {
  const { store, location } = await open();
  const session = store.session("s");
  const writer = await session.lock();
  return { store, session, writer, other: (await open(location)).store.session("s") };
}

async function turnsOf(session: Session) {
  const { turns } = await session.page();
  return turns.map(({ status, items }) => [status, ...items.map(({ text }) => text)]);
}

test("calls that are not awaited keep their order, and halves of an emoji are joined", async () => {
  const { writer, other } = await setUp();
  const turn = await writer.begin("Count.");
  const words = Array.from({ length: 10_000 }, (_, index) => `${index} `);
  for (const word of words) void turn.text(word);
  void turn.reasoning("Hm.");
  void turn.text("\ud83d");
  const durable = turn.durable();
  void turn.text("\ude00");
  await Promise.all([durable, turn.end()]);
  expect(await turnsOf(other)).toEqual([["completed", "Count.", words.join(""), "Hm.", "😀"]]);
});

test("a host that awaits its deltas cannot run far ahead of the store", async () => {
  const turn = await (await setUp()).writer.begin("Count.");
  let hasYielded = false;
  setImmediate(() => (hasYielded = true));
  for (let count = 0; count < 10_000; count++) await turn.text("word");
  expect(hasYielded).toBe(true);
});

test("events that were refused fail the next call, so the turn cannot complete", async () => {
  const { store, writer, other } = await setUp();
  const turn = await writer.begin("Hello?");
  void turn.record(BAD);
  await expect(turn.end()).rejects.toMatchObject({ kind: "invalid" });
  void turn.record(BAD);
  await expect(turn.durable()).rejects.toMatchObject({ kind: "invalid" });
  await turn.fail(new Error("Lost."));
  expect(await turnsOf(other)).toEqual([["failed", "Hello?"]]);
  void writer.record(BAD);
  await expect(store.close()).rejects.toMatchObject({ kind: "invalid" });
});

test("a turn that is over cannot write into the next", async () => {
  const { writer } = await setUp();
  const first = await writer.begin("One.");
  await first.end();
  await writer.begin("Two.");
  expect(() => first.text("Late.")).toThrow("is over");
  await expect(first.end()).rejects.toThrow("is over");
});

test("a lock has one holder, and an aborted wait takes nothing", async () => {
  const { session, writer, other } = await setUp();
  expect(await other.tryLock()).toBeUndefined();
  await expect(other.lock({ signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  const waiting = session.lock();
  await writer.unlock();
  await (await waiting)[Symbol.asyncDispose]();
  expect(await other.tryLock()).toBeDefined();
});

test("the queue is followed, and a turn that the loop leaves open is interrupted", async () => {
  const { writer, other } = await setUp();
  await other.queue("One.");
  const stop = new AbortController();
  const working = (async () => {
    for await (const turn of writer.turns({ follow: true, signal: stop.signal })) {
      if (turn.prompt === "One.") await turn.end();
    }
  })();
  await expect.poll(() => turnsOf(other)).toEqual([["completed", "One."]]);
  await other.queue("Two.");
  await expect
    .poll(() => turnsOf(other), { timeout: 20_000 })
    .toContainEqual(["interrupted", "Two."]);
  stop.abort();
  await expect(working).rejects.toMatchObject({ name: "AbortError" });
});

test.each([false, true])(
  "a turn is steered and cancelled (signal read first: %s)",
  async (isEarly) => {
    const { writer, other } = await setUp();
    {
      await using turn = await writer.begin("Work.");
      if (isEarly) expect(turn.signal.aborted).toBe(false);
      const steered = turn.steering({ wait: true });
      await other.steer("Faster.");
      expect(await steered).toEqual(["Faster."]);
      expect(await turn.steering()).toEqual([]);
      await Promise.all([once(turn.signal, "abort"), other.cancel()]);
    }
    expect((await other.state()).turn?.status).toBe("cancelled");
  },
);

test("a question is answered, and a resumable approval outlives its host", async () => {
  const { store, writer, other } = await setUp();
  let request: string;
  {
    await using turn = await writer.begin("Tidy up.");
    const question = await turn.request({ id: "which", kind: "input_request", text: "Which?" });
    await other.answer(question, "notes.txt");
    expect(await turn.reply(question)).toMatchObject({ output: "notes.txt" });
    request = await turn.request(APPROVAL, { resumable: true });
    await expect(turn.reply(request, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
  }
  await store.close();
  await other.decide(request, "denied", "ada");
  await expect(other.decide(request, "approved", "bob")).rejects.toMatchObject({
    kind: "not_pending",
  });

  const resumed = await (await other.lock()).resume();
  expect(resumed).toMatchObject({ turn: { prompt: "Tidy up." }, requests: [request] });
  expect(await resumed?.turn.reply(request)).toMatchObject({
    status: "declined",
    decided_by: "ada",
  });
});

test("closing stores what was recorded, and the next writer finds the turn interrupted", async () => {
  const { store, writer, other } = await setUp();
  const turn = await writer.begin("Hello?");
  const digest = await writer.attach("A note.");
  void turn.text("Hel");
  await store.close();
  expect((await other.lock()).interrupted?.items.at(-1)?.text).toBe("Hel");
  expect((await other.getBlob(digest)).content.toString()).toBe("A note.");
});

test("a workspace is prepared, snapshotted, rewound and torn down", async () => {
  const { writer } = await setUp();
  const folder = scratchFolder();
  const commands = { setup: "echo old > file", teardown: "touch down" };
  await writer.prepare(folder, {
    repositories: [{ slug: "acme/app", url: repository(), ...commands }],
  });
  const [app, copy] = [join(folder, "app"), join(folder, "copy")];

  await writer.keepSnapshots(app);
  const turn = await writer.begin("Edit.");
  writeFileSync(join(app, "file"), "new\n");
  await turn.end();
  await writer.checkOutSnapshot(app, copy);
  await writer.rewind(turn.id);
  expect([app, copy].map((root) => readFileSync(join(root, "file"), "utf8"))).toEqual([
    "old\n",
    "new\n",
  ]);
  await writer.tearDown(folder);
  expect(existsSync(join(app, "down"))).toBe(true);
});

test("an agent's own output is recorded as the turn", async () => {
  const { writer, other } = await setUp();
  const turn = await writer.begin("Hello?");
  await turn.plan({ stream: "claude_code" });
  const lines = [
    { type: "system", subtype: "init", session_id: "native" },
    {
      type: "assistant",
      message: { id: "m", role: "assistant", content: [{ type: "text", text: "Hi." }] },
    },
    { type: "result", subtype: "success", is_error: false, result: "Hi.", session_id: "native" },
  ];
  expect(await turn.feed(lines.map((line) => `${JSON.stringify(line)}\n`).join(""))).toMatchObject({
    is_over: true,
  });
  expect(await turn.conclude()).toMatchObject({ status: "completed" });
  expect(await turnsOf(other)).toEqual([["completed", "Hello?", "Hi."]]);
});
