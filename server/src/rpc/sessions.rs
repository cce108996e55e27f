//! The methods that read and control a session without its lock.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnseal::environment::Environment;
use turnseal::read::PAGE_TURNS_DEFAULT;
use turnseal::{
    Context, Decision, Filter, ForkPoint, Item, ItemStatus, Order, Route, Seq, SessionId,
    SessionInfo, SessionSummary, Timestamp, TitleOrigin, Turn,
};

use super::PROTOCOL;
use super::connection::Call;
use super::error::{Kind, Result};

use super::table::Empty;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SessionParams {
    pub(super) session: SessionId,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Hello {
    protocol: u32,
    version: &'static str,
}

pub(super) async fn hello(_: Call, _: Empty) -> Result<Hello> {
    Ok(Hello { protocol: PROTOCOL, version: env!("CARGO_PKG_VERSION") })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateParams {
    session: SessionId,
    #[serde(default)]
    info: SessionInfo,
}

pub(super) async fn create(call: Call, given: CreateParams) -> Result<Empty> {
    call.recorder().create(&given.session, given.info).await?;
    Ok(Empty {})
}

/// What a host needs to go on with a session.
#[derive(Serialize, JsonSchema)]
pub(super) struct State {
    closed: bool,
    /// It rises each time the session is closed.
    generation: u64,
    route: Route,
    /// The route that waits for the next turn.
    held_route: Option<Route>,
    queued: Vec<QueuedTurn>,
    /// The turn that started last.
    turn: Option<Turn>,
    /// Its approvals and questions that wait for a reply.
    requests: Vec<Item>,
    environment: Option<Environment>,
    /// What each runner last stored.
    runners: BTreeMap<String, Value>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct QueuedTurn {
    turn: String,
    prompt: Option<String>,
}

pub(super) async fn state(call: Call, SessionParams { session }: SessionParams) -> Result<State> {
    let (state, turn) =
        (call.recorder().state(&session).await?, call.recorder().latest_turn(&session).await?);
    let now = Timestamp::from(SystemTime::now());
    let is_pending = |item: &&Item| {
        item.is_request()
            && item.status == ItemStatus::Pending
            && item.expires_at().is_none_or(|at| at > now)
    };
    let queued = |(turn, prompt): (&str, Option<&str>)| QueuedTurn {
        turn: turn.into(),
        prompt: prompt.map(Into::into),
    };
    Ok(State {
        closed: state.is_closed(),
        generation: state.generation(),
        route: state.route().clone(),
        held_route: state.held_route().cloned(),
        queued: state.queued().map(queued).collect(),
        requests: turn
            .iter()
            .flat_map(|turn| &turn.items)
            .map(|entry| &entry.item)
            .filter(is_pending)
            .cloned()
            .collect(),
        turn,
        environment: state.environment().environment().cloned(),
        runners: state.runner_states().clone(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PageParams {
    session: SessionId,
    /// The `next` of the page after.
    cursor: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Page {
    /// Oldest first.
    turns: Vec<Turn>,
    /// The cursor of the page before.
    next: Option<String>,
}

pub(super) async fn page(call: Call, given: PageParams) -> Result<Page> {
    let cursor =
        given.cursor.map(|cursor| cursor.parse()).transpose().map_err(turnseal::Error::Cursor)?;
    let page = call
        .recorder()
        .page(&given.session, cursor, given.limit.unwrap_or(PAGE_TURNS_DEFAULT))
        .await?;
    Ok(Page { turns: page.turns, next: page.next.map(|next| next.to_string()) })
}

pub(super) async fn summary(call: Call, given: SessionParams) -> Result<SessionSummary> {
    Ok(call.recorder().session(given.session.as_str()).await?.summary().clone())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListParams {
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
    agent: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    sessions: Vec<SessionSummary>,
}

pub(super) async fn list(call: Call, given: ListParams) -> Result<Listing> {
    let (mut filter, limit) = (Filter::default(), given.limit.unwrap_or(usize::MAX));
    (filter.tags, filter.metadata, filter.agent) = (given.tags, given.metadata, given.agent);
    let mut sessions = call.recorder().list_latest(&filter, limit).await?.sessions;
    sessions.truncate(limit);
    Ok(Listing { sessions })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QueueParams {
    session: SessionId,
    prompt: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Queued {
    turn: String,
}

pub(super) async fn queue(call: Call, given: QueueParams) -> Result<Queued> {
    Ok(Queued { turn: call.recorder().queue(&given.session, given.prompt).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SteerParams {
    session: SessionId,
    text: String,
}

pub(super) async fn steer(call: Call, given: SteerParams) -> Result<Empty> {
    call.recorder().steer(&given.session, given.text).await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelParams {
    session: SessionId,
    /// By default, the running one.
    turn: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Cancelled {
    /// Whether there was such a turn.
    cancelled: bool,
}

pub(super) async fn cancel(call: Call, given: CancelParams) -> Result<Cancelled> {
    Ok(Cancelled {
        cancelled: call.recorder().cancel(&given.session, given.turn.as_deref()).await?,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DecideParams {
    session: SessionId,
    request: String,
    decision: Decision,
    by: String,
}

pub(super) async fn decide(call: Call, given: DecideParams) -> Result<Empty> {
    call.recorder().decide(&given.session, &given.request, given.decision, &given.by).await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerParams {
    session: SessionId,
    request: String,
    answer: String,
}

pub(super) async fn answer(call: Call, given: AnswerParams) -> Result<Empty> {
    call.recorder().answer(&given.session, &given.request, given.answer).await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TitleParams {
    session: SessionId,
    text: String,
    #[serde(default)]
    origin: TitleOrigin,
}

pub(super) async fn set_title(call: Call, given: TitleParams) -> Result<Empty> {
    call.recorder().set_title(&given.session, &given.text, given.origin).await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RouteParams {
    session: SessionId,
    route: Option<Route>,
}

pub(super) async fn hold_route(call: Call, given: RouteParams) -> Result<Empty> {
    call.recorder().hold_route(&given.session, given.route).await?;
    Ok(Empty {})
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Generation {
    generation: u64,
}

pub(super) async fn close(
    call: Call,
    SessionParams { session }: SessionParams,
) -> Result<Generation> {
    Ok(Generation { generation: call.recorder().close_session(&session).await? })
}

pub(super) async fn reopen(
    call: Call,
    SessionParams { session }: SessionParams,
) -> Result<Generation> {
    call.recorder().reopen(&session).await?;
    Ok(Generation { generation: call.recorder().state(&session).await?.generation() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ForkParams {
    session: SessionId,
    new: SessionId,
    /// The last record to copy.
    at: Option<Seq>,
}

pub(super) async fn fork(call: Call, given: ForkParams) -> Result<ForkPoint> {
    Ok(call.recorder().fork(given.session.as_str(), given.at, &given.new).await?)
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Forgotten {
    /// How many were erased.
    records: u64,
}

pub(super) async fn forget(
    call: Call,
    SessionParams { session }: SessionParams,
) -> Result<Forgotten> {
    let (sessions, mut order) = ([session.as_str()], Order::by("host"));
    order.reason = Some("deleted through the host protocol".to_owned());
    let destroyed = call.recorder().forget(&sessions, &order).await?;
    match destroyed.skipped.is_empty() {
        true => Ok(Forgotten { records: destroyed.records }),
        false => {
            Err(Kind::Damaged
                .with("damage kept some of it from being erased; run `turnseal repair`"))
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ContextParams {
    session: SessionId,
    /// By default, `main`.
    name: Option<String>,
    /// The last turn to include.
    turn: Option<String>,
}

pub(super) async fn context(call: Call, given: ContextParams) -> Result<Context> {
    Ok(call
        .recorder()
        .context(&given.session, given.name.as_deref(), given.turn.as_deref())
        .await?)
}
