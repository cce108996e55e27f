import { base64 } from "./blob.js";
import { messageOf, TurnsealError } from "./error.js";
import type { EventInput } from "./protocol.js";
import { type Params, type Result, WAIT_MS, type WaitOptions } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";
import { Signals } from "./signals.js";

type Begun = Result<"begin">["turn"];

/** The turn that a writer is running. */
export class ActiveTurn implements AsyncDisposable {
  readonly id: string;
  readonly prompt: string;
  /** The held route that took effect with this turn. */
  readonly routeChange: Begun["route_change"];
  readonly #openLane: Lane;
  readonly #signals: Signals;
  /** The resumable requests that it waits for, and with which it outlives this host. */
  readonly #resumable: Set<string>;
  #state: "open" | "ending" | "over" = "open";

  /** @internal */
  constructor(lane: Lane, begun: Begun, requests: string[] = []) {
    this.id = begun.id;
    this.prompt = begun.prompt;
    this.routeChange = begun.route_change;
    this.#openLane = lane;
    this.#signals = new Signals(lane);
    this.#resumable = new Set(requests);
  }

  /** Aborts when someone cancels the turn, or turnseal is out of reach. */
  get signal(): AbortSignal {
    return this.#signals.cancelled;
  }

  /**
   * Records events without waiting for the disk. Awaiting is optional: the promise never rejects,
   * and only holds back a host that outruns the store. If the events cannot be stored, later
   * calls on the turn and its writer throw, until the turn is failed.
   */
  record(...events: EventInput[]): Promise<void> {
    return this.#lane.record(events);
  }

  /** {@link record}s more of the reply. */
  text(text: string): Promise<void> {
    return this.record({ type: "text_delta", text });
  }

  /** {@link record}s more of the model's reasoning. */
  reasoning(text: string): Promise<void> {
    return this.record({ type: "reasoning_delta", text });
  }

  /** Resolves once every event so far is on disk. Await it before a tool has any effect. */
  async durable(): Promise<void> {
    await this.#lane.durable();
  }

  /**
   * Stores an approval or a question, and returns the id to decide or answer it by. With
   * `resumable`, the turn outlives this host while it waits.
   */
  async request(item: Params<"request">["item"], { resumable = false } = {}): Promise<string> {
    const pending = { status: "pending" as const, ...item };
    const { request } = await this.#lane.call("request", { item: pending, resumable });
    if (resumable) this.#resumable.add(request);
    return request;
  }

  /** Waits for a request to be settled: `completed` if approved, `declined`, or `cancelled`. */
  async reply(request: string, options?: WaitOptions) {
    for (;;) {
      const { item } = await this.#lane.wait("reply", { request, wait_ms: WAIT_MS }, options);
      if (!item) continue;
      for (const id of [request, `${this.id}:${request}`]) this.#resumable.delete(id);
      return item;
    }
  }

  /** The messages that were sent into the turn, each once. With `wait`, it waits for one. */
  async steering(options: WaitOptions & { wait?: boolean } = {}): Promise<string[]> {
    this.#ensureOpen();
    return this.#signals.steering(options);
  }

  /** Says how to start an agent's program, whose output is then given to {@link feed}. */
  async plan(runner: Omit<Params<"runner.plan">, "writer">) {
    return this.#lane.call("runner.plan", runner);
  }

  /** Records more of the planned program's output. */
  async feed(output: Uint8Array | string) {
    return this.#lane.call("runner.feed", { base64: base64(output) });
  }

  /** Ends the turn as the planned program's output says. */
  async conclude() {
    return this.#endWith(this.#lane.call("runner.conclude", {}));
  }

  /** Ends the turn, durably. If any of its events were lost, it throws and leaves the turn open. */
  async end(status: NonNullable<Params<"end">["status"]> = "completed"): Promise<void> {
    await this.#endWith(this.#lane.call("end", { status }));
  }

  /** Ends the turn as failed. The error's text gives the failure its class. */
  async fail(error: unknown): Promise<void> {
    const ending = this.#lane.fail(messageOf(error));
    this.detach();
    await ending;
  }

  /** Ends an open turn as cancelled or interrupted, unless it waits for a resumable request. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.isOpen) return;
    this.detach();
    if (this.#resumable.size === 0) await this.#openLane.abandon();
  }

  /** @internal */
  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** @internal */
  detach(): void {
    this.#state = "over";
    this.#signals.stop();
  }

  async #endWith<T>(ending: Promise<T>): Promise<T> {
    this.#state = "ending";
    this.#signals.stop();
    try {
      const result = await ending;
      this.detach();
      return result;
    } catch (error) {
      if (this.#state === "ending") {
        this.#state = "open";
        this.#signals.restart();
      }
      throw error;
    }
  }

  /** Calls name the writer, so a late one would land in the next turn. */
  get #lane(): Lane {
    this.#ensureOpen();
    return this.#openLane;
  }

  #ensureOpen(): void {
    if (!this.isOpen) throw new TurnsealError("invalid", `the turn ${this.id} is over`);
  }
}
