//! Reading and adding the statements that a store's keys have signed.
//!
//! They are kept twice: in the log `/keys`, where checkpoints cover them, and beside the key, where
//! someone who can only write to the store cannot remove them.

use turnseal_core::{Record, Seq};
use turnseal_log::{Append, VerifyingKey};

use super::keyring::Keyring;
use super::statement::{Claims, Statement};
use crate::Result;

pub(crate) const LOG: &str = "/keys";

/// A store's statements, oldest first.
pub(crate) struct Statements {
    /// Those in the log. The last one names the store's current key.
    pub(crate) on_record: Vec<Statement>,
    pub(crate) beside_key: Vec<Statement>,
    /// The size of the log, including lost records.
    pub(crate) size: Seq,
}

impl Statements {
    pub(crate) async fn read(keyring: &Keyring) -> Result<Self> {
        let (size, mut on_record) = (keyring.journal.size(LOG).await?, Vec::new());
        let take = |_, record: &Record| on_record.extend(Statement::of(record));
        keyring.journal.records_of(&keyring.journal.log(LOG)).each(0..size, take).await?;
        let beside_key =
            keyring.key_folder().map(|keys| keys.statements(keyring.journal.store.origin()));
        Ok(Self { on_record, beside_key: beside_key.transpose()?.unwrap_or_default(), size })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Statement> {
        self.on_record.iter().chain(&self.beside_key)
    }

    /// The key that the store names.
    pub(crate) fn key(&self) -> Option<&VerifyingKey> {
        self.on_record.last().map(|last| &last.key)
    }

    pub(crate) fn of<'a>(&'a self, key: &'a VerifyingKey) -> impl Iterator<Item = &'a Claims> {
        self.all().filter(move |one| one.key == *key).map(|one| &one.claims)
    }

    /// The key that the store names, if it is not `key`. A key that `key` replaced does not count
    /// in a backup from before `key` was made.
    pub(crate) fn rival_of(&self, key: &VerifyingKey) -> Option<&VerifyingKey> {
        let is_backup = |named: &VerifyingKey| {
            self.on_record.iter().all(|one| one.key != *key)
                && self.of(key).any(|claims| claims.replaces.contains(&named.to_string()))
        };
        self.key().filter(|named| *named != key && !is_backup(named))
    }

    /// Adds a statement, unless the log has grown since it was read. Returns whether it did.
    pub(crate) async fn add(&self, keyring: &Keyring, statement: &Statement) -> Result<bool> {
        if let Some(keys) = keyring.key_folder() {
            keys.keep_statement(keyring.journal.store.origin(), statement)?;
        }
        let append = Append::new(LOG, vec![statement.to_record()?]);
        Ok(keyring.journal.write_at(self.size, append).await?.is_some())
    }
}
