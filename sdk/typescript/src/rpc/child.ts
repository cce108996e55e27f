import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Link } from "./link.js";

const STDERR_CHARS_MAX = 2000;

/** Starts `turnseal rpc`, which runs until its standard input ends. */
export function startChild(binary: string, store?: string, env = process.env): Link {
  const child = spawn(binary, ["rpc"], {
    // A store's URL can hold a password, and any user can read a process's arguments.
    env: store === undefined ? env : { ...env, TURNSEAL_STORE: store },
    // In a group of its own it is spared a terminal's Ctrl-C, so the host can still end its turn.
    detached: process.platform !== "win32",
    windowsHide: true,
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARS_MAX);
  });
  // A broken pipe means that the child has gone, and `ended` says why.
  child.stdin.on("error", () => undefined);
  const ended = new Promise<string>((resolve) => {
    child.on("error", ({ message }) => {
      resolve(`could not start turnseal (${message}): put it on PATH, or set TURNSEAL_BIN`);
    });
    child.on("close", (status, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
      resolve([`turnseal ${how}`, stderr.trim()].filter(Boolean).join(": "));
    });
  });
  const handles = [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])];
  return {
    incoming: child.stdout,
    outgoing: child.stdin,
    ended,
    hold: (isHeld) => handles.forEach((handle) => (isHeld ? handle.ref() : handle.unref())),
  };
}
