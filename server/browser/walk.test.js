// Random walks through the pages: a reload changes nothing, and the figures are those of the CLI.
// WALK_SEED and WALK_STEPS choose another walk.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DEMO, Home, settle, turn, visit } from "./support.js";

const [SEED, STEPS] = [Number(process.env.WALK_SEED ?? 1), Number(process.env.WALK_STEPS ?? 14)];
const FILTERS = ["", "agent=claude", "model=gpt", "project=tides", "until=2026-06-01"];

const home = new Home();
for (const text of [DEMO, DEMO.replace("git push --force origin main", "git status")]) {
  home.write(".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl", text);
  home.run(["import"]);
}
for (const [at, model] of ["gpt-5", "gpt-5-mini", "claude-sonnet-4-6"].entries()) {
  const spend = { type: "usage", model, input: 70_000 * (at + 1), output: 900 };
  const risky = { type: "item", id: "r", kind: "command", text: "sudo make install" };
  home.append(`host${at}`, [
    { type: "session_info", cwd: `/work/p${at}` },
    ...Array.from({ length: 12 }, (_, n) =>
      turn(n + 1, 1 + (n % 7)).toSpliced(1, 0, spend, risky),
    ).flat(),
  ]);
}
await home.serve();

let state = SEED;
const below = (bound) => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) >>> 8) % bound;

/** What is on the screen, and where. Badges of verification come when they come. */
const viewOf = (page) =>
  page.evaluate(() => {
    const nodes = document.querySelectorAll(
      ":is(.column > .block, .row .name, tr, .card, .chip, .player .place, .moment section, dialog h2)",
    );
    const seen = [...nodes]
      .map((node) => [node, node.getBoundingClientRect()])
      .filter(([, box]) => box.height > 0 && box.bottom > 130 && box.top < innerHeight - 130);
    return seen.map(([node, box]) => ({ text: node.textContent.slice(0, 2000), y: box.top }));
  });

async function step(page) {
  const any = async (selector) => {
    const all = page.locator(selector).filter({ visible: true });
    const count = await all.count();
    return count > 0 ? all.nth(below(count)) : undefined;
  };
  if (await page.getByRole("dialog").count()) return page.keyboard.press("Escape");
  const moves = [
    async () => (await any("main a[href]"))?.click(),
    async () => (await any("a.place, a.row, .ranking a"))?.click(),
    async () => (await any(".transcript summary"))?.click(),
    async () =>
      (await any(".transcript, .query"))?.evaluate(
        (node, pixels) => node.scrollBy(0, pixels),
        below(900),
      ),
    async () => (await any("[type=range]"))?.fill(`${below(8)}`),
    () =>
      page.evaluate(
        (url) => (location.hash = url),
        `#/${["sessions", "commands", "audit", "usage", "files"][below(5)]}?${FILTERS[below(FILTERS.length)]}`,
      ),
    () =>
      page
        .evaluate(() => globalThis.navigation?.canGoBack && history.back())
        .catch(() => undefined),
  ];
  const before = page.url();
  await moves[below(moves.length)]();
  await settle(page);
  if (page.url() === before) await step(page);
}

async function assertFigures(page) {
  const [, view, id, query] = new URL(page.url()).hash.match(/^#\/(\w+)\/?([^?]*)\??(.*)/);
  const params = new URLSearchParams(query);
  const flags = ["agent", "model", "project", "until"]
    .filter((name) => params.has(name))
    .flatMap((name) => [`--${name}`, params.get(name)]);
  const assertCost = async (scope, rows) => {
    const shown = (await scope.count()) ? (await scope.first().textContent()).slice(1) : 0;
    assert.ok(
      Math.abs(shown - rows.reduce((sum, row) => sum + row.cost, 0)) <= 0.005001,
      `${shown} at ${page.url()}`,
    );
  };
  const assertCount = async (rows) =>
    assert.equal(
      parseInt(await page.locator(".tally-line[role=status]").textContent()),
      rows.length,
      page.url(),
    );
  if (view === "commands") await assertCount(home.rows("commands", ...flags));
  if (view === "audit")
    await assertCount(
      home
        .rows("audit", "--no-import", ...flags)
        .filter(({ rule }) => rule === (params.get("rule") ?? rule)),
    );
  if (view === "sessions") await assertCount(home.rows("list", ...flags));
  if (view === "sessions" && id && !params.has("at"))
    await assertCost(page.locator(".moment p.figure"), home.rows("usage", id));
  if (view === "usage") {
    const within = [...params].filter(([name]) => name.startsWith("in-"));
    const by = ["session", ...within.map(([name]) => name.slice(3))].join();
    await assertCost(
      page.locator(".card p.figure"),
      home
        .rows("usage", "--by", by, ...flags)
        .filter(({ keys }) => within.every(([, key], at) => keys[at + 1] === key)),
    );
  }
}

test(`a walk from seed ${SEED}`, { timeout: STEPS * 20_000 }, () =>
  visit(`${home.url}#/sessions/host0`, async (page) => {
    await settle(page);
    for (let count = 0; count < STEPS; count++) {
      await step(page);
      const before = await viewOf(page);
      await page.reload();
      await settle(page);
      const after = await viewOf(page);
      assert.deepEqual(
        after.map(({ text }) => text),
        before.map(({ text }) => text),
        page.url(),
      );
      assert.ok(
        after.every(({ y }, at) => Math.abs(y - before[at].y) < 3),
        page.url(),
      );
      await assertFigures(page);
    }
  }),
);
