import { isDeepStrictEqual } from "node:util";
import { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointTuple,
  compareWritesSortKeys,
  ERROR,
  getCheckpointId,
  maxChannelVersion,
  type PendingWrite,
  type SerializerProtocol,
  TASKS,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { fingerprint, sessionId } from "../adapters/identity.js";
import { type AdapterOptions, at, failed } from "../adapters/narrative.js";
import { Recent } from "../adapters/recent.js";
import type { Store } from "../store.js";
import { Codec } from "./codec.js";
import { isFinal, Story } from "./story.js";
import { AGENT, checkpointEvent, type Saved, Thread, type Write, writesEvent } from "./thread.js";
import { type Edit, editOf, itemsOf, type Piece, sharedStart } from "./values.js";

/** A LangGraph checkpointer. A thread is a session, and a step stores what it adds to a list. */
export class TurnsealSaver extends BaseCheckpointSaver {
  readonly #store: Store;
  readonly #options: AdapterOptions;
  readonly #codec = new Codec(this.serde);
  readonly #threads = new Recent((id) => new Thread(id, this.session(id)));

  constructor(store: Store, options: AdapterOptions & { serde?: SerializerProtocol } = {}) {
    super(options.serde);
    this.#store = store;
    this.#options = options;
  }

  /** The turnseal session that holds a thread. */
  session(threadId: string) {
    return this.#store.session(sessionId(AGENT, threadId));
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const { threadId, ns = "", id } = placeOf(config);
    if (threadId === undefined) return undefined;
    const thread = await this.#current(threadId);
    const saved = id ? thread.find(ns, id) : thread.checkpoints(ns)[0];
    return saved && this.#tuple(thread, saved);
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}) {
    const { threadId, ns, id } = placeOf(config);
    const before = options.before && placeOf(options.before).id;
    const filter = Object.entries<unknown>(options.filter ?? {});
    let left = options.limit ?? Infinity;
    for (const each of threadId === undefined ? await this.#threadIds() : [threadId]) {
      const thread = await this.#current(each);
      for (const saved of thread.checkpoints(ns)) {
        if (left <= 0) return;
        if ((id && saved.id !== id) || (before && saved.id >= before)) continue;
        const metadata = await this.#codec.decode(saved.metadata);
        if (!filter.every(([key, value]) => isDeepStrictEqual(at(metadata, key), value))) continue;
        left -= 1;
        yield await this.#tuple(thread, saved);
      }
    }
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { threadId, ns = "", id: parentId } = placeOf(config);
    if (threadId === undefined) throw new Error("A checkpoint needs a `thread_id`.");
    const { id, channel_values } = checkpoint;
    const pieces = new Map<string, Piece | Piece[]>();
    for (const [name, value] of Object.entries(channel_values)) {
      pieces.set(name, await this.#codec.encodeChannel(value));
    }
    const head = {
      checkpoint: await this.#codec.encode({ ...checkpoint, channel_values: {} }),
      metadata: await this.#codec.encode(metadata),
    };
    const decide = async (thread: Thread) => {
      const parent = thread.find(ns, parentId);
      const story = new Story(thread, ns, this.#options);
      const channels: [string, Edit][] = [];
      for (const [name, next] of pieces) {
        // A value that is not new, and has no history, was never written. A fork copies such values.
        if (!parent && !(name in newVersions) && metadata.source !== "fork") continue;
        const old = parent?.values.get(name);
        channels.push([name, editOf(next, old)]);
        if (!Array.isArray(next)) continue;
        tellList(story, channel_values[name] as unknown[], next, sharedStart(itemsOf(old), next));
      }
      // A delta channel has no value in a checkpoint, only writes.
      for (const { channel, value } of sorted(thread.writes(ns, parentId))) {
        if (!(channel in newVersions) || pieces.has(channel)) continue;
        for (const item of [await this.#codec.decode(value)].flat()) {
          if (BaseMessage.isInstance(item) && item.id) story.tell(item.id, item);
        }
      }
      // A task's writes can arrive before the checkpoint that it ran from.
      await this.#tellFailure(story, thread.writes(ns, id));
      if (isFinal(checkpoint)) story.end({ type: "turn_ended" });
      const record = { ns, id, parent: parentId, ...head, channels, told: [...story.told] };
      return [checkpointEvent(record), ...story.events];
    };
    await this.#threads.use(threadId, (thread) => thread.append(() => decide(thread)));
    return configOf(threadId, ns, id);
  }

  async putWrites(config: RunnableConfig, pending: PendingWrite[], task: string, path = "") {
    const { threadId, ns = "", id } = placeOf(config);
    if (threadId === undefined || !id) {
      throw new Error("Writes need a `thread_id` and a `checkpoint_id`.");
    }
    const encoding = Promise.all(
      pending.map(async ([channel, value], position) => {
        const index = Object.hasOwn(WRITES_IDX_MAP, channel) ? WRITES_IDX_MAP[channel]! : position;
        return { task, path, index, channel, value: await this.#codec.encode(value) };
      }),
    );
    const decide = async (thread: Thread) => {
      const writes = await encoding;
      const story = new Story(thread, ns, this.#options);
      if (thread.find(ns, id)) await this.#tellFailure(story, writes);
      return [writesEvent({ ns, id, writes }), ...story.events];
    };
    const storing = this.#threads.use(threadId, (thread) => thread.append(() => decide(thread)));
    await Promise.all([encoding, storing]);
  }

  /** Erases the thread for good. */
  async deleteThread(threadId: string): Promise<void> {
    await this.#threads.use(String(threadId), (thread) => thread.erase());
  }

  #current(threadId: string): Promise<Thread> {
    return this.#threads.use(threadId, (thread) => thread.catchUp().then(() => thread));
  }

  async #threadIds(): Promise<string[]> {
    const sessions = await this.#store.list({ agent: AGENT });
    return sessions.flatMap(({ metadata }) => metadata?.[`${AGENT}.id`] ?? []);
  }

  async #tellFailure(story: Story, writes: Write[]): Promise<void> {
    const write = writes.find(({ channel }) => channel === ERROR);
    if (write) story.end(failed(String(at(await this.#codec.decode(write.value), "message"))));
  }

  async #tuple(thread: Thread, { ns, id, parent, ...saved }: Saved): Promise<CheckpointTuple> {
    const codec = this.#codec;
    const checkpoint = (await codec.decode(saved.checkpoint)) as Checkpoint;
    for (const [name, value] of saved.values) {
      checkpoint.channel_values[name] = await codec.decodeChannel(value);
    }
    if (checkpoint.v < 4 && parent) {
      // Before version 4, the tasks that a step sent were only among its parent's writes.
      const sends = sorted(thread.writes(ns, parent)).filter(({ channel }) => channel === TASKS);
      const versions = Object.values(checkpoint.channel_versions);
      checkpoint.channel_values[TASKS] = await Promise.all(sends.map((w) => codec.decode(w.value)));
      checkpoint.channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : 1;
    }
    const writes = sorted(thread.writes(ns, id));
    return {
      config: configOf(thread.id, ns, id),
      checkpoint,
      metadata: (await codec.decode(saved.metadata)) as CheckpointMetadata,
      parentConfig: parent ? configOf(thread.id, ns, parent) : undefined,
      pendingWrites: await Promise.all(
        writes.map(async ({ task, channel, value }) => [task, channel, await codec.decode(value)]),
      ),
    };
  }
}

/** Tells the messages from `start` on. One without an id is known by its content and its repeats. */
function tellList(story: Story, items: unknown[], pieces: Piece[], start: number): void {
  for (const [offset, piece] of pieces.slice(start).entries()) {
    const item = items[start + offset];
    if (!BaseMessage.isInstance(item)) continue;
    const repeats = () => pieces.slice(0, start + offset).filter((other) => other === piece).length;
    story.tell(item.id ?? fingerprint([piece, repeats()]), item);
  }
}

function sorted(writes: Write[]): Write[] {
  return writes.sort((a, b) =>
    compareWritesSortKeys([a.path, a.task, a.index], [b.path, b.task, b.index]),
  );
}

function placeOf(config: RunnableConfig) {
  const place = config.configurable as { thread_id?: string | number; checkpoint_ns?: string };
  return {
    threadId: place?.thread_id?.toString(),
    ns: place?.checkpoint_ns,
    id: getCheckpointId(config) || undefined,
  };
}

function configOf(thread_id: string, checkpoint_ns: string, checkpoint_id: string): RunnableConfig {
  return { configurable: { thread_id, checkpoint_ns, checkpoint_id } };
}
