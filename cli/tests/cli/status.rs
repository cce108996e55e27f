//! `status`, as Claude Code runs it.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::Home;

fn id(session: i64) -> String {
    format!("{session:08}-0000-4000-8000-000000000000")
}

/// Writes a transcript with a response of three dollars so many minutes ago, for each of `ages`.
fn write(home: &Home, session: i64, ages: &[i64], now: Timestamp) -> String {
    let each = ages.iter().map(|age| {
        let message = json!({"id": format!("{session}/{age}"), "model": "claude-sonnet-4-6", "content": "Done", "usage": {"output_tokens": 200_000}});
        format!("{}\n", json!({"type": "assistant", "sessionId": id(session), "timestamp": (now - age.minutes()).to_string(), "message": message}))
    });
    let file = format!(".claude/projects/app/{}.jsonl", id(session));
    home.write(&file, &String::from_iter(each));
    json!({"session_id": id(session), "transcript_path": home.path(file), "model": {}}).to_string()
}

fn status(home: &Home, input: &str) -> Value {
    serde_json::from_slice(&home.run("status --json", input).stdout).unwrap()
}

#[test]
fn it_follows_a_growing_transcript_without_an_import() {
    let (home, now) = (Home::new(), Timestamp::now());
    assert_eq!(home.text("status"), "today $0.00 · 5h $0.00\n");
    write(&home, 1, &[5000, 3], now);
    for (ages, line) in
        [(&[][..], "session $0.00"), (&[2], "session $3.00"), (&[2, 1], "session $6.00")]
    {
        let printed =
            String::from_utf8(home.run("status", &write(&home, 2, ages, now)).stdout).unwrap();
        let window = format!("5h ${}.00, 4h", 3 + 3 * ages.len());
        assert!(
            printed.starts_with(line) && printed.replace(", 3h", ", 4h").contains(&window),
            "{printed}"
        );
    }
    assert_eq!(home.run("status", "not JSON").status.code(), Some(2));
    home.text("verify");
}

#[test]
fn the_latest_sessions_give_the_figures_of_the_whole_store() {
    // With no pause, the oldest session decides where the last window begins.
    for step in [7, 50, 400] {
        let (home, now) = (Home::new(), Timestamp::now());
        let inputs =
            Vec::from_iter((0..140).map(|session| write(&home, session, &[session * step], now)));
        let current = status(&home, &inputs[139]);
        assert_eq!(current["session"]["cost"], 3.0);
        assert_eq!(
            current["window"]["cost"],
            home.rows("usage --by window").last().unwrap()["cost"]
        );
        assert_eq!(current["day"]["cost"], home.rows("usage").last().unwrap()["cost"]);
    }
}

#[test]
fn a_store_that_it_began_gets_the_sessions_of_other_agents_too() {
    let home = Home::new();
    let header = json!({"type": "session", "version": 3, "id": id(9), "cwd": "/app", "timestamp": "2026-03-14T09:00:00Z"});
    let prompt =
        json!({"type": "message", "id": "a", "message": {"role": "user", "content": "Hello"}});
    home.write(".pi/agent/sessions/app/one.jsonl", &format!("{header}\n{prompt}\n"));
    status(&home, &write(&home, 1, &[3], Timestamp::now()));
    assert_eq!(home.rows("list").len(), 2);
}
