// Tokens and cost, over time and by what spent them. A bar narrows the view to itself.

import { columns, ranking } from "./chart.js";
import { h, vacancy } from "./dom.js";
import { checkBox, choice, tallyLine } from "./filters.js";
import { FILTERS, changed, pick, sessionHref } from "./route.js";
import { me, query } from "./served.js";
import { queryView, table } from "./table.js";
import { compact, dollars, price, titleIn, total, visible } from "./words.js";

/** @import { Page, Params, Tokens, UsageRow } from "./types" */
/** @import { Datum } from "./chart.js" */
/** @typedef {Page<UsageRow> & { sum: UsageRow, prices: string[] }} Totals */

const DAY_MILLIS = 86_400_000;
/** A longer ranking has a link to the rest. */
const RANKED_FIRST = 100;
/** What the parameters begin with that narrow the page to one bar. */
const WITHIN = "in-";
/** Beyond this many bars, periods without usage are left out. */
const PERIODS_MAX = 400;
const RANKINGS = {
  project: "By project",
  model: "By model",
  agent: "By agent",
  person: "By person",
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
    const [, next] = boundsOf(row.key, by);
    data.push({ label: row.key, href: changed({ [WITHIN + by]: row.key }), ...measure(row) });
    let key = dayOf(next).slice(0, row.key.length);
    while (key < (rows[at + 1]?.key ?? "") && data.length <= PERIODS_MAX) {
      data.push({ label: key, value: 0, text: "" });
      key = dayOf(boundsOf(key, by)[1]).slice(0, key.length);
    }
  }
  return data.length > PERIODS_MAX ? data.filter(({ href }) => href).slice(-PERIODS_MAX) : data;
}

/** @type {[heading: string, name: keyof Tokens][]} */
const COUNTS = [
  ["Input", "input"],
  ["Output", "output"],
  ["Cache read", "cache_read"],
  ["Cache write", "cache_write"],
];

/** @type {(count: number | null) => string} */
const exactly = (count) => count?.toLocaleString("en") ?? "unknown";

/** @param {UsageRow} sum */
function figures(sum) {
  /** @type {(name: string, value: string, title?: string) => HTMLElement} */
  const card = (name, value, title) =>
    h("div", "card", h("h2", {}, name), h("p", { class: "figure", title }, value));
  const counts = COUNTS.map(([heading, name]) =>
    card(heading, sum[name] === null ? "Unknown" : compact(sum[name]), exactly(sum[name])),
  );
  return h("div", "cards", card("Cost", priceOf(sum)), counts);
}

/** @type {(data: (Datum & { row: UsageRow })[], heading: string) => HTMLElement} */
const tableOf = (data, heading) =>
  table(data, [
    [
      heading,
      "main",
      ({ label, href }) => (href ? h("a", { href }, visible(label)) : visible(label)),
    ],
    ...COUNTS.map(
      ([heading, name]) =>
        /** @type {[string, string, (one: { row: UsageRow }) => string]} */ ([
          heading,
          "figure",
          ({ row }) => exactly(row[name]),
        ]),
    ),
    ["Cost", "figure", ({ row }) => priceOf(row)],
  ]);

/**
 * @param {string} by
 * @param {Totals} totals
 * @param {(row: UsageRow) => Pick<Datum, "value" | "text">} measure
 */
function dataOf(by, { rows, titles }, measure) {
  return rows.map((row) => {
    const label = by !== "session" ? row.key : titleIn(titles, row.key);
    const href =
      by !== "session"
        ? changed({ [WITHIN + by]: row.key })
        : me.role === "usage"
          ? undefined
          : sessionHref(row.key);
    return { row, label, href, ...measure(row) };
  });
}

/** @param {Params} params */
async function answer(params) {
  const within = Object.entries(params)
    .filter(([name]) => name.startsWith(WITHIN))
    .map(([name, key]) => [name.slice(WITHIN.length), key]);
  /** @type {(by: string) => Promise<Totals>} */
  const totals = (by) =>
    query(
      "usage",
      { ...pick(FILTERS, params), by, limit: "10000" },
      within.map((row) => ["within", row.join(":")]),
    );
  const [days, ...ranked] = await Promise.all([
    totals("day"),
    ...Object.keys(RANKINGS).map(totals),
  ]);
  const chips = within.map(([by, key]) =>
    h("a", { class: "chip", href: changed({ [WITHIN + by]: "" }) }, visible(`${by}: ${key} ×`)),
  );
  const lead = [h("p", "chips", chips), tallyLine(days, "active day")];
  if (days.total === 0)
    return [...lead, vacancy("No usage", "No tokens are recorded for these sessions.")];

  const span =
    (Date.parse(days.rows.at(-1)?.key ?? "") - Date.parse(days.rows[0]?.key ?? "")) / DAY_MILLIS;
  const by =
    ["day", "week", "month"].find((period) => period === params["by"]) ??
    (span <= 120 ? "day" : span <= 800 ? "week" : "month");
  const [isCost, isTable] = [
    params["metric"] !== "tokens" && days.sum.cost !== null,
    Boolean(params["table"]),
  ];
  /** @param {UsageRow} row */
  const measure = (row) =>
    isCost
      ? { value: row.cost ?? 0, text: priceOf(row) }
      : { value: total(row), text: compact(total(row)) };
  const spans = by === "day" ? days : await totals(by);
  const chart = isTable
    ? tableOf(dataOf(by, spans, measure), "Period")
    : columns(periods(spans.rows, by, measure), isCost ? dollars : compact);
  const lists = Object.entries(RANKINGS).map(([name, heading], at) => {
    const all = ranked[at] ?? days;
    const data = dataOf(name, all, measure)
      .sort((a, b) => b.value - a.value)
      .slice(0, params["all"] === name ? Infinity : RANKED_FIRST);
    const rest =
      params["all"] === name
        ? `The first ${data.length} of ${all.total}.`
        : h("a", { href: changed({ all: name }) }, `Show all ${all.total}`);
    return h(
      "section",
      { class: "card", "aria-label": heading },
      h("h2", {}, heading),
      isTable ? tableOf(data, "Name") : ranking(data),
      all.total > data.length && h("p", "hint", rest),
    );
  });
  const unpriced = days.sum.unpriced.models;
  return [
    ...lead,
    figures(days.sum),
    h("section", "card", h("h2", {}, `${isCost ? "Cost" : "Tokens"} by ${by}`), chart),
    h("div", isTable ? "cards stacked" : "cards wide", lists),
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
  return queryView("Usage", [metric, by, checkBox("table", "As tables")], answer);
}
