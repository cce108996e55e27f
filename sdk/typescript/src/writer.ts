import { type BlobOptions, blobParams } from "./blob.js";
import type { EventInput } from "./protocol.js";
import { type Params, type Result, WAIT_MS, type WaitOptions } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";
import { ActiveTurn } from "./turn.js";

type Interrupted = NonNullable<Result<"lock">["interrupted"]>;

/** The holder of a session's lock. Its calls take effect in the order in which they are made. */
export class Writer implements AsyncDisposable {
  /** The turn that a crash of the last writer cut short. */
  readonly interrupted: Interrupted | undefined;
  readonly #lane: Lane;
  readonly #onUnlock: () => void;
  #turn: ActiveTurn | undefined;
  #unlocking: Promise<unknown> | undefined;

  /** @internal */
  constructor(lane: Lane, interrupted: Interrupted | undefined, onUnlock: () => void) {
    this.#lane = lane;
    this.interrupted = interrupted;
    this.#onUnlock = onUnlock;
  }

  async begin(prompt?: string): Promise<ActiveTurn> {
    const { turn } = await this.#lane.call("begin", { prompt });
    return (this.#turn = new ActiveTurn(this.#lane, turn));
  }

  /** Begins the next queued turn, if there is one. */
  async beginNext(): Promise<ActiveTurn | undefined> {
    const { turn } = await this.#lane.call("begin_next", {});
    return turn ? (this.#turn = new ActiveTurn(this.#lane, turn)) : undefined;
  }

  /**
   * Begins each queued turn, and disposes of it when the loop moves on. With `follow`, it waits for
   * more. An abort never loses a prompt.
   */
  async *turns(options: WaitOptions & { follow?: boolean } = {}): AsyncGenerator<ActiveTurn, void> {
    for (;;) {
      options.signal?.throwIfAborted();
      await using turn = await this.beginNext();
      if (turn) yield turn;
      else if (options.follow)
        await this.#lane.wait("wait_for_prompt", { wait_ms: WAIT_MS }, options);
      else return;
    }
  }

  /** Takes up the turn that waited for resumable requests when its host stopped. */
  async resume() {
    const { turn, requests } = await this.#lane.call("resume", {});
    if (!turn) return undefined;
    return { turn: (this.#turn = new ActiveTurn(this.#lane, turn, true)), requests };
  }

  /** Like {@link ActiveTurn.record}, for events between turns. */
  record(...events: EventInput[]): Promise<void> {
    return this.#lane.record(events);
  }

  /** Resolves once every event so far is on disk. */
  durable(): Promise<void> {
    return this.#lane.durable();
  }

  /** Stores an attachment, and returns its digest. */
  async attach(content: Uint8Array | string, options?: BlobOptions): Promise<string> {
    return (await this.#lane.call("attach", blobParams(content, options))).digest;
  }

  /** Undoes that turn and later ones, and with snapshots their files. */
  async rewind(turn: string): Promise<void> {
    await this.#lane.call("rewind", { turn });
  }

  /** Checks out the repositories under `folder`, and runs the setup commands that are not done. */
  prepare(folder: string, workspace: Params<"prepare">["workspace"]) {
    return this.#lane.call("prepare", { folder, workspace });
  }

  /** Runs the teardown commands, and leaves the checkouts. */
  async tearDown(folder: string): Promise<void> {
    await this.#lane.call("tear_down", { folder });
  }

  /** From now on, each turn records this git working tree as it begins and ends. */
  async keepSnapshots(folder: string): Promise<void> {
    await this.#lane.call("keep_snapshots", { folder });
  }

  /** Makes a new working tree in `folder` with the files of the session's last snapshot. */
  async checkOutSnapshot(repository: string, folder: string): Promise<void> {
    await this.#lane.call("check_out_snapshot", { repository, folder });
  }

  /** Frees the lock, once every event is durable. */
  async unlock(): Promise<void> {
    if (this.#unlocking) return void (await this.#unlocking.catch(() => undefined));
    this.#turn?.detach();
    await (this.#unlocking = this.#lane.callAnyway("unlock", {}).finally(this.#onUnlock));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.unlock();
  }
}
