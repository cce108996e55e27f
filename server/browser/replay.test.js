// Scrubbing, playing, and following a session as it runs.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { DEMO, DEMO_ID, Home, assertAccessible, miss, press, see, turn, visit } from "./support.js";

const home = new Home();
const lines = DEMO.split("\n");
const file = home.write(".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl", DEMO);
home.run(["import"]);
await home.serve("--watch");

const partsOf = (page) =>
  ["Transcript", "Files changed", "Cost", "Environment"].map((name) =>
    page.getByLabel(name, { exact: true }),
  );

test("scrubbing shows the transcript, the files and the cost of that moment, which has a URL", () =>
  visit(`${home.url}#/sessions/${DEMO_ID}`, async (page) => {
    const [transcript, files, cost] = partsOf(page);
    await see(files, "table.py");
    const whole = await cost.textContent();
    await page.getByLabel("Timeline").fill("2");
    await see(transcript, "running");
    await Promise.all([
      miss(transcript, "exit 1"),
      miss(transcript, "Commit it"),
      miss(files, "table.py"),
    ]);
    assert.notEqual(await cost.textContent(), whole);
    await press(page, "Step forward");
    await see(transcript, "exit 1");
    await page.waitForURL(/at=4/);
    await page.reload();
    await see(transcript, "exit 1");
    await miss(transcript, "never wraps");
    await assertAccessible(page);
    await press(page, "1 edit");
    await see(files, "table.py");
    await page.getByLabel("Speed").selectOption("16");
    await press(page, "Play");
    await see(transcript, "nothing was pushed");
    assert.equal(await cost.textContent(), whole);
  }));

test("the environment is that of the moment", async () => {
  const repository = {
    slug: "acme/app",
    dir: "/w/app",
    branch: "main",
    default_branch: "main",
    position: 1,
    setup_status: "ok",
  };
  const recorded = {
    type: "environment_recorded",
    environment: { working_directory: "/w", repositories: [repository] },
  };
  await home.post("moves", [recorded, ...turn(1)]);
  await visit(`${home.url}#/sessions/moves`, async (page) => {
    const environment = partsOf(page)[3];
    await see(environment, "acme/app on main");
    await home.post("moves", [
      { type: "environment_patched", slug: "acme/app", branch: "fix" },
      ...turn(2),
    ]);
    await see(environment, "acme/app on fix");
    await page.getByLabel("Timeline").fill("1");
    await see(environment, "acme/app on main");
  });
});

test("a running session is followed, unless the reader has gone back", async () => {
  await home.post("running", [
    ...Array.from({ length: 12 }, (_, at) => turn(at)).flat(),
    { type: "turn_started", prompt: "Tell me" },
  ]);
  await visit(`${home.url}#/sessions/running`, async (page) => {
    const [transcript] = partsOf(page);
    await see(transcript, "Tell me");
    await home.post("running", [{ type: "text_delta", text: "Once upon" }]);
    await see(transcript, "Once upon");
    await home.post("running", [{ type: "text_delta", text: " a time" }]);
    await see(transcript, "Once upon a time");
    const box = await transcript.getByText("Once upon a time").boundingBox();
    assert.ok(box.y < 720, "it is on the screen");
    await transcript.press("Home");
    await see(transcript, "Question 0.");
    await home.post("running", [{ type: "turn_ended" }, ...turn(20)]);
    await see(page, "14 turns");
    assert.ok((await transcript.getByText("Question 0.").boundingBox()).y < 300);
  });
});

test("with --watch, a line in an agent's file reaches the page", () =>
  visit(`${home.url}#/sessions/${DEMO_ID}`, async (page) => {
    await see(page, "nothing was pushed");
    const line = { ...JSON.parse(lines[0]), uuid: "new", parentUuid: JSON.parse(lines[17]).uuid };
    fs.appendFileSync(
      file,
      `${JSON.stringify({ ...line, message: { role: "user", content: "One more thing" } })}\n`,
    );
    await see(partsOf(page)[0], "One more thing");
  }));

test("what the reader has opened stays open while the turn goes on", async () => {
  const output = `${"a\n".repeat(4000)}the middle${"\nb".repeat(4000)}`;
  const [start, first, ...rest] = turn(1, 8);
  await home.post("reading", [start, { ...first, output }]);
  await visit(`${home.url}#/sessions/reading`, async (page) => {
    await page.getByText("make part0").click();
    await press(page, "Show all of it");
    await see(page, "the middle");
    await home.post("reading", rest);
    await see(page, "make part7");
    await see(page, "the middle");
  });
});
