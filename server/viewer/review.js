// A range of commits as a diff, with the prompts, findings and test runs behind it.

import { badge, outcome, toneOf } from "./badges.js";
import { coverageOf } from "./coverage.js";
import { tally } from "./diff.js";
import { button, causeOf, fill, h, vacancy } from "./dom.js";
import { highlight } from "./highlight.js";
import { gist } from "./item.js";
import { go, href, placeHref, sessionHref } from "./route.js";
import { ask } from "./served.js";
import { source } from "./source.js";
import { pageView } from "./table.js";
import { showWaiver } from "./waiver.js";
import { count, dotted, minute, short, shortened, visible } from "./words.js";

/** @import { Author, Form, Params, Review, ReviewedFile } from "./types" */
/** @import { Child } from "./dom.js" */

/** How many of the steps before an edit are listed. */
const STEPS_MAX = 30;
/** With more lines than this, the files start folded. */
const OPEN_LINES_MAX = 2000;
const KINDS = new Map([
  ["+", "added"],
  ["-", "removed"],
]);

/**
 * A fold whose content is made when it is first opened.
 * @param {Set<string>} folds The keys of those that are not as they started.
 * @param {string} key
 * @param {boolean} startsOpen
 * @param {HTMLElement} summary
 * @param {() => Promise<Child[]>} content
 */
async function fold(folds, key, startsOpen, summary, content) {
  const [node, body] = [h("details", { open: folds.has(key) !== startsOpen }, summary), h("div")];
  const make = async () => {
    if (!node.open || body.parentNode) return;
    node.append(body);
    fill(body, await content().catch((error) => causeOf(error)));
  };
  summary.addEventListener("click", () => folds.delete(key) || folds.add(key));
  node.addEventListener("toggle", make);
  await make();
  return node;
}

/**
 * The prompt behind an edit, and the steps of its turn up to it.
 * @param {Author} author
 */
async function stepsOf(author) {
  const version = { id: author.session, generation: "" };
  const { summary, turns } = await source.outline(version);
  const [scene] = await source.scenes(
    version,
    Math.max(
      turns.findIndex(({ id }) => id === author.turn),
      0,
    ),
    1,
  );
  const items =
    scene?.items.slice(0, scene.items.findIndex(({ id }) => id === author.item) + 1) ?? [];
  const steps = items.filter(({ kind }) => kind !== "user_message");
  const rows = steps.slice(-STEPS_MAX).map((item) => {
    const place = { ...author, item: item.id, seq: item.seqs[0] ?? author.seq };
    return h(
      "li",
      {},
      h("a", { href: placeHref(place) }, gist(item, { summary })),
      outcome(item.status, item.exit_code),
    );
  });
  return [
    h(
      "div",
      "origin plain-text",
      visible(shortened(author.prompt ?? "No prompt is on record.", 4000)),
    ),
    steps.length > STEPS_MAX &&
      h("p", "hint", `After ${count(steps.length - STEPS_MAX, "earlier step")}:`),
    h("ol", "steps", rows),
  ];
}

/**
 * @param {ReviewedFile} file
 * @param {Set<string>} folds
 */
async function linesOf({ path, hunks, diff = [] }, folds) {
  /** @param {ReviewedFile["hunks"][number]} hunk */
  const lead = (hunk) => {
    const lines = `${count(hunk.lines, "line")} from line ${hunk.line}`;
    if (hunk.session === undefined)
      return h("p", "unknown hint", `${lines}: no session behind them`);
    const summary = h(
      "summary",
      {},
      visible(dotted(lines, hunk.model ?? hunk.agent, shortened(hunk.prompt ?? "", 120))),
    );
    return fold(folds, `${path}:${hunk.line}`, false, summary, () => stepsOf(hunk));
  };
  const leads = new Map(
    await Promise.all(
      hunks.map(async (hunk) => /** @type {const} */ ([hunk.line, await lead(hunk)])),
    ),
  );
  if (diff.length === 0)
    return [
      h("p", "unknown hint", "No text is shown: it is unchanged, binary or too long."),
      ...leads.values(),
    ];
  let last = 0;
  return diff.flatMap(({ sign, line, text }) => {
    const isApart = line !== null && last > 0 && line > last + 1;
    last = line ?? last;
    const row = h(
      "div",
      `line ${KINDS.get(sign) ?? ""}`,
      h("span", "hint", `${line ?? ""}`),
      h("span", {}, sign, highlight(text, path)),
    );
    return [isApart && h("hr"), line !== null && leads.get(line), row];
  });
}

