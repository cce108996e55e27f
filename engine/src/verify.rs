//! Checking every byte of a store, and the caches made from it.

use std::ops::RangeInclusive;

use serde::Serialize;
use turnseal_core::{Seq, SessionId};
use turnseal_log::{Audit, Damage, LogSurvey, Tables};

use crate::host::LIFECYCLE;
use crate::kv::KEYS;
use crate::model::relations::{self, Relations};
use crate::model::{Fold, Model, Overview, Shared, decode, snapshot};
use crate::parallel::parallel;
use crate::records::Records;
use crate::tracked::Tracked;
use crate::{Recorder, Result};
use turnseal_projections::{Keys, Lifecycle};

/// The result of [`Recorder::verify`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether there is no problem.
    pub ok: bool,
    /// Where the store is not what was written.
    pub problems: Vec<Problem>,
    /// Half-written last frames, which a crash explains. They were never acknowledged.
    pub torn: Vec<Problem>,
    /// Each log, in order of name.
    pub logs: Vec<LogProof>,
}

/// Something that [`Recorder::verify`] found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The session, if it can be told.
    pub session: Option<String>,
    /// The records affected, if they can be told.
    pub records: Option<RangeInclusive<Seq>>,
    /// Whether only a cache is wrong, so that deleting the index cures it.
    pub cache_only: bool,
    /// All of it in words, with the file and the byte offset where there is one.
    pub message: String,
}

/// What one log hashes to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogProof {
    /// The session, or a name that starts with `/` for the store's other logs.
    pub session: String,
    /// Its records.
    pub records: u64,
    /// How many of them a clean close has covered. After a crash, later ones could be cut unseen.
    pub confirmed: u64,
    /// The root of its Merkle tree, in hex.
    pub root: String,
    /// Whether one of its files shrank or changed after it was imported.
    pub rewritten: bool,
}

impl From<Damage> for Problem {
    fn from(damage: Damage) -> Self {
        Self {
            message: damage.to_string(),
            session: damage.log.map(|log| log.name),
            records: damage.records.map(|lost| lost.start..=lost.end.saturating_sub(1)),
            cache_only: false,
        }
    }
}

/// The verdict on a store that is too damaged to open.
impl From<Damage> for Verification {
    fn from(damage: Damage) -> Self {
        Self { problems: vec![damage.into()], ..Self::default() }
    }
}

impl Problem {
    fn in_cache(session: Option<&SessionId>, table: &str) -> Self {
        let prefix = session.map(|session| format!("{session}: ")).unwrap_or_default();
        let message = format!("{prefix}the index's `{table}` table disagrees with the log");
        Self {
            session: session.map(SessionId::to_string),
            records: None,
            cache_only: true,
            message,
        }
    }
}

struct Checked {
    proof: LogProof,
    problems: Vec<Problem>,
    model: Option<(SessionId, Overview, Shared)>,
}

impl Recorder {
    /// Checks every CRC, recomputes every log's Merkle tree, compares it with each head on record,
    /// and replays every session to check the read models. It writes nothing to the store.
    pub async fn verify(&self) -> Result<Verification> {
        let tables = self.store.tables_copy().await?;
        let mut survey = self.store.survey().await?;
        let mut verification = Verification {
            problems: survey.damage.into_iter().map(Problem::from).collect(),
            torn: survey.torn.into_iter().map(Problem::from).collect(),
            ..Verification::default()
        };
        survey.logs.sort_by_key(|log| std::cmp::Reverse(log.size));
        let (recorder, copy) = (self.clone(), tables.clone());
        let mut results = parallel(survey.logs, async move |log| recorder.check(log, &*copy).await);
        let mut models = Vec::new();
        while let Some(checked) = results.next().await? {
            let checked = checked?;
            verification.logs.push(checked.proof);
            verification.problems.extend(checked.problems);
            models.extend(checked.model);
        }
        verification.problems.extend(check_relations(&*tables, models).await?);
        verification.problems.sort_by(|a, b| a.message.cmp(&b.message));
        verification.problems.dedup();
        verification.logs.sort_by(|a, b| a.session.cmp(&b.session));
        verification.ok = verification.problems.is_empty();
        Ok(verification)
    }

    async fn check(&self, survey: LogSurvey, tables: &dyn Tables) -> Result<Checked> {
        let LogSurvey { log, size, confirmed: heads } = survey;
        let confirmed = heads.iter().map(|head| head.size).max().unwrap_or(0);
        let (mut audit, mut fold) = (Audit::new(log.clone(), heads), Fold::default());
        let (mut records, mut seqs) = (Records::new(self.store.clone(), log.clone()), 0..size);
        while let Some(stretch) = records.next(&mut seqs).await? {
            audit.check(&stretch.chunk);
            stretch.iter().for_each(|(seq, record)| fold.feed(seq, record));
        }
        let (head, unproved) = audit.finish(size);
        let mut problems: Vec<Problem> =
            records.lost.into_iter().chain(unproved).map(Problem::from).collect();
        let model = fold.finish();
        let session =
            log.name.parse::<SessionId>().ok().filter(|_| problems.is_empty() && size > 0);
        if let Some(session) = &session {
            let wrong = self.wrong_tables(session, size, &model, tables).await?;
            problems.extend(wrong.into_iter().map(|table| Problem::in_cache(Some(session), table)));
        }
        if problems.is_empty() {
            let is_wrong = match session {
                Some(_) => {
                    Tracked::<Lifecycle>::is_snapshot_wrong(
                        &log.name, LIFECYCLE, self, tables, size,
                    )
                    .await?
                }
                None => {
                    Tracked::<Keys>::is_snapshot_wrong(&log.name, KEYS, self, tables, size).await?
                }
            };
            problems.extend(is_wrong.then(|| Problem::in_cache(session.as_ref(), "projection")));
        }
        let (root, rewritten) = (head.root.to_string(), model.overview.is_rewritten());
        // A tail that has grown since the survey was hashed whole.
        let proof = LogProof { session: log.name, records: head.size, confirmed, root, rewritten };
        Ok(Checked { proof, problems, model: session.map(|id| (id, model.overview, model.shared)) })
    }

    /// The tables with a row that a query would use, and that says something else than `model`.
    async fn wrong_tables(
        &self,
        session: &SessionId,
        size: Seq,
        model: &Model,
        tables: &dyn Tables,
    ) -> Result<Vec<&'static str>> {
        let (rows, mut wrong) = (model.rows(session, size), Vec::new());
        for row in &rows {
            let cached = tables.get(row.table, &row.key).await?;
            let content = |bytes: &Option<Vec<u8>>| {
                crate::model::content(bytes.as_ref()?, |stamp| stamp == size)
            };
            if content(&cached).is_some_and(|cached| Some(cached) != content(&row.value)) {
                wrong.push(row.table);
            }
        }
        if let Some(mut fold) = snapshot(tables, session, size).await? {
            fold.catch_up(&mut self.records(session), size).await?;
            let resumed = fold.finish().rows(session, size);
            if !resumed.iter().map(|row| &row.value).eq(rows.iter().map(|row| &row.value)) {
                wrong.push("snapshot");
            }
        }
        Ok(wrong)
    }
}

async fn check_relations(
    tables: &dyn Tables,
    mut models: Vec<(SessionId, Overview, Shared)>,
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
