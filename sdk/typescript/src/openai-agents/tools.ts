// Calls and results, with what is particular to the SDK's shell and patch tools.

import {
  type AdapterOptions,
  at,
  called,
  parsed,
  returned,
  textOf,
} from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";

const CHANGES = new Map([
  ["create_file", "add"],
  ["update_file", "update"],
  ["delete_file", "delete"],
] as const);

interface ShellOutput {
  stdout: string;
  stderr: string;
  outcome: { type: "exit" | "timeout"; exitCode?: number | null };
}

export function toolCall(
  id: string,
  tool: string,
  input: unknown,
  options: AdapterOptions,
): EventInput {
  const change = CHANGES.get(at(input, "type") as never);
  const [path, diff] = [at(input, "path"), at(input, "diff") as string | undefined];
  if (!change || typeof path !== "string") return called(id, tool, input, options);
  const changes = [{ path, change, diff }];
  return {
    type: "item",
    kind: "file_change",
    id,
    tool,
    text: path,
    changes,
    status: "in_progress",
  };
}

export function toolResult(id: string, output: unknown, hasFailed: boolean): EventInput {
  const value = parsed(output);
  if (!Array.isArray(value) || !at(value, 0, "outcome", "type")) {
    return returned(id, textOf(output) || output, hasFailed);
  }
  const runs = value as ShellOutput[];
  const failure = runs.find(({ outcome }) => outcome.exitCode !== 0);
  return {
    ...returned(id, runs.map((run) => run.stdout + run.stderr).join(""), hasFailed || !!failure),
    exit_code: failure ? (failure.outcome.exitCode ?? undefined) : 0,
  };
}
