//! Importing the files of one session.

use crate::journal::records::Resumable;
use turnseal_core::{Record, Seq, SessionId, TrackId};
use turnseal_formats::Identity;
use turnseal_log::{Append, Fence, Row};

use super::files::Candidate;
use super::forgotten::{Admitted, admit};
use super::guard::Guard;
use super::masker::Masked;
use super::report::{ChangedFile, Finding, ImportReport, Progress};
use crate::journal::logs::{Journal, now};
use crate::read::model::fold::Fold;
use crate::read::model::layout::Layout;
use crate::read::model::{Extent, Overview};
use crate::{Error, Result};

/// Less than this from a growing file goes to the log's tail, to be compressed with what follows.
pub(super) const SEALED_BYTES_MIN: usize = 32 << 10;

pub(super) type File = (Candidate, Identity);

/// A session's changed files, and what its log held before.
#[derive(Clone)]
pub(super) struct Job {
    pub(super) session: SessionId,
    files: Vec<File>,
    pub(super) layout: Layout,
    /// Whether a whole import will follow, so that this one need only be quick.
    pub(super) is_following: bool,
}

impl Job {
    pub(super) fn new(
        stored: Option<&(Seq, Overview)>,
        session: SessionId,
        mut files: Vec<File>,
    ) -> Self {
        // Of two copies that differ, the newer becomes the later generation.
        files.sort_by_cached_key(|(file, identity)| {
            (!identity.role.is_conversation(), file.modified_at, file.name.clone())
        });
        files.shrink_to_fit();
        Self {
            session,
            files,
            layout: stored.map(Layout::of).unwrap_or_default(),
            is_following: false,
        }
    }

    pub(super) fn following(&self, file: File) -> Self {
        Self { files: vec![file], is_following: true, ..self.clone() }
    }

    pub(super) fn files(&self) -> &[File] {
        &self.files
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(|(file, _)| file.bytes).sum()
    }
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) report: ImportReport,
    pub(super) changed: Vec<ChangedFile>,
    pub(super) rows: Vec<Row>,
}

pub(super) struct SessionImport<'a> {
    journal: &'a Journal,
    guard: &'a Guard,
    fence: &'a Fence,
    progress: &'a Progress,
    job: Job,
    /// For a new session, its model in the making, which spares reading the log back.
    fold: Option<Fold>,
    done: Done,
    /// The progress still to be reported for the current file.
    unreported: u64,
}

impl<'a> SessionImport<'a> {
    pub(super) async fn run(
        journal: &'a Journal,
        mut job: Job,
        guard: &'a Guard,
        fence: &'a Fence,
        progress: &'a Progress,
    ) -> Result<Done> {
        let (files, fold) = (
            std::mem::take(&mut job.files),
            (job.layout.size == 0 && !job.is_following).then(Fold::default),
        );
        let mut import = Self {
            journal,
            guard,
            fence,
            progress,
            job,
            fold,
            done: Done::default(),
            unreported: 0,
        };
        for (file, identity) in &files {
            import.unreported = file.bytes;
            let cause = match import.file(file, identity).await {
                Ok(()) => None,
                Err(Error::File { cause, .. }) => Some(cause.to_string()),
                Err(Error::Store(turnseal_log::Error::Damaged(damage))) => {
                    Some(format!("its log is damaged: {damage}"))
                }
                Err(error) => return Err(error),
            };
            progress.advance(import.unreported);
            let Self { job, done, .. } = &mut import;
            match cause {
                Some(cause) => {
                    done.report.note(file, Some(&job.session), Some(Finding::Failed { cause }))
                }
                None if done
                    .report
                    .notes
                    .last()
                    .is_some_and(|note| note.finding == Finding::Withheld) => {}
                None => done.rows.push(file.cursor(&job.session, job.layout.size)),
            }
        }
        let Self { job, fold, mut done, .. } = import;
        if let Some((_, identity)) = files.first().filter(|_| done.report.records > 0) {
            done.report.count_session(&job.session, &identity.agent, identity.parent.is_some());
            if let Some(model) = fold.map(Fold::finish) {
                done.report.note_flaws_of(&model.overview, &std::mem::take(&mut done.changed));
                done.rows.extend(model.rows(&journal.log(job.session.as_str()), job.layout.size));
            }
        }
        if guard.dry_run() {
            (done.rows, done.changed) = Default::default();
        }
        Ok(done)
    }

