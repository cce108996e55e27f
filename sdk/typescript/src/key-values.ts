import type { Connection } from "./rpc/connection.js";

/** The store's key-value pairs. A value is JSON as text, and comes back byte for byte. */
export class KeyValues {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async get(key: string) {
    return (await this.#connection.call("kv.get", { key })).entry ?? undefined;
  }

  async list(prefix?: string) {
    return (await this.#connection.call("kv.list", { prefix })).entries;
  }

  /** If a condition fails, the result's `version` is null, and `current` is what is there. */
  put(key: string, json: string, condition: { ifAbsent?: boolean; ifVersion?: number } = {}) {
    const { ifAbsent: if_absent, ifVersion: if_version } = condition;
    return this.#connection.call("kv.put", { key, json, if_absent, if_version });
  }

  async delete(key: string): Promise<void> {
    await this.#connection.call("kv.delete", { key });
  }
}
