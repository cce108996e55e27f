//! Summarises what a store has of each session log, so that another can tell what to send.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Fate, LogId, Origin, Seq};

use crate::amendment_log::AMENDMENT_LOGS;
use crate::{AmendmentLog, Error, Hash, Result, Store, amendment_log_subject, record_set};

/// How much of a log a store has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// The number of records; 0 if the log is damaged, so that it is sent again.
    pub size: u64,
    /// Digests of the erasures in its [`AmendmentLog`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    amendments: BTreeSet<String>,
    /// The records that arrived masked, whose originals the store would accept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    awaited: Vec<Range<Seq>>,
}

impl Holding {
    /// The first record to send to a store that has `theirs`, or `None` if it lacks nothing. With
    /// `is_exact`, originals of records that it has only in masked form count as lacking.
    pub fn news_for(&self, theirs: &Self, is_exact: bool) -> Option<Seq> {
        let has_originals = || {
            let ours = record_set(&self.awaited);
            let awaited = record_set(&theirs.awaited).into_iter();
            awaited.flat_map(|run| Vec::from_iter(ours.gaps(&run))).any(|run| run.start < self.size)
        };
        if self.size == 0 {
            None
        } else if !self.amendments.is_subset(&theirs.amendments) || is_exact && has_originals() {
            Some(0)
        } else {
            (self.size > theirs.size).then_some(theirs.size)
        }
    }
}

/// The session logs of a store, or those of them that one origin made.
pub async fn holdings(store: &dyn Store, of: Option<Origin>) -> Result<BTreeMap<LogId, Holding>> {
    let sessions =
        store.sizes(of, "").await?.into_iter().filter(|(log, _)| !log.name.starts_with('/'));
    let mut held: BTreeMap<_, _> =
        sessions.map(|(log, size)| (log, Holding { size, ..Holding::default() })).collect();
    let prefix =
        of.map_or(AMENDMENT_LOGS.to_owned(), |origin| format!("{AMENDMENT_LOGS}{origin}/"));
    for (own, size) in store.sizes(Some(store.origin()), &prefix).await? {
        let Some(holding) = amendment_log_subject(&own.name).and_then(|log| held.get_mut(&log))
        else {
            continue;
        };
        let (mut amendment_log, mut next) = (AmendmentLog::default(), 0);
        while next < size {
            match store.read(&own, next).await {
                Ok(Some(chunk)) => {
                    chunk
                        .records_from(next)
                        .for_each(|(seq, record)| amendment_log.take(seq, record));
                    next = chunk.seqs().end;
                }
                Ok(None) => break,
                Err(Error::Damaged(_)) => (holding.size, next) = (0, size),
                Err(error) => return Err(error),
            }
        }
        holding.awaited = amendment_log.awaited().into_iter().collect();
        for (_, record) in &amendment_log.amendments {
            if Amendment::of(record).is_some_and(|one| one.fate != Fate::MaskedInTransit) {
                holding.amendments.insert(hex::encode(Hash::of(&[&record.payload]).half()));
            }
        }
    }
    Ok(held)
}
