// A window over the page.

import { button, failure, fill, h, loading } from "./dom.js";

/**
 * @param {string} title
 * @param {() => Promise<Node[]>} content
 */
export function dialog(title, content) {
  const body = h("div", { class: "dialog-body", tabindex: "0" }, loading());
  const bar = h(
    "div",
    "dialog-bar",
    h("h2", {}, title),
    button("Close", () => node.close()),
  );
  /** @type {HTMLDialogElement} */
  const node = h("dialog", { "aria-label": title, onclose: () => node.remove() }, bar, body);
  node.addEventListener("click", (event) => event.target === node && node.close());
  /** @returns {Promise<void>} */
  const load = () =>
    content().then(
      (nodes) => fill(body, nodes),
      (error) => fill(body, failure(error, load)),
    );
  document.body.append(node);
  node.showModal();
  void load();
}
