//! Bringing one session's journal up to date.

use crate::journal::records::Resumable;
use std::io;
use std::sync::Arc;

use turnseal_core::{Record, Source, Timestamp, TrackId};
use turnseal_formats::Identity;
use turnseal_formats::opencode::{Change, Row, journal_identity, other_agent};
use turnseal_log::{Append, Fence};
use turnseal_secrets::stands_for;

use super::changes::{Comparison, line_of};
use super::layout::not_read;
use super::resumed::keep_later;
use super::row_log::{Lines, RowLog};
use super::view::{Stamp, View};
use crate::ingest::import::files::Candidate;
use crate::ingest::import::forgotten::{Cut, parent_forgotten_at};
use crate::ingest::import::guard::Guard;
use crate::ingest::import::report::{Finding, ImportReport};
use crate::ingest::import::session::SEALED_BYTES_MIN;
use crate::journal::logs::{Journal, now};
use crate::read::model::Extent;
use crate::{Error, Result};

/// About this much is appended at a time.
const BLOCK_BYTES: usize = 1 << 20;

/// A session's id in the store, and its rows.
type Listed = (String, Vec<(Row, Stamp)>);

/// What the sessions of one reading share.
pub(super) struct Intake {
    pub(super) journal: Journal,
    pub(super) guard: Arc<Guard>,
    pub(super) fence: Fence,
    pub(super) view: Arc<dyn View>,
    pub(super) store: Candidate,
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) report: ImportReport,
    /// Whether there is nothing more to do while the session stays as it is.
    pub(super) is_current: bool,
    pub(super) is_open: bool,
    /// The track that has grown.
    pub(super) track: Option<TrackId>,
}

impl Intake {
    /// Takes in the session with this id and these rows, or with `None` its deletion.
    pub(super) async fn run(
        &self,
        row_log: &mut RowLog,
        found: io::Result<Option<Listed>>,
    ) -> Result<Done> {
        let mut done = Done::default();
        let result = match (row_log.catch_up(&self.journal).await, found) {
            (Err(error), _) => Err(error),
            (Ok(()), Err(cause)) => Err(Error::file(&self.store.path)(cause)),
            (Ok(()), Ok(Some((id, rows)))) => self.update(row_log, &id, &rows, &mut done).await,
            (Ok(()), Ok(None)) => self.note_deletion(row_log, &mut done).await,
        };
        let cause = match result {
            Ok(()) => return Ok(done),
            Err(Error::File { cause, .. }) => cause.to_string(),
            Err(Error::Store(turnseal_log::Error::Damaged(damage))) => {
                format!("its log is damaged: {damage}")
            }
            Err(error) => return Err(error),
        };
        done.report.note(&self.store, Some(&row_log.job.session), Some(Finding::Failed { cause }));
        Ok(done)
    }

    async fn update(
        &self,
        row_log: &mut RowLog,
        id: &str,
        rows: &[(Row, Stamp)],
        done: &mut Done,
    ) -> Result<()> {
        let (view, session) = (&*self.view, row_log.job.session.clone());
        let own = line_of(id, &Row::Session, view.read(id, &Row::Session)).and_then(|line| {
            Ok((journal_identity(row_log.format, &line).ok_or("it names no session")?, line))
        });
        let (identity, own) = own
            .map_err(|cause| self.failure(format!("{}: {cause}", view.place(id, &Row::Session))))?;
        if let Some(agent) = other_agent(&own) {
            return Err(self.failure(format!("session {id}: {}", not_read(agent))));
        }
        let (blocklist, job) = (&self.guard.blocklist, &row_log.job);
        let forgotten_until =
            Cut::all(&self.journal, blocklist, job).await?.iter().map(Cut::until).max();
        let updated_at = Change::reader()(&own).map(|change| Timestamp::from_millis(change.time));
        if parent_forgotten_at(blocklist, job, &identity).is_some_and(|at| updated_at <= Some(at)) {
            (done.report.forgotten, done.is_current) = (1, true);
            return Ok(());
        }
        let extent = match row_log.extent() {
            Some(extent) => extent.clone(),
            None if self.guard.would_unredact(&self.journal, &row_log.job).await? => {
                done.report.note(&self.store, Some(&session), Some(Finding::Withheld));
                return Ok(());
            }
            None => {
                row_log.lines = Lines::default();
                self.new_extent(row_log, &identity)
            }
        };
        let (lines, is_home) = (&row_log.lines, self.is_home(&extent));
        let comparison = Comparison { view, session: id, rows, row_log: lines, is_home };
        let mut changes = comparison.changes(&own).map_err(Error::file(&self.store.path))?;
        if let Some(until) = forgotten_until {
            keep_later(&mut changes, lines, &own, until);
            done.report.forgotten = u64::from(changes.lines.is_empty() && extent.runs.is_empty());
        }
        self.append(row_log, &extent, changes.lines, done).await?;
        row_log.lines.stamps.extend(changes.stamps);
        (done.is_current, done.is_open) = (true, changes.is_open);
        let healed =
            (extent.runs.is_empty() && extent.id.generation > 1).then_some(Finding::Healed);
        let faults = changes.faults.into_iter().map(|cause| Finding::Failed { cause });
        for finding in healed.into_iter().chain(faults) {
            done.report.note(&self.store, Some(&session), Some(finding));
        }
        Ok(())
    }

