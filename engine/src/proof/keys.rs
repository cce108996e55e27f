//! Signing keys on disk.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::str::FromStr;

use turnseal_core::Origin;
use turnseal_log::{Checkpoint, Error as StoreError, SigningKey, VerifyingKey};

use crate::output::{Existing, NewFile};
use crate::{Error, Result};

/// A folder, apart from any store, with one Ed25519 key pair for each store that has signed.
///
/// `ORIGIN.key` is the private key, `ORIGIN.pub` the public one, and `ORIGIN.checkpoint` the last
/// checkpoint that it signed.
#[derive(Clone, Debug)]
pub struct KeyFolder(PathBuf);

impl KeyFolder {
    /// The keys in `folder`, which is created with the first of them.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// The public key of the store `origin`, if it is here. It writes nothing.
    pub fn verifying_key(&self, origin: Origin) -> Result<Option<VerifyingKey>> {
        match self.read(origin, "pub")? {
            None => Ok(self.existing_key(origin)?.map(|key| key.verifying_key())),
            key => Ok(key),
        }
    }

    pub(crate) fn existing_key(&self, origin: Origin) -> Result<Option<SigningKey>> {
        self.read(origin, "key")
    }

    pub(crate) fn signing_key(&self, origin: Origin) -> Result<SigningKey> {
        if let Some(key) = self.existing_key(origin)? {
            return Ok(key);
        }
        // A second key would pass for the first, and then fail with everyone who holds that.
        let missing = || {
            Error::file(&self.path(origin, "key"))(std::io::Error::other(
                "the private key is missing; restore it, or remove the .pub file beside it to make a new one",
            ))
        };
        if self.path(origin, "pub").exists() && !self.path(origin, "key").exists() {
            return Err(missing());
        }
        // Of two processes that both make a key, one gets its file in first.
        self.write(origin, "key", &SigningKey::generate(origin)?.expose(), Existing::Keep)?;
        let key = self.existing_key(origin)?.ok_or_else(missing)?;
        self.write(origin, "pub", &key.verifying_key().to_string(), Existing::Replace).map(|()| key)
    }

    pub(super) fn last_checkpoint(&self, origin: Origin) -> Result<Option<Checkpoint>> {
        self.read(origin, "checkpoint")
    }

    pub(super) fn keep_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.write(checkpoint.origin(), "checkpoint", &checkpoint.to_string(), Existing::Replace)
    }

    fn path(&self, origin: Origin, extension: &str) -> PathBuf {
        self.0.join(format!("{origin}.{extension}"))
    }

    fn read<T: FromStr<Err = StoreError>>(
        &self,
        origin: Origin,
        extension: &str,
    ) -> Result<Option<T>> {
        let path = self.path(origin, extension);
        let parse = |text: String| text.parse().map_err(std::io::Error::other);
        match std::fs::read_to_string(&path).and_then(parse) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(Error::file(&path)),
        }
    }

    fn write(&self, origin: Origin, extension: &str, text: &str, existing: Existing) -> Result<()> {
        let mut file = NewFile::create(&self.path(origin, extension))?;
        file.write(format!("{}\n", text.trim_end()).as_bytes())?;
        file.finish(existing).map(drop)
    }
}
