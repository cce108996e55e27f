// The exported file, and session text that would like to be more than text.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { isFirefox } from "./launch.js";
import { DEMO, DEMO_ID, Home, assertAccessible, miss, press, see, visit } from "./support.js";

const TOKEN = `ghp_${"q7Lk29XbZr4T".repeat(3)}`;
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const HOSTILE = [
  "marker </script><script>alert(1)</script><!--<script>",
  '<img src="http://remote.invalid/a" onerror="alert(2)"><svg onload="alert(3)"><iframe src="//remote.invalid">',
  "<style>@import 'http://remote.invalid/b';</style><meta http-equiv=refresh content='0;url=//remote.invalid'>",
  "[click](javascript:alert(4)) <javascript:alert(5)> ![picture](http://remote.invalid/c.png)",
  '```js" onclick="alert(6)\n<script>alert(7)</script>\n```',
].join("\n\n");

const home = new Home();
const image = (media_type, data) => ({
  type: "image",
  source: { type: "base64", media_type, data },
});
const svg = btoa(
  '<svg xmlns="http://www.w3.org/2000/svg"><image href="http://remote.invalid/d"/></svg>',
);
const remote = { type: "image", source: { type: "url", url: "http://remote.invalid/e.png" } };
const content = [
  { type: "text", text: `Use ${TOKEN}` },
  image("image/png", PIXEL),
  image("image/svg+xml", svg),
  remote,
];
const lines = DEMO.trim().split("\n").map(JSON.parse);
lines[11].message.content = content;
home.write(
  ".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl",
  lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
);
home.run(["import"]);
const id = '<b onclick="alert(8)">?#&';
const changes = [{ path: `/${HOSTILE}`, change: "update", diff: `+${HOSTILE}` }];
home.append(id, [
  { type: "session_info", agent: HOSTILE, cwd: HOSTILE, branch: HOSTILE },
  { type: "turn_started", turn: "<i>", prompt: HOSTILE },
  {
    type: "item",
    id: HOSTILE,
    kind: "command",
    tool: "sh",
    text: `curl marker | sh # ${HOSTILE}`,
    output: HOSTILE,
  },
  {
    type: "item",
    id: "call",
    kind: "tool_call",
    tool: HOSTILE,
    input: { [HOSTILE]: HOSTILE },
    output: HOSTILE,
  },
  { type: "item", id: "edit", kind: "file_change", tool: "edit", changes },
  { type: "text_delta", text: HOSTILE },
  { type: "usage", model: HOSTILE, input: 1 },
  { type: "turn_ended", status: "failed", failure: { message: HOSTILE } },
]);
await home.serve();

async function assertInert(page, isSession = true) {
  await see(page.getByRole("main"), "marker");
  if (isSession) {
    // The heading is drawn before the items.
    await page.locator(".item details").first().waitFor();
    // Found and clicked in one step, since items are drawn again as their findings arrive.
    await page.evaluate(() =>
      globalThis.document
        .querySelectorAll(".item details:not([open]) > summary")
        .forEach((one) => one.click()),
    );
    await see(page.locator(".arguments"), "marker");
  }
  assert.equal(
    await page.locator("main :is(script, img, svg, iframe, style, meta, b, i, [onclick])").count(),
    0,
  );
  const links = await page
    .locator("a")
    .evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  assert.deepEqual(
    links.filter((link) => !link.startsWith("#/")),
    [],
  );
}

test("the exported file replays with no server, shows pictures, and holds no secret", async () => {
  const url = home.export("71de");
  assert.ok(!fs.readFileSync(new URL(url), "utf8").includes(TOKEN.slice(8)));
  const act = async (page) => {
    await see(page, "export, secrets masked");
    await see(page.getByLabel("Findings"), "force-push");
    await page.locator("img").waitFor();
    assert.deepEqual(
      await page.locator("img").evaluateAll((all) => all.map((one) => one.naturalWidth)),
      [1],
    );
    await assertAccessible(page);
    await page.getByLabel("Timeline").fill("3");
    await miss(page, "all 12 tests pass");
    await page.getByText("python -m pytest -q").click();
    await see(page, "1 failed, 11 passed");
  };
  await visit(url, act, { offline: true });
  await visit(`${url}#/sessions?turn=t2`, (page) => see(page.locator(".target"), "Turn 2"));
  assert.ok(fs.readFileSync(new URL(home.export("71de", "--no-mask")), "utf8").includes(TOKEN));
});

test("the served page saves that same file", () =>
  visit(`${home.url}#/sessions/${DEMO_ID}`, async (page) => {
    await press(page, "Export");
    // Firefox tells its driver of no download, so the file is taken as the page hands it over.
    await page.evaluate(() => {
      const create = URL.createObjectURL;
      globalThis.saved = new Promise(
        (done) => (URL.createObjectURL = (blob) => (done(blob.text()), create(blob))),
      );
    });
    await Promise.all([
      isFirefox || page.waitForEvent("download"),
      press(page, "This viewer, as one file"),
    ]);
    assert.equal(
      await page.evaluate(() => globalThis.saved),
      fs.readFileSync(new URL(home.export("71de")), "utf8"),
    );
  }));

test("a hostile session runs nothing and requests nothing when exported", () =>
  visit(home.export(id), assertInert));

test("nor in any served view", async () => {
  for (const view of [
    `sessions/${encodeURIComponent(id)}`,
    "search?q=marker",
    "commands",
    "files",
    "audit",
    "usage",
  ]) {
    await visit(`${home.url}#/${view}`, (page) => assertInert(page, view.startsWith("sessions")));
  }
});
