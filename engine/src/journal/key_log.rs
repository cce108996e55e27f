//! A key-value store of JSON values, kept as a log of writes. One such log holds a host's keys;
//! others hold the server's tokens, outbox cursors and decisions on erasures.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::json::JsonText;
use turnseal_core::{Event, Seq, js};
use turnseal_log::Append;
use turnseal_projections::{Keys, Written};

use super::logs::{Journal, now, storable};
use super::projector::Projector;
use crate::{Error, Result};

/// The name of the [`Keys`] snapshots.
pub(crate) const KEYS: &str = "keys";
/// The log of the host's keys.
pub(crate) const KV_LOG: &str = "/kv";

#[derive(Clone)]
pub(crate) struct KeyLog {
    pub(crate) journal: Journal,
    pub(crate) log: &'static str,
    state: Arc<tokio::sync::Mutex<Projector<Keys>>>,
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
    pub(crate) fn new(key: &str, written: &Written) -> Option<Self> {
        Some(Self {
            key: key.to_owned(),
            version: written.version,
            json: written.json.clone()?,
            verbatim: written.verbatim,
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
        let state = journal.shared_state(log, || Projector::new(log, KEYS).into());
        Self { journal: journal.clone(), log, state }
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<KvEntry>> {
        self.read(|keys| KvEntry::new(key, keys.get(key)?)).await
    }

    pub(crate) async fn list(&self, prefix: &str) -> Result<Vec<KvEntry>> {
        let each = |keys: &Keys| {
            keys.starting_with(prefix)
                .filter_map(|(key, written)| KvEntry::new(key, written))
                .collect()
        };
        let mut entries: Vec<KvEntry> = self.read(each).await?;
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
        let mut state = self.state.lock().await;
        loop {
            let append = self.writing(key, Some(json.clone()))?;
            let written = state.catch_up(&self.journal).await?.get(key);
            let current = written.and_then(|written| KvEntry::new(key, written));
            if current.as_ref().map(|entry| entry.version) != version {
                return Ok(Err(Mismatch { current }));
            }
            if let Some(seqs) = self.journal.write_at(state.size, append).await? {
                return Ok(Ok(seqs.start));
            }
        }
    }

    pub(crate) async fn read<T>(&self, read: impl FnOnce(&Keys) -> T) -> Result<T> {
        let mut state = self.state.lock().await;
        let found = read(state.catch_up(&self.journal).await?);
        state.save(&self.journal).await.map(|()| found)
    }

    fn writing(&self, key: &str, json: Option<String>) -> Result<Append> {
        let event = Event::KeyWritten { key: key.to_owned(), json, verbatim: false };
        Ok(Append::new(self.log, vec![storable(now(), &event)?]))
    }
}

fn json(key: &str, value: &(impl Serialize + ?Sized)) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::BadValue { key: key.to_owned(), cause })
}
