// The blocks of the transcript.

import { badge, outcome, toneOf } from "./badges.js";
import { h } from "./dom.js";
import { fold, itemNode } from "./item.js";
import { between, compact, count, dotted, price, second, spaced, total } from "./words.js";

/** @import { Block, Item, Spent } from "./types" */
/** @import { Setting } from "./item.js" */

/** A longer run of calls starts folded. */
const RUN_OPEN_MAX = 5;

/**
 * Differs whenever the block would look different.
 * @param {Block} block
 * @param {Setting} setting
 * @param {Spent | undefined} spent
 */
export function signature({ kind, scene, items, isUnderWay }, { summary, findings }, spent) {
  const each = items.map(({ id, revision, status, cut }) => [
    revision,
    status,
    cut,
    findings.get(id)?.length,
  ]);
  const own =
    kind === "head" || kind === "end" ? [scene.status, scene.usage, isUnderWay, spent] : each;
  return JSON.stringify([scene.undone, summary.amendments.length, summary.sources.length, own]);
}

/**
 * @param {Block} block
 * @param {Setting} setting
 * @param {Spent | undefined} spent What its turn cost.
 */
export function blockNode(block, setting, spent) {
  const node = h("div", `block ${block.kind}`);
  node.classList.toggle("undone", block.scene.undone);
  const rows = () => block.items.map((item) => itemNode(item, block, setting));
  /** @type {(item: Item) => boolean} */
  const isWanted = ({ id, status }) => setting.folds.get(id) || status === "pending";
  if (block.kind === "head") node.append(heading(block, setting, spent));
  else if (block.kind === "end") node.append(ending(block));
  else if (block.items.length <= RUN_OPEN_MAX) node.append(...rows());
  else
    node.append(
      fold(setting, block.key, block.items.some(isWanted), runSummary(block, setting), rows),
    );
  return node;
}

/** @type {(block: Block, setting: Setting, spent: Spent | undefined) => HTMLElement} */
function heading({ turn, scene, isUnderWay }, { href }, spent) {
  const { id, started_at, ended_at, usage, undone } = scene;
  const isCopy = spent !== undefined && total(spent) === 0 && total(usage) > 0;
  const cached = usage.cache_read + usage.cache_write;
  const figures = dotted(
    between(started_at, ended_at),
    total(usage) > 0 &&
      `${compact(usage.input)} in, ${cached > 0 ? `${compact(cached)} cache, ` : ""}${compact(usage.output)} out`,
    spent && total(spent) > 0 && price(spent),
    isCopy && "counted in another session",
  );
  return h(
    "h2",
    "turn",
    h(
      "a",
      { href: href({ turn: id, record: `${scene.items[0]?.seqs[0] ?? ""}` }) },
      `Turn ${turn + 1}`,
    ),
    undone &&
      badge(
        "warn",
        "abandoned",
        "A rewind took this turn out of the conversation. Its work did happen.",
      ),
    scene.appended &&
      badge(
        "warn",
        "appended",
        "This turn was added in turnseal, and is in no file of the agent's.",
      ),
    h("span", {}, started_at && second(started_at)),
    !isUnderWay && h("span", "figures", figures),
  );
}

/** @param {Block} block */
function ending({ scene: { status, failure, damaged } }) {
  return h(
    "p",
    "ending",
    outcome(status),
    damaged && badge("bad", "records are lost here"),
    failure && ` ${failure.message || spaced(failure.class)}`,
  );
}

/**
 * @param {Block} block
 * @param {Setting} setting
 */
function runSummary({ items }, { findings }) {
  /** @type {Map<string, number>} */
  const kinds = new Map();
  for (const { kind, tool } of items) {
    const name =
      kind === "command" ? "shell" : kind === "reasoning" ? "thinking" : (tool ?? spaced(kind));
    kinds.set(name, (kinds.get(name) ?? 0) + 1);
  }
  const calls = items.filter(({ tool, kind }) => tool !== undefined || kind === "command").length;
  const found = items.flatMap(({ id }) => findings.get(id) ?? []);
  const gravest = ["high", "medium", "low"].find((level) =>
    found.some(({ severity }) => severity === level),
  );
  const endings = ["failed", "declined", "pending", "in_progress"].map((ending) => {
    const number = items.filter(({ status }) => status === ending).length;
    return number > 0 && badge(ending === "failed" ? "bad" : "warn", `${number} ${spaced(ending)}`);
  });
  return h(
    "summary",
    {},
    h("span", "label", calls > 0 ? count(calls, "tool call") : count(items.length, "note")),
    h("span", "gist", dotted(...[...kinds].map(([name, number]) => `${name} ${number}`))),
    h("span", "marks", gravest && badge(toneOf(gravest), count(found.length, "finding")), endings),
  );
}
