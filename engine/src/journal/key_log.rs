//! A key-value store of JSON values, kept as a log of writes. One such log holds a host's keys;
//! others hold the server's tokens, outbox cursors and decisions on erasures.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::json::JsonText;
use turnseal_core::{Event, Seq, js};
use turnseal_log::Append;
use turnseal_projections::Written;

use super::key_index::{KeyIndex, Wanted};
use super::logs::{Journal, now, storable};
use crate::{Error, Result};

/// The log of the host's keys.
pub(crate) const KV_LOG: &str = "/kv";

#[derive(Clone)]
pub(crate) struct KeyLog {
    pub(crate) journal: Journal,
    pub(crate) log: &'static str,
    state: Arc<tokio::sync::Mutex<KeyIndex>>,
}

/// A key with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KvEntry {
    /// The key.
    pub key: String,
    /// The sequence number of the key's last write. Versions are never reused.
    pub version: Seq,
    /// The value as JSON text. A value imported from bdk is kept verbatim, and may be corrupt.
    pub json: String,
    pub(crate) verbatim: bool,
}

/// Why a conditional write failed: the key does not have the expected version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The key's current entry, if it exists.
    pub current: Option<KvEntry>,
}

impl KvEntry {
    pub(crate) fn new((key, written): (String, Written)) -> Option<Self> {
        Some(Self {
            key,
            version: written.version,
            verbatim: written.verbatim,
            json: written.json?,
        })
    }

    /// The value, to pass on or write out. Unlike a tree of values, it takes no memory.
    pub fn text(&self) -> Result<JsonText<'_>> {
        // Only a parser finds a number that is out of range, or half a surrogate pair.
        let checked = |text| serde_json::to_writer(std::io::sink(), &text).map(|()| text);
        JsonText::new(self.json.as_bytes())
            .and_then(checked)
            .map_err(|cause| Error::BadValue { key: self.key.clone(), cause })
    }

    /// Deserialises the value.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json)
            .map_err(|cause| Error::BadValue { key: self.key.clone(), cause })
    }
}

impl KeyLog {
    /// All handles on one `log` in this process share their in-memory state.
    pub(crate) fn new(journal: &Journal, log: &'static str) -> Self {
        let state = journal.shared_state(log, || KeyIndex::new(journal.log(log)).into());
        Self { journal: journal.clone(), log, state }
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<KvEntry>> {
        let found = self.state.lock().await.find(&self.journal, Wanted::Key(key)).await?;
        Ok(found.into_iter().find_map(KvEntry::new))
    }

    pub(crate) async fn list(&self, prefix: &str) -> Result<Vec<KvEntry>> {
        let found = self.last_writes(prefix).await?;
        let mut entries = Vec::from_iter(found.into_iter().filter_map(KvEntry::new));
        entries.sort_by(|a, b| js::order(&a.key, &b.key));
        Ok(entries)
    }

    pub(crate) async fn put(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<Seq> {
        Ok(self.journal.write(self.writing(key, Some(json(key, value)?))?).await?.start)
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<()> {
        self.journal.write(self.writing(key, None)?).await.map(drop)
    }

    /// Sets the key if it has this version, or with `None` if it does not exist. The append is
    /// conditional on the log's size, so no process can write between the test and the set.
    pub(crate) async fn put_if(
        &self,
        key: &str,
        version: Option<Seq>,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Result<Seq, Mismatch>> {
        let json = json(key, value)?;
        loop {
            let append = self.writing(key, Some(json.clone()))?;
            // The write may wait for another process, and readers must not wait with it.
            let (found, size) = {
                let mut state = self.state.lock().await;
                (state.find(&self.journal, Wanted::Key(key)).await?, state.size)
            };
            let current = found.into_iter().find_map(KvEntry::new);
            if current.as_ref().map(|entry| entry.version) != version {
                return Ok(Err(Mismatch { current }));
            }
            if let Some(seqs) = self.journal.write_at(size, append).await? {
                return Ok(Ok(seqs.start));
            }
        }
    }

    /// The last write to each key that starts with `prefix`, deleted ones too.
    pub(crate) async fn last_writes(&self, prefix: &str) -> Result<BTreeMap<String, Written>> {
        self.state.lock().await.find(&self.journal, Wanted::Prefix(prefix)).await
    }

    fn writing(&self, key: &str, json: Option<String>) -> Result<Append> {
        let event = Event::KeyWritten { key: key.to_owned(), json, verbatim: false };
        Ok(Append::new(self.log, vec![storable(now(), &event)?]))
    }
}

fn json(key: &str, value: &(impl Serialize + ?Sized)) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::BadValue { key: key.to_owned(), cause })
}
