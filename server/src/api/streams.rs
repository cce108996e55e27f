//! Server-sent events.
//!
//! Each follower reads the log for itself, at its own pace, so a slow one holds up nobody.

use std::convert::Infallible;

use axum::response::IntoResponse;
use axum::response::Response;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use turnseal::{Address, Entry, Seq, Subscription};

use super::params;
use super::session::About;
use crate::app::App;
use crate::failure::{Code, Failure, Result};

pub(super) const RESUME_HEADER: &str = "Last-Event-ID";

pub(super) type Stream = Response;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Start {
    /// The first record, unless `Last-Event-ID` says where to go on.
    #[serde(default)]
    from: Seq,
}

struct Follower {
    events: Subscription,
    bell: watch::Receiver<()>,
    /// The last event that the client has.
    after: Option<Address>,
}

pub(super) async fn session(
    app: &App,
    about: About<Start>,
    last: Option<String>,
) -> Result<Stream> {
    let invalid = || Code::Invalid.with(format_args!("{RESUME_HEADER} is no id of this stream"));
    let after = last.map(|id| address(&id).ok_or_else(invalid)).transpose()?;
    let session = app.session(&about.session, None).await?;
    let (id, events) = (
        &session.summary().id,
        app.recorder.subscribe_to(&session, after.map_or(about.own.from, |after| after.seq)),
    );
    let follower = Follower { events, bell: app.hub.bell(id), after };
    Ok(respond(stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        Some(match follower.next().await? {
            Ok(entry) => {
                let Address { seq, index } = entry.address;
                (data(&entry).id(format!("{seq}.{index}")), Some(follower))
            }
            Err(error) => (data(&Failure::from(error)).event("failure"), None),
        })
    })))
}

/// A `reset` comes first and after any gap: the client then reads anew what it shows.
pub(super) async fn changes(app: &App, _: params::None, _: Option<String>) -> Result<Stream> {
    let reset = || Event::default().event("reset").data("{}");
    let news = stream::unfold(app.hub.changes(), move |mut news| async move {
        match news.recv().await {
            Ok(change) => Some((data(&change), news)),
            Err(RecvError::Lagged(_)) => Some((reset(), news)),
            Err(RecvError::Closed) => None,
        }
    });
    Ok(respond(stream::iter([reset()]).chain(news)))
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

fn respond(events: impl futures_util::Stream<Item = Event> + Send + 'static) -> Stream {
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new()).into_response()
}
