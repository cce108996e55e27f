//! The sessions of a store, with their read models brought up to date.

pub(crate) mod masking;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use turnseal_core::{LogId, Seq, SessionId, Timestamp};
use turnseal_formats::FORMATS;
use turnseal_log::{Damage, LogList, Row, Tables, amendment_log};

use super::model::fold::Fold;
use super::model::relations::{Overlap, Relations};
use super::model::tables::{Part, SNAPSHOTS};
use super::model::{Model, Overview, SharedFacts, TurnIndex, hosted, masked, relations};
use super::naming::{name_sessions, qualify_relatives};
use super::running::{interrupt_abandoned, revive_turns, revive_watched};
use super::summary::{Counts, SessionSummary};
use crate::journal::{Journal, Overlay, RowBuffer, decode, key, read_rows, row};
use crate::parallel::parallel;
use crate::{Error, Result};

/// Fewer rows than this do not repay a thread.
const ROWS_PER_THREAD_MIN: usize = 8;
/// Fewer bytes of them do not repay starting the threads.
const THREADED_BYTES_MIN: usize = 128 << 10;

type Children = HashMap<SessionId, BTreeSet<(Option<Timestamp>, SessionId)>>;

type Cached = HashMap<Vec<u8>, Vec<u8>>;

/// Whole groups of logs, with their amendment logs.
pub(crate) struct Selection {
    pub(crate) logs: LogList,
    /// The counts of the whole store, if these are only some of its logs.
    pub(crate) whole: Option<Counts>,
}

/// The sessions and their overviews.
pub(crate) struct Catalog {
    pub(crate) journal: Journal,
    pub(crate) takes_prefixes: bool,
    /// Opened before any log is read, so that no row can bring redacted text back.
    pub(crate) tables: Arc<dyn Tables>,
    pub(crate) sessions: BTreeMap<SessionId, (Seq, Overview)>,
    /// Each session's log and its size.
    logs: BTreeMap<SessionId, (LogId, Seq)>,
    /// Each session's subagents with their start times, built on first use.
    children: OnceLock<Children>,
    pub(crate) damage: Vec<Damage>,

    /// The counts of the whole store, if this holds only some of its sessions.
    pub(crate) whole: Option<Counts>,
    /// The patches of each log whose parts are to be masked.
    pub(crate) overlays: HashMap<LogId, Overlay>,
    /// Whether a log is read only up to an earlier record, so that no model may be cached.
    is_rewound: bool,
}

/// How a query matches a session, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// Comes first, as a session that resumed an external one has the same native id.
    ExternalId,
    NativeId,
    Prefix,
}

impl Catalog {
    pub(crate) async fn open(journal: &Journal) -> Result<Self> {
        let tables = journal.store.tables().await?;
        let logs = journal.store.list_logs().await?;
        Self::load(journal, tables, Selection { logs, whole: None }).await
    }

    pub(crate) async fn over(journal: &Journal, selection: Selection) -> Result<Self> {
        Self::load(journal, journal.store.tables().await?, selection).await
    }

    pub(crate) async fn load(
        journal: &Journal,
        tables: Arc<dyn Tables>,
        Selection { logs: listed, whole }: Selection,
    ) -> Result<Self> {
        let others = listed.logs.iter().filter(|(log, _)| log.name.starts_with('/'));
        let others: HashSet<String> = others.map(|(log, _)| log.name.clone()).collect();
        let (logs, journal) = (name_sessions(journal, listed.logs), journal.clone());
        let (sessions, damage) = (BTreeMap::new(), listed.damage);
        let mut catalog = Self {
            journal,
            tables,
            sessions,
            logs,
            children: OnceLock::new(),
            damage,
            takes_prefixes: false,
            whole,
            overlays: HashMap::new(),
            is_rewound: false,
        };
        for ((id, (log, size)), mut overview) in
            catalog.logs.iter().zip(catalog.parts::<Overview>().await?)
        {
            overview.damaged |=
                catalog.damage.iter().any(|damage| damage.log.as_ref() == Some(log));
            if log.origin != catalog.journal.store.origin() && others.contains(&amendment_log(log))
            {
                overview.take_amendment_log(&catalog.journal.amendment_log(log).await?);
            }
            catalog.sessions.insert(id.clone(), (*size, overview));
        }
        qualify_relatives(&catalog.logs, &mut catalog.sessions);
        for (id, (size, overview)) in &mut catalog.sessions {
            let Some((log, _)) = catalog.logs.get(id) else { continue };
            let last_event = overview.updated_at();
            let statuses =
                overview.tracks.iter_mut().filter_map(|track| track.last_status.as_mut());
            let statuses = Vec::from_iter(statuses.filter(|status| status.is_running()).take(1));
            interrupt_abandoned(&catalog.journal, (log, *size), last_event, statuses).await?;
        }
        Ok(catalog)
    }

