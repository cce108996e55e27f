//! Proving the record, and finding and erasing secrets.

use std::path::Path;

use turnseal_core::{Seq, SessionId, Timestamp};
use turnseal_log::{Checkpoint, IfAbsent, VerifyingKey};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::integrity::Integrity;
use crate::integrity::erase::redact::Redact;
use crate::integrity::erase::requests::Erasure;
use crate::integrity::erase::{Destroyed, forget, redact, requests};
use crate::integrity::keys::signing;
use crate::integrity::order::Order;
use crate::integrity::proof::bundle::Bundled;
use crate::integrity::proof::report::Verification;
use crate::integrity::proof::{bundle, checkpoint, verify};
use crate::integrity::secrets::list;
use crate::integrity::secrets::list::Secrets;
use crate::read::filter::Filter;

impl Recorder {
    /// Puts every log's head in the ledger, and signs that.
    ///
    /// Kept out of reach of whoever can write to the store, it lets [`Recorder::verify_against`]
    /// show any later change to what is here now. So that a routine checkpoint hides nothing, it
    /// fails on a log that is cut or missing, with [`Error::Unsigned`] on an erasure that the key
    /// has neither signed nor accepted, and with [`Error::Diverged`] if the ledger does not extend
    /// the one that this key signed last. It does not hash the records.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        checkpoint::checkpoint(&self.integrity.keyring).await
    }

    /// Like [`Recorder::checkpoint`], whatever the key has signed before: for a store that was
    /// restored from a backup. Those who hold a checkpoint from in between can still tell.
    pub async fn checkpoint_anew(&self) -> Result<Checkpoint> {
        checkpoint::checkpoint_anew(&self.integrity.keyring).await
    }

    /// Checks every CRC, recomputes every log's Merkle tree, compares it with each head in the
    /// ledger, checks that the store's key signed or accepted each amendment, and replays every
    /// session to check the read models. It writes nothing to the store.
    ///
    /// Whoever rewrites the logs and the ledger together passes this; see [`Recorder::verify_against`].
    pub async fn verify(&self) -> Result<Verification> {
        self.verify_with(None).await
    }

    /// Like [`Recorder::verify`], taking `key` for the store's. Without one it takes this machine's,
    /// or else the one that the store names.
    pub async fn verify_with(&self, key: Option<&VerifyingKey>) -> Result<Verification> {
        verify::verify_with(&self.integrity, key).await
    }

    /// Like [`Recorder::verify`], for the logs of these sessions alone. An id that names no session
    /// gets no entry.
    pub async fn verify_sessions(&self, sessions: &[SessionId]) -> Result<Verification> {
        verify::verify_sessions(&self.integrity, sessions).await
    }

    /// Like [`Recorder::verify`], and proves that the store extends the one that `checkpoint`
    /// describes: every record there is here, unchanged. One that has been redacted or forgotten since
    /// is a problem; see [`Verification::allowing_erasures`].
    ///
    /// `key` is the store's, or that of a witness which has signed the checkpoint too.
    pub async fn verify_against(
        &self,
        checkpoint: &Checkpoint,
        key: Option<&VerifyingKey>,
    ) -> Result<Verification> {
        verify::verify_against(&self.integrity, checkpoint, key).await
    }

    /// Writes these sessions and their subagents' to a new file, with the proof that a signed
    /// checkpoint covers them. Of other sessions it holds only the size of the ledger and salted hashes.
    ///
    /// A record in which the built-in rules find a secret is masked in the file, and stays whole here.
    pub async fn bundle(&self, queries: &[&str], path: &Path) -> Result<Bundled> {
        self.bundle_with(queries, path, Some(&Rules::builtin())).await
    }

    /// Like [`Recorder::bundle`], with other rules to `mask` by, or with none for the exact bytes.
    pub async fn bundle_with(
        &self,
        queries: &[&str],
        path: &Path,
        mask: Option<&Rules>,
    ) -> Result<Bundled> {
        bundle::bundle_with(&self.integrity, queries, path, mask).await
    }

    /// The key that verifies this store's checkpoints, bundles and amendments.
    ///
    /// The pair is made on first use. After that, [`Error::KeyMissing`] says that it is lost.
    pub async fn verifying_key(&self) -> Result<VerifyingKey> {
        signing::verifying_key(&self.integrity.keyring).await
    }

    /// Gives a store whose key is lost a new one, and puts that on its record for good.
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

    /// Searches every field of every record, of a session and its subagents' or of the whole store.
    /// A filter chooses sessions, each of which is searched whole.
    pub async fn secrets(&self, filter: impl Into<Filter>, rules: &Rules) -> Result<Secrets> {
        list::secrets(&self.integrity, filter, rules).await
    }

    /// Masks text for good, in a session and its subagents' or in the whole store.
    ///
    /// When it returns, the text is in no file of the store. Sessions still replay, and importing
    /// the same files does not bring it back. Each log changes wholly or not at all; after a failure,
    /// ask again.
    ///
    /// The store's key signs it. Without [keys](Recorder::with_keys) it is unsigned, and fails
    /// verification until it is [accepted](Recorder::accept_erasures).
    pub async fn redact(
        &self,
        session: Option<&str>,
        what: Redact,
        order: &Order,
    ) -> Result<Destroyed> {
        redact::redact(&self.integrity, session, what, order).await
    }

    /// Erases all that these sessions and their subagents' hold. Of their files, only what is
    /// written later is imported. It is signed as a [redaction](Recorder::redact) is.
    ///
    /// What stays of each is its id and, for every record, its time, kind and salted hash, so that
    /// its root stays the same. A fork keeps its own copy of the history.
    pub async fn forget(&self, sessions: &[&str], order: &Order) -> Result<Destroyed> {
        forget::forget(&self.integrity, sessions, order).await
    }

    /// The sessions for [`Recorder::forget`] in which, as in their subagents', nothing has happened
    /// since `time` and nobody is writing.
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
    /// Every erasure that needs a decision, and every request that has had one, oldest first.
    pub async fn list(&self) -> Result<Vec<Erasure>> {
        requests::erasures(&self.0.keyring).await
    }

    /// The texts that accepting a request to redact would mask, each after its record and without the
    /// secrets that `rules` find. For any other erasure there are none.
    pub async fn texts(&self, id: &str, rules: &Rules) -> Result<Vec<(Seq, String)>> {
        requests::erasure_texts(self.0, id, rules).await
    }

    /// Signs for these [erasures](Recorder::erasures), and carries out those that are requests.
    pub async fn accept(&self, ids: &[&str], order: &Order) -> Result<()> {
        requests::accept_erasures(self.0, ids, order).await
    }

    /// Puts on record that these requests are not carried out. They can still be accepted later.
    pub async fn refuse(&self, ids: &[&str], order: &Order) -> Result<()> {
        requests::refuse_erasures(&self.0.keyring, ids, order).await
    }
}
