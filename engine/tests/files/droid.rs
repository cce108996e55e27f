//! The pitfalls of Factory Droid's sessions.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::claude::{FORK, ID};
use crate::support::{Home, jsonl, with};

fn message(role: &str, block: Value) -> Value {
    json!({"type": "message", "message": {"role": role, "content": [block], "modelId": "custom:m-0"}})
}

fn say(role: &str, text: &str) -> Value {
    message(role, json!({"type": "text", "text": text}))
}

fn session(id: &str, header: Value, lines: Vec<Value>, input: u64) -> Files {
    let header = with(
        json!({"type": "session_start", "id": id, "title": "New Session", "cwd": "/app"}),
        header,
    );
    let usage = json!({"inputTokens": input, "outputTokens": input / 10, "cacheReadTokens": 5});
    let file = |ending| format!(".factory/sessions/-app/{id}.{ending}");
    vec![
        (file("jsonl"), jsonl(usize::from(id == FORK), [header].into_iter().chain(lines))),
        (
            file("settings.json"),
            format!("{:#}", json!({"model": "custom:m-0", "tokenUsage": usage})),
        ),
    ]
}

fn build() -> Vec<Value> {
    let call =
        json!({"type": "tool_use", "id": "c", "name": "Execute", "input": {"command": "make"}});
    let output = "no rule\n\n[Process exited with code 2]";
    vec![
        say("user", "<system-reminder>Today is Monday.</system-reminder>"),
        say("user", "<system-reminder>Be brief.</system-reminder>\nBuild"),
        message("assistant", call),
        message("user", json!({"type": "tool_result", "tool_use_id": "c", "content": output})),
        say("assistant", "It fails."),
    ]
}

pub(crate) fn sample() -> Files {
    session(ID, json!({}), build(), 100)
}

#[tokio::test]
async fn a_rewritten_header_and_total_repeat_nothing() {
    let home = Home::holding(&sample()).await;
    for (name, text) in session(ID, json!({"sessionTitle": "The build"}), build(), 300) {
        home.put(&name, text).await;
    }
    let told = "user_message: Build | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
    assert_eq!(home.tokens(ID).await, [300, 30, 5, 0].map(Some));
    let summary = home.summary(ID).await;
    assert_eq!((summary.title.unwrap(), summary.models), ("The build".into(), vec!["m".into()]));
}

#[tokio::test]
async fn without_its_settings_a_session_has_no_tokens_on_record() {
    assert_eq!(Home::holding(&sample()[..1]).await.tokens(ID).await, [None; 4]);
}

#[tokio::test]
async fn a_total_that_goes_on_after_a_compaction_counts_once() {
    let next = session(
        FORK,
        json!({"parent": ID}),
        vec![say("user", "Go on"), say("assistant", "Done.")],
        250,
    );
    let sessions = Home::holding(&[sample(), next].concat()).await.list().await;
    assert_eq!((sessions.len(), sessions.iter().map(|one| one.usage.input).sum()), (2, 250_u64));
}
