//! The pitfalls of Codex's rollouts.

use serde_json::{Value, json};
use turnseal::Tokens;

use crate::support::codex::*;
use crate::support::{Home, jsonl, with};

const PATCH: &str =
    "*** Begin Patch\n*** Update File: a.txt\n*** Move to: b.txt\n@@\n-x\n+y\n*** End Patch";
const APPLIED: &str = "Success. Updated the following files:\nM b.txt";

async fn read(lines: Vec<Value>) -> Home {
    Home::with(&file_of(THREAD), jsonl(0, [vec![header(THREAD, json!({}))], lines].concat())).await
}

async fn output_tokens(lines: Vec<Value>) -> u64 {
    read(lines).await.summary(THREAD).await.usage.output
}

#[tokio::test]
async fn the_bare_layout_takes_its_prompts_and_folder_from_messages() {
    let lines = [
        json!({"id": THREAD, "timestamp": "2026-07-01T10:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        message("user", "<environment_context>\n<cwd>/old</cwd></environment_context>")["payload"]
            .clone(),
        message("user", "Hello")["payload"].clone(),
        message("assistant", "Hi")["payload"].clone(),
    ];
    let home = Home::with("renamed.txt", lines.map(|line| format!("{line}\n")).concat()).await;
    assert_eq!(home.story().await, ["user_message: Hello | assistant_message: Hi"]);
    assert_eq!(home.summary(THREAD).await.cwd.unwrap(), "/old");
}

#[tokio::test]
async fn twins_read_once_and_injected_text_is_no_prompt() {
    let steering = event(
        "user_message",
        json!({"message": "Open files\n## My request for Codex:\n<b>too</b>\n"}),
    );
    let between = vec![message("user", "Warning: apply_patch was requested"), steering];
    let compacted = line(
        "compacted",
        json!({"message": "So far", "replacement_history": [message("user", "Again")["payload"]]}),
    );
    let start =
        vec![message("user", "<some_new_tag>"), message("user", "# AGENTS.md instructions")];
    let home =
        read([start, turn(TURN, "Again", between), turn("2", "Again", vec![compacted])].concat())
            .await;
    assert_eq!(
        home.story().await,
        [
            "user_message: Again | user_message: <b>too</b> | assistant_message: ok",
            "user_message: Again | compaction:  | assistant_message: ok",
        ]
    );
}

#[tokio::test]
async fn running_totals_only_recognise_repeats() {
    let answer = || message("assistant", "ok");
    let null = event("token_count", json!({"info": null}));
    assert_eq!(
        output_tokens(vec![null, answer(), count(5, 5), count(5, 5), count(12, 7)]).await,
        12
    );
    assert_eq!(
        output_tokens(vec![answer(), count(50, 50), count(3, 3)]).await,
        53,
        "a resume restarts them"
    );
    assert_eq!(
        output_tokens(vec![count(900, 40), answer(), count(906, 6)]).await,
        6,
        "a fork inherits them"
    );
}

#[tokio::test]
async fn usage_records_count_once_and_input_excludes_the_cache() {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 60, "cache_write_input_tokens": 10, "output_tokens": 5});
    let record =
        |id| line("token_usage_record", json!({"response_id": id, "model": "sol", "usage": usage}));
    let echo = event(
        "token_count",
        json!({"info": {"total_token_usage": usage, "last_token_usage": usage}}),
    );
    let summary = read(vec![record("a"), echo, record("a"), record("server compaction")])
        .await
        .summary(THREAD)
        .await;
    assert_eq!(summary.usage, Tokens { input: 60, output: 10, cache_read: 120, cache_write: 20 });
    assert_eq!(summary.models, ["sol"]);
}

#[tokio::test]
async fn history_copied_from_a_parent_is_not_the_forks() {
    let work = |command, total| {
        vec![call(command, "exec_command", json!({"cmd": command})), count(total, 10)]
    };
    let (copied, own) =
        (turn(PARENT_TURN, "Old", work("old", 10)), turn(TURN, "New", work("new", 20)));
    let headers = [
        vec![header(THREAD, json!({"forked_from_id": PARENT}))],
        vec![header(THREAD, json!({})), header(PARENT, json!({}))],
        vec![header(THREAD, json!({"subagent_history_start_ordinal": 1 + copied.len()}))],
    ];
    for headers in headers {
        let home = Home::with(
            "fork.jsonl",
            jsonl(0, numbered(0, [headers, copied.clone(), own.clone()].concat())),
        )
        .await;
        let summary = home.summary(THREAD).await;
        assert_eq!((summary.prompts, summary.usage.output), (1, 10));
        assert_eq!(home.commands().await, [("new".into(), None)]);
    }
}

