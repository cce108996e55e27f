// The shell commands of all sessions.

import { badge, outcome } from "./badges.js";
import { h, vacancy } from "./dom.js";
import { checkBox, searchBox } from "./filters.js";
import { highlight } from "./highlight.js";
import { FILTERS, pick } from "./route.js";
import { query } from "./served.js";
import { paged, placeColumns, queryView } from "./table.js";
import { duration, shortened } from "./words.js";

/** @import { Command, Page } from "./types" */

const CHARS_MAX = 600;

/** @param {Command} row */
function resultOf({ status, exit_code, by, permission }) {
  const decision =
    permission && `${permission.decision}${permission.by ? ` by ${permission.by}` : ""}`;
  return [
    outcome(status, exit_code) ?? badge("good", "ok"),
    by === "user" && badge("plain", "run by the user"),
    decision && badge("plain", decision),
  ];
}

export function commandsView() {
  const fields = [searchBox("q", "Find a command"), checkBox("failed", "Failed or declined")];
  return queryView("Commands", fields, async (params) => {
    const wanted = pick([...FILTERS, "q", "failed", "offset"], params);
    /** @type {Page<Command>} */
    const page = await query("commands", { ...wanted, reverse: "true" });
    return paged(page, "command", vacancy("No commands", "No session has run one that matches."), [
      [
        "Command",
        "main mono",
        ({ command }) => h("div", "clamped", highlight(shortened(command, CHARS_MAX), "sh")),
      ],
      ["Result", "aside", resultOf],
      ["Took", "figure", ({ duration_ms }) => duration_ms !== null && duration(duration_ms)],
      ...placeColumns(page),
    ]);
  });
}
