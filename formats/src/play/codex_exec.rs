//! Plays a session as `codex exec --json`.

use std::collections::HashMap;

use serde_json::{Value, json};
use turnseal_core::{Detail, Item, ItemStatus, Outcome, Tokens, path};

use super::calls;
use super::dialect::{Act, Dialect, Ending, Job, Wire};
use super::take::Voice;

#[derive(Default)]
pub(super) struct Exec {
    has_thread: bool,
    items: u64,
    /// The item of each call that is running.
    open: HashMap<String, String>,
    /// The to-do list, which is one item until the turn ends.
    plan: Option<Value>,
    total: Tokens,
}

impl Exec {
    fn id(&mut self) -> String {
        self.items += 1;
        format!("item_{}", self.items - 1)
    }

    fn call(&mut self, call: &Item, wire: &mut Wire) {
        let Some(steps) = calls::steps(call) else {
            let id = self.id();
            send("item.started", item(&id, call, false, &wire.cwd), wire);
            self.open.insert(call.id.clone(), id);
            return;
        };
        let (kind, id) = match self.plan.take() {
            Some(plan) => ("item.updated", plan["id"].clone()),
            None => ("item.started", self.id().into()),
        };
        let steps = steps.iter().map(
            |step| json!({"text": step.text, "completed": step.status == ItemStatus::Completed}),
        );
        let plan = json!({"id": id, "type": "todo_list", "items": Value::from_iter(steps)});
        send(kind, self.plan.insert(plan).clone(), wire);
    }
}

impl Dialect for Exec {
    fn begin(&mut self, _: Job, wire: &mut Wire) {
        if !std::mem::replace(&mut self.has_thread, true) {
            wire.send(json!({"type": "thread.started", "thread_id": wire.session_uuid()}));
        }
        wire.send(json!({"type": "turn.started"}));
    }

    fn act(&mut self, act: Act, wire: &mut Wire) {
        let completed = match act {
            Act::TextEnd(voice, text) => {
                let kind = if voice == Voice::Reply { "agent_message" } else { "reasoning" };
                json!({"id": self.id(), "type": kind, "text": text})
            }
            Act::Warning(text) => json!({"id": self.id(), "type": "error", "message": text}),
            Act::Call(call) => return self.call(call, wire),
            Act::Result(call) => match self.open.remove(&call.id) {
                Some(id) => item(&id, call, true, &wire.cwd),
                None => return,
            },
            _ => return,
        };
        send("item.completed", completed, wire);
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire) {
        self.plan.take().into_iter().for_each(|plan| send("item.completed", plan, wire));
        self.total = self.total.plus(ending.usage);
        let Tokens { output, cache_read, cache_write, .. } = self.total;
        match ending.outcome {
            Outcome::Completed => wire.send(json!({"type": "turn.completed", "usage": {
                "input_tokens": Tokens { output: 0, ..self.total }.total(),
                "cached_input_tokens": cache_read, "cache_write_input_tokens": cache_write,
                "output_tokens": output, "reasoning_output_tokens": 0}})),
            Outcome::Failed => {
                wire.send(json!({"type": "error", "message": ending.message()}));
                wire.send(json!({"type": "turn.failed", "error": {"message": ending.message()}}));
            }
            // An interrupted run has no closing event.
            Outcome::Cancelled | Outcome::Interrupted => {}
        }
    }
}

fn send(kind: &str, item: Value, wire: &mut Wire) {
    wire.send(json!({"type": kind, "item": item}));
}

fn item(id: &str, call: &Item, has_ended: bool, cwd: &str) -> Value {
    let status = match has_ended {
        false => "in_progress",
        true if calls::has_failed(call) => "failed",
        true => "completed",
    };
    match &call.detail {
        Detail::Command { .. } => {
            let is_declined = has_ended && call.status == ItemStatus::Declined;
            json!({"id": id, "type": "command_execution", "command": calls::shell_line(&call.text),
                "aggregated_output": call.output.as_deref().filter(|_| has_ended).unwrap_or(""),
                "exit_code": calls::exit_code(call).filter(|_| has_ended),
                "status": if is_declined { "declined" } else { status }})
        }
        Detail::FileChange { changes } => {
            let changes = changes.iter().map(
                |change| json!({"path": path::resolve(cwd, &change.path), "kind": change.change}),
            );
            json!({"id": id, "type": "file_change", "changes": Value::from_iter(changes), "status": status})
        }
        _ if is_web_search(call) => json!({"id": id, "type": "web_search", "query": call.text}),
        _ => {
            let mut item = foreign_call(id, call, has_ended, "mcp_tool_call", "structured_content");
            item["status"] = status.into();
            item
        }
    }
}

pub(super) fn is_web_search(call: &Item) -> bool {
    matches!(calls::name(call), "web_search" | "WebSearch" | "websearch")
}

/// Codex has no item for an arbitrary tool but that of an MCP server's.
pub(super) fn foreign_call(
    id: &str,
    call: &Item,
    has_ended: bool,
    kind: &str,
    structured_key: &str,
) -> Value {
    let name = calls::name(call);
    let served = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    let (server, tool) = served.unwrap_or(("recording", name));
    let (output, has_failed) = (calls::output(call), calls::has_failed(call));
    let result = json!({"content": [{"type": "text", "text": output}], structured_key: null});
    json!({"id": id, "type": kind, "server": server, "tool": tool, "arguments": calls::arguments(call),
        "result": (has_ended && !has_failed).then_some(result),
        "error": (has_ended && has_failed).then(|| json!({"message": output}))})
}
