import { createHash } from "node:crypto";
import type { EventInput } from "../protocol.js";

const PLAIN = /^[\w.:@=+-]{1,150}$/;

/** 128 bits of a hash of any JSON value. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

/**
 * The session for a framework's id: `AGENT:ID` if the id is plain and has no scope, and otherwise
 * its start and a hash. No plain id has a `~`, so the two forms never meet.
 */
export function sessionId(agent: string, id: string, ...scope: string[]): string {
  if (scope.length === 0 && PLAIN.test(id)) return `${agent}:${id}`;
  return `${agent}:${id.replace(/[^\w.-]/g, "_").slice(0, 64)}~${fingerprint([id, ...scope])}`;
}

/** The events that say whose session it is. */
export function identity(agent: string, id: string): EventInput[] {
  return [
    { type: "session_info", agent, native_id: id },
    { type: "metadata", values: { [`${agent}.id`]: id } },
  ];
}
