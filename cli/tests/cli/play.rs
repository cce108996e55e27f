//! `replay --as`, on real pipes.

use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Home, NATIVE_ID};

fn text_of(messages: &[Value]) -> String {
    messages.iter().map(|message| format!("{message}\n")).collect()
}

fn recorded(events: &[Value]) -> Home {
    let home = Home::new();
    let output = home.run("append s", &text_of(events));
    assert!(output.status.success(), "{output:?}");
    home
}

/// Every line of standard output as JSON, and the exit status.
fn played(home: &Home, args: &str, input: &[Value]) -> (Vec<Value>, i32) {
    let output = home.run(&format!("replay --speed 0 {args}"), &text_of(input));
    let lines = String::from_utf8(output.stdout).unwrap();
    let messages = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    (messages, output.status.code().unwrap())
}

fn pick<'a>(messages: &'a [Value], pointer: &str) -> Vec<&'a Value> {
    messages.iter().filter_map(|message| message.pointer(pointer)).collect()
}

fn played_id(home: &Home) -> String {
    format!("replay-{}", home.rows("list")[0]["id"].as_str().unwrap())
}

fn request(method: &str, session: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": {"sessionId": session, "prompt": []}})
}

#[test]
fn an_imported_session_plays_in_every_stream_with_the_agents_arguments() {
    let home = Home::imported();
    let args = format!("{NATIVE_ID} --to t1 --as");
    let (claude, status) = played(&home, &format!("{args} claude -- -p hi --json --store x"), &[]);
    assert_eq!(status, 0);
    assert_eq!(pick(&claude, "/message/content/0/name"), ["Bash", "Read", "Edit", "Bash"]);
    let (codex, _) = played(&home, &format!("{args} codex-exec -- exec --json"), &[]);
    assert_eq!(pick(&codex, "/item/exit_code"), [&json!(null), &json!(1), &json!(null), &json!(0)]);
    let (opencode, _) = played(&home, &format!("{args} opencode-run"), &[]);
    assert_eq!(pick(&opencode, "/part/tool"), ["bash", "Read", "edit", "bash"]);
    assert_eq!(played(&home, &format!("{args} codex --ask"), &[]), (vec![], 2));
}

#[test]
fn recording_a_replay_leaves_the_original_alone() {
    let home = Home::imported();
    let before = home.rows(&format!("show {NATIVE_ID}"));
    let stream = home.text(&format!("replay {NATIVE_ID} --speed 0 --to t1 --as claude"));
    assert!(home.run("record -", &stream).status.success());
    assert_eq!((home.rows("list").len(), home.rows(&format!("show {NATIVE_ID}"))), (2, before));
}

#[test]
fn undone_and_queued_turns_are_left_out_and_late_events_find_their_turn() {
    let turn = |id: &str| json!({"type": "turn_started", "turn": id, "prompt": id});
    let text = |text: &str| json!({"type": "text_delta", "text": text});
    let home = recorded(&[
        turn("a"),
        json!({"type": "item", "id": "c", "kind": "command", "status": "in_progress", "text": "touch ran"}),
        text("one"),
        turn("b"),
        text("undone"),
        json!({"type": "turns_undone", "from": "b"}),
        turn("c"),
        json!({"type": "item_updated", "turn": "a", "id": "c", "status": "completed", "output": "late"}),
        json!({"type": "turn_queued", "turn": "d", "prompt": "never"}),
        text("three\u{9b}"),
        json!({"type": "turn_ended", "status": "failed", "failure": {"message": "down"}}),
    ]);
    let (messages, status) = played(&home, "s --as codex", &[]);
    assert_eq!(pick(&messages, "/item/text"), ["one", "three\u{9b}"]);
    assert_eq!(pick(&messages, "/item/aggregated_output"), ["", "late"]);
    assert_eq!((status, &messages.last().unwrap()["error"]["message"]), (1, &json!("down")));
    assert_eq!(played(&home, "s --as codex --to t1", &[]).1, 0);
    assert!(home.run("replay s --as claude --speed 0", "").stdout.is_ascii());
    assert!(!home.path("ran").exists());
}

#[test]
fn an_acp_session_loads_the_turns_before_from_and_goes_on_with_the_rest() {
    let home = Home::imported();
    let input = ["session/load", "session/prompt", "session/prompt"]
        .map(|method| request(method, &played_id(&home)));
    let (messages, status) = played(&home, &format!("{NATIVE_ID} --as acp --from t2"), &input);
    let loaded = messages.iter().position(|message| message["id"] == "session/load").unwrap();
    let (history, live) = messages.split_at(loaded);
    assert_eq!(history[0]["params"]["update"]["sessionUpdate"], "user_message_chunk");
    assert_eq!(pick(history, "/params/update/kind"), ["execute", "read", "edit", "execute"]);
    assert_eq!(pick(live, "/params/update/title")[1], "git push --force origin main");
    assert_eq!(pick(live, "/result/stopReason"), ["end_turn"]);
    assert_eq!((status, pick(live, "/error/code")), (0, vec![&json!(-32603)]));
}

#[test]
fn a_cancel_is_heard_during_a_wait_and_the_next_turn_does_not_inherit_it() {
    let home = Home::imported();
    let id = played_id(&home);
    let mut agent =
        home.command(&format!("replay {NATIVE_ID} --as acp --speed 0.01")).spawn().unwrap();
    let (mut stdin, stdout) = (agent.stdin.take().unwrap(), agent.stdout.take().unwrap());
    let mut lines = BufReader::new(stdout).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    writeln!(stdin, "{}", request("session/new", "")).unwrap();
    assert_eq!(next()["result"]["sessionId"], id);
    let started = Instant::now();
    let cancel = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": id}});
    for _ in 0..2 {
        writeln!(stdin, "{}\n{cancel}", request("session/prompt", &id)).unwrap();
        assert_eq!(next()["result"]["stopReason"], "cancelled");
    }
    writeln!(stdin, "{}", request("session/prompt", &id)).unwrap();
    drop(stdin);
    assert_eq!(next()["error"]["code"], -32603);
    assert!(agent.wait().unwrap().success());
    assert!(started.elapsed() < Duration::from_secs(60));
}

#[test]
fn the_recorded_pace_is_kept() {
    let home = Home::imported();
    let started = Instant::now();
    home.text(&format!("replay {NATIVE_ID} --as codex --to t1 --speed 10"));
    // The turn took 7.1 seconds.
    assert!(started.elapsed() > Duration::from_millis(650));
}
