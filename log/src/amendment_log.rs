//! Amendment logs, in which a store keeps its own amendments to another store's log.
//!
//! Only a log's origin may append to it, so other stores need a second log for this.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Event, Fate, LogId, Record, Seq, Timestamp};

use crate::{Patch, amendment_id};

/// The prefix of every amendment log's name.
pub(crate) const AMENDMENT_LOGS: &str = "/amendments/";
const KEPT: &str = "kept";

/// The name of the amendment log of `log`.
pub fn amendment_log(log: &LogId) -> String {
    format!("{AMENDMENT_LOGS}{}/{}", log.origin, log.name)
}

/// The log that the amendment log called `name` is about.
pub fn amendment_log_subject(name: &str) -> Option<LogId> {
    let (origin, name) = name.strip_prefix(AMENDMENT_LOGS)?.split_once('/')?;
    Some(LogId { origin: origin.parse().ok()?, name: name.into() })
}

/// The numbers in these ranges, which may be empty or overlap.
pub fn record_set<'a>(ranges: impl IntoIterator<Item = &'a Range<Seq>>) -> RangeSet<Seq> {
    ranges.into_iter().filter(|range| !range.is_empty()).cloned().collect()
}

/// The records of an amendment log, sorted by kind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AmendmentLog {
    /// This store's amendments and those that arrived with the log, with their numbers.
    pub amendments: Vec<(Seq, Record)>,
    /// The records on which other stores' amendments have no effect here.
    pub kept: Vec<Kept>,
    /// The number of records in the amendment log.
    pub size: Seq,
}

/// Records that another store has amended, and that this store keeps unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kept {
    /// That amendment's [id](amendment_id).
    pub amendment: String,
    /// What the amendment did in the other store.
    pub fate: Fate,
    /// When it was made.
    pub at: Timestamp,
    /// By whom.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
    /// The records.
    pub records: Vec<Range<Seq>>,
    /// Whether the sender erased text that this store still has, and so asks it to erase that too.
    pub is_request: bool,
    /// For a request to redact: the masks that each record would gain.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<Seq, Patch>,
}

impl Kept {
    /// An entry for this amendment that names no records yet.
    pub(crate) fn of(record: &Record, amendment: &Amendment) -> Self {
        Self {
            amendment: amendment_id(record),
            fate: amendment.fate,
            at: record.at,
            by: amendment.by.clone(),
            reason: amendment.reason.clone(),
            records: Vec::new(),
            is_request: false,
            patches: BTreeMap::new(),
        }
    }

    pub(crate) fn record(&self) -> Record {
        let data = serde_json::to_value(self).unwrap_or_default();
        Record::event(self.at, &Event::Custom { name: KEPT.to_owned(), data })
    }
}

impl<'a> FromIterator<&'a Record> for AmendmentLog {
    fn from_iter<I: IntoIterator<Item = &'a Record>>(records: I) -> Self {
        let mut amendment_log = Self::default();
        (0..).zip(records).for_each(|(seq, record)| amendment_log.take(seq, record));
        amendment_log
    }
}

impl AmendmentLog {
    /// Takes in the amendment log's next record.
    pub fn take(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        if let Some(amendment) = Amendment::of(record) {
            // A `Lost` amendment here is about the amendment log itself.
            self.amendments.extend((amendment.fate != Fate::Lost).then(|| (seq, record.clone())));
        } else if let Ok(Event::Custom { name, data }) = serde_json::from_slice(&record.payload)
            && name == KEPT
        {
            self.kept.extend(serde_json::from_value(data).ok());
        }
    }

    /// Those of an amendment's `records` on which it has effect here.
    pub fn in_effect(&self, amendment_id: &str, records: &[Range<Seq>]) -> RangeSet<Seq> {
        let mut named = record_set(records);
        let kept = self.kept.iter().filter(|kept| kept.amendment == amendment_id);
        record_set(kept.flat_map(|kept| &kept.records))
            .into_iter()
            .for_each(|run| named.remove(run));
        named
    }

    /// The records that arrived masked and have not been erased since. The store accepts their
    /// originals if they arrive later.
    pub(crate) fn awaited(&self) -> RangeSet<Seq> {
        let (mut awaited, mut erased) = (RangeSet::new(), RangeSet::new());
        for (_, record) in &self.amendments {
            let Some(amendment) = Amendment::of(record) else { continue };
            match amendment.fate {
                Fate::MaskedInTransit => {
                    awaited.extend(self.in_effect(&amendment_id(record), &amendment.records))
                }
                _ => erased.extend(record_set(&amendment.records)),
            }
        }
        let erasures = self.kept.iter().filter(|kept| kept.fate != Fate::MaskedInTransit);
        erased.extend(record_set(erasures.flat_map(|kept| &kept.records)));
        erased.into_iter().for_each(|run| awaited.remove(run));
        awaited
    }
}
