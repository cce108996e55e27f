//! The sessions of a store, with their read models brought up to date.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use turnseal_core::{Seq, SessionId};
use turnseal_log::{Damage, Row, Tables};
use turnseal_projections::TurnStatus;

use super::relations::{self, Relation, Relations};
use super::{Fold, Model, Overview, Part, Shared, decode, row};
use crate::parallel::parallel;
use crate::{Error, Recorder, Result, SessionSummary};

/// Snapshots of folds, kept only for logs that have been seen to grow.
const SNAPSHOTS: &str = "snapshot";

/// It holds the store's tables, for which other processes may be waiting.
pub(crate) struct Catalog {
    recorder: Recorder,
    tables: Arc<dyn Tables>,
    pub(crate) sessions: BTreeMap<SessionId, (Seq, Overview)>,
    pub(crate) damage: Vec<Damage>,
    /// The sessions with an open turn and no live writer.
    pub(crate) deserted: Vec<SessionId>,
}

/// How a query names a session, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Id,
    /// A session that has taken over an external one has the same native id.
    ExternalId,
    NativeId,
    Prefix,
}

impl Catalog {
    pub(crate) async fn open(recorder: &Recorder) -> Result<Self> {
        let tables = recorder.store.tables().await?;
        let listed = recorder.store.catalogue().await?;
        let (recorder, sessions) = (recorder.clone(), BTreeMap::new());
        let mut catalog =
            Self { recorder, tables, sessions, damage: listed.damage, deserted: Vec::new() };
        let session =
            |(log, size): (turnseal_core::LogId, Seq)| Some((log.name.parse().ok()?, size));
        let sizes: Vec<(SessionId, Seq)> = listed.logs.into_iter().filter_map(session).collect();
        let overviews = catalog.load_all::<Overview>(&sizes).await?;
        catalog.sessions =
            sizes.into_iter().zip(overviews).map(|((id, size), o)| (id, (size, o))).collect();
        for log in catalog.damage.iter().filter_map(|damage| damage.log.as_ref()) {
            let known = log.name.parse().ok().and_then(|id| catalog.sessions.get_mut(&id));
            known.into_iter().for_each(|(_, overview)| overview.damaged = true);
        }
        for (id, (size, overview)) in &mut catalog.sessions {
            if let Some(status) = overview.open_status()
                && catalog.recorder.is_deserted(id, *size).await?
            {
                *status = TurnStatus::Interrupted;
                catalog.deserted.push(id.clone());
            }
        }
        Ok(catalog)
    }

