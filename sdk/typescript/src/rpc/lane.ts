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
 * Nobody awaits a batch, so its failure goes to the next call, or else ends the process.
 */
export class Lane {
  readonly #connection: Connection;
  readonly #writer: Params<"unlock">["writer"];
  readonly #serial = new Serial();
  #batch: Batch | undefined;
  #failure: { error: unknown } | undefined;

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

  /** Makes a call after the events so far, and only then reports their loss. */
  callAnyway<M extends Method>(method: M, params: WriterParams<M>): Promise<Result<M>> {
    return this.#after(() => this.callAside(method, params).finally(this.#report));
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

  /** Resolves once nothing waits to be sent. */
  drain(): Promise<void> {
    return this.#after(this.#report);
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
    const head = `"writer":${JSON.stringify(this.#writer)},"durable":${batch.isDurable}`;
    try {
      await this.#connection.callWithJson("record", `{${head},"events":[${batch.events.join()}]}`);
    } catch (error) {
      if (!this.#failure) process.once("beforeExit", this.#report);
      this.#failure ??= { error };
    }
  }

  readonly #report = (): void => {
    const failure = this.#failure;
    if (!failure) return;
    this.#failure = undefined;
    process.off("beforeExit", this.#report);
    throw failure.error;
  };
}
