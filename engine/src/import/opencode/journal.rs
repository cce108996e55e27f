//! What a session's log holds of one of OpenCode's stores, read from the log alone.

use std::collections::{HashMap, HashSet};

use turnseal_core::{FormatCode, Record, RecordKind, Seq, SessionId, TrackId};
use turnseal_formats::opencode::{Change, Row};
use turnseal_secrets::MaskedLines;
use xxhash_rust::xxh3::xxh3_128;

use crate::import::session::Job;
use crate::model::Extent;
use crate::{Recorder, Result};

/// A log, as far as it has been read.
pub(super) struct Journal {
    pub(super) format: FormatCode,
    pub(super) size: Seq,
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

impl Journal {
    pub(super) fn new(session: SessionId, format: FormatCode) -> Self {
        let job = Job::new(None, session, Vec::new());
        Self { format, size: 0, job, track: None, lines: Lines::default() }
    }

    /// Reads what the log has gained. It fails rather than skip damage.
    pub(super) async fn catch_up(&mut self, recorder: &Recorder) -> Result<()> {
        let size = recorder.size(self.job.session.as_str()).await?;
        let (mut records, mut seqs) = (recorder.records(&self.job.session), self.size..size);
        let mut is_resumed = self.size > 0;
        while let Some(stretch) = records.next(&mut seqs).await? {
            records.ensure_whole()?;
            if is_resumed && stretch.is_amended() {
                *self = Self::new(self.job.session.clone(), self.format);
                (seqs, is_resumed) = (0..size, false);
            } else {
                self.feed(stretch.iter());
            }
        }
        records.ensure_whole()
    }

    /// Takes the log's next records.
    pub(super) fn feed<'a>(&mut self, records: impl Iterator<Item = (Seq, &'a Record)>) {
        let mut read = Change::reader();
        for (seq, record) in records {
            self.size = seq + 1;
            self.job.take(seq, record);
            if record.is_erased() {
                continue;
            }
            let (id, format) = (record.track, record.format);
            if format == self.format && Some(id) > self.track {
                (self.track, self.lines) = (Some(id), Lines::default());
            }
            if record.kind == RecordKind::NATIVE && Some(id) == self.track {
                self.lines.add(record, read(&record.payload));
            }
        }
    }

    /// The track to go on with, unless there is none or damage has cost it records.
    pub(super) fn extent(&self) -> Option<&Extent> {
        let extent = self.job.extents.iter().find(|extent| Some(extent.id) == self.track)?;
        let is_cut = self.job.amendments.iter().any(|amended| amended.may_have_cut(extent));
        (!is_cut && !extent.is_headless()).then_some(extent)
    }

    /// The id for a new track.
    pub(super) fn next_track(&self) -> TrackId {
        let first = self.job.new_track();
        self.track.map_or(first, |cut| TrackId { generation: cut.generation + 1, ..cut })
    }
}
