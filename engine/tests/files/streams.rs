//! Agents' streams and hooks, recorded or imported.

use serde_json::json;
use turnseal::live::{Inbox, Side};
use turnseal::store::{Mishap, Simulator};
use turnseal::{
    Event, Order, Recorder, Redact, Rules, RunExit, RunStart, SessionStatus, Timestamp, TurnStatus,
};

use crate::support::claude::*;
use crate::support::streams::*;
use crate::support::{Home, bytes_of, with};

fn exit(code: i32) -> RunExit {
    RunExit { exit_code: Some(code), ..RunExit::default() }
}

#[tokio::test]
async fn claude_text_comes_once_with_its_deltas_and_its_final_count() {
    let home = Home::new();
    let start = json!({"type": "message_start", "message": {"id": "msg Hello", "model": "opus", "usage": {"input_tokens": 1}}});
    let end = json!({"type": "message_delta", "usage": {"output_tokens": 25}});
    let lines =
        claude_run([partial(start), delta("Hel"), delta("lo"), reply("Hello"), partial(end)]);
    home.record("claude -p Greet --verbose", &lines, exit(0)).await;

    assert_eq!(home.story().await, ["user_message: Greet | assistant_message: Hello"]);
    let session = home.session().await;
    assert_eq!((session.summary().usage.input, session.summary().usage.output), (1, 25));
    assert_eq!(home.native().await, text(&lines).as_bytes());
    let events = session.events().next().await.unwrap().unwrap();
    let deltas = events.iter().filter(|row| matches!(row.entry.event, Event::TextDelta { .. }));
    let times: Vec<i64> = deltas.map(|row| row.entry.at.millis()).collect();
    assert!(matches!(times[..], [first, second] if second - first == 100));
}

#[tokio::test]
async fn a_subagent_between_two_deltas_does_not_double_the_text() {
    let aside = with(reply("Counting"), json!({"parent_tool_use_id": "task"}));
    let lines = claude_run([delta("Hel"), aside, delta("lo"), reply("Hello")]);
    let home = Home::with("run.jsonl", text(&lines)).await;
    assert_eq!(home.story().await, ["assistant_message: Hello | assistant_message: Counting"]);
}

#[tokio::test]
async fn a_client_s_prompts_decisions_and_interrupts_are_recorded() {
    let home = Home::new();
    let mut lines = vec![client(user("Tidy"))];
    lines.extend(claude_run(
        [&[bash("rm a")][..], &permission("rm a", "deny"), &[client(user("Wait"))]].concat(),
    ));
    lines.extend([
        bash("sleep 9"),
        client(json!({"type": "control_request", "request": {"subtype": "interrupt"}})),
    ]);
    lines.push(json!({"type": "result", "subtype": "error_during_execution", "terminal_reason": "aborted_tools"}));
    home.record("claude -p --input-format stream-json", &lines, exit(1)).await;
    assert_eq!(
        home.story().await,
        [
            "user_message: Tidy | command: rm a [unknown] | approval: Bash: rm a [declined]",
            "[Cancelled] user_message: Wait | command: sleep 9 [unknown]"
        ]
    );
    lines.retain(|line| line["from"] != "client");
    assert_eq!(home.native().await, text(&lines).as_bytes());
}

#[tokio::test]
async fn a_run_that_stops_in_mid_turn_ends_as_its_process_did() {
    let stopped = RunExit { was_stopped: true, ..exit(130) };
    let killed = RunExit { signal: Some(9), ..RunExit::default() };
    for (exit, status) in [
        (stopped, TurnStatus::Cancelled),
        (killed, TurnStatus::Interrupted),
        (exit(3), TurnStatus::Failed),
    ] {
        let home = Home::new();
        home.record("codex exec Go", &codex_run("", 0)[..2], exit).await;
        assert_eq!(home.turns().await[0].status, status);
    }
}

#[tokio::test]
async fn a_turn_runs_for_as_long_as_its_recorder_lives() {
    let home = Home::new();
    let mut recording = home.recorder.record(RunStart::default(), None).await.unwrap();
    recording.push(Side::Agent, Timestamp::default(), text(&codex_run("", 0)[..2]).as_bytes());
    recording.flush().await.unwrap();
    assert_eq!(home.list().await[0].status, SessionStatus::Turn(TurnStatus::Running));
    drop(recording);
    assert_eq!(home.list().await[0].status, SessionStatus::Turn(TurnStatus::Interrupted));
}

