//! The pitfalls of GitHub Copilot CLI's sessions.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::{Home, jsonl, with};

const FILE: &str = ".copilot/session-state/first/events.jsonl";

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

fn user(text: &str) -> Value {
    event("user.message", json!({"content": text}))
}

fn reply(text: &str) -> Value {
    event("assistant.message", json!({"content": text, "outputTokens": 7}))
}

fn bash(command: &str, output: &str) -> [Value; 2] {
    let call =
        json!({"toolCallId": command, "toolName": "bash", "arguments": {"command": command}});
    let result = json!({"toolCallId": command, "success": true, "result": {"content": output}});
    [event("tool.execution_start", call), event("tool.execution_complete", result)]
}

fn shutdown(requests: u64, input: u64, output: u64) -> Value {
    let usage = json!({"inputTokens": input, "outputTokens": output, "cacheReadTokens": input / 2});
    let totals = json!({"m": {"requests": {"count": requests}, "usage": usage}});
    event("session.shutdown", json!({"modelMetrics": totals}))
}

fn text(events: impl IntoIterator<Item = Value>) -> String {
    let start = json!({"sessionId": "first", "selectedModel": "m", "context": {"cwd": "/app"}});
    let events = [event("session.start", start)].into_iter().chain(events).enumerate();
    jsonl(0, events.map(|(n, event)| with(event, json!({"id": format!("e{n}")}))))
}

pub(crate) fn sample() -> Files {
    let [call, result] = bash("make", "no rule\n<exited with exit code 2>");
    let events = [user("Build"), call, result, reply("It fails."), shutdown(1, 100, 7)];
    let workspace = ".copilot/session-state/first/workspace.yaml";
    vec![(FILE.into(), text(events)), (workspace.into(), "id: first\nname: The build\n".into())]
}

#[tokio::test]
async fn a_call_that_succeeded_can_be_a_command_that_failed() {
    let home = Home::holding(&sample()).await;
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
    assert_eq!(home.summary("first").await.title.unwrap(), "The build");
    assert_eq!(home.tokens("first").await, [50, 7, 50, 0].map(Some));
}

#[tokio::test]
async fn a_resumed_session_counts_once_whether_its_totals_go_on_or_start_again() {
    for second in [shutdown(3, 400, 21), shutdown(2, 300, 14)] {
        let first =
            [user("A"), reply("a"), shutdown(1, 100, 7), event("session.resume", json!({}))];
        let events = first.into_iter().chain([user("B"), reply("b"), reply("c"), second]);
        let home = Home::with(FILE, text(events)).await;
        assert_eq!(home.tokens("first").await, [200, 21, 200, 0].map(Some));
    }
}

#[tokio::test]
async fn requests_on_record_replace_the_totals() {
    let usage = json!({"usage": {"model": "m", "inputTokens": 100, "outputTokens": 7}});
    let events = [user("A"), reply("a"), event("session.usage_record", usage), shutdown(1, 100, 7)];
    assert_eq!(
        Home::with(FILE, text(events)).await.tokens("first").await,
        [100, 7, 0, 0].map(Some)
    );
}

#[tokio::test]
async fn a_killed_run_has_only_its_output_on_record() {
    let home = Home::with(FILE, text([user("A"), reply("a"), reply("b")])).await;
    assert_eq!(home.tokens("first").await, [None, Some(14), None, None]);
}

#[tokio::test]
async fn a_subagents_prompt_begins_no_turn_and_a_background_command_ends_later() {
    let [call, result] = bash("serve", "<command started in background with shellId: 3>");
    let ended = json!({"kind": {"type": "shell_completed", "shellId": "3", "exitCode": 1}});
    let aside = with(user("Look"), json!({"agentId": "helper"}));
    let events = [user("A"), call, result, aside, event("system.notification", ended), reply("a")];
    let home = Home::with(FILE, text(events)).await;
    assert_eq!(home.turns().await.len(), 1);
    assert_eq!(home.commands().await, [("serve".into(), Some(1))]);
}

#[tokio::test]
async fn a_slow_command_ends_when_its_shell_is_read() {
    let started = bash("make", "<command with shellId: 3 is still running after 30 seconds.>");
    let read = [
        event("tool.execution_start", json!({"toolCallId": "r", "toolName": "read_bash"})),
        event(
            "tool.execution_complete",
            json!({"toolCallId": "r", "success": true, "result": {"content": "no\n<command with id: 3 exited with exit code 1>"}}),
        ),
    ];
    let home = Home::with(FILE, text([user("A")].into_iter().chain(started).chain(read))).await;
    assert_eq!(home.commands().await, [("make".into(), Some(1))]);
}
