// A reply's chunks as events, and back. Text is stored only as deltas, where secrets are found even
// if they span several, and the other chunks say which part those deltas belong to.

import type { UIMessageChunk } from "ai";
import type { EventInput } from "../protocol.js";

const CHUNK = "ai.chunk";
/** A delta without its text: the deltas after it are of its part. */
const PART = "ai.part";

export const CHUNK_EVENTS: EventInput["type"][] = ["custom", "text_delta", "reasoning_delta"];

type Delta = Extract<UIMessageChunk, { type: "text-delta" | "reasoning-delta" }>;

const custom = (name: string, chunk: UIMessageChunk): EventInput => ({
  type: "custom",
  name,
  data: JSON.stringify(chunk),
});

export class ChunkEncoder {
  #part: string | undefined;

  encode(chunk: UIMessageChunk): EventInput[] {
    // A call's input follows whole, and transient data is by definition not kept.
    if (chunk.type === "tool-input-delta" || ("transient" in chunk && chunk.transient)) return [];
    if (chunk.type !== "text-delta" && chunk.type !== "reasoning-delta") {
      return [custom(CHUNK, chunk)];
    }
    const isKnown = this.#part === chunk.id && !chunk.providerMetadata;
    this.#part = chunk.id;
    const events = isKnown ? [] : [custom(PART, { ...chunk, delta: "" })];
    const type = chunk.type === "text-delta" ? "text_delta" : "reasoning_delta";
    return chunk.delta ? [...events, { type, text: chunk.delta }] : events;
  }
}

export class ChunkDecoder {
  #part = "";

  decode(event: EventInput): UIMessageChunk[] {
    if (event.type === "text_delta" || event.type === "reasoning_delta") {
      const type = event.type === "text_delta" ? "text-delta" : "reasoning-delta";
      return [{ type, id: this.#part, delta: event.text }];
    }
    if (event.type !== "custom") return [];
    if (event.name === CHUNK) return [JSON.parse(event.data as string) as UIMessageChunk];
    if (event.name !== PART) return [];
    const delta = JSON.parse(event.data as string) as Delta;
    this.#part = delta.id;
    return delta.providerMetadata ? [delta] : [];
  }
}
