// Finding and starting the browser: Chromium, or Firefox if BROWSER says so.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium, firefox } from "playwright-core";

export const isFirefox = process.env.BROWSER === "firefox";

function find(variable, names) {
  const found = process.env.PATH.split(path.delimiter).flatMap((folder) =>
    names.map((name) => path.join(folder, name)),
  );
  const file = process.env[variable] ?? found.find((file) => fs.existsSync(file));
  assert.ok(file, `install ${names[0]}, or name it in ${variable}`);
  return file;
}

export function launch() {
  if (isFirefox) {
    // A later playwright-core than the pinned one uses commands that Debian's Firefox lacks.
    // It reaches loopback directly, and anything else through a proxy that is not there.
    const firefoxUserPrefs = {
      "network.proxy.type": 1,
      "network.proxy.socks": "127.0.0.1",
      "network.proxy.socks_port": 9,
      "general.smoothScroll": false,
    };
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: find("FIREFOX", ["firefox", "firefox-esr"]),
      firefoxUserPrefs,
    });
  }
  return chromium.launch({
    executablePath: find("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]),
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}
