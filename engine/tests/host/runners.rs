//! Turns that Codex or OpenCode runs. The streams are invented.

use std::path::Path;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use turnseal::runner::{
    Access, CONVERSATION_NOTICE, CodexRequest, FreshReason, RunEnd, Standing, Stream, ThreadState,
    read_rollout,
};
use turnseal::{FailureClass, ItemStatus, Outcome, Writer};

use crate::{id, start, turns};

pub(crate) const THREAD: &str = "019f1d1f-0500-7000-8000-000000000001";

pub(crate) fn jsonl(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

fn rollout(home: &Path, text: &str) {
    let folder = home.join("sessions/2026/07/01");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("rollout-2026-07-01T10-00-00-{THREAD}.jsonl")), text)
        .unwrap();
}

fn standing(core: &str, conversation: &str) -> Standing {
    Standing { core: core.into(), conversation: conversation.into() }
}

fn completed(total: u64) -> Value {
    json!({"type": "turn.completed", "usage": {"input_tokens": total, "output_tokens": 0}})
}

/// The input that Codex was due, why it was not resumed, and how its turn ended.
async fn codex(
    writer: &mut Writer,
    home: &Path,
    thread: &str,
    end: Value,
) -> (String, Option<FreshReason>, RunEnd) {
    let mut turn = writer.begin("Go").await.unwrap();
    let standing = standing("Be brief.", "");
    let mut request = CodexRequest::default();
    (request.home, request.cwd, request.standing) = (home.into(), "/w".into(), standing);
    let run = turn.plan_codex(Stream::CodexExec, request).await.unwrap();
    let (input, reason) = (run.input().to_owned(), run.fresh_reason());
    let output = jsonl([
        json!({"type": "thread.started", "thread_id": thread}),
        json!({"type": "turn.started"}),
        json!({"type": "item.completed", "item": {"id": "m", "type": "agent_message", "text": "Gone."}}),
        end,
    ]);
    (input, reason, turn.follow(run, output.as_bytes()).await.unwrap())
}

#[tokio::test]
async fn instructions_are_sent_again_only_after_a_compaction() {
    let (home, (_, mut writer)) = (tempfile::tempdir().unwrap(), start().await);
    rollout(home.path(), "");
    let (input, reason, end) = codex(&mut writer, home.path(), THREAD, completed(10)).await;
    assert_eq!((&*input, reason), ("Be brief.\n\nGo", Some(FreshReason::NoSession)));
    assert_eq!(end.terminal_text.as_deref(), Some("Gone."));
    let (input, reason, end) = codex(&mut writer, home.path(), THREAD, completed(25)).await;
    assert_eq!((&*input, reason, end.usage.input), ("Go", None, 15));
    rollout(home.path(), &jsonl([json!({"type": "compacted"})]));
    assert!(codex(&mut writer, home.path(), THREAD, completed(30)).await.0.contains("Be brief."));
}

#[tokio::test]
async fn what_a_failed_turn_spent_is_not_charged_to_the_next() {
    let (home, (recorder, mut writer)) = (tempfile::tempdir().unwrap(), start().await);
    codex(&mut writer, home.path(), THREAD, completed(100)).await;
    let info = json!({"total_token_usage": {"input_tokens": 160}});
    rollout(
        home.path(),
        &jsonl([json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})]),
    );
    let failed = json!({"type": "turn.failed", "error": {"message": "it broke"}});
    let (.., end) = codex(&mut writer, home.path(), THREAD, failed).await;
    assert_eq!((end.status, end.terminal_text), (Outcome::Failed, None));
    codex(&mut writer, home.path(), THREAD, completed(165)).await;
    let spent: Vec<_> = turns(&recorder).await.iter().map(|turn| turn.usage.input).collect();
    assert_eq!(spent, [100, 60, 5]);
}

#[tokio::test]
async fn a_resume_that_comes_back_as_another_thread_inherits_nothing() {
    let (home, (_, mut writer)) = (tempfile::tempdir().unwrap(), start().await);
    rollout(home.path(), "");
    codex(&mut writer, home.path(), THREAD, completed(100)).await;
    let (.., end) = codex(&mut writer, home.path(), "another", completed(130)).await;
    assert_eq!(end.usage.input, 130);
    let state = writer.state().await.unwrap();
    assert_eq!(state.runner_state("codex").unwrap()["promptFingerprint"], Value::Null);
}

#[test]
fn a_baseline_is_stored_again_as_it_was_read() {
    let baseline = json!({"outputTokens": 2, "cacheReadTokens": 3, "inputTokens": 1, "more": 4});
    let state = ThreadState::read(&json!({"threadId": "t", "usageBaseline": baseline})).unwrap();
    assert_eq!(state.to_value()["usageBaseline"].to_string(), baseline.to_string());
}

