//! Proving a store to its owner and to others: keys, checkpoints, bundles and verification.

mod amendments;
mod bundle;
mod caches;
mod erased;
mod keys;
mod report;
mod signing;
mod sources;
mod statements;
mod trust;
mod verify;

use turnseal_log::{Checkpoint, Ledger, SigningKey};

pub(crate) use self::amendments::{StoredAmendment, id_in_store};
pub(crate) use self::bundle::check_bundle;
pub use self::bundle::{Bundled, verify_bundle};
pub use self::keys::KeyFolder;
pub use self::report::{
    CheckpointProof, InclusionProof, KeySource, LogProof, OriginProof, Problem, Verification,
};
pub use self::trust::KeyChange;
pub(crate) use self::trust::{Authority, Trust};
use crate::{Error, Recorder, Result};

impl Recorder {
    /// Puts every log's head in the ledger, and signs that.
    ///
    /// Kept out of reach of whoever can write to the store, it lets [`Recorder::verify_against`]
    /// show any later change to what is here now. So that a routine checkpoint hides nothing, it
    /// fails on a log that is cut or missing, with [`Error::Unsigned`] on an erasure that the key
    /// has neither signed nor accepted, and with [`Error::Diverged`] if the ledger does not extend
    /// the one that this key signed last. It does not hash the records.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        if let Some(damage) = self.store.list_logs().await?.damage.into_iter().next() {
            return Err(turnseal_log::Error::from(damage).into());
        }
        Ok(self.sign(false).await?.0)
    }

    /// Like [`Recorder::checkpoint`], whatever the key has signed before: for a store that was
    /// restored from a backup. Those who hold a checkpoint from in between can still tell.
    pub async fn checkpoint_anew(&self) -> Result<Checkpoint> {
        Ok(self.sign(true).await?.0)
    }

    pub(crate) async fn sign(&self, anew: bool) -> Result<(Checkpoint, Ledger, SigningKey)> {
        let key = self.signing_key().await?;
        // It is read first, as another process may sign a longer ledger at any moment.
        let last = self
            .keys
            .as_ref()
            .filter(|_| !anew)
            .map(|keys| keys.last_checkpoint(self.store.origin()));
        let last = last.transpose()?.flatten();
        self.confirm_all().await?;
        let ledger = self.store.ledger().await?;
        let checkpoint = Checkpoint::sign(&ledger, &key)?;
        let unsigned = self.unsigned_among(self.stored_amendments().await?).await?;
        if let Some(first) = unsigned.first() {
            return Err(Error::Unsigned { count: unsigned.len(), first: erased::describe(first) });
        }
        last.as_ref().map_or(Ok(()), |last| ledger.extends(last)).map_err(Error::Diverged)?;
        if let Some(keys) = self.keys.as_ref().filter(|_| last.as_ref() != Some(&checkpoint)) {
            keys.keep_checkpoint(&checkpoint)?;
        }
        Ok((checkpoint, ledger, key))
    }
}
