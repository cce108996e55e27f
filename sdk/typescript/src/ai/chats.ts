import { generateId, type UIMessage, type UIMessageChunk, type UIMessageStreamOptions } from "ai";
import { sessionId } from "../adapters/identity.js";
import type { AdapterOptions } from "../adapters/narrative.js";
import { messageOf, unless } from "../error.js";
import type { Session } from "../session.js";
import type { Store } from "../store.js";
import type { ActiveTurn } from "../turn.js";
import { ChunkEncoder } from "./chunks.js";
import { AGENT, History, messageEvent } from "./history.js";
import { replay } from "./replay.js";
import { promptOf, StreamStory } from "./story.js";

/** The options of `toUIMessageStream`. */
export type ReplyOptions<Message extends UIMessage> = Omit<
  UIMessageStreamOptions<Message>,
  "originalMessages"
>;

interface Result<Message extends UIMessage> {
  toUIMessageStream(options: UIMessageStreamOptions<Message>): AsyncIterable<UIMessageChunk>;
}

/** Calls `streamText`, or an agent's `stream`. The signal aborts if the turn is cancelled. */
export type Generate<Message extends UIMessage> = (
  abortSignal: AbortSignal,
) => Result<Message> | PromiseLike<Result<Message>>;

/** A message store with resumable streams for the AI SDK. A chat is a session. */
export class TurnsealChats<Message extends UIMessage = UIMessage> {
  readonly #store: Store;
  readonly #options: AdapterOptions;

  constructor(store: Store, options: AdapterOptions = {}) {
    this.#store = store;
    this.#options = options;
  }

  /** The turnseal session that holds a chat. Its `cancel` stops a reply, from any process. */
  session(chat: string): Session {
    return this.#store.session(sessionId(AGENT, chat));
  }

  async load(chat: string): Promise<Message[]> {
    const { messages } = await this.session(chat).context();
    return messages.map(({ json }) => JSON.parse(json) as Message);
  }

  /** Makes these the chat's messages. Those that it drops stay in the record. */
  async save(chat: string, messages: Message[]): Promise<void> {
    const session = this.session(chat);
    for (;;) {
      const history = await History.read(session, chat);
      const events = history.changeTo(messages, this.#options);
      if (events.length === 0) return;
      const expectedSeq = history.nextSeq;
      if (await unless("conflict", session.append(events, { expectedSeq }))) return;
    }
  }

  /**
   * Saves the messages, and streams and saves the reply to them, after any earlier reply has ended.
   * The reply goes on if the stream's reader leaves.
   */
  async reply(
    chat: string,
    messages: Message[],
    generate: Generate<Message>,
    options: ReplyOptions<Message> = {},
  ): Promise<ReadableStream<UIMessageChunk>> {
    const session = this.session(chat);
    const writer = await session.lock();
    let turn: ActiveTurn;
    let history: History;
    try {
      history = await History.read(session, chat);
      const prompt = messages.at(-1)?.role === "user" ? messages.at(-1) : undefined;
      const earlier = prompt ? messages.slice(0, -1) : messages;
      const changes = history.changeTo(earlier, this.#options);
      if (changes.length > 0) await session.append(changes);
      turn = await writer.begin(prompt && promptOf(prompt));
      if (prompt) await turn.record(messageEvent(prompt));
      await turn.durable();
    } catch (error) {
      await writer.unlock();
      throw error;
    }

    let reader: ReadableStreamDefaultController<UIMessageChunk> | undefined;
    const stream = new ReadableStream<UIMessageChunk>({
      start: (controller) => void (reader = controller),
      cancel: () => (reader = undefined),
    });
    const send = (chunk: UIMessageChunk) => reader?.enqueue(chunk);
    this.#run(turn, history, generate, { ...options, originalMessages: messages }, send)
      .finally(() => writer.unlock())
      .then(
        () => reader?.close(),
        (error: unknown) => {
          if (reader) reader.error(error);
          else process.emitWarning(`The reply in ${session.id} failed: ${messageOf(error)}`);
        },
      );
    return stream;
  }

  /** The reply that is being written, by any process, from its start; or else undefined. */
  resume(chat: string): Promise<ReadableStream<UIMessageChunk> | undefined> {
    return replay(this.session(chat));
  }

  /** Erases the chat for good. */
  async delete(chat: string): Promise<void> {
    await unless("not_found", this.session(chat).forget());
  }

  async #run(
    turn: ActiveTurn,
    history: History,
    generate: Generate<Message>,
    options: UIMessageStreamOptions<Message>,
    send: (chunk: UIMessageChunk) => void,
  ): Promise<void> {
    const encoder = new ChunkEncoder();
    const story = new StreamStory(this.#options);
    let failure: { error: unknown } | undefined;
    let isAborted = false;
    try {
      const chunks = (await generate(turn.signal)).toUIMessageStream({
        generateMessageId: generateId,
        ...options,
        messageMetadata: ({ part }) => {
          if (part.type === "error") failure ??= part;
          story.see(part);
          return options.messageMetadata?.({ part });
        },
        onFinish: async (finish) => {
          await turn.record(messageEvent(finish.responseMessage));
          await options.onFinish?.(finish);
        },
      });
      for await (const chunk of chunks) {
        isAborted ||= chunk.type === "abort";
        send(chunk);
        const items = story.tell(chunk).map((event) => history.place(event));
        await turn.record(...encoder.encode(chunk), ...items);
      }
    } catch (error) {
      await turn.fail(error);
      throw error;
    }
    await (failure ? turn.fail(failure.error) : turn.end(isAborted ? "cancelled" : "completed"));
  }
}
