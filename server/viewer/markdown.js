// The server's Markdown tree as elements. An address is shown, and never followed or loaded.

import { h } from "./dom.js";
import { highlight } from "./highlight.js";

/** @import { Markdown } from "./types" */

/** @type {(keyof HTMLElementTagNameMap)[]} */
const PLAIN = [
  "p",
  "blockquote",
  "ul",
  "li",
  "tr",
  "td",
  "em",
  "strong",
  "del",
  "code",
  "br",
  "hr",
];

/** @type {(node: Markdown) => string} */
const textOf = (node) => (typeof node === "string" ? node : node.children.map(textOf).join(""));

/**
 * @param {Markdown} node
 * @returns {Node | string}
 */
export function markdown(node) {
  if (typeof node === "string") return node;
  const { tag, note = "", children } = node;
  const inner = () => children.map(markdown);
  switch (tag) {
    case "pre":
      return h("pre", "code", highlight(textOf(node).trimEnd(), note));
    case "heading":
      return h("p", Number(note) <= 2 ? "heading large" : "heading", inner());
    case "ol":
      return h("ol", { start: `${Number(note)}` }, inner());
    case "table":
      return h("table", {}, inner());
    case "thead": {
      const cells = children.map((cell) => h("th", {}, textOf(cell)));
      return h("thead", {}, h("tr", {}, cells));
    }
    case "link":
      return h("span", {}, inner(), note !== textOf(node) && h("span", "address", ` (${note})`));
    case "image":
      return h("span", "address", `[image, not loaded: ${textOf(node)} ${note.slice(0, 200)}]`);
    default:
      return h(PLAIN.find((name) => name === tag) ?? "span", {}, inner());
  }
}
