// A session whose file was rewritten.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DEMO, DEMO_ID, Home, link, miss, press, see, turn, visit } from "./support.js";

const home = new Home();
const file = ".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl";
for (const text of [DEMO, DEMO.replace("git push --force origin main", "git status")]) {
  home.write(file, text);
  home.run(["import"]);
}
await home.serve();

test("what was erased leads to the version that has it, and marks nothing in the latest", () =>
  visit(`${home.url}#/sessions/${DEMO_ID}`, async (page) => {
    const transcript = page.getByLabel("Transcript");
    await see(page, "version 2 of 2");
    await see(page.getByLabel("Findings"), "erased");
    assert.equal(await transcript.getByText("force-push").count(), 0);
    await page.getByLabel("Findings").getByText("git push --force").first().click();
    await see(page, "version 1 of 2");
    await see(page.locator(".target"), "force-push");
    await page.getByText("Later →").click();
    await see(transcript, "git status");
    await miss(transcript, "git push --force");
  }));

test("an export has the findings of its own version alone", async () => {
  await visit(home.export("71de", "--generation", "1"), (page) =>
    see(page.getByLabel("Transcript"), "force-push"),
  );
  assert.ok(!home.run(["export", "71de", "--format", "html"]).includes("push --force"));
});

test("a turn that is in no file of the agent's says so", async () => {
  await home.post(DEMO_ID, turn(9));
  await visit(`${home.url}#/sessions/${DEMO_ID}`, async (page) => {
    await see(page.getByRole("heading", { name: "Turn 3" }), "appended");
    assert.equal(await page.getByText("appended").count(), 1);
  });
});

const TOKEN = `ghp_${"q7Lk29XbZr4T".repeat(3)}`;
const other = new Home();
const rewrite = (text) => (other.write(file, text), other.run(["import"]));
rewrite(DEMO.replace("Commit it", `Use ${TOKEN}. Commit it`));
await other.serve();

test("a link to a moment outlasts a rewrite, and the diff is that of the moment", () =>
  visit(`${other.url}#/sessions/${DEMO_ID}`, async (page) => {
    await see(page.getByLabel("Files changed"), "table.py");
    await page.getByLabel("Timeline").fill("3");
    await page.waitForURL(/at=/);
    const [url, moment] = [page.url(), await page.locator(".player .place").textContent()];
    const lines = DEMO.split("\n");
    rewrite(
      [lines[0], ...lines.slice(4)]
        .join("\n")
        .replaceAll("24 * 60", "1440")
        .replaceAll('"output_tokens":', '"output_tokens":1'),
    );
    await see(page, "version 1 of 2");
    await page.goto("about:blank");
    await page.goto(url);
    await see(page, "version 1 of 2");
    await see(page, moment);
    await press(page, "Diff");
    await see(page.getByRole("dialog"), "No changes");
    await press(page, "Close");
    await press(page, "To the end");
    await press(page, "Diff");
    await see(page.getByRole("dialog"), "(24 * 60)");
    await press(page, "Close");
    await link(page, "Later →");
    await see(page, "version 2 of 2");
    await press(page, "Diff");
    await see(page.getByRole("dialog"), "1440");
  }));

test("its cost is the one that usage gives", () =>
  visit(`${other.url}#/sessions/${DEMO_ID}`, async (page) => {
    const [{ cost }] = other.rows("usage", "71de", "--by", "session");
    await see(page.getByLabel("Cost", { exact: true }), `$${cost.toFixed(cost < 0.1 ? 3 : 2)}`);
  }));

test("a secret's finding opens its record in its version, masked until that is asked for", () =>
  visit(`${other.url}#/audit?rule=secret`, async (page) => {
    await see(page, "erased");
    await page.locator("a.place").click();
    await see(page.getByRole("dialog"), "[redacted]");
    await see(page, "version 1 of 2");
    assert.ok(!(await page.content()).includes(TOKEN.slice(8)));
    await press(page, "Close");
    await press(page, "Show secrets");
    await see(page.getByLabel("Transcript"), TOKEN);
    await press(page, "Mask secrets");
    await see(page.getByLabel("Transcript"), "[redacted]");
  }));
