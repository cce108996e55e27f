// The panel beside the transcript: cost, files, findings and environment at the replay's moment.

import { badge, toneOf } from "./badges.js";
import { tally } from "./diff.js";
import { button, fill, h } from "./dom.js";
import { placeHref } from "./route.js";
import { baseName, compact, price, relative, spaced, total, visible } from "./words.js";

/** @import { Story } from "./story.js" */
/** @import { Timeline } from "./timeline.js" */

/** A list starts with this many rows. */
const ROWS_FIRST = 7;

/**
 * @template T
 * @param {string} title
 * @param {T[]} all
 * @param {(one: T) => HTMLElement} row
 */
function listing(title, all, row) {
  const list = h("ul", {}, all.slice(0, ROWS_FIRST).map(row));
  const more = button(
    `Show all ${all.length}`,
    () => (more.remove(), fill(list, all.map(row))),
    "quiet",
  );
  const heading = h("h3", {}, title, h("span", "number", `${all.length}`));
  return h("section", { "aria-label": title }, heading, list, all.length > ROWS_FIRST && more);
}

/** @type {(pairs: string[][]) => HTMLElement} */
const pairs = (pairs) =>
  h(
    "dl",
    {},
    pairs.flatMap(([name = "", value = ""]) => [
      h("dt", {}, spaced(name)),
      h("dd", {}, visible(value)),
    ]),
  );

/**
 * @param {ReturnType<Timeline["state"]>} state
 * @param {Story} story
 * @param {string} at The moment's name, or nothing for the whole session.
 */
export function momentPanel({ spent, elsewhere, files, facts, findings }, story, at) {
  const { cwd } = story.outline.summary;

  const tokens = /** @type {const} */ (["input", "output", "cache_read", "cache_write"]);
  const cost =
    total(spent) === 0
      ? [h("p", "hint", !at ? "No tokens are counted in this session." : "No tokens yet.")]
      : [h("p", "figure", price(spent)), pairs(tokens.map((name) => [name, compact(spent[name])]))];
  return [
    h("h2", {}, !at ? "Whole session" : "At this moment"),
    h(
      "section",
      { "aria-label": "Cost" },
      h("h3", {}, "Cost"),
      cost,
      elsewhere > 0 &&
        h("p", "hint", `${compact(elsewhere)} of these tokens lie outside the turns shown.`),
    ),
    listing("Files changed", files, ({ path, item, record, change, added, removed }) => {
      const link = h(
        "a",
        { class: "mono", href: story.href({ item, record, at }), title: path },
        visible(baseName(path)),
        h("span", "hint", ` ${visible(relative(path, cwd).slice(0, -baseName(path).length))}`),
      );
      return h(
        "li",
        {},
        link,
        change === "delete" ? badge("plain", "deleted") : tally(added, removed),
      );
    }),
    h(
      "section",
      { "aria-label": "Environment" },
      h("h3", {}, "Environment"),
      facts.length > 0 ? pairs(facts) : h("p", "hint", "Nothing is recorded."),
    ),
    findings === undefined
      ? h("p", { class: "hint", "aria-busy": "true" }, "Looking for findings…")
      : listing(
          story.generation ? "Findings in no later version" : "Findings",
          findings,
          (finding) => {
            const href = placeHref(
              finding,
              finding.step < 0 ? {} : { generation: story.generation, at },
            );
            const link = h(
              "a",
              { class: "mono", href, title: finding.subject },
              visible(finding.subject.slice(0, 200)),
            );
            return h(
              "li",
              "finding",
              h(
                "span",
                "marks",
                badge(toneOf(finding.severity), finding.rule),
                finding.erased && badge("bad", "erased"),
              ),
              link,
            );
          },
        ),
  ];
}
