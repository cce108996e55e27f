//! Checking every byte of a store, alone or against a checkpoint.

use std::collections::HashMap;
use std::sync::Arc;

use turnseal_core::{Amendment, Fate, LogId, Seq, SessionId};
use turnseal_log::{Audit, Checkpoint, Head, LogSurvey, Nature, Tables, VerifyingKey};

use super::OriginProof;
use super::caches::check_relations;
use super::{CheckpointProof, KeySource, LogProof, Problem, Verification};
use crate::model::{Amended, Fold, Overview, Shared, name_sessions};
use crate::parallel::parallel;
use crate::{Recorder, Result};

/// How often a log is read that is being redacted meanwhile.
const READS_MAX: usize = 3;

struct Checked {
    log: LogId,
    proof: LogProof,
    problems: Vec<Problem>,
    model: Option<(Overview, Shared)>,
}

impl Recorder {
    /// Checks every CRC, recomputes every log's Merkle tree, compares it with each head in the
    /// ledger, and replays every session to check the read models. It writes nothing to the store.
    ///
    /// Whoever rewrites the logs and the ledger together passes this; see [`Recorder::verify_against`].
    pub async fn verify(&self) -> Result<Verification> {
        Ok(self.check_store(None, None).await?.concluded())
    }

    /// Like [`Recorder::verify`], for the logs of these sessions alone. An id that names no session
    /// gets no entry.
    pub async fn verify_sessions(&self, sessions: &[SessionId]) -> Result<Verification> {
        Ok(self.check_store(None, Some(sessions)).await?.concluded())
    }

    /// Like [`Recorder::verify`], and proves that the store extends the one that `checkpoint`
    /// describes: every record there is here, unchanged or accounted for as redacted or forgotten.
    ///
    /// Without `key`, the signature is checked with the one in this recorder's folder of keys, if any.
    pub async fn verify_against(
        &self,
        checkpoint: &Checkpoint,
        key: Option<&VerifyingKey>,
    ) -> Result<Verification> {
        let (key, source) = match (key, self.store.signing_key(), &self.keys) {
            (Some(key), ..) => (Some(key.clone()), KeySource::Given),
            (None, Some(own), _) => (Some(own.verifying_key()), KeySource::Store),
            (None, None, Some(keys)) => {
                (keys.verifying_key(checkpoint.origin())?, KeySource::Local)
            }
            (None, None, None) => (None, KeySource::None),
        };
        let mut verification = self.check_store(Some(checkpoint), None).await?;
        let forged = key.as_ref().and_then(|key| checkpoint.verify(key).err());
        verification.problems.extend(forged.map(|damage| Problem::from(*damage)));
        let source = if key.is_some() { source } else { KeySource::None };
        verification.checkpoint = Some(CheckpointProof::new(checkpoint, key.as_ref(), source));
        Ok(verification.concluded())
    }

    async fn check_store(
        &self,
        checkpoint: Option<&Checkpoint>,
        only: Option<&[SessionId]>,
    ) -> Result<Verification> {
        let tables = self.store.tables_copy().await?;
        let mut survey = self.store.survey().await?;
        let mut verification = Verification {
            problems: survey.damage.into_iter().map(Problem::from).collect(),
            torn: survey.torn.into_iter().map(Problem::from).collect(),
            unscrubbed: survey.is_unscrubbed,
            ..Verification::default()
        };
        let covered = match checkpoint.map(|signed| survey.ledger.extends(signed).map(|()| signed))
        {
            Some(Ok(signed)) => Some(survey.ledger.heads(signed.head().size)),
            extends => {
                verification
                    .problems
                    .extend(extends.and_then(|e| e.err()).map(|d| Problem::from(*d)));
                None
            }
        };
        let logs =
            survey.logs.iter().filter(|log| log.size > 0).map(|log| (log.log.clone(), log.size));
        let ids: HashMap<_, _> = name_sessions(self, logs.collect())
            .into_iter()
            .map(|(id, (log, _))| (log, id))
            .collect();
        if let Some(only) = only {
            // A log that is missing whole has no id but its name.
            let name = |log: &LogId| ids.get(log).map_or(log.name.clone(), SessionId::to_string);
            survey.logs.retain(|one| only.iter().any(|id| id.as_str() == name(&one.log)));
            let is_ours = |problem: &Problem| {
                let session = problem.session.as_ref();
                session.is_none_or(|name| survey.logs.iter().any(|one| one.log.name == *name))
            };
            verification.problems.retain(is_ours);
            verification.torn.retain(is_ours);
        }
        survey.logs.sort_by_key(|log| std::cmp::Reverse(log.size));
        let (recorder, copy) = (self.clone(), tables.clone());
        let mut results =
            parallel(survey.logs, async move |log| recorder.check_log(log, &copy).await);
        let mut models = Vec::new();
        while let Some(checked) = results.next().await? {
            let Checked { log, mut proof, problems, model } = checked?;
            verification.problems.extend(problems);
            if let Some(covered) = &covered {
                let size = covered.get(&log).map_or(0, |heads| largest(heads));
                verification.problems.extend(cover(
                    &mut proof,
                    size,
                    model.as_ref().map(|(overview, _)| overview),
                ));
            }
            if let Some(id) = ids.get(&log) {
                proof.session = id.to_string();
                models.extend(model.map(|(overview, shared)| (id.clone(), overview, shared)));
            }
            verification.logs.push(proof);
        }
        if only.is_none() {
            verification.problems.extend(check_relations(&*tables, models).await?);
        }
        Ok(verification)
    }

