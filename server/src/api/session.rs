//! The routes that read one session.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::environment::{Environment, EnvironmentState};
use turnseal::read::{PAGE_TURNS_DEFAULT, TrackEntry};
use turnseal::{Cursor, Seq, Session, SessionSummary, Turn, View};

use super::params::{Nothing, Params};
use crate::app::App;
use crate::failure::{Code, Result};
use crate::view::{self, Outline, RawRecord, ShownItem, ShownTurn, Timeline};

const EVENTS_DEFAULT: usize = 1000;
const SCENES_DEFAULT: usize = 8;

/// A question about one session, with the parameters of `T`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct About<T = Nothing> {
    /// Its whole id or native id.
    pub(super) session: String,
    #[serde(flatten)]
    pub(super) own: T,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Moment {
    /// The session as it stood after this record.
    at: Option<Seq>,
    /// Of a file that was rewritten, the version to read, from 1.
    generation: Option<u32>,
}

impl Moment {
    pub(super) fn view(&self) -> View {
        let mut view = View::default();
        (view.at, view.generation) = (self.at, self.generation);
        view
    }

    async fn open(&self, app: &App, session: &str) -> Result<Arc<Session>> {
        match self.at {
            None => app.session(session, self.generation).await,
            Some(_) => Ok(app.recorder.session_in(session, self.view()).await?.into()),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Version {
    /// Of a file that was rewritten, the version to read, from 1.
    generation: Option<u32>,
}

pub(super) async fn outline(
    app: App,
    Params(About { session, own }): Params<About<Version>>,
) -> Result<Outline> {
    let session = app.reopen(&session, own.generation).await?;
    let origins = view::origins_of(&app.recorder, std::slice::from_ref(session.summary())).await?;
    Ok(Outline::new(&session, own.generation, &origins))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Turns {
    /// The most turns to give, by default 30. They are the last ones.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    /// The `next_cursor` of the page after this one.
    cursor: Option<String>,
    #[serde(flatten)]
    moment: Moment,
}

/// Consecutive turns, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct TurnPage {
    summary: SessionSummary,
    turns: Vec<Turn>,
    /// The cursor of the page before, if there is one.
    next_cursor: Option<String>,
    /// Whether records of these turns are lost.
    damaged: bool,
}

pub(super) async fn turns(
    app: App,
    Params(About { session, own }): Params<About<Turns>>,
) -> Result<TurnPage> {
    let cursor = own.cursor.map(|text| text.parse::<Cursor>()).transpose();
    let (cursor, session) =
        (cursor.map_err(turnseal::Error::from)?, own.moment.open(&app, &session).await?);
    let page = session.page(cursor, own.limit.unwrap_or(PAGE_TURNS_DEFAULT)).await?;
    Ok(TurnPage {
        summary: session.summary().clone(),
        turns: page.turns,
        next_cursor: page.next.map(|cursor| cursor.to_string()),
        damaged: !page.lost.is_empty(),
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Events {
    /// The first record.
    #[serde(default)]
    from: Seq,
    /// How many records to read, by default 1,000.
    #[schemars(range(min = 1, max = 100_000))]
    limit: Option<usize>,
}

/// The events of consecutive records, of every file and version.
#[derive(Serialize, JsonSchema)]
pub(super) struct EventPage {
    rows: Vec<TrackEntry>,
    /// The record after these, if there is one.
    next: Option<Seq>,
    /// Whether records of the session are lost.
    damaged: bool,
}

pub(super) async fn events(
    app: App,
    Params(About { session, own }): Params<About<Events>>,
) -> Result<EventPage> {
    let end = own.from.saturating_add(own.limit.unwrap_or(EVENTS_DEFAULT) as Seq);
    let found = app.recorder.events(&session, own.from..end).await?;
    let next = Some(end).filter(|next| *next < found.records);
    Ok(EventPage { rows: found.events, next, damaged: found.damaged })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Record {
    /// The record's sequence number.
    seq: Seq,
}

pub(super) async fn record(
    app: App,
    Params(About { session, own }): Params<About<Record>>,
) -> Result<RawRecord> {
    let (session, mut found) = (app.session(&session, None).await?, None);
    session.each_record([own.seq], |seq, record| found = Some(RawRecord::new(seq, record))).await?;
    found.ok_or_else(|| Code::NotFound.with(format_args!("record {} is not in the log", own.seq)))
}

/// A session's checkouts.
#[derive(Serialize, JsonSchema)]
pub(super) struct Checkouts {
    environment: Option<Environment>,
}

pub(super) async fn environment(
    app: App,
    Params(about): Params<About<Moment>>,
) -> Result<Checkouts> {
    let state: EnvironmentState = about.own.open(&app, &about.session).await?.fold().await?;
    Ok(Checkouts { environment: state.environment().cloned() })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scenes {
    /// The first turn's place in the outline, from 0.
    #[serde(default)]
    from: usize,
    /// The most turns to give, by default 8.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    #[serde(flatten)]
    version: Version,
}

pub(super) async fn scenes(
    app: App,
    Params(About { session, own }): Params<About<Scenes>>,
) -> Result<Vec<ShownTurn>> {
    let places = own.from..own.from.saturating_add(own.limit.unwrap_or(SCENES_DEFAULT));
    Ok(view::shown_turns(&*app.session(&session, own.version.generation).await?, places, true)
        .await?)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Item {
    /// The turn's place in the outline, from 0.
    turn: usize,
    /// The item's place in that turn, from 0.
    item: usize,
    #[serde(flatten)]
    version: Version,
}

pub(super) async fn item(
    app: App,
    Params(About { session, own }): Params<About<Item>>,
) -> Result<ShownItem> {
    let (session, places) = (
        app.session(&session, own.version.generation).await?,
        own.turn..own.turn.saturating_add(1),
    );
    let mut items =
        view::shown_turns(&session, places, false).await?.into_iter().flat_map(|turn| turn.items);
    items.nth(own.item).ok_or_else(|| Code::NotFound.with("the session has no such item"))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Since {
    /// The place in the outline of the first turn that is wanted, from 0.
    #[serde(default)]
    from: usize,
    #[serde(flatten)]
    version: Version,
}

pub(super) async fn timeline(app: App, Params(about): Params<About<Since>>) -> Result<Timeline> {
    let session = app.session(&about.session, about.own.version.generation).await?;
    Ok(Timeline::read(&app.recorder, &session, &app.settings.prices, about.own.from).await?)
}
