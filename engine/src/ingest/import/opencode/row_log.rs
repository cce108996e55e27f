//! What a session's log holds of one of OpenCode's stores, read from the log alone.

use std::collections::{HashMap, HashSet};

use turnseal_core::{FormatCode, Record, RecordKind, Seq, SessionId, TrackId};
use turnseal_formats::opencode::{Change, Row};
use turnseal_secrets::MaskedLines;
use xxhash_rust::xxh3::xxh3_128;

use crate::Result;
use crate::ingest::import::session::Job;
use crate::journal::logs::Journal;
use crate::journal::records::Resumable;
use crate::read::model::Extent;

/// A log, as far as it has been read.
pub(super) struct RowLog {
    pub(super) format: FormatCode,

    /// The log's tracks and amendments, as the guards take them.
    pub(super) job: Job,
    /// The latest track of this format.
    track: Option<TrackId>,
    pub(super) lines: Lines,
}

/// What the lines of a journal come to.
#[derive(Default)]
pub(super) struct Lines {
    digests: HashSet<u128>,
    masked: MaskedLines,
    /// The last version of each row that has not been removed, with its line's length.
    pub(super) rows: HashMap<Row, (Change, usize)>,
    /// The stamps at which rows were found to need no new line.
    pub(super) stamps: HashMap<Row, u64>,
}

impl Lines {
    /// Whether this line is among them, as it is or masked.
    pub(super) fn holds(&self, line: &[u8]) -> bool {
        self.digests.contains(&xxh3_128(line)) || self.masked.mask(line).is_some()
    }

    fn add(&mut self, record: &Record, change: Option<Change>) {
        self.digests.insert(xxh3_128(&record.payload));
        if record.is_masked {
            self.masked.insert(&record.payload);
        }
        match change {
            Some(change) if change.is_removal => drop(self.rows.remove(&change.row)),
            Some(change) => {
                drop(self.rows.insert(change.row.clone(), (change, record.payload.len())))
            }
            None => {}
        }
    }
}

impl RowLog {
    pub(super) fn new(session: SessionId, format: FormatCode) -> Self {
        let job = Job::new(None, session, Vec::new());
        Self { format, job, track: None, lines: Lines::default() }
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

impl Resumable for RowLog {
    fn size(&self) -> Seq {
        self.job.layout.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.job.layout.feed(seq, record);
        if record.is_erased() {
            return;
        }
        if record.format == self.format && Some(record.track) > self.track {
            (self.track, self.lines) = (Some(record.track), Lines::default());
        }
        if record.kind == RecordKind::NATIVE && Some(record.track) == self.track {
            self.lines.add(record, Change::reader()(&record.payload));
        }
    }

    fn reset(&mut self) {
        *self = Self::new(self.job.session.clone(), self.format);
    }
}
