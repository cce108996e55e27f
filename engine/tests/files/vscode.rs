//! The pitfalls of VS Code's chats.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::streams::text;
use crate::support::{Home, with};

const FOLDER: &str = ".config/Code/User/workspaceStorage/abc";

fn file(ending: &str) -> String {
    format!("{FOLDER}/chatSessions/first.{ending}")
}

fn request(prompt: &str) -> Value {
    json!({
        "requestId": prompt, "timestamp": 1_780_000_000_000_u64, "modelId": "copilot/m",
        "message": {"text": prompt}, "response": [],
    })
}

fn answered(prompt: &str) -> Value {
    with(
        request(prompt),
        json!({"response": [{"value": "ok"}], "completionTokens": 9, "modelState": {"value": 1}}),
    )
}

fn whole(requests: &[Value]) -> Value {
    json!({"version": 3, "sessionId": "first", "requests": requests})
}

fn terminal(state: Value) -> Value {
    let data = json!({"kind": "terminal", "commandLine": {"original": "make"}, "terminalCommandState": state});
    json!({
        "kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": "c",
        "isConfirmed": {"type": 4}, "toolSpecificData": data,
    })
}

pub(crate) fn sample() -> Files {
    let response = json!(["requests", 0, "response"]);
    let log = [
        json!({"kind": 0, "v": whole(&[])}),
        json!({"kind": 2, "k": ["requests"], "v": [request("Build")]}),
        json!({"kind": 2, "k": response, "v": [terminal(json!({})), {"value": "It"}]}),
        json!({"kind": 1, "k": ["requests", 0, "completionTokens"], "v": 4}),
        json!({"kind": 2, "k": response, "i": 0, "v": [terminal(json!({"exitCode": 2})), {"value": "It fails."}]}),
        json!({"kind": 1, "k": ["requests", 0, "completionTokens"], "v": 9}),
        json!({"kind": 1, "k": ["requests", 0, "promptTokens"], "v": 500}),
        json!({"kind": 1, "k": ["requests", 0, "modelState"], "v": {"value": 1}}),
        json!({"kind": 1, "k": ["customTitle"], "v": "The build"}),
    ];
    let workspace = json!({"folder": "file:///my%20app"}).to_string();
    vec![(file("jsonl"), text(&log)), (format!("{FOLDER}/workspace.json"), workspace)]
}

#[tokio::test]
async fn a_change_replaces_what_it_names_and_the_last_requests_input_is_no_total() {
    let home = Home::holding(&sample()).await;
    let told = "user_message: Build | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.tokens("first").await, [None, Some(9), None, None]);
    let summary = home.summary("first").await;
    assert_eq!(
        (summary.title.unwrap(), summary.cwd.unwrap()),
        ("The build".into(), "/my app".into())
    );
}

#[tokio::test]
async fn a_request_that_is_cut_from_the_list_is_undone_and_still_counts() {
    let log = [
        json!({"kind": 0, "v": whole(&[answered("A"), answered("B")])}),
        json!({"kind": 2, "k": ["requests"], "i": 1, "v": [answered("C")]}),
    ];
    let home = Home::with(&file("jsonl"), text(&log)).await;
    assert_eq!(
        Vec::from_iter(home.turns().await.iter().map(|turn| turn.undone)),
        [false, true, false]
    );
    assert_eq!(home.summary("first").await.usage.output, 27);
}

#[tokio::test]
async fn a_chat_is_one_whether_it_is_a_document_a_log_or_a_shortened_log() {
    let [a, b] = ["A", "B"].map(answered);
    let home = Home::with(&file("json"), format!("{:#}", whole(std::slice::from_ref(&a)))).await;
    let start = json!({"kind": 0, "v": whole(std::slice::from_ref(&a))});
    home.put(&file("jsonl"), text(&[start, json!({"kind": 2, "k": ["requests"], "v": [b]})])).await;
    home.put(&file("jsonl"), text(&[json!({"kind": 0, "v": whole(&[a, b])})])).await;
    assert_eq!(
        home.story().await,
        ["A", "B"].map(|prompt| format!("user_message: {prompt} | assistant_message: ok"))
    );
    assert_eq!(home.summary("first").await.usage.output, 18);
}

#[tokio::test]
async fn a_chat_in_which_nothing_was_asked_is_no_session_and_no_fault() {
    let home = Home::new();
    home.write(&file("jsonl"), text(&[json!({"kind": 0, "v": whole(&[])})]));
    let report = home.import("").await;
    assert_eq!((report.sessions, report.notes.len()), (0, 0));
}

#[tokio::test]
async fn a_response_can_end_after_the_next_request_has_begun() {
    let edit = |path: &str| json!({"kind": "textEditGroup", "uri": {"path": path}});
    let removal =
        json!({"kind": "workspaceEdit", "edits": [{"oldResource": {"path": "/a/index.ts"}}]});
    let log = [
        json!({"kind": 0, "v": whole(&[answered("A")])}),
        json!({"kind": 2, "k": ["requests"], "v": [answered("B")]}),
        json!({"kind": 2, "k": ["requests", 0, "response"], "v": [edit("/a/index.ts"), edit("/b/index.ts"), removal]}),
    ];
    let home = Home::with(&file("jsonl"), text(&log)).await;
    assert_eq!(
        home.files().await,
        ["Update /a/index.ts", "Update /b/index.ts", "Delete /a/index.ts"]
    );
}

#[tokio::test]
async fn a_long_turn_that_is_rewritten_at_each_step_is_stored_once() {
    let chat = |parts: usize| {
        let parts =
            Vec::from_iter((0..parts).map(|n| json!({"value": format!("{n} word ").repeat(300)})));
        format!("{:#}", whole(&[with(answered("A"), json!({"response": parts}))]))
    };
    let home = Home::new();
    for parts in 1..=30 {
        home.put(&file("json"), chat(parts)).await;
    }
    let stored = home.stored_bytes().await;
    assert!(stored < 3 * chat(30).len(), "{stored} bytes");
    assert!(home.native().await == chat(30).as_bytes());
}

#[tokio::test]
async fn copilots_transcript_is_read_only_where_the_chat_is_missing() {
    let lines = [
        json!({"type": "session.start", "data": {"sessionId": "first", "vscodeVersion": "1.139.1"}}),
        json!({"type": "user.message", "data": {"content": "Told twice"}}),
        json!({"type": "assistant.message", "data": {"content": "ok"}}),
    ];
    let transcript =
        vec![(format!("{FOLDER}/GitHub.copilot-chat/transcripts/first.jsonl"), text(&lines))];
    let (remote, local) =
        (Home::holding(&transcript).await, Home::holding(&[transcript, sample()].concat()).await);
    assert_eq!(remote.story().await, ["user_message: Told twice | assistant_message: ok"]);
    assert_eq!(remote.summary("first").await.id, local.summary("first").await.id);
    assert_eq!(local.story().await, Home::holding(&sample()).await.story().await);
}
