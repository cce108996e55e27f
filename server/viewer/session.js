// One open session: it keeps the heading, transcript, player and panel at the same moment.

import { verify } from "./badges.js";
import { causeOf, fill, h, memory, serially } from "./dom.js";
import { actionsOf, headingOf, titleOf } from "./heading.js";
import { momentPanel } from "./moment.js";
import { Player } from "./player.js";
import { changed, current, entitle, go, href, note, pick, FILTERS } from "./route.js";
import { onChange } from "./served.js";
import { exported, source } from "./source.js";
import { Story } from "./story.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

/** @import { Outline, Params } from "./types" */
/** @import { Setting } from "./item.js" */

/** Milliseconds between two updates of a growing session, and between two audits of it. */
const REST = { update: 100, audit: 5000 };
/** A writer that dies leaves no record, so a running session is also looked at this often. */
const RUNNING_POLL = 10_000;
/** Browsers limit how often the address may change. */
const ADDRESS_REST = 350;

export class SessionPane {
  timeline = new Timeline();
  isClosed = false;
  /** The first turn whose steps have not been read. */
  unread = 0;
  /**
   * The first reading of the timeline, once it has begun.
   * @type {Promise<void> | undefined}
   */
  steps;

  /** @param {Outline} outline */
  constructor(outline) {
    this.story = new Story(outline);
    this.story.isFocused = memory.get("focus") === "true";
    /** @type {Setting} */
    this.setting = {
      summary: outline.summary,
      findings: new Map(),
      folds: new Map(),
      href: (params) => this.story.href(params),
      complete: (block, id) =>
        void this.guarded(() =>
          this.story.complete(block, id).then(() => this.transcript.refresh()),
        ),
    };
    this.transcript = new Transcript(this.story, this.setting, (turn) =>
      this.timeline.spentIn(turn),
    );
    this.player = new Player(this.timeline, () => this.moved());
    this.heading = h("div", "heading-text");
    this.trouble = h("p", { class: "trouble", role: "alert" });
    this.panel = h("aside", {
      class: "moment",
      tabindex: "0",
      "aria-label": "Cost, files and environment",
    });
    this.focus = h(
      "button",
      {
        type: "button",
        title: "Show only prompts, replies and edits",
        onclick: () => this.toggleFocus(),
      },
      "Focus",
    );
    const info = h(
      "button",
      { type: "button", class: "info", onclick: () => this.node.classList.toggle("informed") },
      "Details",
    );
    const back =
      !exported &&
      h("a", { class: "back", href: href("sessions", pick([...FILTERS, "q"])) }, "← Sessions");
    const actions = h("div", "actions", back, this.focus, actionsOf(outline), info);
    const top = h("div", "session-heading", this.heading, actions, this.trouble);
    /** @type {HTMLElement} */
    this.node = h("article", "session", top, this.transcript.node, this.panel, this.player.node);
    this.showHeading();

    this.redraw = serially(() => this.transcript.toEnd());
    this.readdress = serially(async () => {
      const at = this.player.step === undefined ? "" : `${this.player.step}`;
      if (!this.isClosed) note({ at, item: "", turn: "" });
    }, ADDRESS_REST);
    const remember = serially(async () => {
      if (!this.isClosed) history.replaceState({ place: this.transcript.place() }, "");
    }, ADDRESS_REST);
    this.transcript.node.addEventListener("scrollend", remember);
    this.audit = serially(() => this.guarded(() => this.readFindings()), REST.audit);
    const update = serially(() => this.guarded(() => this.update()), REST.update);
    this.stopListening = onChange((id) => (id === null || id === this.story.id) && update());
    this.poll = setInterval(() => this.isRunning() && !exported && update(), RUNNING_POLL);
  }

  close() {
    this.isClosed = true;
    this.player.pause();
    this.stopListening();
    clearInterval(this.poll);
  }

  isRunning() {
    return this.story.outline.summary.status === "running";
  }

  /** @param {() => Promise<unknown>} work */
  async guarded(work) {
    try {
      if (!this.isClosed) await work();
      this.trouble.textContent = "";
    } catch (error) {
      this.trouble.textContent = causeOf(error);
    }
  }

