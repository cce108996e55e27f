//! Lines of a Codex rollout.

use serde_json::{Value, json};

use super::with;

/// Version 7 UUIDs, in the order of their times.
pub(crate) const PARENT: &str = "01900000-1000-7000-8000-000000000001";
pub(crate) const PARENT_TURN: &str = "01900000-2000-7000-8000-000000000002";
pub(crate) const THREAD: &str = "01900000-3000-7000-8000-000000000003";
pub(crate) const TURN: &str = "01900000-4000-7000-8000-000000000004";

pub(crate) fn file_of(ids: &str) -> String {
    format!(".codex/sessions/2026/07/01/rollout-2026-07-01T10-00-00-{ids}.jsonl")
}

pub(crate) fn line(kind: &str, payload: Value) -> Value {
    json!({"type": kind, "payload": payload})
}

pub(crate) fn header(id: &str, more: Value) -> Value {
    line("session_meta", with(json!({"id": id, "cwd": "/app", "source": "cli"}), more))
}

pub(crate) fn event(kind: &str, more: Value) -> Value {
    line("event_msg", with(json!({"type": kind}), more))
}

pub(crate) fn item(kind: &str, more: Value) -> Value {
    line("response_item", with(json!({"type": kind}), more))
}

pub(crate) fn message(role: &str, text: &str) -> Value {
    item("message", json!({"role": role, "content": [{"text": text}]}))
}

pub(crate) fn call(id: &str, name: &str, arguments: Value) -> Value {
    item("function_call", json!({"call_id": id, "name": name, "arguments": arguments.to_string()}))
}

pub(crate) fn output(id: &str, text: &str) -> Value {
    item("function_call_output", json!({"call_id": id, "output": text}))
}

/// A `token_count` with a running total and a last figure of output tokens.
pub(crate) fn count(total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}});
    event("token_count", json!({"info": info}))
}

/// A whole turn, with the prompt and the reply each written twice.
pub(crate) fn turn(id: &str, prompt: &str, between: Vec<Value>) -> Vec<Value> {
    let start = vec![
        event("task_started", json!({"turn_id": id})),
        message("user", prompt),
        event("user_message", json!({"message": prompt})),
    ];
    let end = vec![
        event("agent_message", json!({"message": "ok"})),
        message("assistant", "ok"),
        event("task_complete", json!({})),
    ];
    [start, between, end].concat()
}

pub(crate) fn numbered(first: u64, lines: Vec<Value>) -> Vec<Value> {
    (first..).zip(lines).map(|(ordinal, line)| with(line, json!({"ordinal": ordinal}))).collect()
}

pub(crate) fn sample() -> Vec<Value> {
    let work = vec![
        call("c", "shell_command", json!({"command": "ls é"})),
        output("c", "Exit code: 1\nOutput:\nno"),
        count(7, 7),
    ];
    [
        vec![header(THREAD, json!({}))],
        turn(TURN, "りんご?", work),
        turn("next", "And pears?", vec![]),
    ]
    .concat()
}
