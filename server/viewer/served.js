// Asking the server, and hearing from it.

import { memory } from "./dom.js";

/** @import { Params } from "./types" */

/** It moves from the address to storage, so that a link can be shared without it. */
const token = (() => {
  const given = new URLSearchParams(location.search).get("token");
  if (given === null) return memory.get("token") ?? "";
  memory.set("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
  return given;
})();

/** @type {(id: string, rest?: string) => string} */
export const sessionPath = (id, rest = "") => `sessions/${encodeURIComponent(id)}${rest}`;

/**
 * @param {string} path
 * @param {Params | string[][]} params
 * @param {AbortSignal} [signal]
 */
async function request(path, params, signal) {
  if (!token)
    throw new Error("Open the whole address that `turnseal serve` printed, with its token");
  const pairs = (Array.isArray(params) ? params : Object.entries(params)).filter((pair) => pair[1]);
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}?${new URLSearchParams(pairs)}`, {
    headers,
    signal,
  }).catch(() => {
    throw new Error("The server does not answer. Is `turnseal serve` still running");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ message: response.statusText }));
  throw new Error(refusal.message);
}

/**
 * @template T
 * @param {string} path
 * @param {Params | string[][]} [params]
 * @returns {Promise<T>}
 */
export async function ask(path, params = {}) {
  return (await request(path, params)).json();
}

/**
 * A question whose dates are in the browser's time zone.
 * @template T
 * @param {string} path
 * @param {Params} params
 * @returns {Promise<T>}
 */
export async function query(path, params) {
  const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return (await request(path, { ...params, tz }, queries.signal)).json();
}

let queries = new AbortController();

/** Gives up the queries that are under way, which lets the server do so too. */
export function abandon() {
  queries.abort();
  queries = new AbortController();
}

/**
 * @param {string} path
 * @param {Params} params
 */
export async function download(path, params) {
  const response = await request(path, params);
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition")?.split('"')[1] ?? "session";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** @type {Set<(session: string | null) => void>} */
const listeners = new Set();

/**
 * Calls `listener` with each session that grows, or with `null` if any may have.
 * @param {(session: string | null) => void} listener
 * @returns {() => void} What stops it.
 */
export function onChange(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/**
 * A browser allows only a few connections to one server, so a hidden tab gives up its own.
 * @param {(isConnected: boolean) => void} report
 */
export function listen(report) {
  /** @type {EventSource | undefined} */
  let events;
  /** @type {(session: string | null) => void} */
  const tell = (session) => listeners.forEach((listener) => listener(session));
  const connect = () => {
    events?.close();
    if (document.hidden || !token) return;
    events = new EventSource(`/api/changes?token=${encodeURIComponent(token)}`);
    events.addEventListener("message", (event) => tell(JSON.parse(event.data).session));
    events.addEventListener("error", () => report(false));
    events.addEventListener("reset", () => {
      report(true);
      tell(null);
    });
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}
