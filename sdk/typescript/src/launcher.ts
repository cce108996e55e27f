#!/usr/bin/env node
// The `turnseal` command of the npm package: it runs the program for this system in its place.

import { spawn } from "node:child_process";
import { accessSync, constants as files } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { packagedProgram, PROGRAM_PACKAGE } from "./rpc/program.js";

type Execve = (file: string, words: string[], env: NodeJS.ProcessEnv) => never;

const IS_WINDOWS = process.platform === "win32";
const KEYBOARD_SIGNALS: NodeJS.Signals[] = ["SIGINT", IS_WINDOWS ? "SIGBREAK" : "SIGQUIT"];

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(2);
}

function runAsChild(program: string, words: string[]): void {
  // A terminal signals the child too, and turnseal takes a second signal as an order to hurry.
  const sentToBoth = IS_WINDOWS || [0, 1, 2].some(isatty) ? KEYBOARD_SIGNALS : [];
  for (const signal of [...KEYBOARD_SIGNALS, "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => sentToBoth.includes(signal) || child.kill(signal));
  }
  const child = spawn(program, words, { stdio: "inherit" });
  child.on("error", ({ message }) => fail(`cannot start turnseal: ${message}`));
  child.on("exit", (status, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 2);
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

const program =
  packagedProgram() ??
  fail(
    `${PROGRAM_PACKAGE} is not installed. Install turnseal with its optional dependencies, ` +
      "or with cargo if there is no package for this system.",
  );
try {
  // Node aborts if `execve` fails.
  accessSync(program, files.X_OK);
} catch {
  fail(`${program} is not executable`);
}
const words = process.argv.slice(2);
// Node has this from version 22.15 on.
const { execve } = process as { execve?: Execve };
if (execve && !IS_WINDOWS) execve(program, [program, ...words], process.env);
else runAsChild(program, words);
