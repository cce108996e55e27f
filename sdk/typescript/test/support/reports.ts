import { expect } from "vitest";
import { cli } from "./scratch.js";

interface Shown {
  summary: { prompts: number; tool_calls: number };
  turns: { status: string; items: { kind: string; text: string; status: string }[] }[];
}

/** A command that `audit` objects to. No test runs it. */
export const RISKY = "git push --force origin main";

/** What `show` says: for each turn its status, and then its items. */
export function shown(location: string, session: string): string[][] {
  const [{ turns }] = cli<Shown>(location, "show", session) as [Shown];
  return turns.map(({ status, items }) => [
    status,
    ...items.map(({ kind, text, status }) => {
      return `${kind}: ${text}${status === "completed" ? "" : ` (${status})`}`;
    }),
  ]);
}

/** What the other reports say of a whole store, which must verify. */
export function reported(location: string) {
  expect(cli(location, "verify")).toMatchObject([{ ok: true, problems: [] }]);
  const total = (rows: Record<string, number>[], key: string) =>
    rows.reduce((sum, row) => sum + (row[key] ?? NaN), 0);
  const sessions = cli<Record<string, number>>(location, "list", "--all");
  const usage = cli<Record<string, number>>(location, "usage");
  return {
    prompts: total(sessions, "prompts"),
    calls: total(sessions, "tool_calls"),
    commands: cli(location, "commands").map(({ command, exit_code }) => [command, exit_code]),
    findings: cli(location, "audit").flatMap(({ rule }) => (rule === "network" ? [] : [rule])),
    tokens: ["input", "output", "cache_read", "cache_write"].map((key) => total(usage, key)),
  };
}
