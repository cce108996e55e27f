//! The pitfalls of Antigravity's transcripts.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::streams::text;
use crate::support::{Home, with};

const FILE: &str =
    ".gemini/antigravity-cli/brain/first/.system_generated/logs/transcript_full.jsonl";

fn step(index: u64, kind: &str, more: Value) -> Value {
    let source = if kind == "USER_INPUT" { "USER_EXPLICIT" } else { "MODEL" };
    with(
        json!({"step_index": index, "source": source, "type": kind, "created_at": "2026-07-01T10:00:00Z"}),
        more,
    )
}

pub(crate) fn sample() -> Files {
    let call =
        |command| json!({"name": "run_command", "args": {"CommandLine": command, "Cwd": "/app"}});
    let steps = [
        step(
            0,
            "USER_INPUT",
            json!({"content": "<USER_REQUEST>\nBuild\n</USER_REQUEST>\nThe time is ten."}),
        ),
        step(
            3,
            "RUN_COMMAND",
            json!({"content": "The command failed with exit code: 2\nOutput:\nno rule"}),
        ),
        step(1, "PLANNER_RESPONSE", json!({"tool_calls": [call("ls"), call("make")]})),
        step(
            2,
            "RUN_COMMAND",
            json!({"content": "The command completed successfully.\nOutput:\nMakefile"}),
        ),
        step(4, "PLANNER_RESPONSE", json!({"content": "It fails."})),
    ];
    vec![(FILE.into(), text(&steps))]
}

#[tokio::test]
async fn results_find_their_calls_in_any_order_and_the_shortened_copy_is_passed_over() {
    let mut files = sample();
    files.push((FILE.replace("_full", ""), files[0].1.clone()));
    let home = Home::holding(&files).await;
    let told =
        "user_message: Build | command: ls | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.commands().await, [("ls".into(), Some(0)), ("make".into(), Some(2))]);
    assert_eq!(home.tokens("first").await, [None; 4]);
}
