// A window on a story that slides as the reader scrolls, so that the page stays small.

import { blockNode, signature } from "./blocks.js";
import { button, failure, fill, h, vacancy } from "./dom.js";
import { markIn } from "./marking.js";

/** @import { Block, Spent } from "./types" */
/** @import { Setting } from "./item.js" */
/** @import { Story } from "./story.js" */

/** How many blocks are added at a time, and kept beyond those near the screen. */
const BATCH = 16;
/** Pixels beyond each edge of the screen that are kept filled. */
const MARGIN = 900;

export class Transcript {
  /** @type {{ block: Block, look: string, node: HTMLElement }[]} */
  shown = [];
  /** Rises with each jump, which voids the work that was begun before it. */
  epoch = 0;
  /** Work is done in order. */
  queue = Promise.resolve();
  isFillDue = false;
  /** The id of the item or turn that was jumped to. */
  target = "";
  /** The text to mark in that item. */
  mark = "";

  /**
   * @param {Story} story
   * @param {Setting} setting
   * @param {(turn: number) => Spent | undefined} spentIn
   */
  constructor(story, setting, spentIn) {
    this.story = story;
    this.setting = setting;
    this.spentIn = spentIn;
    this.column = h("div", "column");
    this.node = h(
      "section",
      { class: "transcript", tabindex: "0", "aria-label": "Transcript" },
      this.column,
    );
    this.node.addEventListener("scroll", () => this.fillSoon(), { passive: true });
    new ResizeObserver(() => this.fillSoon()).observe(this.column);
  }

  /**
   * @param {(isStale: () => boolean) => Promise<void>} work
   * @param {boolean} isJump
   */
  enqueue(work, isJump) {
    const epoch = isJump ? ++this.epoch : this.epoch;
    const isStale = () => epoch !== this.epoch;
    this.queue = this.queue
      .then(() => (isStale() ? undefined : work(isStale)))
      .catch((error) => {
        this.shown = [];
        fill(
          this.column,
          failure(error, () => this.toStart()),
        );
      });
    return this.queue;
  }

  toStart() {
    return this.enqueue(async () => {
      this.target = "";
      this.lay(await this.story.from(0, 0, BATCH));
      this.node.scrollTop = 0;
    }, true);
  }

  /** The latest that has happened, which in a replay is its moment. */
  toEnd() {
    return this.enqueue(async () => {
      const blocks = await this.story.before(this.story.lastTurn(), Infinity, BATCH);
      // What is on the screen stays, if the new blocks go on from it.
      const joint = this.shown.findIndex(({ block }) => block.key === blocks[0]?.key);
      const kept = joint > 0 ? this.shown.slice(0, joint).slice(-3 * BATCH) : [];
      this.target = "";
      this.lay([...kept.map(({ block }) => block), ...blocks]);
      this.node.scrollTop = this.node.scrollHeight;
    }, true);
  }

  /** Has every block drawn anew, as after a change of the folds. */
  forget() {
    for (const one of this.shown) one.look = "";
    this.story.wholes.clear();
  }

  /**
   * @param {string} target The id of the item or turn to point out, if any.
   * @param {string} [mark] A text to mark in it.
   * @param {ReturnType<Transcript["place"]>} [place] Where the reader was. By default it is at the target.
   */
  to(target, mark = "", place) {
    return this.enqueue(async () => {
      const { story, setting } = this;
      const opened = [...setting.folds.keys()]
        .filter((key) => key.endsWith("/all"))
        .map((key) => key.slice(0, -4));
      for (const id of [target, ...opened].filter(Boolean)) {
        const holder = await story.find(id);
        if (holder) await story.complete(holder, id);
      }
      const kept = place && (await story.find(place.id));
      const block = kept ?? (await story.find(target || (story.outline.turns[0]?.id ?? "")));
      [this.shown, this.target, this.mark] = [[], target, mark];
      if (!block) {
        const start = button("Read from the start", () => this.toStart());
        const cause = "It may have been rewritten or redacted since the link was made. ";
        return fill(this.column, vacancy("The session has no such item", cause, start));
      }
      for (const key of block.kind === "head" || kept ? [] : [block.key, target])
        setting.folds.set(key, true);
      const around = await story.before(block.turn, block.place, BATCH);
      this.lay([...around, ...(await story.from(block.turn, block.place, 2 * BATCH))]);
      const node =
        (!kept && this.column.querySelector(".target")) || this.shown[around.length]?.node;
      const found = this.column.querySelector(".target mark");
      const output = found?.closest(".output");
      if (found && output) output.scrollTop += this.offsetOf(found) - this.offsetOf(output) - 100;
      if (node)
        this.node.scrollTop +=
          this.offsetOf(node) - (kept ? place.offset : block.kind === "head" ? 0 : 60);
      if (!kept) found?.scrollIntoView({ block: "nearest" });
    }, true);
  }

  /** Shows the same part of a story that has changed. */
  refresh() {
    return this.enqueue(async () => {
      const first = this.shown[0]?.block;
      if (!first && this.story.outline.turns.length > 0 && this.target) return;
      const turn = Math.max(Math.min(first?.turn ?? 0, this.story.lastTurn()), 0);
      const place = (await this.story.blocks(turn)).findIndex(({ key }) => key === first?.key);
      const blocks = await this.story.from(
        turn,
        Math.max(place, 0),
        Math.max(this.shown.length, BATCH),
      );
      this.steadily(() => this.lay(blocks));
      this.fillSoon();
    }, false);
  }

  isAtEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.node;
    const turn = this.shown.at(-1)?.block.turn ?? Infinity;
    return scrollHeight - scrollTop - clientHeight < 40 && turn >= this.story.lastTurn();
  }

  /** What `to` takes to come back here, or nothing at the very start. */
  place() {
    if (this.node.scrollTop === 0 && this.shown[0]?.block.turn === 0 && !this.target)
      return undefined;
    const top = this.shown.find(
      ({ block, node }) => block.kind !== "end" && this.offsetOf(node) + node.offsetHeight > 0,
    );
    return (
      top && { id: top.block.items[0]?.id ?? top.block.scene.id, offset: this.offsetOf(top.node) }
    );
  }

  /** The place of the turn at the top of the screen. */
  turnAtTop() {
    return this.shown.findLast(({ node }) => this.offsetOf(node) < 70)?.block.turn ?? 0;
  }

  /** @param {Element} node */
  offsetOf(node) {
    return node.getBoundingClientRect().top - this.node.getBoundingClientRect().top;
  }

  fillSoon() {
    if (this.isFillDue) return;
    this.isFillDue = true;
    void this.queue.then(() => {
      this.isFillDue = false;
      return this.enqueue((isStale) => this.fill(isStale), false);
    });
  }

  /** @param {() => boolean} isStale */
  async fill(isStale) {
    const { scrollHeight, scrollTop, clientHeight } = this.node;
    const [first, last] = [this.shown[0]?.block, this.shown.at(-1)?.block];
    if (!first || !last || clientHeight === 0) return;
    const isNearEnd = scrollHeight - scrollTop - clientHeight < MARGIN;
    const earlier =
      scrollTop < MARGIN ? await this.story.before(first.turn, first.place, BATCH) : [];
    const later = isNearEnd ? await this.story.from(last.turn, last.place + 1, BATCH) : [];
    if (isStale() || earlier.length + later.length === 0) return;
    const top = this.shown.findLastIndex(({ node }) => this.offsetOf(node) < -MARGIN);
    const bottom = this.shown.findIndex(({ node }) => this.offsetOf(node) > clientHeight + MARGIN);
    const start = earlier.length > 0 ? 0 : Math.max(top - BATCH, 0);
    const end = later.length > 0 || bottom < 0 ? Infinity : bottom + BATCH;
    const kept = this.shown.slice(start, end).map(({ block }) => block);
    this.steadily(() => this.lay([...earlier, ...kept, ...later]));
    this.fillSoon();
  }

  /**
   * Keeps what is on the screen where it is.
   * @param {() => void} change
   */
  steadily(change) {
    const visible = this.shown.filter(({ node }) => this.offsetOf(node) + node.offsetHeight > 0);
    const offsets = visible.map(({ block, node }) => ({
      key: block.key,
      offset: this.offsetOf(node),
    }));
    change();
    for (const { key, offset } of offsets) {
      const node = this.shown.find(({ block }) => block.key === key)?.node;
      if (!node) continue;
      this.node.scrollTop += this.offsetOf(node) - offset;
      return;
    }
  }

  /**
   * Makes the column hold these blocks, and touches only the elements that differ.
   * @param {Block[]} blocks
   */
  lay(blocks) {
    const known = new Map(this.shown.map((one) => [one.block.key, one]));
    this.shown = blocks.map((block) => {
      const spent = block.kind === "head" ? this.spentIn(block.turn) : undefined;
      const [look, old] = [signature(block, this.setting, spent), known.get(block.key)];
      return { block, look, node: old?.look === look ? old.node : this.make(block, spent) };
    });
    const scrolled = this.shown.map(({ block }) =>
      [...(known.get(block.key)?.node.querySelectorAll(".output") ?? [])].map(
        ({ scrollTop }) => scrollTop,
      ),
    );
    const wanted = new Set(this.shown.map(({ node }) => /** @type {Element} */ (node)));
    for (const child of [...this.column.children]) if (!wanted.has(child)) child.remove();
    for (const [place, node] of [...wanted].entries()) {
      const there = this.column.children[place] ?? null;
      if (there !== node) this.column.insertBefore(node, there);
    }
    // A block that is drawn anew keeps its outputs scrolled.
    for (const [place, tops] of scrolled.entries()) {
      if (tops.some(Boolean))
        this.shown[place]?.node
          .querySelectorAll(".output")
          .forEach((output, at) => (output.scrollTop = tops[at] ?? 0));
    }
    if (blocks.length === 0) {
      fill(
        this.column,
        vacancy("No conversation yet", "This session has records, but no prompt or reply."),
      );
    }
  }

  /**
   * @param {Block} block
   * @param {Spent | undefined} spent
   */
  make(block, spent) {
    const node = blockNode(block, this.setting, spent);
    const items = [...node.querySelectorAll("[data-item]")];
    const item = items.find((one) => one.getAttribute("data-item") === this.target);
    const isTurn = block.kind === "head" && block.scene.id === this.target;
    (isTurn ? node : item)?.classList.add("target");
    const found = block.items.find(({ id }) => id === this.target);
    if (item && found && this.mark) markIn(item, found, this.mark);
    return node;
  }
}
