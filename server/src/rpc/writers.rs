//! The methods that take a session's lock, and begin and record its turns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use turnseal::{ActiveTurn, Event, EventParser, RouteChange, SessionId, Turn};

use super::connection::Call;
use super::error::{Kind, Result};
use super::held::Held;
use super::table::Empty;
use crate::parsers::parse_all;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WriterParams {
    pub(super) writer: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitParams {
    writer: u64,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LockParams {
    session: SessionId,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Locked {
    /// Null if another holds the lock.
    writer: Option<u64>,
    /// The latest turn, if it was interrupted.
    interrupted: Option<Turn>,
}

pub(super) async fn lock(call: Call, LockParams { session, .. }: LockParams) -> Result<Locked> {
    let writer = match call.recorder().try_lock(&session).await? {
        None => call.wait(call.recorder().lock(&session)).await?,
        writer => writer,
    };
    let Some(writer) = writer else { return Ok(Locked { writer: None, interrupted: None }) };
    let interrupted = writer.interrupted().await?.map(|(turn, _)| turn);
    let held = Held { writer, run: None, parser: EventParser::default() };
    Ok(Locked { writer: Some(call.connection.writers.add(held)), interrupted })
}

pub(super) async fn unlock(call: Call, given: WriterParams) -> Result<Empty> {
    call.connection.writers.take(given.writer).await?.writer.unlock().await?;
    Ok(Empty {})
}

/// A turn that has begun.
#[derive(Serialize, JsonSchema)]
pub(super) struct RunningTurn {
    id: String,
    prompt: String,
    /// What a held route changed as it began.
    route_change: Option<RouteChange>,
}

impl From<ActiveTurn<'_>> for RunningTurn {
    fn from(turn: ActiveTurn) -> Self {
        Self {
            id: turn.id().into(),
            prompt: turn.prompt().into(),
            route_change: turn.route_change().cloned(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BeginParams {
    writer: u64,
    prompt: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Begun {
    turn: RunningTurn,
}

pub(super) async fn begin(call: Call, given: BeginParams) -> Result<Begun> {
    let mut held = call.connection.writers.get(given.writer).await?;
    held.parser = EventParser::default();
    let turn = match given.prompt {
        Some(prompt) => held.writer.begin(prompt).await?,
        None => held.writer.begin_unprompted().await?,
    };
    Ok(Begun { turn: turn.into() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct NextTurn {
    turn: Option<RunningTurn>,
}

pub(super) async fn begin_next(call: Call, given: WriterParams) -> Result<NextTurn> {
    let mut held = call.connection.writers.get(given.writer).await?;
    held.parser = EventParser::default();
    Ok(NextTurn { turn: held.writer.begin_next().await?.map(Into::into) })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Prompted {
    ready: bool,
}

pub(super) async fn wait_for_prompt(call: Call, given: WaitParams) -> Result<Prompted> {
    let held = call.connection.writers.get(given.writer).await?;
    let (is_ready, prompted) = (held.writer.has_prompt().await?, held.writer.prompted());
    drop(held);
    Ok(Prompted { ready: is_ready || call.wait(prompted).await?.is_some() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Resumed {
    turn: Option<RunningTurn>,
    /// The requests that it waits for.
    requests: Vec<String>,
}

pub(super) async fn resume(call: Call, given: WriterParams) -> Result<Resumed> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let (turn, requests) = held.writer.resume().await?.unzip();
    Ok(Resumed { turn: turn.map(Into::into), requests: requests.unwrap_or_default() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordParams {
    writer: u64,
    #[schemars(with = "Vec<Event>")]
    events: Vec<Box<RawValue>>,
    /// Whether to return only once every event so far is on disk.
    #[serde(default)]
    durable: bool,
}

pub(super) async fn record(call: Call, given: RecordParams) -> Result<Empty> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let events = parse_all(&mut held.parser, given.events.iter().map(|event| event.get()));
    held.writer.record_all(events.map_err(|cause| Kind::Invalid.with(cause))?).await?;
    if given.durable {
        held.writer.durable().await?;
    }
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RewindParams {
    writer: u64,
    /// The first turn to undo.
    turn: String,
}

pub(super) async fn rewind(call: Call, given: RewindParams) -> Result<Empty> {
    call.connection.writers.get(given.writer).await?.writer.rewind(&given.turn).await?;
    Ok(Empty {})
}
