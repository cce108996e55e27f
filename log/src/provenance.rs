//! Proofs that a store signed a log's head. They stay with the log wherever it is copied.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::LogId;

use crate::ledger::Entry;
use crate::merkle::Tree;
use crate::{Checkpoint, Damage, Error, Hash, Head, Ledger, Nature, Result, VerifyingKey};

/// A log's head, and the proof of its place in the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inclusion {
    pub(crate) entry: Entry,
    index: u64,
    proof: Vec<Hash>,
}

/// A signed checkpoint, and the proof that it covers a log up to one of its chunks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    checkpoint: String,
    key: String,
    pub(crate) inclusion: Inclusion,
}

/// Proves the last head of each log in a ledger.
pub struct Prover<'a> {
    ledger: &'a Ledger,
    tree: Tree,
    latest: HashMap<&'a LogId, usize>,
}

impl Inclusion {
    /// The log.
    pub fn log(&self) -> &LogId {
        &self.entry.log
    }

    /// Its size and root.
    pub fn head(&self) -> Head {
        self.entry.frontier.head()
    }

    /// The index of its leaf in the ledger, that leaf's hash, and the RFC 9162 inclusion proof.
    pub fn proof(&self) -> (u64, Hash, &[Hash]) {
        (self.index, self.entry.leaf(), &self.proof)
    }

    pub(crate) fn check(&self, checkpoint: &Checkpoint) -> Result<(), Box<Damage>> {
        if checkpoint.head().includes(self.entry.leaf(), self.index, &self.proof) {
            return Ok(());
        }
        let (records, cause) = (0..self.head().size, "the checkpoint does not cover them");
        Err(Damage::of(self.log(), records, Nature::Rewrite, cause).into())
    }
}

impl Provenance {
    /// `inclusion` must be of the ledger that `checkpoint` describes, and `key` must have signed that.
    pub fn new(checkpoint: &Checkpoint, key: &VerifyingKey, inclusion: Inclusion) -> Self {
        Self { checkpoint: checkpoint.to_string(), key: key.to_string(), inclusion }
    }

    /// The checkpoint, and the key that claims to have signed it. The caller decides whether to
    /// trust that key; a [`LogCheck`](crate::LogCheck) checks the rest.
    pub fn signed(&self) -> Result<(Checkpoint, VerifyingKey)> {
        Ok((self.checkpoint.parse()?, self.key.parse()?))
    }

    /// The head that it proves.
    pub fn inclusion(&self) -> &Inclusion {
        &self.inclusion
    }

    /// Whether it is sound, and proves this head of this log.
    pub(crate) fn proves(&self, log: &LogId, head: Head) -> bool {
        let is_signed = |(checkpoint, key): (Checkpoint, VerifyingKey)| {
            checkpoint.verify(&key).and_then(|()| self.inclusion.check(&checkpoint)).is_ok()
        };
        self.inclusion.log() == log
            && self.inclusion.head() == head
            && self.signed().is_ok_and(is_signed)
    }
}

impl<'a> Prover<'a> {
    /// Hashes the ledger once, for any number of proofs.
    pub fn new(ledger: &'a Ledger) -> Self {
        let mut by_size: Vec<_> = ledger.entries.iter().enumerate().collect();
        by_size.sort_by_key(|(_, entry)| entry.frontier.size());
        let latest = by_size.into_iter().map(|(at, entry)| (&entry.log, at)).collect();
        Self {
            ledger,
            tree: Tree::new(&ledger.start, ledger.entries.iter().map(Entry::leaf).collect()),
            latest,
        }
    }

    /// The log's last head, with its proof.
    pub fn include(&self, log: &LogId) -> Result<Inclusion> {
        let absent = || Error::Invalid(format!("the ledger has no head of {}", log.name));
        let at = *self.latest.get(log).ok_or_else(absent)?;
        let entry = self.ledger.entries[at].clone();
        let index = self.ledger.start.size() + at as u64;
        Ok(Inclusion { entry, index, proof: self.tree.prove(index) })
    }

    /// The RFC 9162 proof that the ledger begins with its first `size` entries.
    pub fn prove_growth(&self, size: u64) -> Vec<Hash> {
        self.tree.prove_growth(size)
    }
}
