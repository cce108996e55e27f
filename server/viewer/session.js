// One open session: it keeps the heading, transcript, player and panel at the same moment.

import { verify } from "./badges.js";
import { causeOf, fill, h, loading, memory, serially } from "./dom.js";
import { actionsOf, headingOf, showDiff, titleOf } from "./heading.js";
import { momentPanel } from "./moment.js";
import { Player } from "./player.js";
import { showRecords } from "./record.js";
import { LISTING, changed, current, entitle, go, href, pick } from "./route.js";
import { onChange } from "./served.js";
import { exported, source } from "./source.js";
import { keep, packed, rememberSoon, rounded, unpacked } from "./state.js";
import { Story } from "./story.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

/** @import { Outline, Params } from "./types" */
/** @import { Setting } from "./item.js" */

/** Milliseconds between two updates of a growing session, and between two audits of it. */
const REST = { update: 100, audit: 5000 };
/** A writer that dies leaves no record, so a running session is also looked at this often. */
const RUNNING_POLL = 3000;

export class SessionPane {
  timeline = new Timeline();
  isClosed = false;
  /** Whether the replay has moved since the URL named a place. */
  hasMoved = false;
  /** The first turn whose steps have not been read. */
  unread = 0;
  /**
   * The first reading of the timeline, once it has begun.
   * @type {Promise<void> | undefined}
   */
  steps;

  /**
   * @param {Outline} outline
   * @param {() => void} reopen Opens the URL anew, when its moment has become one of an earlier version.
   */
  constructor(outline, reopen) {
    this.reopen = reopen;
    this.story = new Story(outline);
    this.story.isFocused = memory.get("focus") === "true";
    /** @type {Setting} */
    this.setting = {
      summary: outline.summary,
      findings: new Map(),
      folds: new Map(),
      href: (params) => this.story.href(params),
      complete: (block, id) =>
        void this.guarded(async () => {
          this.setting.folds.set(`${id}/all`, true);
          await this.story.complete(block, id);
          await this.transcript.refresh();
          rememberSoon();
        }),
      whole: (block, id) => this.story.whole(block, id),
    };
    this.transcript = new Transcript(this.story, this.setting, (turn) =>
      this.timeline.spentIn(turn),
    );
    this.player = new Player(this.timeline, () => this.moved());
    this.heading = h("div", "heading-text");
    this.trouble = h("p", { class: "trouble", role: "alert" });
    this.panel = h(
      "aside",
      {
        class: "moment",
        tabindex: "0",
        "aria-label": "Cost, files and environment",
      },
      loading(),
    );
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
      !exported && h("a", { class: "back", href: href("sessions", pick(LISTING)) }, "← Sessions");
    const actions = h(
      "div",
      "actions",
      back,
      this.focus,
      actionsOf(outline, () => this.showDiff()),
      info,
    );
    const top = h("div", "session-heading", this.heading, actions, this.trouble);
    /** @type {HTMLElement} */
    this.node = h("article", "session", top, this.transcript.node, this.panel, this.player.node);
    this.showHeading();

    this.redraw = serially(() => this.transcript.toEnd());
    this.stopKeeping = keep(() => this.place());
    this.audit = serially(() => this.guarded(() => this.readFindings()), REST.audit);
    const update = serially(() => this.guarded(() => this.update()), REST.update);
    this.stopListening = onChange((id) => (id === null || id === this.story.id) && update());
    this.poll = setInterval(() => this.isRunning() && !exported && update(), RUNNING_POLL);
  }

  close() {
    this.isClosed = true;
    this.player.pause();
    this.stopListening();
    this.stopKeeping();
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

  /** What the URL says of it. */
  place() {
    const { step } = this.player;
    const isFollowing = (step !== undefined || this.isRunning()) && this.transcript.isAtEnd();
    const top = isFollowing && !this.transcript.target ? undefined : this.transcript.place();
    /** @type {(isOpen: boolean) => string} */
    const folds = (isOpen) =>
      packed([...this.setting.folds].filter((fold) => fold[1] === isOpen).map(([key]) => key));
    return {
      ...(this.hasMoved && { item: "", turn: "", record: "", erased: "", mark: "" }),
      at: step === undefined ? "" : this.timeline.nameOf(step),
      top: top?.id ?? "",
      y: rounded(top?.offset ?? 0),
      open: folds(true),
      shut: folds(false),
    };
  }

  /**
   * Goes where the URL says. The transcript comes first, as the rest reads the whole log.
   * @param {Params} params
   * @param {boolean} isReturn
   */
  async show(
    { at = "", item = "", turn = "", mark = "", top = "", y, open, shut, raw, diff },
    isReturn,
  ) {
    const [isFirst, target, { folds }] = [this.steps === undefined, item || turn, this.setting];
    if (item && this.story.isFocused) this.setFocus(false);
    const readSteps = () => (this.steps ??= this.guarded(() => this.readSteps()));
    if (at) await readSteps();
    const step = at ? this.timeline.stepOf(at) : undefined;
    const isThere = !isFirst && !isReturn && step === this.player.step && !target;
    this.player.pause();
    [this.player.step, this.hasMoved] = [step, false];
    this.showMoment();
    this.node.classList.remove("informed");
    if (isReturn) {
      folds.clear();
      unpacked(open).forEach((key) => folds.set(key, true));
      unpacked(shut).forEach((key) => folds.set(key, false));
      this.transcript.forget();
    }
    if (target || top)
      await this.transcript.to(target, mark, top ? { id: top, offset: Number(y) || 0 } : undefined);
    else if (!isThere)
      await (step !== undefined || this.isRunning()
        ? this.transcript.toEnd()
        : this.transcript.toStart());
    if (this.isClosed) return;
    if (isFirst && !document.activeElement?.matches("input"))
      this.transcript.node.focus({ preventScroll: true });
    if (raw && !exported) showRecords(this.story.id, raw.split(" ").map(Number));
    else if (diff && !exported) this.showDiff();
    if (isFirst) void readSteps().then(() => (this.audit(), this.guarded(() => this.verify())));
  }

  showDiff() {
    const [{ step }, { generation, turns }] = [this.player, this.story.outline];
    const end =
      generation === null
        ? undefined
        : turns.reduce((last, turn) => Math.max(last, turn.last_seq), 0);
    showDiff(this.story.id, step === undefined ? end : this.timeline.record(step).seq);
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
    const isRewritten =
      outline.generation === null && outline.generations !== this.story.outline.generations;
    const hasPlace =
      this.player.step !== undefined || (outline.summary.rewritten && this.transcript.target);
    if (isRewritten && hasPlace) return this.reopen();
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
    this.hasMoved = true;
    rememberSoon();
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
    fill(
      this.panel,
      momentPanel(
        this.timeline.state(this.player.position()),
        this.story,
        step === undefined ? "" : this.timeline.nameOf(step),
      ),
    );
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
    if (turn) go(changed({ turn: turn.id, record: `${turn.last_seq}`, item: "", mark: "" }));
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
