// The files that sessions changed, and who wrote each line of one.

import { badge, inferredBadge } from "./badges.js";
import { causeOf, h, vacancy } from "./dom.js";
import { checkBox, searchBox } from "./filters.js";
import { highlight } from "./highlight.js";
import { FILTERS, changed, pick, placeHref } from "./route.js";
import { query } from "./served.js";
import { paged, placeColumns, queryView } from "./table.js";
import { count, dotted, minute, shortened, spaced, visible } from "./words.js";

/** @import { Blame, BlameLine, FileRow, Page, Params, PathRow } from "./types" */

const PAGE_LINES = 1000;

export function filesView() {
  const fields = [
    searchBox("q", "Find a file"),
    checkBox("inferred", "With what commands changed"),
  ];
  return queryView("Files", fields, (params) =>
    params["file"] ? file(params["file"], params) : paths(params),
  );
}

/** @param {Params} params */
async function paths(params) {
  /** @type {Page<PathRow>} */
  const page = await query("paths", pick([...FILTERS, "q", "inferred", "offset"], params));
  /** @param {PathRow} row */
  const link = ({ abs_path, change, inferred }) => [
    h("a", { href: changed({ file: abs_path, offset: "" }) }, visible(abs_path)),
    ["delete", "move_from"].includes(change) &&
      badge("plain", change === "delete" ? "deleted" : "moved"),
    inferred && inferredBadge(),
  ];
  return paged(page, "file", vacancy("No files", "No session has changed one that matches."), [
    ["File", "main mono", link],
    ["Changes", "figure", (row) => `${row.changes}`],
    ["Sessions", "figure", (row) => `${row.sessions}`],
    ...placeColumns(page, "Last changed in"),
  ]);
}

/**
 * @param {string} path
 * @param {Params} params
 */
async function file(path, params) {
  /** @type {Page<FileRow>} */
  const history = await query("files", {
    ...pick([...FILTERS, "inferred", "offset"], params),
    path,
    reverse: "true",
  });
  const line = Math.max(Math.floor(Number(params["line"])) || 0, 0);
  const offset = Math.floor(Math.max(line - 1, 0) / PAGE_LINES) * PAGE_LINES;
  /** @type {Promise<Blame>} */
  const blamed = query("blame", {
    ...pick(FILTERS, params),
    file: path,
    offset: `${offset}`,
    limit: `${PAGE_LINES}`,
  });
  const lines = await blamed.then(
    (page) => blame(page, path, line, offset),
    (error) => [h("p", "hint", `There is no blame. ${causeOf(error)}`)],
  );
  return [
    h("p", {}, h("a", { href: changed({ file: "", line: "", offset: "" }) }, "← All files")),
    h("h2", "mono", visible(path)),
    ...lines,
    h("h2", {}, "Changes"),
    ...paged(
      { ...history, hidden: 0 },
      "change",
      vacancy("No changes", "No session that passes the filters changed it."),
      [
        ["Change", "main", (row) => [spaced(row.change), row.inferred && inferredBadge()]],
        ...placeColumns(history),
      ],
    ),
  ];
}

/**
 * @param {Blame} page
 * @param {string} path
 * @param {number} target
 * @param {number} offset
 */
function blame({ rows, total, written }, path, target, offset) {
  const isFiltered = Object.keys(pick(FILTERS)).length > 0;
  /** @type {(row: BlameLine | undefined) => string} */
  const callOf = (row) => (row?.session === undefined ? "" : `${row.session}/${row.item}`);
  /** @param {BlameLine} row */
  const author = (row) => {
    if (row.session === undefined)
      return h("span", "hint", isFiltered ? "unknown, or filtered out" : "unknown");
    const title = dotted(row.agent, row.model, minute(row.at), row.prompt?.slice(0, 400));
    const text = visible(dotted(row.model ?? row.agent, row.prompt?.slice(0, 100)));
    return h("a", { class: "place", href: placeHref(row), title }, text);
  };
  const body = rows.flatMap((row, at) => {
    const isFirst = at === 0 || callOf(row) !== callOf(rows[at - 1]);
    const kinds = [isFirst && "first", callOf(row) && "written", row.line === target && "target"];
    const line = h(
      "tr",
      kinds.filter(Boolean).join(" "),
      h("td", "author", isFirst && author(row)),
      h(
        "td",
        "line mono",
        h(
          "a",
          {
            href: changed({ line: `${row.line}` }),
            tabindex: isFirst || row.line === target ? undefined : "-1",
          },
          `${row.line}`,
        ),
      ),
      h("td", "mono", highlight(row.text, path)),
    );
    return row.line === target
      ? [line, h("tr", {}, h("td", { colspan: "3" }, origin(row)))]
      : [line];
  });

  /** @type {(text: string, line: number) => HTMLElement} */
  const link = (text, line) => h("a", { href: changed({ line: `${line}` }) }, text);
  return [
    h(
      "p",
      "tally-line",
      `${isFiltered ? "The sessions that pass the filters" : "Agents"} wrote ${written} of its ${count(total, "line")}, as the file is now.`,
    ),
    h("table", { class: "blame", "aria-label": "Blame" }, h("tbody", {}, body)),
    h(
      "p",
      "pager",
      offset > 0 && link("← Earlier lines", offset),
      offset + PAGE_LINES < total && link("Later lines →", offset + PAGE_LINES + 1),
    ),
  ];
}

/** @param {BlameLine} row */
function origin(row) {
  if (row.session === undefined)
    return h("p", "hint", "No recorded call is known to have written this line.");
  return h(
    "div",
    "origin",
    h("div", "plain-text", visible(shortened(row.prompt ?? "No prompt is on record.", 4000))),
    h("a", { href: placeHref(row) }, "Open the edit"),
    h("span", "hint", ` ${visible(dotted(row.agent, row.model, minute(row.at)))}`),
  );
}
