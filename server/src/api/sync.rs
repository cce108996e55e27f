//! The routes that `push` and `pull` call.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;
use turnseal::store::{LogSlice, Origin};
use turnseal::team::{Claim, Inventory, Peer, Role, SliceOutcome, Want, Witnessed};
use turnseal::{Error, Person};

use super::handler::{Input, Inputs};
use super::params::{Params, inline};
use crate::answer::{Answer, BINARY, JSON};
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Failure, Result};

/// The time allowed for a step of a push or a pull, apart from that in which a delivery is arriving.
pub(crate) const SYNC_TIME_MAX: Duration = Duration::from_secs(600);
/// Only this many of the latest sessions say who works at an origin.
const PEOPLE_SESSIONS: usize = 2000;
const JSON_BYTES_MAX: usize = 4 << 20;
/// Larger bodies, which only very large sessions need, queue apart so that they hold up no others.
const USUAL_BYTES_MAX: u32 = 32 << 20;
/// A body that stalls for this long is refused, which frees its place in the queue.
const SILENCE_MAX: Duration = Duration::from_secs(20);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// Only this store's sessions. A push token must name one that is its own, or new.
    origin: Option<Origin>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Origins {
    origins: Vec<Witnessed>,
    /// By origin, who captured its latest session.
    people: BTreeMap<String, Person>,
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

/// A body of JSON.
pub(super) struct JsonBody<T>(pub(super) T);

impl<T: JsonSchema> Input for JsonBody<T> {
    fn describe(inputs: &mut Inputs) {
        inputs.body = Some(json!({ JSON: {"schema": inline::<T>()} }));
    }
}

impl<T: DeserializeOwned> FromRequest<()> for JsonBody<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let body = read(request.into_body(), JSON_BYTES_MAX).await?;
        serde_json::from_slice(&body).map(Self).map_err(|cause| Code::Invalid.with(cause))
    }
}

async fn read(body: Body, limit: usize) -> Result<Bytes> {
    let (mut pieces, mut bytes) = (body.into_data_stream(), Vec::new());
    let cut = || Code::Invalid.with("the body is cut off");
    while let Some(piece) = timeout(SILENCE_MAX, pieces.next()).await.map_err(|_| cut())? {
        bytes.extend_from_slice(&piece.map_err(|_| cut())?);
        if bytes.len() > limit {
            return Err(Code::TooLarge.with(format_args!("the body is over {} MiB", limit >> 20)));
        }
    }
    Ok(bytes.into())
}

pub(super) async fn origins(app: App) -> Result<Origins> {
    let latest = app.recorder.list_latest(&Default::default(), PEOPLE_SESSIONS).await?.sessions;
    let people = latest
        .into_iter()
        .rev()
        .filter_map(|session| session.origin.zip(session.captured_by))
        .collect();
    Ok(Origins { origins: app.recorder.team().origins().await?, people })
}

pub(super) async fn inventory(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(Question { origin }): Params<Question>,
) -> Result<Inventory> {
    if caller.role == Role::Push {
        let unnamed = || Code::Forbidden.with("a token with the role push may not pull");
        app.recorder.team().check_owner(caller.pusher(), origin.ok_or_else(unnamed)?).await?;
    }
    Ok(app.recorder.inventory(origin).await?)
}

pub(super) async fn witness(
    app: App,
    Extension(caller): Extension<Caller>,
    JsonBody(claim): JsonBody<Claim>,
) -> Result<Countersigned> {
    let witnessed = app.recorder.team().witness_for(Some(caller.pusher()), claim).await;
    if let Err(Error::Refused(refusal)) = &witnessed {
        app.metrics.refusals.inc();
        tracing::warn!(origin = %refusal.origin, token = caller.name, cause = refusal.cause(), "refused a history");
    }
    Ok(Countersigned { checkpoint: witnessed?.to_string() })
}

pub(super) async fn slices(
    app: App,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<Outcomes> {
    let size =
        body.size_hint().exact().ok_or_else(|| Code::Invalid.with("Content-Length is missing"))?;
    let too_large =
        || Code::TooLarge.with(format_args!("the body is over {} MiB", LogSlice::BYTES_MAX >> 20));
    let size = u32::try_from(size)
        .ok()
        .filter(|size| *size as usize <= LogSlice::BYTES_MAX)
        .ok_or_else(too_large)?;
    let too_long = |_| Code::Unavailable.with("the delivery took too long; push again");
    let seats = if size <= USUAL_BYTES_MAX { &app.deliveries } else { &app.large_deliveries };
    let _seat = timeout(SYNC_TIME_MAX, seats.acquire()).await.map_err(too_long)?;
    let slices = LogSlice::decode(read(body, LogSlice::BYTES_MAX).await?).map_err(Error::from)?;
    let team = app.recorder.team();
    let receive = team.receive_from(Some(caller.pusher()), slices, &app.settings.secrets);
    let outcomes = timeout(SYNC_TIME_MAX, receive).await.map_err(too_long)??;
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

pub(super) async fn fetch(
    app: App,
    JsonBody(Wants { wants }): JsonBody<Wants>,
) -> Result<Delivery> {
    let recorder = app.recorder.clone();
    app.work(async move { Ok(Delivery(recorder.fetch(&wants).await?.encode()?)) }).await?
}