/** @type {(title: string, rows: Child[][]) => HTMLElement} */
const listing = (title, rows) =>
  h(
    "section",
    { "aria-label": title },
    h("h2", {}, title),
    rows.length > 0
      ? h(
          "ul",
          {},
          rows.map((row) => h("li", {}, row)),
        )
      : h("p", "hint", "None."),
  );

/** @param {Review} review */
function evidenceOf({ findings, test_runs, test_changes, summaries, commits }) {
  /** @type {(url: string, text: string) => HTMLElement} */
  const link = (url, text) =>
    h("a", { class: "mono clamped", href: url }, visible(shortened(text, 300)));
  return [
    listing(
      "Findings",
      findings.map((one) => [
        badge(toneOf(one.severity), one.rule),
        " ",
        one.status && outcome(one.status),
        " ",
        one.waived === null
          ? button("Waive", () => showWaiver(one.id), "quiet")
          : h("span", "hint", visible(one.waived === "minor" ? "minor" : `waived: ${one.waived}`)),
        link(placeHref(one), one.subject),
      ]),
    ),
    listing(
      "Test runs after the last edit",
      test_runs.map((run) => [
        run.passed === null
          ? badge("plain", "outcome unknown")
          : run.passed
            ? badge("good", "passed")
            : badge("bad", "failed"),
        link(placeHref(run), run.command),
      ]),
    ),
    listing(
      "Changed tests",
      test_changes.map((one) => [
        badge("warn", one.change),
        h("div", "mono", visible(`${one.path}:${one.line} ${shortened(one.text, 200)}`)),
      ]),
    ),
    listing(
      "Sessions",
      summaries.map(({ id, title, agent }) => [
        h("a", { href: sessionHref(id) }, visible(title ?? short(id))),
        h("span", "hint", visible(` ${agent}`)),
      ]),
    ),
    listing(
      "Commits",
      commits.map(({ commit, at, subject }) => [
        visible(subject),
        h("div", "hint", dotted(commit.slice(0, 8), minute(at))),
      ]),
    ),
  ];
}

/** @type {(params: Params, folds: Set<string>) => Promise<Child[]>} */
async function answer({ folder = "", range = "" }, folds) {
  /** @type {Review} */
  const review = await ask("review", { folder, range });
  const root = h("p", "tally-line", visible(`${review.root}.`), coverageOf(review.coverage));
  if (review.commits.length === 0)
    return [root, vacancy("The range has no commits", "Name one such as HEAD~3 or main..topic.")];
  const isShort =
    review.files.reduce((sum, file) => sum + (file.diff?.length ?? 0), 0) <= OPEN_LINES_MAX;
  const files = review.files.map((file) => {
    const summary = h(
      "summary",
      {},
      h("span", "mono", visible(file.path)),
      " ",
      tally(file.added, file.removed),
      h("span", "hint", ` ${file.by_agents} by agents`),
    );
    return fold(folds, file.path, isShort, summary, () => linesOf(file, folds));
  });
  const overview = h(
    "dl",
    "overview",
    review.overview.flatMap(([label, text]) => [h("dt", {}, label), h("dd", {}, text)]),
  );
  const diff = h("section", { class: "changes", "aria-label": "Diff" }, await Promise.all(files));
  return [root, overview, h("div", "review", h("div", "evidence", evidenceOf(review)), diff)];
}

/** @returns {Form} */
function rangeForm() {
  const folders = h("datalist", { id: "folders" });
  const folder = h("input", {
    list: "folders",
    "aria-label": "Folder",
    placeholder: "Folder of the latest session",
  });
  const range = h("input", {
    "aria-label": "Commits",
    placeholder: "This branch against its base",
  });
  const suggest = async () => {
    /** @type {{ folder: string[] }} */
    const facets = await ask("facets").catch(() => ({ folder: [] }));
    fill(
      folders,
      facets.folder.map((value) => h("option", { value })),
    );
  };
  folder.addEventListener("focus", suggest, { once: true });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const url = href("review", { folder: folder.value, range: range.value });
    // The repository may have changed.
    if (url === location.hash) dispatchEvent(new Event("hashchange"));
    else go(url);
  };
  return {
    node: h(
      "form",
      { class: "filters range", onsubmit },
      folder,
      folders,
      range,
      h("button", "primary", "Review"),
    ),
    show: (params) =>
      void ([folder.value, range.value] = [params["folder"] ?? "", params["range"] ?? ""]),
    place: () => ({}),
  };
}

export const reviewView = () => pageView("Review", rangeForm(), answer);
