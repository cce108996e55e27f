//! Remembers which cached rows a verification has found right, so that the next need not replay their logs.
//!
//! Each is a digest of a log's root together with its rows. The digests lie beside the store's key,
//! where whoever can write only to the store cannot add one. Every record is hashed all the same.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use turnseal_log::{LogSurvey, Tables};

use crate::Result;
use crate::integrity::keys::keyring::Keyring;
use crate::journal::cache::code_stamp;
use crate::journal::{decode, key};
use crate::read::{MODEL_TABLES, Overview, Part, SharedFacts};

/// A smaller store is replayed in no time, and gets no file.
const RECORDS_MIN: u64 = 10_000;

pub(super) type Receipt = [u8; 32];

/// The receipts of the last verification of the whole store.
#[derive(Default)]
pub(super) struct Replayed(pub(super) BTreeSet<Receipt>);

impl Replayed {
    pub(super) fn load(keyring: &Keyring) -> Self {
        let bytes = keyring
            .key_folder()
            .map(|keys| keys.replayed(keyring.journal.store.origin()))
            .unwrap_or_default();
        Self(bytes.as_chunks().0.iter().copied().collect())
    }

    /// Without the file, the next verification is only slower.
    pub(super) fn save(&self, keyring: &Keyring, records: u64) {
        if let Some(keys) = keyring.key_folder().filter(|_| records >= RECORDS_MIN) {
            let _ = keys.keep_replayed(
                keyring.journal.store.origin(),
                Vec::from_iter(self.0.iter().copied()).as_flattened(),
            );
        }
    }
}

/// A log's rows as they are cached now.
pub(super) struct Cached {
    pub(super) receipt: Receipt,
    pub(super) overview: Overview,
    pub(super) shared: SharedFacts,
}

/// `None` unless the ledger has the log's root and its rows are current.
pub(super) async fn cached(survey: &LogSurvey, tables: &dyn Tables) -> Result<Option<Cached>> {
    let Some(head) = survey.confirmed.iter().find(|head| head.size == survey.size) else {
        return Ok(None);
    };
    let (key, is_current) = (key(&survey.log), |stamp| stamp == survey.size);
    let (mut digest, mut overview, mut shared) = (Sha256::new(), None, None);
    digest.update([&code_stamp()[..], &head.size.to_le_bytes(), &head.root.0].concat());
    for table in MODEL_TABLES.iter().copied().flatten().copied() {
        let row = tables.get(table, &key).await?.unwrap_or_default();
        digest.update((row.len() as u64).to_le_bytes());
        digest.update(&row);
        if table == Overview::TABLE {
            overview = decode(&row, is_current);
        } else if table == SharedFacts::TABLE {
            shared = decode(&row, is_current);
        }
    }
    Ok(overview.zip(shared).map(|(overview, shared)| Cached {
        receipt: digest.finalize().into(),
        overview,
        shared,
    }))
}
