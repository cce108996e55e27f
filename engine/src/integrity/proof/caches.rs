//! Checking the read models in the tables against the logs.

use std::sync::Arc;

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::{LogSurvey, Tables};
use turnseal_projections::Lifecycle;

use super::report::Problem;
use crate::Result;
use crate::integrity::amendments;
use crate::journal::{Journal, KEYS, KeyIndex, LIFECYCLE, Projector, cache, decode};
use crate::read::{
    Model, OUTLINE, Overview, PagedOutline, Relations, SharedFacts, local_index, masked, relations,
    snapshot,
};

/// Compares the cached rows of a sound log of `size` records with its freshly folded `model`.
/// Without one, the rows of that model are known to be right.
pub(crate) async fn check_caches(
    journal: &Journal,
    log: &LogId,
    size: Seq,
    model: Option<&Model>,
    tables: &dyn Tables,
) -> Result<Vec<Problem>> {
    let (name, is_session) = (&log.name, log.name.parse::<SessionId>().is_ok());
    let mut wrong = match model.filter(|_| is_session) {
        Some(model) => wrong_tables(journal, log, size, model, tables).await?,
        None => Vec::new(),
    };
    let is_own = log.origin == journal.store.origin();
    if is_own && is_session {
        let is_wrong =
            Projector::<Lifecycle>::is_snapshot_wrong(name, LIFECYCLE, journal, tables, size);
        wrong.extend(is_wrong.await?.then_some("projection"));
        wrong.extend(PagedOutline::is_wrong(journal, log, tables, size).await?.then_some(OUTLINE));
    } else if is_own {
        wrong.extend(KeyIndex::is_wrong(journal, log, tables, size).await?.then_some(KEYS));
        let places = amendments::are_places_wrong(journal, log, tables, size);
        wrong.extend(places.await?.then_some(amendments::PLACES));
    }
    Ok(wrong.into_iter().map(|table| Problem::in_cache(Some(name), table)).collect())
}

/// The tables whose current row differs from `model`.
async fn wrong_tables(
    journal: &Journal,
    log: &LogId,
    size: Seq,
    model: &Model,
    tables: &dyn Tables,
) -> Result<Vec<&'static str>> {
    let (rows, mut wrong) = (model.rows(log, size), Vec::new());
    for row in &rows {
        let cached = tables.get(row.table, &row.key).await?;
        let content =
            |bytes: &Option<Vec<u8>>| cache::content(bytes.as_ref()?, |stamp| stamp == size);
        if content(&cached).is_some_and(|cached| Some(cached) != content(&row.value)) {
            wrong.push(row.table);
        }
    }
    wrong.extend(masked::wrong_masked_tables(journal, log, size, tables).await?);
    if let Some(mut fold) = snapshot(tables, log, size).await? {
        fold.catch_up(&mut journal.records_of(log), size).await?;
        let resumed = fold.finish().rows(log, size);
        if !resumed.iter().map(|row| &row.value).eq(rows.iter().map(|row| &row.value)) {
            wrong.push("snapshot");
        }
    }
    Ok(wrong)
}

pub(crate) async fn check_index(
    journal: &Journal,
    tables: &Arc<dyn Tables>,
    logs: &[LogSurvey],
) -> Result<Option<Problem>> {
    let is_wrong = Box::pin(local_index::is_wrong(journal, tables, logs)).await?;
    Ok(is_wrong.then(|| Problem::in_cache(None, local_index::TABLE)))
}

pub(crate) async fn check_relations(
    tables: &dyn Tables,
    mut models: Vec<(SessionId, Overview, SharedFacts)>,
) -> Result<Option<Problem>> {
    models.sort_by(|a, b| a.0.cmp(&b.0));
    let (sessions, shared): (Vec<_>, Vec<_>) =
        models.into_iter().map(|(id, o, shared)| ((id, o), shared)).unzip();
    let sessions: Vec<_> = sessions.iter().map(|(id, overview)| (id, overview)).collect();
    let stamp = relations::stamp(&sessions);
    let cached = tables.get(relations::TABLE, &[]).await?;
    let cached: Option<Relations> = cached.and_then(|bytes| decode(&bytes, |found| found == stamp));
    let is_wrong = cached.is_some_and(|cached| cached != relations::relate(&sessions, &shared));
    Ok(is_wrong.then(|| Problem::in_cache(None, relations::TABLE)))
}
