//! The keys that this store has pinned for other stores, on first receiving their sessions.

use serde::Deserialize;
use turnseal_core::{Origin, Record};

use crate::Result;
use crate::journal::{Journal, KeyLog, value_in};

/// The prefix of the logs that hold what was witnessed of each origin.
pub(crate) const PINS: &str = "/witness/";
/// The key-value log with the key of the first bundle from each origin.
pub(crate) const BUNDLE_KEYS: &str = "/bundles";

#[derive(Deserialize)]
struct Pin {
    key: Option<String>,
}

pub(crate) async fn bundle_key(journal: &Journal, origin: Origin) -> Result<Option<String>> {
    let first = KeyLog::new(journal, BUNDLE_KEYS).get(&format!("key/{origin}")).await?;
    first.map(|entry| entry.value()).transpose()
}

/// Whether this key is, or ever was, pinned for `origin`.
pub(crate) async fn has_pinned(journal: &Journal, origin: Origin, key: &str) -> Result<bool> {
    let log = journal.log(&format!("{PINS}{origin}"));
    let (last, mut records) =
        (journal.store.size(&log).await?.saturating_sub(1), journal.records_of(&log));
    // The log grows with every push, so try its last record first.
    for seqs in [last..last + 1, 0..last] {
        let mut was_pinned = false;
        let take = |_, record: &Record| {
            was_pinned |=
                value_in::<Pin>(record).is_some_and(|pin| pin.key.as_deref() == Some(key));
        };
        records.each(seqs, take).await?;
        if was_pinned {
            return Ok(true);
        }
    }
    Ok(bundle_key(journal, origin).await?.as_deref() == Some(key))
}