    /// The session whose id or native id is `query`, or else the one where either begins so.
    pub(crate) fn resolve(&self, query: &str) -> Result<SessionId> {
        let fit = |id: &SessionId, overview: &Overview| {
            let native = overview.strands.iter().filter_map(|s| s.facts.native_id.as_deref());
            let names = native.flat_map(|name| [name, name.trim_start_matches("agent-")]);
            let mut names = names.chain([id.as_str()]);
            if id.as_str() == query {
                Some(Fit::Id)
            } else if names.clone().any(|name| name == query) {
                Some(if overview.strands.iter().any(|s| s.facts.external == Some(true)) {
                    Fit::ExternalId
                } else {
                    Fit::NativeId
                })
            } else {
                names
                    .any(|name| !query.is_empty() && name.starts_with(query))
                    .then_some(Fit::Prefix)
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

    /// The size of a session's log, and its overview.
    pub(crate) fn get(&self, session: &SessionId) -> Result<&(Seq, Overview)> {
        self.sessions.get(session).ok_or_else(|| Error::NoSuchSession(session.to_string()))
    }

    /// The sessions whose parent is `session`, oldest first.
    pub(crate) fn subagents(&self, session: &SessionId) -> Vec<SessionId> {
        let started = |(id, (_, overview)): (&SessionId, &(Seq, Overview))| {
            let mut facts = overview.strands.iter().map(|strand| &strand.facts);
            Some((
                facts.find(|facts| facts.parent.as_ref() == Some(session))?.started_at,
                id.clone(),
            ))
        };
        let sorted: std::collections::BTreeSet<_> =
            self.sessions.iter().filter_map(started).collect();
        sorted.into_iter().map(|(_, id)| id).collect()
    }

    /// One part of one session's model.
    pub(crate) async fn part<P: Part>(&self, session: &SessionId) -> Result<P> {
        let key = session.as_str().as_bytes();
        let cached = self.tables.get(P::TABLE, key).await?.map(|value| (key.to_vec(), value));
        let wanted = [(session.clone(), self.get(session)?.0)];
        self.complete(&wanted, cached.into_iter().collect()).await?.pop().ok_or(Error::Worker)
    }

    /// One part of every session's model, in the order of [`Catalog::sessions`].
    pub(crate) async fn parts<P: Part>(&self) -> Result<Vec<P>> {
        let sizes: Vec<_> =
            self.sessions.iter().map(|(id, (size, _))| (id.clone(), *size)).collect();
        self.load_all(&sizes).await
    }

    /// What each session owes to others. It is worked out anew when any of them has changed.
    pub(crate) async fn relations(&self) -> Result<Relations> {
        let overviews: Vec<_> =
            self.sessions.iter().map(|(id, (_, overview))| (id, overview)).collect();
        let stamp = relations::stamp(&overviews);
        let cached = self.tables.get(relations::TABLE, &[]).await?;
        if let Some(relations) = cached.and_then(|bytes| decode(&bytes, |found| found == stamp)) {
            return Ok(relations);
        }
        let relations = relations::relate(&overviews, &self.parts::<Shared>().await?);
        self.tables.write(vec![row(relations::TABLE, &[], stamp, &relations)]).await?;
        Ok(relations)
    }

    /// Every session's summary, in the order of [`Catalog::sessions`].
    pub(crate) fn summaries(&self, relations: &Relations) -> Vec<SessionSummary> {
        let summary = |(id, (size, overview)): (&SessionId, &(Seq, Overview))| {
            SessionSummary::new(
                id,
                *size,
                overview,
                None,
                relations.get(id).unwrap_or(&Relation::default()),
            )
        };
        self.sessions.iter().map(summary).collect()
    }

    async fn load_all<P: Part>(&self, wanted: &[(SessionId, Seq)]) -> Result<Vec<P>> {
        self.complete(wanted, self.tables.scan(P::TABLE).await?.into_iter().collect()).await
    }

    /// Decodes the rows that are current, and folds the other sessions' logs.
    async fn complete<P: Part>(
        &self,
        wanted: &[(SessionId, Seq)],
        mut cached: HashMap<Vec<u8>, Vec<u8>>,
    ) -> Result<Vec<P>> {
        let (mut parts, mut stale) = (Vec::new(), Vec::new());
        for (position, (session, size)) in wanted.iter().enumerate() {
            let bytes = cached.remove(session.as_str().as_bytes());
            let part = bytes.as_ref().and_then(|bytes| decode::<P>(bytes, |stamp| stamp == *size));
            if part.is_none() {
                stale.push((position, session.clone(), *size, bytes.is_some()));
            }
            parts.push(part);
        }
        stale.sort_by_key(|(_, _, size, _)| std::cmp::Reverse(*size));
        let (recorder, tables) = (self.recorder.clone(), self.tables.clone());
        let mut results = parallel(stale, async move |(position, session, size, has_grown)| {
            let (model, rows) = refold(&recorder, &*tables, &session, size, has_grown).await?;
            Ok::<_, Error>((position, P::of(model), rows))
        });
        let mut rows = RowBuffer::default();
        while let Some(result) = results.next().await? {
            let (position, part, new_rows) = result?;
            parts[position] = Some(part);
            rows.push(new_rows, &self.recorder).await?;
        }
        rows.flush(&self.recorder).await?;
        Ok(parts.into_iter().flatten().collect())
    }
}

/// The snapshot of a log at or before `size` records.
pub(crate) async fn snapshot(
    tables: &dyn Tables,
    session: &SessionId,
    size: Seq,
) -> Result<Option<Fold>> {
    let bytes = tables.get(SNAPSHOTS, session.as_str().as_bytes()).await?;
    Ok(bytes.and_then(|bytes| decode(&bytes, |stamp| stamp <= size)))
}

/// A session's model, and the rows to cache.
async fn refold(
    recorder: &Recorder,
    tables: &dyn Tables,
    session: &SessionId,
    size: Seq,
    has_grown: bool,
) -> Result<(Model, Vec<Row>)> {
    let mut fold = snapshot(tables, session, size).await?.unwrap_or_default();
    fold.catch_up(&mut recorder.records(session), size).await?;
    let snapshot = has_grown.then(|| row(SNAPSHOTS, session.as_str().as_bytes(), size, &fold));
    let model = fold.finish();
    let rows = snapshot.into_iter().chain(model.rows(session, size));
    let rows = rows.filter(|_| !model.overview.damaged).collect();
    Ok((model, rows))
}

/// Gathers rows, so that the tables are neither opened for each nor handed all at once.
#[derive(Default)]
pub(crate) struct RowBuffer {
    rows: Vec<Row>,
    bytes: usize,
}

impl RowBuffer {
    const BYTES_MAX: usize = 8 << 20;

    pub(crate) async fn push(&mut self, rows: Vec<Row>, recorder: &Recorder) -> Result<()> {
        self.bytes += rows.iter().flat_map(|row| &row.value).map(Vec::len).sum::<usize>();
        self.rows.extend(rows);
        if self.bytes > Self::BYTES_MAX { self.flush(recorder).await } else { Ok(()) }
    }

    pub(crate) async fn flush(&mut self, recorder: &Recorder) -> Result<()> {
        let Self { rows, .. } = std::mem::take(self);
        if !rows.is_empty() {
            recorder.store.tables().await?.write(rows).await?;
        }
        Ok(())
    }
}