#[tokio::test]
async fn a_subagents_task_is_no_prompt() {
    let source = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}});
    let home = Home::with(
        "child.jsonl",
        jsonl(0, [vec![header(THREAD, source)], turn(TURN, "Count", vec![])].concat()),
    )
    .await;
    assert_eq!(home.story().await, ["agent_message: Count | assistant_message: ok"]);
    home.put("parent.jsonl", jsonl(0, [header(PARENT, json!({}))])).await;
    assert_eq!(home.summary(THREAD).await.parent, Some(home.summary(PARENT).await.id));
}

async fn undone(home: &Home) -> Vec<bool> {
    home.turns().await.iter().map(|turn| turn.undone).collect()
}

#[tokio::test]
async fn each_rollback_undoes_the_last_turn_that_still_stands() {
    let (say, back) = (
        |prompt| turn(prompt, prompt, vec![]),
        || vec![event("thread_rolled_back", json!({"num_turns": 1}))],
    );
    let home =
        read([say("a"), say("b"), say("c"), back(), say("d"), back(), back(), say("e")].concat())
            .await;
    assert_eq!(undone(&home).await, [false, true, true, true, false]);
}

#[tokio::test]
async fn a_thread_that_spans_files_is_one_session_in_either_order() {
    let first = numbered(
        0,
        [
            vec![header(THREAD, json!({}))],
            turn("1", "Kept", vec![]),
            turn("2", "Reverted", vec![count(4, 4)]),
        ]
        .concat(),
    );
    let base = json!({"timestamp": "2026-07-01T10:05:00Z", "history_base": {"thread_id": THREAD, "end_ordinal_exclusive": 7}});
    let second =
        numbered(7, [vec![header(THREAD, base)], turn("3", "Instead", vec![count(4, 4)])].concat());
    let (first, second) = (
        (file_of(THREAD), jsonl(0, first)),
        (file_of(&format!("{THREAD}_{TURN}")), jsonl(5, second)),
    );
    let mut stories = Vec::new();
    for files in [[&first, &second], [&second, &first]] {
        let home = Home::new();
        for (name, text) in files {
            home.put(name, text).await;
        }
        assert_eq!(undone(&home).await, [false, true, false]);
        assert_eq!(home.summary(THREAD).await.usage.output, 8, "undone work was billed");
        assert_eq!(home.native().await, second.1.as_bytes());
        stories.push(serde_json::to_value(home.turns().await).unwrap());
    }
    assert_eq!(stories[0], stories[1]);
}

