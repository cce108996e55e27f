// A window over the page.

import { button, failure, fill, h, loading } from "./dom.js";
import { WINDOWS } from "./route.js";
import { keep, remember } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Params } from "./types" */

/** @type {{ node: HTMLDialogElement, params: Params } | undefined} */
let shown;

keep(() => Object.fromEntries(WINDOWS.map((name) => [name, shown?.params[name] ?? ""])));

export function closeDialog() {
  const node = shown?.node;
  shown = undefined;
  node?.close();
  node?.remove();
  remember();
}

/**
 * @param {string} title
 * @param {() => Promise<Child[]>} content
 * @param {Params} [params] What stands for it in the URL.
 */
export function dialog(title, content, params = {}) {
  closeDialog();
  const body = h("div", { class: "dialog-body", tabindex: "0" }, loading());
  const bar = h("div", "dialog-bar", h("h2", {}, title), button("Close", closeDialog));
  /** @type {HTMLDialogElement} */
  const node = h(
    "dialog",
    { "aria-label": title, onclose: () => shown?.node === node && closeDialog() },
    bar,
    body,
  );
  node.addEventListener("click", (event) => event.target === node && closeDialog());
  /** @returns {Promise<void>} */
  const load = () =>
    content().then(
      (nodes) => fill(body, nodes),
      (error) => fill(body, failure(error, load)),
    );
  document.body.append(node);
  node.showModal();
  shown = { node, params };
  remember();
  void load();
}
