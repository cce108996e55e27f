import { type BlobOptions, blobParams } from "./blob.js";
import { Outbox } from "./outbox.js";
import type { Entry, EventInput } from "./protocol.js";
import {
  type Connection,
  type Method,
  type Params,
  WAIT_MS,
  type WaitOptions,
} from "./rpc/connection.js";
import { Lane } from "./rpc/lane.js";
import { Writer } from "./writer.js";

type SessionParams<M extends Method> = Omit<Params<M>, "session">;

/** Which events to read. */
export interface EventFilter {
  /** The first `seq`. */
  from?: number;
  types?: EventInput["type"][];
}

/** What any process can do with a session, without its lock. A write resolves once durable. */
export class Session {
  readonly id: string;
  readonly #connection: Connection;
  readonly #lanes: Set<Lane>;

  /** @internal */
  constructor(connection: Connection, lanes: Set<Lane>, id: string) {
    this.#connection = connection;
    this.#lanes = lanes;
    this.id = id;
  }

  /** Fails with `exists` if it does. */
  async create(info?: Params<"create">["info"]): Promise<void> {
    await this.#call("create", { info });
  }

  /**
   * Stores all of the events or none. It fails with `conflict` unless the session ends at
   * `expectedSeq`, and writes nothing if the session has seen `key`.
   */
  append(events: EventInput[], { expectedSeq, key }: { expectedSeq?: number; key?: string } = {}) {
    return this.#call("append", { events, expected_seq: expectedSeq, key });
  }

  /** One batch of events, and the `next_seq` to go on from. It waits up to `waitMs` for any. */
  read(options: EventFilter & WaitOptions & { limit?: number; waitMs?: number } = {}) {
    const { from, types, limit, waitMs, signal } = options;
    return this.#call("events", { from, types, limit, wait_ms: waitMs }, { signal });
  }

  /** The events so far. With `follow`, it goes on to wait for new ones. */
  async *events(
    options: EventFilter & WaitOptions & { follow?: boolean } = {},
  ): AsyncGenerator<Entry, void> {
    const waitMs = options.follow ? WAIT_MS : undefined;
    for (let { from } = options; ;) {
      const { entries, next_seq } = await this.read({ ...options, from, waitMs });
      if (entries.length === 0 && !options.follow) return;
      yield* entries;
      from = next_seq;
    }
  }

  /** Its queue, its latest turn, that turn's pending requests, and more. */
  state() {
    return this.#call("state", {});
  }

  summary() {
    return this.#call("summary", {});
  }

  /** One page of turns: the newest, or those at an earlier page's `next`. */
  page(options: SessionParams<"page"> = {}) {
    return this.#call("page", options);
  }

  /** Its pages, from the newest backwards. */
  async *pages({ cursor, limit }: SessionParams<"page"> = {}) {
    do {
      const page = await this.page({ cursor, limit });
      yield page;
      cursor = page.next;
    } while (cursor);
  }

  /** The model's context now, or as `turn` left it. */
  context(options: SessionParams<"context"> = {}) {
    return this.#call("context", options);
  }

  /** Queues a prompt for whoever holds the lock, and returns its turn's id. */
  async queue(prompt: string): Promise<string> {
    return (await this.#call("queue", { prompt })).turn;
  }

  /** Sends a message into the running turn. */
  async steer(text: string): Promise<void> {
    await this.#call("steer", { text });
  }

  /** Cancels a queued turn, or asks the running one to stop. */
  async cancel(turn?: string) {
    return (await this.#call("cancel", { turn })).cancelled;
  }

  /** Settles an approval, by its id in `state().requests`. */
  async decide(request: string, decision: Params<"decide">["decision"], by: string): Promise<void> {
    await this.#call("decide", { request, decision, by });
  }

  /** Answers a question, by its id in `state().requests`. */
  async answer(request: string, answer: string): Promise<void> {
    await this.#call("answer", { request, answer });
  }

  async setTitle(text: string, origin?: Params<"set_title">["origin"]): Promise<void> {
    await this.#call("set_title", { text, origin });
  }

  /** Sets the route of the next turn. */
  async holdRoute(route: Params<"hold_route">["route"]): Promise<void> {
    await this.#call("hold_route", { route });
  }

  /** Cancels its open turns and refuses new ones. Returns how often it has been closed. */
  async close(): Promise<number> {
    return (await this.#call("close", {})).generation;
  }

  async reopen(): Promise<number> {
    return (await this.#call("reopen", {})).generation;
  }

  /** Begins the session `id` with this one's history, and returns where they part. */
  fork(id: string, at?: Params<"fork">["at"]) {
    return this.#call("fork", { new: id, at });
  }

  /** Erases it and its subagents for good, and returns the number of records. */
  async forget(): Promise<number> {
    return (await this.#call("forget", {})).records;
  }

  /** Stores an attachment, and returns its digest. */
  async putBlob(content: Uint8Array | string, options?: BlobOptions): Promise<string> {
    return (await this.#call("blob.put", blobParams(content, options))).digest;
  }

  async getBlob(digest: string) {
    const { base64, ...facts } = await this.#call("blob.get", { digest });
    return { content: Buffer.from(base64, "base64"), ...facts };
  }

  /** Stores lines of an agent's own session file, which are read as an imported file's are. */
  appendTranscript(transcript: SessionParams<"transcript.append">) {
    return this.#call("transcript.append", transcript);
  }

  async readTranscript(): Promise<string[]> {
    return (await this.#call("transcript.read", {})).lines;
  }

  /** Waits to become the session's one writer. */
  async lock(options?: WaitOptions): Promise<Writer> {
    for (;;) {
      const writer = await this.#lock(WAIT_MS, options);
      if (writer) return writer;
    }
  }

  /** Becomes the session's one writer, unless it has one. */
  tryLock(): Promise<Writer | undefined> {
    return this.#lock();
  }

  /** Waits to become the one reader of this consumer's outbox. */
  async outbox(consumer: string, options?: WaitOptions): Promise<Outbox> {
    for (;;) {
      const { outbox } = await this.#call("outbox.open", { consumer, wait_ms: WAIT_MS }, options);
      if (outbox != null) return new Outbox(this.#connection, outbox);
    }
  }

  async #lock(wait_ms?: number, options?: WaitOptions): Promise<Writer | undefined> {
    const { writer, interrupted } = await this.#call("lock", { wait_ms }, options);
    if (writer == null) return undefined;
    const lane = new Lane(this.#connection, writer);
    this.#lanes.add(lane);
    return new Writer(lane, interrupted ?? undefined, () => this.#lanes.delete(lane));
  }

  #call<M extends Method>(method: M, params: SessionParams<M>, options?: WaitOptions) {
    return this.#connection.call(method, { ...params, session: this.id } as Params<M>, options);
  }
}
