//! A session's history, from the best of three sources.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Item, ItemStatus, Seq, Timestamp};
use turnseal_formats::Format;
use turnseal_projections::{InvalidCursor, PAGE_TURNS_MAX, Turn};

use super::external::{BoundRunner, BoundRunners, OfficialPage};
use crate::journal::logs::now;
use crate::read::model::View;
use crate::read::reader::Reader;
use crate::read::session::{Session, open};
use crate::read::summary::SessionStatus;
use crate::{Error, Result};

/// Where a page of history comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistorySource {
    /// The runner's own interface, merged with what only this store knows.
    Official,
    /// The agent's imported transcript.
    Native,
    /// The events appended to the session.
    Runtime,
}

/// Marks the page before a given one. It holds only for the source that gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryCursor {
    /// That source.
    pub source: HistorySource,
    /// The source's own cursor.
    pub inner: Option<String>,
    /// The time and id of the oldest turn given so far.
    before: Option<(Timestamp, String)>,
}

/// A page of a session's history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct History {
    /// Where it comes from.
    pub source: HistorySource,
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The cursor of the page before.
    pub next: Option<HistoryCursor>,
    /// When reading began.
    pub read_at: Timestamp,
    /// The size of the session's log then: [subscribe](Recorder::subscribe) from here to miss nothing.
    pub snapshot: Seq,
}

impl History {
    /// The latest start or end of a turn or an item on the page.
    pub fn latest_visible_at(&self) -> Option<Timestamp> {
        let items = self
            .turns
            .iter()
            .flat_map(|turn| &turn.items)
            .flat_map(|item| [Some(item.started_at), item.completed_at]);
        self.turns
            .iter()
            .flat_map(|turn| [turn.started_at, turn.ended_at])
            .chain(items)
            .max()
            .flatten()
    }
}

pub(crate) async fn history(
    reader: &Reader,
    query: &str,
    runners: &BoundRunners<'_>,
    cursor: Option<&HistoryCursor>,
    limit: usize,
) -> Result<History> {
    let (read_at, session, limit) = (
        now(),
        open::session_in(reader, query, View::default()).await?,
        limit.clamp(1, PAGE_TURNS_MAX),
    );
    let summary = session.summary();
    let page =
        |source, (turns, next)| History { source, turns, next, read_at, snapshot: summary.records };
    let may_use = |source| cursor.is_none_or(|cursor| cursor.source == source);
    let (runner, native_id) =
        (runners.get(&*summary.agent).map(|runner| &**runner), summary.native_id.as_deref());

    if let Some((runner, native_id)) =
        runner.zip(native_id).filter(|_| may_use(HistorySource::Official))
        && let Some(official) = runner
            .history(native_id, cursor.and_then(|cursor| cursor.inner.as_deref()), limit)
            .await
    {
        // An imported session's turns are the runner's own again, under other ids.
        let local = if summary.sources.is_empty() {
            session.page(None, PAGE_TURNS_MAX).await?.turns
        } else {
            Vec::new()
        };
        return Ok(page(HistorySource::Official, merge(official, local, cursor, limit)));
    }
    let is_running = !summary.external
        && matches!(
            summary.status,
            SessionStatus::Turn(status) if status.is_running()
        );
    let mut is_truncated = false;
    if let Some(native_id) =
        native_id.filter(|_| may_use(HistorySource::Native) && (!is_running || cursor.is_some()))
    {
        match transcript(reader, &summary.agent, native_id, runner).await? {
            Some(native) => {
                is_truncated = native.summary().damaged || native.summary().unreadable_lines > 0;
                if !is_truncated || runner.is_some_and(BoundRunner::accepts_truncated) {
                    return Ok(page(
                        HistorySource::Native,
                        paged(&native, HistorySource::Native, cursor, limit).await?,
                    ));
                }
            }
            None if summary.external => {
                return Err(Error::TranscriptUnavailable(summary.id.clone()));
            }
            None => {}
        }
    }
    match paged(&session, HistorySource::Runtime, cursor, limit).await? {
        (turns, _) if is_truncated && turns.is_empty() => {
            Err(Error::TranscriptIncomplete(summary.id.clone()))
        }
        found => Ok(page(HistorySource::Runtime, found)),
    }
}