    /// Shows as running the imported sessions whose agents seem to be at work.
    pub(crate) async fn with_watched(mut self) -> Result<Self> {
        for ((log, _), (_, overview)) in self.logs.values().zip(self.sessions.values_mut()) {
            revive_watched(&self.journal, log, overview).await?;
        }
        Ok(self)
    }

    /// Makes a session's parts those of its records up to `last`. Its masks must be known already.
    #[cfg(feature = "reports")]
    pub(crate) async fn rewind(&mut self, session: &SessionId, last: Seq) -> Result<()> {
        let ((log, size), (_, latest)) =
            (self.sized_log(session)?.clone(), self.get(session)?.clone());
        let size = size.min(last.saturating_add(1));
        self.logs.insert(session.clone(), (log, size));
        self.is_rewound = true;
        let overview = self.part::<Overview>(session).await?.settled_as(latest, 0);
        self.sessions.insert(session.clone(), (size, overview));
        Ok(())
    }

    /// The session whose id or native id is `query`. Failing that, with `takes_prefixes`, the
    /// session whose id or native id starts with `query`.
    pub(crate) fn resolve(&self, query: &str) -> Result<SessionId> {
        if let Some(id) = query.parse().ok().filter(|id| self.sessions.contains_key(id)) {
            return Ok(id);
        }
        let fit = |id: &SessionId, overview: &Overview| {
            let mut names = overview.names(id);
            // A forgotten session no longer knows its native id, but its id derives from that.
            let is_derived =
                || overview.tracks.is_empty() && FORMATS.iter().any(|f| f.session_id(query) == *id);
            // Another store's session is called `ID@ORIGIN` if its id is taken here.
            let is_its_log = || self.log(id).is_ok_and(|log| log.name == query);
            if names.clone().any(|name| name == query) || is_derived() || is_its_log() {
                Some(if overview.tracks.iter().any(|s| s.facts.external == Some(true)) {
                    Fit::ExternalId
                } else {
                    Fit::NativeId
                })
            } else {
                let may_be_prefix = self.takes_prefixes && !query.is_empty();
                (may_be_prefix && names.any(|name| name.starts_with(query))).then_some(Fit::Prefix)
            }
        };
        let mut found = BTreeMap::<Fit, Vec<SessionId>>::new();
        for (id, (_, overview)) in &self.sessions {
            fit(id, overview)
                .into_iter()
                .for_each(|fit| found.entry(fit).or_default().push(id.clone()));
        }
        match found.into_values().next() {
            Some(mut matches) if matches.len() == 1 => Ok(matches.remove(0)),
            Some(matches) => Err(Error::Ambiguous { query: query.to_owned(), matches }),
            None => Err(Error::NoSuchSession(query.to_owned())),
        }
    }

    pub(crate) fn get(&self, session: &SessionId) -> Result<&(Seq, Overview)> {
        self.sessions.get(session).ok_or_else(|| Error::NoSuchSession(session.to_string()))
    }

    pub(crate) fn log(&self, session: &SessionId) -> Result<&LogId> {
        Ok(&self.sized_log(session)?.0)
    }

    pub(crate) fn sized_log(&self, session: &SessionId) -> Result<&(LogId, Seq)> {
        self.logs.get(session).ok_or_else(|| Error::NoSuchSession(session.to_string()))
    }

    /// The session with its subagents' sessions, and theirs.
    pub(crate) fn family(&self, session: &SessionId) -> Vec<SessionId> {
        let (mut family, mut next) = (vec![session.clone()], 0);
        while let Some(parent) = family.get(next) {
            let mut subagents = self.subagents(parent);
            subagents.retain(|id| !family.contains(id));
            family.extend(subagents);
            next += 1;
        }
        family
    }

    /// The sessions that this store recorded itself.
    pub(crate) fn into_own(mut self) -> BTreeMap<SessionId, (Seq, Overview)> {
        let origin = self.journal.store.origin();
        self.sessions
            .retain(|id, _| self.logs.get(id).is_some_and(|(log, _)| log.origin == origin));
        self.sessions
    }