#[tokio::test]
async fn codex_runs_are_charged_with_what_each_adds_to_the_thread() {
    let home = Home::new();
    for total in [10, 25] {
        home.record("codex exec Again", &codex_run("ok", total), exit(0)).await;
    }
    let spent: Vec<u64> = home.turns().await.iter().map(|turn| turn.usage.output).collect();
    assert_eq!((spent, home.list().await[0].usage.output), (vec![10, 15], 25));

    // Older versions report each run's own.
    let home = Home::new();
    for output in [10, 25] {
        let mut lines = codex_run("ok", 0);
        lines[3]["usage"] = json!({"output_tokens": output});
        home.record("codex exec Again", &lines, exit(0)).await;
    }
    assert_eq!(home.list().await[0].usage.output, 35);
}

#[tokio::test]
async fn the_app_server_s_threads_approvals_and_rollbacks_are_told_apart() {
    let note = |method: &str, thread: &str, more| json!({"method": method, "params": with(json!({"threadId": thread}), more)});
    let said = |text: &str| json!({"item": {"type": "userMessage", "id": "u", "content": [{"text": text}]}});
    let command =
        json!({"item": {"type": "commandExecution", "id": "c", "command": "bash -lc 'rm a'"}});
    let child = json!({"id": "child", "modelProvider": "p", "parentThreadId": "main"});
    let lines = [
        client(json!({"id": 1, "method": "thread/start"})),
        json!({"id": 1, "result": {"thread": {"id": "main", "modelProvider": "p", "cwd": "/app"}, "model": "m"}}),
        note("turn/started", "main", json!({})),
        note("item/started", "main", said("Tidy")),
        note("item/started", "main", command),
        with(
            note(
                "item/commandExecution/requestApproval",
                "main",
                json!({"itemId": "c", "command": "rm a"}),
            ),
            json!({"id": 1}),
        ),
        json!({"method": "thread/started", "params": {"thread": child}}),
        client(json!({"id": 1, "result": {"decision": "decline"}})),
        note("turn/completed", "main", json!({})),
        client(with(note("thread/rollback", "main", json!({"numTurns": 1})), json!({"id": 2}))),
        json!({"id": 2, "result": {}}),
    ];
    let home = Home::new();
    home.record("codex app-server", &lines, exit(0)).await;
    let (main, child) = (home.recorder.session("main").await.unwrap(), home.summary("child").await);
    assert_eq!((child.parent.as_ref(), child.turns), (Some(&main.summary().id), 0));
    let turn = main.turns(0..1).await.unwrap().turns.remove(0);
    let approval = serde_json::to_value(&turn.items[2].item).unwrap();
    assert_eq!(
        (&approval["decision"], &approval["decided_by"], turn.undone),
        (&json!("denied"), &json!("client"), true)
    );
}

#[tokio::test]
async fn an_acp_refusal_is_told_by_its_kind_and_a_loaded_history_is_not_new_work() {
    let options = json!([{"optionId": "ok", "kind": "reject_once"}, {"optionId": "no", "kind": "allow_once"}]);
    let asking = json!({"sessionId": "a", "toolCall": {"toolCallId": "c"}, "options": options});
    let mut lines = acp::greeting("Gemini-CLI");
    lines.extend([
        acp::request(1, "session/load", json!({"sessionId": "a", "cwd": "/app"})),
        acp::chunk("a", "Said before"),
        acp::reply(1, json!({})),
        acp::prompt(2, "a", "Tidy"),
        acp::update("a", "tool_call", json!({"toolCallId": "c", "kind": "execute", "title": "bash", "rawInput": {}})),
        acp::update("a", "tool_call_update", json!({"toolCallId": "c", "rawInput": {"command": "rm a"}})),
        // The agent numbers its own requests, so this id is also the prompt's.
        json!({"jsonrpc": "2.0", "id": 2, "method": "session/request_permission", "params": asking}),
        client(acp::reply(2, json!({"outcome": {"outcome": "selected", "optionId": "ok"}}))),
        acp::update("a", "tool_call_update", json!({"toolCallId": "c", "status": "failed"})),
        acp::chunk("a", "As you "),
        acp::chunk("a", "wish."),
        acp::stop(2, "end_turn"),
    ]);
    let home = Home::new();
    home.record("gemini --acp", &lines, exit(0)).await;
    let story = [
        "user_message: Tidy | command: rm a [declined] | approval: rm a [declined] | assistant_message: As you wish.",
    ];
    assert_eq!(home.story().await, story);
    assert_eq!(
        (&*home.list().await[0].agent, home.list().await[0].cwd.as_deref()),
        ("gemini", Some("/app"))
    );
    assert_eq!(Home::with("capture.jsonl", home.native().await).await.story().await, story);
}

