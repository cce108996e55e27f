import type { EventInput } from "turnseal";
import { expect, test } from "vitest";
import { collect, open } from "./support/scratch.js";

const note = (data: number): EventInput => ({ type: "custom", name: "note", data });
const turn = (id: string): EventInput[] => [
  { type: "turn_started", turn: id, prompt: id },
  { type: "message", json: `"${id}"` },
  { type: "turn_ended" },
];

test("an append is conditional and idempotent on request, and errors have a kind", async () => {
  const session = (await open()).store.session("s");
  await expect(session.state()).rejects.toMatchObject({ name: "TurnsealError", kind: "not_found" });
  await session.create({ agent: "test" });
  await expect(session.create()).rejects.toMatchObject({ kind: "exists" });
  const { next_seq } = await session.append([note(1)], { key: "k" });
  await session.append([note(2)], { key: "k" });
  await expect(session.append([note(3)], { expectedSeq: 0 })).rejects.toMatchObject({
    kind: "conflict",
    nextSeq: next_seq,
  });
  await session.append([note(4)], { expectedSeq: next_seq });
  const notes = await collect(session.events({ types: ["custom"] }));
  expect(notes.map(({ event }) => event)).toEqual([note(1), note(4)]);
});

test("events are read in batches, and followed until the signal aborts", async () => {
  const { store, location } = await open();
  const session = store.session("s");
  const notes = Array.from({ length: 2500 }, (_, index) => note(index));
  for (let at = 0; at < notes.length; at += 500) await session.append(notes.slice(at, at + 500));
  expect((await collect(session.events({ types: ["custom"] }))).map(({ event }) => event)).toEqual(
    notes,
  );

  const stop = new AbortController();
  const { next_seq: from } = await session.append([note(0)]);
  const following = session.events({ from, follow: true, signal: stop.signal });
  const first = following.next();
  await (await open(location)).store.session("s").append([note(-1)]);
  expect((await first).value).toMatchObject({ event: note(-1) });
  const second = following.next();
  stop.abort(new Error("Enough."));
  await expect(second).rejects.toThrow("Enough.");
});

test("pages go backwards, and the context is that of any turn or fork", async () => {
  const { store } = await open();
  const session = store.session("s");
  const { next_seq } = await session.append(turn("a"));
  for (const id of "bc") await session.append(turn(id));
  const pages = await collect(session.pages({ limit: 2 }));
  expect(pages.map(({ turns }) => turns.map(({ id }) => id).sort())).toEqual([["b", "c"], ["a"]]);
  expect((await session.context({ turn: "b" })).messages).toMatchObject([
    { json: '"a"' },
    { json: '"b"' },
  ]);
  expect(await session.fork("f", next_seq - 1)).toMatchObject({ session: "s" });
  expect((await store.session("f").context()).messages).toMatchObject([{ json: '"a"' }]);
});

test("a session is titled, routed, listed, closed and forgotten", async () => {
  const { store } = await open();
  const session = store.session("s");
  await store.session("other").append(turn("a"));
  await session.append([{ type: "metadata", values: { user: "ada" }, tags: ["beta"] }]);
  await session.setTitle("Birds");
  await session.holdRoute({ model: "large" });
  expect(await store.list({ tags: ["beta"], metadata: { user: "ada" } })).toEqual([
    await session.summary(),
  ]);
  expect(await session.summary()).toMatchObject({ title: "Birds" });
  expect(await session.state()).toMatchObject({ held_route: { model: "large" } });
  expect(await session.close()).toBe(1);
  await expect(session.queue("Hello?")).rejects.toMatchObject({ kind: "closed" });
  await session.reopen();
  expect(await session.cancel(await session.queue("Hello?"))).toBeTruthy();
  expect(await session.forget()).toBeGreaterThan(0);
  expect(await store.list()).toMatchObject([{ id: "other" }]);
});

test("blobs and values come back byte for byte", async () => {
  const { store } = await open();
  const session = store.session("s");
  await session.create();
  const content = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256));
  const blob = await session.getBlob(
    await session.putBlob(content, { name: "a.bin", mediaType: "a/b" }),
  );
  expect([blob.content.equals(content), blob.name, blob.media_type]).toEqual([
    true,
    "a.bin",
    "a/b",
  ]);

  const json = '{"big": 123456789012345678901234567890, "é": "😀"}';
  const { version } = await store.kv.put("a", json, { ifAbsent: true });
  expect(await store.kv.put("a", "1", { ifAbsent: true })).toMatchObject({ version: null });
  expect(await store.kv.list("a")).toEqual([{ key: "a", version, json }]);
  await store.kv.put("a", "2", { ifVersion: version! });
  expect(await store.kv.get("a")).toMatchObject({ json: "2" });
  await store.kv.delete("a");
  expect(await store.kv.get("a")).toBeUndefined();
});

test("an outbox gives again what its consumer did not finish", async () => {
  const session = (await open()).store.session("s");
  await session.append([note(1), note(2), note(3)]);
  {
    await using outbox = await session.outbox("mailer");
    await expect(
      session.outbox("mailer", { signal: AbortSignal.timeout(50) }),
    ).rejects.toMatchObject({ name: "TimeoutError" });
    for await (const { event } of outbox.follow())
      if (event.type === "custom" && event.data === 2) break;
  }
  await using outbox = await session.outbox("mailer");
  expect((await outbox.next()).map(({ event }) => event)).toEqual([note(2), note(3)]);
});
