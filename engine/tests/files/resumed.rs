//! A session that is forgotten, and then goes on.

use serde_json::{Value, json};
use turnseal::live::Inbox;
use turnseal::{KeyFolder, Order, RunExit};

use crate::support::streams::{self, acp};
use crate::support::{Home, claude, codex, jsonl};

async fn forget(home: &Home) {
    let id = home.list().await.remove(0).id;
    home.recorder.forget(&[id.as_str()], &Order::by("me")).await.unwrap();
}

/// A file, and the lines of a turn with a prompt. The first turn's come after any header.
type Agent = (String, fn(usize, &str) -> Vec<Value>);

fn agents() -> [Agent; 4] {
    fn claude_turn(n: usize, prompt: &str) -> Vec<Value> {
        let more = json!({"uuid": format!("u{n}"), "sessionId": claude::ID, "cwd": "/app"});
        let summary = json!({"type": "summary", "summary": "first words", "leafUuid": "u0"});
        vec![crate::support::with(claude::user(prompt), more), summary]
    }
    fn codex_turn(n: usize, prompt: &str) -> Vec<Value> {
        let header = codex::header(codex::THREAD, json!({"instructions": "first words"}));
        let turn = codex::turn(&format!("turn {n}"), prompt, Vec::new());
        (n == 0).then_some(header).into_iter().chain(turn).collect()
    }
    fn gemini_turn(n: usize, prompt: &str) -> Vec<Value> {
        let header = json!({"sessionId": claude::ID, "projectHash": "70", "startTime": "2026-07-01T10:00:00Z"});
        let user = json!({"id": format!("u{n}"), "type": "user", "content": [{"text": prompt}]});
        (n == 0).then_some(header).into_iter().chain([user]).collect()
    }
    fn pi_turn(n: usize, prompt: &str) -> Vec<Value> {
        let header = json!({"type": "session", "id": "first", "cwd": "/app"});
        let user = json!({"type": "message", "message": {"role": "user", "content": prompt}});
        (n == 0).then_some(header).into_iter().chain([user]).collect()
    }
    [
        (claude::file_of(claude::ID), claude_turn),
        (codex::file_of(codex::THREAD), codex_turn),
        (".gemini/tmp/app/chats/session-2026-07-01T10-00-11111111.jsonl".into(), gemini_turn),
        (".pi/agent/sessions/--app--/2026-07-01T10-00-00-000Z_first.jsonl".into(), pi_turn),
    ]
}

#[tokio::test]
async fn each_agent_s_new_turns_are_recorded_and_the_forgotten_ones_stay_gone() {
    for (file, turn) in agents() {
        let prompts = ["first words", "second words", "third words", "fourth words"];
        let text =
            |count: usize| String::from_iter((0..count).map(|n| jsonl(n, turn(n, prompts[n]))));
        let mut home = Home::with(&file, text(1)).await;
        home.recorder = home.recorder.clone().with_keys(KeyFolder::new(home.path("keys")));
        let shown = async || {
            let turns = home.turns().await;
            Vec::from_iter(turns.into_iter().map(|turn| turn.items[0].item.text.clone()))
        };
        forget(&home).await;
        assert_eq!(home.put(&file, text(1) + "\n").await.records, 0, "{file}");
        for count in [2, 3] {
            assert!(home.put(&file, text(count)).await.notes.is_empty(), "{file}");
            assert_eq!(shown().await, prompts[1..count], "{file}");
        }
        assert!(!String::from_utf8(home.native().await).unwrap().contains("first words"), "{file}");
        assert!(!home.session().await.summary().rewritten, "{file}");

        forget(&home).await;
        home.put(&file, text(4)).await;
        assert_eq!(shown().await, prompts[3..], "{file}");
        let verification = home.recorder.verify().await.unwrap();
        assert_eq!(home.recorder.verify_sources(verification).await.unwrap().problems, []);
    }
}

#[tokio::test]
async fn a_file_that_is_rewritten_after_a_forgetting_brings_back_no_old_line() {
    let (file, turn) = agents().into_iter().next().unwrap();
    let [old, kept, new] =
        [(0, "old"), (1, "older"), (2, "new")].map(|(n, text)| jsonl(n, turn(n, text)));
    let home = Home::with(&file, old + &kept).await;
    forget(&home).await;
    home.put(&file, kept + &new).await;
    assert_eq!(home.story().await, ["[Interrupted] user_message: new"]);
}

#[tokio::test]
async fn a_recording_leaves_out_the_history_that_its_agent_sends_again() {
    let home = Home::new();
    let turn =
        |text: &str| [acp::prompt(2, "s", text), acp::chunk("s", "ok"), acp::stop(2, "end_turn")];
    let first = [acp::greeting("a"), acp::open(1, "s"), turn("old").to_vec()].concat();
    home.record("agent", &first, RunExit::default()).await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    forget(&home).await;
    let load = acp::request(1, "session/load", json!({"sessionId": "s", "cwd": "/s"}));
    let history = vec![load, acp::chunk("s", "old reply"), acp::reply(1, json!({}))];
    let second = [acp::greeting("a"), history, turn("new").to_vec()].concat();
    home.record("agent", &second, RunExit::default()).await;
    assert_eq!(home.story().await, ["user_message: new | assistant_message: ok"]);
}

#[tokio::test]
async fn hooks_are_taken_in_again_after_a_forgetting() {
    let home = Home::new();
    let inbox = Inbox::of_store(home.path("store"));
    let put = |command| {
        inbox.put(streams::tool_hook("PreToolUse", command).to_string().as_bytes()).unwrap()
    };
    put("first");
    home.recorder.collect(&inbox, None).await.unwrap();
    put("waiting");
    forget(&home).await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    put("new");
    home.recorder.collect(&inbox, None).await.unwrap();
    assert_eq!(home.commands().await, [("new".to_owned(), None)]);
}

#[tokio::test]
async fn a_new_file_that_repeats_a_forgotten_session_brings_back_none_of_it() {
    let turn = |session: &str, n: usize, prompt: &str| {
        let more = json!({"uuid": format!("0000000{n}-line"), "sessionId": session, "cwd": "/app"});
        jsonl(n, [crate::support::with(claude::user(prompt), more)])
    };
    let home = Home::with(&claude::file_of(claude::ID), turn(claude::ID, 0, "old")).await;
    forget(&home).await;
    let mut copy = turn(claude::FORK, 0, "old");
    for (n, prompt) in [(1, "new"), (2, "newer")] {
        copy += &turn(claude::FORK, n, prompt);
        assert!(home.put(&claude::file_of(claude::FORK), &copy).await.notes.is_empty());
        assert_eq!(home.turns().await.len(), n);
    }
    assert!(!String::from_utf8(home.native().await).unwrap().contains("old"));
}
