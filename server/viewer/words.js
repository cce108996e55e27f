// Numbers, times and names in a few characters.

/** @import { Spent, RecordedTokens } from "./types" */

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(number: number) => string} */
export const compact = (number) => COMPACT.format(number);

/** @type {(tokens: RecordedTokens) => number} */
export const total = (tokens) =>
  (tokens.input ?? 0) + (tokens.output ?? 0) + (tokens.cache_read ?? 0) + (tokens.cache_write ?? 0);

/** @type {(cost: number) => string} */
export const dollars = (cost) =>
  cost > 0 && cost < 0.1 ? `$${Math.max(cost, 0.001).toFixed(3)}` : DOLLARS.format(cost);

/**
 * What has no price is never shown as free.
 * @param {Pick<Spent, "cost" | "unpriced">} spent
 */
export function price({ cost, unpriced }) {
  if (unpriced === 0) return dollars(cost);
  return cost === 0 ? "unpriced" : `${dollars(cost)} + unpriced`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.floor(millis / 1000);
  if (millis < 1000) return `${millis}ms`;
  if (seconds < 10) return `${(millis / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

/** @type {(from: string | null, to: string | null) => string} */
export const between = (from, to) => {
  const millis = from && to ? Date.parse(to) - Date.parse(from) : 0;
  return millis >= 50 ? duration(millis) : "";
};

/**
 * In the local time zone.
 * @param {string | number} at
 */
export function second(at) {
  const time = new Date(at);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

/** @type {(at: string | number) => string} */
export const minute = (at) => second(at).slice(0, 16);

/** @type {(id: string) => string} */
export const short = (id) => (/^[0-9a-f]{16}$/.test(id) ? id.slice(0, 8) : id);

/**
 * A session's title among those that come with an answer, or else its short id.
 * @type {(titles: Record<string, string>, id: string) => string}
 */
export const titleIn = (titles, id) => (Object.hasOwn(titles, id) ? `${titles[id]}` : short(id));

/** @type {(name: string) => string} */
export const spaced = (name) => name.replaceAll("_", " ");

/** @type {(path: string) => string} */
export const baseName = (path) => path.split(/[\\/]/).filter(Boolean).pop() ?? path;

/** @type {(path: string, folder: string | null) => string} */
export const relative = (path, folder) =>
  folder && path.startsWith(folder) && /^[\\/]./.test(path.slice(folder.length))
    ? path.slice(folder.length + 1)
    : path;

/** @type {(...parts: (string | false | null | undefined)[]) => string} */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @type {(text: string, most: number) => string} */
export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/* eslint-disable no-control-regex */

/**
 * Spells out the characters that would hide or reorder what was run.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(
    /[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]|\r(?!\n|$)/g,
    (char) => `⟨U+${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
  );
}

/** @type {(output: string) => string} */
export const uncoloured = (output) =>
  visible(output.replace(/\x1b\[[0-9;?]{0,32}[A-Za-z]/g, "").replace(/\r\n?/g, "\n"));
