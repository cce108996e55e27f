//! Imports the files of one session.

use bytes::Bytes;
use turnseal_core::{Record, TrackId};
use turnseal_formats::Identity;
use turnseal_log::{Append, Fence, Row};

use super::candidate::Candidate;
use super::copies::{Base, COMPARED_BYTES_MAX};
use super::forgotten::{Admitted, admit};
use super::job::Job;
use super::masked::{Masked, appending};
use super::masker::TrackMasker;
use super::policy::Policy;
use super::report::{ChangedFile, Finding, ImportReport, Progress};
use crate::journal::{Resumable, now};
use crate::read::{Extent, Fold};
use crate::{Error, Result};

/// Less than this from a growing file goes to the log's tail, to be compressed with what follows.
pub(super) const SEALED_BYTES_MIN: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Done {
    pub(super) report: ImportReport,
    pub(super) changed: Vec<ChangedFile>,
    pub(super) rows: Vec<Row>,
}

pub(super) struct SessionImport<'a> {
    policy: &'a Policy,
    fence: &'a Fence,
    progress: &'a Progress,
    job: Job,
    /// For a new session, its read model so far. Building that here saves reading the log back.
    fold: Option<Fold>,
    done: Done,
    /// The progress still to be reported for the current file.
    unreported: u64,
}

impl<'a> SessionImport<'a> {
    pub(super) async fn run(
        mut job: Job,
        policy: &'a Policy,
        fence: &'a Fence,
        progress: &'a Progress,
    ) -> Result<Done> {
        let (files, fold) = (
            std::mem::take(&mut job.files),
            (job.layout.size == 0 && !job.is_following).then(Fold::default),
        );
        let mut import =
            Self { policy, fence, progress, job, fold, done: Done::default(), unreported: 0 };
        for (file, identity) in &files {
            import.unreported = file.bytes;
            let failure =
                import.file(file, identity).await.err().map(Finding::of_error).transpose()?;
            progress.advance(import.unreported);
            let Self { job, done, .. } = &mut import;
            let last = done.report.notes.last();
            if let Some(finding) = failure {
                done.report.note(file, Some(&job.session), finding);
            } else if last.is_none_or(|note| note.finding != Finding::Withheld) {
                done.rows.push(file.cursor(&job.session, job.layout.size));
            }
        }
        let Self { job, fold, mut done, .. } = import;
        if let Some((_, identity)) = files.first().filter(|_| done.report.records > 0) {
            done.report.count_session(&job.session, &identity.agent, identity.parent.is_some());
            if let Some(model) = fold.map(Fold::finish) {
                done.report.note_flaws_of(&model.overview, &std::mem::take(&mut done.changed));
                done.rows.extend(
                    model.rows(&policy.journal().log(job.session.as_str()), job.layout.size),
                );
            }
        }
        if policy.options.dry_run {
            (done.rows, done.changed) = Default::default();
        }
        Ok(done)
    }

    async fn file(&mut self, file: &Candidate, identity: &Identity) -> Result<()> {
        let admitted = admit(self.policy, &self.job, file, identity).await?;
        let file = match &admitted {
            Admitted::Whole => file,
            Admitted::Part(part) => part,
            Admitted::Nothing => {
                self.done.report.forgotten += 1;
                return Ok(());
            }
        };
        let Some((mut reader, extent)) =
            self.job.plan(self.policy.journal(), file, identity).await?
        else {
            self.done.report.unchanged += 1;
            return Ok(());
        };
        if extent.runs.is_empty() && self.policy.would_unredact(&self.job).await? {
            self.done.report.note(file, Some(&self.job.session), Finding::Withheld);
            return Ok(());
        }
        let mut masker = TrackMasker::for_track(self.policy, &self.job, &extent).await?;
        let mut base = Base::of(self.policy.journal(), &self.job, &extent).await?;
        let mut is_first = true;
        loop {
            let mut next_block = || {
                masker.next_block(&mut reader, file, identity.role).map_err(Error::file(&file.path))
            };
            let mut payloads = next_block()?;
            while base.is_some()
                && payloads.len() < Append::RECORDS_MAX / 2
                && payloads.iter().map(Bytes::len).sum::<usize>() < COMPARED_BYTES_MAX
                && let more = next_block()?
                && !more.is_empty()
            {
                payloads.extend(more);
            }
            let is_new = is_first && extent.runs.is_empty();
            if payloads.is_empty() && !is_new {
                self.done.report.unchanged += u64::from(is_first);
                return Ok(());
            }
            let (at, bytes) = (now(), payloads.iter().map(|payload| payload.len()).sum::<usize>());
            let opening = extent.source.as_ref().filter(|_| is_new);
            let opening = opening.map(|source| {
                self.policy.journal().captured(Record::source(at, extent.format, extent.id, source))
            });
            let lines = payloads
                .into_iter()
                .map(|payload| Record::native(at, extent.format, extent.id, payload));
            let mut records: Vec<Record> = opening.into_iter().chain(lines).collect();
            let masked = masker.mask(&mut records);
            self.done.report.masked += masked.count;
            let mut seal = is_new || bytes >= SEALED_BYTES_MIN;
            // An amendment names records that hide more than secrets, so those keep their places.
            if let Some(base) = base.take().filter(|_| masked.not_secrets.is_empty()) {
                // The model is made from the log, which holds what the copies stand for.
                (records, self.fold) = (base.shorten(records), None);
                seal = records.iter().map(|r| r.payload.len()).sum::<usize>() >= SEALED_BYTES_MIN;
            }
            self.append(&extent, records, &masked, seal).await?;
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
        records: Vec<Record>,
        masked: &Masked,
        seal: bool,
    ) -> Result<()> {
        let mut append = appending(&self.job.session, records.clone());
        (append.seal, append.fence) = (seal, Some(self.fence.clone()));
        let seqs = self.policy.write(append, self.job.layout.size, masked).await?;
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
            self.done.report.note(file, Some(session), Finding::Healed);
        } else if is_new && generation > 1 && !identity.role.is_rewritten_in_use() {
            self.done.report.note(file, Some(session), Finding::Rewritten { source, generation });
        }
        self.done.report.files += 1;
        self.done.changed.push((file.clone(), session.clone(), track));
    }
}
