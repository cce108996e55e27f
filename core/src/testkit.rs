//! Proptest strategies for events and sessions.
//!
//! Ids come from small pools, so that events refer to each other, collide and arrive out of order.

use proptest::collection::vec;
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{
    Actor, Address, ChangeKind, Decision, Detail, Entry, Event, FileChange, Item, ItemStatus,
    ItemUpdate, Outcome, Route, SessionInfo, Timestamp, TitleOrigin, Tokens,
};

/// Short text with line breaks, escapes, control characters and several scripts.
pub fn text() -> impl Strategy<Value = String> {
    "[a-c \n\"\\\\\u{0}\u{1b}é\u{301}\u{2028}語🌊]{0,12}"
}

/// Any item, in any status.
pub fn item() -> impl Strategy<Value = Item> {
    let simple = select(vec![
        Detail::UserMessage,
        Detail::AssistantMessage,
        Detail::ToolCall,
        Detail::command(Actor::Agent, None),
        Detail::command(Actor::User, Some("/app".into())),
        Detail::Plan { steps: Vec::new() },
        Detail::Approval { expires_at: None, decision: None, decided_by: None },
        Detail::InputRequest { expires_at: None },
        Detail::Compaction,
        Detail::Warning,
        Detail::Error,
        Detail::Unknown,
    ]);
    let detail = prop_oneof![
        4 => simple,
        1 => changes().prop_map(|changes| Detail::FileChange { changes }),
    ];
    ("i[0-4]", detail, status(), text(), of("Bash|Edit")).prop_map(
        |(id, detail, status, text, tool)| Item { status, tool, ..Item::new(id, detail, text) },
    )
}

/// Any event that bears on turns or summaries, whether or not it makes sense where it stands.
pub fn event() -> impl Strategy<Value = Event> {
    let turn = || weighted(0.3, "t[0-3]");
    let outcome =
        select(vec![Outcome::Completed, Outcome::Failed, Outcome::Cancelled, Outcome::Interrupted]);
    let origin = select(vec![TitleOrigin::Fallback, TitleOrigin::Generated, TitleOrigin::User]);
    prop_oneof![
        3 => (turn(), of(text())).prop_map(|(turn, prompt)| Event::TurnStarted { turn, prompt }),
        1 => (turn(), of(text())).prop_map(|(turn, prompt)| Event::TurnQueued { turn, prompt }),
        1 => turn().prop_map(|turn| Event::TurnCancelling { turn }),
        2 => (turn(), outcome)
            .prop_map(|(turn, status)| Event::TurnEnded { turn, status, failure: None }),
        1 => "t[0-3]".prop_map(|from| Event::TurnsUndone { from }),
        5 => (turn(), text()).prop_map(|(turn, text)| Event::TextDelta { turn, text }),
        2 => (turn(), text()).prop_map(|(turn, text)| Event::ReasoningDelta { turn, text }),
        5 => (turn(), item()).prop_map(|(turn, item)| Event::Item { turn, item }),
        3 => (turn(), update()).prop_map(|(turn, update)| Event::ItemUpdated { turn, update }),
        2 => (turn(), of("r[0-2]"), of("m[01]"), tokens()).prop_map(
            |(turn, response, model, tokens)| Event::Usage { turn, response, model, tokens }
        ),
        1 => (text(), origin).prop_map(|(text, origin)| Event::Title { text, origin }),
        1 => of("m[0-2]").prop_map(|model| Event::Route(Route { model, ..Route::default() })),
        1 => of("/[ab]")
            .prop_map(|cwd| Event::SessionInfo(SessionInfo { cwd, ..SessionInfo::default() })),
        1 => Just(Event::SessionClosed { generation: 1 }),
    ]
}

/// Up to `events_max` events in any order.
pub fn hostile_session(events_max: usize) -> impl Strategy<Value = Vec<Event>> {
    vec(event(), 0..=events_max)
}

/// `events` as a log would hold them: one a record, a second apart.
pub fn entries(events: impl IntoIterator<Item = Event>) -> Vec<Entry> {
    let entry = |(event, seq): (Event, u32)| Entry {
        address: Address { seq: seq.into(), index: 0 },
        at: Timestamp::from_millis(i64::from(seq) * 1000),
        event,
    };
    events.into_iter().zip(0..).map(entry).collect()
}

fn status() -> impl Strategy<Value = ItemStatus> {
    use ItemStatus::*;
    select(vec![Pending, InProgress, Completed, Failed, Declined, Cancelled, Unknown])
}

fn changes() -> impl Strategy<Value = Vec<FileChange>> {
    let kind = select(vec![ChangeKind::Add, ChangeKind::Update, ChangeKind::Delete]);
    let change = ("/?(\\.\\./)?[ab]", kind, of("[cd]"), of(text()))
        .prop_map(|(path, change, moved_to, diff)| FileChange { path, change, moved_to, diff });
    vec(change, 0..3)
}

fn update() -> impl Strategy<Value = ItemUpdate> {
    let decision = select(vec![Decision::Approved, Decision::Denied, Decision::Expired]);
    ("i[0-4]", of(status()), of(text()), of(-1..3), of(changes()), of(decision)).prop_map(
        |(id, status, output, exit_code, changes, decision)| ItemUpdate {
            id,
            status,
            output,
            exit_code,
            changes,
            decision,
            decided_by: None,
        },
    )
}

fn tokens() -> impl Strategy<Value = Tokens> {
    let count = || prop_oneof![9 => 0..1000_u64, 1 => Just(u64::MAX)];
    [count(), count(), count(), count()].prop_map(|[input, output, cache_read, cache_write]| {
        Tokens { input, output, cache_read, cache_write }
    })
}
