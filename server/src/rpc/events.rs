//! The methods that append and read events, and the lines of an agent's own file.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use turnseal::live::TranscriptLines;
use turnseal::{Entry, Event, Presence, Seq, SessionId, Subscription};

use super::connection::Call;
use super::error::{Kind, Result};
use super::sessions::SessionParams;
use crate::app::may_reply;

pub(super) const USUAL_LIMIT: usize = 1000;
/// A page of events ends at the first record past this size.
const PAGE_BYTES: usize = 8 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AppendParams {
    session: SessionId,
    #[schemars(with = "Vec<Event>")]
    events: Vec<Box<RawValue>>,
    /// The sequence number that the first event must get.
    expected_seq: Option<Seq>,
    /// If the session has seen this key, nothing is written.
    key: Option<String>,
}

/// Records that are on disk.
#[derive(Serialize, JsonSchema)]
pub(super) struct Appended {
    first_seq: Seq,
    next_seq: Seq,
}

impl From<Range<Seq>> for Appended {
    fn from(seqs: Range<Seq>) -> Self {
        Self { first_seq: seqs.start, next_seq: seqs.end }
    }
}

pub(super) async fn append(call: Call, given: AppendParams) -> Result<Appended> {
    let AppendParams { session, events, expected_seq, key } = given;
    let (texts, parsers) = (events.iter().map(|event| event.get()), &call.connection.parsers);
    let (events, parsed) = parsers
        .parse(&session, key.as_deref(), texts)
        .map_err(|cause| Kind::Invalid.with(cause))?;
    let is_open = Presence::is_needed_after(&events);
    let presences = &call.connection.presences;
    let attend = async |is_due| match is_open {
        Some(true) if is_due => presences.attend(call.recorder(), &session).await,
        _ => Ok(None),
    };
    let presence = attend(!may_reply(&events)).await?;
    let seqs =
        call.recorder().append_checked(&session, &events, expected_seq, key.as_deref()).await?;
    parsers.keep(&session, parsed);
    let presence = presence.or(attend(may_reply(&events)).await.unwrap_or_default());
    presences.appended(session, is_open, presence);
    Ok(seqs.into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EventsParams {
    session: SessionId,
    /// The first record.
    #[serde(default)]
    from: Seq,
    limit: Option<usize>,
    /// Only events with one of these as their `type`.
    types: Option<Vec<String>>,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Entries {
    #[schemars(with = "Vec<Entry>")]
    entries: Vec<Box<RawValue>>,
    /// The record to go on from.
    next_seq: Seq,
}

pub(super) async fn read(call: Call, given: EventsParams) -> Result<Entries> {
    let events = call.recorder().subscribe(&given.session, given.from);
    page(&call, events, given.from, given.limit.unwrap_or(USUAL_LIMIT), given.types.as_deref())
        .await
}

/// The next events, after waiting for one if there is none. It never ends within a record.
pub(super) async fn page(
    call: &Call,
    mut events: Subscription,
    from: Seq,
    limit: usize,
    types: Option<&[String]>,
) -> Result<Entries> {
    let (mut page, mut bytes) = (Entries { entries: Vec::new(), next_seq: from }, 0);
    loop {
        let entry = match events.try_next().await? {
            None if page.entries.is_empty() => call.wait(events.next()).await?,
            entry => entry,
        };
        let is_full = page.entries.len() >= limit.max(1) || bytes >= PAGE_BYTES;
        let Some(entry) = entry.filter(|entry| !is_full || entry.address.seq < page.next_seq)
        else {
            return Ok(page);
        };
        page.next_seq = entry.address.seq + 1;
        let json = to_raw_value(&entry).map_err(|cause| Kind::Failed.with(cause))?;
        // Only numbers and a time stand before the event's type.
        let kind =
            json.get().split_once(r#""type":""#).and_then(|(_, rest)| rest.split('"').next());
        if types.is_none_or(|types| types.iter().any(|wanted| Some(wanted.as_str()) == kind)) {
            bytes += json.get().len();
            page.entries.push(json);
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TranscriptParams {
    session: SessionId,
    /// The agent that wrote the lines, such as `claude-code`.
    agent: String,
    lines: Vec<String>,
    /// The agent's own id for the session.
    native_id: Option<String>,
    /// The session that started this one as a subagent.
    parent: Option<SessionId>,
    /// If the session has seen this key, nothing is written.
    key: Option<String>,
}

pub(super) async fn append_lines(call: Call, given: TranscriptParams) -> Result<Appended> {
    let TranscriptParams { session, agent, lines, native_id, parent, key } = given;
    let lines = TranscriptLines { agent, native_id, parent, lines };
    Ok(call.recorder().append_transcript(&session, lines, key.as_deref()).await?.into())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Lines {
    lines: Vec<String>,
}

pub(super) async fn read_lines(call: Call, given: SessionParams) -> Result<Lines> {
    Ok(Lines { lines: call.recorder().transcript(&given.session).await? })
}
