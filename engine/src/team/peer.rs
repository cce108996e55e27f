//! The four requests that one store makes of another, and how a store answers them.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use turnseal_core::{LogId, Origin, Seq};
use turnseal_log::{
    Checkpoint, Error as StoreError, Holding, LogSlice, Provenance, Prover, Receipt, holdings,
};

use super::receive::carried;
use super::{RefusedSession, StandIns};
use crate::{Error, Recorder, Result, Rules};

/// A delivery is closed once it holds this much, or this many logs.
const BATCH_BYTES: usize = 4 << 20;
pub(super) const BATCH_LOGS: usize = 1024;
/// How many logs are packed at once.
const WINDOW: usize = 16;

/// The other end of a push or a pull: a [`Recorder`], or a server.
#[async_trait]
pub trait Peer: Send + Sync {
    /// What it holds of one origin's sessions, or of all.
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory>;

    /// The checkpoint with its countersignature, unless that contradicts one that it has seen.
    async fn witness(&self, claim: Claim) -> Result<Checkpoint>;

    /// Takes in slices, and answers for each.
    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>>;

    /// Answers as many of the first wants as make one delivery, and at least one.
    async fn fetch(&self, wants: &[Want]) -> Result<Fetched>;
}

/// What a store holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Inventory {
    /// The store's own origin.
    pub store: Origin,
    /// The size of the last checkpoint that it witnessed for the origin that was asked about.
    pub witnessed: u64,
    /// Its session logs.
    pub logs: Vec<HeldLog>,
}

/// One log in an [`Inventory`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HeldLog {
    /// The log.
    pub log: LogId,
    /// How much of it is there.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub holding: Holding,
}

/// A checkpoint to be witnessed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Claim {
    /// The signed note.
    pub checkpoint: String,
    /// The key that signed it.
    pub key: String,
    /// The size of the checkpoint that the witness saw last.
    pub from: u64,
    /// The RFC 9162 consistency proof from that one to this, in hex.
    pub proof: Vec<String>,
}

/// What became of one slice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SliceOutcome {
    /// The store has it all.
    Known,
    /// It is durable, and the log grew by this many records.
    Taken(u64),
    /// The same, and the store keeps text that the sender has erased, until its admin decides.
    Kept(u64),
    /// The store needs the log from its first record.
    WantsWhole,
    /// Nothing was written, for this reason.
    Refused(String),
}

/// A log, from one record on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Want {
    /// The log.
    pub log: LogId,
    /// The first record.
    pub from: Seq,
}

/// The answer to as many wants as it has slices and failures.
#[derive(Default)]
pub struct Fetched {
    pub(super) slices: Vec<LogSlice>,
    pub(super) failed: Vec<RefusedSession>,
}

impl From<Receipt> for SliceOutcome {
    fn from(receipt: Receipt) -> Self {
        match receipt {
            Receipt::Known => Self::Known,
            Receipt::Taken(records) => Self::Taken(records),
            Receipt::Kept(records) => Self::Kept(records),
            Receipt::WantsWhole => Self::WantsWhole,
        }
    }
}

impl Fetched {
    /// One line of JSON with the failures, and then the slices.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let failed = serde_json::to_vec(&self.failed).unwrap_or_default();
        Ok([&failed[..], b"\n", &LogSlice::encode(&self.slices)?].concat())
    }

    /// Reads what [`Fetched::encode`] wrote.
    pub fn decode(mut bytes: Bytes) -> Result<Self> {
        let line = bytes.split_to(memchr::memchr(b'\n', &bytes).map_or(0, |at| at + 1));
        let invalid = |cause| StoreError::Invalid(format!("not an answer to a fetch: {cause}"));
        Ok(Self {
            failed: serde_json::from_slice(&line).map_err(invalid)?,
            slices: LogSlice::decode(bytes)?,
        })
    }

    pub(super) fn answered(&self) -> usize {
        self.slices.len() + self.failed.len()
    }
}

/// A store's own logs, each with the proof that one checkpoint covers it.
pub(super) type Proofs = HashMap<LogId, Provenance>;

impl Recorder {
    /// Packs the first wants. A log that cannot be read holds up no other.
    pub(super) async fn pack(
        &self,
        wants: &[Want],
        proofs: &Proofs,
        stand_ins: &Arc<StandIns>,
    ) -> Result<Fetched> {
        let (mut fetched, mut bytes) = (Fetched::default(), 0);
        for window in wants.chunks(WINDOW).take(BATCH_LOGS / WINDOW) {
            let mut packing = JoinSet::new();
            for Want { log, from } in window.iter().cloned() {
                let (recorder, stand_ins) = (self.clone(), stand_ins.clone());
                let proof = proofs.get(&log).cloned();
                packing.spawn(async move {
                    let slice =
                        async { stand_ins.mask(recorder.slice(&log, from, proof).await?).await };
                    (slice.await, log)
                });
            }
            while let Some(packed) = packing.join_next().await {
                match packed.map_err(|_| Error::Worker)? {
                    (Ok(slice), _) => {
                        bytes += slice.bytes();
                        fetched.slices.push(slice);
                    }
                    (Err(error @ Error::Store(StoreError::Io { .. })), _) => return Err(error),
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
    async fn slice(&self, log: &LogId, from: Seq, proof: Option<Provenance>) -> Result<LogSlice> {
        let slice = self.store.slice(log, from, proof).await?;
        if self.unsigned_among(carried(&slice)).await?.is_empty() {
            return Ok(slice);
        }
        let cause = "it has an erasure that the sender's key has neither signed nor accepted";
        Err(StoreError::Invalid(format!("{}: {cause}", log.name)).into())
    }
}

#[async_trait]
impl Peer for Recorder {
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory> {
        let logs = holdings(&*self.store, of)
            .await?
            .into_iter()
            .map(|(log, holding)| HeldLog { log, holding });
        let witnessed = match of {
            Some(origin) => self.witnessed_size(origin).await?,
            None => 0,
        };
        Ok(Inventory { store: self.store.origin(), witnessed, logs: logs.collect() })
    }

    async fn witness(&self, claim: Claim) -> Result<Checkpoint> {
        self.witness_for(None, claim).await
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>> {
        self.receive_from(None, slices, &Rules::builtin()).await
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Fetched> {
        // The other logs, which hold keys, tokens and cursors, never leave their store.
        if let Some(want) =
            wants.iter().find(|want| want.log.name.parse::<crate::SessionId>().is_err())
        {
            return Err(Error::NoSuchSession(want.log.name.clone()));
        }
        let own =
            wants.iter().take(BATCH_LOGS).filter(|want| want.log.origin == self.store.origin());
        let (own, mut proofs) = (Vec::from_iter(own), Proofs::new());
        if !own.is_empty() {
            let (checkpoint, ledger, key) = self.sign(false).await?;
            let (prover, key) = (Prover::new(&ledger), key.verifying_key());
            for inclusion in own.iter().filter_map(|want| prover.include(&want.log).ok()) {
                proofs
                    .insert(inclusion.log().clone(), Provenance::new(&checkpoint, &key, inclusion));
            }
        }
        self.pack(wants, &proofs, &Arc::new(StandIns::EXACT)).await
    }
}
