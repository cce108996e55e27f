// Asking the server, and hearing from it.

import { memory } from "./dom.js";

/** @import { Me, Params } from "./types" */

/** Milliseconds between two attempts to reconnect. */
const RETRY = 1000;
const NO_ANSWER = "The server does not answer";

/** The page's own path, below which a proxy may have put the whole server. */
const base = location.pathname.replace(/\/*$/, "/");
const tokenName = base === "/" ? "token" : `token${base}`;

/** It moves from the address to storage, so that a link can be shared without it. */
let token = new URLSearchParams(location.search).get("token") ?? "";
if (token) {
  memory.set(tokenName, token);
  history.replaceState(history.state, "", location.pathname + location.hash);
} else token = memory.get(tokenName) ?? "";

/** @type {Me} */
export const me = { name: "", role: "", is_local: false, masks: true, local: null };
/** Whether another program may have taken the server's port since it last answered. */
let isInDoubt = false;

export class SignedOut extends Error {}

/** Whether this tab has asked to see secrets. It is in no URL, so that no link shows them. */
export const isUnmasked = () =>
  !me.masks || (me.role !== "usage" && memory.get("unmasked", true) === "true");

/** @param {string} [given] A token to use from now on. */
export async function signIn(given) {
  if (given !== undefined) {
    [token, isInDoubt] = [given, false];
    memory.set(tokenName, given);
  }
  Object.assign(me, await (await request("me", [])).json());
  if (me.local) memory.set(tokenName, (token = me.local.token));
}

/** @type {(id: string, rest?: string) => string} */
export const sessionPath = (id, rest = "") => `sessions/${encodeURIComponent(id)}${rest}`;

/** @type {(path: string, options: RequestInit) => Promise<Response>} */
const reach = (path, options) =>
  fetch(base + path, options).catch(() => {
    throw new Error(NO_ANSWER);
  });

/** Has a local server prove that it knows the reconnection key, before that is sent to its port. */
async function challenge() {
  const key = me.local?.reconnection_key ?? "";
  const nonce = crypto.randomUUID();
  const response = await reach("healthz", { headers: { "Turnseal-Challenge": nonce } });
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(nonce + key));
  const own = [...new Uint8Array(digest)]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");
  const proof = response.headers.get("Turnseal-Proof");
  if (proof === null) throw new Error(NO_ANSWER);
  if (proof !== own) throw new SignedOut("The server was restarted with another token");
  [token, isInDoubt] = [key, false];
}

/**
 * @param {string} path
 * @param {string[][]} pairs
 * @param {RequestInit} [options]
 */
async function request(path, pairs, options) {
  if (!/^[\w.~-]+$/.test(token))
    throw new SignedOut(
      "Paste your token, or open the whole address that `turnseal serve` printed",
    );
  if (isInDoubt) await challenge();
  const query = new URLSearchParams(pairs.filter((pair) => pair[1]));
  const response = await reach(`api/${path}?${query}`, {
    ...options,
    headers: { Authorization: `Bearer ${token}` },
  });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({ message: NO_ANSWER }));
  throw response.status === 401 ? new SignedOut(message) : new Error(message);
}

/**
 * @template T
 * @param {string} path
 * @param {Params | string[][]} [params]
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function ask(path, params = {}, signal) {
  const pairs = Array.isArray(params) ? params : Object.entries(params);
  return (
    await request(path, [...pairs, ["mask", isUnmasked() && me.masks ? "false" : ""]], { signal })
  ).json();
}

/**
 * A question whose dates are in the browser's time zone.
 * @template T
 * @param {string} path
 * @param {Params} params
 * @param {string[][]} [more]
 * @returns {Promise<T>}
 */
export function query(path, params, more = []) {
  const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return ask(path, [...Object.entries({ ...params, tz }), ...more], queries.signal);
}

/** @type {(path: string, body: object) => Promise<Response>} */
export const post = (path, body) =>
  request(path, [], { method: "POST", body: JSON.stringify(body) });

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
  const response = await request(path, Object.entries(params));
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
 * @param {(state: "connected" | "reconnecting" | SignedOut) => void} report
 */
export function listen(report) {
  let [events, timer] = [/** @type {EventSource | undefined} */ (undefined), 0];
  /** @type {(session: string | null) => void} */
  const tell = (session) => listeners.forEach((listener) => listener(session));
  const close = () => {
    events?.close();
    clearTimeout(timer);
    isInDoubt = me.local !== null;
  };
  const retry = () => {
    close();
    report("reconnecting");
    timer = setTimeout(reconnect, RETRY);
  };
  const connect = () => {
    events?.close();
    events = new EventSource(`${base}api/changes?token=${token}`);
    events.addEventListener("message", (event) => tell(JSON.parse(event.data).session));
    events.addEventListener("error", retry);
    events.addEventListener("reset", () => {
      report("connected");
      tell(null);
    });
  };
  const reconnect = () => {
    if (document.hidden) close();
    else signIn().then(connect, (error) => (error instanceof SignedOut ? report(error) : retry()));
  };
  document.addEventListener("visibilitychange", reconnect);
  if (document.hidden) close();
  else connect();
}
