// What can be said of a session's record, in a word each.

import { h } from "./dom.js";
import { ask } from "./served.js";
import { exported } from "./source.js";
import { count, minute, spaced } from "./words.js";

/** @import { Summary, Verification } from "./types" */

/** How many sessions one request verifies. */
const BATCH = 20;

/**
 * The verdicts so far, each with the size of the log that it is about.
 * @type {Map<string, { records: number, words: Parameters<typeof badge> }>}
 */
const verdicts = new Map();

/**
 * @param {"good" | "bad" | "warn" | "live" | "plain"} tone
 * @param {string} text
 * @param {string} [explanation]
 */
export function badge(tone, text, explanation) {
  return h("span", { class: `badge ${tone}`, title: explanation }, text);
}

/** @type {(severity: string) => "bad" | "warn" | "plain"} */
export const toneOf = (severity) =>
  severity === "high" ? "bad" : severity === "medium" ? "warn" : "plain";

/**
 * How something ended, unless it simply completed.
 * @param {string} status
 * @param {number | null} [exitCode]
 */
export function outcome(status, exitCode) {
  if (exitCode) return badge("bad", `exit ${exitCode}`);
  if (status === "completed") return undefined;
  if (status === "empty" || status === "closed") return badge("plain", status);
  if (["running", "in_progress"].includes(status)) return badge("live", "running");
  if (status === "unknown") return badge("plain", "no result");
  return badge(status === "failed" ? "bad" : "warn", spaced(status));
}

/**
 * A session's badges. That of its verification is there once `verify` has been through it.
 * @param {Summary} session
 */
export function badges(session) {
  const verdict = verdicts.get(session.id);
  const amended = [...new Set(session.amendments.map(({ fate }) => fate))].map((fate) => {
    const own = session.amendments.filter((one) => one.fate === fate);
    const each = own.map(
      (one) => `${count(one.count, "record")}, by ${one.by} on ${minute(one.at)}`,
    );
    return badge(fate === "lost" ? "bad" : "warn", fate.replaceAll("_", " "), each.join("\n"));
  });
  const isMasked = !exported && session.masked_records > 0 && amended.length === 0;
  return [
    outcome(session.status),
    verdict?.records === session.records && badge(...verdict.words),
    session.damaged && badge("bad", "damaged", "Records cannot be read. Run `turnseal verify`."),
    session.rewritten &&
      badge(
        "bad",
        "rewritten",
        "The agent's file changed after its import. The log has both versions.",
      ),
    ...amended,
    isMasked && badge("warn", "masked", "Secrets were masked before they were stored."),
    session.source_deleted &&
      badge("plain", "source deleted", "The agent's file is no longer where it was imported from."),
  ];
}

/**
 * Has the server hash these sessions' logs, except those that still grow or that it has already.
 * @param {Summary[]} sessions
 * @param {() => boolean} progress Called as verdicts come; it says whether to go on.
 */
export async function verify(sessions, progress) {
  const due = sessions.filter(
    ({ id, status, records }) => status !== "running" && verdicts.get(id)?.records !== records,
  );
  for (let first = 0; first < due.length && !exported; first += BATCH) {
    const batch = due.slice(first, first + BATCH);
    /** @type {Verification} */
    const { logs, problems } = await ask(
      "verify",
      batch.map(({ id }) => ["session", id]),
    );
    for (const { id, records } of batch) {
      const log = logs.find(({ session }) => session === id);
      const own = problems.filter(({ session }) => session === id || session === null);
      verdicts.set(id, {
        records,
        words: verdictOf(
          log,
          own.map(({ message }) => message),
        ),
      });
    }
    if (!progress()) return;
  }
}

/**
 * @param {Verification["logs"][number] | undefined} log
 * @param {string[]} problems
 * @returns {Parameters<typeof badge>}
 */
function verdictOf(log, problems) {
  if (!log || problems.length > 0) return ["bad", "fails verification", problems.join("\n")];
  const hashed = `${count(log.confirmed, "record")} match the store's ledger`;
  return log.confirmed < log.records
    ? [
        "plain",
        "not yet sealed",
        `${hashed}. The later ones enter it within a minute of their writing.`,
      ]
    : ["good", "verified", `All ${hashed}. Root ${log.root}`];
}

export const inferredBadge = () =>
  badge("warn", "inferred", "A command line suggests this change. Its effect is not on record.");

/**
 * Whose session it is, if it came from another store.
 * @param {Summary} session
 */
export const ownerOf = ({ origin, owner, captured_by }) =>
  origin && (owner ?? captured_by?.name ?? captured_by?.user ?? `store ${origin.slice(0, 8)}`);
