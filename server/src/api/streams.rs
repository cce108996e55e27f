//! Server-sent events.
//!
//! Each follower reads the log for itself, at its own pace, so a slow one holds up nobody.

use std::convert::Infallible;
use std::marker::PhantomData;

use axum::Extension;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use turnseal::read::Address;
use turnseal::{Entry, Seq, Subscription};

use super::params::Params;
use super::session::About;
use crate::answer::Answer;
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Failure, Result};
use crate::hub::Change;

/// A stream of server-sent events, each of which holds an `E`.
pub(super) struct Stream<E>(Response, PhantomData<E>);

impl<E: JsonSchema> Answer for Stream<E> {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        let event = schemas.subschema_for::<E>();
        json!({"text/event-stream": {"schema": {"type": "string"}, "x-data": event}})
    }

    fn respond(self) -> Response {
        self.0
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Resume {
    /// The id of the last event that was received.
    #[serde(rename = "Last-Event-ID")]
    #[schemars(extend("in" = "header"))]
    last: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Start {
    /// The first record, unless `Last-Event-ID` says where to go on.
    #[serde(default)]
    from: Seq,
    #[serde(flatten)]
    resume: Resume,
}

struct Follower {
    events: Subscription,
    bell: watch::Receiver<()>,
    /// The last event that the client has.
    after: Option<Address>,
}

pub(super) async fn session(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(about): Params<About<Start>>,
) -> Result<Stream<Entry>> {
    let invalid = || Code::Invalid.with("Last-Event-ID is no id of this stream");
    let after = about.own.resume.last.map(|id| address(&id).ok_or_else(invalid)).transpose()?;
    let session = app.session(&about.session, None).await?;
    let (id, events) = (
        &session.summary().id,
        app.recorder.subscribe_to(&session, after.map_or(about.own.from, |after| after.seq)),
    );
    let follower = Follower { events, bell: app.hub.bell(id), after };
    respond(
        app,
        caller,
        stream::unfold(Some(follower), async |follower| {
            let mut follower = follower?;
            Some(match follower.next().await? {
                Ok(entry) => {
                    let Address { seq, index } = entry.address;
                    (data(&entry).id(format!("{seq}.{index}")), Some(follower))
                }
                Err(error) => (data(&Failure::from(error)).event("failure"), None),
            })
        }),
    )
}

/// A `reset` event comes first and after any gap, and tells the client to reload what it shows.
pub(super) async fn changes(
    app: App,
    Extension(caller): Extension<Caller>,
    _: Params<Resume>,
) -> Result<Stream<Change>> {
    let reset = || Event::default().event("reset").data("{}");
    let news = stream::unfold(app.hub.changes(), move |mut news| async move {
        match news.recv().await {
            Ok(change) => Some((data(&change), news)),
            Err(RecvError::Lagged(_)) => Some((reset(), news)),
            Err(RecvError::Closed) => None,
        }
    });
    respond(app, caller, stream::iter([reset()]).chain(news))
}

impl Follower {
    async fn next(&mut self) -> Option<turnseal::Result<Entry>> {
        loop {
            match self.events.try_next().await.transpose() {
                Some(Ok(entry)) if Some(entry.address) <= self.after => {}
                Some(next) => return Some(next),
                None => self.bell.changed().await.ok()?,
            }
        }
    }
}

fn address(id: &str) -> Option<Address> {
    let (seq, index) = id.split_once('.').map_or((id, None), |(seq, index)| (seq, Some(index)));
    Some(Address { seq: seq.parse().ok()?, index: index.map_or(Ok(u32::MAX), str::parse).ok()? })
}

fn data(value: &impl Serialize) -> Event {
    Event::default().data(serde_json::to_string(value).unwrap_or_default())
}

fn respond<E>(
    app: App,
    caller: Caller,
    events: impl futures_util::Stream<Item = Event> + Send + 'static,
) -> Result<Stream<E>> {
    let crowded = |_| Code::Unavailable.with("too many streams are open; try again");
    let seat = app.streams.clone().try_acquire_owned().map_err(crowded)?;
    let end = async move {
        app.end_of_streams(caller).await;
        drop(seat);
    };
    let events = events.take_until(end).map(Ok::<_, Infallible>);
    Ok(Stream(Sse::new(events).keep_alive(KeepAlive::new()).into_response(), PhantomData))
}