    /// A redaction under way shows its stand-ins before the amendment, which lies past the surveyed end.
    async fn check_log(&self, mut survey: LogSurvey, tables: &Arc<dyn Tables>) -> Result<Checked> {
        for _ in 1..READS_MAX {
            let checked = self.check_log_once(&survey, &**tables).await?;
            if checked.problems.is_empty() {
                return Ok(checked);
            }
            let size = self.store.size(&survey.log).await?;
            if size <= std::mem::replace(&mut survey.size, size) {
                return Ok(checked);
            }
        }
        self.check_log_once(&survey, &**tables).await
    }

    async fn check_log_once(&self, survey: &LogSurvey, tables: &dyn Tables) -> Result<Checked> {
        let LogSurvey { log, size, confirmed: heads, .. } = survey;
        let (mut audit, mut fold) = (Audit::new(log.clone(), heads.clone()), Fold::default());
        let (mut records, mut seqs) = (self.records_of(log), 0..*size);
        while let Some(stretch) = records.next(&mut seqs).await? {
            audit.check(&stretch.chunk);
            stretch.iter().for_each(|(seq, record)| fold.feed(seq, record));
        }
        let mut model = fold.finish();
        model.overview.damaged = !records.lost.is_empty();
        let mut amendments = model.overview.amendments.clone();
        if let Some(mut companion) = self.companion_of(log) {
            let take = |_, record: &_| {
                // A store can hide another's records from itself, but not declare them lost.
                if let Some(amendment) = Amendment::of(record).filter(|a| a.fate != Fate::Lost) {
                    audit.accept(&amendment);
                    // It takes effect at the log's end, wherever it lies in the companion.
                    amendments.extend(Amended::of(*size, record));
                }
            };
            companion.each(0..Seq::MAX, take).await?;
        }
        let audited = audit.finish(*size);
        let mut problems: Vec<Problem> =
            records.lost.into_iter().chain(audited.damage).map(Problem::from).collect();
        let is_sound = problems.is_empty();
        if is_sound {
            problems = self.check_caches(log, *size, &model, tables).await?;
        }
        // A tail that has grown since the survey was hashed whole.
        let proof = LogProof::new(log, audited.head, largest(heads));
        let proof = LogProof {
            records: proof.records.max(*size),
            rewritten: model.overview.is_rewritten(),
            amendments,
            provenance: audited.provenance.as_ref().and_then(OriginProof::of),
            ..proof
        };
        Ok(Checked {
            log: log.clone(),
            proof,
            problems,
            model: is_sound.then_some((model.overview, model.shared)),
        })
    }
}

fn largest(heads: &[Head]) -> Seq {
    heads.iter().map(|head| head.size).max().unwrap_or(0)
}

/// Notes how much of a log a checkpoint covers, and returns what has been lost of that since.
/// Anyone could damage a log and repair it, so a repair is no excuse.
fn cover(proof: &mut LogProof, size: Seq, overview: Option<&Overview>) -> Vec<Problem> {
    let strands =
        || overview.into_iter().flat_map(|overview| &overview.strands).map(|strand| &strand.extent);
    let is_covered =
        |source| strands().any(|extent| extent.id.source == source && extent.seqs().start < size);
    proof.superseded =
        strands().any(|e| e.is_conversation() && e.seqs().start >= size && is_covered(e.id.source));
    proof.covered = Some(size);
    let problems = |amended: &Amended| match amended.fate {
        Fate::Lost => proof.touched(amended, Nature::Missing, "a repair has found them lost"),
        _ if amended.is_reconstructed => proof.touched(
            amended,
            Nature::Rewrite,
            "a repair has found them replaced, with nothing to say by whom",
        ),
        _ => Vec::new(),
    };
    proof.amendments.iter().flat_map(problems).collect()
}
