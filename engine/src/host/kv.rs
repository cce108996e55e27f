//! A key-value store whose every write is a record.

use serde::Serialize;
use turnseal_core::Seq;

use crate::Result;
use crate::integrity::{Integrity, masks};
use crate::journal::{KV_LOG, KeyLog, KvEntry, Mismatch};

/// Keys and JSON values. Each write is durable when it returns, and atomic across processes.
#[derive(Clone)]
pub struct Kv {
    pub(super) keys: KeyLog,
    integrity: Integrity,
}

impl Kv {
    pub(crate) fn new(integrity: &Integrity) -> Self {
        Self { keys: KeyLog::new(&integrity.journal, KV_LOG), integrity: integrity.clone() }
    }

    /// The key's entry. A stored `null` is a value.
    pub async fn get(&self, key: &str) -> Result<Option<KvEntry>> {
        let mut entry = self.keys.get(key).await?;
        self.mask(entry.as_mut_slice()).await.map(|()| entry)
    }

    async fn mask(&self, entries: &mut [KvEntry]) -> Result<()> {
        let Some(rules) = self.integrity.rules.as_deref().filter(|_| !entries.is_empty()) else {
            return Ok(());
        };
        let masker =
            masks::masks(&self.integrity, &[self.keys.journal.log(KV_LOG)], rules).await?.masker();
        for entry in entries {
            (entry.key, entry.json) = (masker.mask(&entry.key), masker.mask(&entry.json));
        }
        Ok(())
    }

    /// The entries whose keys start with `prefix`, in the order of their UTF-16 code units.
    pub async fn list(&self, prefix: &str) -> Result<Vec<KvEntry>> {
        let mut entries = self.keys.list(prefix).await?;
        self.mask(&mut entries).await.map(|()| entries)
    }

    /// Sets a key, and returns its new version.
    pub async fn put(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<Seq> {
        self.keys.put(key, value).await
    }

    /// Removes a key, whether or not it exists.
    pub async fn delete(&self, key: &str) -> Result<()> {
        self.keys.delete(key).await
    }

    /// Sets a key that does not exist.
    pub async fn put_if_absent(
        &self,
        key: &str,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Result<Seq, Mismatch>> {
        self.keys.put_if(key, None, value).await
    }

    /// Sets a key that exists with this version.
    pub async fn put_if_version(
        &self,
        key: &str,
        version: Seq,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Result<Seq, Mismatch>> {
        self.keys.put_if(key, Some(version), value).await
    }
}