  /**
   * Goes where the URL says. The transcript comes first, as the rest reads the whole log.
   * @param {Params} params
   */
  async show({ at = "", item = "", turn = "" }) {
    const [isFirst, target] = [this.steps === undefined, item || turn];
    const step = /^\d+$/.test(at) ? Number(at) : undefined;
    // Back, Forward and a reload bring the place that was being read.
    const place = this.isRunning() || step !== undefined ? undefined : history.state?.place;
    const isThere = step === this.player.step && (!target || target === this.transcript.target);
    if (!isFirst && isThere && !place) return;
    if (item && this.story.isFocused) this.setFocus(false);
    const readSteps = () => (this.steps ??= this.guarded(() => this.readSteps()));
    if (step !== undefined) await readSteps();
    this.player.pause();
    this.player.step = step !== undefined && step < this.timeline.length - 1 ? step : undefined;
    this.showMoment();
    this.node.classList.remove("informed");
    if (place && !(isFirst && target)) await this.transcript.to(place.id, place.offset);
    else if (target) await this.transcript.to(target);
    else if (step !== undefined || this.isRunning()) await this.transcript.toEnd();
    else await this.transcript.toStart();
    if (!isFirst) return;
    if (!document.activeElement?.matches("input"))
      this.transcript.node.focus({ preventScroll: true });
    await readSteps();
    this.audit();
    await this.guarded(() => this.verify());
  }

  verify() {
    return verify([this.story.outline.summary], () => (this.showHeading(), true));
  }

  async readSteps() {
    const from = Math.min(this.unread, this.timeline.reels.length);
    this.timeline.take(await source.timeline(this.story, from));
    this.unread = Infinity;
    this.player.refresh();
    this.showMoment();
    await this.transcript.refresh();
  }

  async readFindings() {
    const findings = await source.findings(this.story.id);
    this.timeline.judge(findings, this.story.outline);
    this.setting.findings.clear();
    for (const finding of this.timeline.findings.filter(({ step }) => step >= 0)) {
      const item = finding.item ?? "";
      this.setting.findings.set(item, [...(this.setting.findings.get(item) ?? []), finding]);
    }
    this.player.refresh();
    this.showMoment();
    await this.transcript.refresh();
  }

  async update() {
    await this.steps;
    const outline = await source.outline(this.story);
    if (JSON.stringify(outline) === JSON.stringify(this.story.outline)) return;
    const isFollowing = this.player.step === undefined && this.transcript.isAtEnd();
    this.unread = Math.min(this.unread, this.story.advance(outline));
    this.setting.summary = outline.summary;
    this.showHeading();
    await (isFollowing ? this.transcript.toEnd() : this.transcript.refresh());
    await this.readSteps();
    this.audit();
  }

  moved() {
    this.showMoment();
    this.redraw();
    this.readdress();
  }

  showHeading() {
    fill(this.heading, headingOf(this.story.outline));
    this.focus.setAttribute("aria-pressed", `${this.story.isFocused}`);
    if (!this.isClosed) entitle(titleOf(this.story.outline.summary));
  }

  showMoment() {
    const { step } = this.player;
    this.story.moment = step === undefined ? undefined : this.timeline.moment(step);
    this.node.classList.toggle("replaying", step !== undefined);
    this.player.show();
    if (this.unread === 0 && this.timeline.reels.length === 0) return;
    fill(this.panel, momentPanel(this.timeline.state(this.player.position()), this.story, step));
  }

  /** @param {boolean} isFocused */
  setFocus(isFocused) {
    this.story.isFocused = isFocused;
    memory.set("focus", `${isFocused}`);
    this.showHeading();
  }

  toggleFocus() {
    const turn = this.story.outline.turns[this.transcript.turnAtTop()];
    this.setFocus(!this.story.isFocused);
    void (turn && this.player.step === undefined
      ? this.transcript.to(turn.id)
      : this.transcript.toEnd());
  }

  /** @param {number} by */
  turnBy(by) {
    const turns = this.story.outline.turns.slice(0, this.story.lastTurn() + 1);
    const named = turns.findIndex(({ id }) => id === current().params["turn"]);
    // The last turns cannot be scrolled to the top.
    const from = named >= 0 && this.transcript.isAtEnd() ? named : this.transcript.turnAtTop();
    const turn = turns[Math.max(from + by, 0)];
    if (turn) go(changed({ turn: turn.id, item: "" }));
  }

  /** @param {string} key */
  press(key) {
    /** @type {Record<string, () => unknown>} */
    const acts = {
      " ": () => this.player.playOrPause(),
      ArrowLeft: () => this.player.move(-1),
      ArrowRight: () => this.player.move(1),
      Home: () => this.transcript.toStart(),
      End: () => this.player.seek(Infinity),
      n: () => this.turnBy(1),
      p: () => this.turnBy(-1),
      e: () => this.player.jump("error"),
      f: () => this.toggleFocus(),
    };
    acts[key]?.();
    return key in acts;
  }
}
