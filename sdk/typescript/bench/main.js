// Runs the benchmarks that the arguments name, or all of them.

import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { append } from "./append.js";
import { deltas } from "./deltas.js";
import { langgraph } from "./langgraph.js";

const benchmarks = { append, deltas, langgraph };
const chosen = process.argv.slice(2);
for (const name of chosen.length > 0 ? chosen : Object.keys(benchmarks)) {
  const lines = await benchmarks[name](mkdtempSync(join(tmpdir(), `${name}-`)));
  process.stdout.write(`${lines.join("\n")}\n`);
}
