// Deltas a second, from the first call until the last is on disk.

import { performance } from "node:perf_hooks";
import { Store } from "../dist/index.js";

const DELTAS = 500_000;

export async function deltas(folder) {
  const store = await Store.open(folder);
  const turn = await (await store.session("s").lock()).begin("Go on.");
  const start = performance.now();
  for (let count = 0; count < DELTAS; count++) await turn.text(`word${count % 100} `);
  await turn.end();
  const seconds = (performance.now() - start) / 1000;
  await store.close();
  return [`deltas: ${Math.round(DELTAS / seconds).toLocaleString("en")} a second`];
}
