//! What the year's agents write.

use fastrand::Rng;
use serde_json::{Value, json};
use turnseal::{Event, Item, ItemUpdate, Outcome, Timestamp};
use turnseal_benches::DELTA;

/// 2025-01-01.
const FIRST_MILLIS: i64 = 1_735_689_600_000;

pub(crate) fn native_id(number: usize) -> String {
    format!("{:08x}-0000-4000-8000-{number:012}", Rng::with_seed(number as u64).u32(..))
}

fn time(second: usize) -> Timestamp {
    Timestamp::from_millis(FIRST_MILLIS + second as i64 * 1000)
}

/// Text that compresses about as well as a model's.
fn prose(seed: usize, bytes: usize) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed as u64), String::new());
    while text.len() < bytes {
        let mut word = Rng::with_seed(rng.u64(..2000));
        text.extend((0..word.usize(2..9)).map(|_| word.lowercase()));
        text.push(' ');
    }
    text
}

/// One turn of the Claude Code session `number`, or of one of its subagents.
pub(crate) fn claude_turn(
    number: usize,
    subagent: Option<usize>,
    turn: usize,
    bytes: usize,
) -> String {
    let tag = format!("{number}-{}-{turn}", subagent.map_or(0, |subagent| subagent + 1));
    let reply = json!({"id": format!("msg_{tag}"), "role": "assistant", "model": "claude-sonnet-4-5-20250929",
        "content": [{"type": "text", "text": prose(number + turn, bytes)}], "usage": {"input_tokens": 20, "output_tokens": 300}});
    let line = |message: Value| {
        let mut line = json!({"type": message["role"], "uuid": format!("{}{tag}", message["role"].as_str().unwrap_or("")),
            "parentUuid": null, "isSidechain": subagent.is_some(), "sessionId": native_id(number),
            "cwd": format!("/home/dev/project{}", number % 12), "timestamp": time(number * 1500 + turn), "message": message});
        if let Some(subagent) = subagent {
            line["agentId"] = format!("a{subagent}").into();
        }
        format!("{line}\n")
    };
    line(json!({"role": "user", "content": prose(number, 80)})) + &line(reply)
}

/// A Gemini CLI chat of so many turns, as the one document that it rewrites.
pub(crate) fn gemini_chat(turns: usize) -> String {
    let turn = |turn: usize| {
        let call = json!({"id": format!("c{turn}"), "name": "run_shell_command", "args": {"command": format!("make step-{turn}")},
            "status": "success", "resultDisplay": prose(turn, 500)});
        [
            json!({"id": format!("u{turn}"), "timestamp": time(turn), "type": "user", "content": prose(turn + 1000, 100)}),
            json!({"id": format!("g{turn}"), "timestamp": time(turn), "type": "gemini", "content": prose(turn + 2000, 730),
                "model": "gemini-2.5-pro", "tokens": {"input": 900, "output": 200}, "toolCalls": [call]}),
        ]
    };
    let messages = Vec::from_iter((0..turns).flat_map(turn));
    let chat = json!({"sessionId": native_id(0), "projectHash": "0", "startTime": time(0), "lastUpdated": time(turns), "messages": messages});
    format!("{chat:#}")
}

/// A host's events, twenty to a turn.
pub(crate) fn host_event(number: usize) -> Event {
    match number % 20 {
        0 => Event::prompt(format!("Do step {}.", number / 20)),
        1 => Item::command("call", format!("make step-{}", number / 20)).into(),
        2 => ItemUpdate::exited("call", 0, "done").into(),
        19 => Event::TurnEnded { turn: None, status: Outcome::Completed, failure: None },
        _ => Event::text(DELTA),
    }
}
