// What the views across sessions share: a form above an answer, and tables of rows.

import { badge } from "./badges.js";
import { failure, fill, h, loading } from "./dom.js";
import { FilterForm, pager, tallyLine } from "./filters.js";
import { entitle, placeHref } from "./route.js";
import { abandon } from "./served.js";
import { keep, packed, rounded, unpacked } from "./state.js";
import { minute, titleIn, visible } from "./words.js";

/** @import { Form, Page, Params, Place, View } from "./types" */
/** @import { Child } from "./dom.js" */

export const PAGE_ROWS = 100;

/**
 * @param {string} title
 * @param {FilterForm | Form} form
 * @param {(params: Params, folds: Set<string>) => Promise<Child[]>} answer `folds` has the keys of what is open.
 * @returns {View}
 */
export function pageView(title, form, answer) {
  const [body, folds] = [h("div", "answer", loading()), new Set()];
  const node = h(
    "div",
    { class: "query", tabindex: "0", role: "region", "aria-label": title },
    h("h1", {}, title),
    form.node,
    body,
  );
  const stop = keep(() => ({ ...form.place(), y: rounded(node.scrollTop), open: packed(folds) }));
  let asked = 0;
  /** @type {View["show"]} */
  const show = async (route, isReturn) => {
    const [own, { params }] = [++asked, route];
    abandon();
    entitle(title);
    form.show(params, isReturn);
    folds.clear();
    unpacked(params["open"]).forEach((key) => folds.add(key));
    body.setAttribute("aria-busy", "true");
    const content = await answer(params, folds).catch((error) => [
      failure(error, () => show(route, isReturn)),
    ]);
    if (own !== asked) return;
    const focused =
      body.contains(document.activeElement) || document.activeElement === document.body;
    fill(body, content);
    body.removeAttribute("aria-busy");
    node.scrollTop = Number(params["y"]) || 0;
    const target = body.querySelector(".target");
    if (!isReturn) target?.scrollIntoView({ block: "center" });
    if (focused) (target?.querySelector("a") ?? node).focus({ preventScroll: true });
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
  return { node, show, press, close: () => (stop(), abandon()) };
}

/**
 * A page with the filters that all queries share.
 * @type {(title: string, fields: HTMLElement[], answer: Parameters<typeof pageView>[2]) => View}
 */
export const queryView = (title, fields, answer) =>
  pageView(title, new FilterForm(...fields), answer);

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
      columns.map(([heading, kind, cell]) =>
        h("td", { class: kind, "data-heading": heading }, cell(row)),
      ),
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
 * @template {Place} T
 * @param {Pick<Page<T>, "titles" | "rows">} page
 * @param {(row: T) => Params} [more] What else a row's link says.
 * @returns {[string, string, (place: T) => Child | Child[]][]}
 */
export function placeColumns({ titles }, heading = "Session", more = () => ({})) {
  /** @param {T} place */
  const link = (place) => {
    const title = visible(titleIn(titles, place.session));
    return [
      h("a", { class: "place", href: placeHref(place, more(place)), title }, title),
      place.erased &&
        badge("bad", "erased", "A rewrite took this out of the agent's file. Only the log has it."),
    ];
  };
  return [
    [heading, "where", link],
    ["Time", "when", ({ at }) => minute(at)],
  ];
}
