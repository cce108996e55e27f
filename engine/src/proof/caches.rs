//! Checking the read models in the tables against the logs.

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::Tables;
use turnseal_projections::{Keys, Lifecycle};

use super::Problem;
use crate::host::LIFECYCLE;
use crate::kv::KEYS;
use crate::model::relations::{self, Relations};
use crate::model::{Model, Overview, SharedFacts, decode, snapshot};
use crate::tracked::Projector;
use crate::{Recorder, Result};

impl Recorder {
    /// What the tables say about a sound log of `size` records that its `model` does not.
    pub(super) async fn check_caches(
        &self,
        log: &LogId,
        size: Seq,
        model: &Model,
        tables: &dyn Tables,
    ) -> Result<Vec<Problem>> {
        let (name, is_session) = (&log.name, log.name.parse::<SessionId>().is_ok());
        let mut wrong = if is_session {
            self.wrong_tables(log, size, model, tables).await?
        } else {
            Vec::new()
        };
        let is_wrong = match (log.origin == self.store.origin(), is_session) {
            (false, _) => false,
            (_, true) => {
                Projector::<Lifecycle>::is_snapshot_wrong(name, LIFECYCLE, self, tables, size)
                    .await?
            }
            (_, false) => {
                Projector::<Keys>::is_snapshot_wrong(name, KEYS, self, tables, size).await?
            }
        };
        wrong.extend(is_wrong.then_some("projection"));
        Ok(wrong.into_iter().map(|table| Problem::in_cache(Some(name), table)).collect())
    }

    /// The tables with a row that a query would use, and that says something else than `model`.
    async fn wrong_tables(
        &self,
        log: &LogId,
        size: Seq,
        model: &Model,
        tables: &dyn Tables,
    ) -> Result<Vec<&'static str>> {
        let (rows, mut wrong) = (model.rows(log, size), Vec::new());
        for row in &rows {
            let cached = tables.get(row.table, &row.key).await?;
            let content = |bytes: &Option<Vec<u8>>| {
                crate::model::content(bytes.as_ref()?, |stamp| stamp == size)
            };
            if content(&cached).is_some_and(|cached| Some(cached) != content(&row.value)) {
                wrong.push(row.table);
            }
        }
        wrong.extend(self.wrong_masked_tables(log, size, tables).await?);
        if let Some(mut fold) = snapshot(tables, log, size).await? {
            fold.catch_up(&mut self.records_of(log), size).await?;
            let resumed = fold.finish().rows(log, size);
            if !resumed.iter().map(|row| &row.value).eq(rows.iter().map(|row| &row.value)) {
                wrong.push("snapshot");
            }
        }
        Ok(wrong)
    }
}

pub(super) async fn check_relations(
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
