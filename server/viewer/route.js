// Every view and item has a URL. It lies in the fragment, so that it works in an exported file too.

/** @import { Params, Place, Route } from "./types" */

export const FILTERS = "project agent model branch user owner path since until".split(" ");
/** What narrows the list of sessions. */
export const LISTING = [...FILTERS, "q", "running", "offset"];
/** What says where the reader is on a page. A link to another page leaves it out. */
export const PLACE = ["y", "top", "open", "shut", "list", "below", "panel"];
/** What says which window is open over the page. */
export const WINDOWS = ["raw", "diff"];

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
  const names = Object.keys(params).filter((name) => ![...PLACE, ...WINDOWS].includes(name));
  return href(view, { ...pick(names, params), ...changes }, id);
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
  const kept = current().view === "sessions" ? LISTING : FILTERS;
  return href("sessions", { ...pick(kept), ...params }, id);
}

/**
 * The record tells the version of a rewritten file. Where there is no item, it is opened itself.
 * @param {Place} place
 * @param {Params} [more]
 */
export function placeHref({ session, turn, item, seq, erased }, more = {}) {
  const target = item ? { item, raw: "", turn: "" } : { item: "", turn: turn ?? "", raw: `${seq}` };
  return sessionHref(session, {
    ...target,
    record: `${seq}`,
    erased: erased ? "true" : "",
    ...more,
  });
}

/** @param {string} url */
export function go(url) {
  location.hash = url;
}

/** @param {string} title */
export function entitle(title) {
  document.title = `${title} · turnseal`;
}