#[tokio::test]
async fn only_a_confined_codex_gets_its_instructions_from_a_file() {
    let (_, mut writer) = start().await;
    for (host_files, input) in [(false, "a\n\nb"), (true, "Be brief.\n\na\n\nb")] {
        let mut request = CodexRequest::default();
        (request.standing, request.blocks) =
            (standing("Be brief.", ""), vec!["a".into(), "b".into()]);
        request.access = Access { host_files, instructions_file: true };
        let mut turn = writer.begin("Go").await.unwrap();
        assert_eq!(turn.plan_codex(Stream::CodexExec, request).await.unwrap().input(), input);
    }
}

#[test]
fn withdrawn_instructions_are_voided_even_when_nothing_is_trusted() {
    let held = standing("core", "secret").brief(None, None, Access::default()).after;
    let lead = standing("core", " ").brief(Some(&held), None, Access::default()).lead;
    assert!(lead.ends_with(CONVERSATION_NOTICE), "{lead}");
}

#[test]
fn space_around_the_core_resends_nothing_and_a_blank_core_leaves_no_trace() {
    let held = standing("core", "").brief(None, None, Access::default()).after;
    assert_eq!(standing(" core\n", "").brief(Some(&held), Some(0), Access::default()).lead, "");
    let fresh = standing(" ", "own").brief(None, None, Access::default());
    assert_eq!(fresh.lead, "own");
    let lead = standing(" ", "own").brief(Some(&fresh.after), None, Access::default()).lead;
    assert_eq!(lead, format!("{CONVERSATION_NOTICE}\n\nown"));
}

#[test]
fn only_a_line_s_own_type_counts_as_a_compaction() {
    let home = tempfile::tempdir().unwrap();
    let late = json!({"pad": "x".repeat(300), "type": "compacted"});
    let nested = json!({"type": "event_msg", "payload": {"type": "compacted"}});
    rollout(home.path(), &(jsonl([late, nested]) + r#"{ "type" : "compacted" }"#));
    assert_eq!(read_rollout(home.path(), THREAD).unwrap().compactions, 2);
}

#[tokio::test]
async fn a_stream_that_stops_early_fails_its_turn() {
    let (home, (_, mut writer)) = (tempfile::tempdir().unwrap(), start().await);
    let (.., end) = codex(&mut writer, home.path(), THREAD, json!({"type": "turn.started"})).await;
    assert_eq!(end.failure.unwrap().class, FailureClass::NoTerminal);
}

#[tokio::test]
async fn a_cancelled_run_ends_while_its_output_is_open_and_the_next_resumes() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Go").await.unwrap();
    let run = turn.plan_opencode(Stream::OpenCodeRun).await.unwrap();
    let (mut runner, output) = tokio::io::duplex(4096);
    let state = json!({"status": "completed", "input": {"command": "ls"}, "output": "a", "metadata": {"exit": 0}});
    let part = json!({"id": "p", "type": "tool", "tool": "bash", "callID": "c", "state": state});
    let line = jsonl([json!({"type": "tool_use", "sessionID": "ses_1", "part": part})]);
    runner.write_all(line.as_bytes()).await.unwrap();
    let cancel = async {
        let mut events = recorder.subscribe(&id(), 0);
        while !matches!(events.next().await.unwrap().event, turnseal::Event::Item { .. }) {}
        recorder.cancel(&id(), None).await.unwrap();
    };
    let (end, ()) = tokio::join!(turn.follow(run, output), cancel);
    assert_eq!(end.unwrap().status, Outcome::Cancelled);
    let call = turns(&recorder).await.remove(0).items.remove(1).item;
    assert_eq!((&*call.text, call.status), ("ls", ItemStatus::Completed));
    let run = writer.begin("More").await.unwrap().plan_opencode(Stream::OpenCodeRun).await.unwrap();
    assert_eq!(run.resume(), Some("ses_1"));
}

#[tokio::test]
async fn the_end_of_a_cancelled_turn_does_not_end_the_next_on_its_connection() {
    let (_, mut writer) = start().await;
    let mut turn = writer.begin("Go").await.unwrap();
    let run = turn.plan_codex(Stream::CodexAppServer, CodexRequest::default()).await.unwrap();
    let ended =
        |status| json!({"method": "turn/completed", "params": {"turn": {"status": status}}});
    let output =
        jsonl([ended("interrupted"), json!({"method": "turn/started"}), ended("completed")]);
    assert_eq!(turn.follow(run, output.as_bytes()).await.unwrap().status, Outcome::Completed);
}
