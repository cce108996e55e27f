// The lines of a diff.

import { button, h } from "./dom.js";
import { highlight } from "./highlight.js";
import { rememberSoon } from "./state.js";
import { count } from "./words.js";

const LINES_FIRST = 16;
const LINES_MORE = 500;
const KINDS = new Map([
  ["+", "added"],
  ["-", "removed"],
  ["@", "hunk"],
]);

/** @type {(added: number, removed: number) => HTMLElement} */
export const tally = (added, removed) =>
  h(
    "span",
    "tally",
    added > 0 && h("span", "plus", `+${added}`),
    removed > 0 && h("span", "minus", `−${removed}`),
  );

/**
 * @param {string} diff
 * @param {string} path
 * @param {Map<string, boolean>} [folds] It keeps under `key` that more lines were asked for.
 */
export function diffLines(diff, path, folds, key = "") {
  const lines = diff.replace(/\n$/, "").split("\n");
  const node = h("div", "diff");
  let shown = 0;
  const more = button("", () => (folds?.set(key, true), show(LINES_MORE), rememberSoon()), "more");
  /** @param {number} wanted */
  const show = (wanted) => {
    const end = lines.length - shown <= wanted + 4 ? lines.length : shown + wanted;
    for (const line of lines.slice(shown, end)) {
      const kind = KINDS.get(line.charAt(0)) ?? "kept";
      const code = kind === "hunk" ? [line.slice(1)] : highlight(line.slice(1), path);
      node.append(h("div", kind, line.charAt(0) || " ", code));
    }
    shown = end;
    more.textContent = `Show ${count(lines.length - shown, "more line")}`;
    if (shown < lines.length) node.append(more);
    else more.remove();
  };
  show(folds?.get(key) ? LINES_FIRST + LINES_MORE : LINES_FIRST);
  return node;
}
