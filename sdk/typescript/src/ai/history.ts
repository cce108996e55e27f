import type { UIMessage } from "ai";
import { identity } from "../adapters/identity.js";
import type { AdapterOptions } from "../adapters/narrative.js";
import { unless } from "../error.js";
import type { EventInput } from "../protocol.js";
import type { Session } from "../session.js";
import { newResults, tellMessage } from "./story.js";

export const AGENT = "ai-sdk";
/** How many turns back a call is looked for when its result comes late. */
const TURNS_SEARCHED = 8;

export function messageEvent(message: UIMessage): EventInput {
  return { type: "message", id: message.id || undefined, json: JSON.stringify(message) };
}

/** What a chat has stored: its messages, and the turn of each recent call. */
export class History {
  readonly nextSeq: number;
  readonly #chat: string;
  readonly #messages: UIMessage[];
  readonly #turns: Map<string, string>;

  private constructor(
    chat: string,
    messages: UIMessage[],
    turns: Map<string, string>,
    nextSeq: number,
  ) {
    this.#chat = chat;
    this.#messages = messages;
    this.#turns = turns;
    this.nextSeq = nextSeq;
  }

  static async read(session: Session, chat: string): Promise<History> {
    const { messages, next_seq } = await session.context();
    const page = await unless("not_found", session.page({ limit: TURNS_SEARCHED }));
    const calls = page?.turns.flatMap(({ id: turn, items }) =>
      items.filter(({ tool }) => tool).map(({ id }) => [id.slice(turn.length + 1), turn] as const),
    );
    const stored = messages.map(({ json }) => JSON.parse(json) as UIMessage);
    return new History(chat, stored, new Map(calls), next_seq);
  }

  /** The events that make the context hold these messages, and tell what is new in them. */
  changeTo(messages: UIMessage[], options: AdapterOptions): EventInput[] {
    const stored = this.#messages;
    const known = new Map(stored.map((message) => [message.id, message]));
    const parting = stored.findIndex(({ id }, index) => !id || id !== messages[index]?.id);
    const keep = parting < 0 ? stored.length : parting;
    const events = stored.length === 0 ? identity(AGENT, this.#chat) : [];
    if (parting >= 0) events.push({ type: "context_truncated", keep });
    for (const [index, message] of messages.entries()) {
      const old = message.id ? known.get(message.id) : stored[index];
      if (index < keep && JSON.stringify(message) === JSON.stringify(old)) continue;
      const story = old
        ? newResults(old, message).map((result) => this.place(result))
        : tellMessage(message, options);
      // The message lies within its turn, so that the context as that turn left it has it.
      const ending = story.at(-1)?.type === "turn_ended" ? story.splice(-1) : [];
      events.push(...story, messageEvent(message), ...ending);
    }
    return events;
  }

  /** Puts a result in the turn of its call, which can be an earlier one. */
  place(event: EventInput): EventInput {
    if (event.type === "item") this.#turns.delete(event.id);
    return event.type === "item_updated" ? { ...event, turn: this.#turns.get(event.id) } : event;
  }
}
