import {
  type AgentInputItem,
  getCurrentSpan,
  type RunContext,
  type RunContextAwareSession,
} from "@openai/agents";
import { type AdapterOptions, at, spent, textOf } from "../adapters/narrative.js";
import { unless } from "../error.js";
import type { EventInput } from "../protocol.js";
import type { Session } from "../session.js";
import type { Store } from "../store.js";
import { sessionOf, spans, write } from "./run.js";
import { isPrompt, tellRest, tellTurns } from "./story.js";

/** How many of a context's requests have had their usage recorded. */
const reported = new WeakMap<RunContext, number>();

/** A `Session` for the OpenAI Agents SDK. */
export class TurnsealSession implements RunContextAwareSession {
  readonly acceptsRunContext = true;
  /** The turnseal session that holds it. Its `forget` erases the conversation for good. */
  readonly session: Session;
  readonly #store: Store;
  readonly #id: string;
  readonly #options: AdapterOptions;
  /** What has left the context since items were last added. */
  #removed: AgentInputItem[] = [];

  constructor(store: Store, id: string, options: AdapterOptions = {}) {
    this.session = sessionOf(store, id);
    this.#store = store;
    this.#id = id;
    this.#options = options;
  }

  getSessionId(): Promise<string> {
    return Promise.resolve(this.#id);
  }

  async getItems(limit = Infinity): Promise<AgentInputItem[]> {
    const { messages } = await this.session.context();
    return messages.slice(Math.max(0, messages.length - limit)).map(itemOf);
  }

  async addItems(items: AgentInputItem[], context?: RunContext): Promise<void> {
    if (items.length === 0) return;
    const messages = items.map((item): EventInput => ({ type: "message", json: jsonOf(item) }));
    const fresh = this.#withoutRestored(items);
    const { run, isNested } = spans.get(getCurrentSpan()?.spanId ?? "") ?? {};
    let events: EventInput[] = messages;
    if (!run) {
      const story = tellTurns(fresh, this.#options);
      const usage = context ? await this.#usage(context, story.turn) : [];
      const ending: EventInput[] = story.isOver ? [{ type: "turn_ended" }] : [];
      events = [...story.events, ...messages, ...usage, ...ending];
    } else if (!isNested) {
      return run.tellWith(tellRest(fresh, run, this.#options), this.#store, this.#id, messages);
    }
    await write(this.#store, this.#id, events);
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    return (await this.#truncate((length) => length - 1))[0];
  }

  /** Empties the model's context. The record of what happened stays. */
  async clearSession(): Promise<void> {
    await this.#truncate(() => 0);
  }

  async #truncate(kept: (length: number) => number): Promise<AgentInputItem[]> {
    for (;;) {
      const { messages, next_seq } = await this.session.context();
      if (messages.length === 0) return [];
      const keep = kept(messages.length);
      const events: EventInput[] = [{ type: "context_truncated", keep }];
      if (await unless("conflict", this.session.append(events, { expectedSeq: next_seq }))) {
        const removed = messages.slice(keep).map(itemOf);
        this.#removed = [...removed, ...this.#removed];
        return removed;
      }
    }
  }

  /** Trimming and compaction clear a session and add items back, which did not happen again. */
  #withoutRestored(items: AgentInputItem[]): AgentInputItem[] {
    const keyOf = (item: AgentInputItem) =>
      isPrompt(item) ? `user ${textOf(at(item, "content"))}` : jsonOf(item);
    const removed = new Set(this.#removed.splice(0).map(keyOf));
    if (removed.size === 0) return items;
    const isRewrite = items.some(
      (item) => item.type === "compaction" || (!isPrompt(item) && removed.has(keyOf(item))),
    );
    return isRewrite ? items.filter((item) => !removed.has(keyOf(item))) : items;
  }

  /** A run that resumes in another process brings its old requests, which get their old ids. */
  async #usage(context: RunContext, newTurn: string | undefined): Promise<EventInput[]> {
    const requests = context.usage.requestUsageEntries ?? [];
    const start = reported.get(context) ?? 0;
    if (start >= requests.length) return [];
    reported.set(context, requests.length);
    const turn = newTurn ?? (await unless("not_found", this.session.state()))?.turn?.id;
    return requests.slice(start).map(({ inputTokens, outputTokens, inputTokensDetails }, offset) =>
      spent(`${turn ?? this.session.id}:${start + offset}`, undefined, {
        input: inputTokens,
        output: outputTokens,
        cacheRead: inputTokensDetails.cached_tokens ?? inputTokensDetails.cached_input_tokens,
        cacheWrite: inputTokensDetails.cache_write_tokens,
      }),
    );
  }
}

const BYTES = "turnseal.bytes";

/** A tool's image or file can be bytes, which plain JSON would turn into an object. */
function jsonOf(item: AgentInputItem): string {
  return JSON.stringify(item, function (this: Record<string, unknown>, key, value: unknown) {
    const raw = this[key];
    return raw instanceof Uint8Array ? { [BYTES]: Buffer.from(raw).toString("base64") } : value;
  });
}

function itemOf({ json }: { json: string }): AgentInputItem {
  const revive = (_: string, value: unknown) => {
    const bytes = at(value, BYTES);
    return typeof bytes === "string" ? new Uint8Array(Buffer.from(bytes, "base64")) : value;
  };
  return JSON.parse(json, json.includes(BYTES) ? revive : undefined) as AgentInputItem;
}
