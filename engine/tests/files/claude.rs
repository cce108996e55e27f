//! The pitfalls of Claude Code's transcripts.

use serde_json::{Value, json};
use turnseal::{Actor, FailureClass, Tokens};

use crate::support::claude::*;
use crate::support::{Home, with};

async fn read(lines: impl IntoIterator<Item = Value>) -> Home {
    Home::with(&file_of(ID), transcript(ID, 0, lines)).await
}

#[tokio::test]
async fn a_response_counts_once_by_its_largest_figures_with_its_advisors() {
    let text = |text| json!({"type": "text", "text": text});
    let iterations = json!([{"type": "message", "output_tokens": 90}, {"type": "advisor_message", "model": "sage", "input_tokens": 7}]);
    let last = json!({"output_tokens": 90, "cache_creation_input_tokens": 4, "cache_creation": {"ephemeral_5m_input_tokens": 0}, "iterations": iterations});
    let synthetic = json!({"type": "assistant", "message": {"model": "<synthetic>", "content": [], "usage": {"output_tokens": 999}}});
    let nested = json!({"type": "progress", "data": {"type": "agent_progress", "message": reply("a subagent's")}});
    let home = read([
        user("Go"),
        response(
            "m",
            text("a"),
            json!({"input_tokens": 3, "output_tokens": 1, "cache_read_input_tokens": null}),
        ),
        reply("between"),
        response("m", text("b"), last.clone()),
        response("m", text("c"), last),
        synthetic,
        nested,
    ])
    .await;
    let summary = home.summary(ID).await;
    assert_eq!(summary.usage, Tokens { input: 11, output: 100, cache_read: 0, cache_write: 4 });
    assert_eq!(summary.models, ["opus", "sage"]);
}

#[tokio::test]
async fn only_what_the_person_typed_is_a_prompt() {
    let home = read([
        with(user("Caveat"), json!({"isMeta": true})),
        user("<command-name>/model</command-name><command-args>opus</command-args>"),
        user("<local-command-stdout>Set</local-command-stdout>"),
        user(json!([{"type": "text", "text": "<ide_selection>x</ide_selection> <div> is doubled"}])),
        reply("Yes."),
        user("<command-message>go</command-message><command-name>/go</command-name><command-args>far</command-args>"),
        user("[Request interrupted by user]"),
        user("<bash-input>ls</bash-input>"),
        user("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"),
        with(user("From a peer"), json!({"origin": {"kind": "peer"}})),
        reply("Noted."),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "notice: /model opus | notice: Set",
            "user_message: <div> is doubled | assistant_message: Yes.",
            "[Cancelled] user_message: /go far",
            "command: ls | agent_message: From a peer | assistant_message: Noted.",
        ]
    );
    assert_eq!(home.summary(ID).await.prompts, 2);
    assert_eq!(home.recorder.commands(None).await.unwrap().rows[0].by, Actor::User);
}

#[tokio::test]
async fn text_typed_in_mid_turn_counts_once_however_it_was_recorded() {
    let queue = |operation, content: Option<&str>| json!({"type": "queue-operation", "operation": operation, "content": content});
    let attached =
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Faster"}});
    let (enqueue, remove) = (queue("enqueue", Some("Faster")), queue("remove", None));
    for between in [
        vec![enqueue.clone(), remove.clone()],
        vec![enqueue.clone(), remove.clone(), attached.clone()],
        vec![enqueue, attached, remove],
    ] {
        let home = read([vec![user("Go")], between, vec![reply("Done.")]].concat()).await;
        assert_eq!(
            home.story().await,
            ["user_message: Go | user_message: Faster | assistant_message: Done."]
        );
    }
}

#[tokio::test]
async fn a_rewind_keeps_the_abandoned_branch_and_its_commands() {
    let hook =
        json!({"type": "attachment", "attachment": {"type": "hook_success"}, "parentUuid": "u1"});
    let home = read([
        user("One"),
        reply("1"),
        user("Wrong"),
        bash("rm x"),
        reply("2"),
        hook,
        user("Right"),
        reply("3"),
    ])
    .await;
    let undone: Vec<bool> = home.turns().await.iter().map(|turn| turn.undone).collect();
    assert_eq!(undone, [false, true, false]);
    assert_eq!(home.commands().await, [("rm x".into(), None)]);
}

