// The events that tell what a framework's messages mean, for `show`, `commands`, `audit` and `usage`.

import type { EventInput } from "../protocol.js";

/** What the adapters that read tool calls have in common. */
export interface AdapterOptions {
  /** More names of tools that run their `command`, `commands` or `cmd` argument in a shell. */
  shellTools?: string[];
}

const SHELL_TOOL =
  /^(bash|sh|shell|terminal|exec|execute|local_?shell|(run|exec|execute|shell)_?(shell_?)?command|run_?(shell|bash))$/i;

/** The value at a path of keys, if there is one. */
export function at(value: unknown, ...path: (string | number)[]): unknown {
  return path.reduce<unknown>((inner, key) => (inner as Record<string, unknown>)?.[key], value);
}

/** The value that a text holds as JSON, or else the text. */
export function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** The text of a message's content: a string, or parts of which some have `text`. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  const texts = [content].flat().map((part) => at(part, "text"));
  return texts.filter((text) => typeof text === "string").join("\n");
}

export function said(
  kind: "user_message" | "assistant_message" | "reasoning",
  id: string,
  text: string,
): EventInput[] {
  return text ? [{ type: "item", id, kind, text }] : [];
}

/** A call that has no result yet. */
export function called(
  id: string,
  tool: string,
  input: unknown,
  options: AdapterOptions,
): EventInput {
  const call = { type: "item", id, tool, input, status: "in_progress" } as const;
  const isShell = SHELL_TOOL.test(tool) || options.shellTools?.includes(tool);
  const command = isShell ? commandIn(input) : undefined;
  if (command !== undefined) return { ...call, kind: "command", text: command };
  const values = typeof input === "object" ? Object.values(input ?? {}) : [input];
  const main = values.find((value): value is string => typeof value === "string");
  return { ...call, kind: "tool_call", text: main?.slice(0, 200) ?? "" };
}

function commandIn(input: unknown): string | undefined {
  const commands = at(input, "commands");
  if (Array.isArray(commands)) return commands.join("\n");
  const command = at(input, "command") ?? at(input, "cmd") ?? commands ?? input;
  if (Array.isArray(command)) return command.map((word) => quoted(String(word))).join(" ");
  return typeof command === "string" ? command : undefined;
}

function quoted(word: string): string {
  return /^[\w./=:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A call's result. An exit code in it, other than 0, fails the call. */
export function returned(id: string, result: unknown, hasFailed = false) {
  const fields = parsed(result);
  const code = at(fields, "exitCode") ?? at(fields, "exit_code");
  const exit_code = typeof code === "number" && code === (code | 0) ? code : undefined;
  const output = typeof result === "string" ? result : JSON.stringify(result);
  const status = hasFailed || exit_code ? "failed" : "completed";
  return { type: "item_updated", id, status, output, exit_code } as const satisfies EventInput;
}

/** A response's tokens. Frameworks count cached tokens as input too, and turnseal does not. */
export function spent(
  response: string,
  model: unknown,
  tokens: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number },
): EventInput {
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = tokens;
  return {
    type: "usage",
    response,
    model: typeof model === "string" ? model : undefined,
    input: Math.max(0, input - cacheRead - cacheWrite),
    output,
    cache_read: cacheRead,
    cache_write: cacheWrite,
  };
}

export function failed(message: string) {
  const failure = { class: "error", message } as const;
  return { type: "turn_ended", status: "failed", failure } as const satisfies EventInput;
}
