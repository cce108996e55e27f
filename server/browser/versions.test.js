// A session whose file was rewritten.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DEMO, DEMO_ID, Home, miss, see, turn, visit } from "./support.js";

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
