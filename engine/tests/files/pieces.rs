//! A file of any format, imported as it grows, gives what it gives whole.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::laws::run;
use crate::support::streams::{self, acp, hook, text, tool_hook};
use crate::support::{Home, bytes_of, claude, codex, jsonl, opencode, with};

fn claude_stream(ids: &[&str]) -> String {
    let opening = json!({"type": "system", "subtype": "hook_started", "session_id": "dropped"});
    let one = |id: &&str| {
        let lines = [
            claude::bash(id),
            claude::result(id, "é", false),
            streams::delta("Do"),
            claude::reply(id),
        ];
        Vec::from_iter(
            streams::claude_run(lines)
                .into_iter()
                .map(|line| with(line, json!({"session_id": id}))),
        )
    };
    jsonl(0, [opening].into_iter().chain(ids.iter().flat_map(one)))
}

fn acp_capture() -> String {
    let turn = |id, name| {
        [acp::prompt(id, name, "Go"), acp::chunk(name, "Done."), acp::stop(id, "end_turn")]
    };
    let opening = [acp::greeting("helper"), acp::open(1, "a"), acp::open(2, "b")];
    text(&[opening.concat(), [turn(3, "a"), turn(4, "b")].concat()].concat())
}

fn opencode_events() -> String {
    let opening = json!({"type": "server.connected", "properties": {}});
    let mut events = Vec::from_iter(opencode::turn(1, "one").iter().flat_map(opencode::events));
    events.iter_mut().for_each(|event| event["properties"]["sessionID"] = opencode::ID.into());
    [opening].into_iter().chain(events).map(|event| format!("data: {event}\n\n")).collect()
}

/// A document has its ids first, as its client writes it.
fn gemini_document() -> String {
    let lines = crate::gemini::sample();
    let header = format!("{:#}", lines[0]);
    format!("{},\n\"messages\": {:#}\n}}", header.trim_end_matches(['\n', '}']), json!(lines[1..]))
}

fn files() -> Vec<(String, String)> {
    let hooks = [
        hook("UserPromptSubmit", json!({"prompt": "Go"})),
        tool_hook("PreToolUse", "ls"),
        tool_hook("PostToolUse", "ls"),
        hook("Stop", json!({"last_assistant_message": "Done."})),
    ];
    let thread = json!({"thread": {"id": codex::THREAD, "cwd": "/app"}});
    let served = [
        acp::request(0, "initialize", json!({})),
        acp::reply(0, json!({"userAgent": "codex"})),
        acp::request(1, "thread/start", json!({})),
        acp::reply(1, thread),
        json!({"method": "turn/started", "params": {"threadId": codex::THREAD, "turn": {"id": "t"}}}),
    ];
    let transcript = claude::transcript(claude::ID, 0, claude::sample());
    let export = opencode::export(&opencode::info(opencode::ID, 0), &opencode::turn(1, "one"));
    [
        (&*claude::file_of(claude::ID), transcript.clone()),
        ("renamed.jsonl", transcript),
        ("claude-stream.jsonl", claude_stream(&["a"])),
        ("claude-streams.jsonl", claude_stream(&["a", "b", "a", "c"])),
        ("hooks.jsonl", text(&hooks)),
        (&codex::file_of(codex::THREAD), jsonl(0, codex::sample())),
        ("codex-exec.jsonl", text(&streams::codex_run("Done.", 5))),
        ("codex-server.jsonl", text(&served)),
        ("export.json", export),
        ("events.sse", opencode_events()),
        ("gemini.jsonl", jsonl(0, crate::gemini::sample())),
        ("gemini.json", gemini_document()),
        ("pi.jsonl", jsonl(0, crate::pi::sample())),
        ("acp.jsonl", acp_capture()),
        ("trajectory.json", format!("{:#}", crate::atif::sample())),
    ]
    .map(|(name, text)| (name.to_owned(), text))
    .into()
}

/// All that is read back, but for times and items' ids, which can come from the file's time and path.
async fn outcome(home: &Home) -> Vec<Value> {
    let (mut sessions, mut all) = (home.list().await, Vec::new());
    sessions.sort_by(|a, b| a.id.cmp(&b.id));
    for s in sessions {
        let session = home.recorder.session(s.id.as_str()).await.unwrap();
        let turns = session.turns(0..usize::MAX).await.unwrap().turns;
        let turns = turns.iter().map(|turn| {
            let items = turn.items.iter().map(|entry| with(json!(entry.item), json!({"id": null})));
            json!([turn.status, turn.undone, turn.usage, Vec::from_iter(items)])
        });
        let bytes = String::from_utf8(bytes_of(session.native(None).unwrap()).await).unwrap();
        let counts = [s.prompts, s.tool_calls, s.unreadable_lines, s.unknown_lines];
        let facts = json!([s.id, s.agent, s.native_id, s.parent, s.title, s.cwd, s.usage, counts]);
        all.push(json!([facts, Vec::from_iter(turns), bytes]));
    }
    all
}

async fn check(name: &str, text: &str, mut ends: Vec<usize>) {
    let (whole, pieces) = (outcome(&Home::with(name, text).await).await, Home::new());
    assert!(!whole.is_empty(), "{name}");
    ends.sort_unstable();
    for end in ends.iter().chain([&text.len()]) {
        pieces.put(name, &text.as_bytes()[..*end]).await;
    }
    assert_eq!(
        json!(outcome(&pieces).await).to_string(),
        json!(whole).to_string(),
        "{name} cut at {ends:?}"
    );
}

#[tokio::test]
async fn a_file_may_first_be_seen_at_any_of_its_opening_lines() {
    for (name, text) in files() {
        for (end, _) in text.match_indices('\n').take(8) {
            check(&name, &text, vec![end + 1]).await;
            check(&name, &text, vec![end.saturating_sub(2), end]).await;
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        max_shrink_iters: 20,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_pieces_give_what_the_whole_gives(cuts in vec(any::<Index>(), 1..6)) {
        run(async {
            for (name, text) in files() {
                check(&name, &text, cuts.iter().map(|cut| cut.index(text.len())).collect()).await;
            }
        });
    }
}
