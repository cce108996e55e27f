//! Checking every byte of a store, alone or against a checkpoint.

use std::collections::HashMap;
use std::sync::Arc;

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::{
    Checkpoint, Head, LogCheck, LogSurvey, Tables, VerifyingKey, amendment_log,
    amendment_log_subject,
};

use super::caches;
use super::caches::{check_index, check_relations};
use super::erased::Covered;
use super::replayed::{self, Cached, Receipt, Replayed};
use super::report::{CheckpointProof, LogProof, OriginProof, Problem, Verification};
use crate::integrity::Integrity;
use crate::integrity::amendments::StoredAmendment;
use crate::integrity::keys::trust::{KeySource, Trust};
use crate::journal::{Journal, Resumable};
use crate::parallel::parallel;
use crate::read::{Fold, Overview, SharedFacts, name_sessions};
use crate::{Result, boxed};

/// How many times to read a log that is being redacted meanwhile.
const READS_MAX: usize = 3;

struct Checked {
    log: LogId,
    proof: LogProof,
    problems: Vec<Problem>,
    amendments: Vec<StoredAmendment>,
    model: Option<(Overview, SharedFacts)>,
    /// Set if its rows are right.
    receipt: Option<Receipt>,
}

#[boxed]
pub(crate) async fn verify_with(
    integrity: &Integrity,
    key: Option<&VerifyingKey>,
) -> Result<Verification> {
    let origin = integrity.journal.store.origin();
    if let Some(key) = key.filter(|key| !key.is_for(origin)) {
        let cause = format!("the key {key} is not one of store {origin}");
        return Err(turnseal_log::Error::Invalid(cause).into());
    }
    let trust = Trust::load(&integrity.keyring, key, None).await?;
    Ok(check_store(integrity, &trust, None, None).await?.concluded())
}

#[boxed]
pub(crate) async fn verify_sessions(
    integrity: &Integrity,
    sessions: &[SessionId],
) -> Result<Verification> {
    let trust = Trust::load(&integrity.keyring, None, None).await?;
    Ok(check_store(integrity, &trust, None, Some(sessions)).await?.concluded())
}

#[boxed]
pub(crate) async fn verify_against(
    integrity: &Integrity,
    checkpoint: &Checkpoint,
    key: Option<&VerifyingKey>,
) -> Result<Verification> {
    let trust = Trust::load(&integrity.keyring, key, Some(checkpoint)).await?;
    // A key also vouches for the checkpoints of the keys that it replaced.
    let is_own = key.is_none_or(|key| Some(key) == trust.key.as_ref());
    let signer = trust.keys().find(|known| is_own && checkpoint.verify(known).is_ok());
    let (key, source) = match key {
        Some(key) => (signer.or(Some(key)), KeySource::Given),
        None if signer.is_none() && trust.has_unknown_past => (None, KeySource::None),
        None => (signer.or(trust.key.as_ref()), trust.source),
    };
    let mut verification = check_store(integrity, &trust, Some(checkpoint), None).await?;
    let forged = key.and_then(|key| checkpoint.verify(key).err());
    verification.problems.extend(forged.map(|damage| Problem::from(*damage)));
    verification.checkpoint = Some(CheckpointProof::new(checkpoint, key, source));
    Ok(verification.concluded())
}

