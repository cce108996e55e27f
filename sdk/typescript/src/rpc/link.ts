import type { Readable, Writable } from "node:stream";

/** A pair of streams to turnseal. */
export interface Link {
  readonly incoming: Readable;
  readonly outgoing: Writable;
  /** Resolves, with the reason, once nothing more can arrive. */
  readonly ended: Promise<string>;
  /** Sets whether the link keeps Node running. */
  hold(isHeld: boolean): void;
}
