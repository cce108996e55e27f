//! Lines of a Claude Code transcript.

use serde_json::{Value, json};

use super::{jsonl, with};

pub(crate) const ID: &str = "11111111-1111-4111-8111-111111111111";
pub(crate) const FORK: &str = "22222222-2222-4222-8222-222222222222";

pub(crate) fn file_of(id: &str) -> String {
    format!(".claude/projects/-app/{id}.jsonl")
}

/// A transcript in which line `n` has the uuid `un` and follows the one before, unless it says otherwise.
pub(crate) fn transcript(
    id: &str,
    minute: usize,
    lines: impl IntoIterator<Item = Value>,
) -> String {
    let line = |(n, line): (usize, Value)| {
        let parent = n.checked_sub(1).map(|n| format!("u{n}"));
        with(
            json!({"uuid": format!("u{n}"), "parentUuid": parent, "sessionId": id, "cwd": "/app"}),
            line,
        )
    };
    jsonl(minute, lines.into_iter().enumerate().map(line))
}

pub(crate) fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"content": content.into()}})
}

pub(crate) fn response(id: &str, block: Value, usage: Value) -> Value {
    json!({"type": "assistant", "message": {"id": id, "model": "opus", "content": [block], "usage": usage}})
}

pub(crate) fn reply(text: &str) -> Value {
    let usage = json!({"input_tokens": 1, "output_tokens": 10});
    response(&format!("msg {text}"), json!({"type": "text", "text": text}), usage)
}

pub(crate) fn call(id: &str, name: &str, input: Value) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
    response(&format!("msg {id}"), block, json!({"output_tokens": 5}))
}

pub(crate) fn bash(command: &str) -> Value {
    call(command, "Bash", json!({"command": command}))
}

pub(crate) fn result(id: &str, text: &str, is_error: bool) -> Value {
    user(json!([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}]))
}

/// Two turns with a command, an edit and text in several scripts.
pub(crate) fn sample() -> Vec<Value> {
    vec![
        user("Écris 日本語 🌊\u{2028}ok"),
        bash("make"),
        result("make", "Exit code 2", true),
        call("w", "Write", json!({"file_path": "a.txt", "content": "a\n"})),
        result("w", "done", false),
        reply("Written."),
        user("Thanks"),
        reply("Welcome."),
    ]
}
