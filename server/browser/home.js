// A scratch home with a server on it. With TURNSEAL_TEST_POSTGRES, its store is a new database there,
// and the server lies behind a proxy with a path prefix.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));
const binary =
  process.env.TURNSEAL ??
  path.resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/turnseal");
const postgres = process.env.TURNSEAL_TEST_POSTGRES;
const PREFIX = "/tools/Turnseal";

export const DEMO_ID = "71de5000-0000-4000-8000-000000000001";
export const DEMO = fs.readFileSync(path.join(root, "cli/src/commands/demo.jsonl"), "utf8");

export class Home {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "turnseal-")));
  options = {
    cwd: this.folder,
    env: { HOME: this.folder, TZ: "UTC", PATH: process.env.PATH },
    maxBuffer: 1 << 30,
  };

  constructor({ isLocal = !postgres } = {}) {
    if (!isLocal) {
      const name = path.basename(this.folder).toLowerCase().replace("-", "_");
      execFileSync("psql", ["-qXc", `create database ${name}`, postgres]);
      this.options.env.TURNSEAL_STORE = postgres.replace(/[^/]*$/, name);
    }
    after(async () => {
      await this.stop();
      this.proxy?.closeAllConnections();
      this.proxy?.close();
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

  /** What a command prints as JSON, whatever its exit status. */
  rows(...words) {
    const { stdout } = spawnSync(binary, [...words, "--json"], {
      ...this.options,
      encoding: "utf8",
    });
    return stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  append(session, events) {
    this.run(["append", session], events.map((event) => JSON.stringify(event)).join("\n"));
  }

  /** The URL of the session's exported page. */
  export(session, ...flags) {
    const page = this.run(["export", session, "--format", "html", ...flags]);
    return pathToFileURL(this.write("export.html", page)).href;
  }

  /** Starts the server, on its earlier port if it had one. */
  async serve(...flags) {
    const stdio = ["ignore", "pipe", "ignore"];
    this.server = spawn(binary, ["serve", "--listen", this.port ?? "0", ...flags], {
      ...this.options,
      stdio,
    });
    [this.url] = await once(readline.createInterface(this.server.stdout), "line");
    const url = new URL(this.url);
    if (url.protocol === "http:") {
      this.port = url.port;
      if (postgres) this.url = `${await this.behindProxy(true)}/${url.search}`;
    }
    return this;
  }

  /** Starts a team's server, behind a proxy that passes the prefix on. */
  async serveTeam() {
    const probe = http.createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    this.port = `${probe.address().port}`;
    await once(probe.close(), "close");
    const url = await this.behindProxy(false);
    await this.serve("--public-url", url.replace("http:", "https:"));
    this.url = `${url}/`;
  }

  async behindProxy(strips) {
    const pass = (request, response) => {
      if (!request.url.startsWith(PREFIX)) return response.writeHead(404).end();
      const { method, headers, url } = request;
      const target = {
        host: "127.0.0.1",
        port: this.port,
        path: strips ? url.slice(PREFIX.length) : url,
        method,
        headers,
        agent: false,
      };
      const onward = http.request(target, (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.on("error", () => response.destroy()).pipe(response);
      });
      onward.on("error", () =>
        response.headersSent ? response.destroy() : response.writeHead(502).end(),
      );
      response.on("close", () => onward.destroy());
      request.pipe(onward);
    };
    if (!this.proxy)
      await once((this.proxy = http.createServer(pass).listen(0, "127.0.0.1")), "listening");
    return `http://127.0.0.1:${this.proxy.address().port}${PREFIX}`;
  }

  async stop() {
    if (this.server?.kill()) await once(this.server, "exit");
  }

  async post(session, events) {
    const url = new URL(this.url);
    url.pathname += `api/sessions/${session}/events`;
    const response = await fetch(url, { method: "POST", body: JSON.stringify(events) });
    assert.equal(response.status, 200, await response.text());
  }
}
