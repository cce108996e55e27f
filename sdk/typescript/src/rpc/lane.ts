import { messageOf, TurnsealError } from "../error.js";
import type { EventInput } from "../protocol.js";
import type { Connection, Method, Params, Result, WaitOptions } from "./connection.js";
import { Serial } from "./serial.js";

type WriterParams<M extends Method> = Omit<Params<M>, "writer">;

interface Batch {
  events: string[];
  chars: number;
  isDurable: boolean;
  /** Resolves when its turn to be sent has come. */
  started: Promise<void>;
}

const BATCH_EVENTS_MAX = 2000;
const BATCH_CHARS_MAX = 1024 * 1024;
const READY = Promise.resolve();

/**
 * The calls of one writer, in order. Events gather in a batch while the call before is open.
 *
 * If a batch fails, nothing more is sent and every call throws, until the turn has been failed or
 * the writer unlocked. A failure that no caller is told of ends the process.
 */
export class Lane {
  readonly #connection: Connection;
  readonly #writer: Params<"unlock">["writer"];
  readonly #serial = new Serial();
  readonly #closing = new AbortController();
  #batch: Batch | undefined;
  #failure: { error: unknown; isReported: boolean } | undefined;

  constructor(connection: Connection, writer: Params<"unlock">["writer"]) {
    this.#connection = connection;
    this.#writer = writer;
  }

  /** Adds events to the batch. If that fills it, the promise waits for the batches before it. */
  record(events: EventInput[]): Promise<void> {
    this.#report();
    const texts = events.map((event) => JSON.stringify(event));
    const batch = this.#batch ?? this.#startBatch();
    for (const text of texts) {
      batch.events.push(text);
      batch.chars += text.length;
    }
    if (batch.events.length < BATCH_EVENTS_MAX && batch.chars < BATCH_CHARS_MAX) return READY;
    this.#batch = undefined;
    return batch.started;
  }

  /** Resolves once every event so far is on disk. */
  durable(): Promise<void> {
    (this.#batch ?? this.#startBatch()).isDurable = true;
    return this.#after(this.#report);
  }

  /** Makes a call after the events so far, unless they were lost. */
  call<M extends Method>(method: M, params: WriterParams<M>): Promise<Result<M>> {
    return this.#after(() => {
      this.#report();
      return this.callAside(method, params);
    });
  }

  /** The same, for a call that runs programs. The signal or {@link close} kills them. */
  run<M extends Method>(method: M, params: WriterParams<M>, options?: WaitOptions) {
    const signal = AbortSignal.any([this.#closing.signal, options?.signal ?? []].flat());
    return this.#after(() => {
      this.#report();
      return this.callAside(method, params, { signal }).catch((error: unknown) => {
        signal.throwIfAborted();
        throw error;
      });
    });
  }

  /** Ends the turn as failed, whatever has become of the events. */
  fail(error: string): Promise<void> {
    return this.#settle(() => this.callAside("end", { error }));
  }

  /** Ends a turn that its host has left open. */
  abandon(): Promise<void> {
    return this.#settle(async () => {
      if (this.#failure) {
        const error = `events were not stored: ${messageOf(this.#failure.error)}`;
        return this.callAside("end", { error });
      }
      const { cancelled } = await this.callAside("signals", {});
      return this.callAside("end", { status: cancelled ? "cancelled" : "interrupted" });
    });
  }

  unlock(): Promise<void> {
    return this.#settle(() => this.callAside("unlock", {}));
  }

  /** Makes a call that waits, and that holds up no later one. */
  async wait<M extends Method>(method: M, params: WriterParams<M>, options?: WaitOptions) {
    await this.#after(this.#report);
    return this.callAside(method, params, options);
  }

  /** Makes a call at once, whatever has become of the events. */
  callAside<M extends Method>(
    method: M,
    params: WriterParams<M>,
    options?: Parameters<Connection["call"]>[2],
  ): Promise<Result<M>> {
    return this.#connection.call(method, { ...params, writer: this.#writer } as Params<M>, options);
  }

  /** Kills its programs, and resolves once nothing waits to be sent. */
  close(): Promise<void> {
    this.#closing.abort(new TurnsealError("disconnected", "the store has been closed"));
    return this.#after(() => this.#reportOnce());
  }

  /** Makes a call that puts lost events behind it, and only then reports their loss. */
  #settle(call: () => Promise<unknown>): Promise<void> {
    return this.#after(async () => {
      await call().catch((error: unknown) => {
        this.#reportOnce();
        throw error;
      });
      try {
        this.#reportOnce();
      } finally {
        this.#failure = undefined;
      }
    });
  }

  #after<T>(job: () => Promise<T> | T): Promise<T> {
    this.#batch = undefined;
    return this.#serial.run(job);
  }

  #startBatch(): Batch {
    const started = this.#serial.run(() => undefined);
    const batch: Batch = { events: [], chars: 0, isDurable: false, started };
    void this.#serial.run(() => this.#send(batch));
    return (this.#batch = batch);
  }

  async #send(batch: Batch): Promise<void> {
    if (this.#batch === batch) this.#batch = undefined;
    if (this.#failure) return;
    const head = `"writer":${JSON.stringify(this.#writer)},"durable":${batch.isDurable}`;
    try {
      await this.#connection.callWithJson("record", `{${head},"events":[${batch.events.join()}]}`);
    } catch (error) {
      this.#failure = { error, isReported: false };
      process.once("beforeExit", this.#report);
    }
  }

  readonly #report = (): void => {
    if (!this.#failure) return;
    this.#failure.isReported = true;
    process.off("beforeExit", this.#report);
    throw this.#failure.error;
  };

  #reportOnce(): void {
    if (!this.#failure?.isReported) this.#report();
  }
}
