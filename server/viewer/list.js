// The list of sessions.

import { badges, verify } from "./badges.js";
import { failure, fill, h, loading, serially, vacancy } from "./dom.js";
import { FilterForm, pager, searchBox, tallyLine } from "./filters.js";
import { titleOf } from "./heading.js";
import { FILTERS, current, go, pick, sessionHref } from "./route.js";
import { onChange, query } from "./served.js";
import { baseName, count, dotted, minute } from "./words.js";

/** @import { Family, Page, Params, Summary } from "./types" */

const PAGE_ROWS = 50;
/** Milliseconds between two updates while sessions grow. */
const REST = 1500;
/** Verification waits this long, so that a session that is being opened comes first. */
const VERIFY_DELAY = 400;

export class SessionList {
  /** @type {Page<Family> | undefined} */
  page;
  /** @type {Params | undefined} */
  params;
  /** The sessions whose subagents are unfolded. */
  unfolded = new Set();
  /** Rises with each request, so that an overtaken answer is dropped. */
  asked = 0;
  selected = "";

  constructor() {
    this.form = new FilterForm(searchBox("q", "Find a session"));
    this.body = h("div", "list-body", loading());
    this.node = h(
      "nav",
      { class: "session-list", "aria-label": "Sessions" },
      this.form.node,
      this.body,
    );
    this.close = onChange(serially(() => this.load(), REST));
    this.verify = serially(async () => {
      await new Promise((done) => setTimeout(done, VERIFY_DELAY));
      const page = this.page;
      const shown = page?.rows.flatMap((row) => [
        row,
        ...(this.unfolded.has(row.id) ? row.subagents : []),
      ]);
      const progress = () => (this.draw(), this.page === page && this.node.isConnected);
      // Without a verdict there is no badge, and the open session says what went wrong.
      await verify(shown ?? [], progress).catch(() => undefined);
    }, REST);
  }

  /**
   * @param {Params} params
   * @param {string} selected
   */
  show(params, selected) {
    const own = pick([...FILTERS, "q", "offset"], params);
    const isSame = JSON.stringify(own) === JSON.stringify(this.params);
    [this.params, this.selected] = [own, selected];
    this.form.show(params);
    if (isSame) this.draw();
    else void this.load().then(() => this.body.scrollTo(0, 0));
    this.body.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  async load() {
    const asked = ++this.asked;
    try {
      /** @type {Page<Family>} */
      const page = await query("sessions", { ...this.params, limit: `${PAGE_ROWS}` });
      if (asked !== this.asked || JSON.stringify(page) === JSON.stringify(this.page)) return;
      this.page = page;
      this.draw();
      this.verify();
    } catch (error) {
      if (asked !== this.asked) return;
      this.page = undefined;
      fill(
        this.body,
        failure(error, () => this.load()),
      );
    }
  }

  draw() {
    if (!this.page) return;
    const { rows, total, hidden } = this.page;
    const focused =
      this.body.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    const advice = [
      "Run ",
      h("code", {}, "turnseal import"),
      ", or serve with ",
      h("code", {}, "--watch"),
      ". Sessions appear here as they arrive.",
    ];
    const empty =
      hidden > 0
        ? vacancy("No session matches", "Try fewer words or filters.")
        : vacancy("No sessions yet", ...advice);
    const list = h(
      "ul",
      {},
      rows.map((family) => this.family(family)),
    );
    fill(
      this.body,
      tallyLine(this.page, "session", ["q"]),
      total === 0 ? empty : list,
      pager(this.page, PAGE_ROWS),
    );
    [...this.body.querySelectorAll("a")]
      .find((link) => link.getAttribute("href") === focused)
      ?.focus({ preventScroll: true });
  }

  /** @param {Family} family */
  family(family) {
    const { id, subagents } = family;
    if (subagents.length === 0) return h("li", {}, this.row(family));
    if (subagents.some((subagent) => subagent.id === this.selected)) this.unfolded.add(id);
    const rows =
      this.unfolded.has(id) &&
      h(
        "ul",
        {},
        subagents.map((subagent) => h("li", {}, this.row(subagent))),
      );
    const folded = h(
      "details",
      { open: rows !== false },
      h("summary", {}, count(subagents.length, "subagent")),
      rows,
    );
    folded.addEventListener("toggle", () => {
      if (!folded.open) this.unfolded.delete(id);
      if (!folded.open || this.unfolded.has(id)) return;
      this.unfolded.add(id);
      folded.replaceWith(this.family(family).lastElementChild ?? "");
      this.verify();
    });
    return h("li", {}, this.row(family), folded);
  }

  /** @param {Summary} session */
  row(session) {
    const { id, agent, cwd, updated_at } = session;
    return h(
      "a",
      {
        class: "row",
        href: sessionHref(id),
        "aria-current": id === this.selected ? "page" : undefined,
      },
      h("span", "name", titleOf(session)),
      h("span", "about", dotted(cwd && baseName(cwd), agent, minute(updated_at))),
      h("span", "marks", badges(session)),
    );
  }

  /**
   * Opens the session below or above the open one.
   * @param {number} by
   */
  move(by) {
    const rows = [...this.body.querySelectorAll("a.row")].filter(
      (row) => !row.closest("details:not([open])"),
    );
    const at = rows.findIndex((row) => row.getAttribute("href") === sessionHref(current().id));
    const url = rows[Math.max(at + by, 0)]?.getAttribute("href");
    if (url) go(url);
  }
}