#[tokio::test]
async fn results_find_their_calls_and_tell_failure_from_refusal() {
    let home = read([
        user("Go"),
        bash("a"),
        bash("b"),
        bash("c"),
        bash("d"),
        bash("late"),
        bash("never"),
        result("b", "Exit code 3\nno", true),
        result("a", "Exit code 9 is only its output", false),
        result("c", "The user doesn't want to proceed with this tool use.", true),
        with(
            result("d", "Stopped", true),
            json!({"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}),
        ),
        user("Next"),
        result("late", "", false),
    ])
    .await;
    assert_eq!(
        home.story().await[0],
        "[Interrupted] user_message: Go | command: a | command: b [failed] | command: c [declined] \
         | command: d [cancelled] | command: late | command: never [unknown]"
    );
    let codes: Vec<_> = home.commands().await.into_iter().map(|(_, code)| code).collect();
    assert_eq!(codes, [Some(0), Some(3), None, None, Some(0), None]);
}

#[tokio::test]
async fn only_edits_that_succeeded_changed_a_file() {
    let edit = |id, path| {
        call(id, "Edit", json!({"file_path": path, "old_string": "a", "new_string": "b"}))
    };
    let home = read([
        call("w", "Write", json!({"file_path": "/app/new", "content": "x"})),
        with(result("w", "", false), json!({"toolUseResult": {"type": "create", "content": "x"}})),
        edit("e", "src/../rel"),
        with(result("e", "", false), json!({"toolUseResult": "a string"})),
        edit("failed", "/app/no"),
        result("failed", "No match", true),
        edit("unanswered", "/app/maybe"),
        call("n", "NotebookEdit", json!({"notebook_path": "/app/n.ipynb"})),
        result("n", "", false),
    ])
    .await;
    assert_eq!(home.files().await, ["Add /app/new", "Update /app/rel", "Update /app/n.ipynb"]);
}

#[tokio::test]
async fn a_file_that_repeats_its_own_lines_reads_as_if_it_did_not() {
    let once = transcript(ID, 0, sample());
    let (single, double) =
        (Home::with(&file_of(ID), &once).await, Home::with(&file_of(ID), once.repeat(2)).await);
    assert_eq!(double.turns().await, single.turns().await);
    assert_eq!(double.summary(ID).await.usage, single.summary(ID).await.usage);
}

#[tokio::test]
async fn a_copied_response_belongs_to_the_earliest_session_in_either_order() {
    let history = || vec![user("One"), bash("make"), result("make", "", false), reply("1")];
    let parent = (file_of(ID), transcript(ID, 0, history()));
    let fork =
        (file_of(FORK), transcript(FORK, 5, [history(), vec![user("Two"), reply("2")]].concat()));
    for files in [[&parent, &fork], [&fork, &parent]] {
        let home = Home::new();
        for (name, text) in files {
            home.put(name, text).await;
        }
        assert_eq!(home.summary(ID).await.usage.output, 15);
        assert_eq!(home.summary(FORK).await.usage.output, 10);
        assert_eq!(home.commands().await.len(), 1);
        assert_eq!(home.recorder.commands(Some(FORK)).await.unwrap().rows.len(), 1);
    }
}

#[tokio::test]
async fn a_summary_titles_the_session_that_holds_its_leaf() {
    let summary = json!({"type": "summary", "summary": "Counting sheep", "leafUuid": "u1"});
    let home = Home::with(&file_of(FORK), format!("{summary}\n")).await;
    home.put(&file_of(ID), transcript(ID, 0, [user("Count"), reply("Three.")])).await;
    assert_eq!(home.summary(ID).await.title.unwrap(), "Counting sheep");
    assert_eq!(home.summary(FORK).await.title, None);
}

#[tokio::test]
async fn compaction_and_api_errors_are_items() {
    let error = json!({"type": "assistant", "isApiErrorMessage": true,
        "message": {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]}});
    let home = read([
        user("Go"),
        json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null, "compactMetadata": {"trigger": "auto"}}),
        with(user("So far: nothing"), json!({"isCompactSummary": true})),
        error,
    ])
    .await;
    assert_eq!(
        home.story().await,
        ["[Failed] user_message: Go | compaction: auto | error: API Error: 529"]
    );
    let turn = &home.turns().await[0];
    assert_eq!(turn.items[1].item.output.as_deref(), Some("So far: nothing"));
    assert_eq!(turn.failure.as_ref().unwrap().class, FailureClass::ServerError);
}

