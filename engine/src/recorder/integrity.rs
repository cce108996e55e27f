//! Checkpoints, verification and bundles, and finding and erasing secrets.

use std::path::Path;

use turnseal_core::{Seq, SessionId, Timestamp};
use turnseal_log::{Checkpoint, IfAbsent, VerifyingKey};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::integrity::{
    Bundled, Destroyed, Erasure, Integrity, Order, Redact, Secrets, Verification, bundle,
    checkpoint, forget, list, redact, requests, signing, verify,
};
use crate::read::Filter;

impl Recorder {
    /// Puts every log's head in the ledger, and signs the ledger. It does not hash the records.
    ///
    /// Keep the checkpoint away from anyone who can write to the store.
    /// [`Recorder::verify_against`] can then show any later change to what is here now.
    ///
    /// It fails on a truncated or missing log; with [`Error::Unsigned`](crate::Error::Unsigned) on
    /// an erasure that the key has neither signed nor accepted; and with
    /// [`Error::Diverged`](crate::Error::Diverged) if the ledger does not extend the last one
    /// signed. A copy of a store fails with [`Error::Copied`](crate::Error::Copied).
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        checkpoint::checkpoint(&self.integrity.keyring).await
    }

    /// Like [`Recorder::checkpoint`], but ignores what the key signed before. Use it after
    /// restoring a backup. Anyone with a newer checkpoint can still detect the rollback.
    pub async fn checkpoint_anew(&self) -> Result<Checkpoint> {
        checkpoint::checkpoint_anew(&self.integrity.keyring).await
    }

    /// Checks every CRC, recomputes every log's Merkle tree, compares it with each head in the
    /// ledger, checks that the store's key signed or accepted each amendment, and replays
    /// each session to check its read models, unless the [keys](Recorder::with_keys) record that an earlier
    /// call did so for the same log and rows. It writes nothing to the store.
    ///
    /// It cannot detect a rewrite of both logs and ledger; [`Recorder::verify_against`] can.
    pub async fn verify(&self) -> Result<Verification> {
        self.verify_with(None).await
    }

    /// Like [`Recorder::verify`], with `key` as the store's key. With `None` it uses this machine's
    /// key, or else the one that the store names.
    pub async fn verify_with(&self, key: Option<&VerifyingKey>) -> Result<Verification> {
        verify::verify_with(&self.integrity, key).await
    }

    /// Like [`Recorder::verify`], for the logs of these sessions alone. An id that names no session
    /// gets no entry.
    pub async fn verify_sessions(&self, sessions: &[SessionId]) -> Result<Verification> {
        verify::verify_sessions(&self.integrity, sessions).await
    }

    /// Like [`Recorder::verify`], and also proves that every record that `checkpoint` covers is
    /// still here, unchanged. A record that has since been redacted or forgotten is a problem; see
    /// [`Verification::allowing_erasures`].
    ///
    /// `key` is the store's, or that of a witness which has signed the checkpoint too.
    pub async fn verify_against(
        &self,
        checkpoint: &Checkpoint,
        key: Option<&VerifyingKey>,
    ) -> Result<Verification> {
        verify::verify_against(&self.integrity, checkpoint, key).await
    }

    /// Writes these sessions and their subagents to a new file, with the proof that a signed
    /// checkpoint covers them. Of other sessions it holds only the ledger's size and salted hashes.
    ///
    /// Secrets that the built-in rules find are masked in the file, and stay whole in the store.
    /// A backup can be bundled, which leaves its original and the key's last checkpoint as they are.
    pub async fn bundle(&self, queries: &[&str], path: &Path) -> Result<Bundled> {
        self.bundle_with(queries, path, Some(&Rules::builtin())).await
    }

    /// Like [`Recorder::bundle`], but masks by `mask`. With `None` it writes the exact bytes.
    pub async fn bundle_with(
        &self,
        queries: &[&str],
        path: &Path,
        mask: Option<&Rules>,
    ) -> Result<Bundled> {
        bundle::bundle_with(&self.integrity, queries, path, mask).await
    }

    /// The public key that verifies this store's checkpoints, bundles and amendments.
    ///
    /// The pair is made on first use. A lost one gives
    /// [`Error::KeyMissing`](crate::Error::KeyMissing).
    pub async fn verifying_key(&self) -> Result<VerifyingKey> {
        signing::verifying_key(&self.integrity.keyring).await
    }

    /// Gives a store whose key is lost a new one, and records the change permanently.
    ///
    /// What the old key signed stays valid. Text that was redacted is no longer recognised in new
    /// lines, and those who hold the old public key need the new one. If this machine's key is not
    /// lost, but someone else has replaced it, this makes it the store's key again.
    pub async fn replace_key(&self, order: &Order) -> Result<VerifyingKey> {
        signing::replace_key(&self.integrity.keyring, order).await
    }

    /// Copies the store into a new or empty `folder`, while writers go on, and verifies the copy.
    ///
    /// The copy is a local store with all that was acknowledged before the call, and without keys.
    pub async fn backup(&self, folder: &Path) -> Result<Verification> {
        self.integrity.journal.store.backup(folder.to_owned()).await?;
        let copy = Self::new(turnseal_log::local(folder, IfAbsent::Fail)?);
        copy.verify().await
    }

    /// Finds the secrets in the sessions that pass `filter`, with their subagents. It searches
    /// every field of every record: the filter only chooses sessions.
    pub async fn secrets(&self, filter: impl Into<Filter>, rules: &Rules) -> Result<Secrets> {
        list::secrets(&self.integrity, filter.into(), rules).await
    }

    /// Permanently masks text in a session and its subagents, or with `None` in the whole store.
    ///
    /// When it returns, the text is in no file of the store. Sessions still replay, and importing
    /// the same files does not bring it back. Each log changes atomically; retry after a failure.
    ///
    /// The store's key signs the redaction. Without [keys](Recorder::with_keys) it is unsigned, and
    /// fails verification until it is [accepted](Erasures::accept).
    pub async fn redact(
        &self,
        session: Option<&str>,
        what: Redact,
        order: &Order,
    ) -> Result<Destroyed> {
        redact::redact(&self.integrity, session, what, order).await
    }

    /// Erases all that these sessions and their subagents hold. Later imports take only what their
    /// files gain afterwards. It is signed as a [redaction](Recorder::redact) is.
    ///
    /// Each session keeps its id and every record's time, kind and salted hash, so that its root
    /// stays the same. A fork keeps its own copy of the history.
    pub async fn forget(&self, sessions: &[&str], order: &Order) -> Result<Destroyed> {
        forget::forget(&self.integrity, sessions, order).await
    }

    /// The sessions to [forget](Recorder::forget) by age: those that, with their subagents, have no
    /// running writer and no event since `time`.
    pub async fn idle_since(&self, time: Timestamp) -> Result<Vec<SessionId>> {
        forget::idle_since(&self.integrity.journal, time).await
    }

    /// The erasures that wait for a decision by the holder of the store's key.
    pub fn erasures(&self) -> Erasures<'_> {
        Erasures(&self.integrity)
    }
}

/// Unsigned erasures in a store, and other stores' requests to erase. See [`Recorder::erasures`].
pub struct Erasures<'a>(&'a Integrity);

impl Erasures<'_> {
    /// Every erasure that awaits a decision, and every request that has had one, oldest first.
    pub async fn list(&self) -> Result<Vec<Erasure>> {
        requests::erasures(&self.0.keyring).await
    }

    /// The texts that accepting a request to redact would mask, each with its record's number. The
    /// secrets that `rules` find are left out. Any other erasure has no texts.
    pub async fn texts(&self, id: &str, rules: &Rules) -> Result<Vec<(Seq, String)>> {
        requests::erasure_texts(self.0, id, rules).await
    }

    /// Accepts these erasures: the store's key signs for them, and requests are carried out.
    pub async fn accept(&self, ids: &[&str], order: &Order) -> Result<()> {
        requests::accept_erasures(self.0, ids, order).await
    }

    /// Refuses these requests, and records that. They can still be accepted later.
    pub async fn refuse(&self, ids: &[&str], order: &Order) -> Result<()> {
        requests::refuse_erasures(&self.0.keyring, ids, order).await
    }
}
