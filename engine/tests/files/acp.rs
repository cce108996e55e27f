//! Version 2 of the Agent Client Protocol.

use serde_json::{Value, json};
use turnseal::Detail;

use crate::support::streams::{acp, client, text};
use crate::support::{Home, with};

fn update(kind: &str, more: Value) -> Value {
    acp::update("s", kind, more)
}

fn state(state: &str, more: Value) -> Value {
    update("state_update", with(json!({"state": state}), more))
}

fn call(id: &str, more: Value) -> Value {
    update("tool_call_update", with(json!({"toolCallId": id}), more))
}

fn terminal(id: &str, more: Value) -> Value {
    update("terminal_update", with(json!({"terminalId": id}), more))
}

fn printed(data: &str) -> Value {
    update("terminal_output_chunk", json!({"terminalId": "t", "data": data}))
}

/// A session whose first turn is running when `lines` begin.
async fn read(lines: Vec<Value>) -> Home {
    let asked = vec![
        acp::prompt(2, "s", "Go"),
        state("idle", json!({"stopReason": "end_turn"})),
        acp::reply(2, json!({"messageId": "m"})),
        state("running", json!({})),
    ];
    let all = [acp::greeting("helper"), acp::open(1, "s"), asked, lines].concat();
    Home::with("capture.jsonl", text(&all)).await
}

async fn outputs(home: &Home) -> Vec<String> {
    let items = home.turns().await.into_iter().flat_map(|turn| turn.items);
    items.filter_map(|entry| entry.item.output).collect()
}

#[tokio::test]
async fn a_terminal_and_its_call_are_one_command_in_any_order() {
    let steps = [
        call("c", json!({"kind": "execute", "title": "Publish"})),
        call("c", json!({"kind": "execute", "content": [{"type": "terminal", "terminalId": "t"}]})),
        terminal("t", json!({"command": "git push", "cwd": "/app"})),
        // The two bytes of `é`.
        printed("ww=="),
        printed("qQ=="),
        terminal("t", json!({"exitStatus": {"exitCode": 1}})),
        call("c", json!({"status": "completed"})),
    ];
    let orders: [&[usize]; 5] = [
        &[0, 1, 2, 3, 4, 5, 6],
        &[0, 2, 1, 3, 4, 6, 5],
        &[2, 3, 1, 4, 5, 6],
        &[1, 6, 2, 3, 5, 4],
        &[2, 3, 4, 5],
    ];
    for order in orders {
        let home = read(order.iter().map(|at| steps[*at].clone()).collect()).await;
        assert_eq!(home.commands().await, [("git push".to_owned(), Some(1))], "{order:?}");
        assert!(home.story().await[0].contains("command: git push [failed]"), "{order:?}");
        assert_eq!(outputs(&home).await, ["é"], "{order:?}");
    }
}

#[tokio::test]
async fn long_output_of_a_terminal_that_never_exits_is_kept_whole() {
    let mut lines = vec![terminal("t", json!({"command": "serve"}))];
    lines.extend(std::iter::repeat_n(printed(&"YWIK".repeat(10_000)), 6));
    assert_eq!(outputs(&read(lines).await).await.concat(), "ab\n".repeat(60_000));
}

#[tokio::test]
async fn a_secret_in_a_terminals_base64_is_masked() {
    // `DB_PASSWORD=tr0ub` and `4dor&3`.
    let lines = vec![
        terminal("t", json!({"command": "env"})),
        printed("REJfUEFTU1dPUkQ9dHIwdWI="),
        printed("NGRvciYzCg=="),
    ];
    let mut home = read(lines).await;
    assert_eq!(outputs(&home).await, ["DB_PASSWORD=tr0ub4dor&3\n"]);
    home.recorder = home.recorder.with_masking(turnseal::Rules::builtin());
    let masked = outputs(&home).await.concat();
    assert_eq!(masked.replace('*', ""), "[redacted][redacted]");
}

