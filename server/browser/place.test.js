// The reader's place survives Back and a reload.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Home, link, see, settle, turn, visit } from "./support.js";

const home = new Home();
await home.serve();
const risky = (number) => ({
  type: "item",
  id: `r${number}`,
  kind: "command",
  tool: "sh",
  text: `git push --force origin b${number}`,
});
await home.post(
  "long",
  Array.from({ length: 60 }, (_, at) => turn(at + 1).toSpliced(2, 0, risky(at))).flat(),
);
for (let at = 0; at < 25; at++)
  await home.post(`short${at}`, [
    { type: "turn_started", prompt: `Errand ${at}.` },
    { type: "turn_ended" },
  ]);
await home.post("helper", [
  { type: "session_info", parent: "long" },
  { type: "turn_started", prompt: "Count the files" },
  { type: "turn_ended" },
]);

/** Checks that `anchor` stays where it is over `leave` and Back, and over a reload. */
async function assertKept(page, anchor, leave) {
  await settle(page);
  // A list is drawn anew as its sessions are verified.
  const top = async () => (await anchor.boundingBox())?.y ?? top();
  const y = await top();
  await leave();
  await settle(page);
  for (const step of [() => page.goBack(), () => page.reload()]) {
    await step();
    await settle(page);
    const moved = (await top()) - y;
    assert.ok(Math.abs(moved) < 3, `it moved by ${moved} at ${page.url()}`);
  }
}

test("in a transcript, with its folds", () =>
  visit(`${home.url}#/sessions/long?turn=t30`, async (page) => {
    await page.getByText("origin b30", { exact: false }).first().click();
    await page.getByLabel("Transcript").evaluate((node) => node.scrollBy(0, 130));
    await assertKept(page, page.locator("pre", { hasText: "origin b30" }), () =>
      link(page, "Commands"),
    );
  }));

test("in the list, with its subagents", () =>
  visit(home.url, async (page) => {
    await page.getByText("1 subagent", { exact: true }).click();
    await see(page, "Count the files");
    await page.locator(".list-body").evaluate((node) => node.scrollBy(0, 1000));
    await assertKept(page, page.getByText("Count the files"), () => link(page, "Audit"));
    await assertKept(page, page.getByText("Count the files").first(), () =>
      link(page, "Errand 1."),
    );
  }));

test("in the audit", () =>
  visit(`${home.url}#/audit`, async (page) => {
    const row = page.getByRole("row", { name: "origin b50" });
    await row.scrollIntoViewIfNeeded();
    await assertKept(page, row, () => row.locator("a.place").click());
  }));

test("a click on a tab is not lost while the page loads", () =>
  visit(`${home.url}#/sessions/long`, async (page) => {
    const { x, y } = await page.getByRole("link", { name: "Files" }).boundingBox();
    await page.mouse.move(x + 9, y + 9);
    await page.mouse.down();
    await page.evaluate(() => (location.hash = "#/sessions/short1"));
    await see(page.getByLabel("Transcript"), "Errand 1.");
    await page.mouse.up();
    await see(page, "No files");
  }));
