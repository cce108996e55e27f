// One session's data, from the server or, in an exported file, from the page's data blocks.

import { ask, sessionPath } from "./served.js";

/** @import { Finding, Outline, Page, RawRecord, Source } from "./types" */

/** @param {(string | number)[]} key */
function blockOf(key) {
  const bytes = [...new TextEncoder().encode(key.join("/"))];
  const hex = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return document.getElementById(`data-${hex}`);
}

/** @param {...(string | number)} key */
function read(...key) {
  const block = blockOf(key);
  if (!block) throw new Error("This file does not hold that session");
  return JSON.parse(block.textContent ?? "");
}

/** @type {{ session: string, masked: boolean } | undefined} */
export const exported = blockOf(["export"]) ? read("export") : undefined;

/** @type {Source} */
const embedded = {
  outline: async ({ id }) => read("outline", id),
  scenes: async ({ id }, from, limit) =>
    Array.from({ length: limit }, (_, more) => from + more)
      .filter((turn) => blockOf(["scene", id, turn]))
      .map((turn) => read("scene", id, turn)),
  timeline: async ({ id }) => read("timeline", id),
  findings: async (id) => read("findings", id),
  images: async (id, seq) => read("images", id, seq),
  has: (id) => blockOf(["outline", id]) !== null,
};

/** @type {{ id: string, generation: string, outline: Promise<Outline> } | undefined} */
let ahead;

/**
 * Asks for the session that the page is about to open, so that signing in does not hold it up.
 * @param {string} id
 * @param {string} generation
 */
export function askAhead(id, generation) {
  ahead = { id, generation, outline: ask(sessionPath(id), { generation }) };
  ahead.outline.catch(() => undefined);
}

/** @type {(id: string, seq: number) => Promise<RawRecord>} */
export const rawRecord = (id, seq) => ask(sessionPath(id, `/records/${seq}`));

/** @type {Source} */
const served = {
  outline: ({ id, generation }) => {
    const [early, anew] = [ahead, () => ask(sessionPath(id), { generation })];
    ahead = undefined;
    return early?.id === id && early.generation === generation ? early.outline.catch(anew) : anew();
  },
  scenes: ({ id, generation }, from, limit) =>
    ask(sessionPath(id, "/scenes"), { generation, from: `${from}`, limit: `${limit}` }),
  timeline: ({ id, generation }, from) =>
    ask(sessionPath(id, "/timeline"), { generation, from: `${from}` }),
  async findings(session) {
    /** @type {Page<Finding>} */
    const page = await ask("audit", { session, subagents: "false", limit: "10000" });
    return page.rows;
  },
  images: async (id, seq) => (await rawRecord(id, seq)).images,
  has: () => true,
};

export const source = exported ? embedded : served;
