// One session's turns, fetched as they are wanted, and cut into blocks as they stood at a moment.

import { sessionHref } from "./route.js";
import { ask, sessionPath } from "./served.js";
import { source } from "./source.js";

/** @import { Block, Item, Moment, Outline, Params, Scene } from "./types" */

const PAGE_TURNS = 4;
const PAGES_MAX = 64;
/** A longer run of calls is split, which bounds the size of a block. */
const RUN_ITEMS_MAX = 40;
const ALONE = ["user_message", "assistant_message", "agent_message", "compaction", "error"];

/**
 * An item as it stood at a step of its turn.
 * @param {Item} item
 * @param {number} step
 * @returns {Item}
 */
function asOf(item, step) {
  if (step >= item.last_step) return item;
  const units = item.growth?.findLast(([at]) => at <= step)?.[1];
  return {
    ...item,
    ...(units !== undefined && { text: item.text.slice(0, units), markdown: [] }),
    status: ["approval", "input_request"].includes(item.kind) ? "pending" : "in_progress",
    revision: -1 - (units ?? 0),
    output: "",
    exit_code: null,
    decision: null,
    decided_by: null,
    completed_at: null,
    image_seqs: [],
  };
}

/** @type {(item: Item) => boolean} */
const standsAlone = (item) =>
  ALONE.includes(item.kind) || item.kind === "file_change" || item.image_seqs !== undefined;

export class Story {
  /** @type {Map<number, Promise<Scene[]>>} */
  pages = new Map();
  /**
   * Where the replay stands, or nothing for the session as it is.
   * @type {Moment | undefined}
   */
  moment;
  /** @type {Map<string, Item>} */
  wholes = new Map();
  /** Whether runs of calls are left out. */
  isFocused = false;

  /** @param {Outline} outline */
  constructor(outline) {
    this.outline = outline;
    this.id = outline.summary.id;
    this.generation = `${outline.generation ?? ""}`;
  }

  /**
   * The URL of a place in it.
   * @param {Params} params
   */
  href(params) {
    return sessionHref(this.id, { generation: this.generation, ...params });
  }

  /**
   * An item with nothing cut short.
   * @param {Block} block
   * @param {string} id
   * @returns {Promise<Item | undefined>}
   */
  async whole({ turn, scene }, id) {
    const place = scene.items.findIndex((item) => item.id === id);
    if (!scene.items[place]?.cut) return scene.items[place];
    return ask(sessionPath(this.id, `/scenes/${turn}/items/${place}`), {
      generation: this.generation,
    });
  }

  /**
   * Shows an item whole from now on.
   * @param {Block} block
   * @param {string} id
   */
  async complete(block, id) {
    const item = await this.whole(block, id);
    if (item) this.wholes.set(id, item);
  }

  /**
   * Takes in a later outline, and gives the place of the first turn that may differ.
   * @param {Outline} later
   */
  advance(later) {
    const [{ summary, turns }, now] = [this.outline, later.summary];
    const isRedone =
      summary.amendments.length !== now.amendments.length ||
      summary.sources.length !== now.sources.length;
    const differing = turns.findIndex(
      (turn, at) => JSON.stringify(turn) !== JSON.stringify(later.turns[at]),
    );
    const first = isRedone ? 0 : differing < 0 ? Math.max(turns.length - 1, 0) : differing;
    for (const page of this.pages.keys())
      if ((page + 1) * PAGE_TURNS > first) this.pages.delete(page);
    if (isRedone) this.wholes.clear();
    this.outline = later;
    return first;
  }

  lastTurn() {
    return Math.min(this.moment?.turn ?? Infinity, this.outline.turns.length - 1);
  }

  /** @param {number} turn */
  async scene(turn) {
    const number = Math.floor(turn / PAGE_TURNS);
    const page = this.pages.get(number) ?? source.scenes(this, number * PAGE_TURNS, PAGE_TURNS);
    // The map keeps its order, so the page that was used longest ago comes first.
    this.pages.delete(number);
    this.pages.set(number, page);
    for (const old of this.pages.keys()) if (this.pages.size > PAGES_MAX) this.pages.delete(old);
    try {
      return (await page)[turn % PAGE_TURNS];
    } catch (error) {
      this.pages.delete(number);
      throw error;
    }
  }

  /**
   * @param {number} turn
   * @returns {Promise<Block[]>}
   */
  async blocks(turn) {
    const scene = await this.scene(turn);
    if (!scene) return [];
    const step = turn === this.moment?.turn ? this.moment.step : Infinity;
    const isUnderWay = step < scene.steps - 1;
    /** @type {Block[]} */
    const blocks = [];
    /** @type {(kind: Block["kind"], items: Item[]) => void} */
    const add = (kind, items) => {
      const key = `${scene.id}/${kind}/${items[0]?.id ?? ""}`;
      blocks.push({ key, kind, turn, place: blocks.length, scene, items, isUnderWay });
    };
    add("head", []);
    for (const brief of scene.items.filter(({ first_step }) => first_step <= step)) {
      const [last, whole] = [blocks.at(-1), this.wholes.get(brief.id)];
      const item = whole?.revision === brief.revision ? whole : brief;
      if (standsAlone(item)) add("item", [asOf(item, step)]);
      else if (this.isFocused) continue;
      else if (last?.kind === "run" && last.items.length < RUN_ITEMS_MAX)
        last.items.push(asOf(item, step));
      else add("run", [asOf(item, step)]);
    }
    if (!isUnderWay && (scene.status !== "completed" || scene.damaged)) add("end", []);
    return blocks;
  }

  /**
   * Up to `wanted` blocks from a place in a turn on.
   * @param {number} turn
   * @param {number} place
   * @param {number} wanted
   */
  async from(turn, place, wanted) {
    /** @type {Block[]} */
    let found = [];
    for (let at = turn; at <= this.lastTurn() && found.length < wanted; at++) {
      found = found.concat((await this.blocks(at)).slice(at === turn ? place : 0));
    }
    return found.slice(0, wanted);
  }

  /**
   * Up to `wanted` blocks before a place in a turn.
   * @param {number} turn
   * @param {number} place
   * @param {number} wanted
   */
  async before(turn, place, wanted) {
    /** @type {Block[]} */
    let found = [];
    for (let at = turn; at >= 0 && found.length < wanted; at--) {
      found = (await this.blocks(at)).slice(0, at === turn ? place : Infinity).concat(found);
    }
    return found.slice(-wanted);
  }

  /**
   * The block that holds an item, or else its turn's heading. An item's id starts with its turn's.
   * @param {string} id An item's, or a turn's.
   */
  async find(id) {
    let heading;
    for (const [turn, { id: own }] of this.outline.turns.entries()) {
      if (id !== own && !id.startsWith(`${own}:`)) continue;
      const blocks = turn <= this.lastTurn() ? await this.blocks(turn) : [];
      const block = blocks.find(({ items }) => items.some((item) => item.id === id));
      if (block) return block;
      heading ??= blocks[0];
    }
    return heading;
  }
}
