import type { Entry } from "./protocol.js";
import { type Connection, type Params, WAIT_MS, type WaitOptions } from "./rpc/connection.js";

type Handle = Params<"outbox.close">["outbox"];

/** A consumer's place in a session. What it has not acknowledged comes again after a restart. */
export class Outbox implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #outbox: Handle;
  #closing: Promise<unknown> | undefined;

  /** @internal */
  constructor(connection: Connection, outbox: Handle) {
    this.#connection = connection;
    this.#outbox = outbox;
  }

  /** The next entries that are not acknowledged, without waiting for any. */
  async next(): Promise<Entry[]> {
    return (await this.#connection.call("outbox.next", { outbox: this.#outbox })).entries;
  }

  /** Marks this entry and those before it as handled. */
  async acknowledge({ seq, index }: Pick<Entry, "seq" | "index">): Promise<void> {
    await this.#connection.call("outbox.acknowledge", { outbox: this.#outbox, seq, index });
  }

  /** Yields entries as they come, and acknowledges each when the loop asks for the one after. */
  async *follow(options?: WaitOptions): AsyncGenerator<Entry, never> {
    const params = { outbox: this.#outbox, wait_ms: WAIT_MS };
    for (;;) {
      for (const entry of (await this.#connection.call("outbox.next", params, options)).entries) {
        yield entry;
        await this.acknowledge(entry);
      }
    }
  }

  async close(): Promise<void> {
    await (this.#closing ??= this.#connection.call("outbox.close", { outbox: this.#outbox }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