    /// The sessions whose parent is `session`, oldest first.
    pub(crate) fn subagents(&self, session: &SessionId) -> Vec<SessionId> {
        let children = self.children.get_or_init(|| {
            let mut children = Children::new();
            for (id, (_, overview)) in &self.sessions {
                let mut facts = overview.tracks.iter().map(|track| &track.facts);
                if let Some((parent, at)) =
                    facts.find_map(|f| Some((f.parent.clone()?, f.started_at)))
                {
                    children.entry(parent).or_default().insert((at, id.clone()));
                }
            }
            children
        });
        children.get(session).into_iter().flatten().map(|(_, id)| id.clone()).collect()
    }

    /// The turns of these sessions, with abandoned ones as interrupted.
    pub(crate) async fn turns_of(&self, sessions: &[&SessionId]) -> Result<Vec<TurnIndex>> {
        let mut indexes = self.parts_of::<TurnIndex>(sessions).await?;
        for (id, index) in sessions.iter().zip(&mut indexes) {
            let (log, (size, overview)) = (self.log(id)?, self.get(id)?);
            interrupt_abandoned(
                &self.journal,
                (log, *size),
                overview.updated_at(),
                index.statuses(),
            )
            .await?;
            revive_turns(overview, index);
        }
        Ok(indexes)
    }

    pub(crate) async fn part<P: Part>(&self, session: &SessionId) -> Result<P> {
        self.parts_of(&[session]).await?.pop().ok_or(Error::Worker)
    }

    /// One part of every session's model, in the order of [`Catalog::sessions`].
    pub(crate) async fn parts<P: Part>(&self) -> Result<Vec<P>> {
        self.parts_of(&Vec::from_iter(self.logs.keys())).await
    }

    pub(crate) async fn parts_of<P: Part>(&self, sessions: &[&SessionId]) -> Result<Vec<P>> {
        self.map_parts(sessions, |_, part| part).await
    }

