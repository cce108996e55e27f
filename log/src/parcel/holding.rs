//! What a store holds of each session log, in the few bytes that tell another what to send.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Fate, LogId, Origin, Record, Seq};

use crate::amend::COMPANIONS;
use crate::{Hash, Result, Store};

/// How much of a log a store has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// Its records; none if it is damaged, so that it is sent anew.
    pub size: u64,
    /// Digests of the amendments in its [companion](crate::companion).
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    amendments: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_forgotten: bool,
}

impl Holding {
    /// The first record to send to a store that holds `theirs`, unless it lacks nothing.
    pub fn news_for(&self, theirs: &Self) -> Option<Seq> {
        if theirs.is_forgotten || self.size == 0 {
            None
        } else if !self.amendments.is_subset(&theirs.amendments) {
            Some(0)
        } else {
            (self.size > theirs.size).then_some(theirs.size)
        }
    }
}

pub(super) fn is_forgetting(record: &Record) -> bool {
    Amendment::of(record).is_some_and(|amendment| amendment.fate == Fate::Forgotten)
}

/// The session logs of a store, or those of them that one origin made.
pub async fn holdings(store: &dyn Store, of: Option<Origin>) -> Result<BTreeMap<LogId, Holding>> {
    let sessions =
        store.sizes(of, "").await?.into_iter().filter(|(log, _)| !log.name.starts_with('/'));
    let mut held: BTreeMap<_, _> =
        sessions.map(|(log, size)| (log, Holding { size, ..Holding::default() })).collect();
    let prefix = of.map_or(COMPANIONS.to_owned(), |origin| format!("{COMPANIONS}{origin}/"));
    for (companion, size) in store.sizes(Some(store.origin()), &prefix).await? {
        let amended = || {
            let (origin, name) = companion.name.strip_prefix(COMPANIONS)?.split_once('/')?;
            Some(LogId { origin: origin.parse().ok()?, name: name.into() })
        };
        let Some(holding) = amended().and_then(|log| held.get_mut(&log)) else { continue };
        let mut seq = 0;
        while seq < size
            && let Some(chunk) = store.read(&companion, seq).await?
        {
            for (_, record) in chunk.records_from(seq) {
                holding.amendments.insert(hex::encode(Hash::of(&[&record.payload]).half()));
                holding.is_forgotten |= is_forgetting(record);
            }
            seq = chunk.seqs().end;
        }
    }
    Ok(held)
}
