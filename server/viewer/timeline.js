// The steps of a replay, numbered through the whole session, and how things stood at each.

import { total } from "./words.js";

/** @import { Finding, Moment, Outline, Reel, Reels, Spent } from "./types" */
/** @typedef {{ step: number, kind: string, label: string }} Mark */

/** @returns {Spent} */
const nothing = () => ({
  input: 0,
  output: 0,
  cache_read: 0,
  cache_write: 0,
  cost: 0,
  unpriced: 0,
});

/** @type {(sum: Spent, more: Spent) => Spent} */
const plus = (sum, more) => ({
  input: sum.input + more.input,
  output: sum.output + more.output,
  cache_read: sum.cache_read + more.cache_read,
  cache_write: sum.cache_write + more.cache_write,
  cost: sum.cost + more.cost,
  unpriced: sum.unpriced + more.unpriced,
});

export class Timeline {
  /** @type {Reel[]} */
  reels = [];
  /**
   * Each turn's first step.
   * @type {number[]}
   */
  starts = [];
  length = 0;
  spent = nothing();
  /** @type {Mark[]} */
  marks = [];
  /**
   * One that only another version has is at step -1.
   * @type {(Finding & { step: number })[]}
   */
  findings = [];
  /** Whether the findings have come. */
  isJudged = false;

  /** @param {Reels} reels */
  take({ from, turns, spent }) {
    [this.reels, this.spent, this.length] = [this.reels.slice(0, from).concat(turns), spent, 0];
    this.starts = this.reels.map(({ seqs }) => (this.length += seqs.length) - seqs.length);
    this.remark();
  }

  /**
   * @param {Finding[]} findings
   * @param {Outline} outline
   */
  judge(findings, outline) {
    this.isJudged = true;
    const places = new Map(outline.turns.map(({ id }, place) => [id, place]));
    // A finding lies in the latest version that has its call, and turns' ids recur in each version.
    const own = findings.filter(({ erased }) => erased || outline.generation === null);
    const placed = own.map((finding) => {
      const turn = places.get(finding.turn ?? "") ?? this.reels.length - 1;
      const seqs = this.reels[turn]?.seqs ?? [0];
      const step = seqs.findIndex((seq) => seq >= finding.seq);
      if (finding.erased && !seqs.includes(finding.seq)) return { ...finding, step: -1 };
      return { ...finding, step: (this.starts[turn] ?? 0) + (step < 0 ? seqs.length - 1 : step) };
    });
    this.findings = placed.filter(({ step }) => step >= 0 || outline.generation === null);
    this.remark();
  }

  remark() {
    const own = this.reels.flatMap(({ marks }, turn) =>
      marks.map((mark) => ({ ...mark, step: (this.starts[turn] ?? 0) + mark.step })),
    );
    const found = this.findings
      .filter(({ step }) => step >= 0)
      .map(({ step, rule }) => ({ step, kind: "finding", label: rule }));
    this.marks = [...own, ...found].sort((a, b) => a.step - b.step);
  }

  /**
   * @param {number} step
   * @returns {Moment}
   */
  moment(step) {
    const turn = Math.max(
      this.starts.findLastIndex((start) => start <= step),
      0,
    );
    return { turn, step: step - (this.starts[turn] ?? 0) };
  }

  /** @param {number} at */
  record(at) {
    const { turn, step } = this.moment(at);
    return {
      turn,
      seq: this.reels[turn]?.seqs[step] ?? 0,
      time: this.reels[turn]?.times[step] ?? 0,
    };
  }

  /**
   * A step's name in a URL: its record, which no later import moves, and its number within that record.
   * @param {number} at
   */
  nameOf(at) {
    const { seq } = this.record(at);
    const within = at - this.reels.flatMap(({ seqs }) => seqs).indexOf(seq);
    return within > 0 ? `${seq}.${within}` : `${seq}`;
  }

  /**
   * The step of that name, or else the last before its record. The very last is the whole session.
   * @param {string} name
   */
  stepOf(name) {
    const [seq = 0, within = 0] = name.split(".").map((part) => Math.max(parseInt(part) || 0, 0));
    const all = this.reels.flatMap(({ seqs }) => seqs);
    const step = all.includes(seq)
      ? all.indexOf(seq) + within
      : Math.max(
          all.findLastIndex((other) => other < seq),
          0,
        );
    return step < this.length - 1 ? step : undefined;
  }

  /** @param {number} turn */
  spentIn(turn) {
    return this.reels[turn]?.spending.map(([, spent]) => spent).reduce(plus, nothing());
  }

  /**
   * What had been spent, changed and set up by a step.
   * @param {number} at
   */
  state(at) {
    /** @type {Map<string, Reel["files"][number] & { record: string }>} */
    const files = new Map();
    /** @type {Map<string, string>} */
    const facts = new Map();
    let spent = nothing();
    for (const [turn, reel] of this.reels.entries()) {
      const last = at - (this.starts[turn] ?? 0);
      if (last < 0) break;
      for (const [step, more] of reel.spending) if (step <= last) spent = plus(spent, more);
      for (const [step, name, value] of reel.facts) if (step <= last) facts.set(name, value);
      for (const file of reel.files.filter(({ step }) => step <= last)) {
        const { added = 0, removed = 0, change = "" } = files.get(file.path) ?? {};
        const net = change === "add" && file.change === "update" ? change : file.change;
        files.delete(file.path);
        files.set(file.path, {
          ...file,
          record: `${reel.seqs[file.step]}`,
          change: net,
          added: added + file.added,
          removed: removed + file.removed,
        });
      }
    }
    return {
      spent: at >= this.length - 1 ? this.spent : spent,
      elsewhere: at >= this.length - 1 ? total(this.spent) - total(spent) : 0,
      files: [...files.values()].reverse(),
      facts: [...facts].filter(([, value]) => value),
      findings: this.isJudged ? this.findings.filter(({ step }) => step <= at) : undefined,
    };
  }
}
