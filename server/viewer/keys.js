// The keyboard.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";

/** @type {[keys: string, effect: string][]} */
const HELP = [
  ["1 … 8", "Go to a view"],
  ["/", "Type in this view's search box"],
  ["Esc", "Leave the box, and keep the search"],
  ["Ctrl-K", "Search every session"],
  ["j k", "Next and previous session, or row"],
  ["n p", "Next and previous turn"],
  ["Space", "Play or pause"],
  ["← →", "Step back and forward"],
  ["e", "Replay up to the next error"],
  ["Home End", "The start of the transcript, and its end"],
  ["f", "Show only prompts, replies and edits"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showKeys() {
  const rows = HELP.flatMap(([keys, effect]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => (key === "…" ? " to " : h("kbd", {}, key))),
    ),
    h("dd", {}, effect),
  ]);
  dialog("Keys", async () => [h("dl", "keys", rows)]);
}

/**
 * Hands over each key that the focused control has no use for.
 * @param {(key: string) => boolean} press It says whether it acted.
 */
export function onKey(press) {
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (!(target instanceof HTMLElement) || document.querySelector("dialog[open]") || altKey)
      return;
    const isTyping = target.matches("input:not([type=range], [type=checkbox]), select, textarea");
    const isTaken =
      (key === " " && target.matches("button, summary, [type=checkbox]")) ||
      (/^(Arrow|Home|End)/.test(key) && target.matches("[type=range], pre"));
    if (key === "Escape" && isTyping) {
      // A browser would also empty a search box.
      event.preventDefault();
      target.blur();
    }
    const hasActed =
      ctrlKey || metaKey ? key === "k" && press("search") : !isTyping && !isTaken && press(key);
    if (hasActed) event.preventDefault();
  });
}
