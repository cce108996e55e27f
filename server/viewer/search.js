// Search across sessions.

import { h, vacancy } from "./dom.js";
import { checkBox, searchBox } from "./filters.js";
import { FILTERS, pick } from "./route.js";
import { query } from "./served.js";
import { paged, placeColumns, queryView } from "./table.js";
import { count, dotted, spaced, visible } from "./words.js";

/** @import { Hit, Page } from "./types" */

/** @param {Hit} hit */
function excerptOf({ excerpt, highlights }) {
  const [bytes, decoder] = [new TextEncoder().encode(excerpt), new TextDecoder()];
  /** @type {(start: number, end?: number) => string} */
  const piece = (start, end) => visible(decoder.decode(bytes.subarray(start, end)));
  const parts = highlights.flatMap(({ start, end }, at) => [
    piece(highlights[at - 1]?.end ?? 0, start),
    h("mark", {}, piece(start, end)),
  ]);
  return [...parts, piece(highlights.at(-1)?.end ?? 0)];
}

/** @param {Hit} hit */
function matchOf({ excerpt, highlights: [first] }) {
  return new TextDecoder()
    .decode(new TextEncoder().encode(excerpt).subarray(first?.start ?? 0, first?.end ?? 0))
    .slice(0, 200);
}

/** @type {(hit: Hit) => string} */
const kindOf = ({ kind, field, matches }) =>
  dotted(
    { user_message: "prompt", assistant_message: "reply" }[kind] ?? spaced(kind),
    field !== "text" && field,
    matches > 1 && count(matches, "time"),
  );

export function searchView() {
  const box = searchBox("q", "Search prompts, replies, commands and output");
  const fields = [box, checkBox("case", "Match case"), checkBox("regex", "Regular expression")];
  requestAnimationFrame(() => box.value || box.focus());
  return queryView("Search", fields, async (params) => {
    if (!params["q"])
      return [vacancy("Search every session", "Any part of a word will do, in any script.")];
    const own = { ignore_case: `${!params["case"]}`, reverse: "true" };
    /** @type {Page<Hit>} */
    const page = await query("search", {
      ...pick([...FILTERS, "q", "regex", "offset"], params),
      ...own,
    });
    return paged(page, "hit", vacancy("Nothing matches", "Try a shorter text, or fewer filters."), [
      ["Match", "main mono", excerptOf],
      ["In", "aside", kindOf],
      ...placeColumns(page, "Session", (hit) => ({ mark: matchOf(hit) })),
    ]);
  });
}
