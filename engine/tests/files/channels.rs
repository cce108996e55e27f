//! One session from several channels.

use serde_json::{Value, json};
use turnseal::read::Transcript;
use turnseal::{Event, RunExit, View};

use crate::support::claude::*;
use crate::support::streams::*;
use crate::support::{Home, codex, jsonl};

fn work() -> Vec<Value> {
    vec![bash("make"), result("make", "", false), reply("Built.")]
}

fn run() -> Vec<Value> {
    let mut lines = work();
    lines.insert(2, delta("Built."));
    lines.splice(1..1, permission("make", "allow"));
    claude_run(lines)
}

fn hooks() -> Vec<Value> {
    let stop = hook("Stop", json!({"last_assistant_message": "Built."}));
    vec![
        hook("UserPromptSubmit", json!({"prompt": "Build"})),
        tool_hook("PreToolUse", "make"),
        stop,
    ]
}

async fn counts(home: &Home) -> [u64; 4] {
    let summary = home.session().await.summary().clone();
    [summary.turns, summary.prompts, summary.tool_calls, summary.usage.output]
}

#[tokio::test]
async fn a_transcript_a_recording_and_hooks_count_once_in_any_order() {
    let file = transcript(ID, 0, [vec![user("Build")], work()].concat());
    for order in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
        let home = Home::new();
        for channel in order {
            match channel {
                0 => drop(home.put(&file_of(ID), &file).await),
                1 => home.record("", &run(), RunExit::default()).await,
                _ => drop(home.put("hooks.jsonl", text(&hooks())).await),
            }
            assert_eq!((counts(&home).await[0], home.commands().await.len()), (1, 1));
        }
        assert_eq!(counts(&home).await, [1, 1, 1, 15]);
        assert_eq!(
            home.story().await,
            [
                "user_message: Build | command: make | approval: Bash: make | assistant_message: Built."
            ]
        );
        assert_eq!(home.native().await, file.as_bytes());
        let folded = home.session().await.fold::<Transcript>().await.unwrap().turns();
        assert_eq!(folded[0].items, home.turns().await[0].items);
        assert!(home.recorder.verify().await.unwrap().problems.is_empty());
    }
}

#[tokio::test]
async fn a_replay_has_the_recording_s_deltas_and_the_transcript_s_prompt() {
    let home =
        Home::with(&file_of(ID), transcript(ID, 0, [vec![user("Build")], work()].concat())).await;
    home.record("", &run(), RunExit::default()).await;
    let mut view = View::default();
    view.prefers_recording = true;
    let rows = home
        .recorder
        .session_in(ID, view)
        .await
        .unwrap()
        .conversation()
        .next()
        .await
        .unwrap()
        .unwrap();
    let has = |wanted: fn(&Event) -> bool| {
        rows.iter().filter(|row| wanted(&row.entry.event)).count() == 1
    };
    assert!(has(|event| matches!(event, Event::TextDelta { .. })));
    assert!(has(
        |event| matches!(event, Event::TurnStarted { prompt: Some(text), .. } if text == "Build")
    ));
}

#[tokio::test]
async fn a_file_imported_in_mid_turn_does_not_hide_the_rest_of_the_turn() {
    let lines = [vec![user("Build")], work()].concat();
    for imported in 1..=lines.len() {
        let home = Home::with(&file_of(ID), transcript(ID, 0, lines[..imported].to_vec())).await;
        home.record("claude -p Build", &run(), RunExit::default()).await;
        assert_eq!(counts(&home).await, [1, 1, 1, 15], "{imported}");
    }
}

#[tokio::test]
async fn a_command_that_was_cut_out_of_the_transcript_is_still_shown() {
    let home =
        Home::with(&file_of(ID), transcript(ID, 0, [vec![user("Build")], work()].concat())).await;
    let seen = [vec![bash("rm -r data"), result("rm -r data", "", false)], work()].concat();
    home.record("", &claude_run(seen), RunExit::default()).await;
    let (rows, turns) = (home.recorder.commands(None).await.unwrap().rows, home.turns().await);
    assert_eq!(rows.iter().map(|row| &*row.command).collect::<Vec<_>>(), ["make", "rm -r data"]);
    assert!(
        matches!(&turns[..], [turn] if turn.items.iter().any(|entry| entry.item.id == rows[1].place.item))
    );
}

#[tokio::test]
async fn runs_without_ids_are_matched_one_to_one_by_what_they_say() {
    let header = vec![codex::header(codex::THREAD, json!({}))];
    let turn = |id, total| codex::turn(id, "Again", vec![codex::count(total, 10)]);
    let home = Home::with(
        &codex::file_of(codex::THREAD),
        jsonl(0, [header.clone(), turn("a", 10)].concat()),
    )
    .await;
    for total in [10, 20] {
        home.record("codex exec Again", &codex_run("ok", total), RunExit::default()).await;
    }
    assert_eq!(counts(&home).await, [2, 2, 0, 20]);
    home.put(
        &codex::file_of(codex::THREAD),
        jsonl(0, [header, turn("a", 10), turn("b", 20)].concat()),
    )
    .await;
    assert_eq!(counts(&home).await, [2, 2, 0, 20]);
    assert_eq!(home.session().await.page(None, 1).await.unwrap().turns[0].id, "t2");
}

#[tokio::test]
async fn a_turn_that_only_shares_a_command_with_an_earlier_one_is_another_turn() {
    let home =
        Home::with(&file_of(ID), transcript(ID, 0, [vec![user("Build")], work()].concat())).await;
    let mut later = hooks();
    later[2]["last_assistant_message"] = "It fails now.".into();
    home.put("hooks.jsonl", text(&later)).await;
    assert_eq!((counts(&home).await, home.commands().await.len()), ([2, 2, 2, 15], 2));
}

#[tokio::test]
async fn a_saved_copy_of_a_recorded_stream_counts_once() {
    let home = Home::new();
    home.record("codex exec Go", &codex_run("ok", 10), RunExit::default()).await;
    for name in ["out.jsonl", "copy.jsonl"] {
        home.put(name, text(&codex_run("ok", 10))).await;
    }
    assert_eq!(counts(&home).await, [1, 1, 0, 10]);
}

#[tokio::test]
async fn a_turn_that_a_rewritten_document_has_lost_stays_marked() {
    let chat = |prompts: &[&str]| {
        let turn = |text: &&str| {
            [
                json!({"id": text, "type": "user", "content": text}),
                json!({"id": format!("re {text}"), "type": "gemini", "content": "ok", "tokens": {"output": 3}}),
            ]
        };
        let messages: Vec<Value> = prompts.iter().flat_map(turn).collect();
        format!(
            "{:#}",
            json!({"sessionId": ID, "projectHash": "0", "startTime": "2026-07-01T10:00:00Z", "messages": messages})
        )
    };
    let home = Home::with("session.json", chat(&["One", "Two"])).await;
    home.put("session.json", chat(&["One"])).await;
    let story = [
        "user_message: One | assistant_message: ok",
        "[undone] user_message: Two | assistant_message: ok",
    ];
    assert_eq!(home.story().await, story);
    assert_eq!((counts(&home).await, home.list().await[0].rewritten), ([2, 2, 0, 6], false));
    assert_eq!(home.native().await, chat(&["One"]).as_bytes());
}