#[tokio::test]
async fn a_capture_that_gains_a_session_only_grows() {
    let first =
        [acp::greeting("helper"), acp::open(1, "a"), vec![acp::prompt(2, "a", "One")]].concat();
    let rest = [
        acp::open(3, "b"),
        vec![acp::prompt(4, "b", "Two"), acp::chunk("a", "1"), acp::chunk("b", "2")],
    ]
    .concat();
    let whole = text(
        &[first.clone(), rest, vec![acp::stop(2, "cancelled"), acp::stop(4, "end_turn")]].concat(),
    );
    let home = Home::with("capture.jsonl", text(&first)).await;
    assert_eq!(home.put("capture.jsonl", whole).await.sessions, 2);
    assert_eq!(home.import("capture.jsonl").await.records, 0);
    for (id, status, other) in
        [("a", TurnStatus::Cancelled, "Two"), ("b", TurnStatus::Completed, "One")]
    {
        let session = home.recorder.session(id).await.unwrap();
        let summary = session.summary();
        assert_eq!(
            (summary.status, summary.cwd.clone(), summary.sources.len()),
            (SessionStatus::Turn(status), Some(format!("/{id}")), 1)
        );
        assert!(
            !String::from_utf8(bytes_of(session.native(None).unwrap()).await)
                .unwrap()
                .contains(other)
        );
    }
}

#[tokio::test]
async fn hooks_are_collected_once_and_tell_what_was_allowed() {
    let home = Home::new();
    let inbox = Inbox::of_store(home.path("store"));
    let batch = hook(
        "PostToolBatch",
        json!({"tool_calls": [{"tool_use_id": "rm a"}, {"tool_use_id": "ls"}]}),
    );
    let asked =
        |command| [tool_hook("PreToolUse", command), tool_hook("PermissionRequest", command)];
    let ending = [
        tool_hook("PostToolUse", "ls"),
        batch,
        hook("Stop", json!({"last_assistant_message": "Done"})),
    ];
    for payload in [
        &[hook("UserPromptSubmit", json!({"prompt": "Tidy"}))][..],
        &asked("rm a"),
        &asked("ls"),
        &ending,
    ]
    .concat()
    {
        inbox.put(format!("{payload:#}").as_bytes()).unwrap();
    }
    inbox.put(b"{\"session_id\": ").unwrap();
    home.recorder.collect(&inbox, None).await.unwrap();
    assert!(!inbox.is_waiting());
    assert_eq!(
        home.story().await,
        [
            "user_message: Tidy | command: rm a [declined] | approval: Bash: rm a [declined] | command: ls | approval: Bash: ls | assistant_message: Done"
        ]
    );
}

#[tokio::test]
async fn a_secret_in_deltas_leaves_no_piece_whether_masked_at_once_or_later() {
    let secret = ["ghp_", "Zq8mK2vX9wL4nR7t", "Y1bC6dF3hJ5pS0aE8gUi"];
    let lines = claude_run(secret.map(delta).into_iter().chain([reply(&secret.concat())]));
    for mask in [Some(Rules::builtin()), None] {
        let home = Home::new();
        let mut recording = home.recorder.record(RunStart::default(), mask.clone()).await.unwrap();
        for line in &lines {
            recording.push(Side::Agent, Timestamp::default(), format!("{line}\n").as_bytes());
            recording.flush().await.unwrap();
        }
        recording.finish(RunExit::default()).await.unwrap();
        if mask.is_none() {
            home.recorder
                .redact(None, Redact::Matches(Rules::builtin()), &Order::by("test"))
                .await
                .unwrap();
        }
        let stored = String::from_utf8(home.native().await).unwrap();
        assert!(
            stored.contains("text_delta")
                && secret[1..].iter().all(|piece| !stored.contains(piece)),
            "{stored}"
        );
    }
}

#[tokio::test]
async fn a_result_brings_the_output_tokens_that_its_responses_lack() {
    let usage = json!({"input_tokens": 1, "output_tokens": 70});
    let mut lines = claude_run([reply("Done.")]);
    lines.last_mut().unwrap()["usage"] = usage;
    let home = Home::new();
    home.record("claude -p Go", &lines, RunExit::default()).await;
    let usage = home.list().await[0].usage;
    assert_eq!((usage.input, usage.output), (1, 70));
}

