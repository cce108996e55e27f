//! Taking agents' files into the log.
//!
//! A file is compared with what the log already holds of it, and only the rest is appended. So an
//! interrupted import goes on where it stopped, and the cursors that spare unchanged files this
//! comparison are only a cache.

mod bundle;
mod files;
mod follow;
mod foreseen;
mod forgotten;
mod guard;
mod identify;
mod masker;
mod opencode;
mod originals;
mod plan;
mod reader;
mod report;
mod session;
mod sources;
mod streams;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use turnseal_core::{Seq, SessionId};
use turnseal_log::{Lock, VerifyingKey};

use self::files::{CURSORS, Candidate};
pub(crate) use self::follow::Follower;
use self::foreseen::Foreseen;
pub(crate) use self::forgotten::Ends;
use self::guard::Guard;
pub(crate) use self::guard::RecordingGuard;
use self::identify::{Known, identify};
pub(crate) use self::masker::Masked;
pub(crate) use self::opencode::unread_tables;
pub use self::originals::{Skipped, SourceFile};
pub(crate) use self::reader::reread;
pub use self::report::{FileNote, Finding, ImportReport, Progress};
use self::session::{Job, SessionImport};
pub use self::sources::{SourceRoot, Sources};
use crate::model::{Catalog, RowBuffer};
use crate::parallel::parallel;
use crate::{Recorder, Result, Rules};

/// The lock that imports, redactions and repairs take turns on.
pub(crate) const LOCK: &str = "import";

/// How to import.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Masks what these rules find before it is stored. Bundles are stored as they are.
    pub mask: Option<Rules>,
    /// The key that any bundle must be signed by.
    pub key: Option<VerifyingKey>,
    /// Takes a file in anew even where damage has destroyed the masks of a redaction, so that its
    /// text can come back.
    pub even_redacted: bool,
    /// Only reports what it would take in.
    pub dry_run: bool,
    /// Whether the paths were come across rather than asked for, so that one may well be no session.
    pub is_sweep: bool,
    pub(crate) only: Option<BTreeSet<SessionId>>,
}

impl Recorder {
    /// Imports the sessions in these files and folders, telling their format from their content.
    /// A bundle is imported if it is named itself.
    ///
    /// A file that cannot be read is noted in the report, and costs no other; only a failure of
    /// the store is an error. Imports into one store take turns.
    pub async fn import(&self, paths: &[PathBuf], progress: Arc<Progress>) -> Result<ImportReport> {
        self.import_with(paths, ImportOptions::default(), progress).await
    }

    /// Like [`Recorder::import`], with options.
    pub async fn import_with(
        &self,
        paths: &[PathBuf],
        options: ImportOptions,
        progress: Arc<Progress>,
    ) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        // Receiving takes the lock by itself, where it needs it.
        let paths = self.import_bundles(paths, &options, &mut report).await?;
        let lock = self.wait_for_lock(LOCK, || progress.set_waiting(true)).await?;
        progress.set_waiting(false);
        self.import_files(paths, options, &lock, progress, report).await
    }

    async fn import_files(
        &self,
        paths: Vec<PathBuf>,
        options: ImportOptions,
        lock: &Lock,
        progress: Arc<Progress>,
        mut report: ImportReport,
    ) -> Result<ImportReport> {
        if !options.dry_run {
            self.upgrade_if_keyed().await?;
        }
        let mut candidates = files::find(paths, &mut report).await?;
        candidates.iter_mut().for_each(|file| file.is_named &= !options.is_sweep);
        let candidates =
            self.import_opencode(candidates, &options, lock, &progress, &mut report).await?;
        // One handle keeps the tables open for all three steps.
        let tables = self.store.tables().await?;
        let log_list = self.store.list_logs().await?;
        // What an interrupted import took in has had no clean close.
        self.store.confirm(log_list.unconfirmed).await?;
        let own = log_list.logs.into_iter().filter(|(log, _)| log.origin == self.store.origin());
        let sizes = own.map(|(log, size)| (log.name, size)).collect();
        let changed = files::changed(candidates, tables.scan(CURSORS).await?, &sizes, &mut report);
        if changed.is_empty() {
            return Ok(report);
        }
        let stored = Catalog::open(self).await?.into_own();
        drop(tables);

        let mut identified = self.identify_all(changed, Known::index(&stored), &mut report).await?;
        // A side file is known only by where it lies, which proves nothing without its transcript.
        identified.retain(|session, files| {
            let has_transcript = files.iter().any(|(_, identity)| identity.role.is_conversation());
            let is_session = has_transcript || stored.contains_key(session);
            report.ignored += if is_session { 0 } else { files.len() as u64 };
            is_session && options.only.as_ref().is_none_or(|only| only.contains(session))
        });
        let mut jobs: Vec<Job> = identified
            .into_iter()
            .map(|(id, files)| Job::new(stored.get(&id), id, files))
            .collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.bytes()));
        progress.expect(jobs.iter().map(Job::bytes).sum());

        drop(stored);
        let mut guard = Guard::load(self, options).await?;
        if let Some(rules) = &guard.options.mask {
            guard.foreseen = Foreseen::in_files(&jobs, rules).await?;
        }
        let is_dry_run = guard.dry_run();
        let imported = self.run(jobs, guard, lock, progress, &mut report).await;
        let confirmed = self.store.confirm(Vec::new()).await;
        let changed_files = imported?;
        confirmed?;
        if report.records > 0 && !is_dry_run {
            let catalog = Catalog::open(self).await?;
            catalog.relations().await?;
            report.note_flaws(&catalog, changed_files);
        }
        report.notes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(report)
    }

    async fn identify_all(
        &self,
        candidates: Vec<Candidate>,
        known: HashMap<String, Known>,
        report: &mut ImportReport,
    ) -> Result<BTreeMap<SessionId, Vec<session::File>>> {
        let recorder = self.clone();
        let mut results = parallel(candidates, async move |candidate: Candidate| {
            (identify(&recorder, &candidate, known.get(&candidate.name)).await, candidate)
        });
        let mut sessions = BTreeMap::<_, Vec<_>>::new();
        while let Some((identity, candidate)) = results.next().await? {
            match identity {
                Ok(files) => files.into_iter().for_each(|file| {
                    sessions.entry(file.1.session.clone()).or_default().push(file)
                }),
                Err(finding) => report.note(&candidate, None, finding),
            }
        }
        Ok(sessions)
    }

    async fn run(
        &self,
        jobs: Vec<Job>,
        guard: Guard,
        lock: &Lock,
        progress: Arc<Progress>,
        report: &mut ImportReport,
    ) -> Result<Vec<report::ChangedFile>> {
        let (recorder, fence) = (self.clone(), lock.fence());
        let mut results = parallel(jobs, async move |job| {
            SessionImport::run(&recorder, job, &guard, &fence, &progress).await
        });
        let (mut rows, mut changed) = (RowBuffer::default(), Vec::new());
        while let Some(done) = results.next().await? {
            let done = done?;
            report.merge(done.report);
            changed.extend(done.changed);
            if let Some(full) = rows.push(done.rows) {
                self.store.tables().await?.write(full).await?;
            }
        }
        if let Some(rest) = Some(rows.take()).filter(|rest| !rest.is_empty()) {
            self.store.tables().await?.write(rest).await?;
        }
        Ok(changed)
    }
}

/// The size of each log, by name.
type Sizes = HashMap<String, Seq>;
