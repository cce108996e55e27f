//! Signing keys on disk.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use turnseal_core::Origin;
use turnseal_log::{Checkpoint, Error as StoreError, SigningKey, VerifyingKey};

use super::statement::Statement;
use crate::new_file::{Existing, NewFile};
use crate::{Error, Result};

const STATEMENTS: &str = "statements";
const SIGNER: &str = "folder";
const REPLAYED: &str = "replayed";

/// A folder outside any store that holds one Ed25519 key pair for each store.
///
/// `ORIGIN.key` is the private key, `ORIGIN.pub` the public one, `ORIGIN.checkpoint` the last
/// checkpoint that it signed, `ORIGIN.folder` where that store lay, `ORIGIN.replayed` the digests of
/// the cached rows that were found right, and `ORIGIN.statements` a copy of
/// the statements that it has signed.
#[derive(Clone, Debug)]
pub struct KeyFolder(PathBuf);

impl KeyFolder {
    /// The keys in `folder`. The folder is created with the first key.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// The public key of the store `origin`, if it is here. It writes nothing.
    pub fn verifying_key(&self, origin: Origin) -> Result<Option<VerifyingKey>> {
        match self.signing_key(origin) {
            Ok(Some(key)) => Ok(Some(key.verifying_key())),
            _ => self.read(origin, "pub"),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    pub(crate) fn signing_key(&self, origin: Origin) -> Result<Option<SigningKey>> {
        self.read(origin, "key")
    }

    /// Whether the files that accompany a key are here, which shows that there has been one.
    pub(crate) fn has_traces(&self, origin: Origin) -> bool {
        ["pub", "checkpoint", STATEMENTS].iter().any(|kind| self.path(origin, kind).exists())
    }

    /// Makes a key unless there is one. If two processes race, both get the winner's.
    pub(crate) fn create_key(&self, origin: Origin) -> Result<SigningKey> {
        self.keep_key(origin, &SigningKey::generate(origin)?)
    }

    /// Keeps `key` unless there is one, and returns the one that is kept.
    pub(crate) fn keep_key(&self, origin: Origin, key: &SigningKey) -> Result<SigningKey> {
        self.write(origin, "key", &key.expose(), Existing::Keep)?;
        let gone = || Error::file(&self.path(origin, "key"))(ErrorKind::NotFound.into());
        let key = self.signing_key(origin)?.ok_or_else(gone)?;
        self.write(origin, "pub", &key.verifying_key().to_string(), Existing::Replace).map(|()| key)
    }

    pub(crate) fn statements(&self, origin: Origin) -> Result<Vec<Statement>> {
        let path = self.path(origin, STATEMENTS);
        match std::fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            text => {
                Ok(text.map_err(Error::file(&path))?.lines().filter_map(Statement::parse).collect())
            }
        }
    }

    pub(crate) fn keep_statement(&self, origin: Origin, statement: &Statement) -> Result<()> {
        let all = self.statements(origin)?;
        let lines = Vec::from_iter(all.iter().chain([statement]).map(Statement::to_json));
        self.write(origin, STATEMENTS, &lines.join("\n"), Existing::Replace)
    }

    pub(crate) fn replayed(&self, origin: Origin) -> Vec<u8> {
        std::fs::read(self.path(origin, REPLAYED)).unwrap_or_default()
    }

    pub(crate) fn keep_replayed(&self, origin: Origin, digests: &[u8]) -> Result<()> {
        let mut file = NewFile::create(&self.path(origin, REPLAYED))?;
        file.write(digests)?;
        file.finish(Existing::Replace).map(drop)
    }

    pub(crate) fn last_checkpoint(&self, origin: Origin) -> Result<Option<Checkpoint>> {
        self.read(origin, "checkpoint")
    }

    pub(crate) fn keep_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.write(checkpoint.origin(), "checkpoint", &checkpoint.to_string(), Existing::Replace)
    }

    /// The folder of the local store that signed the last checkpoint. It is unknown to a copy of this
    /// key folder, whose checkpoint is its own.
    pub(crate) fn signer_folder(&self, origin: Origin) -> Option<PathBuf> {
        let paths = std::fs::read(self.path(origin, SIGNER)).ok()?;
        paths.strip_prefix(&self.signer_prefix()[..]).map(turnseal_platform::path_of)
    }

    pub(crate) fn keep_signer_folder(&self, origin: Origin, folder: &Path) -> Result<()> {
        let mut file = NewFile::create(&self.path(origin, SIGNER))?;
        file.write(&[&self.signer_prefix()[..], folder.as_os_str().as_encoded_bytes()].concat())?;
        file.finish(Existing::Replace).map(drop)
    }

    fn signer_prefix(&self) -> Vec<u8> {
        [self.0.canonicalize().unwrap_or_default().as_os_str().as_encoded_bytes(), b"\0"].concat()
    }

    /// Forgets the last checkpoint if the store in `folder` signed it, so that another store of that
    /// origin can sign again.
    pub(crate) fn forget_checkpoint_of(&self, origin: Origin, folder: &Path) -> Result<()> {
        if self.signer_folder(origin).as_deref() != Some(folder) {
            return Ok(());
        }
        let paths = ["checkpoint", SIGNER].map(|extension| self.path(origin, extension));
        let mut paths = paths.iter().filter(|path| path.exists());
        paths.try_for_each(|path| std::fs::remove_file(path).map_err(Error::file(path)))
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
