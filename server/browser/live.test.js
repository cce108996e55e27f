// Agents at work, hosts that ask, and a server that restarts.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";
import { DEMO, Home, assertAccessible, link, miss, press, see, turn, visit } from "./support.js";

const home = new Home();
await home.serve("--watch");
const expected = /Failed to load|ERR_|EventSource|can.t establish|was interrupted/;

test("an agent in a new project appears as running, and a stale one does not", () =>
  visit(`${home.url}#/sessions?running=true`, async (page) => {
    await see(page, "No sessions yet");
    const lines = DEMO.split("\n").slice(0, 3);
    const now = (line) =>
      `${JSON.stringify({ ...JSON.parse(line), timestamp: new Date().toISOString() })}\n`;
    const file = home.write(
      ".claude/projects/new/71de5000-0000-4000-8000-000000000001.jsonl",
      lines.map(now).join(""),
    );
    home.write(
      ".claude/projects/old/01d00000-0000-4000-8000-000000000001.jsonl",
      `${lines.join("\n").replaceAll("71de5", "01d00").replace("The tide", "An old")}\n`,
    );
    await see(page, "1 session. The filters hid 1");
    await link(page, "The tide table");
    await see(page.locator(".session-heading"), "running");
    await miss(page, "interrupted");
    fs.appendFileSync(
      file,
      now(
        JSON.stringify({
          ...JSON.parse(lines[0]),
          type: "system",
          subtype: "turn_duration",
          uuid: "end",
          message: undefined,
          parentUuid: JSON.parse(lines[2]).uuid,
        }),
      ),
    );
    await see(page, "No session matches");
  }));

test("a host's request is approved or denied from its page, by keyboard", async () => {
  const request = (id) => ({
    type: "item",
    id,
    kind: "approval",
    status: "pending",
    text: `deploy to ${id}`,
  });
  await home.post("asker", [
    { type: "turn_started", turn: "t", prompt: "Ship it" },
    request("staging"),
    request("production"),
  ]);
  await visit(`${home.url}#/sessions/asker`, async (page) => {
    const item = (id) => page.locator(`[data-item="t:${id}"]`);
    await item("staging").getByRole("button", { name: "Approve" }).waitFor();
    await assertAccessible(page);
    await item("staging").getByRole("button", { name: "Approve" }).press("Enter");
    await see(item("staging"), "approved by");
    await press(item("production"), "Deny");
    await see(item("production"), "denied by");
  });
  assert.deepEqual(
    home.rows("show", "asker")[0].turns[0].items.flatMap(({ decision }) => decision ?? []),
    ["approved", "denied"],
  );
});

test("the page follows a session over a restart of the server", async () => {
  await home.post("followed", turn(1));
  await visit(
    `${home.url}#/sessions/followed`,
    async (page) => {
      await see(page, /^connected$/);
      await home.stop();
      await see(page, "reconnecting");
      const old = home.url;
      await home.serve();
      assert.equal((await fetch(old.replace("?", "api/me?"))).status, 401);
      await home.post("followed", turn(2));
      await see(page, "Answer 2.");
      await see(page, /^connected$/);
      await page.reload();
      await see(page, "Answer 2.");
    },
    { expected },
  );
});

test("whoever takes the port meanwhile gets nothing that a later server takes", () =>
  visit(
    home.url,
    async (page) => {
      const { local } = await (await fetch(home.url.replace("?", "api/me?"))).json();
      await see(page, /^connected$/);
      await home.stop();
      await see(page, "reconnecting");
      const heard = [];
      const stranger = http.createServer((request, response) => {
        heard.push(JSON.stringify([request.url, request.headers]));
        response.writeHead(200, { "Turnseal-Proof": "0" }).end("{}");
      });
      await once(stranger.listen(Number(home.port), "127.0.0.1"), "listening");
      await see(page, "restarted with another token").finally(() =>
        stranger.close().closeAllConnections(),
      );
      assert.ok(
        heard.length > 0 && Object.values(local).every((secret) => !heard.join().includes(secret)),
      );
      assert.ok(
        !(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).includes(
          local.reconnection_key,
        ),
      );
    },
    { expected },
  ));
