//! Brings one session's row track up to date.

use std::io;
use std::sync::Arc;

use turnseal_core::{Record, Source, TrackId};
use turnseal_formats::database::{OpenDatabase, Schema, Stamp, Stored};
use turnseal_log::Fence;
use turnseal_secrets::stands_for;

use super::row_track::{Lines, RowTrack};
use crate::ingest::import::candidate::Candidate;
use crate::ingest::import::forgotten::{Cut, parent_forgotten_at};
use crate::ingest::import::masked::appending;
use crate::ingest::import::masker::TrackMasker;
use crate::ingest::import::policy::Policy;
use crate::ingest::import::report::{Finding, ImportReport};
use crate::ingest::import::session::SEALED_BYTES_MIN;
use crate::journal::{Resumable, now};
use crate::read::Extent;
use crate::{Error, Result};

/// About this much is appended at a time.
const BLOCK_BYTES: usize = 1 << 20;

/// An open database, with all that the import of its sessions needs.
pub(super) struct Reading {
    pub(super) policy: Arc<Policy>,
    pub(super) fence: Fence,
    pub(super) schema: &'static Schema,
    pub(super) opened: Box<dyn OpenDatabase>,
    pub(super) file: Candidate,
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) report: ImportReport,
    /// Whether there is nothing more to do while the session's rows keep `stamp`.
    pub(super) is_current: bool,
    pub(super) stamp: Stamp,
    /// Whether the model is still working on the session.
    pub(super) is_open: bool,
    /// The track that has grown.
    pub(super) track: Option<TrackId>,
}

impl Reading {
    /// Imports the session with this native id, or with `None` its deletion.
    pub(super) async fn run(&self, track: &mut RowTrack, id: Option<&str>) -> Result<Done> {
        let mut done = Done::default();
        let result = match (track.catch_up(self.policy.journal()).await, id) {
            (Ok(()), Some(id)) => self.update(track, id, &mut done).await,
            (Ok(()), None) => self.note_deletion(track, &mut done).await,
            (failure, _) => failure,
        };
        if let Err(error) = result {
            done.report.note(&self.file, Some(&track.job.session), Finding::of_error(error)?);
        }
        Ok(done)
    }

    async fn update(&self, track: &mut RowTrack, id: &str, done: &mut Done) -> Result<()> {
        let (session, failed) = (track.job.session.clone(), Error::file(&self.file.path));
        let header = self.opened.header(id).map_err(&failed)?;
        let identity = self.schema.identity(id, header.parent.as_deref());
        let forgotten_until =
            Cut::all(&self.policy, &track.job).await?.iter().map(Cut::until).max();
        if Some(header.updated_at)
            <= parent_forgotten_at(&self.policy.blocklist, &track.job, &identity)
        {
            (done.stamp, _) = self.opened.stamp(id).map_err(&failed)?;
            (done.report.forgotten, done.is_current) = (1, true);
            return Ok(());
        }
        let extent = match track.extent() {
            Some(extent) => extent.clone(),
            None if self.policy.would_unredact(&track.job).await? => {
                done.report.note(&self.file, Some(&session), Finding::Withheld);
                return Ok(());
            }
            None => {
                track.lines = Lines::new(self.schema);
                let (id, found) =
                    (track.next_track(), identity.source(&self.file.name, self.file.modified_at));
                let source = Some(Source { heals: id.generation > 1, ..found });
                Extent { id, format: identity.format, source, ..Extent::default() }
            }
        };
        let changes = {
            let (Lines { index, checked, .. }, holds) =
                (&track.lines, &|line: &[u8]| track.lines.holds(line));
            let is_home = self.is_home(&extent);
            let stored = Stored { index: &**index, holds, checked, is_home, forgotten_until };
            self.opened.changes(id, &header, &stored).map_err(&failed)?
        };
        let is_empty = changes.lines.is_empty() && extent.runs.is_empty();
        done.report.forgotten = u64::from(forgotten_until.is_some() && is_empty);
        self.append(track, &extent, changes.lines, done).await?;
        track.lines.checked.extend(changes.checked);
        (done.is_current, done.stamp, done.is_open) = (true, changes.stamp, changes.is_open);
        let healed =
            (extent.runs.is_empty() && extent.id.generation > 1).then_some(Finding::Healed);
        let faults = changes.faults.into_iter().map(|cause| Finding::Failed { cause });
        for finding in healed.into_iter().chain(faults) {
            done.report.note(&self.file, Some(&session), finding);
        }
        Ok(())
    }

    async fn note_deletion(&self, track: &mut RowTrack, done: &mut Done) -> Result<()> {
        if let Some(extent) = track.extent().filter(|extent| self.is_home(extent)).cloned()
            && let Some(id) = extent.source.as_ref().and_then(|source| source.native_id.as_ref())
            && let line = (self.schema.deletion)(id)
            && !track.lines.holds(&line)
        {
            self.append(track, &extent, vec![line], done).await?;
        }
        done.is_current = true;
        Ok(())
    }

    /// Whether the track began with this database, and not with a copy at another path.
    fn is_home(&self, extent: &Extent) -> bool {
        let name = self.file.name.as_bytes();
        extent.source.as_ref().is_some_and(|source| stands_for(source.path.as_bytes(), name))
    }

    async fn append(
        &self,
        track: &mut RowTrack,
        extent: &Extent,
        lines: Vec<Vec<u8>>,
        done: &mut Done,
    ) -> Result<()> {
        if !self.opened.is_consistent() {
            let cause = io::Error::other("it changed while it was being read");
            return Err(Error::file(&self.file.path)(cause));
        }
        let Some(source) = extent.source.as_ref().filter(|_| !lines.is_empty()) else {
            return Ok(());
        };
        let session = track.job.session.clone();
        let mut masker = TrackMasker::for_track(&self.policy, &track.job, extent).await?;
        let (mut lines, mut is_new) = (lines.into_iter().peekable(), extent.runs.is_empty());
        while lines.peek().is_some() {
            let (at, mut bytes) = (now(), 0);
            let opening = is_new.then(|| {
                self.policy.journal().captured(Record::source(at, extent.format, extent.id, source))
            });
            let mut records = Vec::from_iter(opening);
            while let Some(line) = lines.next_if(|_| bytes < BLOCK_BYTES) {
                bytes += line.len();
                records.push(Record::native(at, extent.format, extent.id, line.into()));
            }
            let masked = masker.mask(&mut records);
            let mut append = appending(&session, records.clone());
            append.seal = std::mem::take(&mut is_new) || bytes >= SEALED_BYTES_MIN;
            append.fence = Some(self.fence.clone());
            let seqs = self.policy.write(append, track.size(), &masked).await?;
            // If a host's events have come between, the next reading of the log takes all in.
            if seqs.start == track.size() {
                seqs.zip(&records).for_each(|(seq, record)| track.feed(seq, record));
            }
            done.report.count_session(&session, &source.agent, source.parent.is_some());
            done.report.records += records.len() as u64;
            done.report.bytes += bytes as u64;
            done.report.masked += masked.count;
            done.track = Some(extent.id);
        }
        Ok(())
    }
}
