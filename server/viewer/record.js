// Records as they are stored.

import { dialog } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { highlight } from "./highlight.js";
import { rawRecord } from "./source.js";
import { count, dotted, visible } from "./words.js";

/**
 * @param {string} id
 * @param {number} seq
 */
async function recordNode(id, seq) {
  const { text, bytes, masked } = await rawRecord(id, seq);
  const title = dotted(`Record ${seq}`, count(bytes, "byte"), masked && "masked");
  const code = h("pre", "code", visible(text));
  const indent = () => fill(code, highlight(JSON.stringify(JSON.parse(text), null, 2), "json"));
  try {
    indent();
  } catch {
    return h("section", {}, h("h3", {}, title), code);
  }
  const exact = button("As stored", () => (exact.remove(), fill(code, visible(text))), "quiet");
  return h("section", {}, h("h3", {}, `${title} `, exact), code);
}

/** @type {(id: string, seqs: number[]) => void} */
export const showRecords = (id, seqs) =>
  dialog("Raw record", () => Promise.all(seqs.map((seq) => recordNode(id, seq))), {
    raw: seqs.join(" "),
  });
