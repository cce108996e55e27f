import { WAIT_MS, type WaitOptions } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";

/** Listens for a turn's cancellation and steering. */
export class Signals {
  readonly #lane: Lane;
  readonly #cancelled = new AbortController();
  readonly #stopped = new AbortController();
  readonly #messages: string[] = [];
  /** The waits for a message, which end when one is taken. */
  readonly #waits = new Set<AbortController>();
  #isWatching = false;

  constructor(lane: Lane) {
    this.#lane = lane;
  }

  get cancelled(): AbortSignal {
    if (!this.#isWatching) {
      this.#isWatching = true;
      this.#watch().catch((error: unknown) => {
        if (!this.#stopped.signal.aborted) this.#cancelled.abort(error);
      });
    }
    return this.#cancelled.signal;
  }

  /** A wait gives no messages if the turn is cancelled or ends. */
  async steering({ wait, signal }: WaitOptions & { wait?: boolean }): Promise<string[]> {
    await this.#take();
    while (wait && this.#messages.length === 0 && !this.#stopped.signal.aborted) {
      signal?.throwIfAborted();
      const { cancelled } = await this.#wait(signal);
      await this.#take();
      if (cancelled) break;
    }
    return this.#messages.splice(0);
  }

  stop(): void {
    this.#stopped.abort();
    for (const wait of this.#waits) wait.abort();
  }

  async #wait(signal?: AbortSignal) {
    const wait = new AbortController();
    this.#waits.add(wait);
    try {
      const options = { signal: AbortSignal.any(signal ? [wait.signal, signal] : [wait.signal]) };
      return await this.#lane.callAside("signals", { wait_ms: WAIT_MS }, options);
    } catch (error) {
      if (this.#stopped.signal.aborted) return { cancelled: false };
      throw error;
    } finally {
      this.#waits.delete(wait);
    }
  }

  async #watch(): Promise<void> {
    const options = { signal: this.#stopped.signal, isBackground: true };
    for (;;) {
      const told = await this.#lane.callAside("signals", { wait_ms: WAIT_MS }, options);
      if (told.cancelled) return this.#cancelled.abort();
      // Until the messages are taken, `signals` would not wait again.
      if (told.steered) await this.#take();
    }
  }

  async #take(): Promise<void> {
    if (this.#stopped.signal.aborted) return;
    const { messages } = await this.#lane.callAside("steering", {});
    this.#messages.push(...messages);
    if (messages.length > 0) for (const wait of this.#waits) wait.abort();
  }
}
