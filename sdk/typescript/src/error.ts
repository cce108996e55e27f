/** What went wrong: a kind of the host protocol, or `disconnected` if turnseal is out of reach. */
export type ErrorKind =
  | "invalid"
  | "not_found"
  | "exists"
  | "conflict"
  | "not_pending"
  | "closed"
  | "running"
  | "read_only"
  | "forbidden"
  | "too_large"
  | "damaged"
  | "unavailable"
  | "failed"
  | "disconnected";

/** A call that turnseal refused or could not answer. */
export class TurnsealError extends Error {
  override readonly name = "TurnsealError";
  readonly kind: ErrorKind;
  /** After a `conflict`, the session's current `next_seq`. */
  readonly nextSeq: number | undefined;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions & { nextSeq?: number }) {
    super(message, options);
    this.kind = kind;
    this.nextSeq = options?.nextSeq;
  }
}

/** The result of a call, or undefined if it fails with this kind. */
export async function unless<T>(kind: ErrorKind, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof TurnsealError && error.kind === kind) return undefined;
    throw error;
  }
}

/** The text of anything that can be thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
