//! The laws of replay, from bytes to turns, on files of lines in any order.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use turnseal::{Turn, View};
use turnseal_projections::{Projection, Transcript};

use crate::support::{Home, claude, codex, jsonl, with};

/// Makes a file cross several decoder snapshots and chunks.
const PADDING_BYTES: usize = 70_000;

fn claude_lines() -> Vec<Value> {
    let mut lines = claude::sample();
    lines.extend([
        json!({"type": "queue-operation", "operation": "enqueue", "content": "More"}),
        json!({"type": "queue-operation", "operation": "remove"}),
        json!({"type": "system", "subtype": "turn_duration"}),
        json!({"type": "system", "subtype": "compact_boundary"}),
        json!({"type": "novelty"}),
        with(claude::user("Summary"), json!({"isCompactSummary": true})),
        with(claude::user("Rewind"), json!({"parentUuid": "u1"})),
        with(claude::user("Repeat"), json!({"uuid": "u2"})),
        with(claude::reply("Aside"), json!({"isSidechain": true})),
        claude::user("<bash-input>ls</bash-input>"),
        claude::user("<bash-stdout>a</bash-stdout>"),
    ]);
    lines
}

fn codex_lines() -> Vec<Value> {
    let mut lines = codex::sample();
    lines.extend([
        codex::event("thread_rolled_back", json!({"num_turns": 1})),
        codex::event("turn_aborted", json!({})),
        codex::event("exec_command_end", json!({"call_id": "c", "exit_code": 3})),
        codex::event(
            "patch_apply_end",
            json!({"call_id": "p", "success": true, "changes": {"a": {"type": "add"}}}),
        ),
        codex::count(9, 2),
    ]);
    lines
}

/// Replaces one value, at any depth, with one of another type.
fn garble(value: &mut Value, picks: &[Index]) {
    let Some((pick, rest)) = picks.split_first() else { return };
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    let position = pick.index(children.len().max(1));
    match children.into_iter().nth(position) {
        Some(child) if !rest.is_empty() && (child.is_object() || child.is_array()) => {
            garble(child, rest)
        }
        Some(child) => {
            *child =
                pick.get(&[json!(null), json!(-1.5), json!([[]]), json!({}), json!("é")]).clone()
        }
        None => {}
    }
}

fn lines(pool: Vec<Value>) -> impl Strategy<Value = Vec<Value>> {
    let picks = prop_oneof![5 => Just(Vec::new()), 1 => vec(any::<Index>(), 1..5)];
    let line = (select(pool), picks, prop::bool::weighted(0.2)).prop_map(
        |(mut line, picks, is_padded)| {
            garble(&mut line, &picks);
            with(line, json!({"padding": "x".repeat(if is_padded { PADDING_BYTES } else { 0 })}))
        },
    );
    vec(line, 0..90)
}

pub(crate) fn file() -> impl Strategy<Value = (String, String)> {
    let claude = lines(claude_lines()).prop_map(|lines| {
        let lines = [claude::user("Start")].into_iter().chain(lines);
        (claude::file_of(claude::ID), claude::transcript(claude::ID, 0, lines))
    });
    let codex = lines(codex_lines()).prop_map(|lines| {
        (
            codex::file_of(codex::THREAD),
            jsonl(0, [codex::header(codex::THREAD, json!({}))].into_iter().chain(lines)),
        )
    });
    prop_oneof![claude, codex]
}

/// Each turn's items, less the statuses that only the end of an imported turn settles.
fn content(turns: &[Turn]) -> Vec<Value> {
    let item = |entry: &turnseal::TurnItem| {
        json!([entry.item.id, entry.item.detail, entry.item.text, entry.item.output])
    };
    turns
        .iter()
        .map(|turn| json!([turn.id, turn.usage, turn.items.iter().map(item).collect::<Vec<_>>()]))
        .collect()
}

pub(crate) fn run(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(test);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pages_of_one_turn_concatenate_to_a_fold_from_zero((name, text) in file()) {
        run(async {
            let session = Home::with(&name, &text).await.session().await;
            let (mut events, mut transcript) = (session.conversation(), Transcript::default());
            while let Some(batch) = events.next().await.unwrap() {
                batch.iter().for_each(|event| transcript.apply(&event.entry));
            }
            let mut page = session.page(None, 1).await.unwrap();
            let mut turns = page.turns;
            while page.next.is_some() {
                page = session.page(page.next, 1).await.unwrap();
                turns.splice(0..0, page.turns);
            }
            assert!(content(&turns) == content(&transcript.turns()));
        });
    }

    #[test]
    fn ranges_of_records_concatenate_to_all_events((name, text) in file(), step in 1..9_u64) {
        run(async {
            let home = Home::with(&name, &text).await;
            let session = home.session().await;
            let (mut events, mut all, mut joined) = (session.events(), Vec::new(), Vec::new());
            while let Some(batch) = events.next().await.unwrap() {
                all.extend(batch.into_iter().map(|event| (event.track, event.entry)));
            }
            for from in (0..session.summary().records).step_by(step as usize) {
                let range = home.recorder.events(session.summary().id.as_str(), from..from + step);
                joined.extend(range.await.unwrap().events.into_iter().map(|e| (e.track, e.entry)));
            }
            assert!(joined == all);
        });
    }

    #[test]
    fn a_file_imported_in_pieces_equals_the_whole((name, text) in file(), cuts in vec(any::<Index>(), 1..5)) {
        run(async {
            let (whole, pieces) = (Home::with(&name, &text).await, Home::new());
            let mut ends: Vec<usize> = cuts.iter().map(|cut| cut.index(text.len())).chain([text.len()]).collect();
            ends.sort_unstable();
            for end in ends {
                pieces.put(&name, &text.as_bytes()[..end]).await;
            }
            assert!(json!(pieces.turns().await) == json!(whole.turns().await));
            assert!(pieces.native().await == text.as_bytes());
            assert_eq!(pieces.commands().await, whole.commands().await);
            assert_eq!(pieces.recorder.verify().await.unwrap().problems, []);
        });
    }

    #[test]
    fn a_session_at_a_record_is_the_file_up_to_that_line((name, text) in file(), line: Index) {
        run(async {
            let (home, count) = (Home::with(&name, &text).await, 1 + line.index(text.lines().count()));
            let start = Home::with(&name, text.split_inclusive('\n').take(count).collect::<String>()).await;
            let mut view = View::default();
            view.at = Some(count as u64);
            let earlier = home.recorder.session_in(home.list().await[0].id.as_str(), view).await.unwrap();
            assert!(earlier.turns(0..usize::MAX).await.unwrap().turns == start.turns().await);
        });
    }
}
