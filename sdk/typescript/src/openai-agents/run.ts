import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { identity, sessionId } from "../adapters/identity.js";
import type { EventInput } from "../protocol.js";
import type { Session } from "../session.js";
import type { Store } from "../store.js";

export const AGENT = "openai-agents";

/** Where a span that has not ended belongs. An agent that is run as a tool is nested. */
export const spans = new Map<string, { run: Run; isNested: boolean }>();

/** The conversations in which a run has its turn open. */
const occupied = new WeakMap<Store, Set<string>>();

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
 *
 * Starting a turn ends the one before, so a run that overlaps another gets a child session.
 */
export class Run {
  readonly turn = randomUUID();
  #target: { store: Store; id: string } | undefined;
  #child: Session | undefined;
  #unsent: EventInput[] = [{ type: "turn_started" }];
  #hasStarted = false;
  readonly #told: { what: string; value: unknown }[] = [];

  /** Chooses its conversation, unless it has one. Until then its events wait in memory. */
  bind(store: Store, id: string): void {
    this.#target ??= { store, id };
  }

  async tell(events: EventInput[]): Promise<void> {
    this.#unsent.push(...events);
    if (!this.#target || this.#unsent.length === 0) return;
    const { store, id } = this.#target;
    const first = this.#start(store, id);
    const due = this.#unsent.splice(0).map((event) => ({ ...event, turn: this.turn }));
    await (this.#child ? this.#child.append([...first, ...due]) : write(store, id, due));
  }

  /** Tells events, and adds messages to the context of a session's conversation. */
  async tellWith(events: EventInput[], store: Store, id: string, messages: EventInput[]) {
    this.bind(store, id);
    const isSame = this.#target?.store === store && this.#target.id === id;
    const isInChild = this.#hasStarted ? !!this.#child : this.#isTaken();
    if (isSame && !isInChild) await this.tell([...events, ...messages]);
    else await Promise.all([this.tell(events), write(store, id, messages)]);
  }

  /** Leaves its conversation to the next run. */
  leave(): void {
    if (this.#target && !this.#child) occupied.get(this.#target.store)?.delete(this.#target.id);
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

  #isTaken(): boolean {
    return !!this.#target && !!occupied.get(this.#target.store)?.has(this.#target.id);
  }

  /** Takes a place, once. For a child session it gives the first event. */
  #start(store: Store, id: string): EventInput[] {
    if (this.#hasStarted) return [];
    this.#hasStarted = true;
    if (this.#isTaken()) {
      this.#child = store.session(sessionId(AGENT, id, this.turn));
      return [{ type: "session_info", agent: AGENT, parent: sessionId(AGENT, id) }];
    }
    occupied.set(store, (occupied.get(store) ?? new Set<string>()).add(id));
    return [];
  }
}
