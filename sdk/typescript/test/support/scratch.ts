import {
  type ChildProcessWithoutNullStreams,
  execFileSync,
  spawn,
  spawnSync,
} from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Store } from "turnseal";
import { expect, onTestFinished } from "vitest";

export const BINARY = process.env.TURNSEAL_BIN ?? "turnseal";
/** Looks like a GitHub token to the secret rules. */
export const SECRET = ["ghp", "Zk3vQ8mWn1Lr7TxYb2Hc9Jd4Fs6Ga0PeUi5o"].join("_");

export function scratchFolder(): string {
  return mkdtempSync(join(tmpdir(), "turnseal-"));
}

/** A connection that closes with the test. */
export async function open(location = scratchFolder()) {
  const store = await Store.open(location);
  onTestFinished(() => store.close());
  return { store, location };
}

/** The JSON lines that a command prints. Status 1 is a finding. */
export function cli<Row = Record<string, unknown>>(location: string, ...args: string[]): Row[] {
  const ran = spawnSync(BINARY, ["--store", location, "--json", ...args], { encoding: "utf8" });
  expect([0, 1], ran.stderr).toContain(ran.status);
  return ran.stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line) as Row] : []));
}

/** Starts a TypeScript program of this package. It is killed when the test ends. */
export function start(program: string, ...args: string[]): ChildProcessWithoutNullStreams {
  const child = spawn(process.execPath, ["--import", "tsx", program, ...args]);
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

/** The files under a folder that hold this text. */
export function filesWith(folder: string, text: string): string[] {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true });
  const paths = files
    .filter((file) => file.isFile())
    .map((file) => join(file.parentPath, file.name));
  return paths.filter((path) => readFileSync(path).includes(text));
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A git repository with one commit. */
export function repository(): string {
  const cwd = scratchFolder();
  const author = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
  execFileSync("git", ["init", "-qb", "main"], { cwd });
  execFileSync("git", [...author, "commit", "-qm", "Begin", "--allow-empty"], { cwd });
  return cwd;
}
