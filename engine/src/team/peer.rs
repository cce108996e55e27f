//! The protocol between stores: four requests, and their answers.

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Origin, Seq};
use turnseal_log::{Checkpoint, Error as StoreError, Holding, LogSlice, Receipt};

use crate::Result;

pub(super) const BATCH_LOGS: usize = 1024;

/// The other end of a push or a pull: a [`Recorder`](crate::Recorder), or a server.
#[async_trait]
pub trait Peer: Send + Sync {
    /// Lists the peer's session logs of one origin, or of all.
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory>;

    /// Countersigns a checkpoint, unless it contradicts one that the peer has witnessed.
    async fn witness(&self, claim: Claim) -> Result<Checkpoint>;

    /// Stores slices, and returns an outcome for each.
    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>>;

    /// Returns slices for as many of the first `wants` as fill one delivery, and at least one.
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
    /// How much of the log the store has.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub holding: Holding,
}

/// A checkpoint to be witnessed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Claim {
    /// The checkpoint, as a signed note.
    pub checkpoint: String,
    /// The key that signed it.
    pub key: String,
    /// The size of the checkpoint that the witness saw last.
    pub from: u64,
    /// The RFC 9162 consistency proof from that checkpoint to this one, in hex.
    pub proof: Vec<String>,
}

/// What became of one slice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SliceOutcome {
    /// The store already had all of it.
    Known,
    /// It is durably stored, and the log grew by this many records.
    Taken(u64),
    /// Like `Taken`, but the store keeps text that the sender erased, until its admin decides.
    Kept(u64),
    /// The store needs the log from its first record.
    WantsWhole,
    /// Nothing was written, for this reason.
    Refused(String),
}

/// A request for a log, from one record on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Want {
    /// The log.
    pub log: LogId,
    /// The first record.
    pub from: Seq,
}

/// The answer to a fetch: a slice or a failure for each of the first wants.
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
    /// Encodes it as one line of JSON with the failures, followed by the slices.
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

/// A session that could not be sent, or was not taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RefusedSession {
    /// The session.
    pub session: String,
    /// The store that made it.
    pub origin: Origin,
    /// A message that names the session and says why.
    pub cause: String,
}

impl RefusedSession {
    pub(super) fn new(log: &LogId, cause: String) -> Self {
        Self { session: log.name.clone(), origin: log.origin, cause }
    }
}