    async fn note_deletion(&self, row_log: &mut RowLog, done: &mut Done) -> Result<()> {
        if let Some(extent) = row_log.extent().filter(|extent| self.is_home(extent)).cloned()
            && let Some(id) = extent.source.as_ref().and_then(|source| source.native_id.as_ref())
            && let line = Row::Session.removal(id)
            && !row_log.lines.holds(&line)
        {
            self.append(row_log, &extent, vec![line], done).await?;
        }
        done.is_current = true;
        Ok(())
    }

    fn is_home(&self, extent: &Extent) -> bool {
        let name = self.store.name.as_bytes();
        extent.source.as_ref().is_some_and(|source| stands_for(source.path.as_bytes(), name))
    }

    fn failure(&self, cause: impl Into<String>) -> Error {
        Error::file(&self.store.path)(io::Error::other(cause.into()))
    }

    fn new_extent(&self, row_log: &RowLog, identity: &Identity) -> Extent {
        let (id, Identity { agent, native_id, parent, role, key, format, .. }) =
            (row_log.next_track(), identity.clone());
        let (path, modified_at) = (self.store.name.clone(), self.store.modified_at);
        let (is_stale, heals) = (false, id.generation > 1);
        let source =
            Source { agent, native_id, parent, role, key, path, modified_at, is_stale, heals };
        Extent { id, format, source: Some(source), ..Extent::default() }
    }

    async fn append(
        &self,
        row_log: &mut RowLog,
        extent: &Extent,
        lines: Vec<Vec<u8>>,
        done: &mut Done,
    ) -> Result<()> {
        if !self.view.is_consistent() {
            return Err(self.failure("it changed while it was being read"));
        }
        let Some(source) = extent.source.as_ref().filter(|_| !lines.is_empty()) else {
            return Ok(());
        };
        let session = row_log.job.session.clone();
        let mut masker = self.guard.masker(&self.journal, &row_log.job, extent).await?;
        let (mut lines, mut is_new) = (lines.into_iter().peekable(), extent.runs.is_empty());
        while lines.peek().is_some() {
            let (at, mut bytes) = (now(), 0);
            let opening = is_new.then(|| Record::source(at, extent.format, extent.id, source));
            let mut records = Vec::from_iter(opening);
            while let Some(line) = lines.next_if(|_| bytes < BLOCK_BYTES) {
                bytes += line.len();
                records.push(Record::native(at, extent.format, extent.id, line.into()));
            }
            let masked = masker.mask(&mut records);
            let mut append = Append::new(session.as_str(), records.clone());
            append.seal = std::mem::take(&mut is_new) || bytes >= SEALED_BYTES_MIN;
            (append.fence, append.past_tombstone) = (Some(self.fence.clone()), true);
            let seqs = self.guard.write(append, row_log.size(), &masked).await?;
            // If a host's events have come between, the next reading of the log takes all in.
            if seqs.start == row_log.size() {
                seqs.zip(&records).for_each(|(seq, record)| row_log.feed(seq, record));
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
