//! Proving a store to its owner and to others: keys, checkpoints, bundles and verification.

mod bundle;
mod caches;
mod keys;
mod report;
mod sources;
mod verify;

use turnseal_log::{Checkpoint, Ledger, SigningKey, VerifyingKey};

pub(crate) use self::bundle::check_bundle;
pub use self::bundle::{Bundled, verify_bundle};
pub use self::keys::KeyFolder;
pub use self::report::{
    CheckpointProof, InclusionProof, KeySource, LogProof, OriginProof, Problem, Verification,
};
use crate::{Error, Recorder, Result};

impl Recorder {
    /// The key that verifies this store's checkpoints and bundles. The pair is made on first use.
    pub fn verifying_key(&self) -> Result<VerifyingKey> {
        Ok(self.signing_key()?.verifying_key())
    }

    /// Puts every log's head in the ledger, and signs that.
    ///
    /// Kept out of reach of whoever can write to the store, it lets [`Recorder::verify_against`]
    /// show any later change to what is here now. So that a routine checkpoint hides nothing, it
    /// fails on a log that is cut or missing, and with [`Error::Diverged`] if the ledger does not
    /// extend the one that this key signed last. It does not read the records.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        if let Some(damage) = self.store.catalogue().await?.damage.into_iter().next() {
            return Err(turnseal_log::Error::from(damage).into());
        }
        Ok(self.sign(false).await?.0)
    }

    /// Like [`Recorder::checkpoint`], whatever the key has signed before: for a store that was
    /// restored from a backup. Those who hold a checkpoint from in between can still tell.
    pub async fn checkpoint_anew(&self) -> Result<Checkpoint> {
        Ok(self.sign(true).await?.0)
    }

    pub(crate) fn can_sign(&self) -> bool {
        self.keys.is_some() || self.store.signing_key().is_some()
    }

    /// The store's own key if it keeps one, or else the one in the folder of keys.
    pub(crate) fn signing_key(&self) -> Result<SigningKey> {
        let in_folder =
            || self.keys.as_ref().ok_or(Error::NoKeys)?.signing_key(self.store.origin());
        self.store.signing_key().map_or_else(in_folder, Ok)
    }

    pub(crate) async fn sign(&self, anew: bool) -> Result<(Checkpoint, Ledger, SigningKey)> {
        let key = self.signing_key()?;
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
        last.as_ref().map_or(Ok(()), |last| ledger.extends(last)).map_err(Error::Diverged)?;
        if let Some(keys) = self.keys.as_ref().filter(|_| last.as_ref() != Some(&checkpoint)) {
            keys.keep_checkpoint(&checkpoint)?;
        }
        Ok((checkpoint, ledger, key))
    }
}
