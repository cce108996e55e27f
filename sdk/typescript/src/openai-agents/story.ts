// Tells a session's items as turns.

import { randomUUID } from "node:crypto";
import type { AgentInputItem } from "@openai/agents";
import { type AdapterOptions, at, parsed, said, textOf } from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";
import type { Run } from "./run.js";
import { toolCall, toolResult } from "./tools.js";

const BUILT_IN_TOOLS = new Map([
  ["shell_call", "shell"],
  ["apply_patch_call", "apply_patch"],
  ["computer_call", "computer"],
]);

export const isPrompt = (item: unknown) => at(item, "role") === "user";

/** For a run that is not traced: a prompt starts a turn, which ends once nothing is awaited. */
export function tellTurns(items: AgentInputItem[], options: AdapterOptions) {
  const events: EventInput[] = [];
  const awaited = new Set<string>();
  let turn: string | undefined;
  for (const [index, item] of items.entries()) {
    if (isPrompt(item) && !isPrompt(items[index - 1])) {
      turn = randomUUID();
      awaited.clear();
      events.push({ type: "turn_started", turn, prompt: textOf(at(item, "content")) });
      continue;
    }
    if (callOf(item)) awaited.add(callIdOf(item));
    if (isResult(item)) awaited.delete(callIdOf(item));
    events.push(...tellItem(item, options));
  }
  const last = items.at(-1);
  const isOver = awaited.size === 0 && (at(last, "role") === "assistant" || isResult(last));
  return { events, turn, isOver };
}

/** For a traced run: the items that its spans have not shown. */
export function tellRest(items: AgentInputItem[], run: Run, options: AdapterOptions): EventInput[] {
  const answered = new Set(items.filter(isResult).map(callIdOf));
  const untold = new Set<string>();
  return items.flatMap((item) => {
    const call = callOf(item);
    if (call) {
      // A call that waits for approval gets its span in the run that resumes.
      if (run.wasTold(call.spanName, call.input) || !answered.has(callIdOf(item))) return [];
      untold.add(callIdOf(item));
    } else if (isResult(item)) {
      if (!untold.has(callIdOf(item))) return [];
    } else if ("role" in item) {
      const text = textOf(item.content);
      if (run.wasTold(item.role, text)) return [];
      // A streamed run stores its prompt before any span shows it.
      if (isPrompt(item)) run.note("user", text);
    }
    return tellItem(item, options);
  });
}

function tellItem(item: AgentInputItem, options: AdapterOptions): EventInput[] {
  const id = randomUUID();
  const call = callOf(item);
  if (call) return [toolCall(callIdOf(item), call.tool, call.input, options)];
  if (isResult(item)) {
    const hasFailed = at(item, "status") === "failed" || at(item, "status") === "incomplete";
    return [toolResult(callIdOf(item), at(item, "output"), hasFailed)];
  }
  if (item.type === "hosted_tool_call") {
    const input = parsed(item.arguments) ?? at(item.providerData, "action");
    const result = toolResult(id, item.output, item.status === "failed");
    return [toolCall(id, item.name, input, options), result];
  }
  if (item.type === "reasoning") return said("reasoning", id, textOf(item.content));
  if (item.type === "compaction") return [{ type: "item", id, kind: "compaction" }];
  if (!("role" in item) || item.role === "system") return [];
  return said(isPrompt(item) ? "user_message" : "assistant_message", id, textOf(item.content));
}

function callOf(item: AgentInputItem) {
  if (item.type === "function_call") {
    const tool = item.namespace ? `${item.namespace}.${item.name}` : item.name;
    return { tool, spanName: tool, input: parsed(item.arguments) };
  }
  const tool = BUILT_IN_TOOLS.get(item.type ?? "");
  const input = at(item, "actions") ?? at(item, "action") ?? at(item, "operation");
  return tool ? { tool, spanName: undefined, input: parsed(JSON.stringify(input)) } : undefined;
}

function isResult(item: AgentInputItem | undefined): boolean {
  return /_call_(result|output)$/.test(item?.type ?? "");
}

function callIdOf(item: AgentInputItem): string {
  return String(at(item, "callId"));
}
