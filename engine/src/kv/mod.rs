//! A key-value store whose every write is a record.

mod bdk;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::{Event, Seq, js};
use turnseal_log::Append;
use turnseal_projections::{Keys, Written};

pub use self::bdk::KvTransfer;
use crate::parallel::locked;
use crate::recorder::{now, storable};
use crate::tracked::Projector;
use crate::{Error, Recorder, Result, Rules};

/// The name of the [`Keys`] snapshots.
pub(crate) const KEYS: &str = "keys";
pub(crate) const LOG: &str = "/kv";

type State = Arc<tokio::sync::Mutex<Projector<Keys>>>;

/// The keys that this process has read, by log.
#[derive(Default)]
pub(crate) struct Spaces(Mutex<HashMap<&'static str, State>>);

/// Keys and JSON values. Each write is durable when it returns, and atomic across processes.
#[derive(Clone)]
pub struct Kv {
    recorder: Recorder,
    log: &'static str,
    state: State,
    /// The rules by which [`Kv::get`] and [`Kv::list`] mask.
    masking: Option<Arc<Rules>>,
}

/// A key with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KvEntry {
    /// The key.
    pub key: String,
    /// The sequence number of its last write. No version ever comes back.
    pub version: Seq,
    /// The value as JSON text. One imported from bdk is as that stored it, and may be corrupt.
    pub json: String,
    verbatim: bool,
}

/// A conditional write that did not happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// What the key holds instead, if it exists.
    pub current: Option<KvEntry>,
}

impl KvEntry {
    fn new(key: &str, written: &Written) -> Option<Self> {
        Some(Self {
            key: key.to_owned(),
            version: written.version,
            json: written.json.clone()?,
            verbatim: written.verbatim,
        })
    }

    /// The value.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json)
            .map_err(|cause| Error::BadValue { key: self.key.clone(), cause })
    }
}

impl Recorder {
    /// The store's keys and values.
    pub fn kv(&self) -> Kv {
        Kv { masking: self.masking.clone(), ..Kv::in_log(self, LOG) }
    }
}

impl Kv {
    pub(crate) fn in_log(recorder: &Recorder, log: &'static str) -> Self {
        let mut spaces = locked(&recorder.shared.spaces.0);
        let state =
            spaces.entry(log).or_insert_with(|| Arc::new(Projector::new(log, KEYS).into())).clone();
        Self { recorder: recorder.clone(), log, state, masking: None }
    }

    /// The key's entry. A stored `null` is a value.
    pub async fn get(&self, key: &str) -> Result<Option<KvEntry>> {
        let mut entry = self.get_exact(key).await?;
        self.mask(entry.as_mut_slice()).await.map(|()| entry)
    }

    async fn get_exact(&self, key: &str) -> Result<Option<KvEntry>> {
        self.read(|keys| KvEntry::new(key, keys.get(key)?)).await
    }

    async fn mask(&self, entries: &mut [KvEntry]) -> Result<()> {
        let Some(rules) = self.masking.as_deref().filter(|_| !entries.is_empty()) else {
            return Ok(());
        };
        let masker = self.recorder.masks(&[self.recorder.log(self.log)], rules).await?.masker();
        for entry in entries {
            (entry.key, entry.json) = (masker.mask(&entry.key), masker.mask(&entry.json));
        }
        Ok(())
    }

    /// The entries whose keys start with `prefix`, in the order of their UTF-16 code units.
    pub async fn list(&self, prefix: &str) -> Result<Vec<KvEntry>> {
        let each = |keys: &Keys| {
            keys.starting_with(prefix)
                .filter_map(|(key, written)| KvEntry::new(key, written))
                .collect()
        };
        let mut entries: Vec<KvEntry> = self.read(each).await?;
        entries.sort_by(|a, b| js::order(&a.key, &b.key));
        self.mask(&mut entries).await.map(|()| entries)
    }

    /// Sets a key, and returns its new version.
    pub async fn put(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<Seq> {
        let record = storable(now(), &write(key, value)?)?;
        Ok(self.recorder.write(Append::new(self.log, vec![record])).await?.start)
    }

    /// Removes a key, whether or not it exists.
    pub async fn delete(&self, key: &str) -> Result<()> {
        let event = Event::KeyWritten { key: key.to_owned(), json: None, verbatim: false };
        self.recorder.write(Append::new(self.log, vec![storable(now(), &event)?])).await.map(drop)
    }

    /// Sets a key that does not exist.
    pub async fn put_if_absent(
        &self,
        key: &str,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Result<Seq, Mismatch>> {
        self.write_if(key, None, write(key, value)?).await
    }

    /// Sets a key that exists with this version.
    pub async fn put_if_version(
        &self,
        key: &str,
        version: Seq,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Result<Seq, Mismatch>> {
        self.write_if(key, Some(version), write(key, value)?).await
    }

    /// The append names the log's size, so no write of any process can come between test and set.
    async fn write_if(
        &self,
        key: &str,
        version: Option<Seq>,
        event: Event,
    ) -> Result<Result<Seq, Mismatch>> {
        let record = storable(now(), &event)?;
        let mut state = self.state.lock().await;
        loop {
            let current = state
                .catch_up(&self.recorder)
                .await?
                .get(key)
                .and_then(|written| KvEntry::new(key, written));
            if current.as_ref().map(|entry| entry.version) != version {
                return Ok(Err(Mismatch { current }));
            }
            let append = Append::new(self.log, vec![record.clone()]);
            if let Some(seqs) = self.recorder.write_at(state.size, append).await? {
                return Ok(Ok(seqs.start));
            }
        }
    }

    async fn read<T>(&self, read: impl FnOnce(&Keys) -> T) -> Result<T> {
        let mut state = self.state.lock().await;
        let found = read(state.catch_up(&self.recorder).await?);
        state.save(&self.recorder).await.map(|()| found)
    }
}

fn write(key: &str, value: &(impl Serialize + ?Sized)) -> Result<Event> {
    let json = serde_json::to_string(value)
        .map_err(|cause| Error::BadValue { key: key.to_owned(), cause })?;
    Ok(Event::KeyWritten { key: key.to_owned(), json: Some(json), verbatim: false })
}
