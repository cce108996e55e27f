// Finding a session, reading it, and links into it.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { DEMO, Home, assertAccessible, miss, press, see, turn, visit } from "./support.js";

const home = new Home();
const file = home.write(".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl", DEMO);
home.run(["import"]);
fs.rmSync(file);
home.append(
  "long",
  Array.from({ length: 400 }, (_, at) => turn(at + 1, at === 249 ? 90 : 1)).flat(),
);
home.append("helper", [
  { type: "session_info", parent: "long" },
  { type: "turn_started", prompt: "Count the files" },
]);
await home.serve();

test("a session is found by its title, and the list says what the filters hid", () =>
  visit(home.url, async (page) => {
    const list = page.getByRole("navigation", { name: "Sessions" });
    await see(list, "2 sessions and 1 subagent.");
    assert.ok(!page.url().includes("token"));
    await page.keyboard.press("/");
    await page.keyboard.type("tide");
    await see(list, "The filters hid 2 sessions,");
    await see(list, "verified");
    await see(list, "source deleted");
    await page.keyboard.press("Escape");
    assert.equal(await page.getByLabel("Find a session").inputValue(), "tide");
    await page.keyboard.press("j");
    await see(page.getByLabel("Transcript"), "all 12 tests pass");
    await see(page.getByLabel("Transcript"), "force-push");
    await assertAccessible(page);
    await press(page, "Raw");
    await see(page.getByRole("dialog"), '"parentUuid"');
    await assertAccessible(page);
  }));

test("a subagent is folded under its parent", () =>
  visit(home.url, async (page) => {
    await miss(page, "Count the files");
    await page.getByText("1 subagent", { exact: true }).click();
    await page.getByText("Count the files").click();
    await see(page, "subagent of long");
  }));

test("a link opens the run that holds its item, and survives a reload without the token", () =>
  visit(`${home.url}#/sessions/long?item=t250:c77`, async (page) => {
    for (let round = 0; round < 2; round++) {
      await see(page.locator(".target"), "make part77");
      await page.locator(".player:not([inert])").waitFor();
      const { y } = await page.locator(".target").boundingBox();
      assert.ok(y > 80 && y < 400, `it lies at ${y}`);
      await page.reload();
    }
  }));

test("scrolling passes every turn in order, while the page stays small", () =>
  visit(`${home.url}#/sessions/long?turn=t300`, async (page) => {
    await see(page, "Question 300.");
    for (const [pixels, goal] of [
      [900, 400],
      [-900, 330],
    ]) {
      for (let numbers = []; !numbers.includes(goal);) {
        await page
          .getByLabel("Transcript")
          .evaluate((node, pixels) => node.scrollBy(0, pixels), pixels);
        numbers = (await page.locator(".turn a").allTextContents()).map((text) =>
          Number(text.slice(5)),
        );
        assert.ok(
          numbers.every((number, at) => number === numbers[0] + at) && numbers.length < 50,
          `${numbers}`,
        );
      }
    }
  }));

test("a narrow screen shows the list or the session, and nothing sticks out", () =>
  visit(
    home.url,
    async (page) => {
      await page.getByText("Fix tide times").click();
      await see(page, "The tide table shows");
      await page.getByPlaceholder("Find a session").waitFor({ state: "hidden" });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
      await press(page, "Details");
      await see(page.getByLabel("Files changed"), "table.py");
      await page.getByText("← Sessions").click();
      await page.getByPlaceholder("Find a session").waitFor();
    },
    { viewport: { width: 380, height: 700 } },
  ));

test("a wrong link or a missing token says what to do", async () => {
  const expected = /status of 404/;
  await visit(
    `${home.url}#/sessions/nothing`,
    (page) => see(page, "No session matches `nothing`"),
    { expected },
  );
  await visit(`${home.url}#/sessions/long?item=gone`, (page) => see(page, "no such item"));
  await visit(home.url.split("?")[0], (page) => see(page, "Paste your token"));
});
