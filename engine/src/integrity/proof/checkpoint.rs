//! Signing a checkpoint of the whole store.

use turnseal_log::{Checkpoint, Ledger, SigningKey};

use super::erased;
use crate::integrity::amendments;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::{signing, trust};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn checkpoint(keyring: &Keyring) -> Result<Checkpoint> {
    if let Some(damage) = keyring.journal.store.list_logs().await?.damage.into_iter().next() {
        return Err(turnseal_log::Error::from(damage).into());
    }
    Ok(sign(keyring, false).await?.0)
}

#[boxed]
pub(crate) async fn checkpoint_anew(keyring: &Keyring) -> Result<Checkpoint> {
    Ok(sign(keyring, true).await?.0)
}

pub(crate) async fn sign(
    keyring: &Keyring,
    anew: bool,
) -> Result<(Checkpoint, Ledger, SigningKey)> {
    let key = signing::signing_key(keyring).await?;
    // Read before the ledger, as another process may sign a longer ledger at any moment.
    let last = keyring
        .folder
        .as_ref()
        .filter(|_| !anew)
        .map(|keys| keys.last_checkpoint(keyring.journal.store.origin()));
    let last = last.transpose()?.flatten();
    keyring.journal.confirm_all().await?;
    let ledger = keyring.journal.store.ledger().await?;
    let checkpoint = Checkpoint::sign(&ledger, &key)?;
    let unsigned =
        trust::unsigned_among(keyring, amendments::stored_amendments(&keyring.journal).await?)
            .await?;
    if let Some(first) = unsigned.first() {
        return Err(Error::Unsigned { count: unsigned.len(), first: erased::describe(first) });
    }
    last.as_ref().map_or(Ok(()), |last| ledger.extends(last)).map_err(Error::Diverged)?;
    if let Some(keys) = keyring.folder.as_ref().filter(|_| last.as_ref() != Some(&checkpoint)) {
        keys.keep_checkpoint(&checkpoint)?;
    }
    Ok((checkpoint, ledger, key))
}
