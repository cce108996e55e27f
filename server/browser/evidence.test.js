// Links lead to what they name, and figures add up.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Home, assertAccessible, link, miss, press, see, settle, turn, visit } from "./support.js";

const home = new Home();
const file = home.write(
  "app/notes.txt",
  "the first line of the notes\nthe second line of the notes\nby a person\n",
);
const edit = (diff, more) => ({
  type: "item",
  id: "e",
  kind: "file_change",
  tool: "edit",
  changes: [{ path: file, change: "update", diff }],
  ...more,
});
const session = (agent, ...events) => [
  { type: "session_info", agent, cwd: `${home.folder}/app` },
  { type: "turn_started", prompt: "Take notes" },
  ...events,
  { type: "turn_ended" },
];
await home.serve();
await home.post(
  "one",
  session(
    "quill",
    edit("@@ -0,0 +1 @@\n+the first line of the notes\n", {
      output: `${"fine\n".repeat(3000)}a Warning about tabs${"\nfine".repeat(3000)}`,
    }),
  ),
);
await home.post(
  "two",
  session(
    "stylus",
    edit("@@ -1 +1,2 @@\n the first line of the notes\n+the second line of the notes\n"),
    {
      type: "item",
      id: "c",
      kind: "command",
      tool: "sh",
      text: "sudo rm build/old.o",
      output: `${"x".repeat(40_000)}the very middle${"y".repeat(40_000)}`,
    },
    { type: "text_delta", text: `${"word ".repeat(9000)}the last word` },
  ),
);
for (let at = 1; at <= 12; at++)
  await home.post(`spender${at}`, [
    ...turn(1).slice(0, -1),
    { type: "usage", model: `house-${at}`, input: 100 * at },
    { type: "turn_ended" },
  ]);

test("the finder knows agents' names", () =>
  visit(home.url, async (page) => {
    await page.getByLabel("Find a session").fill("quill");
    await see(page, "1 session. The filters hid 13");
  }));

test("a hit is unfolded, marked and on the screen, also in an edit's output", () =>
  visit(home.url, async (page) => {
    for (const [typed, found] of [
      ["warning ABOUT", "Warning about"],
      ["very middle", "very middle"],
      ["last word", "last word"],
      ["rm build", "rm build"],
    ]) {
      await page.goto(`${home.url}#/search?q=${typed}`);
      await page.locator("a.place").first().click();
      const marks = page.locator(".target mark");
      await marks.first().waitFor();
      await settle(page);
      assert.equal((await marks.allTextContents()).join(""), found);
      assert.ok(
        await marks.first().evaluate((mark) => {
          const { x, y } = mark.getClientRects()[0];
          return document.elementFromPoint(x + 2, y + 4) === mark;
        }),
        typed,
      );
    }
  }));

test("Text has all of a long message or output", () =>
  visit(`${home.url}#/sessions/two`, async (page) => {
    await press(page.locator(".assistant_message"), "Text");
    await see(page.getByRole("dialog"), "the last word");
    await page.keyboard.press("Escape");
    await page.getByLabel("Transcript").getByText("sudo rm").click();
    await press(page.locator(".item.command"), "Text");
    await see(page.getByRole("dialog"), "the very middle");
  }));

test("a narrowed audit says what it hides", () =>
  visit(`${home.url}#/audit?severity=high`, async (page) => {
    await see(page, `${home.rows("audit").length} other finding`);
    await miss(page, "Nothing in these sessions breaks a rule");
    await link(page, "Show all");
    await see(page, "sudo rm");
  }));

test("a change by a command is marked as inferred", () =>
  visit(`${home.url}#/files?inferred=true`, async (page) => {
    await see(page.getByRole("row", { name: "old.o" }), "inferred");
    await miss(page.getByRole("row", { name: "notes.txt" }), "inferred");
    await page.goto(`${home.url}#/sessions/two?diff=true`);
    await see(page.getByRole("heading", { name: "old.o" }), "inferred");
  }));

test("blame counts the lines of the sessions that pass the filters", () =>
  visit(`${home.url}#/files?file=${file}`, async (page) => {
    await see(page, "Agents wrote 2 of its 3 lines");
    await page.goto(`${home.url}#/files?file=${file}&agent=quill`);
    await see(page, "pass the filters wrote 1 of its 3 lines");
  }));

test("usage shows every key, also as a table, and a bar leads to what adds up to it", () =>
  visit(`${home.url}#/usage`, async (page) => {
    await page.getByLabel("By model").getByText("house-12").waitFor();
    assert.equal(await page.getByLabel("By model").getByRole("link").count(), 12);
    await page.getByLabel("As tables").check();
    await see(page.getByLabel("By model").getByRole("row", { name: "house-12" }), "1,200");
    await assertAccessible(page);
    await page.getByRole("link", { name: "house-1", exact: true }).click();
    await miss(page, "house-12");
    assert.deepEqual(
      await page.getByLabel("Sessions").locator("td[data-heading=Input]").allTextContents(),
      ["100"],
    );
  }));
