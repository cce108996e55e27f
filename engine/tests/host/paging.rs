//! Paging a session so long that its older turns lie in cached blocks.

use turnseal::store::{Row, Store, memory};
use turnseal::{Cursor, Event, Outcome, Recorder};

use crate::id;

/// Short turns, some of them named, and a few events that reach far back.
fn events(dice: &mut fastrand::Rng, first: u64, count: u64) -> Vec<Event> {
    let event = |seq: u64| {
        let old = format!("{}{}", ["turn-", "own"][dice.usize(..2)], dice.u64(..=seq));
        let new = dice.bool().then(|| format!("own{seq}"));
        match dice.u32(..200) {
            0 => Event::TurnsUndone { from: old },
            1..4 => Event::TextDelta { turn: Some(old), text: "late".into() },
            4..10 => Event::TurnStarted { turn: Some(old), prompt: None },
            10..50 => Event::TurnQueued { turn: new, prompt: Some("later".into()) },
            50..140 => Event::TurnStarted { turn: new, prompt: Some("now".into()) },
            140..170 => Event::text("text"),
            _ => Event::ended(Outcome::Completed),
        }
    };
    (first..first + count).map(event).collect()
}

/// Pages on from `cursor` as an opened session does, and returns the first page's cursor.
async fn compare(recorder: &Recorder, mut cursor: Option<Cursor>, limit: usize) -> Option<Cursor> {
    let (session, mut first) = (recorder.session("example").await.unwrap(), None);
    loop {
        let page = recorder.page(&id(), cursor, limit).await.unwrap();
        let expected = session.page(cursor, limit).await.unwrap();
        assert_eq!((page.turns, page.next), (expected.turns, expected.next));
        (cursor, first) = (page.next, first.or(page.next));
        if cursor.is_none() {
            return first;
        }
    }
}

async fn row(store: &dyn Store, table: &'static str) -> Row {
    let (key, value) = store.tables().await.unwrap().scan(table).await.unwrap().remove(0);
    Row { table, key, value: Some(value) }
}

#[tokio::test]
async fn pages_are_those_of_the_opened_session_whatever_reaches_back_or_is_lost() {
    let (store, mut dice) = (memory().unwrap(), fastrand::Rng::with_seed(1));
    let (lasting, mut size, mut cursor) = (Recorder::new(store.clone()), 0, None);
    for (round, count) in [700, 20, 300, 5, 300, 0].into_iter().enumerate() {
        let mut events = events(&mut dice, size, count);
        if count == 0 {
            events.push(Event::parse(r#"{"type":"session_closed"}"#).unwrap());
        }
        size = lasting.append(&id(), &events).await.unwrap().end;
        if round == 3 {
            let lost = Row { value: None, ..row(&*store, "outline-1").await };
            store.tables().await.unwrap().write(vec![lost]).await.unwrap();
        }
        compare(&Recorder::new(store.clone()), cursor, 13 + 20 * round).await;
        cursor = compare(&lasting, None, 30).await;
        assert!(lasting.verify().await.unwrap().problems.is_empty(), "round {round}");
    }
}

#[tokio::test]
async fn a_new_process_loads_only_the_blocks_of_its_page_and_verify_checks_them() {
    let store = memory().unwrap();
    let page = async |limit| Recorder::new(store.clone()).page(&id(), None, limit).await.unwrap();
    let turn = |_| [Event::prompt("Go."), Event::ended(Outcome::Completed)];
    let events = Vec::from_iter((0..400).flat_map(turn));
    Recorder::new(store.clone()).append(&id(), &events).await.unwrap();
    let (last, all) = (page(30).await.turns, page(400).await.turns);
    // The second block's turns, under the first block's stamp.
    let (mut first, second) = (row(&*store, "outline-0").await, row(&*store, "outline-1").await);
    first.value.as_mut().unwrap().splice(12.., second.value.unwrap().split_off(12));
    store.tables().await.unwrap().write(vec![first]).await.unwrap();
    assert!(page(30).await.turns == last && page(400).await.turns != all);
    assert_eq!(Recorder::new(store.clone()).verify().await.unwrap().problems.len(), 1);
}
