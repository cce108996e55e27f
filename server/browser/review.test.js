// Reviewing a range of commits.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { DEMO, Home, assertAccessible, link, press, see, settle, visit } from "./support.js";

const TOKEN = `ghp_${"q7Lk29XbZr4T".repeat(3)}`;
const home = new Home();
function commit(text, at) {
  home.write("tides/table.py", text);
  const options = {
    cwd: `${home.folder}/tides`,
    env: { ...home.options.env, GIT_AUTHOR_DATE: at, GIT_COMMITTER_DATE: at },
  };
  for (const words of ["init -q -b main", "add .", "commit -qm Change"])
    execFileSync("git", `-c user.name=t -c user.email=t@example.com ${words}`.split(" "), options);
}
const table =
  'def clock(minutes):\n    hour, minute = divmod(minutes, 60)\n    return f"{hour:02}:{minute:02}"\n';
commit(`${table}OLD = "${TOKEN}"\n`, "2026-03-13T16:00:00Z");
commit(
  `${table.replace("minutes, 60", "minutes % (24 * 60), 60")}KEY = "${TOKEN}" # <b>\n`,
  "2026-03-14T09:27:43Z",
);
home.write(
  ".claude/projects/tides/71de5000-0000-4000-8000-000000000001.jsonl",
  DEMO.replaceAll("/home/dev", home.folder),
);
home.run(["import"]);
await home.serve();

test("a hunk opens its prompt and steps, which lead to the session", () =>
  visit(`${home.url}#/review`, async (page) => {
    await see(page, "The range has no commits");
    await page.getByLabel("Commits").fill("HEAD~1");
    await page.keyboard.press("Enter");
    await see(page, "2 added: 1 by agents, 1 with no session");
    await see(page.getByLabel("Test runs"), "passed");
    await see(page.locator(".removed"), "divmod(minutes, 60)");
    assert.ok(!(await page.content()).includes(TOKEN.slice(8)));
    await page.getByText("1 line from line 2").press("Enter");
    await see(page.locator(".origin"), "The tide table shows");
    await assertAccessible(page);
    await settle(page);
    await page.reload();
    await link(page.locator(".steps"), "table.py");
    await see(page.locator(".target"), "table.py");
  }));

test("the lines of a waiver make the finding pass", () =>
  visit(`${home.url}#/review?range=HEAD~1`, async (page) => {
    await press(page, "Waive");
    await page.getByLabel("Reason").fill('It was "declined" \\ twice');
    await assertAccessible(page);
    home.write(
      "tides/.turnseal/waivers.toml",
      await page.getByRole("dialog").locator("pre").textContent(),
    );
    await page.reload();
    await see(page, 'waived: It was "declined" \\ twice');
    assert.ok(
      home
        .rows("review", "HEAD~1", "-C", "tides")[0]
        .findings.some(({ waived }) => waived?.endsWith("twice")),
    );
  }));
