//! Remembering secrets after the line that revealed them is erased.
//!
//! Once `DB_PASSWORD=…` is masked or forgotten, no rule finds the bare password in a subagent or a
//! later turn. So the store keeps keyed fingerprints of such secrets, by session.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use turnseal_core::{Record, Seq};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Fingerprint, Fingerprints};

use crate::Result;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::signing;
use crate::journal::{Journal, now, value_in, value_record};

const LOG: &str = "/known";

#[derive(Serialize, Deserialize)]
struct Entry {
    sessions: Vec<String>,
    #[serde(rename = "bars")]
    fingerprints: Vec<Fingerprint>,
}

/// The fingerprints that a store remembers. Without its key, they recognise nothing.
#[derive(Default)]
pub(crate) struct Remembered {
    /// The size of the log when it was read.
    size: Seq,
    key: Option<SigningKey>,
    fingerprints: HashMap<String, BTreeSet<Fingerprint>>,
}

fn no_texts(key: &SigningKey) -> Fingerprints {
    Fingerprints::new(key.derive("known secret"))
}

impl Remembered {
    pub(crate) async fn load(keyring: &Keyring) -> Result<Self> {
        let size = keyring.journal.size(LOG).await?;
        let mut all = Self { size, ..Self::default() };
        if size == 0 {
            return Ok(all);
        }
        all.key = keyring.existing_key().ok().flatten();
        let take = |_, record: &Record| {
            if let Some(Entry { sessions, fingerprints }) = value_in(record) {
                for session in sessions {
                    all.fingerprints
                        .entry(session)
                        .or_default()
                        .extend(fingerprints.iter().cloned());
                }
            }
        };
        keyring.journal.records_of(&keyring.journal.log(LOG)).each(0..size, take).await?;
        Ok(all)
    }

    /// The key of the fingerprints, if there are any and it is here.
    pub(crate) fn into_key(self) -> Option<SigningKey> {
        self.key
    }

    pub(crate) async fn is_current(&self, journal: &Journal) -> Result<bool> {
        Ok(journal.size(LOG).await? == self.size)
    }

    /// The secrets of any of these sessions, with a digest of them.
    pub(crate) fn of<'a>(
        &self,
        sessions: impl IntoIterator<Item = &'a str>,
    ) -> Option<(Fingerprints, u64)> {
        let fingerprints =
            sessions.into_iter().filter_map(|session| self.fingerprints.get(session)).flatten();
        let fingerprints = BTreeSet::from_iter(fingerprints);
        let mut set = no_texts(self.key.as_ref().filter(|_| !fingerprints.is_empty())?);
        fingerprints.iter().for_each(|fingerprint| set.insert((*fingerprint).clone()));
        let described = serde_json::to_vec(&fingerprints).unwrap_or_default();
        Some((set, xxhash_rust::xxh3::xxh3_64(&described)))
    }

    pub(crate) fn has(&self, sessions: &[String], text: &[u8]) -> bool {
        let Some(fingerprint) = self.key.as_ref().and_then(|key| no_texts(key).fingerprint(text))
        else {
            return false;
        };
        sessions.iter().all(|session| {
            self.fingerprints
                .get(session)
                .is_some_and(|fingerprints| fingerprints.contains(&fingerprint))
        })
    }
}

/// Remembers these secrets for these sessions and their families, if the store's key is here.
pub(crate) async fn remember(
    keyring: &Keyring,
    sessions: Vec<String>,
    texts: &[Vec<u8>],
) -> Result<()> {
    if texts.is_empty() {
        return Ok(());
    }
    let Some(key) = signing::key_if_here(keyring).await? else { return Ok(()) };
    let set = no_texts(&key);
    let entry = Entry {
        sessions,
        fingerprints: texts.iter().flat_map(|text| set.fingerprints(text)).collect(),
    };
    let record = value_record(now(), "known", &entry)?;
    keyring.journal.write(Append::new(LOG, vec![record])).await.map(drop)
}
