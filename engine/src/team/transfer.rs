//! Push and pull. Neither keeps any state: each asks what the other end has, and sends the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Amendment, Fate, LogId, Record, Seq};
use turnseal_log::{
    Error as StoreError, Holding, LogSlice, Provenance, Prover, holdings, record_set,
};
use turnseal_secrets::Rules;

use super::local;
use super::local::Proofs;
use super::peer::{
    BATCH_LOGS, Claim, Fetched, Inventory, Peer, RefusedSession, SliceOutcome, Want,
};
use crate::integrity::{Integrity, StandIns, checkpoint};
use crate::journal::Journal;
use crate::read::{Filter, Reader, scope};
use crate::{Result, boxed};

/// Two pushes at once could show a witness their checkpoints in the wrong order.
const LOCK: &str = "push";
const ONE_LANE_MAX: usize = 32;

/// What to push.
#[derive(Clone)]
#[non_exhaustive]
pub struct PushOptions {
    /// The projects whose sessions to send, named as in a [`Filter`]; empty for all. A session that
    /// the other store already has is kept up to date in any case.
    pub projects: Vec<String>,
    /// Whether to send other origins' sessions too. A server refuses those.
    pub relay: bool,
    /// A record in which these rules find a secret is sent masked, and stays whole here. With
    /// `None` the exact bytes are sent, also for records that were sent masked before.
    pub mask: Option<Rules>,
}

impl Default for PushOptions {
    fn default() -> Self {
        Self { projects: Vec::new(), relay: false, mask: Some(Rules::builtin()) }
    }
}

/// What a push or a pull did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Transferred {
    /// How many sessions changed at the receiving end.
    pub sessions: u64,
    /// How many records they gained.
    pub records: u64,
    /// How many of the records that were sent are masked, as they hold secrets.
    pub masked: u64,
    /// The sessions whose erased text the receiver keeps, until its admin decides.
    pub kept: Vec<String>,
    /// The sessions that wait for the next push, as their writer is in the middle of a secret.
    pub waiting: Vec<String>,
    /// How many compressed bytes were sent for the sessions that changed.
    pub bytes: u64,
    /// How many sessions the receiver already had in full.
    pub unchanged: u64,
    /// The sessions that could not be sent, or were refused.
    pub refused: Vec<RefusedSession>,
    /// After a push: this store's checkpoint, with the other's countersignature.
    pub checkpoint: Option<String>,
}

type Holdings = BTreeMap<LogId, Holding>;

