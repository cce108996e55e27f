// Tokens and cost, over time and by what spent them. A bar narrows the view to itself.

import { columns, ranking } from "./chart.js";
import { h, vacancy } from "./dom.js";
import { choice, tallyLine } from "./filters.js";
import { FILTERS, changed, pick, sessionHref } from "./route.js";
import { query } from "./served.js";
import { queryView } from "./table.js";
import { compact, dollars, price, short, total } from "./words.js";

/** @import { Page, Params, Tokens, UsageRow } from "./types" */
/** @import { Datum } from "./chart.js" */
/** @typedef {Page<UsageRow> & { prices: string[] }} Totals */

const DAY_MILLIS = 86_400_000;
const RANKED_MAX = 8;
/** Beyond this many bars, periods without usage are left out. */
const PERIODS_MAX = 400;
const RANKINGS = {
  project: "By project",
  model: "By model",
  agent: "By agent",
  session: "Sessions",
};

/** @type {(row: UsageRow) => string} */
const priceOf = (row) => price({ cost: row.cost ?? 0, unpriced: row.unpriced.tokens });

/** @type {(date: Date) => string} */
const dayOf = (date) => date.toISOString().slice(0, 10);

/**
 * The first day of a period and of the next.
 * @param {string} key
 * @param {string} by
 * @returns {[Date, Date]}
 */
function boundsOf(key, by) {
  const [start, next] = [new Date(key), new Date(key)];
  if (by === "month") next.setUTCMonth(next.getUTCMonth() + 1);
  else next.setUTCDate(next.getUTCDate() + (by === "week" ? 7 : 1));
  return [start, next];
}

/**
 * @param {UsageRow[]} rows
 * @param {string} by
 * @param {(row: UsageRow) => Pick<Datum, "value" | "text">} measure
 */
function periods(rows, by, measure) {
  /** @type {Datum[]} */
  const data = [];
  for (const [at, row] of rows.entries()) {
    const [start, next] = boundsOf(row.key, by);
    const href = changed({
      since: dayOf(start),
      until: dayOf(new Date(next.getTime() - DAY_MILLIS)),
    });
    data.push({ label: row.key, href, ...measure(row) });
    let key = dayOf(next).slice(0, row.key.length);
    while (key < (rows[at + 1]?.key ?? "") && data.length <= PERIODS_MAX) {
      data.push({ label: key, value: 0, text: "" });
      key = dayOf(boundsOf(key, by)[1]).slice(0, key.length);
    }
  }
  return data.length > PERIODS_MAX ? data.filter(({ href }) => href).slice(-PERIODS_MAX) : data;
}

/** @param {UsageRow[]} rows */
function figures(rows) {
  /** @type {(of: (row: UsageRow) => number) => number} */
  const sum = (of) => rows.reduce((all, row) => all + of(row), 0);
  /** @type {(name: keyof Tokens) => string} */
  const count = (name) =>
    rows.some((row) => row[name] !== null) ? compact(sum((row) => row[name] ?? 0)) : "Unknown";
  /** @type {(name: string, value: string) => HTMLElement} */
  const card = (name, value) => h("div", "card", h("h2", {}, name), h("p", "figure", value));
  return h(
    "div",
    "cards",
    card(
      "Cost",
      price({ cost: sum((row) => row.cost ?? 0), unpriced: sum((row) => row.unpriced.tokens) }),
    ),
    card("Input", count("input")),
    card("Output", count("output")),
    card("Cache read", count("cache_read")),
    card("Cache write", count("cache_write")),
  );
}

/** @param {Params} params */
async function answer(params) {
  /** @type {(by: string) => Promise<Totals>} */
  const totals = (by) => query("usage", { ...pick(FILTERS, params), by, limit: "10000" });
  const [days, ...ranked] = await Promise.all([
    totals("day"),
    ...Object.keys(RANKINGS).map(totals),
  ]);
  const line = tallyLine(days, "active day");
  if (days.total === 0)
    return [line, vacancy("No usage", "No tokens are recorded for these sessions.")];
  const span =
    (Date.parse(days.rows.at(-1)?.key ?? "") - Date.parse(days.rows[0]?.key ?? "")) / DAY_MILLIS;
  const by = params["by"] || (span <= 120 ? "day" : span <= 800 ? "week" : "month");
  const isCost = params["metric"] !== "tokens" && days.rows.some(({ cost }) => cost !== null);
  /** @param {UsageRow} row */
  const measure = (row) =>
    isCost
      ? { value: row.cost ?? 0, text: priceOf(row) }
      : { value: total(row), text: compact(total(row)) };
  const chart = columns(
    periods((by === "day" ? days : await totals(by)).rows, by, measure),
    isCost ? dollars : compact,
  );
  const lists = Object.entries(RANKINGS).map(([name, heading], at) => {
    const { rows = [], titles = {} } = ranked[at] ?? {};
    const data = rows.map((row) =>
      name === "session"
        ? {
            label: Object.hasOwn(titles, row.key) ? `${titles[row.key]}` : short(row.key),
            href: sessionHref(row.key),
            ...measure(row),
          }
        : {
            label: row.key,
            href: row.key === "unknown" ? undefined : changed({ [name]: row.key }),
            ...measure(row),
          },
    );
    const rest = data.length > RANKED_MAX && h("p", "hint", `and ${data.length - RANKED_MAX} more`);
    const top = data.sort((a, b) => b.value - a.value).slice(0, RANKED_MAX);
    return h("section", "card", h("h2", {}, heading), ranking(top), rest);
  });
  const unpriced = [...new Set(days.rows.flatMap((row) => row.unpriced.models))].sort();
  return [
    line,
    figures(days.rows),
    h("section", "card", h("h2", {}, `${isCost ? "Cost" : "Tokens"} by ${by}`), chart),
    h("div", "cards wide", lists),
    unpriced.length > 0 && h("p", "hint", `Unpriced, and so in no cost: ${unpriced.join(", ")}.`),
    h("p", "hint", `Prices: ${days.prices.join("; then ")}.`),
  ];
}

export function usageView() {
  const metric = choice("metric", "Measure", { "": "Cost", tokens: "Tokens" });
  const by = choice("by", "Period", {
    "": "Fitting periods",
    day: "Days",
    week: "Weeks",
    month: "Months",
  });
  return queryView("Usage", [metric, by], answer);
}
