// The list of sessions.

import { badges, ownerOf, verify } from "./badges.js";
import { failure, fill, h, loading, serially, vacancy } from "./dom.js";
import { FilterForm, checkBox, pager, searchBox, tallyLine } from "./filters.js";
import { titleOf } from "./heading.js";
import { LISTING, current, go, pick, sessionHref } from "./route.js";
import { onChange, query } from "./served.js";
import { keep, packed, rounded, unpacked } from "./state.js";
import { baseName, count, dotted, minute, visible } from "./words.js";

/** @import { Family, Page, Params, Summary } from "./types" */

const PAGE_ROWS = 50;
/** Milliseconds between two updates while sessions grow. */
const REST = 500;
/** A session stops running without a record, so a list with one is also read this often. */
const RUNNING_POLL = 3000;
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
  answered = 0;
  /** The latest load that `show` began, which a second call shares. */
  loaded = Promise.resolve();
  isLoading = false;
  selected = "";
  /** A click is lost if its link is replaced while it lasts, so the list is drawn afterwards. */
  isPressed = false;

  constructor() {
    this.form = new FilterForm(searchBox("q", "Find a session"), checkBox("running", "Running"));
    this.body = h("div", "list-body", loading());
    this.node = h(
      "nav",
      { class: "session-list", "aria-label": "Sessions" },
      this.form.node,
      this.body,
    );
    const load = serially(() => this.load(), REST);
    const isRunning = () =>
      this.page?.rows.some((row) =>
        [row, ...row.subagents].some(({ status }) => status === "running"),
      );
    const poll = setInterval(() => isRunning() && load(), RUNNING_POLL);
    const place = () => ({
      ...this.form.place(),
      list: this.body.offsetHeight > 0 ? rounded(this.body.scrollTop) : "",
      below: packed(this.unfolded),
    });
    const stops = [onChange(load), keep(place), () => clearInterval(poll)];
    this.close = () => stops.forEach((stop) => stop());
    this.body.addEventListener("pointerdown", () => {
      this.isPressed = true;
      const release = () =>
        this.isPressed && setTimeout(() => ((this.isPressed = false), this.draw()));
      for (const type of ["pointerup", "pointercancel"])
        addEventListener(type, release, { once: true });
    });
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
   * @param {boolean} isReturn
   */
  async show(params, selected, isReturn) {
    const own = pick(LISTING, params);
    const isSame = JSON.stringify(own) === JSON.stringify(this.params);
    [this.params, this.selected] = [own, selected];
    this.form.show(params, isReturn);
    if (isReturn) this.unfolded = new Set(unpacked(params["below"]));
    if (!isSame || !(this.page || this.isLoading)) {
      this.isLoading = true;
      this.loaded = this.load().finally(() => (this.isLoading = false));
    }
    if (!isSame || !this.page) await this.loaded;
    this.draw();
    if (isReturn || !isSame) this.body.scrollTop = Number(params["list"]) || 0;
    if (!isReturn) this.body.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  async load() {
    const [asked, params] = [++this.asked, this.params];
    try {
      /** @type {Page<Family>} */
      const page = await query("sessions", { ...params, limit: `${PAGE_ROWS}` });
      const isOvertaken =
        asked < this.answered || JSON.stringify(params) !== JSON.stringify(this.params);
      if (isOvertaken || JSON.stringify(page) === JSON.stringify(this.page)) return;
      this.answered = asked;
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
    if (!this.page || this.isPressed) return;
    const { rows, total, hidden } = this.page;
    const focused =
      this.body.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    const focusedFold = [...this.body.querySelectorAll("summary")].findIndex(
      (one) => one === document.activeElement,
    );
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
    const scrolled = this.body.scrollTop;
    fill(
      this.body,
      tallyLine(this.page, "session", ["q", "running"]),
      total === 0 ? empty : list,
      pager(this.page, PAGE_ROWS),
    );
    this.body.scrollTop = scrolled;
    [...this.body.querySelectorAll("a")]
      .find((link) => link.getAttribute("href") === focused)
      ?.focus({ preventScroll: true });
    if (focusedFold >= 0)
      this.body.querySelectorAll("summary")[focusedFold]?.focus({ preventScroll: true });
  }

  /** @param {Family} family */
  family(family) {
    const { id, subagents } = family;
    if (subagents.length === 0) return h("li", {}, this.row(family));
    if (subagents.some((subagent) => subagent.id === this.selected)) this.unfolded.add(id);
    const below = () =>
      h(
        "ul",
        {},
        subagents.map((subagent) => h("li", {}, this.row(subagent))),
      );
    const rows = this.unfolded.has(id) && below();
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
      folded.querySelector("ul")?.remove();
      folded.append(below());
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
      h(
        "span",
        "about",
        visible(dotted(ownerOf(session), cwd && baseName(cwd), agent, minute(updated_at))),
      ),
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
