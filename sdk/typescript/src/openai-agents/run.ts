import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { identity, sessionId } from "../adapters/identity.js";
import type { EventInput } from "../protocol.js";
import type { Store } from "../store.js";

export const AGENT = "openai-agents";

/** Where a span that has not ended belongs. An agent that is run as a tool is nested. */
export const spans = new Map<string, { run: Run; isNested: boolean }>();

export function sessionOf(store: Store, id: string) {
  return store.session(sessionId(AGENT, id));
}

/** Appends to a conversation. Whatever could be its first write also says whose it is. */
export async function write(store: Store, id: string, events: EventInput[]): Promise<void> {
  const mayBeFirst = events[0]?.type === "turn_started" || events[0]?.type === "message";
  await sessionOf(store, id).append([...(mayBeFirst ? identity(AGENT, id) : []), ...events]);
}

/**
 * A traced run, which is one turn. The tracing processor tells it as it happens, and the session
 * adds only what the spans did not show.
 */
export class Run {
  readonly turn = randomUUID();
  #target: { store: Store; id: string } | undefined;
  #unsent: EventInput[] = [];
  #hasStarted = false;
  readonly #told: { what: string; value: unknown }[] = [];

  get conversation(): string | undefined {
    return this.#target?.id;
  }

  /** Chooses its conversation, unless it has one. Until then its events wait in memory. */
  bind(store: Store, id: string): void {
    this.#target ??= { store, id };
  }

  /** The events that are due, placed in this run's turn. */
  take(events: EventInput[]): EventInput[] {
    const start: EventInput[] = this.#hasStarted ? [] : [{ type: "turn_started" }];
    this.#hasStarted = true;
    const placed = [...start, ...events].map((event) => ({ ...event, turn: this.turn }));
    return [...this.#unsent.splice(0), ...placed];
  }

  async tell(events: EventInput[]): Promise<void> {
    const due = this.take(events);
    if (!this.#target) this.#unsent = due;
    else if (due.length > 0) await write(this.#target.store, this.#target.id, due);
  }

  /** Notes that one of the two has told this. `what` is a role or a tool. */
  note(what: string, value: unknown): void {
    this.#told.push({ what, value });
  }

  /** Whether this has been told. Each note answers once. Without `what`, any tool matches. */
  wasTold(what: string | undefined, value: unknown): boolean {
    const index = this.#told.findIndex(
      (told) => told.what === (what ?? told.what) && isDeepStrictEqual(told.value, value),
    );
    return index >= 0 && this.#told.splice(index, 1).length > 0;
  }
}
