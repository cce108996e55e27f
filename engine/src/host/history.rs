//! Paging a session's history from its runner, else its imported transcript, else its own events.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Item, ItemStatus, Seq, Timestamp};
use turnseal_formats::Format;
use turnseal_projections::{InvalidCursor, PAGE_TURNS_MAX, Turn};

use super::external::{BoundRunner, BoundRunners, OfficialPage};
use crate::journal::now;
use crate::read::{Reader, Session, SessionStatus, View, open};
use crate::{Error, Result, boxed};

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

/// Points to the page before a given one. It is valid only for the source that gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryCursor {
    /// That source.
    pub source: HistorySource,
    /// The source's own cursor.
    pub inner: Option<String>,
    /// The time and id of the oldest turn given so far.
    before: Option<(Timestamp, String)>,
    /// The ids of turns older than `before` that the first page had room for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    listed: Vec<String>,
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
    /// The size of the session's log then. [Subscribe](crate::Recorder::subscribe) from here to miss
    /// nothing.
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

#[boxed]
pub(crate) async fn history<'a>(
    reader: &Reader,
    query: &str,
    runners: &BoundRunners<'a>,
    cursor: Option<&HistoryCursor>,
    limit: usize,
) -> Result<History> {
    let (read_at, limit) = (now(), limit.clamp(1, PAGE_TURNS_MAX));
    let session = open::session_in(reader, query, View::default()).await?;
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
        // An imported session has the runner's turns under other ids, so merging would repeat them.
        let local = if summary.sources.is_empty() {
            session.page(None, PAGE_TURNS_MAX).await?.turns
        } else {
            Vec::new()
        };
        return Ok(page(HistorySource::Official, merged_page(official, local, cursor, limit)));
    }
    let is_running = !summary.external
        && matches!(summary.status, SessionStatus::Turn(status) if status.is_running());
    let mut is_truncated = false;
    if let Some(native_id) =
        native_id.filter(|_| may_use(HistorySource::Native) && (!is_running || cursor.is_some()))
    {
        match transcript(reader, &summary.agent, native_id, runner).await? {
            Some(native) => {
                is_truncated = native.summary().damaged || native.summary().unreadable_lines > 0;
                if !is_truncated || runner.is_some_and(BoundRunner::accepts_truncated) {
                    let found = paged(&native, HistorySource::Native, cursor, limit).await?;
                    return Ok(page(HistorySource::Native, found));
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

/// The imported session of a thread. If there is none, the runner is asked to discover it first.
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
    let next = page.next.map(|next| Some(next.to_string()));
    let cursor = |inner| HistoryCursor { source, inner, before: None, listed: Vec::new() };
    Ok((page.turns, next.map(cursor)))
}

/// When a turn started, or else when it was queued.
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

/// Adds local turns to the runner's page. Of a turn that both have, only the questions that still
/// wait here are added. A question that is known here replaces the runner's copy of it.
fn merge(mut turns: Vec<Turn>, mut local: Vec<Turn>) -> Vec<Turn> {
    for turn in local.iter_mut().filter(|turn| turns.iter().any(|other| other.id == turn.id)) {
        turn.items.retain(|entry| {
            entry.item.status == ItemStatus::Pending
                && matches!(entry.item.detail, Detail::InputRequest { .. })
        });
    }
    let items = local.iter().flat_map(|turn| &turn.items);
    let asked: Vec<&str> = items.filter_map(|entry| request_id(&entry.item)).collect();
    for turn in &mut turns {
        turn.items.retain(|entry| request_id(&entry.item).is_none_or(|id| !asked.contains(&id)));
    }
    for turn in local {
        match turns.iter_mut().find(|other| other.id == turn.id) {
            Some(other) => other.items.extend(turn.items),
            None => turns.push(turn),
        }
    }
    turns.retain(|turn| !turn.items.is_empty());
    turns.sort_by_key(time);
    turns
}

/// A page of the merged turns. It keeps to `limit`, and lists no turn that an earlier call did.
fn merged_page(
    official: OfficialPage,
    local: Vec<Turn>,
    cursor: Option<&HistoryCursor>,
    limit: usize,
) -> Found {
    let start = official.turns.iter().map(time).min();
    let mut listed = cursor.map(|cursor| cursor.listed.clone()).unwrap_or_default();
    // Local turns from before the runner's page are merged with its earlier pages.
    let (mut older, mut turns): (Vec<_>, Vec<_>) = merge(official.turns, local)
        .into_iter()
        .filter(|turn| !listed.contains(&turn.id))
        .partition(|turn| official.next.is_some() && start.is_none_or(|start| time(turn) < start));
    let given = cursor.and_then(|cursor| cursor.before.clone());
    if let Some((at, id)) = &given {
        let end = turns.iter().position(|turn| turn.id == *id);
        turns.truncate(end.unwrap_or_else(|| turns.partition_point(|turn| time(turn) < *at)));
    }
    let mut page = turns.split_off(turns.len().saturating_sub(limit));
    let before = page.first().map(|turn| (time(turn), turn.id.clone())).or(given);
    // The first page also takes older local turns if it has room, as a client may read no further.
    if cursor.is_none() {
        let added = older.split_off(older.len().saturating_sub(limit - page.len()));
        listed.extend(added.iter().map(|turn| turn.id.clone()));
        page.splice(..0, added);
    }
    // Turns that did not fit come from the same page of the runner's next time.
    let inner = if turns.is_empty() {
        official.next.map(Some)
    } else {
        Some(cursor.and_then(|cursor| cursor.inner.clone()))
    };
    let source = HistorySource::Official;
    (page, inner.map(|inner| HistoryCursor { source, inner, before, listed }))
}
