import { TurnsealError } from "./error.js";
import { KeyValues } from "./key-values.js";
import { PROTOCOL } from "./protocol.js";
import { startChild } from "./rpc/child.js";
import { Connection, type Params } from "./rpc/connection.js";
import type { Lane } from "./rpc/lane.js";
import type { Link } from "./rpc/link.js";
import { packagedProgram } from "./rpc/program.js";
import { type ConnectOptions, upgrade } from "./rpc/upgrade.js";
import { Session } from "./session.js";

/** How to start turnseal. */
export interface OpenOptions {
  /** The program. By default it is `$TURNSEAL_BIN`, else this package's, else the `PATH`'s. */
  binary?: string;
  /** Its environment, by default this process's. */
  env?: NodeJS.ProcessEnv;
}

/** A connection to a store of sessions. Its locks are freed when it closes, or the process dies. */
export class Store implements AsyncDisposable {
  /** The version of turnseal that answers. */
  readonly version: string;
  readonly kv: KeyValues;
  readonly #connection: Connection;
  readonly #lanes = new Set<Lane>();

  private constructor(connection: Connection, version: string) {
    this.#connection = connection;
    this.version = version;
    this.kv = new KeyValues(connection);
  }

  /** Starts turnseal on a store, by default the one that the `turnseal` command uses. */
  static async open(location?: string, { binary, env }: OpenOptions = {}): Promise<Store> {
    const program =
      binary ?? ((env ?? process.env).TURNSEAL_BIN || packagedProgram() || "turnseal");
    return Store.#greet(startChild(program, location, env));
  }

  /** Connects to `turnseal serve`. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Store> {
    return Store.#greet(await upgrade(url, options));
  }

  static async #greet(link: Link): Promise<Store> {
    const connection = new Connection(link);
    try {
      const { protocol, version } = await connection.call("hello", {});
      if (protocol === PROTOCOL) return new Store(connection, version);
      const message = `turnseal ${version} speaks protocol ${protocol}, and this package ${PROTOCOL}`;
      throw new TurnsealError("failed", message);
    } catch (error) {
      link.outgoing.end();
      throw error;
    }
  }

  /** The session with this id. Its first write creates it. */
  session(id: string): Session {
    return new Session(this.#connection, this.#lanes, id);
  }

  /** The sessions that have all of these tags and values, newest first. */
  async list(filter: Params<"list"> = {}) {
    return (await this.#connection.call("list", filter)).sessions;
  }

  /** Stores what its writers have recorded, gives up every wait and setup, and disconnects. */
  async close(): Promise<void> {
    const drained = await Promise.allSettled([...this.#lanes].map((lane) => lane.close()));
    await this.#connection.close();
    for (const result of drained) if (result.status === "rejected") throw result.reason;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