#[tokio::test]
async fn a_subagent_is_a_session_only_if_it_has_a_file() {
    let side = |line| with(line, json!({"isSidechain": true}));
    let work = || [side(user("Count")), side(bash("wc")), side(reply("3"))];
    let inline =
        read([vec![user("Delegate")], work().to_vec(), vec![reply("Done.")]].concat()).await;
    let summary = inline.session().await.summary().clone();
    assert_eq!((summary.turns, summary.prompts, summary.tool_calls), (1, 1, 1));

    for name in ["agent-a1.jsonl".to_owned(), format!("{ID}/subagents/deep/agent-a1.jsonl")] {
        let home = Home::with(&format!("projects/-app/{name}"), transcript(ID, 0, work())).await;
        let child = home.summary("agent-a1").await;
        assert_eq!((child.prompts, child.title.as_deref()), (0, Some("Count")));
        assert_eq!(child.parent, Some(summary.id.clone()));
    }
}

#[tokio::test]
async fn a_call_that_started_but_was_never_written_down_still_shows() {
    let started = |id: &str| json!({"type": "call-started", "toolUseId": id, "name": "Bash", "input": {"command": id}});
    let home =
        read([user("Go"), started("a"), bash("a"), result("a", "", false), started("rm x")]).await;
    assert_eq!(
        home.story().await,
        ["[Interrupted] user_message: Go | command: a | command: rm x [unknown]"]
    );
    assert_eq!(home.commands().await, [("a".into(), Some(0)), ("rm x".into(), None)]);

    let early = |id| with(started(id), json!({"promptUuid": "u2", "uuid": null}));
    let lines = [early("a"), early("rm x"), user("Go"), bash("a"), result("a", "", false)];
    assert_eq!(read(lines).await.story().await, home.story().await);
    assert_eq!(read([early("rm x")]).await.commands().await, [("rm x".into(), None)]);
}

#[tokio::test]
async fn every_shell_gives_commands_and_a_background_one_ends_as_its_notice_says() {
    let run = |tool: &str, id: &str| call(id, tool, json!({"command": id}));
    let begun =
        |id: &str, key: &str| with(result(id, "", false), json!({"toolUseResult": {key: "t"}}));
    let news = |id: &str, status: &str, summary: &str| {
        user(format!(
            "<task-notification><tool-use-id>{id}</tool-use-id><status>{status}</status><summary>{summary}</summary></task-notification>"
        ))
    };
    let home = read([
        user("Go"),
        run("Monitor", "fails"),
        begun("fails", "taskId"),
        run("Monitor", "runs on"),
        begun("runs on", "taskId"),
        run("PowerShell", "later"),
        begun("later", "backgroundTaskId"),
        run("mcp__editor__Bash", "served"),
        result("served", "", false),
        call("socket", "Monitor", json!({"ws": {"url": "ws://localhost"}})),
        run("SlashCommand", "/review"),
        reply("Waiting."),
        news("fails", "failed", "Monitor \"no exit 7\" script failed (exit 128)"),
        news("later", "completed", "Background command \"x\" completed (exit code 0)"),
    ])
    .await;
    let expected = [("fails", Some(128)), ("runs on", None), ("later", Some(0)), ("served", None)];
    assert_eq!(home.commands().await, expected.map(|(command, code)| (command.to_owned(), code)));
    assert!(home.story().await[0].contains("command: fails [failed]"));
}

#[tokio::test]
async fn a_skills_commands_come_from_its_failures_and_from_the_hooks() {
    use crate::support::streams::{hook, text};
    let error = "<local-command-stderr>Shell command failed for pattern \"!`make \"a\"`\": no</local-command-stderr>";
    let refusal = "Shell command permission check failed for pattern \"```!\nrm a\n```\": no";
    let home = read([
        user("<command-message>go</command-message><command-name>/go</command-name>"),
        with(user("State: ok"), json!({"isMeta": true, "commandAuthors": [{"author": "other"}]})),
        call("s", "Skill", json!({"skill": "tidy"})),
        result("s", refusal, true),
        reply("Done."),
        json!({"type": "system", "subtype": "local_command", "content": error}),
    ])
    .await;
    let story = home.story().await.concat();
    for part in
        ["which only hooks record", "command: rm a [declined]", "command: make \"a\" [failed]"]
    {
        assert!(story.contains(part), "{story}");
    }

    let inline =
        json!({"tool_name": "Bash", "tool_input": {"command": "git push -f"}, "agent_id": "a"});
    let hooks = [
        hook("UserPromptSubmit", json!({"prompt": "/go"})),
        hook("PreSkillShellCommand", inline),
        hook("Stop", json!({"last_assistant_message": "Done."})),
    ];
    home.put("hooks.jsonl", text(&hooks)).await;
    assert!(home.commands().await.contains(&("git push -f".into(), None)));
    let summary = home.summary(ID).await;
    assert_eq!((summary.prompts, summary.tool_calls, summary.unknown_lines), (1, 1, 0));
}

