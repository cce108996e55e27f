// The views across sessions.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DEMO, Home, assertAccessible, miss, see, visit } from "./support.js";

const home = new Home();
home.write(
  ".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl",
  DEMO.replaceAll("/home/dev", home.folder),
);
home.write(
  "tides/table.py",
  'def clock(minutes):\n    hour, minute = divmod(minutes % (24 * 60), 60)\n    return f"{hour:02}:{minute:02}"\n',
);
home.run(["import"]);
const usage = { type: "usage", model: "house-model", input: 5000 };
home.append("greeting", [{ type: "turn_started", prompt: "Grüße, 你好世界" }, usage]);
await home.serve();

test("search marks the match, and leads to its item", () =>
  visit(home.url, async (page) => {
    await see(page, "2 sessions.");
    await page.keyboard.press("Control+k");
    await page.getByLabel("Search prompts").fill("好世");
    await see(page.locator("mark"), /^好世$/);
    await page.getByLabel("Search prompts").fill("TEST_AFTER_mid");
    await see(page.locator("mark"), /^test_after_mid$/);
    await assertAccessible(page);
    await page.getByText("Fix tide times").click();
    await see(page.locator(".target"), "1 failed, 11 passed");
    await page.goBack();
    await page.getByLabel("Match case").check();
    await see(page, "Nothing matches");
  }));

test("commands and findings are narrowed, and the filters go along", () =>
  visit(`${home.url}#/commands?agent=claude`, async (page) => {
    await see(page, "4 commands. The filters hid 1 session,");
    await page.getByLabel("Failed or declined").check();
    await see(page, "2 commands.");
    await assertAccessible(page);
    await page.getByRole("link", { name: "Audit" }).click();
    await see(page, "agent: claude");
    await page.getByLabel("Severity").selectOption("high");
    await see(page, "1 finding.");
    await see(page.getByRole("table"), "git push --force origin main");
    await assertAccessible(page);
  }));

test("a file's line leads to the edit that wrote it", () =>
  visit(`${home.url}#/files`, async (page) => {
    await page.getByText("tides/table.py").click();
    await see(page, "Agents wrote 1 of its 3 lines");
    await assertAccessible(page);
    await page.getByRole("link", { name: "2", exact: true }).click();
    await see(page.locator(".origin"), "The tide table shows");
    await page.getByText("Open the edit").click();
    await see(page.locator(".target"), "(24 * 60)");
  }));

test("usage never shows a model without a price as free, and a bar filters", () =>
  visit(`${home.url}#/usage`, async (page) => {
    assert.match(await page.getByRole("link", { name: "house-model" }).textContent(), /unpriced$/);
    await assertAccessible(page);
    await page.getByRole("link", { name: "claude-sonnet" }).click();
    await miss(page, "house-model");
    await page.getByRole("link", { name: /^2026-03-14: \$0\.0/ }).waitFor();
  }));
