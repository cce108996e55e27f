//! Proptest strategies for events and sessions.
//!
//! Ids come from small pools, so that events refer to each other, collide and arrive out of order.

use proptest::collection::vec;
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{
    Actor, Address, ChangeKind, Decision, Detail, Entry, Environment, Event, FileChange, Item,
    ItemStatus, ItemUpdate, MarkerOutcome, MarkerTarget, Outcome, Repository, Route, SessionId,
    SessionInfo, SetupStatus, Timestamp, TitleOrigin, Tokens,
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

/// Any event that a host can append, whether or not it makes sense where it stands.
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
                |(turn, response, model, tokens)| Event::Usage { turn, response, model, tokens, cache_write_1h: None }
            ),
            1 => (text(), origin).prop_map(|(text, origin)| Event::Title { text, origin }),
            1 => of("m[0-2]").prop_map(|model| Event::Route(Route { model, ..Route::default() })),
            1 => of("/[ab]")
                .prop_map(|cwd| Event::SessionInfo(SessionInfo { cwd, ..SessionInfo::default() })),
            1 => Just(Event::SessionClosed { generation: 1 }),
            1 => Just(Event::SessionReopened),
            2 => state_event(),
    1 => (turn(), of("i[0-4]"), any::<bool>()).prop_map(|(turn, request, waits)| match waits {
     true => Event::TurnWaiting { turn, request }, false => Event::TurnResumed { turn, request } }),
        ]
}

/// Up to `events_max` events in any order.
pub fn hostile_session(events_max: usize) -> impl Strategy<Value = Vec<Event>> {
    vec(event(), 0..=events_max)
}

/// The events between a turn's start and its end, as a well-behaved host writes them: streamed
/// text, commands with their results, approvals with their decisions, and usage.
pub fn turn_content() -> impl Strategy<Value = Vec<Event>> {
    let step = (0..5_u8, vec(text(), 1..4), 0..3, any::<bool>(), 0..1000_u64);
    vec(step, 0..6).prop_map(|steps| {
        let step = |(n, (kind, texts, exit_code, is_approved, output)): (
            usize,
            (u8, Vec<String>, i32, bool, u64),
        )| {
            let (id, text) = (format!("item-{n}"), texts.concat());
            let decision = Some(if is_approved { Decision::Approved } else { Decision::Denied });
            let tokens = Tokens { output, ..Tokens::default() };
            match kind {
                0 => texts.into_iter().map(Event::text).collect(),
                1 => vec![Event::ReasoningDelta { turn: None, text }],
                2 => vec![
                    Item::command(&id, &text).into(),
                    ItemUpdate::exited(id, exit_code, text).into(),
                ],
                3 => vec![
                    Item::approval(&id, text, None).into(),
                    ItemUpdate { id, decision, ..ItemUpdate::default() }.into(),
                ],
                _ => vec![Event::Usage {
                    turn: None,
                    response: None,
                    model: None,
                    tokens,
                    cache_write_1h: None,
                }],
            }
        };
        steps.into_iter().enumerate().flat_map(step).collect()
    })
}

/// Up to `turns_max` turns that each start with a prompt, leave nothing open, and end.
pub fn well_formed_session(turns_max: usize) -> impl Strategy<Value = Vec<Event>> {
    let status =
        select(vec![Outcome::Completed, Outcome::Completed, Outcome::Failed, Outcome::Cancelled]);
    let turn = (text(), turn_content(), status).prop_map(|(prompt, content, status)| {
        [vec![Event::prompt(prompt)], content, vec![Event::ended(status)]].concat()
    });
    vec(turn, 0..=turns_max).prop_map(|turns| turns.concat())
}

/// Events about the session as a whole.
fn state_event() -> impl Strategy<Value = Event> {
    let repository = |slug: String| Repository {
        dir: format!("/ws/{slug}"),
        slug,
        branch: None,
        default_branch: "main".into(),
        position: 1,
        setup_status: SetupStatus::Ok,
        change_request_url: None,
    };
    let outcome = select(vec![MarkerOutcome::Started, MarkerOutcome::Done, MarkerOutcome::Failed]);
    prop_oneof![
        of("m[0-2]").prop_map(|model| Event::RouteHeld {
            route: model.map(|model| Route { model: Some(model), ..Route::default() })
        }),
        text().prop_map(|state| Event::RunnerState { runner: "codex".into(), state: state.into() }),
        vec("o/[ab]".prop_map(repository), 0..3).prop_map(|repositories| {
            Event::EnvironmentRecorded {
                environment: Environment {
                    working_directory: "/ws".into(),
                    repositories,
                    note: None,
                },
                teardown: Vec::new(),
            }
        }),
        ("[oO]/[ab]", of(of(text())), of(text())).prop_map(|(slug, branch, change_request_url)| {
            Event::EnvironmentPatched { slug, branch, change_request_url }
        }),
        of(text()).prop_map(|note| Event::EnvironmentNoted { note }),
        Just(Event::EnvironmentCleared),
        text().prop_map(|text| Event::Steering { text }),
        (of("c"), of("m[01]"), 0..9_u8).prop_map(|(context, id, number)| Event::Message {
            turn: None,
            context,
            id,
            json: number.to_string()
        }),
        (of("c"), 0..3_u64).prop_map(|(context, keep)| Event::ContextTruncated {
            turn: None,
            context,
            keep
        }),
        ("[ab]", of(text()), vec("[ab]", 0..2), vec("[ab]", 0..2)).prop_map(
            |(key, value, tags, untag)| Event::Metadata {
                values: [(key, value)].into(),
                tags,
                untag
            }
        ),
        vec(any::<u8>(), 0..8).prop_map(|bytes| Event::Blob(crate::Blob::new(bytes))),
        ("make|true", outcome).prop_map(|(command, outcome)| Event::SetupMarker {
            target: MarkerTarget::Workspace,
            command,
            outcome
        }),
        text().prop_map(|data| Event::Custom { name: "custom".into(), data: data.into() }),
    ]
}

impl<'a> arbitrary::Arbitrary<'a> for Timestamp {
    fn arbitrary(bytes: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        bytes.arbitrary().map(Self::from_millis)
    }
}

impl<'a> arbitrary::Arbitrary<'a> for SessionId {
    fn arbitrary(bytes: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        let text: &str = bytes.arbitrary()?;
        Ok(text.parse().unwrap_or_else(|_| Self::derive(&[text])))
    }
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

/// Every delta as one for each character, at the same time and in the same record.
pub fn split_deltas(entries: &[Entry]) -> Vec<Entry> {
    let mut split = Vec::new();
    for entry in entries {
        let pieces =
            |text: &str| text.chars().map(String::from).chain([String::new()]).collect::<Vec<_>>();
        let events: Vec<Event> = match &entry.event {
            Event::TextDelta { turn, text } => pieces(text)
                .into_iter()
                .map(|text| Event::TextDelta { turn: turn.clone(), text })
                .collect(),
            Event::ReasoningDelta { turn, text } => pieces(text)
                .into_iter()
                .map(|text| Event::ReasoningDelta { turn: turn.clone(), text })
                .collect(),
            other => vec![other.clone()],
        };
        let address = |index| Address { index, ..entry.address };
        split.extend((0..).zip(events).map(|(n, event)| Entry {
            address: address(n),
            at: entry.at,
            event,
        }));
    }
    split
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
