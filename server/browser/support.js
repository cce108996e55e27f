// A scratch home with a server on it, and a browser that notes whatever goes wrong.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import axe from "axe-core";

import { launch } from "./chromium.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const binary =
  process.env.TURNSEAL ??
  path.resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/turnseal");

export const DEMO_ID = "71de5000-0000-4000-8000-000000000001";
export const DEMO = fs.readFileSync(path.join(root, "cli/src/commands/demo.jsonl"), "utf8");

export class Home {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "turnseal-")));
  options = { cwd: this.folder, env: { HOME: this.folder, TZ: "UTC" }, maxBuffer: 1 << 30 };

  constructor() {
    after(async () => {
      if (this.server?.kill()) await once(this.server, "exit");
      fs.rmSync(this.folder, { recursive: true });
    });
  }

  write(name, text) {
    const file = path.join(this.folder, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
    return file;
  }

  run(words, input = "") {
    return execFileSync(binary, words, { ...this.options, input, encoding: "utf8", stdio: "pipe" });
  }

  append(session, events) {
    this.run(["append", session], events.map((event) => JSON.stringify(event)).join("\n"));
  }

  /** The URL of the session's exported page. */
  export(session, ...flags) {
    const page = this.run(["export", session, "--format", "html", ...flags]);
    return pathToFileURL(this.write("export.html", page)).href;
  }

  async serve(...flags) {
    const stdio = ["ignore", "pipe", "ignore"];
    this.server = spawn(binary, ["serve", "--listen", "0", ...flags], { ...this.options, stdio });
    [this.url] = await once(readline.createInterface(this.server.stdout), "line");
    return this;
  }

  async post(session, events) {
    const url = new URL(this.url);
    url.pathname = `/api/sessions/${session}/events`;
    const response = await fetch(url, { method: "POST", body: JSON.stringify(events) });
    assert.equal(response.status, 200, await response.text());
  }
}

const browser = await launch();
after(() => browser.close());

/** Runs `act` on a page, and fails if the console has an error or anything foreign was requested. */
export async function visit(url, act, { expected = /^$/, ...options } = {}) {
  const context = await browser.newContext({
    timezoneId: "UTC",
    viewport: { width: 1360, height: 800 },
    ...options,
  });
  const [page, faults] = [await context.newPage(), []];
  const own = url.startsWith("file:") ? url.split("#")[0] : `${new URL(url).origin}/`;
  page.setDefaultTimeout(20_000);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "dialog",
    (dialog) => faults.push(`a script ran: ${dialog.message()}`) && dialog.dismiss(),
  );
  context.on(
    "request",
    (request) => request.url().startsWith(own) || faults.push(`requested ${request.url()}`),
  );
  try {
    await page.goto(url);
    await act(page);
  } finally {
    await context.close();
    assert.deepEqual(
      faults.filter((fault) => !expected.test(fault)),
      [],
    );
  }
}

/** Fails on a serious finding of axe, in either theme. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    const { violations } = await page.evaluate(() =>
      globalThis.axe.run({ preload: false, resultTypes: ["violations"] }),
    );
    const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(
      grave.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
      [],
    );
  }
}

export const see = (scope, text) => scope.getByText(text).first().waitFor();
export const miss = (scope, text) => scope.getByText(text).first().waitFor({ state: "hidden" });
export const press = (scope, name) =>
  scope.getByRole("button", { name, exact: true }).first().click();

/** One turn of a host's session, with some commands. */
export function turn(number, commands = 1) {
  const command = (_, at) => ({
    type: "item",
    id: `c${at}`,
    kind: "command",
    tool: "sh",
    text: `make part${at}`,
    output: "ok",
  });
  return [
    { type: "turn_started", turn: `t${number}`, prompt: `Question ${number}.` },
    ...Array.from({ length: commands }, command),
    { type: "text_delta", text: `Answer ${number}.` },
    { type: "turn_ended" },
  ];
}
