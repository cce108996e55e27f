// The lines that accept a finding.

import { dialog } from "./dialog.js";
import { action, h } from "./dom.js";

const DAYS = 90;

/** @param {string} id The finding's. */
export function showWaiver(id) {
  const reason = h("input", {
    "aria-label": "Reason",
    required: true,
    placeholder: "Why it is acceptable",
  });
  const expires = h("input", {
    type: "date",
    required: true,
    "aria-label": "Last day",
    value: new Date(Date.now() + DAYS * 86_400_000).toISOString().slice(0, 10),
  });
  const lines = h("pre", "code");
  const write = () =>
    (lines.textContent = `[[waiver]]\nid = "${id}"\nreason = ${JSON.stringify(reason.value)}\nexpires = ${expires.value}\n`);
  write();
  dialog("Waive this finding", async () => [
    h(
      "p",
      {},
      "Add these lines to ",
      h("code", {}, ".turnseal/waivers.toml"),
      ", and commit them. The reason is required.",
    ),
    h("p", { class: "filters", oninput: write }, reason, expires),
    lines,
    h(
      "p",
      {},
      action(
        "Copy",
        async () =>
          reason.reportValidity() &&
          expires.reportValidity() &&
          navigator.clipboard.writeText(write()),
      ),
    ),
  ]);
}
