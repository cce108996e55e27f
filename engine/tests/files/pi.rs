//! The pitfalls of pi's sessions.

use serde_json::{Value, json};
use turnseal::Tokens;

use crate::restore::restore;
use crate::support::{Home, jsonl, with};

const FILE: &str = ".pi/agent/sessions/--work-app--/2026-07-01T10-00-00-000Z_first.jsonl";

fn header(id: &str) -> Value {
    json!({"type": "session", "id": id, "cwd": "/work/app"})
}

fn message(role: &str, fields: Value) -> Value {
    json!({"type": "message", "message": with(json!({"role": role}), fields)})
}

fn user(text: &str) -> Value {
    message("user", json!({"content": text}))
}

fn usage() -> Value {
    json!({"input": 1, "output": 2, "cacheRead": 3, "cacheWrite": 4})
}

fn response(content: Value, stop: &str) -> Value {
    message(
        "assistant",
        json!({"content": content, "model": "m", "usage": usage(), "stopReason": stop}),
    )
}

fn reply(text: &str) -> Value {
    response(json!([{"type": "text", "text": text}]), "stop")
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    json!({"type": "toolCall", "id": id, "name": name, "arguments": arguments})
}

fn bash(id: &str, command: &str) -> Value {
    response(json!([call(id, "bash", json!({"command": command}))]), "toolUse")
}

fn result(id: &str, text: &str, is_error: bool) -> Value {
    let content = json!([{"type": "text", "text": text}]);
    message("toolResult", json!({"toolCallId": id, "content": content, "isError": is_error}))
}

/// `entry` with more fields in its message.
fn saying(mut entry: Value, more: Value) -> Value {
    entry["message"] = with(entry["message"].take(), more);
    entry
}

fn node(id: &str, parent: Option<&str>, entry: Value) -> Value {
    with(entry, json!({"id": id, "parentId": parent}))
}

pub(crate) fn sample() -> Vec<Value> {
    vec![header("first"), user("Go"), bash("c", "ls"), result("c", "é", false), reply("Done.")]
}

async fn read(entries: impl IntoIterator<Item = Value>) -> Home {
    Home::with(FILE, jsonl(0, [header("first")].into_iter().chain(entries))).await
}

#[tokio::test]
async fn a_branch_undoes_the_turns_that_it_leaves_behind() {
    let mut entries = vec![
        node("1", None, user("A")),
        node("2", Some("1"), reply("a")),
        node("3", Some("2"), user("B")),
        node("4", Some("3"), reply("b")),
        node("5", Some("2"), json!({"type": "label"})),
        node("6", Some("5"), user("C")),
        node("7", Some("5"), user("D")),
        node("7", Some("5"), user("D")),
        node("8", Some("lost"), json!({"type": "session_info", "name": "Tries"})),
    ];
    let home = read(entries.clone()).await;
    let undone: Vec<_> = home.turns().await.iter().map(|turn| turn.undone).collect();
    assert_eq!(undone, [false, true, true, false]);
    let summary = home.summary("first").await;
    assert_eq!((summary.usage.input, summary.title.unwrap()), (2, "Tries".into()));

    entries.push(node("9", None, user("Anew")));
    assert!(read(entries).await.turns().await[..4].iter().all(|turn| turn.undone));
}

#[tokio::test]
async fn a_copied_response_counts_once_even_if_its_entry_is_renamed() {
    let copied = saying(reply("a"), json!({"timestamp": 1000}));
    let original = jsonl(0, [header("first"), user("A"), copied.clone()]);
    let fork = jsonl(
        5,
        [
            with(header("second"), json!({"version": 3, "parentSession": format!("/home/{FILE}")})),
            node("1", None, user("A")),
            node("2", Some("1"), copied),
            node("3", Some("2"), reply("b")),
        ],
    );
    let home = Home::with("fork.jsonl", fork).await;
    assert_eq!(home.summary("second").await.usage.input, 2);
    home.put(FILE, original).await;
    let (first, second) = (home.summary("first").await, home.summary("second").await);
    assert_eq!((first.usage.input, second.usage.input), (1, 1));
    assert_eq!(second.forked_from, Some(first.id));
}

#[tokio::test]
async fn tokens_outside_replies_count_and_a_chosen_model_does_not() {
    let home = read([
        json!({"type": "model_change", "modelId": "unused"}),
        user("Go"),
        bash("c", "ls"),
        saying(result("c", "", false), json!({"usage": usage()})),
        json!({"type": "compaction", "summary": "So far", "usage": usage()}),
        json!({"type": "branch_summary", "summary": "Left", "usage": usage()}),
        json!({"type": "usage", "kind": "cache_warm", "usage": usage()}),
    ])
    .await;
    let summary = home.summary("first").await;
    assert_eq!(summary.usage, Tokens { input: 5, output: 10, cache_read: 15, cache_write: 20 });
    assert_eq!(summary.models, ["m"]);
}