#[tokio::test]
async fn every_form_of_shell_call_gives_its_script_and_status() {
    let home = read(vec![
        call("1", "shell", json!({"command": ["/bin/zsh", "-lc", "a | b"]})),
        output("1", r#"{"output":"","metadata":{"exit_code":2}}"#),
        item("local_shell_call", json!({"call_id": "2", "status": "completed", "action": {"command": ["echo", "it's", ""]}})),
        call("3", "shell_command", json!({"command": "c"})),
        output("3", "Exit code: 0\nOutput:\nExit code: 7"),
        call("4", "exec_command", json!({"cmd": "slow"})),
        output("4", "Process running with session ID 55\nOutput:\n"),
        call("5", "write_stdin", json!({"session_id": 55})),
        output("5", "Process exited with code 4\nOutput:\n"),
        message("user", "<user_shell_command>\n<command>\nmine\n</command>\n<result>\nExit code: 1\nOutput:\n\n</result>"),
    ])
    .await;
    let expected = [
        ("a | b", Some(2)),
        (r#"echo 'it'"'"'s' ''"#, None),
        ("c", Some(0)),
        ("slow", Some(4)),
        ("mine", Some(1)),
    ];
    assert_eq!(home.commands().await, expected.map(|(command, code)| (command.to_owned(), code)));
    assert_eq!(home.summary(THREAD).await.tool_calls, 5);
}

#[tokio::test]
async fn a_program_is_one_call_and_shows_what_it_ran() {
    let program = item(
        "custom_tool_call",
        json!({"call_id": "p", "name": "exec",
        "input": r#"tools.exec_command({cmd: "ls \"x\""}); tools.exec_command({cmd: "rm " + it})"#}),
    );
    let ran = json!({"type": "CommandExecution", "id": "exec-1", "command": ["sh", "-c", "ls \"x\""], "status": "failed", "exit_code": 1});
    let (ran, done) =
        (event("item_completed", json!({"item": ran})), output("p", "Script completed"));

    let recorded = read(vec![program.clone(), ran, done.clone()]).await;
    assert_eq!(recorded.commands().await, [("ls \"x\"".into(), Some(1))]);
    assert_eq!(recorded.summary(THREAD).await.tool_calls, 1);
    assert_eq!(read(vec![program, done]).await.commands().await, [("ls \"x\"".into(), None)]);
}

#[tokio::test]
async fn every_form_of_patch_changes_files_only_if_it_applied() {
    let forms = [
        (
            item(
                "custom_tool_call",
                json!({"call_id": "p", "name": "apply_patch", "input": PATCH}),
            ),
            "/app",
        ),
        (call("p", "apply_patch", json!({"input": PATCH})), "/app"),
        (call("p", "shell", json!({"command": ["apply_patch", PATCH], "workdir": "/w"})), "/w"),
        (
            call(
                "p",
                "exec_command",
                json!({"cmd": format!("cd src && apply_patch <<'EOF'\n{PATCH}\nEOF\n")}),
            ),
            "/app/src",
        ),
    ];
    for (form, folder) in forms {
        let applied = read(vec![form.clone(), output("p", APPLIED)]).await;
        assert_eq!(
            applied.files().await,
            [format!("MoveFrom {folder}/a.txt"), format!("MoveTo {folder}/b.txt")]
        );
        assert_eq!(applied.commands().await, []);
        assert!(
            read(vec![form.clone(), output("p", "verification failed")])
                .await
                .files()
                .await
                .is_empty()
        );
        let declined = event(
            "patch_apply_end",
            json!({"call_id": "p", "success": false, "status": "declined"}),
        );
        assert!(
            read(vec![form, declined, output("p", APPLIED)]).await.story().await[0]
                .ends_with("[declined]")
        );
    }
}

#[tokio::test]
async fn turns_end_by_error_by_abort_or_by_just_stopping() {
    let start = |prompt| turn(prompt, prompt, vec![])[..3].to_vec();
    let late =
        json!({"type": "CommandExecution", "id": "exec-1", "command": "late", "status": "failed"});
    let home = read(
        [
            start("a"),
            vec![event("task_complete", json!({"error": {"message": "usage limit"}}))],
            start("b"),
            vec![event("turn_aborted", json!({})), event("item_completed", json!({"item": late}))],
            start("c"),
        ]
        .concat(),
    )
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Failed] user_message: a | error: usage limit",
            "[Cancelled] user_message: b | command: late [failed]",
            "[Interrupted] user_message: c"
        ]
    );
}

#[tokio::test]
async fn a_lost_header_does_not_cost_the_other_lines() {
    let text = jsonl(0, sample());
    let home = Home::with(&file_of(THREAD), &text[20..]).await;
    let summary = home.summary(THREAD).await;
    assert_eq!((summary.prompts, summary.turns, summary.unreadable_lines), (2, 2, 1));
}

#[tokio::test]
async fn a_line_of_an_unknown_type_is_shown_and_counted() {
    let home =
        read(turn(TURN, "Go", vec![with(line("hologram", json!({})), json!({"new": 1}))])).await;
    assert_eq!(
        home.story().await,
        [
            "user_message: Go | unknown: line 5 has the unknown type `hologram` | assistant_message: ok"
        ]
    );
    assert_eq!(home.summary(THREAD).await.unknown_lines, 1);
}

#[tokio::test]
async fn a_thread_takes_its_last_name_from_the_index_which_makes_no_session() {
    const INDEX: &str = ".codex/session_index.jsonl";
    let name = |id: &str, name: &str| {
        format!(
            "{}\n",
            json!({"id": id, "thread_name": name, "updated_at": "2026-07-02T00:00:00Z"})
        )
    };
    let home = Home::new();
    let mut index =
        [name(THREAD, "First"), name(PARENT, "Absent"), name(THREAD, "Second")].concat();
    home.write(&file_of(THREAD), jsonl(0, sample()));
    home.write(INDEX, &index);
    home.import(".codex").await;
    let before = home.session().await.summary().clone();
    assert_eq!(before.title.as_deref(), Some("Second"));
    assert_eq!(home.native().await, jsonl(0, sample()).into_bytes());
    index += &name(PARENT, "Still absent");
    assert_eq!(home.put(INDEX, &index).await.records, 0);
    index += &name(THREAD, "Third");
    assert_eq!(home.put(INDEX, &index).await.records, 1);
    let after = home.session().await.summary().clone();
    assert_eq!((after.title.as_deref(), after.rewritten), (Some("Third"), false));
    assert_eq!(after.updated_at, before.updated_at);
}

#[tokio::test]
async fn the_types_of_newer_clients_are_known_and_a_new_one_is_not() {
    let done = |item: Value| event("item_completed", json!({"item": item}));
    let home = read(vec![
        line("inter_agent_communication", json!({"content": "Found it"})),
        line("security_risk_score", json!({})),
        item("compaction_trigger", json!({})),
        event("collab_resume_end", json!({})),
        done(json!({"type": "Extension", "kind": "clock.sleep"})),
        done(json!({"type": "Extension", "kind": "launch.rocket"})),
    ])
    .await;
    assert_eq!(home.summary(THREAD).await.unknown_lines, 1);
    assert!(home.story().await[0].contains("agent_message: Found it | unknown: "));
}
