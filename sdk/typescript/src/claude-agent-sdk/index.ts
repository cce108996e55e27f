import type { SessionKey, SessionStore, SessionStoreEntry } from "@anthropic-ai/claude-agent-sdk";
import { sessionId } from "../adapters/identity.js";
import { Recent } from "../adapters/recent.js";
import { unless } from "../error.js";
import type { Store } from "../store.js";

const AGENT = "claude-code";
const PROJECT = `${AGENT}.project`;
const ID = `${AGENT}.id`;
const SUBPATH = `${AGENT}.subpath`;

/** The uuids in a transcript, as of a number of records. */
interface Known {
  uuids: Set<string | undefined>;
  records?: number;
}

/** A `sessionStore` for the Claude Agent SDK. Each subagent's transcript is a session of its own. */
export class TurnsealSessionStore implements SessionStore {
  readonly #store: Store;
  readonly #known = new Recent<Known>(() => ({ uuids: new Set() }));

  constructor(store: Store) {
    this.#store = store;
  }

  /** The turnseal session that holds a transcript. */
  session({ projectKey, sessionId: id, subpath }: SessionKey) {
    return this.#store.session(sessionId(AGENT, id, projectKey, ...(subpath ? [subpath] : [])));
  }

  /** Leaves out entries whose `uuid` it has, so retries and repeated imports add nothing. */
  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const session = this.session(key);
    await this.#known.use(session.id, async (known) => {
      const summary = await unless("not_found", session.summary());
      if (!summary?.metadata?.[ID]) {
        const values = {
          [PROJECT]: key.projectKey,
          [ID]: key.sessionId,
          [SUBPATH]: key.subpath ?? null,
        };
        await session.append([{ type: "metadata", values }]);
      }
      if (!summary || summary.records !== known.records) {
        known.uuids = new Set((await this.load(key))?.map(({ uuid }) => uuid));
      }
      known.records = undefined;
      const lines = entries
        .filter(({ uuid }) => !uuid || (!known.uuids.has(uuid) && known.uuids.add(uuid)))
        .map((entry) => JSON.stringify(entry));
      if (lines.length === 0) return;
      const { next_seq } = await session.appendTranscript({
        agent: AGENT,
        lines,
        native_id: key.subpath ? key.subpath.split("/").at(-1) : key.sessionId,
        parent: key.subpath ? this.session({ ...key, subpath: undefined }).id : undefined,
      });
      known.records = next_seq;
    });
  }

  async load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    const lines = await this.session(key).readTranscript();
    return lines.length > 0 ? lines.map((line) => JSON.parse(line) as SessionStoreEntry) : null;
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    const sessions = await this.#store.list({ metadata: { [PROJECT]: projectKey } });
    return sessions.flatMap(({ metadata, updated_at }) => {
      const id = metadata?.[SUBPATH] ? undefined : metadata?.[ID];
      return id === undefined ? [] : [{ sessionId: id, mtime: Date.parse(updated_at) }];
    });
  }

  async listSubkeys(key: Omit<SessionKey, "subpath">): Promise<string[]> {
    const metadata = { [PROJECT]: key.projectKey, [ID]: key.sessionId };
    const sessions = await this.#store.list({ metadata });
    return sessions.flatMap(({ metadata }) => metadata?.[SUBPATH] ?? []);
  }

  /** Erases a transcript for good, and with a main one those of its subagents. */
  async delete(key: SessionKey): Promise<void> {
    const subpaths = key.subpath ? [] : await this.listSubkeys(key);
    for (const subpath of [...subpaths, key.subpath]) {
      const session = this.session({ ...key, subpath });
      await this.#known.use(session.id, () => unless("not_found", session.forget()));
    }
  }
}
