import type { UIMessageChunk } from "ai";
import { unless } from "../error.js";
import type { Session } from "../session.js";
import { CHUNK_EVENTS, ChunkDecoder } from "./chunks.js";

/** A writer that dies leaves no event, so a silent turn is looked at this often. */
const SILENCE_MS = 1000;
const INTERRUPTED: UIMessageChunk = { type: "error", errorText: "The reply was interrupted." };

/** The chunks of the running turn, from its start until it ends. */
export async function replay(
  session: Session,
): Promise<ReadableStream<UIMessageChunk> | undefined> {
  const turn = await runningTurn(session);
  if (!turn) return undefined;
  const left = new AbortController();
  const chunks = follow(session, turn, left.signal);
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => left.abort(),
  });
}

async function runningTurn(session: Session) {
  const turn = (await unless("not_found", session.state()))?.turn;
  if (turn?.status !== "running" && turn?.status !== "cancelling") return undefined;
  // A turn that `reply` begins is named after its first record.
  const seq = /^turn-(\d+)$/.exec(turn.id)?.[1];
  return seq ? { id: turn.id, seq: Number(seq) } : undefined;
}

async function* follow(
  session: Session,
  turn: { id: string; seq: number },
  signal: AbortSignal,
): AsyncGenerator<UIMessageChunk, void, void> {
  const decoder = new ChunkDecoder();
  const types = [...CHUNK_EVENTS, "turn_ended" as const];
  let isRunning = true;
  for (let from = turn.seq; ;) {
    const waitMs: number = isRunning ? SILENCE_MS : 0;
    const { entries, next_seq } = await session.read({ from, types, waitMs, signal });
    for (const { event } of entries) {
      if (event.type !== "turn_ended") yield* decoder.decode(event);
      else if ((event.turn ?? turn.id) !== turn.id) continue;
      else return yield* event.status === "interrupted" ? [INTERRUPTED] : [];
    }
    from = next_seq;
    if (entries.length > 0) continue;
    if (!isRunning) return yield INTERRUPTED;
    isRunning = (await runningTurn(session))?.id === turn.id;
  }
}
