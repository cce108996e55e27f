// Playing, stepping and scrubbing.

import { button, fill, h } from "./dom.js";
import { MARK_KINDS, Track } from "./track.js";
import { count, dotted, second } from "./words.js";

/** @import { Timeline } from "./timeline.js" */

/** Recorded waits are held within these milliseconds, before the speed divides them. */
const WAIT = { least: 100, most: 1500 };

export class Player {
  /**
   * The step that is shown, or nothing for the session as it is.
   * @type {number | undefined}
   */
  step;
  timer = 0;

  /**
   * @param {Timeline} timeline
   * @param {() => void} moved
   */
  constructor(timeline, moved) {
    this.timeline = timeline;
    this.moved = moved;
    this.track = new Track(timeline, (step) => this.seek(step));
    this.toggle = button("Play", () => this.playOrPause(), "primary");
    const speeds = [1, 2, 4, 16].map((speed) => h("option", { value: `${speed}` }, `${speed}×`));
    this.speed = h("select", { "aria-label": "Speed" }, speeds);
    this.place = h("span", "place");
    this.legend = h("span", "legend");
    /** @type {(sign: string, name: string, act: () => void) => HTMLElement} */
    const control = (sign, name, act) =>
      h("button", { type: "button", "aria-label": name, title: name, onclick: act }, sign);
    const controls = [
      control("|‹", "To the start", () => this.seek(0)),
      control("‹", "Step back", () => this.move(-1)),
      this.toggle,
      control("›", "Step forward", () => this.move(1)),
      control("›|", "To the end", () => this.seek(Infinity)),
    ];
    const bar = h("div", "controls", controls, this.speed, this.place, this.legend);
    this.node = h(
      "section",
      { class: "player", "aria-label": "Replay", inert: true },
      this.track.node,
      bar,
    );
  }

  position() {
    return this.step ?? this.timeline.length - 1;
  }

  /** @param {number} step */
  seek(step) {
    this.pause();
    this.reach(step);
  }

  /** @param {number} steps */
  move(steps) {
    this.seek(this.position() + steps);
  }

  /** @param {number} step */
  reach(step) {
    this.step = step >= this.timeline.length - 1 ? undefined : Math.max(step, 0);
    this.show();
    this.moved();
  }

  /**
   * Goes to the next mark of a kind, and from the last to the first.
   * @param {string} kind
   */
  jump(kind) {
    const marks = this.timeline.marks.filter((mark) => mark.kind === kind);
    const next = marks.find(({ step }) => step > this.position()) ?? marks[0];
    if (next) this.seek(next.step);
  }

  playOrPause() {
    if (this.timer) return this.pause();
    if (this.step === undefined) this.reach(0);
    this.toggle.textContent = "Pause";
    this.wait();
  }

  wait() {
    const step = this.step;
    if (step === undefined) return this.pause();
    const gap = this.timeline.record(step + 1).time - this.timeline.record(step).time;
    const next = () => {
      this.reach(step + 1);
      this.wait();
    };
    this.timer = setTimeout(
      next,
      Math.min(Math.max(gap, WAIT.least), WAIT.most) / Number(this.speed.value),
    );
  }

  pause() {
    clearTimeout(this.timer);
    [this.timer, this.toggle.textContent] = [0, "Play"];
  }

  /** Takes in a change to the timeline. */
  refresh() {
    const keys = MARK_KINDS.map((kind) => {
      const number = this.timeline.marks.filter((mark) => mark.kind === kind).length;
      const attributes = {
        type: "button",
        class: `quiet mark-${kind}`,
        title: `Go to the next ${kind}`,
      };
      return (
        number > 0 &&
        h("button", { ...attributes, onclick: () => this.jump(kind) }, count(number, kind))
      );
    });
    fill(this.legend, keys);
    this.node.inert = this.timeline.length === 0;
    this.track.paint();
    this.show();
  }

  show() {
    if (this.timeline.length === 0) return;
    const { turn, seq, time } = this.timeline.record(this.position());
    const description = dotted(
      `Turn ${turn + 1} of ${this.timeline.reels.length}`,
      second(time),
      `record ${seq}`,
    );
    this.place.textContent = this.step === undefined ? "Whole session" : description;
    this.track.show(this.position(), description);
  }
}
