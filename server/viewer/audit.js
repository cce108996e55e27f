// What sessions did that a rule forbids.

import { isSound } from "./coverage.js";
import { badge, outcome, toneOf } from "./badges.js";
import { h, vacancy } from "./dom.js";
import { choice } from "./filters.js";
import { FILTERS, changed, pick } from "./route.js";
import { query } from "./served.js";
import { paged, placeColumns, queryView } from "./table.js";
import { count, shortened, visible } from "./words.js";

/** @import { Finding, Page } from "./types" */

const SEVERITIES = { "": "Every severity", medium: "Medium and high", high: "High only" };

/** @param {Finding} finding */
function ruleOf({ rule, description }) {
  return h("a", { href: changed({ rule, offset: "" }), title: description ?? undefined }, rule);
}

export function auditView() {
  return queryView("Audit", [choice("severity", "Severity", SEVERITIES)], async (params) => {
    /** @type {Page<Finding> & { others: number }} */
    const page = await query("audit", pick([...FILTERS, "severity", "rule", "offset"], params));
    const all = h(
      "a",
      { class: "chip", href: changed({ rule: "", offset: "" }) },
      `rule: ${params["rule"]} ×`,
    );
    return [
      params["rule"] && h("p", "chips", all, page.rows[0]?.description),
      page.others > 0 &&
        h(
          "p",
          "tally-line",
          `${count(page.others, "other finding")} ${page.others === 1 ? "is" : "are"} hidden by the severity or the rule. `,
          h("a", { href: changed({ rule: "", severity: "", offset: "" }) }, "Show all"),
        ),
      ...paged(
        page,
        "finding",
        page.coverage && !isSound(page.coverage)
          ? vacancy("Not all could be judged", "Nothing was found in what could be read.")
          : page.others > 0
            ? vacancy("None of this kind", "These sessions have other findings.")
            : vacancy("No findings", "Nothing in these sessions breaks a rule."),
        [
          ["Severity", "aside", ({ severity }) => badge(toneOf(severity), severity)],
          ["Rule", "aside", ruleOf],
          [
            "What",
            "main mono",
            ({ subject }) => h("div", "clamped", visible(shortened(subject, 600))),
          ],
          ["Result", "aside", ({ status }) => status && outcome(status)],
          ...placeColumns(page),
        ],
      ),
    ];
  });
}
