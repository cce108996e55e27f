// One item of the transcript.

import { approvalButtons } from "./approval.js";
import { badge, outcome, toneOf } from "./badges.js";
import { dialog } from "./dialog.js";
import { diffLines, tally } from "./diff.js";
import { button, causeOf, fill, h } from "./dom.js";
import { highlight } from "./highlight.js";
import { markdown } from "./markdown.js";
import { showRecords } from "./record.js";
import { exported, source } from "./source.js";
import { between, count, relative, second, spaced, uncoloured, visible } from "./words.js";

/** @import { Block, Finding, Item, Params, Summary } from "./types" */
/** @import { Child } from "./dom.js" */

/**
 * What items need to know of their session.
 * @typedef {object} Setting
 * @property {Summary} summary
 * @property {(params: Params) => string} href
 * @property {(block: Block, id: string) => void} complete Shows an item uncut.
 * @property {(block: Block, id: string) => Promise<Item | undefined>} whole Reads an item uncut.
 * @property {Map<string, Finding[]>} findings By item.
 * @property {Map<string, boolean>} folds What the reader has opened or closed.
 */

const SPEAKERS = new Map([
  ["user_message", "Prompt"],
  ["assistant_message", "Reply"],
  ["agent_message", "Another agent"],
  ["error", "Error"],
]);
const LABELS = new Map([
  ["reasoning", "Thinking"],
  ["input_request", "Question"],
  ["compaction", "Context compacted"],
]);
/** A longer prompt starts folded. */
const PROMPT_CHARS_MAX = 1500;

/**
 * A fold that remembers how it was left, and makes its content when first opened.
 * @param {Setting} setting
 * @param {string} key
 * @param {boolean} isOpen Unless the reader has said otherwise.
 * @param {HTMLElement} summary
 * @param {() => Child[]} content
 */
export function fold(setting, key, isOpen, summary, content) {
  const node = h("details", { open: setting.folds.get(key) ?? isOpen }, summary);
  const make = () =>
    node.open && node.children.length === 1 && node.append(h("div", "folded", content()));
  summary.addEventListener("click", () => setting.folds.set(key, !node.open));
  node.addEventListener("toggle", make);
  make();
  return node;
}

/**
 * @param {Item} item
 * @param {Block} block
 * @param {Setting} setting
 * @returns {HTMLElement}
 */
export function itemNode(item, block, setting) {
  const node = h("div", { class: `item ${item.kind}`, "data-item": item.id });
  node.classList.toggle("sidechain", item.sidechain === true);
  const more = item.cut && button("Show all of it", () => setting.complete(block, item.id), "more");
  const speaker = SPEAKERS.get(item.kind);
  if (speaker) {
    const bar = h(
      "div",
      "bar",
      h("span", "speaker", speaker),
      marks(item, setting),
      links(item, block, setting),
    );
    fill(node, bar, message(item, setting), more);
  } else {
    const summary = h("summary", {}, gist(item, setting), marks(item, setting));
    const isAsking = item.kind === "approval" && item.status === "pending";
    const isOpen =
      isAsking || (item.kind === "file_change" && !["failed", "declined"].includes(item.status));
    const content = () => [
      ...details(item, setting),
      more,
      isAsking && !block.isUnderWay && approvalButtons(setting.summary, item),
      links(item, block, setting),
    ];
    fill(node, fold(setting, item.id, isOpen, summary, content));
  }
  for (const seq of item.image_seqs ?? []) node.append(pictures(setting.summary.id, seq));
  return node;
}

/**
 * @param {Item} item
 * @param {Setting} setting
 */
function message(item, setting) {
  const text = () =>
    item.markdown?.length
      ? h("div", "prose", item.markdown.map(markdown))
      : h("div", "plain-text", visible(item.text.trim()) || "(no text)");
  if (item.kind === "assistant_message" || item.text.length <= PROMPT_CHARS_MAX) return text();
  const start = h("span", "plain-text start", `${visible(item.text.trim().slice(0, 400))}…`);
  const summary = h(
    "summary",
    "long",
    start,
    h("span", "hint", count(item.text.length, "character")),
  );
  return fold(setting, item.id, false, summary, () => [text()]);
}

/**
 * What a call is, on one line.
 * @param {Item} item
 * @param {Pick<Setting, "summary">} setting
 */
export function gist(item, { summary }) {
  let label = LABELS.get(item.kind) ?? item.tool ?? spaced(item.kind);
  let text = relative(item.text, summary.cwd);
  if (item.kind === "reasoning") text = text.slice(0, 300).replaceAll("**", "");
  if (item.kind === "command") label = item.by === "user" ? "User ran" : "$";
  if (item.steps?.length) {
    const done = item.steps.filter(({ status }) => status === "completed");
    [label, text] = ["Plan", `${done.length} of ${item.steps.length} done`];
  }
  if (item.changes?.length) {
    label = item.changes.length === 1 ? (item.changes[0]?.change ?? label) : "edit";
    text = item.changes.map(({ path }) => relative(path, summary.cwd)).join(", ");
  }
  const isCode = ["command", "file_change", "tool_call"].includes(item.kind);
  const line = visible(text.trim().slice(0, 300)).replace(/\s*\n\s*/g, isCode ? " ⏎ " : " ");
  return [h("span", "label", label), h("span", isCode ? "gist mono" : "gist", line)];
}