#[boxed]
pub(crate) async fn push_with(
    integrity: &Integrity,
    to: &dyn Peer,
    options: &PushOptions,
) -> Result<Transferred> {
    let PushOptions { projects, relay, mask } = options;
    let (_lock, origin) =
        (integrity.journal.wait_for_lock(LOCK, || ()).await?, integrity.journal.store.origin());
    let mut ours = holdings(&*integrity.journal.store, (!*relay).then_some(origin)).await?;
    let inventory = to.inventory(Some(origin)).await?;
    let witnessed = inventory.witnessed;
    let mut theirs = holdings_of(&integrity.journal, inventory)?;
    for other in BTreeSet::from_iter(ours.keys().map(|log| log.origin).filter(|of| *of != origin)) {
        theirs.extend(holdings_of(&integrity.journal, to.inventory(Some(other)).await?)?);
    }
    if !projects.is_empty() {
        let chosen = logs_of(&integrity.reader, projects).await?;
        ours.retain(|log, _| chosen.contains(log) || theirs.contains_key(log));
    }
    let (mut wants, mut done) = compare(&ours, &theirs, mask.is_none());

    let mut signed = checkpoint::sign(&integrity.keyring, witnessed).await?;
    // A log's last head is older than the witnessed checkpoint if an earlier push left it out.
    let heads = signed.1.heads(u64::MAX);
    let is_proved = |Want { log, .. }: &Want| {
        let size = heads.get(log).into_iter().flatten().map(|head| head.size).max();
        log.origin != origin || size >= ours.get(log).map(|held| held.size)
    };
    if !wants.iter().all(is_proved) {
        signed = checkpoint::sign(&integrity.keyring, 0).await?;
    }
    let (checkpoint, ledger, key) = signed;
    let logs = Vec::from_iter(wants.iter().map(|want| want.log.clone()));
    let stand_ins = Arc::new(StandIns::new(integrity, &logs, mask.as_ref(), &key).await?);
    for want in std::mem::take(&mut wants) {
        match stand_ins.must_wait(&want.log, want.from).await {
            Ok(true) => done.waiting.push(want.log.name),
            // Reading its slice reports any damage.
            _ => wants.push_back(want),
        }
    }
    let (prover, key) = (Prover::new(&ledger), key.verifying_key());
    let proof = prover.prove_growth(witnessed).iter().map(ToString::to_string).collect();
    let claim =
        Claim { checkpoint: checkpoint.to_string(), key: key.to_string(), from: witnessed, proof };
    let checkpoint = to.witness(claim).await?;
    let mut proofs = Proofs::new();
    for Want { log, .. } in wants.iter().filter(|want| want.log.origin == origin) {
        proofs.insert(log.clone(), Provenance::new(&checkpoint, &key, prover.include(log)?));
    }
    done.checkpoint = Some(checkpoint.to_string());
    carry(
        wants,
        |batch| async { local::gather(integrity, &{ batch }, &proofs, &stand_ins).await },
        to,
        done,
    )
    .await
}

#[boxed]
pub(crate) async fn pull(integrity: &Integrity, from: &dyn Peer) -> Result<Transferred> {
    let mut theirs = holdings_of(&integrity.journal, from.inventory(None).await?)?;
    let (ours, held) = (holdings(&*integrity.journal.store, None).await?, theirs.len());
    theirs.retain(|log, theirs| {
        log.origin != integrity.journal.store.origin()
            || ours.get(log).is_none_or(|ours| ours.size < theirs.size)
    });
    let (wants, mut done) = compare(&theirs, &ours, true);
    done.unchanged += (held - theirs.len()) as u64;
    carry(wants, |batch| async { from.fetch(&{ batch }).await }, integrity, done).await
}

fn holdings_of(journal: &Journal, other: Inventory) -> Result<Holdings> {
    if other.store == journal.store.origin() {
        return Err(StoreError::Invalid("that is this store, or a copy of it".to_owned()).into());
    }
    Ok(other.logs.into_iter().map(|held| (held.log, held.holding)).collect())
}

async fn logs_of(reader: &Reader, projects: &[String]) -> Result<HashSet<LogId>> {
    let mut logs = HashSet::new();
    for project in projects {
        let scope =
            scope(reader, &Filter { project: Some(project.clone()), ..Filter::default() }).await?;
        for session in &scope.sessions {
            logs.insert(scope.catalog.log(&session.id)?.clone());
        }
    }
    Ok(logs)
}

fn compare(
    sender: &Holdings,
    receiver: &Holdings,
    is_exact: bool,
) -> (VecDeque<Want>, Transferred) {
    let (mut wants, mut done, none) = (VecDeque::new(), Transferred::default(), Holding::default());
    for (log, holding) in sender {
        match holding.news_for(receiver.get(log).unwrap_or(&none), is_exact) {
            Some(from) => wants.push_back(Want { log: log.clone(), from }),
            None if holding.size == 0 => {
                done.refused.push(RefusedSession::new(
                    log,
                    format!("{}: it is damaged at the sending end", log.name),
                ));
            }
            None => done.unchanged += 1,
        }
    }
    (wants, done)
}

