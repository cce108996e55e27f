// What the views across sessions share: a form above an answer, and tables of rows.

import { badge } from "./badges.js";
import { failure, fill, h, loading } from "./dom.js";
import { FilterForm, pager, tallyLine } from "./filters.js";
import { entitle, placeHref } from "./route.js";
import { abandon } from "./served.js";
import { minute, short, visible } from "./words.js";

/** @import { Page, Params, Place, View } from "./types" */
/** @import { Child } from "./dom.js" */

export const PAGE_ROWS = 100;

/**
 * @param {string} title
 * @param {HTMLElement[]} fields
 * @param {(params: Params) => Promise<Child[]>} answer
 * @returns {View}
 */
export function queryView(title, fields, answer) {
  const [form, body] = [new FilterForm(...fields), h("div", "answer", loading())];
  const node = h("div", { class: "query", tabindex: "-1" }, h("h1", {}, title), form.node, body);
  let asked = 0;
  /** @type {View["show"]} */
  const show = async (route) => {
    const own = ++asked;
    abandon();
    entitle(title);
    form.show(route.params);
    body.setAttribute("aria-busy", "true");
    const content = await answer(route.params).catch((error) => [
      failure(error, () => show(route)),
    ]);
    if (own !== asked) return;
    fill(body, content);
    body.removeAttribute("aria-busy");
    node.scrollTop = 0;
    body.querySelector(".target")?.scrollIntoView({ block: "center" });
  };
  /** @param {string} key */
  const press = (key) => {
    const rows = [...body.querySelectorAll("tbody tr")];
    const links = rows.flatMap(
      (row) => /** @type {HTMLElement | null} */ (row.querySelector(".main a, a.place")) ?? [],
    );
    const at = links.findIndex((link) => link === document.activeElement);
    if (key === "j" || key === "k") links[Math.max(at + (key === "j" ? 1 : -1), 0)]?.focus();
    return key === "j" || key === "k";
  };
  return { node, show, press, close: abandon };
}

/**
 * @template T
 * @param {T[]} rows
 * @param {[heading: string, kind: string, cell: (row: T) => Child | Child[]][]} columns
 */
export function table(rows, columns) {
  const headings = columns.map(([heading, kind]) =>
    h("th", { class: kind, scope: "col" }, heading),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map(([, kind, cell]) => h("td", kind, cell(row))),
    ),
  );
  return h("table", "rows", h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body));
}

/**
 * A page's count, its rows or what to say without any, and the links to its neighbours.
 * @template T
 * @param {Page<T>} page
 * @param {string} noun
 * @param {HTMLElement} vacant
 * @param {Parameters<typeof table<T>>[1]} columns
 */
export function paged(page, noun, vacant, columns) {
  return [
    tallyLine(page, noun),
    page.total === 0 ? vacant : table(page.rows, columns),
    pager(page, PAGE_ROWS),
  ];
}

/**
 * The columns that say when and where a row lies.
 * @param {Page<unknown>} page
 * @returns {[string, string, (place: Place) => Child | Child[]][]}
 */
export function placeColumns({ titles }, heading = "Session") {
  /** @param {Place} place */
  const link = (place) => {
    const title = visible(
      Object.hasOwn(titles, place.session) ? `${titles[place.session]}` : short(place.session),
    );
    return [
      h("a", { class: "place", href: placeHref(place), title }, title),
      place.erased &&
        badge("bad", "erased", "A rewrite took this out of the agent's file. Only the log has it."),
    ];
  };
  return [
    [heading, "where", link],
    ["Time", "when", ({ at }) => minute(at)],
  ];
}
