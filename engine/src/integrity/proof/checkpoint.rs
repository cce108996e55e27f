//! Signing a checkpoint of the whole store.
//!
//! The key folder keeps the last checkpoint, which the next must extend, and the folder of the store
//! that signed it. A copy shares the key, and must not take that checkpoint from its original.

use std::path::{Path, PathBuf};

use turnseal_log::{Checkpoint, IfAbsent, Ledger, SigningKey};

use super::erased;
use crate::integrity::amendments;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::{signing, trust};
use crate::{Error, Result, boxed};

type Signed = (Checkpoint, Ledger, SigningKey);

/// What a key signed last. Read it before the ledger, as another process may sign a longer ledger at
/// any moment.
#[derive(Default)]
struct Last {
    checkpoint: Option<Checkpoint>,
    folder: Option<PathBuf>,
}

impl Last {
    fn read(keyring: &Keyring) -> Result<Self> {
        let (Some(keys), origin) = (&keyring.folder, keyring.journal.store.origin()) else {
            return Ok(Self::default());
        };
        Ok(Self { checkpoint: keys.last_checkpoint(origin)?, folder: keys.signer_folder(origin) })
    }
}

#[boxed]
pub(crate) async fn checkpoint(keyring: &Keyring) -> Result<Checkpoint> {
    if let Some(damage) = keyring.journal.store.list_logs().await?.damage.into_iter().next() {
        return Err(turnseal_log::Error::from(damage).into());
    }
    Ok(sign(keyring, u64::MAX).await?.0)
}

#[boxed]
pub(crate) async fn checkpoint_anew(keyring: &Keyring) -> Result<Checkpoint> {
    Ok(sign_after(keyring, Last::default(), 0).await?.0)
}

/// Signs the ledger, and returns it from entry `first` on.
pub(crate) async fn sign(keyring: &Keyring, first: u64) -> Result<Signed> {
    sign_after(keyring, Last::read(keyring)?, first).await
}

/// Earlier entries need not be read, as the last checkpoint vouches for their root.
async fn sign_after(keyring: &Keyring, last: Last, first: u64) -> Result<Signed> {
    let first = first.min(last.checkpoint.as_ref().map_or(0, |last| last.head().size));
    let (checkpoint, ledger, key) = sign_ledger(keyring, first).await?;
    last.checkpoint
        .as_ref()
        .map_or(Ok(()), |last| ledger.extends(last))
        .map_err(Error::Diverged)?;
    let (is_new, here) = (last.checkpoint.as_ref() != Some(&checkpoint), own_folder(keyring));
    let has_moved = here.is_some() && here != last.folder;
    match (last.folder.filter(|there| has_moved && holds_twin(there, keyring)), &keyring.folder) {
        (Some(original), _) if is_new => return Err(Error::Copied(original)),
        (None, Some(keys)) => {
            if is_new {
                keys.keep_checkpoint(&checkpoint)?;
            }
            if let Some(here) = here.filter(|_| has_moved) {
                // A key folder that is read-only still serves a store that has not changed.
                keys.keep_signer_folder(checkpoint.origin(), &here).or_else(
                    |error| match is_new {
                        true => Err(error),
                        false => Ok(()),
                    },
                )?;
            }
        }
        _ => {}
    }
    Ok((checkpoint, ledger, key))
}

/// Like [`sign`]. But a store that may be a copy signs as it is, and leaves the last checkpoint
/// alone. The flag tells whether it fails to extend that.
pub(super) async fn sign_for_bundle(keyring: &Keyring) -> Result<(Signed, bool)> {
    let (last, here) = (Last::read(keyring)?, own_folder(keyring));
    if here.is_none() || here == last.folder {
        return Ok((sign(keyring, 0).await?, false));
    }
    let signed = sign_ledger(keyring, 0).await?;
    let is_behind = last.checkpoint.is_some_and(|last| signed.1.extends(&last).is_err());
    Ok((signed, is_behind))
}

#[boxed]
async fn sign_ledger(keyring: &Keyring, first: u64) -> Result<Signed> {
    let key = signing::signing_key(keyring).await?;
    keyring.journal.confirm_all().await?;
    let ledger = keyring.journal.store.ledger_from(first).await?;
    let checkpoint = Checkpoint::sign(&ledger, &key)?;
    let unsigned =
        trust::unsigned_among(keyring, amendments::stored_amendments(&keyring.journal).await?)
            .await?;
    match unsigned.first() {
        Some(first) => {
            Err(Error::Unsigned { count: unsigned.len(), first: erased::describe(first) })
        }
        None => Ok((checkpoint, ledger, key)),
    }
}

fn own_folder(keyring: &Keyring) -> Option<PathBuf> {
    turnseal_platform::real_path(keyring.journal.store.folder()?).ok()
}

/// Whether `folder` holds another store of this origin, and not this one under another path.
fn holds_twin(folder: &Path, keyring: &Keyring) -> bool {
    let identity = |folder: &Path| Some(turnseal_platform::FileInfo::at(folder).ok()?.identity);
    let own = &keyring.journal.store;
    identity(folder) != own.folder().as_deref().and_then(identity)
        && turnseal_log::local(folder, IfAbsent::Fail).is_ok_and(|it| it.origin() == own.origin())
}