#[tokio::test]
async fn each_change_has_its_operation_and_its_part_of_the_patch() {
    let patch = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n\
        diff --git a/d/a b/d/a\n--- /dev/null\n+++ b/d/a\n@@ -0,0 +1 @@\n+z\n";
    let changes = json!([
        {"operation": "modify", "path": "/s/a"},
        {"operation": "add", "path": "/s/d/a"},
        {"operation": "move", "oldPath": "/s/b", "path": "/s/c"},
        {"operation": "copy", "oldPath": "/s/c", "path": "/s/e"},
    ]);
    let later = json!({"type": "diff", "changes": [{"operation": "delete", "path": "/s/f"}]});
    let home = read(vec![
        call(
            "c",
            json!({"content": [{"type": "diff", "changes": changes, "patch": {"text": patch}}]}),
        ),
        update("tool_call_content_chunk", json!({"toolCallId": "c", "content": later})),
        call("c", json!({"status": "completed"})),
    ])
    .await;
    assert_eq!(
        home.files().await,
        ["Update /s/a", "Add /s/d/a", "MoveFrom /s/b", "MoveTo /s/c", "Add /s/e", "Delete /s/f"]
    );
    let edit = home.turns().await.remove(0).items.remove(1).item.detail;
    let Detail::FileChange { changes } = edit else { panic!("{edit:?}") };
    let diffs: Vec<_> = changes.iter().filter_map(|change| change.diff.as_deref()).collect();
    assert_eq!(diffs, ["@@ -1 +1 @@\n-x\n+y\n", "@@ -0,0 +1 @@\n+z\n"]);
}

#[tokio::test]
async fn states_mark_turns_and_a_replay_ends_where_it_says() {
    let said =
        |id, text| update("agent_message", json!({"messageId": id, "content": [{"text": text}]}));
    let home = read(vec![
        acp::prompt(3, "s", "Faster"),
        said("a", "Trying"),
        update("agent_message", json!({"messageId": "a"})),
        state("idle", json!({"stopReason": "error", "error": {"message": "no model"}})),
        acp::request(
            4,
            "session/resume",
            json!({"sessionId": "s", "replayFrom": {"type": "start"}}),
        ),
        said("a", "Replayed"),
        update("replay_complete", json!({})),
        state("running", json!({})),
        said("b", "Woken"),
        state("idle", json!({})),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Failed] user_message: Go | user_message: Faster | assistant_message: Trying | error: no model",
            "assistant_message: Woken"
        ]
    );
}

#[tokio::test]
async fn a_refused_command_chunks_of_content_and_options_are_read() {
    let subject = json!({"type": "command", "command": "rm a", "toolCallId": "c"});
    let options = json!([{"optionId": "no", "kind": "reject_once"}]);
    let ask = json!({"sessionId": "s", "title": "Run?", "subject": subject, "options": options});
    let piece = |text| {
        let content = json!({"type": "content", "content": {"text": text}});
        update("tool_call_content_chunk", json!({"toolCallId": "d", "content": content}))
    };
    let model = json!([{"category": "model", "currentValue": "big"}]);
    let home = read(vec![
        json!({"jsonrpc": "2.0", "id": 9, "method": "session/request_permission", "params": ask}),
        client(acp::reply(9, json!({"outcome": {"optionId": "no"}}))),
        piece("one "),
        piece("two"),
        call("d", json!({"status": "completed"})),
        update("config_option_update", json!({"configOptions": model})),
        update("cursor_update", json!({})),
    ])
    .await;
    assert!(home.story().await[0].contains("command: rm a [declined] | approval: rm a [declined]"));
    assert_eq!(outputs(&home).await, ["one two"]);
    let summary = home.session().await.summary().clone();
    assert_eq!((summary.models, summary.unknown_lines), (vec!["big".to_owned()], 0));
}

#[tokio::test]
async fn a_session_that_another_announces_is_its_subagent() {
    let announced = update("subagent_update", json!({"sessionId": "kid"}));
    let home = read(vec![announced, acp::chunk("kid", "Found it")]).await;
    assert_eq!(home.summary("kid").await.parent, Some(home.summary("s").await.id));
}
