// One durable append. The contenders take turns, so that they meet the same disk.

import { join } from "node:path";
import { performance } from "node:perf_hooks";
import Database from "better-sqlite3";
import { Store } from "../dist/index.js";

const ROUNDS = 20;
const APPENDS = 100;
const event = { type: "text_delta", text: "A reply of about two hundred bytes. ".repeat(5) };

export async function append(folder) {
  const database = new Database(join(folder, "events.db"));
  database.pragma("journal_mode = WAL");
  database.pragma("synchronous = FULL");
  database.exec("CREATE TABLE events (session, seq, event, PRIMARY KEY (session, seq))");
  const insert = database.prepare("INSERT INTO events VALUES ('s', ?, ?)");
  let seq = 0;

  const store = await Store.open(join(folder, "store"));
  const session = store.session("appended");
  const turn = await (await store.session("written").lock()).begin("Go on.");
  const contenders = {
    sqlite: () => insert.run(seq++, JSON.stringify(event)),
    "session.append": () => session.append([event]),
    "turn.record + durable": () => (turn.record(event), turn.durable()),
  };
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, write] of Object.entries(contenders)) {
      const start = performance.now();
      for (let count = 0; count < APPENDS; count++) await write();
      times[name].push((performance.now() - start) / APPENDS);
    }
  }
  await store.close();
  database.close();

  const median = (name) => times[name].toSorted((a, b) => a - b)[ROUNDS / 2];
  return Object.keys(contenders).map((name) => {
    const ratio = median(name) / median("sqlite");
    return `durable append, ${name}: ${median(name).toFixed(3)} ms, ${ratio.toFixed(2)} x SQLite`;
  });
}
