//! Secrets that outlive the line by which a rule knew them.
//!
//! Once `DB_PASSWORD=…` is masked or forgotten, no rule finds the bare password in a subagent or a
//! later turn. So the store keeps keyed fingerprints of such secrets, by session.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, LogId, Record, Seq};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Bar, Barred};

use super::BUILTIN;
use crate::recorder::{now, storable};
use crate::{Recorder, Result};

const LOG: &str = "/known";

#[derive(Serialize, Deserialize)]
struct Entry {
    sessions: Vec<String>,
    bars: Vec<Bar>,
}

/// All that a store remembers. Without its key, that is nothing.
#[derive(Default)]
pub(crate) struct Remembered {
    /// How much of their log they come from.
    size: Seq,
    key: Option<SigningKey>,
    bars: HashMap<String, BTreeSet<Bar>>,
}

fn no_texts(key: &SigningKey) -> Barred {
    Barred::new(key.derive("known secret"))
}

impl Remembered {
    pub(crate) async fn load(recorder: &Recorder) -> Result<Self> {
        let size = recorder.size(LOG).await?;
        let mut all = Self { size, ..Self::default() };
        if size == 0 {
            return Ok(all);
        }
        all.key = recorder.existing_key().ok().flatten();
        let take = |_, record: &Record| {
            if let Ok(Event::Custom { data, .. }) = serde_json::from_slice(&record.payload)
                && let Ok(Entry { sessions, bars }) = serde_json::from_value(data)
            {
                for session in sessions {
                    all.bars.entry(session).or_default().extend(bars.iter().cloned());
                }
            }
        };
        recorder.records_of(&recorder.log(LOG)).each(0..size, take).await?;
        Ok(all)
    }

    pub(crate) async fn is_current(&self, recorder: &Recorder) -> Result<bool> {
        Ok(recorder.size(LOG).await? == self.size)
    }

    /// The secrets of any of these sessions, with a digest of them.
    pub(crate) fn of<'a>(
        &self,
        sessions: impl IntoIterator<Item = &'a str>,
    ) -> Option<(Barred, u64)> {
        let bars = sessions.into_iter().filter_map(|session| self.bars.get(session)).flatten();
        let bars = BTreeSet::from_iter(bars);
        let mut barred = no_texts(self.key.as_ref().filter(|_| !bars.is_empty())?);
        bars.iter().for_each(|bar| barred.insert((*bar).clone()));
        let described = serde_json::to_vec(&bars).unwrap_or_default();
        Some((barred, xxhash_rust::xxh3::xxh3_64(&described)))
    }

    /// Whether it has this text for each of these sessions.
    pub(crate) fn has(&self, sessions: &[String], text: &[u8]) -> bool {
        let Some(bar) = self.key.as_ref().and_then(|key| no_texts(key).bar(text)) else {
            return false;
        };
        sessions
            .iter()
            .all(|session| self.bars.get(session).is_some_and(|bars| bars.contains(&bar)))
    }
}

impl Recorder {
    /// Remembers these secrets for these sessions and their families, if the store's key is here.
    pub(crate) async fn remember(&self, sessions: Vec<String>, texts: &[Vec<u8>]) -> Result<()> {
        if texts.is_empty() {
            return Ok(());
        }
        let Some(key) = self.key_if_here().await? else { return Ok(()) };
        let barred = no_texts(&key);
        let entry =
            Entry { sessions, bars: texts.iter().flat_map(|text| barred.bars(text)).collect() };
        let (name, data) = ("known".to_owned(), serde_json::to_value(entry).unwrap_or_default());
        let record = storable(now(), &Event::Custom { name, data })?;
        self.write(Append::new(LOG, vec![record])).await.map(drop)
    }

    /// Before an erasure in these logs: remembers their families' secrets, except those in `barred`.
    pub(crate) async fn remember_secrets(&self, logs: &[LogId], barred: &[Vec<u8>]) -> Result<()> {
        if logs.is_empty() || !self.can_sign() {
            return Ok(());
        }
        let masks = self.masks(logs, self.masking.as_deref().unwrap_or(&BUILTIN)).await?;
        let remembered = Remembered::load(self).await?;
        for (sessions, mut texts) in masks.by_family() {
            texts.retain(|text| !barred.contains(text) && !remembered.has(&sessions, text));
            self.remember(sessions, &texts).await?;
        }
        Ok(())
    }
}
