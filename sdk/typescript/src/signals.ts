import { WAIT_MS, type WaitOptions } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";

/** Listens for a turn's cancellation and steering. */
export class Signals {
  readonly #lane: Lane;
  readonly #cancelled = new AbortController();
  #listening = new AbortController();
  #isWatching = false;

  constructor(lane: Lane) {
    this.#lane = lane;
  }

  get cancelled(): AbortSignal {
    if (!this.#isWatching) void this.#watch();
    return this.#cancelled.signal;
  }

  /** A wait gives no messages if the turn is cancelled or ends. */
  async steering({ wait, signal }: WaitOptions & { wait?: boolean }): Promise<string[]> {
    const stopped = this.#listening.signal;
    const options = { signal: signal ? AbortSignal.any([stopped, signal]) : stopped };
    while (!stopped.aborted) {
      signal?.throwIfAborted();
      const { messages } = await this.#lane.call("steering", {});
      if (messages.length > 0 || !wait) return messages;
      try {
        if ((await this.#lane.callAside("signals", { wait_ms: WAIT_MS }, options)).cancelled) break;
      } catch (error) {
        if (!stopped.aborted) throw error;
      }
    }
    return [];
  }

  /** Call it before the turn's end is sent, because turnseal reports any end as `cancelled`. */
  stop(): void {
    this.#listening.abort();
  }

  /** For a turn that has not ended after all. */
  restart(): void {
    this.#listening = new AbortController();
    if (this.#isWatching) void this.#watch();
  }

  async #watch(): Promise<void> {
    this.#isWatching = true;
    const stopped = this.#listening.signal;
    const params = { ignore_steering: true, wait_ms: WAIT_MS };
    const options = { signal: stopped, isBackground: true };
    let reason: unknown;
    try {
      while (!(await this.#lane.callAside("signals", params, options)).cancelled);
    } catch (error) {
      reason = error;
    }
    if (!stopped.aborted) this.#cancelled.abort(reason);
  }
}
