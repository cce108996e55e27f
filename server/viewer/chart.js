// Charts, as elements that a keyboard and a screen reader can reach.

import { h } from "./dom.js";
import { visible } from "./words.js";

/** @typedef {{ label: string, value: number, text: string, href?: string | undefined }} Datum */

/**
 * @param {number} value
 * @param {number} most
 */
function bar(value, most) {
  const node = h("span", value > 0 ? "fill" : "");
  node.style.setProperty("--share", `${(100 * value) / (most || 1)}%`);
  return node;
}

/**
 * Upright bars over time.
 * @param {Datum[]} data
 * @param {(value: number) => string} format
 */
export function columns(data, format) {
  const most = Math.max(...data.map(({ value }) => value));
  const bars = data.map(({ label, value, text, href }) => {
    const name = `${label}: ${text}`;
    return href ? h("a", { href, title: name, "aria-label": name }, bar(value, most)) : h("span");
  });
  const scale = h(
    "div",
    "scale",
    [most, most / 2, 0].map((value) => h("span", {}, format(value))),
  );
  const ends = new Set([data[0], data[Math.floor((data.length - 1) / 2)], data.at(-1)]);
  const axis = h(
    "div",
    "axis",
    [...ends].map((datum) => h("span", {}, datum?.label)),
  );
  return h("div", "columns", scale, h("div", "plot", bars), axis);
}

/**
 * Bars that lie beside their names.
 * @param {Datum[]} data
 */
export function ranking(data) {
  const most = Math.max(...data.map(({ value }) => value));
  const rows = data.map(({ label, value, text, href }) => {
    const parts = [bar(value, most), h("span", "name", visible(label)), h("span", "value", text)];
    return h("li", {}, href ? h("a", { href, title: label }, parts) : h("div", {}, parts));
  });
  return h("ol", "ranking", rows);
}
