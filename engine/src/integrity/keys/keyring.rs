//! Where a store's signing key is kept: in the store itself, or in a folder apart from it.

use turnseal_log::SigningKey;

use super::folder::KeyFolder;
use crate::journal::Journal;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Keyring {
    pub(crate) journal: Journal,
    pub(crate) folder: Option<KeyFolder>,
}

impl Keyring {
    /// The folder of keys, unless the store keeps its own.
    pub(crate) fn key_folder(&self) -> Option<&KeyFolder> {
        self.folder.as_ref().filter(|_| self.journal.store.signing_key().is_none())
    }

    pub(crate) fn can_sign(&self) -> bool {
        self.folder.is_some() || self.journal.store.signing_key().is_some()
    }

    /// The private key if there is one, without checking that the store names it.
    pub(crate) fn existing_key(&self) -> Result<Option<SigningKey>> {
        match self.key_folder() {
            Some(keys) => keys.signing_key(self.journal.store.origin()),
            None => Ok(self.journal.store.signing_key()),
        }
    }

    pub(crate) fn key_missing(&self) -> Error {
        self.key_folder().map_or(Error::NoKeys, |keys| Error::KeyMissing(keys.folder().to_owned()))
    }
}
