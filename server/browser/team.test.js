// A team's server: whose sessions they are, what each role sees, and requests to erase.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Home, assertAccessible, link, miss, press, see, visit } from "./support.js";

const team = new Home();
const token = (name, role) => team.run(["token", "create", name, "--role", role]).trim();
const [admin, reader, finance] = [
  token("lead", "admin"),
  token("auditor", "read"),
  token("finance", "usage"),
];
const laptops = ["north", "south"].map((name) => {
  const laptop = new Home({ isLocal: true });
  laptop.options.env.TURNSEAL_TOKEN = token(name, "push");
  const command = { type: "item", id: "c", kind: "command", by: "user", text: "make" };
  laptop.append(name, [
    { type: "turn_started", prompt: `Invoice customer ${name}-4711` },
    command,
    { type: "usage", model: "gpt-5", input: 1_000_000 },
    { type: "turn_ended" },
  ]);
  return laptop;
});
await team.serveTeam();
// The proxy runs in this process, which waits for the push.
const push = (laptop) =>
  laptop.rows("push", `http://127.0.0.1:${team.port}${new URL(team.url).pathname}`);
laptops.forEach(push);

test("a session says whose it is, and that is a filter", () =>
  visit(`${team.url}?token=${reader}#/team`, async (page) => {
    await see(page.getByRole("row", { name: "south" }), "witnessed");
    await link(page, "south");
    await see(page, "1 session. The filters hid 1");
    await see(page.locator(".row .about"), "south");
    await link(page, "Commands");
    await see(page, "1 command.");
    await see(page, "run by the user");
    await miss(page.getByLabel("Views"), "Review");
  }));

test("a usage token signs in to the usage page", () =>
  visit(team.url.slice(0, -1), async (page) => {
    await page.getByLabel("Token").fill(finance);
    await assertAccessible(page);
    await page.keyboard.press("Enter");
    await see(page, "$2.50");
    assert.deepEqual(await page.getByLabel("Views").getByRole("link").allTextContents(), ["Usage"]);
    await miss(page, "Show secrets");
    await miss(page, "Invoice");
  }));

test("an admin sees what an erasure would take, and accepts or refuses it", async () => {
  laptops[0].run(["redact", "north", "--text", "north-4711", "--yes"]);
  laptops[1].run(["forget", "south", "--yes"]);
  laptops.forEach(push);
  await visit(`${team.url}?token=${admin}#/team`, async (page) => {
    await press(page.getByRole("row", { name: "Forget" }), "Decide");
    await see(page.getByRole("dialog"), "erases for good");
    await see(page.getByRole("dialog"), "From south");
    await press(page, "Refuse");
    await see(page, "refused · lead");
    await press(page.getByRole("row", { name: "Redact" }), "Decide");
    await see(page.getByRole("dialog"), "north-4711");
    await assertAccessible(page);
    await press(page, "Accept");
    await see(page, "accepted · lead");
    await miss(page, "north-4711");
    await assertAccessible(page);
  });
  assert.ok(
    team.run(["show", "south"]).includes("south-4711") &&
      !team.run(["show", "north"]).includes("north-4711"),
  );
});

test("a history that was rolled back is shown as refused", async () => {
  const [laptop, store] = [laptops[0], `${laptops[0].folder}/.local`];
  fs.cpSync(laptop.folder, `${team.folder}/backup`, { recursive: true });
  laptop.append("north", [{ type: "turn_started", prompt: "More" }]);
  push(laptop);
  fs.rmSync(store, { recursive: true });
  fs.cpSync(`${team.folder}/backup`, laptop.folder, { recursive: true });
  laptop.run(["checkpoint", "--force"]);
  push(laptop);
  await visit(`${team.url}?token=${reader}#/team`, (page) =>
    see(page.getByLabel("Refusals"), "Its history"),
  );
});
