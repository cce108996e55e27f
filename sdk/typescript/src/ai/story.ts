// Tells UI messages, and the parts of a model's stream, as turns and items.

import {
  getToolName,
  isToolUIPart,
  type TextStreamPart,
  type ToolSet,
  type UIMessage,
  type UIMessageChunk,
} from "ai";
import { type AdapterOptions, called, returned, said, spent } from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";

type Part = UIMessage["parts"][number];
type Update = Extract<EventInput, { type: "item_updated" }>;

export function promptOf({ parts }: UIMessage): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** A message that did not come from a stream of ours. */
export function tellMessage(message: UIMessage, options: AdapterOptions): EventInput[] {
  if (message.role === "user") return [{ type: "turn_started", prompt: promptOf(message) }];
  if (message.role === "system") return [];
  const items = message.parts.flatMap((part, index): EventInput[] => {
    const id = `${message.id}:${index}`;
    if (part.type === "text") return said("assistant_message", id, part.text);
    if (part.type === "reasoning") return said("reasoning", id, part.text);
    if (!isToolUIPart(part)) return [];
    return [called(part.toolCallId, getToolName(part), part.input, options), ...resultOf(part)];
  });
  return [...items, { type: "turn_ended" }];
}

/** The results that a message has gained, as from tools that run in the browser. */
export function newResults(old: UIMessage, message: UIMessage): Update[] {
  const known = new Set(old.parts.flatMap(resultOf).map(({ id }) => id));
  return message.parts.flatMap(resultOf).filter(({ id }) => !known.has(id));
}

function resultOf(part: Part): Update[] {
  if (!isToolUIPart(part)) return [];
  const id = part.toolCallId;
  if (part.state === "output-available") return [returned(id, part.output)];
  if (part.state === "output-error") return [returned(id, part.errorText, true)];
  return part.state === "output-denied" ? [{ type: "item_updated", id, status: "declined" }] : [];
}

/** Tells the calls, results and usage of a reply. Its text is told by its deltas. */
export class StreamStory {
  readonly #options: AdapterOptions;
  /** Chunks do not carry usage. The model's parts do, and are seen a little ahead of them. */
  readonly #usage: EventInput[] = [];

  constructor(options: AdapterOptions) {
    this.#options = options;
  }

  see(part: TextStreamPart<ToolSet>): void {
    if (part.type !== "finish-step") return;
    const { inputTokens: input, outputTokens: output, inputTokenDetails } = part.usage;
    const { cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite } = inputTokenDetails;
    const { id, modelId } = part.response;
    this.#usage.push(spent(id, modelId, { input, output, cacheRead, cacheWrite }));
  }

  tell(chunk: UIMessageChunk): EventInput[] {
    switch (chunk.type) {
      case "tool-input-available":
      case "tool-input-error":
        return [called(chunk.toolCallId, chunk.toolName, chunk.input, this.#options)];
      case "tool-output-available":
        return chunk.preliminary ? [] : [returned(chunk.toolCallId, chunk.output)];
      case "tool-output-error":
        return [returned(chunk.toolCallId, chunk.errorText, true)];
      case "tool-output-denied":
        return [{ type: "item_updated", id: chunk.toolCallId, status: "declined" }];
      case "finish-step":
        return this.#usage.splice(0, 1);
      default:
        return [];
    }
  }
}
