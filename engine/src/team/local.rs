//! This store as a [`Peer`]: the receiving end of a push, and the sending end of a pull.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::task::JoinSet;
use turnseal_core::{LogId, Origin, Seq, SessionId};
use turnseal_log::{Checkpoint, Error as StoreError, LogSlice, Provenance, Prover, holdings};
use turnseal_secrets::Rules;

use super::peer::{
    BATCH_LOGS, Claim, Fetched, HeldLog, Inventory, Peer, RefusedSession, SliceOutcome, Want,
};
use super::{receive, witness};
use crate::integrity::{Integrity, Keyring, StandIns, carried, checkpoint, trust};
use crate::{Error, Result};

/// A delivery is complete once it holds this many bytes.
const BATCH_BYTES: usize = 4 << 20;

/// How many logs are read at once.
const WINDOW: usize = 16;

/// A store's own logs, each with the proof that one checkpoint covers it.
pub(super) type Proofs = HashMap<LogId, Provenance>;

/// Reads slices for as many `wants` as fill a delivery. An unreadable log does not stop the rest.
pub(super) async fn gather(
    integrity: &Integrity,
    wants: &[Want],
    proofs: &Proofs,
    stand_ins: &Arc<StandIns>,
) -> Result<Fetched> {
    let (mut fetched, mut bytes) = (Fetched::default(), 0);
    for window in wants.chunks(WINDOW).take(BATCH_LOGS / WINDOW) {
        let mut reading = JoinSet::new();
        for Want { log, from } in window.iter().cloned() {
            let (integrity, stand_ins) = (integrity.clone(), stand_ins.clone());
            let proof = proofs.get(&log).cloned();
            reading.spawn(async move {
                let slice = async {
                    stand_ins.mask(slice(&integrity.keyring, &log, from, proof).await?).await
                };
                (slice.await, log)
            });
        }
        while let Some(read) = reading.join_next().await {
            match read.map_err(|_| Error::Worker)? {
                (Ok(slice), _) => {
                    bytes += slice.bytes();
                    fetched.slices.push(slice);
                }
                (Err(error @ Error::Store(StoreError::Io { .. } | StoreError::Busy { .. })), _) => {
                    return Err(error);
                }
                (Err(error), log) => {
                    fetched.failed.push(RefusedSession::new(&log, error.to_string()))
                }
            }
        }
        if bytes >= BATCH_BYTES {
            break;
        }
    }
    Ok(fetched)
}

/// The receiver relies on this store to have checked the amendments that it passes on.
async fn slice(
    keyring: &Keyring,
    log: &LogId,
    from: Seq,
    proof: Option<Provenance>,
) -> Result<LogSlice> {
    let slice = keyring.journal.store.slice(log, from, proof).await?;
    if trust::unsigned_among(keyring, carried(&slice)).await?.is_empty() {
        return Ok(slice);
    }
    let cause = "it has an erasure that the sender's key has neither signed nor accepted";
    Err(StoreError::Invalid(format!("{}: {cause}", log.name)).into())
}

#[async_trait]
impl Peer for Integrity {
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory> {
        let logs = holdings(&*self.journal.store, of)
            .await?
            .into_iter()
            .map(|(log, holding)| HeldLog { log, holding });
        let witnessed = match of {
            Some(origin) => witness::witnessed_size(&self.journal, origin).await?,
            None => 0,
        };
        Ok(Inventory { store: self.journal.store.origin(), witnessed, logs: logs.collect() })
    }

    async fn witness(&self, claim: Claim) -> Result<Checkpoint> {
        witness::witness_for(&self, None, claim).await
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>> {
        receive::receive_from(&self, None, slices, &Rules::builtin()).await
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Fetched> {
        // Internal logs, which hold keys, tokens and cursors, never leave their store.
        if let Some(want) = wants.iter().find(|want| want.log.name.parse::<SessionId>().is_err()) {
            return Err(Error::NoSuchSession(want.log.name.clone()));
        }
        let own = wants
            .iter()
            .take(BATCH_LOGS)
            .filter(|want| want.log.origin == self.journal.store.origin());
        let (own, mut proofs) = (Vec::from_iter(own), Proofs::new());
        if !own.is_empty() {
            let (checkpoint, ledger, key) = checkpoint::sign(&self.keyring, 0).await?;
            let (prover, key) = (Prover::new(&ledger), key.verifying_key());
            for inclusion in own.iter().filter_map(|want| prover.include(&want.log).ok()) {
                proofs
                    .insert(inclusion.log().clone(), Provenance::new(&checkpoint, &key, inclusion));
            }
        }
        gather(&self, wants, &proofs, &Arc::new(StandIns::EXACT)).await
    }
}
