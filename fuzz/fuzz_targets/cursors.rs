//! A page cursor or a history cursor on one line, then a session as one byte for each event.
#![no_main]

use std::collections::HashSet;
use std::sync::Arc;

use libfuzzer_sys::fuzz_target;
use turnseal::read::Transcript;
use turnseal::runner::{OfficialPage, ResumeFailure, Runner, Runners};
use turnseal::{
    Cursor, Error, Event, HistoryCursor, Outcome, Recorder, SessionInfo, SessionSummary, Timestamp,
    Turn,
};
use turnseal_core::testkit::entries;
use turnseal_fuzz::laws::{self, SESSION};
use turnseal_fuzz::{Dice, RUNTIME, heading};
use turnseal_projections::{Outline, Projection, TurnOrder};

fuzz_target!(|input: &[u8]| {
    let ((text, script), limit) = (heading(input), Dice::new(input).below(5));
    let events: Vec<Event> = script.iter().take(48).map(|byte| event(*byte)).collect();
    if let Ok(cursor) = text.parse() {
        check_page(cursor, events, limit);
    } else if let Ok(cursor) = serde_json::from_str(&text) {
        RUNTIME.block_on(check_history(cursor, events, limit));
    }
});

fn event(byte: u8) -> Event {
    let turn = (byte >> 2 & 7 > 0).then(|| format!("t{}", byte >> 2 & 7));
    match byte & 3 {
        0 => Event::TurnQueued { turn, prompt: Some("later".into()) },
        1 => Event::TurnStarted { turn, prompt: Some("now".into()) },
        2 => Event::TextDelta { turn, text: "text".into() },
        _ => Event::TurnEnded { turn, status: Outcome::Completed, failure: None },
    }
}

/// Any cursor is refused, or is of this session only and has no turn twice after it.
fn check_page(cursor: Cursor, events: Vec<Event>, limit: usize) {
    let (log_size, entries) = (events.len() as u64, entries(events));
    let outline = Outline::fold(&entries);
    let another = TurnOrder::new("another", log_size, outline.heads().iter().map(|head| (0, head)));
    let (order, mut seen, mut next) =
        (laws::order(&outline, log_size), HashSet::new(), Some(cursor));
    while let Some(cursor) = next {
        assert_eq!(cursor.to_string().parse(), Ok(cursor));
        let Ok(page) = order.page(next, limit) else { return assert!(seen.is_empty()) };
        assert!(another.page(next, limit).is_err());
        assert!(page.turns.into_iter().all(|at| seen.insert(at)));
        next = page.next;
    }
}

/// Any cursor is refused or leads to the first turn, and history from the end has every turn once.
async fn check_history(cursor: Option<HistoryCursor>, mut events: Vec<Event>, limit: usize) {
    let official = Arc::new(Official::new(events.len() % 8));
    let (agent, native_id) = (Some("agent".to_owned()), Some("thread".to_owned()));
    events.push(Event::SessionInfo(SessionInfo { agent, native_id, ..SessionInfo::default() }));
    let recorder = Recorder::in_memory().unwrap();
    recorder.append(&SESSION.parse().unwrap(), &events).await.unwrap();
    let local = Transcript::fold(&entries(events)).turns();
    let turns = official.0.len() + local.iter().filter(|turn| !turn.items.is_empty()).count();
    let runners = Runners::from([("agent".to_owned(), official as Arc<dyn Runner>)]);

    let (is_whole, mut seen, mut cursor) = (cursor.is_none(), HashSet::new(), cursor);
    loop {
        let page = match recorder.history(SESSION, &runners, cursor.as_ref(), limit).await {
            Err(Error::Cursor(_)) if !is_whole && seen.is_empty() => return,
            page => page.unwrap(),
        };
        assert!(cursor.is_none_or(|cursor| cursor.source == page.source));
        assert!(page.turns.len() <= limit.max(1));
        assert!(page.turns.into_iter().all(|turn| seen.insert(turn.id)));
        cursor = serde_json::from_str(&serde_json::to_string(&page.next).unwrap()).unwrap();
        assert_eq!(cursor, page.next);
        if cursor.is_none() {
            return assert!(!is_whole || seen.len() == turns);
        }
    }
}

/// A runner with turns of its own, from before the session's and after them.
struct Official(Vec<Turn>);

impl Official {
    fn new(turns: usize) -> Self {
        let start = |n| Event::TurnStarted { turn: Some(format!("o{n}")), prompt: Some("".into()) };
        let mut entries = entries((0..turns).map(start));
        entries.iter_mut().skip(4).for_each(|entry| {
            entry.at = Timestamp::from_millis(entry.at.millis() + (1 << 46));
        });
        Self(Transcript::fold(&entries).turns())
    }
}

#[async_trait::async_trait]
impl Runner for Official {
    async fn resume(&self, _: &SessionSummary) -> Result<(), ResumeFailure> {
        Ok(())
    }

    async fn history(&self, _: &str, cursor: Option<&str>, limit: usize) -> Option<OfficialPage> {
        let end = cursor.map_or(Some(self.0.len()), |cursor| cursor.parse().ok())?;
        let start = end.saturating_sub(limit);
        let turns = self.0.get(start..end)?.to_vec();
        Some(OfficialPage { turns, next: (start > 0).then(|| start.to_string()) })
    }
}
