// A browser that notes whatever goes wrong, and what the tests do with it.

import assert from "node:assert/strict";
import { after } from "node:test";
import axe from "axe-core";
import { launch } from "./launch.js";

export { DEMO, DEMO_ID, Home } from "./home.js";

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
  page.setDefaultTimeout(Number(process.env.PATIENCE ?? 20_000));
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
  for (const theme of ["dark", "light"]) {
    await page.evaluate((theme) => (document.documentElement.dataset.theme = theme), theme);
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

/** Waits until the page is where its URL says, and its URL where the page is. */
export async function settle(page) {
  const isQuiet = () =>
    new Promise((done) => {
      let timer;
      const observer = new MutationObserver(() => restart());
      const finish = () =>
        document.querySelector("[data-state=arriving], [aria-busy], .loading")
          ? restart()
          : (observer.disconnect(), done());
      const restart = () => (clearTimeout(timer), (timer = setTimeout(finish, 400)));
      observer.observe(document.body, { childList: true, subtree: true });
      addEventListener("scroll", restart, true);
      restart();
    });
  await page.locator("body[data-state]").waitFor();
  await page.evaluate(isQuiet);
}

export const link = (scope, name) => scope.getByRole("link", { name }).first().click();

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
