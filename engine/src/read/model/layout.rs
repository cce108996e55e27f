//! Where a log's tracks and amendments lie, found without decoding any record.

use turnseal_core::{Record, RecordKind, Seq, SessionId};

use super::amended::Amended;
use super::{Extent, Overview};
use crate::Result;
use crate::journal::{Journal, Resumable};

#[derive(Clone, Default)]
pub(crate) struct LogLayout {
    pub(crate) size: Seq,
    pub(crate) extents: Vec<Extent>,
    pub(crate) amendments: Vec<Amended>,
}

impl LogLayout {
    /// Takes a log's layout from its size and cached overview.
    pub(crate) fn of((size, overview): &(Seq, Overview)) -> Self {
        let extents = overview.tracks.iter().map(|track| track.extent.clone()).collect();
        Self { size: *size, extents, amendments: overview.amendments.clone() }
    }

    /// Reads the log's new records. Returns false if any of them is lost.
    pub(crate) async fn catch_up(
        &mut self,
        journal: &Journal,
        session: &SessionId,
    ) -> Result<bool> {
        let mut records = journal.records(session);
        records.catch_up(self, journal.size(session.as_str()).await?).await?;
        Ok(records.lost.is_empty())
    }
}

impl Resumable for LogLayout {
    fn size(&self) -> Seq {
        self.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        if record.is_erased() || record.kind == RecordKind::AMENDMENT {
            return self.amendments.extend(Amended::of(seq, record));
        }
        let at = self.extents.iter().rposition(|extent| extent.id == record.track).unwrap_or_else(
            || {
                self.extents.push(Extent::opened_by(record));
                self.extents.len() - 1
            },
        );
        self.extents[at].take(seq, record);
    }

    fn reset(&mut self) {
        *self = Self::default();
    }
}
