import { identity } from "../adapters/identity.js";
import { unless } from "../error.js";
import type { EventInput } from "../protocol.js";
import type { Session } from "../session.js";
import { applyEdit, type Edit, type Piece, type Value } from "./values.js";

export const AGENT = "langgraph";
const CHECKPOINT = "langgraph.checkpoint";
const WRITES = "langgraph.writes";
const TYPES: EventInput["type"][] = ["custom", "turn_started", "turn_ended", "amended"];

export interface CheckpointRecord {
  ns: string;
  id: string;
  parent?: string;
  /** The checkpoint without its channels' values. */
  checkpoint: Piece;
  metadata: Piece;
  channels: [name: string, edit: Edit][];
  /** The messages that this checkpoint added to the session's turns. */
  told: string[];
}

export interface Write {
  task: string;
  path: string;
  index: number;
  channel: string;
  value: Piece;
}

interface WritesRecord {
  ns: string;
  id: string;
  writes: Write[];
}

export interface Saved extends CheckpointRecord {
  values: Map<string, Value>;
}

export const checkpointEvent = (data: CheckpointRecord): EventInput => custom(CHECKPOINT, data);
export const writesEvent = (data: WritesRecord): EventInput => custom(WRITES, data);
const custom = (name: string, data: unknown): EventInput => ({ type: "custom", name, data });
const keyOf = (...parts: unknown[]) => JSON.stringify(parts);

/** A thread's checkpoints and writes, folded from its session. Other processes may write it too. */
export class Thread {
  readonly id: string;
  /** The messages that are part of a turn already. */
  readonly told = new Set<string>();
  isTurnOpen = false;
  readonly #session: Session;
  readonly #checkpoints = new Map<string, Saved>();
  readonly #writes = new Map<string, Map<string, Write>>();
  #nextSeq = 0;
  /** The last record that was folded, by which a thread that has been erased since is noticed. */
  #last: { seq: number; mark: string } | undefined;

  constructor(id: string, session: Session) {
    this.id = id;
    this.#session = session;
  }

  find(ns: string, id: string | undefined): Saved | undefined {
    return this.#checkpoints.get(keyOf(ns, id));
  }

  /** Its checkpoints, newest first. */
  checkpoints(ns?: string): Saved[] {
    const all = [...this.#checkpoints.values()].filter((saved) => saved.ns === (ns ?? saved.ns));
    return all.sort((a, b) => Number(a.id < b.id) - Number(a.id > b.id));
  }

  writes(ns: string, id: string | undefined): Write[] {
    return [...(this.#writes.get(keyOf(ns, id))?.values() ?? [])];
  }

  async catchUp(): Promise<void> {
    const last = this.#last;
    if (last) {
      const read = this.#session.read({ from: last.seq, limit: 1, types: ["custom"] });
      const entries = (await unless("not_found", read))?.entries ?? [];
      if (!entries.some(({ event }) => markOf(event) === last.mark)) this.#reset();
    }
    for (let isFresh = this.#nextSeq === 0; ;) {
      const read = this.#session.read({ from: this.#nextSeq, types: TYPES });
      const batch = await unless("not_found", read);
      if (!batch) return this.#reset();
      if (!isFresh && batch.entries.some(({ event }) => event.type === "amended")) {
        // Earlier records were erased or masked.
        this.#reset();
        isFresh = true;
        continue;
      }
      for (const entry of batch.entries) this.#apply(entry);
      this.#nextSeq = batch.next_seq;
      if (batch.entries.length === 0) return;
    }
  }

  /** Appends the events that `decide` gives, and asks it again if the thread has changed. */
  async append(decide: () => Promise<EventInput[]>): Promise<void> {
    if (!this.#last) await this.catchUp();
    for (;;) {
      const events = [...(this.#last ? [] : identity(AGENT, this.id)), ...(await decide())];
      const appending = this.#session.append(events, { expectedSeq: this.#nextSeq });
      const appended = await unless("conflict", appending);
      if (appended) {
        for (const event of events) this.#apply({ seq: appended.first_seq, event });
        this.#nextSeq = appended.next_seq;
        return;
      }
      await this.catchUp();
    }
  }

  async erase(): Promise<void> {
    await unless("not_found", this.#session.forget());
    this.#reset();
  }

  #reset(): void {
    for (const known of [this.told, this.#checkpoints, this.#writes]) known.clear();
    this.isTurnOpen = false;
    this.#nextSeq = 0;
    this.#last = undefined;
  }

  #apply({ seq, event }: { seq: number; event: EventInput }): void {
    if (event.type === "turn_started") this.isTurnOpen = true;
    if (event.type === "turn_ended") this.isTurnOpen = false;
    if (event.type !== "custom") return;
    if (event.name === CHECKPOINT) this.#addCheckpoint(event.data as CheckpointRecord);
    else if (event.name === WRITES) this.#addWrites(event.data as WritesRecord);
    else return;
    this.#last = { seq, mark: markOf(event) };
  }

  #addCheckpoint(record: CheckpointRecord): void {
    const parent = this.find(record.ns, record.parent);
    const values = new Map(
      record.channels.map(([name, edit]) => [name, applyEdit(edit, parent?.values.get(name))]),
    );
    this.#checkpoints.set(keyOf(record.ns, record.id), { ...record, values });
    for (const message of record.told) this.told.add(message);
  }

  #addWrites({ ns, id, writes }: WritesRecord): void {
    const known = this.#writes.get(keyOf(ns, id)) ?? new Map<string, Write>();
    this.#writes.set(keyOf(ns, id), known);
    for (const write of writes) {
      // A task's first result stands. Errors and interrupts, with negative indices, are replaced.
      const key = keyOf(write.task, write.index);
      if (write.index < 0 || !known.has(key)) known.set(key, write);
    }
  }
}

function markOf(event: EventInput): string {
  return event.type === "custom" ? keyOf(event.name, (event.data as WritesRecord | null)?.id) : "";
}