#[tokio::test]
async fn commands_end_as_their_results_say_even_under_one_id() {
    let nested =
        json!({"calls": [{"name": "bash", "arguments": {"command": "inner"}, "status": "ok"}]});
    let home = read([
        user("Go"),
        bash("c", "fails"),
        result("c", "no\n\nCommand exited with code 2", true),
        bash("c", "quotes"),
        saying(result("c", "Command exited with code 9", false), json!({"nestedCalls": nested})),
        bash("d", "sleeps"),
        result("d", "Command aborted", true),
        saying(bash("e", "never"), json!({"stopReason": "aborted"})),
        message("bashExecution", json!({"command": "mine", "exitCode": 1})),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Cancelled] user_message: Go | command: fails [failed] | command: quotes | command: inner | command: sleeps [cancelled] | command: never [cancelled]",
            "command: mine [failed]"
        ]
    );
    let codes: Vec<_> = home.commands().await.into_iter().map(|(_, code)| code).collect();
    assert_eq!(codes, [Some(2), Some(0), None, None, None, Some(1)]);
    let summary = home.summary("first").await;
    assert_eq!((summary.prompts, summary.tool_calls), (1, 4));
}

#[tokio::test]
async fn only_an_edit_that_succeeded_changes_a_file() {
    let edit = |path| call(path, "edit", json!({"path": path, "oldText": "a", "newText": "b"}));
    let patch = json!({"details": {"patch": "--- a\n+++ a\n@@ -1 +1 @@\n-a\n+b\n"}});
    let home = read([
        response(json!([edit("good"), edit("bad"), edit("open")]), "toolUse"),
        result("bad", "No match", true),
        saying(result("good", "Done", false), patch),
    ])
    .await;
    assert_eq!(home.files().await, ["Update /work/app/good"]);
    let diff =
        |at: usize, turn: &turnseal::Turn| json!(turn.items[at].item)["changes"][0]["diff"].clone();
    let turn = &home.turns().await[0];
    assert_eq!([diff(0, turn), diff(1, turn)], ["@@ -1 +1 @@\n-a\n+b\n", "-a\n+b\n"]);
}

#[tokio::test]
async fn an_error_fails_its_turn_unless_a_retry_follows() {
    let error = saying(response(json!([]), "error"), json!({"errorMessage": "429"}));
    let home =
        read([user("A"), error.clone(), reply("a"), user("B"), error.clone(), user("C"), error])
            .await;
    assert_eq!(
        home.story().await,
        [
            "user_message: A | error: 429 | assistant_message: a",
            "[Failed] user_message: B | error: 429",
            "[Failed] user_message: C | error: 429"
        ]
    );
    assert_eq!(home.turns().await[1].ended_at.unwrap().to_string(), "2026-07-01T10:00:05.000Z");
}

#[tokio::test]
async fn what_is_typed_while_a_tool_runs_joins_its_turn() {
    let typed = |text, at| saying(user(text), json!({"timestamp": at}));
    let home = read([
        user("Go"),
        bash("c", "make"),
        result("c", "", false),
        typed("Faster", "2026-07-01T10:00:02.500Z"),
        bash("d", "make -j"),
        result("d", "", false),
        typed("You crashed", "2026-07-01T11:00:00Z"),
        message("hookMessage", json!({"content": "Seen", "display": true})),
        message("custom", json!({"content": "Hidden", "display": false})),
        message("oracle", json!({})),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Interrupted] user_message: Go | command: make | user_message: Faster | command: make -j",
            "[Interrupted] user_message: You crashed | notice: Seen | unknown: line 11 has the unknown type `message/oracle`"
        ]
    );
}

#[tokio::test]
async fn a_stray_file_goes_where_pi_looks_and_other_logs_are_no_session() {
    let home = Home::with("download.jsonl", jsonl(0, [header("first"), user("Go")])).await;
    home.put("web.jsonl", jsonl(0, [json!({"type": "session", "id": "visitor"})])).await;
    assert_eq!(home.list().await.len(), 1);
    assert_eq!(restore(&home, "first").await[0].0, FILE);
}

#[tokio::test]
async fn a_call_that_fails_within_a_script_shows_as_failed() {
    let inner = json!({"name": "mcp__db__query", "arguments": {"sql": "DROP"}, "status": "error"});
    let home = read([
        user("Go"),
        response(json!([call("c", "codemode", json!({"code": "run()"}))]), "toolUse"),
        saying(result("c", "", false), json!({"nestedCalls": {"calls": [inner]}})),
        reply("No."),
    ])
    .await;
    assert!(home.story().await[0].contains("tool_call: run() | tool_call: DROP [failed]"));
}
