// What an answer could not see.

/** @import { Coverage } from "./types" */
import { h } from "./dom.js";
import { count, minute } from "./words.js";

/**
 * Whether finding nothing means that there is nothing.
 * @param {Coverage} coverage
 */
export function isSound(coverage) {
  const { sessions, hidden, forgotten_sessions, unmatched, damaged } = coverage;
  const unread = coverage.unreadable_lines + coverage.unimported_files;
  return sessions + hidden + forgotten_sessions > 0 && !unmatched.length && !damaged && !unread;
}

/**
 * In a sentence, or nothing if it saw all. Damage is for the caller to tell.
 * @param {Partial<Coverage>} coverage
 */
export function gaps(coverage) {
  /** @type {[number | undefined, string, string][]} */
  const counts = [
    [coverage.unimported_files, "file", " not imported"],
    [coverage.unreadable_lines, "unreadable line", ""],
    [coverage.unknown_lines, "line", " of unknown type"],
    [coverage.unknown_calls, "call", " of unknown tools"],
    [coverage.masked_records, "masked record", ""],
    [coverage.forgotten_sessions, "forgotten session", ""],
  ];
  const unseen = counts.filter(([n]) => n).map(([n = 0, noun, rest]) => count(n, noun) + rest);
  const unmatched = (coverage.unmatched ?? []).map((name) => ` No session has ${name}.`).join("");
  return unmatched + (unseen.length > 0 ? ` Not covered: ${unseen.join(", ")}.` : "");
}

/** @param {Coverage} coverage */
export function coverageOf(coverage) {
  const { sessions, latest } = coverage;
  const read = ` Covers ${count(sessions, "session")}${latest && sessions ? `, up to ${minute(latest)}` : ""}.`;
  return h("span", isSound(coverage) ? "coverage" : "coverage bad", read + gaps(coverage));
}
