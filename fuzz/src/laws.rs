//! The laws of events and projections.

use std::fmt::Debug;

use turnseal_core::testkit::split_deltas;
use turnseal_core::{Entry, Event, Seq};
use turnseal_projections::{
    Activity, Keys, Lifecycle, Outline, Projection, Summary, Transcript, Turn, TurnBody, TurnHead,
    TurnOrder, Usage,
};

use crate::Dice;

/// Asserts the laws that hold for the events of any track.
pub fn check(entries: &[Entry], dice: &mut Dice) {
    assert!(entries.is_sorted_by(|a, b| a.address < b.address));
    let cut = dice.below(entries.len() + 1);
    resumed::<Summary>(entries, cut);
    resumed::<Usage>(entries, cut);
    resumed::<Activity>(entries, cut);
    resumed::<Keys>(entries, cut);
    let lifecycle = resumed::<Lifecycle>(entries, cut);
    assert_eq!(lifecycle.route_change().is_some(), lifecycle.held_route().is_some());
    assert!(lifecycle.interrupted().is_none() || lifecycle.active().is_none());
    let environment = lifecycle.environment();
    assert_eq!(environment.signal(None).is_some(), environment.environment().is_some());

    let turns = resumed::<Transcript>(entries, cut).turns();
    for turn in turns.iter().filter(|turn| turn.status.has_ended()) {
        assert!(turn.items.iter().all(|entry| !entry.item.status.is_open()));
    }
    assert_eq!(paged(entries, &resumed(entries, cut), dice.below(4)), turns);
    check_rewinds(entries);
}

/// Asserts that `event` is the same once it has been stored, or printed and appended again.
pub fn check_stored(event: &Event) {
    let json = serde_json::to_string(event).unwrap();
    assert_eq!(serde_json::from_str::<Event>(&json).unwrap(), *event);
    assert_eq!(Event::parse(&format!(r#"{{"event":{json}}}"#)).unwrap(), *event);
}

/// Asserts that splitting text into more deltas changes only revisions.
pub fn check_splitting(entries: &[Entry]) {
    let turns = |entries: &[Entry]| {
        let mut turns = Transcript::fold(entries).turns();
        turns.iter_mut().flat_map(|turn| &mut turn.items).for_each(|item| item.revision = 0);
        turns
    };
    let split = split_deltas(entries);
    assert_eq!(turns(entries), turns(&split));
    assert_eq!(Summary::fold(entries), Summary::fold(&split));
}

/// Asserts that a cursor given after `cut` records, of one event each, holds as the session goes on.
pub fn check_growth(entries: &[Entry], cut: usize) {
    let early = order(&Outline::fold(&entries[..cut]), cut as Seq);
    let late = order(&Outline::fold(entries), entries.len() as Seq);
    let mut page = early.page(None, 1).unwrap();
    let mut seen = page.turns.clone();
    while page.next.is_some() {
        page = late.page(page.next, 2).unwrap();
        seen.splice(0..0, page.turns.clone());
    }
    assert_eq!(seen, early.all());
}

/// The session that [`order`] is of.
pub const SESSION: &str = "s";

/// The order of a session with one track.
pub fn order(outline: &Outline, log_size: Seq) -> TurnOrder {
    TurnOrder::new(SESSION, log_size, outline.heads().iter().map(|head| (0, head)))
}

/// The fold of `entries`, which must be the same when resumed from a snapshot at `cut`.
fn resumed<P: Projection + PartialEq + Debug>(entries: &[Entry], cut: usize) -> P {
    let snapshot = serde_json::to_vec(&P::fold(&entries[..cut])).unwrap();
    let mut resumed: P = serde_json::from_slice(&snapshot).unwrap();
    entries[cut..].iter().for_each(|entry| resumed.apply(entry));
    assert_eq!(resumed, P::fold(entries));
    resumed
}

/// All pages, with each turn read from nothing but the events that its head points to.
fn paged(entries: &[Entry], outline: &Outline, limit: usize) -> Vec<Turn> {
    let read = |head: &TurnHead| {
        let is_own = |entry: &&Entry| head.runs.iter().any(|run| run.contains(&entry.address));
        TurnBody::fold(entries.iter().filter(is_own)).into_turn(head)
    };
    let log_size = entries.last().map_or(0, |entry| entry.address.seq + 1);
    let (mut turns, mut cursor) = (Vec::new(), None);
    loop {
        let page = order(outline, log_size).page(cursor, limit).unwrap();
        turns.splice(0..0, page.turns.iter().map(|at| read(&outline.heads()[*at])));
        let Some(next) = page.next else { return turns };
        cursor = Some(next.to_string().parse().unwrap());
    }
}

/// A rewind undoes the turns that began with or after the one that it names.
fn check_rewinds(entries: &[Entry]) {
    let mut outline = Outline::default();
    for entry in entries {
        outline.apply(entry);
        if let Event::TurnsUndone { from } = &entry.event
            && let Some(first) =
                outline.heads().iter().find(|head| head.id == *from).and_then(|head| head.started)
        {
            assert!(outline.heads().iter().all(|head| head.undone || head.started < Some(first)));
        }
    }
}
