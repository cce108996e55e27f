// Marking the text that a search found in an item.

import { h } from "./dom.js";
import { visible } from "./words.js";

/** @import { Item } from "./types" */

/** How much of a text is shown on each side of a match that the item does not draw. */
const CONTEXT_CHARS = 2000;

/**
 * Wraps the first occurrence of `text`, which may span elements. It says whether there is one.
 * @param {Element} root
 * @param {string} text
 */
function wrap(root, text) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  /** @type {Text[]} */
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  let start = nodes
    .map(({ data }) => data)
    .join("")
    .indexOf(text);
  if (start < 0) return false;
  for (const node of nodes) {
    const { length } = node;
    if (start < length && start + text.length > 0) {
      const range = new Range();
      range.setStart(node, Math.max(start, 0));
      range.setEnd(node, Math.min(start + text.length, length));
      range.surroundContents(h("mark"));
    }
    start -= length;
  }
  return true;
}

/** @type {(value: unknown) => string[]} */
const textsIn = (value) =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(textsIn);

/**
 * A match that the item's usual form leaves out, as in an edit's output, is added below it.
 * @param {Element} node
 * @param {Item} item
 * @param {string} text
 */
export function markIn(node, item, text) {
  const content = node.querySelector(".folded, .prose, .plain-text:not(.start)") ?? node;
  if (wrap(content, visible(text))) return;
  const whole = textsIn([item.text, item.output, item.input, item.changes]).find((one) =>
    one.includes(text),
  );
  if (whole === undefined) return;
  const at = whole.indexOf(text);
  const excerpt = h(
    "pre",
    "code",
    visible(whole.slice(Math.max(at - CONTEXT_CHARS, 0), at + text.length + CONTEXT_CHARS)),
  );
  wrap(excerpt, visible(text));
  content.append(excerpt);
}
