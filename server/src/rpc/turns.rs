//! The methods of a running turn: its requests, what is sent into it, and its end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::{Item, ItemStatus, Outcome, TurnStatus};

use super::connection::Call;
use super::error::Result;
use super::table::Empty;
use super::writers::WriterParams;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RequestParams {
    writer: u64,
    /// An approval or a question. It is stored as pending.
    item: Item,
    /// Whether the turn goes on waiting if its host stops.
    #[serde(default)]
    resumable: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Requested {
    /// The id to decide or answer it by.
    request: String,
}

pub(super) async fn request(call: Call, given: RequestParams) -> Result<Requested> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let item = Item { status: ItemStatus::Pending, ..given.item };
    let request = match given.resumable {
        true => held.turn()?.request_resumable(item).await?,
        false => held.turn()?.request(item).await?,
    };
    Ok(Requested { request })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplyParams {
    writer: u64,
    request: String,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Reply {
    /// The request, once it is settled.
    item: Option<Item>,
}

pub(super) async fn reply(call: Call, given: ReplyParams) -> Result<Reply> {
    let mut held = call.connection.writers.get(given.writer).await?;
    if let item @ Some(_) = held.turn()?.try_reply(&given.request).await? {
        return Ok(Reply { item });
    }
    let reply = held.turn()?.reply(&given.request);
    drop(held);
    Ok(Reply { item: call.wait(reply).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignalsParams {
    writer: u64,
    /// Whether to go on waiting when the turn is steered.
    #[serde(default)]
    ignore_steering: bool,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Signals {
    /// Whether the turn has been asked to stop, or is over.
    cancelled: bool,
    /// Whether `steering` has a message.
    steered: bool,
}

pub(super) async fn signals(call: Call, given: SignalsParams) -> Result<Signals> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let turn = held.turn()?;
    let (id, cancelled, steered) = (turn.id().to_owned(), turn.cancelled(), turn.steered());
    let session = held.writer.session().clone();
    drop(held);
    call.wait(async {
        tokio::select! {
            done = cancelled => done,
            done = steered, if !given.ignore_steering => done.or(Ok(())),
        }
    })
    .await?;
    let state = call.recorder().state(&session).await?;
    let is_running =
        state.active().is_some_and(|head| head.id == id && head.status != TurnStatus::Cancelling);
    Ok(Signals { cancelled: !is_running, steered: is_running && state.steering().next().is_some() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Steering {
    messages: Vec<String>,
}

pub(super) async fn steering(call: Call, given: WriterParams) -> Result<Steering> {
    let mut held = call.connection.writers.get(given.writer).await?;
    Ok(Steering { messages: held.turn()?.steering().await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EndParams {
    writer: u64,
    #[serde(default)]
    status: Outcome,
    /// The provider's error text, which fails the turn.
    error: Option<String>,
}

pub(super) async fn end(call: Call, given: EndParams) -> Result<Empty> {
    let mut held = call.connection.writers.get(given.writer).await?;
    match given.error {
        Some(error) => held.turn()?.fail(&error).await?,
        None => held.turn()?.end(given.status).await?,
    }
    Ok(Empty {})
}
