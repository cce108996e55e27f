import { type BlobOptions, blobParams } from "./blob.js";
import { TurnsealError } from "./error.js";
import type { EventInput } from "./protocol.js";
import { type Params, type Result, WAIT_MS, type WaitOptions } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";
import { ActiveTurn } from "./turn.js";

type Interrupted = NonNullable<Result<"lock">["interrupted"]>;
type Starting = "begin" | "begin_next" | "resume";

/**
 * The holder of a session's lock. It runs one turn at a time, and its calls take effect in the order
 * in which they are made.
 */
export class Writer implements AsyncDisposable {
  /** The turn that a crash of the last writer cut short. */
  readonly interrupted: Interrupted | undefined;
  readonly #lane: Lane;
  readonly #onUnlock: () => void;
  #turn: ActiveTurn | undefined;
  #isStarting = false;
  #unlocking: Promise<unknown> | undefined;

  /** @internal */
  constructor(lane: Lane, interrupted: Interrupted | undefined, onUnlock: () => void) {
    this.#lane = lane;
    this.interrupted = interrupted;
    this.#onUnlock = onUnlock;
  }

  async begin(prompt?: string): Promise<ActiveTurn> {
    return (await this.#start("begin", { prompt })).turn!;
  }

  /** Begins the next queued turn, if there is one. */
  async beginNext(): Promise<ActiveTurn | undefined> {
    return (await this.#start("begin_next")).turn;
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
    const { turn, requests } = await this.#start("resume");
    return turn && { turn, requests };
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

  /**
   * Checks out the repositories under `folder`, and runs the setup commands that are not done. The
   * signal kills them, and so does closing the store.
   */
  prepare(folder: string, workspace: Params<"prepare">["workspace"], options?: WaitOptions) {
    return this.#lane.run("prepare", { folder, workspace }, options);
  }

  /** Runs the teardown commands, and leaves the checkouts. It is stopped as {@link prepare} is. */
  async tearDown(folder: string, options?: WaitOptions): Promise<void> {
    await this.#lane.run("tear_down", { folder }, options);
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
    await (this.#unlocking = this.#lane.unlock().finally(this.#onUnlock));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.unlock();
  }

  async #start(method: Starting, params: { prompt?: string } = {}) {
    if (this.#isStarting || this.#turn?.isOpen) {
      throw new TurnsealError("invalid", "this writer's last turn has not ended");
    }
    this.#isStarting = true;
    try {
      const result = await this.#lane.call(method, params);
      const requests = "requests" in result ? result.requests : [];
      if (!result.turn) return { turn: undefined, requests };
      this.#turn?.detach();
      return { turn: (this.#turn = new ActiveTurn(this.#lane, result.turn, requests)), requests };
    } finally {
      this.#isStarting = false;
    }
  }
}