/// The imported session of a thread, looking once more after the runner has discovered what it can.
async fn transcript(
    reader: &Reader,
    agent: &str,
    native_id: &str,
    runner: Option<&dyn BoundRunner>,
) -> Result<Option<Session>> {
    let Some(id) = Format::of(agent).map(|format| format.session_id(native_id)) else {
        return Ok(None);
    };
    if let Some(runner) = runner
        && reader.journal.size(id.as_str()).await? == 0
    {
        runner.discover().await;
    }
    if reader.journal.size(id.as_str()).await? == 0 {
        Ok(None)
    } else {
        open::session_in(reader, id.as_str(), View::default()).await.map(Some)
    }
}

type Found = (Vec<Turn>, Option<HistoryCursor>);

async fn paged(
    session: &Session,
    source: HistorySource,
    cursor: Option<&HistoryCursor>,
    limit: usize,
) -> Result<Found> {
    let own = |cursor: &HistoryCursor| {
        cursor.inner.as_deref().filter(|_| cursor.source == source).ok_or(InvalidCursor)?.parse()
    };
    let page = session.page(cursor.map(own).transpose()?, limit).await?;
    Ok((
        page.turns,
        page.next.map(|next| HistoryCursor { source, inner: Some(next.to_string()), before: None }),
    ))
}

/// A queued turn stands where it was queued.
fn time(turn: &Turn) -> Timestamp {
    turn.started_at.or(turn.items.first().map(|item| item.started_at)).unwrap_or_default()
}

fn request_id(item: &Item) -> Option<&str> {
    item.input
        .as_ref()
        .filter(|_| matches!(item.detail, Detail::InputRequest { .. }))?
        .get("requestId")?
        .as_str()
}

/// The runner's page, with the local turns of the same stretch of time and the questions that still
/// wait here. Each turn is listed once, on one page, and a page keeps to its limit.
fn merge(
    official: OfficialPage,
    local: Vec<Turn>,
    cursor: Option<&HistoryCursor>,
    limit: usize,
) -> Found {
    let (mut turns, mut kept) = (official.turns, Vec::new());
    let start = turns.iter().map(time).min().filter(|_| official.next.is_some());
    for mut turn in local {
        if turns.iter().any(|other| other.id == turn.id) {
            turn.items.retain(|entry| {
                entry.item.status == ItemStatus::Pending
                    && matches!(entry.item.detail, Detail::InputRequest { .. })
            });
        } else if start.is_some_and(|start| time(&turn) < start) {
            continue;
        }
        kept.push(turn);
    }
    let asked: Vec<&str> = kept
        .iter()
        .flat_map(|turn| &turn.items)
        .filter_map(|entry| request_id(&entry.item))
        .collect();
    turns.iter_mut().for_each(|turn| {
        turn.items.retain(|entry| request_id(&entry.item).is_none_or(|id| !asked.contains(&id)))
    });
    for turn in kept {
        match turns.iter_mut().find(|other| other.id == turn.id) {
            Some(other) => other.items.extend(turn.items),
            None => turns.push(turn),
        }
    }
    turns.retain(|turn| !turn.items.is_empty());
    turns.sort_by_key(time);
    let given = cursor.and_then(|cursor| cursor.before.clone());
    if let Some((at, id)) = &given {
        let end = turns.iter().position(|turn| turn.id == *id);
        turns.truncate(end.unwrap_or_else(|| turns.partition_point(|turn| time(turn) < *at)));
    }
    let page = turns.split_off(turns.len().saturating_sub(limit));
    // What did not fit comes from the same official page next time.
    let inner = if turns.is_empty() {
        official.next.map(Some)
    } else {
        Some(cursor.and_then(|cursor| cursor.inner.clone()))
    };
    let before = page.first().map(|turn| (time(turn), turn.id.clone())).or(given);
    (page, inner.map(|inner| HistoryCursor { source: HistorySource::Official, inner, before }))
}
