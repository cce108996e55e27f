//! The methods that deliver a session's events elsewhere, in order and at least once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::read::Address;
use turnseal::{Seq, SessionId};

use super::connection::Call;
use super::error::Result;
use super::events::{Entries, USUAL_LIMIT, page};
use super::table::Empty;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OpenOutboxParams {
    session: SessionId,
    consumer: String,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OpenedOutbox {
    /// Null if another holds it.
    outbox: Option<u64>,
}

pub(super) async fn open(call: Call, given: OpenOutboxParams) -> Result<OpenedOutbox> {
    let outbox = match call.recorder().try_outbox(&given.session, &given.consumer).await? {
        None => call.wait(call.recorder().outbox(&given.session, &given.consumer)).await?,
        outbox => outbox,
    };
    Ok(OpenedOutbox { outbox: outbox.map(|outbox| call.connection.outboxes.add(outbox)) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NextEntriesParams {
    outbox: u64,
    /// How long to wait, in milliseconds.
    #[serde(default, rename = "wait_ms")]
    _wait: u64,
}

pub(super) async fn next(call: Call, given: NextEntriesParams) -> Result<Entries> {
    let events = call.connection.outboxes.get(given.outbox).await?.undelivered();
    page(&call, events, 0, USUAL_LIMIT, None).await
}

/// The place of the last event that was delivered.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AcknowledgeParams {
    outbox: u64,
    seq: Seq,
    index: u32,
}

pub(super) async fn acknowledge(
    call: Call,
    AcknowledgeParams { outbox, seq, index }: AcknowledgeParams,
) -> Result<Empty> {
    call.connection.outboxes.get(outbox).await?.acknowledge(Address { seq, index }).await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutboxParams {
    outbox: u64,
}

pub(super) async fn close(call: Call, given: OutboxParams) -> Result<Empty> {
    call.connection.outboxes.take(given.outbox).await.map(|_| Empty {})
}
