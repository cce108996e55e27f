//! Where a runner's output is cut, and what its agent's own file adds. The streams are invented.

use serde_json::{Value, json};
use turnseal::runner::{CodexRequest, Stream};
use turnseal::{FailureClass, Filter, GroupBy, Outcome, Prices, Recorder, Timestamp};

use crate::runners::{THREAD, jsonl};
use crate::{start, turns};

fn texts(turn: &turnseal::Turn) -> Vec<&str> {
    turn.items[1..].iter().map(|entry| &*entry.item.text).collect()
}

#[tokio::test]
async fn the_next_turn_gets_what_follows_an_end_however_the_output_is_cut() {
    let turn = |text: &str| {
        let delta = format!(
            r#"{{"method":"item/agentMessage/delta","params":{{"delta":"{text}\ud83c"}}}}"#
        );
        let rest = delta.replace(&format!(r"{text}\ud83c"), r"\udf0a");
        format!(
            "{}\n{delta}\n{rest}\n{}\n",
            json!({"method": "turn/started"}),
            json!({"method": "turn/completed"})
        )
    };
    let output = turn("one") + &turn("two");
    for size in [1, 7, 100, output.len()] {
        let ((recorder, mut writer), mut reads) = (start().await, output.as_bytes().chunks(size));
        for _ in 0..2 {
            let mut turn = writer.begin("Go").await.unwrap();
            let mut run =
                turn.plan_codex(Stream::CodexAppServer, CodexRequest::default()).await.unwrap();
            for read in reads.by_ref() {
                if turn.feed(&mut run, read).await.unwrap().1 {
                    break;
                }
            }
            assert_eq!(turn.conclude(run).await.unwrap().status, Outcome::Completed);
        }
        assert_eq!(
            Vec::from_iter(turns(&recorder).await.iter().flat_map(texts)),
            ["one🌊", "two🌊"]
        );
    }
}

#[tokio::test]
async fn what_a_process_writes_after_its_end_stays_in_its_turn() {
    let (recorder, mut writer) = start().await;
    let said = |text| json!({"type": "item.completed", "item": {"id": text, "type": "agent_message", "text": text}});
    let [started, completed] = ["turn.started", "turn.completed"].map(|kind| json!({"type": kind}));
    let output =
        jsonl([started.clone(), completed.clone(), said("late"), started, said("next"), completed]);
    for output in [output.as_bytes(), b""] {
        let mut turn = writer.begin("Go").await.unwrap();
        let run = turn.plan_codex(Stream::CodexExec, CodexRequest::default()).await.unwrap();
        assert_eq!(turn.follow(run, output).await.unwrap().status, Outcome::Completed);
    }
    assert_eq!(Vec::from_iter(turns(&recorder).await.iter().map(texts)), [["late"], ["next"]]);
}

/// The store's output tokens and its commands, once `lines` are imported from a file of this name.
async fn totals_with(recorder: &Recorder, name: &str, mut lines: Vec<Value>) -> (u64, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    lines
        .iter_mut()
        .for_each(|line| line["timestamp"] = json!(Timestamp::from(std::time::SystemTime::now())));
    std::fs::write(&path, jsonl(lines)).unwrap();
    recorder.import(&[path], Default::default()).await.unwrap();
    assert_eq!(recorder.list().await.unwrap().sessions.len(), 2);
    let usage =
        recorder.usage(&Filter::default(), &GroupBy::Agent, &Prices::builtin()).await.unwrap().rows;
    let commands = recorder.commands(Filter::default()).await.unwrap().rows;
    (
        usage.iter().map(|row| row.tokens.output).sum(),
        commands.into_iter().map(|row| row.command).collect(),
    )
}

#[tokio::test]
async fn a_codex_turn_counts_once_after_its_rollout_is_imported() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Go").await.unwrap();
    let run = turn.plan_codex(Stream::CodexExec, CodexRequest::default()).await.unwrap();
    let output = jsonl([
        json!({"type": "thread.started", "thread_id": THREAD}),
        json!({"type": "item.completed", "item": {"id": "item_0", "type": "command_execution", "command": "ls"}}),
        json!({"type": "turn.completed", "usage": {"output_tokens": 30}}),
    ]);
    turn.follow(run, output.as_bytes()).await.unwrap();

    let line = |kind, payload| json!({"type": kind, "payload": payload});
    let call = |id| {
        line(
            "response_item",
            json!({"type": "function_call", "call_id": id, "name": "shell_command", "arguments": r#"{"command":"ls"}"#}),
        )
    };
    let count = |total: u64, last: u64| {
        let info = json!({"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}});
        line("event_msg", json!({"type": "token_count", "info": info}))
    };
    // The last call and response are of a turn that someone ran in a terminal.
    let rollout = vec![
        line("session_meta", json!({"id": THREAD, "cwd": "/w"})),
        call("a"),
        count(10, 10),
        count(30, 20),
        call("b"),
        count(35, 5),
    ];
    let totals =
        totals_with(&recorder, &format!("rollout-2026-07-01T10-00-00-{THREAD}.jsonl"), rollout)
            .await;
    assert_eq!(totals, (35, vec!["ls".to_owned(); 2]));
    assert_eq!(recorder.session("example").await.unwrap().summary().usage.output, 30);
}

#[tokio::test]
async fn a_claude_turn_is_recorded_resumed_and_counted_once() {
    let (recorder, mut writer) = start().await;
    let message = |id, output: u64, block| json!({"id": id, "role": "assistant", "model": "claude-sonnet-4-5", "content": [block], "usage": {"output_tokens": output}});
    let lines = |key: &str, [first, second]: [u64; 2]| {
        let call = json!({"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "ls"}});
        let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "a"}]});
        let reply = message("msg_2", second, json!({"type": "text", "text": "One file."}));
        let all =
            [("assistant", message("msg_1", first, call)), ("user", result), ("assistant", reply)];
        all.map(|(kind, message)| json!({"type": kind, key: THREAD, "message": message})).to_vec()
    };
    let result = json!({"type": "result", "subtype": "success", "session_id": THREAD, "usage": {"output_tokens": 30}});
    let mut turn = writer.begin("Go").await.unwrap();
    let run = turn.plan_claude().await.unwrap();
    let output = jsonl(lines("session_id", [1, 1]).into_iter().chain([result]));
    let end = turn.follow(run, output.as_bytes()).await.unwrap();
    assert_eq!(
        (end.status, end.usage.output, end.terminal_text.as_deref()),
        (Outcome::Completed, 30, Some("One file."))
    );
    assert_eq!(texts(&turns(&recorder).await[0]), ["ls", "One file."]);
    let totals =
        totals_with(&recorder, &format!("{THREAD}.jsonl"), lines("sessionId", [10, 20])).await;
    assert_eq!(totals, (30, vec!["ls".to_owned()]));

    let mut turn = writer.begin("More").await.unwrap();
    let run = turn.plan_claude().await.unwrap();
    assert_eq!(run.resume(), Some(THREAD));
    let failed = json!({"type": "result", "subtype": "success", "is_error": true, "result": "Prompt is too long", "session_id": THREAD});
    let end = turn.follow(run, jsonl([failed]).as_bytes()).await.unwrap();
    assert_eq!(end.failure.unwrap().class, FailureClass::ContextOverflow);
}
