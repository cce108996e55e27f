// Every view and item has a URL. It lies in the fragment, so that it works in an exported file too.

/** @import { Params, Place, Route } from "./types" */

export const FILTERS = ["project", "agent", "model", "branch", "path", "since", "until"];

/** @returns {Route} */
export function current() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query.join("?")));
  try {
    return { view: view || "sessions", id: decodeURIComponent(id), params };
  } catch {
    return { view: view || "sessions", id, params };
  }
}

/**
 * @param {string} view
 * @param {Params} [params]
 * @param {string} [id]
 */
export function href(view, params = {}, id = "") {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${view}${id && `/${encodeURIComponent(id)}`}${query && `?${query}`}`;
}

/**
 * This view's URL with some parameters changed. An empty one is dropped.
 * @param {Params} changes
 */
export function changed(changes) {
  const { view, id, params } = current();
  return href(view, { ...params, ...changes }, id);
}

/** @type {(names: string[], params?: Params) => Params} */
export const pick = (names, params = current().params) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => names.includes(name)));

/**
 * A session's URL, which keeps the list as it is.
 * @param {string} id
 * @param {Params} [params]
 */
export function sessionHref(id, params = {}) {
  const kept = current().view === "sessions" ? [...FILTERS, "q", "offset"] : FILTERS;
  return href("sessions", { ...pick(kept), ...params }, id);
}

/**
 * What was erased also names its record, which tells the version that has it.
 * @param {Place} place
 */
export function placeHref({ session, turn, item, seq, erased }) {
  const version = erased ? `${seq}` : "";
  return sessionHref(session, {
    item: item ?? "",
    turn: item ? "" : (turn ?? ""),
    erased: version,
  });
}

/** @param {string} url */
export function go(url) {
  location.hash = url;
}

/**
 * Changes the URL without a step in the history, and without showing it anew.
 * @param {Params} changes
 */
export function note(changes) {
  history.replaceState(null, "", changed(changes));
}

/** @param {string} title */
export function entitle(title) {
  document.title = `${title} · turnseal`;
}
