//! The result of a verification.

use std::ops::RangeInclusive;

use serde::Serialize;
use turnseal_core::{LogId, Seq};
use turnseal_log::{Checkpoint, Damage, Head, Inclusion, Nature, VerifyingKey};

use crate::integrity::keys::trust::{KeyChange, KeySource};
use crate::read::{Amended, Coverage};

/// The verdict on a store or a bundle.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verification {
    /// Whether there is no problem.
    pub ok: bool,
    /// Each way in which the store differs from what was written.
    pub problems: Vec<Problem>,
    /// Erasures that the store's key signed, of records that the checkpoint covers. Each is in
    /// `problems` too, until [`Verification::allowing_erasures`] removes it.
    pub erasures: Vec<Problem>,
    /// Each time that the store was given another key.
    pub key_changes: Vec<KeyChange>,
    /// Half-written last frames, which a crash explains. They were never acknowledged.
    pub torn: Vec<Problem>,
    /// Each log, in order of name.
    pub logs: Vec<LogProof>,
    /// The checkpoint that it was checked against.
    pub checkpoint: Option<CheckpointProof>,
    /// Whether a redaction is running or was interrupted, so that caches may still hold its text.
    pub unscrubbed: bool,
    /// What the store holds of the sessions that were checked. A proof covers nothing more.
    pub coverage: Coverage,
}

/// A checkpoint, and what its signature was checked with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckpointProof {
    /// The store that it describes.
    pub origin: String,
    /// The size of that store's ledger.
    pub size: u64,
    /// The ledger's root, in hex.
    pub root: String,
    /// The public key that the signature was checked with.
    pub key: Option<String>,
    /// Where the key came from.
    pub key_source: KeySource,
}

/// What another implementation of RFC 9162 needs to find a log's head in a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct InclusionProof {
    /// The index of the log's leaf in the ledger.
    pub index: u64,
    /// The leaf's hash, in hex.
    pub leaf: String,
    /// The sibling hashes on the path from the leaf to the root, lowest first.
    pub path: Vec<String>,
}

/// Something that a verification found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Problem {
    /// The session, if known.
    pub session: Option<String>,
    /// The records affected, if known.
    pub records: Option<RangeInclusive<Seq>>,
    /// The kind of cause that the evidence points to.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub nature: Nature,
    /// Whether only a cache is wrong, so that a repair loses nothing.
    pub cache_only: bool,
    /// A description, with the file and the byte offset where there is one.
    pub message: String,
}

/// What a verification established about one log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LogProof {
    /// The session, or a name that starts with `/` for the store's other logs.
    pub session: String,
    /// The store that made it.
    pub origin: String,
    /// How many records it has.
    pub records: u64,
    /// How many of them the ledger covers. After a crash, later ones could be cut off unnoticed.
    pub confirmed: u64,
    /// The root of its Merkle tree, in hex.
    pub root: String,
    /// Whether one of its files shrank or changed after it was imported.
    pub rewritten: bool,
    /// How many of its records the checkpoint covers.
    pub covered: Option<u64>,
    /// Whether a file that the checkpoint covers has a later version, which readers see instead.
    pub superseded: bool,
    /// What was redacted, forgotten, masked or lost. The proof does not cover replacement text.
    pub amendments: Vec<Amended>,
    /// How many of its records arrived masked. They are not proved: their sender vouches that they
    /// differ from the originals only in their masks.
    pub vouched: u64,
    /// In a bundle, the proof that the checkpoint covers it.
    pub inclusion: Option<InclusionProof>,
    /// For a log from another store, the proof that it came with.
    pub provenance: Option<OriginProof>,
}

/// The proof that a log's origin signed its root. The reader must check that the key really is that
/// store's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OriginProof {
    /// That store's checkpoint, with the signature of the witness that it was pushed to.
    pub checkpoint: String,
    /// The key that signed it.
    pub key: String,
    /// The proof that it covers the log.
    pub inclusion: InclusionProof,
}

impl OriginProof {
    pub(crate) fn of(provenance: &turnseal_log::Provenance) -> Option<Self> {
        let ((checkpoint, key), inclusion) =
            (provenance.signed().ok()?, InclusionProof::of(provenance.inclusion()));
        Some(Self { checkpoint: checkpoint.to_string(), key: key.to_string(), inclusion })
    }
}

impl Verification {
    /// The verdict with signed erasures allowed. Anyone who can read the store's key can sign one
    /// under any name, including an agent that runs as the key's owner.
    pub fn allowing_erasures(mut self) -> Self {
        self.problems.retain(|problem| !self.erasures.contains(problem));
        self.concluded()
    }

    /// The verdict with a problem for each covered file that was imported again in a later version.
    pub fn strict(mut self) -> Self {
        for log in &self.logs {
            self.problems.extend(log.superseded.then(|| {
                let cause = "a file that the checkpoint covers has a later version";
                Problem::rewrite(Some(&log.session), cause)
            }));
        }
        self.concluded()
    }

    pub(crate) fn concluded(mut self) -> Self {
        self.problems.sort_by(|a, b| a.message.cmp(&b.message));
        self.problems.dedup();
        self.logs.sort_by(|a, b| a.session.cmp(&b.session));
        Self { ok: self.problems.is_empty(), ..self }
    }
}

impl CheckpointProof {
    pub(crate) fn new(
        checkpoint: &Checkpoint,
        key: Option<&VerifyingKey>,
        key_source: KeySource,
    ) -> Self {
        let (origin, Head { size, root }) = (checkpoint.origin().to_string(), checkpoint.head());
        Self { origin, size, root: root.to_string(), key: key.map(ToString::to_string), key_source }
    }
}

impl InclusionProof {
    pub(crate) fn of(inclusion: &Inclusion) -> Self {
        let (index, leaf, path) = inclusion.proof();
        Self { index, leaf: leaf.to_string(), path: path.iter().map(ToString::to_string).collect() }
    }
}

impl LogProof {
    pub(crate) fn new(log: &LogId, head: Head, confirmed: u64) -> Self {
        Self {
            session: log.name.clone(),
            origin: log.origin.to_string(),
            records: head.size,
            confirmed,
            root: head.root.to_string(),
            rewritten: false,
            covered: None,
            superseded: false,
            amendments: Vec::new(),
            vouched: 0,
            inclusion: None,
            provenance: None,
        }
    }
}

impl From<Damage> for Problem {
    fn from(damage: Damage) -> Self {
        Self {
            message: damage.to_string(),
            session: damage.log.map(|log| log.name),
            records: damage.records.map(|lost| lost.start..=lost.end.saturating_sub(1)),
            nature: damage.nature,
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
    pub(crate) fn rewrite(session: Option<&str>, cause: &str) -> Self {
        let prefix = session.map(|session| format!("{session}: ")).unwrap_or_default();
        Self {
            session: session.map(str::to_owned),
            records: None,
            nature: Nature::Rewrite,
            cache_only: false,
            message: format!("{prefix}{cause}"),
        }
    }

    pub(crate) fn in_cache(session: Option<&str>, table: &str) -> Self {
        let cause = format!("the index's `{table}` table disagrees with the log");
        Self { cache_only: true, ..Self::rewrite(session, &cause) }
    }
}
