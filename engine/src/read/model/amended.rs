//! What a session's summary tells of its amendments.

use std::fmt::Debug;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Fate, Record, Seq, Timestamp};
use turnseal_log::{AmendmentLog, amendment_id};

use super::{Extent, Overview};

/// Records of a session that were redacted, forgotten, masked or lost, as its log tells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Amended {
    /// What tells it from the session's others, in every store.
    pub id: String,
    /// The record that says so.
    pub seq: Seq,
    /// When that was appended.
    pub at: Timestamp,
    /// What became of them.
    pub fate: Fate,
    /// Who did it, by their own account.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
    /// Whether a repair found them so, with no amendment left to say who had done it.
    pub is_reconstructed: bool,
    /// How many they are.
    pub count: u64,
    /// Their numbers.
    pub records: Vec<Range<Seq>>,
}

impl Amended {
    pub(crate) fn of(seq: Seq, record: &Record) -> Option<Self> {
        Some(Self::new(seq, record, Amendment::of(record)?))
    }

    pub(crate) fn new(seq: Seq, record: &Record, amendment: Amendment) -> Self {
        let (count, Amendment { fate, by, reason, is_reconstructed, records, .. }) =
            (amendment.count(), amendment);
        let (id, at) = (amendment_id(record), record.at);
        Self { id, seq, at, fate, by, reason, is_reconstructed, count, records }
    }

    pub(crate) fn only(self, records: Vec<Range<Seq>>) -> Self {
        Self { count: records.iter().map(|run| run.end - run.start).sum(), records, ..self }
    }

    /// Whether it tells of a loss that may have taken records of this track.
    pub(crate) fn may_have_cut(&self, extent: &Extent) -> bool {
        let (first, is_headless) = (extent.seqs().start, extent.is_headless());
        let is_after_start = self.records.last().is_some_and(|lost| lost.end > first);
        self.fate == Fate::Lost && self.seq > first && (is_after_start || is_headless)
    }
}

impl Overview {
    /// Whether a file has come in since the last loss, and none in view may lack records.
    pub(crate) fn is_healed(&self) -> bool {
        let extents = || self.in_view(None).into_iter().map(|at| &self.tracks[at].extent);
        let is_cut = |extent| self.amendments.iter().any(|amended| amended.may_have_cut(extent));
        self.is_forgotten()
            || extents().any(|extent| extent.source.is_some()) && !extents().any(is_cut)
    }

    /// Adds the amendments in the amendment log of another origin's log, and leaves out what was kept.
    pub(crate) fn take_amendment_log(&mut self, amendment_log: &AmendmentLog) {
        let added =
            amendment_log.amendments.iter().filter_map(|(seq, record)| Amended::of(*seq, record));
        let all = std::mem::take(&mut self.amendments).into_iter().chain(added);
        let in_effect = |amended: Amended| {
            let records = amendment_log.in_effect(&amended.id, &amended.records);
            (!records.is_empty()).then(|| amended.only(records.into_iter().collect()))
        };
        (self.amendments, self.amended_here) =
            (all.filter_map(in_effect).collect(), amendment_log.size);
    }
}
