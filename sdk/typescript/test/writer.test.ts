import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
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

test("after a refusal nothing is sent and nothing is durable, until the turn is failed", async () => {
  const { writer, other } = await setUp();
  const turn = await writer.begin("One.");
  void turn.record(BAD);
  const first = turn.durable();
  void turn.text("Dropped.");
  const results = await Promise.allSettled([first, turn.durable(), turn.request(APPROVAL)]);
  expect(results.map(({ status }) => status)).toEqual(["rejected", "rejected", "rejected"]);
  await expect(turn.durable()).rejects.toMatchObject({ kind: "invalid" });
  await turn[Symbol.asyncDispose]();
  await (await writer.begin("Two.")).end();
  expect(await turnsOf(other)).toEqual([
    ["failed", "One."],
    ["completed", "Two."],
  ]);
});

test("a writer begins no turn while one is open, and a disposal ends only its own", async () => {
  const { writer, other } = await setUp();
  const beginning = writer.begin("One.");
  await expect(writer.begin("At once.")).rejects.toThrow("has not ended");
  const first = await beginning;
  await expect(writer.beginNext()).rejects.toThrow("has not ended");
  await expect(writer.resume()).rejects.toThrow("has not ended");
  const [, second] = await Promise.all([first[Symbol.asyncDispose](), writer.begin("Two.")]);
  await second.end();
  expect(await turnsOf(other)).toEqual([
    ["interrupted", "One."],
    ["completed", "Two."],
  ]);
});

test("steering that the host does not ask for becomes the next turn", async () => {
  const { writer, other } = await setUp();
  const turn = await writer.begin("Work.");
  expect(turn.signal.aborted).toBe(false);
  await other.steer("Faster.");
  await setTimeout(200);
  await turn.end();
  expect((await writer.beginNext())?.prompt).toBe("Faster.");
});

test("a turn's own end does not abort its signal, and ends a wait for steering", async () => {
  const { writer } = await setUp();
  for (const pauseMs of [0, 0, 1, 2, 5, 20]) {
    const turn = await writer.begin("Work.");
    const [{ signal }, steered] = [turn, turn.steering({ wait: true })];
    if (pauseMs) await setTimeout(pauseMs);
    await turn.end();
    expect(await steered).toEqual([]);
    await writer.durable();
    expect(signal.aborted).toBe(false);
  }
});

test("a turn that could not end still hears of its cancellation", async () => {
  const { writer, other } = await setUp();
  const turn = await writer.begin("Work.");
  const { signal } = turn;
  await expect(turn.conclude()).rejects.toMatchObject({ kind: "invalid" });
  await Promise.all([once(signal, "abort"), other.cancel()]);
});

test("a turn outlives its hosts until its last resumable request has a reply", async () => {
  const { session, writer, other } = await setUp();
  let turn = await writer.begin("Tidy up.");
  const requests: string[] = [];
  for (const id of "abc")
    requests.push(await turn.request({ ...APPROVAL, id }, { resumable: true }));
  for (let holder = writer; requests.length > 0;) {
    const request = requests.shift()!;
    await other.decide(request, "approved", "ada");
    await turn.reply(request);
    await turn[Symbol.asyncDispose]();
    await holder.unlock();
    holder = await session.lock();
    const resumed = await holder.resume();
    expect(resumed?.requests ?? []).toEqual(requests);
    turn = resumed?.turn ?? turn;
  }
});

test.each([
  ["setup", "abort"],
  ["setup", "close"],
  ["teardown", "abort"],
  ["teardown", "close"],
])("a running %s is killed on %s", async (command, way) => {
  const { store, writer } = await setUp();
  const folder = scratchFolder();
  const pidFile = join(folder, "pid");
  const slow = {
    [command]: `echo $$ > ${pidFile}.new; mv ${pidFile}.new ${pidFile}; exec sleep 600`,
  };
  const stop = new AbortController();
  const running = writer
    .prepare(folder, { repositories: [{ slug: "acme/app", url: repository(), ...slow }] }, stop)
    .then(() => writer.tearDown(folder, stop));
  const stopped = expect(running).rejects.toMatchObject(
    way === "abort" ? { name: "AbortError" } : { kind: "disconnected" },
  );
  await expect.poll(() => existsSync(pidFile), { timeout: 30_000 }).toBe(true);
  if (way === "abort") stop.abort();
  await (way === "abort" ? writer.unlock() : store.close());
  await stopped;
  const commandLine = `/proc/${readFileSync(pidFile, "utf8").trim()}/cmdline`;
  const isAlive = () => existsSync(commandLine) && readFileSync(commandLine).length > 0;
  await expect.poll(isAlive, { timeout: 10_000 }).toBe(false);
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
