import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { type Checkpoint, TASKS } from "@langchain/langgraph-checkpoint";
import {
  type AdapterOptions,
  at,
  called,
  returned,
  said,
  spent,
  textOf,
} from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";
import type { Thread } from "./thread.js";

/** Tells the messages of one checkpoint that are new to its thread as turns and items. */
export class Story {
  readonly events: EventInput[] = [];
  readonly told = new Set<string>();
  readonly #thread: Thread;
  readonly #isRoot: boolean;
  readonly #options: AdapterOptions;
  #isTurnOpen: boolean;
  #followsPrompt = false;

  constructor(thread: Thread, ns: string, options: AdapterOptions) {
    this.#thread = thread;
    this.#isRoot = ns === "";
    this.#options = options;
    this.#isTurnOpen = thread.isTurnOpen;
  }

  tell(id: string, message: BaseMessage): void {
    if (this.#thread.told.has(id) || this.told.has(id)) return;
    if (HumanMessage.isInstance(message)) {
      // In a subgraph it is the root's prompt again, or a task that a model wrote.
      if (!this.#isRoot) return;
      const prompt = textOf(message.content);
      if (this.#followsPrompt) this.events.push(...said("user_message", id, prompt));
      else this.events.push({ type: "turn_started", prompt });
      this.#isTurnOpen = this.#followsPrompt = true;
    } else if (AIMessage.isInstance(message) || ToolMessage.isInstance(message)) {
      if (!this.#isTurnOpen) this.events.push({ type: "turn_started" });
      this.#isTurnOpen = true;
      this.#followsPrompt = false;
      this.events.push(
        ...(AIMessage.isInstance(message) ? this.#reply(id, message) : [result(message)]),
      );
    } else {
      return;
    }
    this.told.add(id);
  }

  /** Ends the open turn, unless only a subgraph has ended. */
  end(ending: EventInput): void {
    if (this.#isRoot && this.#isTurnOpen) this.events.push(ending);
    this.#isTurnOpen = false;
  }

  #reply(id: string, message: AIMessage): EventInput[] {
    const blocks = message.contentBlocks;
    const thoughts = blocks.flatMap((block) => (block.type === "reasoning" ? block.reasoning : []));
    const events = [
      ...said("reasoning", `${id}:reasoning`, thoughts.join("\n")),
      ...said("assistant_message", id, message.text),
      ...(message.tool_calls ?? []).map((call, index) =>
        called(call.id ?? `${id}:${index}`, call.name, call.args, this.#options),
      ),
    ];
    const { usage_metadata: usage, response_metadata: response } = message;
    if (!usage) return events;
    const tokens = {
      input: usage.input_tokens,
      output: usage.output_tokens,
      cacheRead: usage.input_token_details?.cache_read,
      cacheWrite: usage.input_token_details?.cache_creation,
    };
    const model = at(response, "model_name") ?? at(response, "model");
    return [...events, spent(message.id ?? `${this.#thread.id}:${id}`, model, tokens)];
  }
}

function result(message: ToolMessage): EventInput {
  const output = textOf(message.content) || message.content;
  return returned(message.tool_call_id, output, message.status === "error");
}

/** Whether no node is due. A checkpointer is not told, so this reads the channels that wake nodes. */
export function isFinal({ channel_values }: Checkpoint): boolean {
  return !Object.entries(channel_values).some(([channel, value]) => {
    if (channel === "__start__" || channel.startsWith("branch:to:")) return true;
    const gathers = channel === TASKS || channel.startsWith("join:");
    return gathers && [value].flat(2).some(Boolean);
  });
}