#[tokio::test]
async fn hooks_tell_of_denials_and_interrupts() {
    use crate::support::streams::{hook, text, tool_hook};
    let hooks = [
        hook("UserPromptSubmit", json!({"prompt": "Go"})),
        with(tool_hook("PermissionDenied", "rm a"), json!({"reason": "too risky"})),
        tool_hook("PreToolUse", "rm b"),
        tool_hook("PermissionRequest", "rm b"),
        hook("Interrupt", json!({"source": "user", "reason": "permission_denied"})),
        hook("PostModelSwitch", json!({"to_model": "small"})),
        hook("DirectoryAdded", json!({})),
    ];
    let home = Home::with("hooks.jsonl", text(&hooks)).await;
    assert_eq!(
        home.story().await,
        [
            "[Cancelled] user_message: Go | command: rm a [declined] | command: rm b [declined] | approval: Bash: rm b [declined]"
        ]
    );
    let summary = home.summary(ID).await;
    assert_eq!((summary.models, summary.unknown_lines), (vec!["small".to_owned()], 0));
}

#[tokio::test]
async fn a_goal_is_a_prompt_and_news_from_agents_is_none() {
    let goal = |text: &str| {
        user(format!("<command-name>/goal</command-name><command-args>{text}</command-args>"))
    };
    let home = read([
        goal("Tests pass"),
        reply("Done."),
        goal("clear"),
        goal(""),
        user("<agent-notification><summary>Reviewed</summary></agent-notification>"),
        user("<cross-session-message from=\"b\">Hello</cross-session-message>"),
        json!({"type": "worktree-state"}),
        json!({"type": "system", "subtype": "memory_saved"}),
        json!({"type": "system", "subtype": "novelty"}),
    ])
    .await;
    let summary = home.summary(ID).await;
    assert_eq!((summary.prompts, summary.unknown_lines), (1, 1));
    assert_eq!(home.story().await[0], "user_message: /goal Tests pass | assistant_message: Done.");
}

#[tokio::test]
async fn a_long_folder_name_is_shortened_as_the_client_does() {
    let cwd = format!("/{}🌊", "a".repeat(250));
    let text = transcript(ID, 0, [with(user("Go"), json!({"cwd": cwd}))]);
    let restored = crate::restore::restore(&Home::with("loose.jsonl", text).await, ID).await;
    assert_eq!(restored[0].0, format!(".claude/projects/-{}-w59083/{ID}.jsonl", "a".repeat(199)));
}

#[tokio::test]
async fn an_export_of_an_earlier_state_counts_a_subagents_copied_response_once() {
    let usage = json!({"input_tokens": 777, "output_tokens": 1});
    let shared = || response("copied", json!({"type": "text", "text": "Done."}), usage.clone());
    let home = read([user("Go"), shared(), user("More"), reply("Yes.")]).await;
    let lines = [user("Count"), shared()].map(|line| with(line, json!({"isSidechain": true})));
    home.put("projects/-app/agent-a1.jsonl", transcript(ID, 5, lines)).await;
    for at in [None, Some(2)] {
        let mut options = turnseal::ExportOptions::default();
        (options.view.at, options.subagents) = (at, true);
        let export = home.recorder.export(ID, turnseal::ExportFormat::Atif, None, options);
        let (mut export, mut text) = (export.await.unwrap(), String::new());
        while let Some(piece) = export.next().await.unwrap() {
            text += &piece;
        }
        assert_eq!(text.matches(r#""prompt_tokens":777"#).count(), 1, "{text}");
    }
}
