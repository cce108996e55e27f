// The browser's part of the `viewer` benchmark. Its arguments are one session's URLs in turnseal
// and in agentsview.

import { launch } from "./launch.js";

const RUNS = 7;
const SCROLLS = 300;
const SCRUBS = 100;

const [ours, theirs] = process.argv.slice(2);
const browser = await launch();
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const elements = (page) => page.evaluate(() => document.querySelectorAll("body *").length);

/** A new page, and the milliseconds from its navigation to the first frame that has a message. */
async function open(url, message) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });
  await page.addInitScript((message) => {
    globalThis.readable = new Promise(function look(done) {
      if (document.querySelector(message)) done(performance.now());
      else requestAnimationFrame(() => look(done));
    });
  }, message);
  await page.goto(url, { waitUntil: "commit" });
  return [page, await page.evaluate(() => globalThis.readable)];
}

const times = [[], []];
for (let run = 0; run < RUNS; run++) {
  for (const [at, url] of [ours, theirs].entries()) {
    const [page, millis] = await open(url, at === 0 ? ".item" : ".message");
    times[at].push(millis);
    // Whatever else the page asks for ends before the next one opens, and the server forgets the session.
    await page.waitForTimeout(at === 0 ? 4000 : 7000);
    await page.close();
  }
}
const [own, peer] = times.map(median);
console.log(
  `Readable after ${own.toFixed(0)} ms, and in agentsview ${peer.toFixed(0)} ms: 1/${(peer / own).toFixed(1)}.`,
);

const [page] = await open(ours, ".item");
await page.locator(".player:not([inert])").waitFor();
const replayable = await page.evaluate(() => performance.now());
await page.waitForTimeout(4000);
const [sizes, delays] = [[], []];
for (let scroll = 0; scroll < SCROLLS; scroll++) {
  await page.getByLabel("Transcript").evaluate((node) => node.scrollBy(0, 700));
  await page.waitForTimeout(20);
  sizes.push(await elements(page));
}
const steps = Number(await page.getByLabel("Timeline").getAttribute("max"));
for (let scrub = 1; scrub <= SCRUBS; scrub++) {
  const move = (slider, step) =>
    new Promise((done) => {
      const began = performance.now();
      const drawn = () => requestAnimationFrame(() => done(performance.now() - began));
      new MutationObserver(drawn).observe(document.querySelector(".column"), { childList: true });
      slider.value = step;
      slider.dispatchEvent(new Event("input"));
    });
  delays.push(
    await page.getByLabel("Timeline").evaluate(move, Math.floor(steps * ((scrub * 0.618) % 1))),
  );
  sizes.push(await elements(page));
}
console.log(
  `Its ${steps + 1} steps can be played after ${replayable.toFixed(0)} ms. A jump shows after a median of ` +
    `${median(delays).toFixed(0)} ms. Scrolling and jumping left at most ${Math.max(...sizes)} elements in the page.`,
);
await browser.close();