    async fn file(&mut self, file: &Candidate, identity: &Identity) -> Result<()> {
        let admitted =
            admit(self.journal, &self.guard.blocklist, &self.job, (file, identity)).await?;
        let file = match &admitted {
            Admitted::Whole => file,
            Admitted::Part(remainder) => remainder,
            Admitted::Nothing => {
                self.done.report.forgotten += 1;
                return Ok(());
            }
        };
        let Some((mut reader, extent)) = self.job.plan(self.journal, file, identity).await? else {
            self.done.report.unchanged += 1;
            return Ok(());
        };
        if extent.runs.is_empty() && self.guard.would_unredact(self.journal, &self.job).await? {
            self.done.report.note(file, Some(&self.job.session), Some(Finding::Withheld));
            return Ok(());
        }
        let mut masker = self.guard.masker(self.journal, &self.job, &extent).await?;
        let mut is_first = true;
        loop {
            let payloads = masker
                .next_block(&mut reader, file, identity.role)
                .map_err(Error::file(&file.path))?;
            let is_new = is_first && extent.runs.is_empty();
            if payloads.is_empty() && !is_new {
                self.done.report.unchanged += u64::from(is_first);
                return Ok(());
            }
            let (at, bytes) = (now(), payloads.iter().map(|payload| payload.len()).sum::<usize>());
            let opening = extent.source.as_ref().filter(|_| is_new);
            let opening =
                opening.map(|source| Record::source(at, extent.format, extent.id, source));
            let lines = payloads
                .into_iter()
                .map(|payload| Record::native(at, extent.format, extent.id, payload));
            let mut records: Vec<Record> = opening.into_iter().chain(lines).collect();
            let masked = masker.mask(&mut records);
            self.done.report.masked += masked.count;
            self.append(&extent, (records, &masked), is_new || bytes >= SEALED_BYTES_MIN).await?;
            if std::mem::take(&mut is_first) {
                self.note_change(file, identity, &extent, is_new);
            }
            let advance = self.unreported.min(bytes as u64);
            self.progress.advance(advance);
            self.unreported -= advance;
            self.done.report.bytes += bytes as u64;
        }
    }

    async fn append(
        &mut self,
        extent: &Extent,
        (records, masked): (Vec<Record>, &Masked),
        seal: bool,
    ) -> Result<()> {
        let mut append = Append::new(self.job.session.as_str(), records.clone());
        (append.seal, append.fence) = (seal, Some(self.fence.clone()));
        // Closing a session does not keep its agent's history out, and the session stays closed.
        append.past_tombstone = true;
        let seqs = self.guard.write(append, self.job.layout.size, masked).await?;
        // A host's events may have come between, and then the model is made from the log instead.
        self.fold.take_if(|fold| fold.size() != seqs.start);
        if let Some(fold) = &mut self.fold {
            seqs.clone().zip(&records).for_each(|(seq, record)| fold.feed(seq, record));
        }
        self.job.layout.size = seqs.end;
        self.done.report.records += records.len() as u64;
        match self.job.layout.extents.iter_mut().rfind(|known| known.id == extent.id) {
            Some(known) => known.extend(seqs),
            None => self.job.layout.extents.push(Extent { runs: vec![seqs], ..extent.clone() }),
        }
        Ok(())
    }

    fn note_change(
        &mut self,
        file: &Candidate,
        identity: &Identity,
        extent: &Extent,
        is_new: bool,
    ) {
        let (session, track @ TrackId { source, generation }) = (&self.job.session, extent.id);
        if is_new && extent.source.as_ref().is_some_and(|source| source.heals) {
            self.done.report.note(file, Some(session), Some(Finding::Healed));
        } else if is_new && generation > 1 && !identity.role.is_rewritten_in_use() {
            self.done.report.note(
                file,
                Some(session),
                Some(Finding::Rewritten { source, generation }),
            );
        }
        self.done.report.files += 1;
        self.done.changed.push((file.clone(), session.clone(), track));
    }
}