async fn check_store(
    integrity: &Integrity,
    trust: &Trust,
    checkpoint: Option<&Checkpoint>,
    only: Option<&[SessionId]>,
) -> Result<Verification> {
    let tables = integrity.journal.store.tables_copy().await?;
    let mut survey = integrity.journal.store.survey().await?;
    let mut verification = Verification {
        problems: survey.damage.into_iter().map(Problem::from).collect(),
        torn: survey.torn.into_iter().map(Problem::from).collect(),
        unscrubbed: survey.is_unscrubbed,
        key_changes: trust.changes.clone(),
        ..Verification::default()
    };
    verification.problems.extend(trust.rival.as_ref().map(|named| {
        let cause = format!("someone has replaced this machine's key for the store with {named}");
        Problem::rewrite(None, &cause)
    }));
    let covered = match checkpoint.map(|signed| survey.ledger.extends(signed).map(|()| signed)) {
        Some(Ok(signed)) => Some(survey.ledger.heads(signed.head().size)),
        extends => {
            verification.problems.extend(extends.and_then(|e| e.err()).map(|d| Problem::from(*d)));
            None
        }
    };
    if only.is_none() && verification.problems.is_empty() {
        verification.problems.extend(check_index(&integrity.journal, &tables, &survey.logs).await?);
    }
    let logs = survey.logs.iter().filter(|log| log.size > 0).map(|log| (log.log.clone(), log.size));
    let ids: HashMap<_, _> = name_sessions(&integrity.journal, logs.collect())
        .into_iter()
        .map(|(id, (log, _))| (log, id))
        .collect();
    if let Some(only) = only {
        // A log that is entirely missing has no session id, only its name.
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
    let (journal, copy) = (integrity.journal.clone(), tables.clone());
    let (known, mut replayed) = (Arc::new(Replayed::load(&integrity.keyring)), Replayed::default());
    let (earlier, records) = (known.clone(), survey.logs.iter().map(|log| log.size).sum());
    let mut results =
        parallel(survey.logs, async move |log| check_log(&journal, log, &copy, &known).await);
    let mut models = Vec::new();
    while let Some(checked) = results.next().await? {
        let Checked { log, mut proof, problems, amendments, model, receipt } = checked?;
        replayed.0.extend(receipt);
        verification.problems.extend(problems);
        let covered = covered.as_ref().map(|heads| {
            let size = |log| heads.get(log).map_or(0, |heads| largest(heads));
            Covered {
                log: size(&log),
                amendment_log: size(&integrity.journal.log(&amendment_log(&log))),
            }
        });
        if let Some(covered) = covered {
            cover(&mut proof, covered.log, model.as_ref().map(|(overview, _)| overview));
        }
        if let Some(id) = ids.get(&log) {
            proof.session = id.to_string();
            model.iter().for_each(|(overview, _)| verification.coverage.add(overview));
            verification.coverage.damaged |= model.is_none();
            models.extend(model.map(|(overview, shared)| (id.clone(), overview, shared)));
        }
        for stored in &amendments {
            verification.judge(
                &proof,
                stored,
                trust.authority(&integrity.keyring, stored).await?,
                covered,
            );
        }
        verification.logs.push(proof);
    }
    if only.is_none() {
        verification.problems.extend(check_relations(&*tables, models).await?);
        if replayed.0 != earlier.0 {
            replayed.save(&integrity.keyring, records);
        }
    }
    Ok(verification)
}

/// Retries if the log changed: a running redaction shows masks whose amendment was not surveyed.
async fn check_log(
    journal: &Journal,
    mut survey: LogSurvey,
    tables: &Arc<dyn Tables>,
    known: &Replayed,
) -> Result<Checked> {
    let mut tables = tables.clone();
    for read in 1..READS_MAX {
        let amended_here = journal.amended_here(&survey.log).await?;
        let checked = check_log_once(journal, &survey, &*tables, known).await?;
        if checked.problems.is_empty() {
            return Ok(checked);
        }
        let size = journal.store.size(&survey.log).await?;
        let has_grown = size > std::mem::replace(&mut survey.size, size);
        // Erasing another store's log keeps its size, so rows from before that still look current.
        let may_be_outdated =
            read == 1 && amended_here > 0 && checked.problems.iter().all(|one| one.cache_only);
        let is_amended = journal.amended_here(&survey.log).await? != amended_here;
        if may_be_outdated || is_amended {
            tables = journal.store.tables_copy().await?;
        } else if !has_grown {
            return Ok(checked);
        }
    }
    check_log_once(journal, &survey, &*tables, known).await
}

async fn check_log_once(
    journal: &Journal,
    survey: &LogSurvey,
    tables: &dyn Tables,
    known: &Replayed,
) -> Result<Checked> {
    let LogSurvey { log, size, confirmed: heads, .. } = survey;
    let amendment_log = journal.amendment_log(log).await?;
    let mut hashes =
        LogCheck::new(log.clone(), heads.clone()).with_amendment_log(amendment_log.clone());
    // Erasing another store's log changes neither its size nor its root, and a database's rows can change
    // between two readings.
    let cached = match journal.store.sql().is_some() || journal.amended_here(log).await? > 0 {
        true => None,
        false => replayed::cached(survey, tables).await?,
    };
    let receipt = cached.as_ref().map(|cached| cached.receipt);
    let cached = cached.filter(|cached| known.0.contains(&cached.receipt));
    let (mut fold, mut amendments) = (Fold::default(), Vec::new());
    let (mut records, mut seqs, mut hashed_to) = (journal.records_of(log).expanded(), 0..*size, 0);
    while let Some(stretch) = records.next(&mut seqs).await? {
        // A chunk with copy records comes in several stretches.
        if stretch.chunk.seqs().end > hashed_to {
            hashed_to = stretch.chunk.seqs().end;
            hashes.check(&stretch.chunk);
        }
        for (seq, record) in stretch.iter() {
            if cached.is_none() {
                fold.feed(seq, record);
            }
            amendments.extend(StoredAmendment::in_log(log, seq, record, &amendment_log));
        }
    }
    // Those in an amendment log are judged with the log that they amend.
    if amendment_log_subject(&log.name).is_some() {
        amendments.retain(|stored| stored.amendment.fate == turnseal_core::Fate::Lost);
    }
    amendments.extend(StoredAmendment::in_amendment_log(log, &amendment_log));
    amendments.retain(|stored| !stored.in_effect.is_empty());
    let mut model = fold.finish();
    let is_damaged = !records.lost.is_empty();
    model.overview.damaged = is_damaged;
    let hashed = hashes.finish(*size);
    let mut problems: Vec<Problem> =
        records.lost.into_iter().chain(hashed.damage).map(Problem::from).collect();
    let is_foreign = log.origin != journal.store.origin();
    if is_foreign && problems.is_empty() && *size > 0 && hashed.provenance.is_none() {
        let cause = "no signature of its origin covers its last records";
        problems.push(Problem::rewrite(Some(&log.name), cause));
    }
    let is_sound = problems.is_empty();
    if is_sound {
        problems =
            caches::check_caches(journal, log, *size, cached.is_none().then_some(&model), tables)
                .await?;
    }
    if let Some(Cached { overview, shared, .. }) = cached {
        (model.overview, model.shared) = (overview, shared);
        model.overview.damaged = is_damaged;
    }
    // A tail that has grown since the survey was hashed whole.
    let proof = LogProof::new(log, hashed.head, largest(heads));
    let proof = LogProof {
        records: proof.records.max(*size),
        rewritten: model.overview.is_rewritten(),
        amendments: amendments.iter().map(StoredAmendment::shown).collect(),
        vouched: hashed.masked_in_transit,
        provenance: hashed.provenance.as_ref().and_then(OriginProof::of),
        ..proof
    };
    Ok(Checked {
        log: log.clone(),
        receipt: receipt.filter(|_| problems.is_empty()),
        proof,
        problems,
        amendments,
        model: is_sound.then_some((model.overview, model.shared)),
    })
}

fn largest(heads: &[Head]) -> Seq {
    heads.iter().map(|head| head.size).max().unwrap_or(0)
}

fn cover(proof: &mut LogProof, size: Seq, overview: Option<&Overview>) {
    let tracks =
        || overview.into_iter().flat_map(|overview| &overview.tracks).map(|track| &track.extent);
    let is_covered =
        |source| tracks().any(|extent| extent.id.source == source && extent.seqs().start < size);
    proof.superseded =
        tracks().any(|e| e.is_conversation() && e.seqs().start >= size && is_covered(e.id.source));
    proof.covered = Some(size);
}
