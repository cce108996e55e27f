import { Serial } from "../rpc/serial.js";

const KEPT_MAX = 64;

/** What an adapter remembers of the sessions that it used last. Jobs on one session take turns. */
export class Recent<State> {
  readonly #kept = new Map<string, { state: State; serial: Serial }>();
  readonly #create: (key: string) => State;

  constructor(create: (key: string) => State) {
    this.#create = create;
  }

  use<T>(key: string, job: (state: State) => Promise<T>): Promise<T> {
    const kept = this.#kept.get(key) ?? { state: this.#create(key), serial: new Serial() };
    this.#kept.delete(key);
    for (const [oldKey, { serial }] of this.#kept) {
      if (this.#kept.size < KEPT_MAX) break;
      if (serial.isIdle) this.#kept.delete(oldKey);
    }
    this.#kept.set(key, kept);
    return kept.serial.run(() => job(kept.state));
  }
}
