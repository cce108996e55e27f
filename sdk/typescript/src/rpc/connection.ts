import { type ErrorKind, TurnsealError } from "../error.js";
import type { Methods } from "../protocol.js";
import type { Link } from "./link.js";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

/** For a call that waits. */
export interface WaitOptions {
  /** Ends the wait, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

interface CallOptions extends WaitOptions {
  /** Lets Node exit while the call is open. */
  isBackground?: boolean;
}

interface Answer {
  id: number | null;
  result?: unknown;
  error?: { message: string; data?: { kind?: ErrorKind; next_seq?: number } };
}

/** How long one call waits before it is made again. A proxy may drop a quiet connection. */
export const WAIT_MS = 30_000;
const MESSAGE_BYTES_MAX = 128 * 1024 * 1024;

/** JSON-RPC over a link. It keeps Node running only while a call is open. */
export class Connection {
  readonly #link: Link;
  readonly #open = new Map<number, (answer: Answer | TurnsealError) => void>();
  #lastId = 0;
  #holds = 0;
  #partialLine = "";
  /** Why no more calls can be made. */
  #ended: string | undefined;

  constructor(link: Link) {
    this.#link = link;
    link.hold(false);
    link.incoming.setEncoding("utf8").on("data", (text: string) => this.#receive(text));
    void link.ended.then((reason) => this.#end(reason));
  }

  /** A signal only shortens the call's wait: its answer may hold a lock, so it is never dropped. */
  async call<M extends Method>(method: M, params: Params<M>, options?: CallOptions) {
    return this.callWithJson(method, JSON.stringify(params), options);
  }

  /** The same, with parameters that are JSON already. */
  async callWithJson<M extends Method>(
    method: M,
    params: string,
    { signal, isBackground }: CallOptions = {},
  ): Promise<Result<M>> {
    signal?.throwIfAborted();
    if (this.#ended) throw new TurnsealError("disconnected", this.#ended);
    const id = ++this.#lastId;
    const line = Buffer.from(
      `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`,
    );
    if (line.length > MESSAGE_BYTES_MAX) {
      throw new TurnsealError("too_large", `this ${method} call is over 128 MiB`);
    }
    const cancel = () => {
      const notice = { jsonrpc: "2.0", method: "$/cancelRequest", params: { id } };
      if (!this.#ended) this.#link.outgoing.write(`${JSON.stringify(notice)}\n`);
    };
    signal?.addEventListener("abort", cancel);
    if (!isBackground) this.#hold(1);
    const answer = await new Promise<Answer | TurnsealError>((resolve) => {
      this.#open.set(id, resolve);
      this.#link.outgoing.write(line);
    });
    this.#open.delete(id);
    if (!isBackground) this.#hold(-1);
    signal?.removeEventListener("abort", cancel);

    if (answer instanceof TurnsealError) throw answer;
    if (!answer.error) return answer.result as Result<M>;
    const { message, data } = answer.error;
    throw new TurnsealError(data?.kind ?? "failed", message, { nextSeq: data?.next_seq });
  }

  /** Waits for turnseal to finish the open calls and to free the locks. */
  async close(): Promise<void> {
    this.#ended ??= "the store has been closed";
    this.#hold(1);
    this.#link.outgoing.end();
    await this.#link.ended;
  }

  #hold(change: 1 | -1): void {
    this.#holds += change;
    this.#link.hold(this.#holds > 0);
  }

  #receive(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      const answer = parse(line);
      const settle = this.#open.get(answer?.id ?? 0);
      if (answer && settle) {
        settle(answer);
      } else {
        // Some call would wait for ever.
        this.#end(`turnseal sent something that answers no call: ${line.slice(0, 200)}`);
        this.#link.outgoing.end();
      }
    }
  }

  #end(reason: string): void {
    this.#ended ??= reason;
    for (const settle of this.#open.values())
      settle(new TurnsealError("disconnected", this.#ended));
  }
}

function parse(line: string): Answer | undefined {
  try {
    return JSON.parse(line) as Answer;
  } catch {
    return undefined;
  }
}
