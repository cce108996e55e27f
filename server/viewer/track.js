// The timeline's slider. Its marks are painted, as a long session has thousands.

import { h } from "./dom.js";

/** @import { Timeline } from "./timeline.js" */

/** One lane each, from the top. */
export const MARK_KINDS = ["prompt", "edit", "error", "finding"];
const LANE_PIXELS = 7;

export class Track {
  /**
   * @param {Timeline} timeline
   * @param {(step: number) => void} seek
   */
  constructor(timeline, seek) {
    this.timeline = timeline;
    this.canvas = h("canvas", { "aria-hidden": "true" });
    this.slider = h("input", { type: "range", min: "0", max: "0", "aria-label": "Timeline" });
    this.tip = h("div", { class: "tip", hidden: true });
    this.node = h("div", "track", this.canvas, this.slider, this.tip);
    this.slider.addEventListener("input", () => seek(this.slider.valueAsNumber));
    this.slider.addEventListener("pointermove", (event) => this.point(event.offsetX));
    this.slider.addEventListener("pointerleave", () => (this.tip.hidden = true));
    new ResizeObserver(() => this.paint()).observe(this.node);
    /** @type {MutationObserver} */
    this.themes = new MutationObserver(() =>
      this.node.isConnected ? this.paint() : this.themes.disconnect(),
    );
    this.themes.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  }

  /** @param {number} step */
  xOf(step) {
    return 2 + (step / Math.max(this.timeline.length - 1, 1)) * (this.node.clientWidth - 4);
  }

  paint() {
    const [{ clientWidth, clientHeight }, scale] = [this.node, devicePixelRatio];
    [this.canvas.width, this.canvas.height] = [clientWidth * scale, clientHeight * scale];
    const [pen, style] = [this.canvas.getContext("2d"), getComputedStyle(this.node)];
    if (!pen) return;
    pen.scale(scale, scale);
    for (const [lane, kind] of MARK_KINDS.entries()) {
      pen.fillStyle = style.getPropertyValue(`--mark-${kind}`);
      const width = this.timeline.length > clientWidth ? 1.5 : 4;
      for (const mark of this.timeline.marks.filter((one) => one.kind === kind)) {
        pen.fillRect(
          this.xOf(mark.step) - width / 2,
          3 + lane * LANE_PIXELS,
          width,
          LANE_PIXELS - 1,
        );
      }
    }
  }

  /**
   * Names the mark under the pointer.
   * @param {number} x
   */
  point(x) {
    const distance = (/** @type {{ step: number }} */ mark) => Math.abs(this.xOf(mark.step) - x);
    const [near] = this.timeline.marks
      .filter((mark) => distance(mark) < 6)
      .sort((a, b) => distance(a) - distance(b));
    this.tip.hidden = !near;
    this.tip.textContent = near ? `${near.kind}: ${near.label}` : "";
    const room = this.node.clientWidth - this.tip.offsetWidth;
    this.tip.style.left = `${Math.max(Math.min(x - this.tip.offsetWidth / 2, room), 0)}px`;
  }

  /**
   * @param {number} step
   * @param {string} description
   */
  show(step, description) {
    this.slider.max = `${Math.max(this.timeline.length - 1, 0)}`;
    this.slider.value = `${step}`;
    this.slider.setAttribute("aria-valuetext", description);
    this.node.style.setProperty("--played", `${this.xOf(step)}px`);
  }
}
