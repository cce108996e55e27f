//! The pitfalls of Qwen Code's chats.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::claude::transcript;
use crate::support::{Home, with};

const FILE: &str = ".qwen/projects/-app/chats/first.jsonl";

fn message(kind: &str, part: Value) -> Value {
    json!({"type": kind, "message": {"parts": [part]}})
}

fn user(text: &str) -> Value {
    message("user", json!({"text": text}))
}

fn reply(part: Value, prompt: u64) -> Value {
    let usage = json!({
        "promptTokenCount": prompt, "cachedContentTokenCount": 10,
        "candidatesTokenCount": 5, "totalTokenCount": prompt + 8,
    });
    with(message("assistant", part), json!({"model": "m", "usageMetadata": usage}))
}

fn system(subtype: &str, payload: Value) -> Value {
    json!({"type": "system", "subtype": subtype, "systemPayload": payload})
}

fn telemetry(prompt: u64) -> Value {
    let event = json!({
        "event.name": "qwen-code.api_response", "model": "m", "input_token_count": prompt,
        "cached_content_token_count": 10, "output_token_count": 5, "total_token_count": prompt + 8,
    });
    system("ui_telemetry", json!({"uiEvent": event}))
}

pub(crate) fn sample() -> Files {
    let call = json!({"id": "c", "name": "run_shell_command", "args": {"command": "make"}});
    let answer =
        json!({"id": "c", "response": {"output": "Command: make\nOutput: no\nExit Code: 2"}});
    let lines = [
        user("Build"),
        telemetry(100),
        reply(json!({"functionCall": call}), 100),
        message("tool_result", json!({"functionResponse": answer})),
        reply(json!({"text": "It fails."}), 200),
        telemetry(300),
    ];
    vec![(FILE.into(), transcript("first", 0, lines))]
}

#[tokio::test]
async fn a_request_counts_once_wherever_it_is_reported() {
    let home = Home::holding(&sample()).await;
    assert_eq!(home.tokens("first").await, [Some(570), Some(24), Some(30), None]);
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
}

#[tokio::test]
async fn a_rewind_undoes_turns_and_the_clients_own_messages_begin_none() {
    let lines = [
        user("A"),
        reply(json!({"text": "a"}), 20),
        user("B"),
        with(system("rewind", json!({})), json!({"parentUuid": "u1"})),
        user("C"),
        with(user("A task has ended"), json!({"provenance": "system"})),
        reply(json!({"text": "c"}), 30),
    ];
    let turns = Home::with(FILE, transcript("first", 0, lines)).await.turns().await;
    assert_eq!(Vec::from_iter(turns.iter().map(|turn| turn.undone)), [false, true, false]);
}

#[tokio::test]
async fn a_subagent_is_a_session_though_its_lines_bear_its_parents_id() {
    let own = json!({"agentId": "helper", "isSidechain": true});
    let seen = with(reply(json!({"text": "Seen."}), 50), json!({"uuid": "own"}));
    let lines = [user("Look"), seen].map(|line| with(line, own.clone()));
    let home = Home::holding(&sample()).await;
    home.put(
        ".qwen/projects/-app/subagents/first/agent-helper.jsonl",
        transcript("first", 1, lines),
    )
    .await;
    let (parent, child) = (home.summary("first").await, home.summary("helper").await);
    assert_eq!((child.parent, child.usage.input, parent.usage.input), (Some(parent.id), 40, 570));
}