/**
 * @param {Item} item
 * @param {Setting} setting
 */
function marks(item, setting) {
  const lines = item.changes?.flatMap(({ diff }) => diff?.split("\n") ?? []) ?? [];
  /** @param {string} sign */
  const signed = (sign) => lines.filter((line) => line.startsWith(sign)).length;
  const findings = new Map(
    setting.findings.get(item.id)?.map(({ rule, severity }) => [rule, severity]),
  );
  const decision =
    item.decision && `${item.decision}${item.decided_by ? ` by ${item.decided_by}` : ""}`;
  return h(
    "span",
    "marks",
    item.sidechain && badge("plain", "subagent"),
    [...findings].map(([rule, severity]) =>
      badge(toneOf(severity), rule, `An audit finding of ${severity} severity`),
    ),
    lines.length > 0 && !item.cut && tally(signed("+"), signed("-")),
    decision
      ? badge(item.decision === "approved" ? "good" : "warn", decision)
      : outcome(item.status, item.exit_code),
    item.tool !== undefined && h("span", "took", between(item.started_at, item.completed_at)),
  );
}

/**
 * @param {Item} item
 * @param {Setting} setting
 * @returns {Child[]}
 */
function details(item, { summary, folds }) {
  const { changes = [], steps = [], input, output, text } = item;
  const files = changes.flatMap(({ path, change, moved_to, diff }) => {
    const name = `${change} ${relative(path, summary.cwd)}${moved_to ? ` → ${relative(moved_to, summary.cwd)}` : ""}`;
    const isNamed = changes.length > 1 || moved_to !== undefined || !diff;
    return [
      isNamed && h("div", "file-name mono", visible(name)),
      diff ? diffLines(diff, path, folds, `${item.id}/${path}`) : false,
    ];
  });
  const plan = steps.map((step) =>
    h("li", {}, `${step.text} `, badge("plain", spaced(step.status))),
  );
  const isShown = item.kind === "command" || changes.some(({ diff }) => diff) || steps.length > 0;
  const hasInput = input !== undefined && !isShown;
  const isTold = item.kind === "file_change" && item.status === "completed";
  return [
    ...files,
    plan.length > 0 && h("ol", {}, plan),
    item.kind === "command" && h("pre", "code", highlight(text, "sh")),
    item.markdown?.length
      ? h("div", "prose", item.markdown.map(markdown))
      : !isShown && !hasInput && text !== "" && h("div", "plain-text", visible(text)),
    hasInput && inputNode(input),
    !!output &&
      !isTold &&
      h("pre", { class: "output", tabindex: "0" }, uncoloured(output).trimEnd()),
  ];
}

/** @param {unknown} input */
function inputNode(input) {
  /** @type {(value: unknown) => (Node | string)[]} */
  const shown = (value) =>
    typeof value === "string"
      ? [visible(value)]
      : highlight(JSON.stringify(value, null, 2), "json");
  if (typeof input !== "object" || input === null) return h("pre", "code", shown(input));
  const rows = Object.entries(input).flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, shown(value)),
  ]);
  return h("dl", "arguments mono", rows);
}

/**
 * @param {Item} item
 * @param {Block} block
 * @param {Setting} setting
 */
function links(item, block, { summary: { id }, href, whole }) {
  const link = h(
    "a",
    { href: href({ item: item.id, record: `${item.seqs[0] ?? ""}` }), title: "Link to this item" },
    second(item.started_at).slice(11),
  );
  // Markdown leaves some text out, such as the cells beyond a table's last column.
  const text = () =>
    dialog("As written", async () => {
      const { text, output } = (await whole(block, item.id)) ?? item;
      return [text, output].map((part) => !!part && h("pre", "code", visible(part)));
    });
  return h(
    "span",
    "links",
    link,
    (item.markdown !== undefined || item.cut || !!item.output) && button("Text", text, "quiet"),
    !exported && button("Raw", () => showRecords(id, item.seqs), "quiet"),
  );
}

/**
 * @param {string} id
 * @param {number} seq
 */
function pictures(id, seq) {
  const node = h("div", "pictures");
  /** @param {string} src */
  const picture = (src) => {
    const image = () => h("img", { src, alt: `A picture in record ${seq}` });
    return h(
      "button",
      { type: "button", onclick: () => dialog("Picture", async () => [image()]) },
      image(),
    );
  };
  source.images(id, seq).then(
    (urls) => fill(node, urls.map(picture)),
    (error) => fill(node, causeOf(error)),
  );
  return node;
}
