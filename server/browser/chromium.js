// Finding and starting the browser.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { chromium } from "playwright-core";

export function launch() {
  const folders = process.env.PATH.split(path.delimiter);
  const found = folders.flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? found.find((file) => fs.existsSync(file));
  assert.ok(executablePath, "install Chromium, or name it in CHROMIUM");
  return chromium.launch({
    executablePath,
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}
