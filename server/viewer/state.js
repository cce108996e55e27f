// Keeps the reader's place in the URL, so that Back, a reload and a copied link all return to it.

import { serially } from "./dom.js";
import { PLACE, current, href } from "./route.js";

/** @import { Params } from "./types" */

/** Browsers limit how often the address may change. */
const REST = 350;
/** Only this many keys of a list are kept, the latest ones. */
const KEYS_MAX = 100;

/** @type {Set<() => Params>} */
const readers = new Set();
/** The fragment that the page shows. It is unset while the page is on its way to one. */
let shown = /** @type {string | undefined} */ (undefined);
let arrivals = 0;

/**
 * Has the URL follow what `reader` gives.
 * @param {() => Params} reader
 * @returns {() => void} What stops it.
 */
export function keep(reader) {
  readers.add(reader);
  return () => readers.delete(reader);
}

/** Writes the place to the URL, without a step in the history. */
export function remember() {
  if (location.hash !== shown) return;
  const { view, id, params } = current();
  const url = href(view, Object.assign(params, ...[...readers].map((reader) => reader())), id);
  if (url !== shown || history.state === null) history.replaceState("seen", "", url);
  shown = location.hash;
}

export const rememberSoon = serially(async () => remember(), REST);

/**
 * Lets `show` bring the page to the URL, which meanwhile stays as it is.
 * @param {(isReturn: boolean) => unknown} show It is told whether the URL has the place to be at.
 */
export async function arrive(show) {
  const [own, url, { params }] = [++arrivals, location.hash, current()];
  shown = undefined;
  document.body.dataset["state"] = "arriving";
  await show(history.state !== null || PLACE.some((name) => params[name]));
  if (own !== arrivals || url !== location.hash) return;
  shown = url;
  rememberSoon();
  document.body.dataset["state"] = "shown";
}

/** @type {(keys: Iterable<string>) => string} */
export const packed = (keys) =>
  [...keys]
    .slice(-KEYS_MAX)
    .map((key) => key.replace(/[% ]/g, encodeURIComponent))
    .join(" ");

/** @type {(text: string | undefined) => string[]} */
export const unpacked = (text) =>
  text ? text.split(" ").map((key) => key.replace(/%2[05]/g, decodeURIComponent)) : [];

/** @type {(pixels: number) => string} */
export const rounded = (pixels) => `${Math.round(pixels) || ""}`;

// Scrolling and folding do not bubble. A click or a key may leave the page, so it cannot wait.
for (const type of ["scroll", "toggle"]) addEventListener(type, rememberSoon, true);
addEventListener("click", remember, true);
addEventListener("keydown", (event) => event.repeat || remember(), true);
