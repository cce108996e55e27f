//! The pitfalls of Kimi Code's sessions.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::agents::Files;
use crate::support::{Home, with};

fn file(name: &str) -> String {
    format!(".kimi-code/sessions/wd_app_{}/first/{name}", hex::encode(&Sha256::digest("/app")[..6]))
}

fn prompt(text: &str) -> Value {
    json!({"type": "turn.prompt", "input": [{"type": "text", "text": text}], "origin": {"kind": "user"}})
}

fn step(event: Value) -> Value {
    json!({"type": "context.append_loop_event", "event": event})
}

fn bash(command: &str, result: Value) -> [Value; 2] {
    [
        step(
            json!({"type": "tool.call", "toolCallId": command, "name": "Bash", "args": {"command": command}}),
        ),
        step(json!({"type": "tool.result", "toolCallId": command, "result": result})),
    ]
}

fn reply(text: &str) -> [Value; 5] {
    let usage =
        json!({"inputOther": 10, "output": 2, "inputCacheRead": 30, "inputCacheCreation": 4});
    [
        json!({"type": "llm.request", "model": "m"}),
        step(json!({"type": "content.part", "part": {"type": "text", "text": text}})),
        step(json!({"type": "step.end", "usage": usage})),
        json!({"type": "usage.record", "model": "my alias", "usage": usage}),
        json!({"type": "turn.ended", "reason": "completed"}),
    ]
}

fn wire(lines: &[&[Value]]) -> String {
    let start: u64 = 1_780_000_000_000;
    let header = json!({"type": "metadata", "protocol_version": "1.4", "created_at": start});
    let lines = [header].into_iter().chain(lines.concat()).zip(start..);
    lines.map(|(line, time)| format!("{}\n", with(line, json!({"time": time})))).collect()
}

pub(crate) fn sample() -> Files {
    let failed = json!({"isError": true, "output": "no rule\nCommand failed with exit code: 2."});
    vec![
        (
            file("agents/main/wire.jsonl"),
            wire(&[&[prompt("Build")], &bash("make", failed), &reply("It fails.")]),
        ),
        (file("state.json"), json!({"title": "The build", "workDir": "/app"}).to_string()),
    ]
}

#[tokio::test]
async fn tokens_that_are_told_twice_count_once_under_the_models_own_name() {
    let home = Home::holding(&sample()).await;
    let summary = home.summary("first").await;
    assert_eq!((summary.models, summary.cwd.unwrap()), (vec!["m".to_owned()], "/app".into()));
    assert_eq!(home.tokens("first").await, [10, 2, 30, 4].map(Some));
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
}

#[tokio::test]
async fn a_background_command_has_no_exit_code_until_its_task_ends() {
    let started =
        [&[prompt("Serve")][..], &bash("serve", json!({"output": "task_id: t1\nstatus: running"}))]
            .concat();
    let name = file("agents/main/wire.jsonl");
    let home = Home::with(&name, wire(&[&started])).await;
    assert_eq!(home.commands().await, [("serve".into(), None)]);
    let ended = json!({"type": "task.terminated", "info": {"taskId": "t1", "exitCode": 3}});
    home.put(&name, wire(&[&started, &[ended]])).await;
    assert_eq!(home.commands().await, [("serve".into(), Some(3))]);
}

#[tokio::test]
async fn an_undo_marks_turns_and_a_subagent_is_known_by_its_folder() {
    let undo = json!({"type": "context.undo", "count": 1});
    let main = wire(&[&[prompt("A")], &reply("a"), &[prompt("B")], &reply("b"), &[undo]]);
    let home = Home::with(&file("agents/main/wire.jsonl"), main).await;
    assert_eq!(Vec::from_iter(home.turns().await.iter().map(|turn| turn.undone)), [false, true]);
    home.put(&file("agents/helper/wire.jsonl"), wire(&[&[prompt("Look")]])).await;
    assert_eq!(home.summary("helper").await.parent, Some(home.summary("first").await.id));
}
