//! A session's row track, as read back from its log.

use std::collections::HashSet;

use turnseal_core::{Record, RecordKind, Seq, SessionId, TrackId};
use turnseal_formats::database::{RowIndex, Schema};
use turnseal_secrets::MaskedLines;
use xxhash_rust::xxh3::xxh3_128;

use crate::Result;
use crate::ingest::import::job::Job;
use crate::journal::{Journal, Resumable};
use crate::read::Extent;

pub(super) struct RowTrack {
    pub(super) schema: &'static Schema,
    /// The session, and its log's layout as far as that has been read.
    pub(super) job: Job,
    /// The log's latest track of this schema.
    track: Option<TrackId>,
    pub(super) lines: Lines,
}

/// What is remembered of the track's lines.
pub(super) struct Lines {
    digests: HashSet<u128>,
    masked: MaskedLines,
    pub(super) index: Box<dyn RowIndex>,
    /// The versions of rows that were found to need no further line.
    pub(super) checked: HashSet<u64>,
}

impl Lines {
    pub(super) fn new(schema: &Schema) -> Self {
        let (digests, masked, checked) = Default::default();
        Self { digests, masked, index: (schema.new_index)(), checked }
    }

    /// Whether this line is among them, as it is or masked.
    pub(super) fn holds(&self, line: &[u8]) -> bool {
        self.digests.contains(&xxh3_128(line)) || self.masked.mask(line).is_some()
    }

    fn add(&mut self, record: &Record) {
        self.digests.insert(xxh3_128(&record.payload));
        if record.is_masked {
            self.masked.insert(&record.payload);
        }
        self.index.add(&record.payload);
    }
}

impl RowTrack {
    pub(super) fn new(session: SessionId, schema: &'static Schema) -> Self {
        let job = Job::new(None, session, Vec::new());
        Self { schema, job, track: None, lines: Lines::new(schema) }
    }

    /// Reads what the log has gained. It fails rather than skip damage.
    pub(super) async fn catch_up(&mut self, journal: &Journal) -> Result<()> {
        let size = journal.size(self.job.session.as_str()).await?;
        journal.records(&self.job.session).strict().catch_up(self, size).await
    }

    /// The track to go on with, unless there is none or damage has cost it records.
    pub(super) fn extent(&self) -> Option<&Extent> {
        let extent = self.job.layout.extents.iter().find(|extent| Some(extent.id) == self.track)?;
        let is_cut = self.job.layout.amendments.iter().any(|amended| amended.may_have_cut(extent));
        (!is_cut && !extent.is_headless()).then_some(extent)
    }

    /// The id for a new track.
    pub(super) fn next_track(&self) -> TrackId {
        let first = self.job.new_track();
        self.track.map_or(first, |cut| TrackId { generation: cut.generation + 1, ..cut })
    }
}

impl Resumable for RowTrack {
    fn size(&self) -> Seq {
        self.job.layout.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.job.layout.feed(seq, record);
        if record.is_erased() {
            return;
        }
        if record.format == self.schema.code && Some(record.track) > self.track {
            (self.track, self.lines) = (Some(record.track), Lines::new(self.schema));
        }
        if record.kind == RecordKind::NATIVE && Some(record.track) == self.track {
            self.lines.add(record);
        }
    }

    fn reset(&mut self) {
        *self = Self::new(self.job.session.clone(), self.schema);
    }
}
