import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { Store } from "turnseal";
import { expect, onTestFinished, test } from "vitest";
import { shown } from "./support/reports.js";
import { BINARY, cli, scratchFolder, start } from "./support/scratch.js";

async function startServer(location: string, ...flags: string[]) {
  const server = spawn(BINARY, ["--store", location, "serve", "--listen", "127.0.0.1:0", ...flags]);
  onTestFinished(() => void server.kill("SIGKILL"));
  const [line] = (await once(createInterface(server.stdout), "line")) as [string];
  return { server, url: line };
}

function script(body: string): string {
  const path = join(scratchFolder(), "turnseal");
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

test("a binary that is missing, fails or speaks nonsense gives a clear error", async () => {
  const opening = (binary: string) => Store.open(scratchFolder(), { binary });
  await expect(opening(join(scratchFolder(), "missing"))).rejects.toThrow(
    /could not start.*TURNSEAL_BIN/,
  );
  await expect(opening(script("echo no disk >&2; exit 2"))).rejects.toThrow(
    "turnseal exited with status 2: no disk",
  );
  await expect(opening(script("read -r _; echo hello"))).rejects.toThrow("answers no call: hello");
});

test("the store's location, which can hold a password, is not among the arguments", async () => {
  const binary = script('echo "arguments: $*; store: $TURNSEAL_STORE" >&2');
  const location = "postgres://ada:dummy@localhost/sessions";
  await expect(Store.open(location, { binary, env: { TURNSEAL_STORE: "other" } })).rejects.toThrow(
    `arguments: rpc; store: ${location}`,
  );
});

test("when the binary dies, open calls, later calls and the turn's signal say so", async () => {
  const pidFile = join(scratchFolder(), "pid");
  const binary = script(`echo $$ > ${pidFile}; exec ${BINARY} "$@"`);
  await using store = await Store.open(scratchFolder(), { binary });
  const { signal } = await (await store.session("s").lock()).begin("Hello?");
  const waiting = store.session("s").lock();
  process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
  const error = { kind: "disconnected", message: "turnseal was killed by SIGKILL" };
  await expect(waiting).rejects.toMatchObject(error);
  await expect(store.list()).rejects.toMatchObject(error);
  await expect.poll(() => signal.reason as unknown).toMatchObject(error);
});

test.each(["child", "server"])(
  "a script that never closes its %s exits, with its events stored",
  async (way) => {
    const location = scratchFolder();
    const target = way === "child" ? location : (await startServer(location)).url;
    expect(await once(start("test/support/forgetful.ts", target, "text_delta"), "exit")).toEqual([
      0,
      null,
    ]);
    await expect.poll(() => shown(location, "s")[0]?.at(-1)).toContain("assistant_message: Bye.");
  },
);

test("a script whose last events are refused does not exit as if all were well", async () => {
  const child = start("test/support/forgetful.ts", scratchFolder(), "no_such_event");
  const [errors, exit] = await Promise.all([text(child.stderr), once(child, "exit")]);
  expect(exit).toEqual([1, null]);
  expect(errors).toContain("no_such_event");
});

test("a server takes an admin's token over TLS, and its end is noticed", async () => {
  const [location, folder] = [scratchFolder(), scratchFolder()];
  const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], {
    stdio: "ignore",
  });
  const [token, reader] = ["admin", "read"].map(
    (role) => cli<{ token: string }>(location, "token", "create", role, "--role", role)[0]?.token,
  );
  const { server, url } = await startServer(location, "--tls-cert", cert, "--tls-key", key);
  const ca = readFileSync(cert, "utf8");

  await expect(Store.connect(url, { token })).rejects.toThrow(/self.signed/);
  await expect(Store.connect(url, { ca, token: reader })).rejects.toMatchObject({
    kind: "forbidden",
  });
  {
    await using first = await Store.connect(url, { ca, token });
    await first.session("s").lock();
  }
  await using second = await Store.connect(url, { ca, token });
  const turn = await (await second.session("s").lock()).begin("Hello?");
  await turn.text("Hi.");
  await turn.end();
  expect(shown(location, "s")).toEqual([
    ["completed", "user_message: Hello?", "assistant_message: Hi."],
  ]);

  const waiting = second.session("s").lock();
  server.kill("SIGKILL");
  await expect(waiting).rejects.toMatchObject({ kind: "disconnected" });
});
