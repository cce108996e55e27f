//! The server's end of push and pull.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnseal::Error;
use turnseal::store::{LogSlice, Origin};
use turnseal::team::{Claim, Inventory, Peer, Role, SliceOutcome, Want, Witnessed};

use super::params;
use super::table::Answer;
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Result};

pub(super) const BINARY: &str = "application/octet-stream";
const JSON_BYTES_MAX: usize = 4 << 20;
/// Only a very large session makes a larger delivery. Those queue apart, and hold up no other.
const USUAL_BYTES_MAX: u32 = 32 << 20;
/// A body that stalls for this long gives up its place.
const SILENCE_MAX: Duration = Duration::from_secs(20);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// Only this store's sessions. A push token must name one that is its own, or new.
    origin: Option<Origin>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Origins {
    origins: Vec<Witnessed>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Countersigned {
    /// The checkpoint, with the server's signature after the pusher's.
    checkpoint: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Outcomes {
    /// One for each slice.
    outcomes: Vec<SliceOutcome>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wants {
    wants: Vec<Want>,
}

/// One line of JSON with the sessions that cannot be sent, and then slices.
pub(super) struct Delivery(Vec<u8>);

impl Answer for Delivery {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({ BINARY: {} })
    }

    fn respond(self) -> Response {
        ([(header::CONTENT_TYPE, BINARY)], self.0).into_response()
    }
}

async fn read(body: Body, limit: usize) -> Result<Bytes> {
    let (mut pieces, mut bytes) = (body.into_data_stream(), Vec::new());
    let cut = || Code::Invalid.with("the body is cut off");
    while let Some(piece) =
        tokio::time::timeout(SILENCE_MAX, pieces.next()).await.map_err(|_| cut())?
    {
        bytes.extend_from_slice(&piece.map_err(|_| cut())?);
        if bytes.len() > limit {
            return Err(Code::TooLarge.with(format_args!("the body is over {} MiB", limit >> 20)));
        }
    }
    Ok(bytes.into())
}

async fn parse<T: DeserializeOwned>(body: Body) -> Result<T> {
    serde_json::from_slice(&read(body, JSON_BYTES_MAX).await?)
        .map_err(|cause| Code::Invalid.with(cause))
}

pub(super) async fn origins(app: &App, _: params::None) -> Result<Origins> {
    Ok(Origins { origins: app.recorder.team().origins().await? })
}

pub(super) async fn inventory(
    app: &App,
    caller: Caller,
    Question { origin }: Question,
) -> Result<Inventory> {
    if caller.role == Role::Push {
        let unnamed = || Code::Forbidden.with("a token with the role push may not pull");
        app.recorder.team().check_owner(caller.pusher(), origin.ok_or_else(unnamed)?).await?;
    }
    Ok(app.recorder.inventory(origin).await?)
}

pub(super) async fn witness(app: Arc<App>, caller: Caller, body: Body) -> Result<Countersigned> {
    let witnessed =
        app.recorder.team().witness_for(Some(caller.pusher()), parse::<Claim>(body).await?).await;
    if let Err(Error::Refused(refusal)) = &witnessed {
        app.metrics.refusals.inc();
        tracing::warn!(origin = %refusal.origin, token = caller.name, cause = refusal.cause(), "refused a history");
    }
    Ok(Countersigned { checkpoint: witnessed?.to_string() })
}

pub(super) async fn slices(app: Arc<App>, caller: Caller, body: Body) -> Result<Outcomes> {
    let size =
        body.size_hint().exact().ok_or_else(|| Code::Invalid.with("Content-Length is missing"))?;
    let too_large =
        || Code::TooLarge.with(format_args!("the body is over {} MiB", LogSlice::BYTES_MAX >> 20));
    let size = u32::try_from(size)
        .ok()
        .filter(|size| *size as usize <= LogSlice::BYTES_MAX)
        .ok_or_else(too_large)?;
    let _seat = if size <= USUAL_BYTES_MAX { &app.deliveries } else { &app.large_deliveries }
        .acquire()
        .await;
    let slices = LogSlice::decode(read(body, LogSlice::BYTES_MAX).await?).map_err(Error::from)?;
    let outcomes = app
        .recorder
        .team()
        .receive_from(Some(caller.pusher()), slices, &app.settings.secrets)
        .await?;
    app.metrics.bytes.inc_by(size.into());
    for outcome in &outcomes {
        match outcome {
            SliceOutcome::Taken(records) => drop(app.metrics.records.inc_by(*records)),
            SliceOutcome::Refused(cause) => {
                app.metrics.refusals.inc();
                tracing::warn!(token = caller.name, cause, "refused a session");
            }
            _ => {}
        }
    }
    Ok(Outcomes { outcomes })
}

pub(super) async fn fetch(app: Arc<App>, _: Caller, body: Body) -> Result<Delivery> {
    let Wants { wants } = parse(body).await?;
    app.work(async move |app: &App| Ok(Delivery(app.recorder.fetch(&wants).await?.encode()?))).await
}