#[tokio::test]
async fn each_session_of_a_utf16_stream_is_read_whether_imported_or_recorded() {
    let run = |thread: &str| {
        let mut lines = codex_run("ok", 10);
        lines[0]["thread_id"] = thread.into();
        text(&lines)
    };
    let stream = format!("\u{feff}{}{}", run("a"), run("b"));
    let bytes = Vec::from_iter(stream.encode_utf16().flat_map(u16::to_le_bytes));
    let (imported, recorded) = (Home::with("runs.jsonl", &bytes).await, Home::new());
    assert_eq!(imported.import("runs.jsonl").await.records, 0);
    let mut recording = recorded.recorder.record(RunStart::default(), None).await.unwrap();
    recording.push(Side::Agent, Timestamp::default(), &bytes);
    recording.finish(exit(0)).await.unwrap();
    for home in [imported, recorded] {
        let read = home.list().await.into_iter().map(|s| (s.usage.output, s.unreadable_lines));
        assert_eq!(Vec::from_iter(read), [(10, 0); 2]);
    }
}

#[tokio::test]
async fn a_recording_stores_each_line_once_wherever_a_write_fails() {
    let lines = claude_run(["a", "b", "c"].map(delta));
    for mishap in [Mishap::Glitch, Mishap::Full] {
        for step in 0.. {
            let (disk, mut has_failed) = (Simulator::new(step as u64), false);
            let recorder = Recorder::new(disk.open().unwrap());
            let mut recording = recorder.record(RunStart::default(), None).await.unwrap();
            disk.fail_after(step, mishap);
            for line in &lines {
                recording.push(Side::Agent, Timestamp::default(), format!("{line}\n").as_bytes());
                if recording.flush().await.is_err() {
                    has_failed |= disk.restart();
                }
            }
            has_failed |= disk.restart();
            let (sessions, _) = recording.finish(RunExit::default()).await.unwrap();
            let session = recorder.session(sessions[0].as_str()).await.unwrap();
            let (mut file, mut stored) = (session.native(None).unwrap(), Vec::new());
            while let Some(pieces) = file.next().await.unwrap() {
                stored.extend(pieces.concat());
            }
            assert_eq!(String::from_utf8(stored).unwrap(), text(&lines), "{mishap:?} at {step}");
            assert_eq!(session.summary().sources.len(), 1, "{mishap:?} at {step}");
            if !has_failed {
                assert!(step > lines.len());
                break;
            }
        }
    }
}

#[tokio::test]
async fn lines_that_wait_out_a_failure_are_forgotten_with_their_session() {
    let (start, later) = (text(&claude_run([])), "2100-01-01T00:00:00Z".parse().unwrap());
    for (is_open, step) in
        [false, true].into_iter().flat_map(|is_open| (0..8).map(move |step| (is_open, step)))
    {
        let disk = Simulator::new(step as u64);
        let recorder = Recorder::new(disk.open().unwrap());
        let mut first = recorder.record(RunStart::default(), None).await.unwrap();
        first.push(Side::Agent, Timestamp::default(), start.as_bytes());
        first.flush().await.unwrap();
        let id = recorder.list().await.unwrap().sessions.remove(0).id;

        // The first run has the session's lock, so this one does not keep it from being forgotten.
        let run = RunStart { prompt: Some("bygone".into()), ..RunStart::default() };
        let mut recording = recorder.record(run, None).await.unwrap();
        recording.push(Side::Agent, Timestamp::default(), start.as_bytes());
        if is_open {
            recording.flush().await.unwrap();
        }
        disk.fail_after(step, Mishap::Glitch);
        recording.push(Side::Agent, Timestamp::default(), text(&[reply("bygone")]).as_bytes());
        assert!(recording.flush().await.is_err() || step > 0);
        disk.restart();
        first.finish(RunExit::default()).await.unwrap();
        recorder.forget(&[id.as_str()], &Order::by("me")).await.unwrap();
        recording.push(Side::Agent, later, text(&[reply("afresh")]).as_bytes());
        recording.finish(RunExit::default()).await.unwrap();

        let (store, mut stored) = (disk.open().unwrap(), String::new());
        let log = turnseal::store::LogId { origin: store.origin(), name: id.to_string() };
        let mut seq = 0;
        while let Some(chunk) = store.read(&log, seq).await.unwrap() {
            for (_, record) in chunk.records_from(seq) {
                stored.push_str(&String::from_utf8_lossy(&record.payload));
                seq += 1;
            }
        }
        assert!(!stored.contains("bygone"), "at {step}: {stored}");
        assert_eq!(stored.matches(&text(&[reply("afresh")])).count(), 1, "at {step}: {stored}");
    }
}
