//! Importing the files of one session.

use turnseal_core::{Event, Record, Seq, SessionId, Source, SourceRole, StrandId};
use turnseal_formats::Identity;
use turnseal_log::{Append, Fence, Row};

use super::files::Candidate;
use super::reader::Reader;
use super::report::ChangedFile;
use super::{Finding, ImportReport, Progress};
use crate::model::{Extent, Fold, Overview};
use crate::recorder::now;
use crate::session::Comparison;
use crate::{Error, NativeBytes, Recorder, Result};

/// Less than this from a growing file goes to the log's tail, to be compressed with what follows.
const SEALED_BYTES_MIN: usize = 32 << 10;

pub(super) type File = (Candidate, Identity);

/// A session's changed files, and what its log held before.
pub(super) struct Job {
    session: SessionId,
    files: Vec<File>,
    size: Seq,
    extents: Vec<Extent>,
}

impl Job {
    pub(super) fn new(
        stored: Option<&(Seq, Overview)>,
        session: SessionId,
        mut files: Vec<File>,
    ) -> Self {
        // Of two copies that differ, the newer becomes the later generation.
        files.sort_by_cached_key(|(file, identity)| {
            (identity.role != SourceRole::Transcript, file.modified_at, file.name.clone())
        });
        let extents = stored
            .into_iter()
            .flat_map(|(_, o)| &o.strands)
            .map(|strand| strand.extent.clone())
            .collect();
        Self { session, files, size: stored.map_or(0, |(size, _)| *size), extents }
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
    recorder: &'a Recorder,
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
        recorder: &'a Recorder,
        mut job: Job,
        fence: &'a Fence,
        progress: &'a Progress,
    ) -> Result<Done> {
        let (files, fold) = (std::mem::take(&mut job.files), (job.size == 0).then(Fold::default));
        let mut import =
            Self { recorder, fence, progress, job, fold, done: Done::default(), unreported: 0 };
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
                None => done.rows.push(file.cursor(&job.session, job.size)),
            }
        }
        let Self { job, fold, mut done, .. } = import;
        if let Some((_, identity)) = files.first().filter(|_| done.report.records > 0) {
            done.report.sessions = 1;
            done.report.subagents = identity.parent.is_some().into();
            done.report.agents.insert(identity.agent.to_owned(), 1);
            done.rows.extend(
                fold.into_iter().flat_map(|fold| fold.finish().rows(&job.session, job.size)),
            );
        }
        Ok(done)
    }

    async fn file(&mut self, file: &Candidate, identity: &Identity) -> Result<()> {
        let Some((mut reader, extent)) = self.plan(file, identity).await? else {
            self.done.report.unchanged += 1;
            return Ok(());
        };
        let mut is_first = true;
        loop {
            let payloads = reader.next_block().map_err(Error::file(&file.path))?;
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
            self.append(
                &extent,
                opening.into_iter().chain(lines).collect(),
                is_new || bytes >= SEALED_BYTES_MIN,
            )
            .await?;
            if std::mem::take(&mut is_first) {
                self.note_change(file, identity, extent.id, is_new);
            }
            let advance = self.unreported.min(bytes as u64);
            self.progress.advance(advance);
            self.unreported -= advance;
            self.done.report.bytes += bytes as u64;
        }
    }

    /// The strand that the file's new bytes go to, with a reader that stands at the first of them;
    /// or `None` for an older copy of a file that the log has.
    async fn plan(
        &self,
        file: &Candidate,
        identity: &Identity,
    ) -> Result<Option<(Reader, Extent)>> {
        let open = || Reader::open(file, identity.role).map_err(Error::file(&file.path));
        let is_version = |extent: &&Extent| {
            extent.source.as_ref().is_some_and(|s| s.key == identity.key && s.role == identity.role)
        };
        let mut versions: Vec<&Extent> = self.job.extents.iter().filter(is_version).collect();
        let last = versions.iter().map(|version| version.id).max();
        versions.sort_by_key(|version| (version.is_stale(), std::cmp::Reverse(version.id)));
        for (age, version) in versions.iter().enumerate() {
            let mut reader = open()?;
            let stored = NativeBytes::new(self.recorder, &self.job.session, version);
            let comparison = match stored.compare(&mut reader).await {
                // The file is now the only whole copy, so it is taken in anew.
                Err(Error::Store(turnseal_log::Error::Damaged(_))) => break,
                comparison => comparison?.map_err(Error::file(&file.path))?,
            };
            let is_same_file = file.has_shrunk
                || version.source.as_ref().is_some_and(|source| source.path == file.name);
            match comparison {
                Comparison::Covers if age == 0 => return Ok(Some((reader, (*version).clone()))),
                Comparison::Covers if reader.next_block().is_ok_and(|rest| rest.is_empty()) => {
                    return Ok(None);
                }
                Comparison::Shorter if !is_same_file => return Ok(None),
                _ if is_same_file => break,
                _ => {}
            }
        }
        let id = match last {
            Some(last) => StrandId { generation: last.generation + 1, ..last },
            None => {
                let last = self.job.extents.iter().map(|extent| extent.id.source).max();
                StrandId { source: last.unwrap_or(0) + 1, generation: 1 }
            }
        };
        let current = versions.first().and_then(|version| version.source.as_ref());
        let is_stale = current.filter(|source| source.path != file.name).is_some_and(|source| {
            let modified = std::fs::metadata(&source.path).and_then(|metadata| metadata.modified());
            file.modified_at < modified.map_or(source.modified_at, Into::into)
        });
        let source = Source {
            agent: identity.agent.to_owned(),
            native_id: identity.native_id.clone(),
            parent: identity.parent.clone(),
            role: identity.role,
            key: identity.key.clone(),
            path: file.name.clone(),
            modified_at: file.modified_at,
            is_stale,
        };
        Ok(Some((
            open()?,
            Extent { id, format: identity.format, source: Some(source), ..Extent::default() },
        )))
    }

    async fn append(&mut self, extent: &Extent, records: Vec<Record>, seal: bool) -> Result<()> {
        let write = |records, past_tombstone| {
            let mut append = Append::new(self.job.session.as_str(), records);
            (append.seal, append.fence) = (seal, Some(self.fence.clone()));
            append.past_tombstone = past_tombstone;
            self.recorder.write(append)
        };
        let seqs = match write(records.clone(), false).await {
            // Closing a session does not keep its agent's history out, but the session stays closed.
            Err(Error::Closed(_)) => {
                let seqs = write(records.clone(), true).await?;
                let tombstone = Event::SessionClosed { generation: 0 };
                write(vec![Record::event(now(), &tombstone)], true).await?;

                seqs
            }
            written => written?,
        };
        // A host's events may have come between, and then the model is made from the log instead.
        self.fold.take_if(|fold| fold.size() != seqs.start);
        if let Some(fold) = &mut self.fold {
            seqs.clone().zip(&records).for_each(|(seq, record)| fold.feed(seq, record));
        }
        self.job.size = seqs.end;
        self.done.report.records += records.len() as u64;
        match self.job.extents.iter_mut().rfind(|known| known.id == extent.id) {
            Some(known) => known.extend(seqs),
            None => self.job.extents.push(Extent { runs: vec![seqs], ..extent.clone() }),
        }
        Ok(())
    }

    fn note_change(
        &mut self,
        file: &Candidate,
        identity: &Identity,
        strand: StrandId,
        is_new: bool,
    ) {
        let (session, StrandId { source, generation }) = (&self.job.session, strand);
        if is_new && generation > 1 && identity.role != SourceRole::Metadata {
            self.done.report.note(
                file,
                Some(session),
                Some(Finding::Rewritten { source, generation }),
            );
        }
        self.done.report.files += 1;
        self.done.changed.push((file.clone(), session.clone(), strand));
    }
}
