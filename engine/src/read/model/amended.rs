//! Amendments as a session's summary shows them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Fate, Record, Seq, Timestamp};
use turnseal_log::{AmendmentLog, amendment_id};

use super::{Extent, Overview};

/// An amendment: a note that some of a session's records were redacted, forgotten, masked or lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Amended {
    /// The amendment's id. It is unique within the session, and the same in every store.
    pub id: String,
    /// The sequence number of the amendment's own record.
    pub seq: Seq,
    /// When the amendment was made.
    pub at: Timestamp,
    /// What became of the records.
    pub fate: Fate,
    /// Who made the amendment. Nothing checks the name.
    pub by: String,
    /// The reason that they gave.
    pub reason: Option<String>,
    /// Whether a repair found the records erased, with no amendment left to say by whom.
    pub is_reconstructed: bool,
    /// How many records it covers.
    pub count: u64,
    /// The sequence numbers of those records.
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

    /// Whether this is a loss that may have taken records of this track.
    pub(crate) fn may_have_cut(&self, extent: &Extent) -> bool {
        let (first, is_headless) = (extent.seqs().start, extent.is_headless());
        let is_after_start = self.records.last().is_some_and(|lost| lost.end > first);
        self.fate == Fate::Lost
            && self.seq > first
            && (is_after_start || is_headless || extent.lacks_base)
    }
}

impl Overview {
    /// Whether imports have made up for all losses, so that no file in view may lack records.
    pub(crate) fn is_healed(&self) -> bool {
        let extents = || self.in_view(None).into_iter().map(|at| &self.tracks[at].extent);
        let is_cut = |extent| self.amendments.iter().any(|amended| amended.may_have_cut(extent));
        self.is_forgotten()
            || extents().any(|extent| extent.source.is_some()) && !extents().any(is_cut)
    }

    /// Adds a foreign log's local amendments, and drops records whose erasure was not accepted.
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