/// How many of a slice's last `count` records are masked in transit.
fn masked(seqs: Range<Seq>, amendments: &[Record], count: u64) -> u64 {
    let first = seqs.end.saturating_sub(count);
    let masks =
        amendments.iter().filter_map(Amendment::of).filter(|a| a.fate == Fate::MaskedInTransit);
    let runs = record_set(&Vec::from_iter(masks.flat_map(|masks| masks.records)));
    runs.iter().map(|run| run.end.min(seqs.end).saturating_sub(run.start.max(first))).sum()
}

/// Sends many logs in two lanes, so that the receiver hashes one delivery while it writes another.
async fn carry<F: Future<Output = Result<Fetched>>>(
    mut wants: VecDeque<Want>,
    fetch: impl Fn(Vec<Want>) -> F,
    to: &dyn Peer,
    done: Transferred,
) -> Result<Transferred> {
    let rest =
        wants.split_off(if wants.len() > ONE_LANE_MAX { wants.len() / 2 } else { wants.len() });
    let (mut done, other) = tokio::try_join!(
        lane(wants, &fetch, to, done),
        lane(rest, &fetch, to, Transferred::default())
    )?;
    done.refused.extend(other.refused);
    done.kept.extend(other.kept);
    Ok(Transferred {
        sessions: done.sessions + other.sessions,
        records: done.records.saturating_add(other.records),
        masked: done.masked + other.masked,
        bytes: done.bytes + other.bytes,
        unchanged: done.unchanged + other.unchanged,
        ..done
    })
}

/// Fetches the next delivery while the last is being received.
async fn lane<F: Future<Output = Result<Fetched>>>(
    mut wants: VecDeque<Want>,
    fetch: impl Fn(Vec<Want>) -> F,
    to: &dyn Peer,
    mut done: Transferred,
) -> Result<Transferred> {
    let (mut ready, mut sent_whole) = (Vec::<LogSlice>::new(), HashSet::new());
    while !wants.is_empty() || !ready.is_empty() {
        let batch: Vec<Want> = wants.iter().take(BATCH_LOGS).cloned().collect();
        let (asked, slices) = (batch.len(), std::mem::take(&mut ready));
        let sent: Vec<_> = slices
            .iter()
            .map(|slice| {
                (slice.log().clone(), slice.bytes(), slice.seqs(), slice.amendments().to_vec())
            })
            .collect();
        let (fetched, outcomes) = tokio::try_join!(
            async { if asked == 0 { Ok(Fetched::default()) } else { fetch(batch).await } },
            async { if sent.is_empty() { Ok(Vec::new()) } else { to.receive(slices).await } },
        )?;
        if outcomes.len() != sent.len() || !(asked.min(1)..=asked).contains(&fetched.answered()) {
            return Err(StoreError::Invalid(
                "the other store did not answer what was asked".to_owned(),
            )
            .into());
        }
        wants.drain(..fetched.answered());
        done.refused.extend(fetched.failed);
        ready = fetched.slices;
        for ((log, bytes, seqs, amendments), outcome) in sent.into_iter().zip(outcomes) {
            match outcome {
                SliceOutcome::Taken(records) | SliceOutcome::Kept(records) => {
                    done.kept.extend(matches!(outcome, SliceOutcome::Kept(_)).then_some(log.name));
                    done.masked += masked(seqs, &amendments, records);
                    done.sessions += 1;
                    done.records = done.records.saturating_add(records);
                    done.bytes += bytes as u64;
                }
                SliceOutcome::Known => done.unchanged += 1,
                SliceOutcome::WantsWhole if sent_whole.insert(log.clone()) => {
                    wants.push_back(Want { log, from: 0 })
                }
                SliceOutcome::WantsWhole => {
                    done.refused.push(RefusedSession::new(
                        &log,
                        format!("{}: not even all of it was taken", log.name),
                    ));
                }
                SliceOutcome::Refused(cause) => done.refused.push(RefusedSession::new(&log, cause)),
            }
        }
    }
    Ok(done)
}