    /// Calls `map` with each session's index in `sessions` and its part. It runs on all cores, with
    /// few parts in memory at a time.
    pub(crate) async fn map_parts<P: Part, T: Send>(
        &self,
        sessions: &[&SessionId],
        map: impl Fn(usize, P) -> T + Sync,
    ) -> Result<Vec<T>> {
        let sized = |id: &&SessionId| self.sized_log(id).cloned();
        let (wanted, mut cached) =
            (sessions.iter().map(sized).collect::<Result<Vec<_>>>()?, Cached::new());
        let (masked, exact): (Vec<_>, Vec<_>) =
            wanted.iter().map(|(log, _)| log).partition(|log| self.overlays.contains_key(log));
        if self.whole.is_none() && exact.len() > 1 && exact.len() * 2 > self.logs.len() {
            cached.extend(self.tables.scan(P::TABLE).await?);
        } else if !exact.is_empty() {
            let keys: Vec<_> = exact.into_iter().map(key).collect();
            let values = self.tables.get_many(P::TABLE, keys.clone()).await?;
            cached.extend(
                keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))),
            );
        }
        let keys: Vec<_> = masked.into_iter().map(key).collect();
        let values = read_rows(&self.journal, &*self.tables, P::MASKED_TABLE, keys.clone()).await?;
        for (key, value) in keys.into_iter().zip(values) {
            match value {
                Some(value) => cached.insert(key, value),
                None => cached.remove(&key),
            };
        }
        self.complete(&wanted, cached, map).await
    }

    /// The relations between all sessions. They are cached until any session changes.
    pub(crate) async fn relations(&self) -> Result<Relations> {
        let overviews: Vec<_> =
            self.sessions.iter().map(|(id, (_, overview))| (id, overview)).collect();
        if self.whole.is_some() {
            return Ok(relations::relate(&overviews, &self.parts::<SharedFacts>().await?));
        }
        let stamp = relations::stamp(&overviews);
        let cached = self.tables.get(relations::TABLE, &[]).await?;
        if let Some(relations) = cached.and_then(|bytes| decode(&bytes, |found| found == stamp)) {
            return Ok(relations);
        }
        let ids = Vec::from_iter(self.logs.keys());
        let overlap =
            Overlap::new(self.map_parts(&ids, |_, part: SharedFacts| part.claims()).await?);
        let hosts = hosted::hosts(&overviews);
        let whole: HashSet<_> = hosts.keys().chain(hosts.values().flatten()).collect();
        let pare =
            |at: usize, part| if whole.contains(ids[at]) { part } else { overlap.pare(part) };
        let pared = self.map_parts(&ids, pare).await?;
        let relations = relations::relate(&overviews, &pared);
        self.tables.write(vec![row(relations::TABLE, &[], stamp, &relations)]).await?;
        Ok(relations)
    }

    /// Every session's summary, in the order of [`Catalog::sessions`].
    pub(crate) fn summaries(&self, relations: &Relations) -> Vec<SessionSummary> {
        self.sessions.iter().map(|(id, found)| self.summarise(id, found, relations)).collect()
    }

    pub(crate) fn summarise(
        &self,
        id: &SessionId,
        (size, overview): &(Seq, Overview),
        relations: &Relations,
    ) -> SessionSummary {
        let origin = self.log(id).ok().and_then(|log| self.journal.foreign_origin(log));
        let relation = relations.get(id).cloned().unwrap_or_default();
        SessionSummary { origin, ..SessionSummary::new(id, *size, overview, None, &relation) }
    }

    /// Decodes the cached rows that are current, and rebuilds the other sessions' from their logs.
    async fn complete<P: Part, T: Send>(
        &self,
        wanted: &[(LogId, Seq)],
        mut cached: Cached,
        map: impl Fn(usize, P) -> T + Sync,
    ) -> Result<Vec<T>> {
        let rows: Vec<_> =
            wanted.iter().map(|(log, _)| cached.remove(&key(log))).enumerate().collect();
        let decode = |(at, bytes): &(usize, Option<Vec<u8>>)| {
            let (log, size) = &wanted[*at];
            let current = self.overlays.get(log).map_or(*size, |masks| masked::stamp(*size, masks));
            Some(map(*at, decode(bytes.as_ref()?, |stamp| stamp == current)?))
        };
        let bytes: usize = rows.iter().flat_map(|(_, row)| row).map(Vec::len).sum();
        let mut parts: Vec<_> = match bytes < THREADED_BYTES_MIN {
            true => rows.iter().map(decode).collect(),
            false => rows.par_iter().with_min_len(ROWS_PER_THREAD_MIN).map(decode).collect(),
        };
        let mut stale = Vec::new();
        for ((log, size), (position, bytes)) in wanted.iter().zip(rows) {
            stale.extend(
                parts[position].is_none().then(|| (position, log.clone(), *size, bytes.is_some())),
            );
        }
        if stale.is_empty() {
            return Ok(parts.into_iter().flatten().collect());
        }
        stale.sort_by_key(|(_, _, size, _)| std::cmp::Reverse(*size));
        let (journal, tables) = (self.journal.clone(), self.tables.clone());
        let overlays = self.overlays.clone();
        let mut results = parallel(stale, async move |(position, log, size, has_grown)| {
            let (model, rows) = match overlays.get(&log) {
                Some(overlay) => masked::fold_masked(&journal, &log, size, overlay).await?,
                None => refold(&journal, &*tables, &log, size, has_grown).await?,
            };
            Ok::<_, Error>((position, P::of(model), rows))
        });
        let mut rows = RowBuffer::default();
        while let Some(result) = results.next().await? {
            let (position, part, new_rows) = result?;
            parts[position] = Some(map(position, part));
            if !self.is_rewound
                && let Some(full) = rows.push(new_rows)
            {
                self.tables.write(full).await?;
            }
        }
        self.tables.write(rows.take()).await?;
        Ok(parts.into_iter().flatten().collect())
    }
}

/// The snapshot of a log at or before `size` records.
pub(crate) async fn snapshot(tables: &dyn Tables, log: &LogId, size: Seq) -> Result<Option<Fold>> {
    let bytes = tables.get(SNAPSHOTS, &key(log)).await?;
    Ok(bytes.and_then(|bytes| decode(&bytes, |stamp| stamp <= size)))
}

/// Folds a log, from its snapshot if it has one. Returns the model, and the rows to cache.
async fn refold(
    journal: &Journal,
    tables: &dyn Tables,
    log: &LogId,
    size: Seq,
    has_grown: bool,
) -> Result<(Model, Vec<Row>)> {
    let mut fold = snapshot(tables, log, size).await?.unwrap_or_default();
    fold.catch_up(&mut journal.records_of(log), size).await?;
    let snapshot = has_grown.then(|| row(SNAPSHOTS, &key(log), size, &fold));
    let model = fold.finish();
    let rows = snapshot.into_iter().chain(model.rows(log, size));
    let rows = rows.filter(|_| !model.overview.damaged).collect();
    Ok((model, rows))
}
