//! The laws of projections, on hostile sessions. Set `PROPTEST_RNG_SEED` to try other cases.
#![allow(clippy::unwrap_used)]

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use turnseal_core::testkit::{entries, hostile_session, split_deltas};
use turnseal_core::{Entry, Event};
use turnseal_projections::{
    Activity, Lifecycle, Outline, Projection, Summary, Transcript, Turn, TurnBody, TurnHead,
    TurnOrder, Usage,
};

fn seeded() -> ProptestConfig {
    let config = ProptestConfig::default();
    let rng_seed =
        if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..config }
}

fn assert_deterministic<P: Projection + PartialEq + Debug>(entries: &[Entry]) {
    assert_eq!(P::fold(entries), P::fold(entries));
}

fn assert_resumes<P: Projection + PartialEq + Debug>(entries: &[Entry], cut: usize) {
    let snapshot = serde_json::to_vec(&P::fold(&entries[..cut])).unwrap();
    let mut resumed: P = serde_json::from_slice(&snapshot).unwrap();
    entries[cut..].iter().for_each(|entry| resumed.apply(entry));
    assert_eq!(resumed, P::fold(entries));
}

fn without_revisions(mut turns: Vec<Turn>) -> Vec<Turn> {
    turns.iter_mut().flat_map(|turn| &mut turn.items).for_each(|item| item.revision = 0);
    turns
}

/// A turn from nothing but the events that the outline points to.
fn read_turn(head: &TurnHead, entries: &[Entry]) -> Turn {
    let own =
        entries.iter().filter(|entry| head.runs.iter().any(|run| run.contains(&entry.address)));
    TurnBody::fold(own).into_turn(head)
}

fn order(outline: &Outline, size: usize) -> TurnOrder {
    TurnOrder::new("s", size as u64, outline.heads().iter().map(|head| (0, head)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn replay_is_deterministic(events in hostile_session(60)) {
        let entries = entries(events);
        assert_deterministic::<Transcript>(&entries);
        assert_deterministic::<Summary>(&entries);
        assert_deterministic::<Lifecycle>(&entries);
        assert_deterministic::<Usage>(&entries);
        assert_deterministic::<Activity>(&entries);
    }

    #[test]
    fn a_resumed_fold_equals_one_from_zero(events in hostile_session(60), cut: Index) {
        let entries = entries(events);
        let cut = cut.index(entries.len() + 1);
        assert_resumes::<Transcript>(&entries, cut);
        assert_resumes::<Summary>(&entries, cut);
        assert_resumes::<Lifecycle>(&entries, cut);
        assert_resumes::<Usage>(&entries, cut);
        assert_resumes::<Activity>(&entries, cut);
    }

    #[test]
    fn splitting_text_changes_only_revisions(events in hostile_session(60)) {
        let whole = entries(events);
        let split = split_deltas(&whole);
        let turns = |entries: &[Entry]| without_revisions(Transcript::fold(entries).turns());
        prop_assert_eq!(turns(&whole), turns(&split));
        prop_assert_eq!(Summary::fold(&whole), Summary::fold(&split));
    }

    #[test]
    fn pages_concatenate_to_the_whole(events in hostile_session(80), limit in 0..5_usize) {
        let entries = entries(events);
        let outline = Outline::fold(&entries);
        let (mut turns, mut cursor) = (Vec::new(), None);
        loop {
            let page = order(&outline, entries.len()).page(cursor, limit).unwrap();
            turns.splice(0..0, page.turns.iter().map(|at| read_turn(&outline.heads()[*at], &entries)));
            let Some(next) = page.next else { break };
            cursor = Some(next.to_string().parse().unwrap());
        }
        prop_assert_eq!(turns, Transcript::fold(&entries).turns());
    }

    #[test]
    fn a_cursor_holds_while_the_session_goes_on(events in hostile_session(80), cut: Index) {
        let entries = entries(events);
        let cut = cut.index(entries.len() + 1);
        let (early, late) = (Outline::fold(&entries[..cut]), Outline::fold(&entries));
        let mut page = order(&early, cut).page(None, 1).unwrap();
        let mut seen = page.turns.clone();
        while page.next.is_some() {
            page = order(&late, entries.len()).page(page.next, 2).unwrap();
            seen.splice(0..0, page.turns.clone());
        }
        prop_assert_eq!(seen, order(&early, cut).all());
    }

    #[test]
    fn a_rewind_undoes_every_turn_that_began_with_or_after_the_one_it_names(events in hostile_session(80)) {
        let mut outline = Outline::default();
        for entry in entries(events) {
            let before = outline.heads().to_vec();
            outline.apply(&entry);
            let from = match &entry.event {
                Event::TurnsUndone { from } => before.iter().find(|head| head.id == *from),
                _ => None,
            };
            for (old, new) in before.iter().zip(outline.heads()) {
                match (old.started, from.map(|head| head.started)) {
                    (Some(own), Some(Some(first))) => prop_assert_eq!(new.undone, old.undone || own >= first),
                    (_, None) => prop_assert_eq!(new.undone, old.undone && old.started == new.started),
                    _ => {}
                }
            }
        }
    }

    #[test]
    fn stored_events_read_back_the_same(events in hostile_session(20)) {
        for event in events {
            prop_assert_eq!(Event::parse(&serde_json::to_string(&event).unwrap()).unwrap(), event);
        }
    }
}
