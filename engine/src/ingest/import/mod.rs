//! Taking agents' files into the log.
//!
//! A file is compared with what the log already holds of it, and only the rest is appended. So an
//! interrupted import goes on where it stopped, and the cursors that spare unchanged files this
//! comparison are only a cache.

mod bundle;
mod files;
pub(crate) mod follow;
mod foreseen;
mod forgotten;
pub(crate) mod guard;
mod identify;
pub(crate) mod masker;
pub(crate) mod opencode;
pub(crate) mod originals;
mod plan;
pub(crate) mod reader;
pub(crate) mod report;
mod session;
mod streams;
use self::identify::identify;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use turnseal_core::{Seq, SessionId};
use turnseal_log::{Lock, VerifyingKey};
use turnseal_secrets::Rules;

use self::files::{CURSORS, Candidate};
use self::foreseen::Foreseen;
use self::guard::Guard;
use self::identify::Known;
use self::report::{ImportReport, Progress};
use self::session::{Job, SessionImport};
use crate::Result;
use crate::integrity::Integrity;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::signing;
use crate::journal::cache::RowBuffer;
use crate::journal::locks::IMPORT_LOCK;
use crate::journal::logs::Journal;
use crate::parallel::parallel;
use crate::read::catalog::Catalog;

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

pub(crate) async fn import_with(
    integrity: &Integrity,
    paths: &[PathBuf],
    options: ImportOptions,
    progress: Arc<Progress>,
) -> Result<ImportReport> {
    let mut report = ImportReport::default();
    // Receiving takes the lock by itself, where it needs it.
    let paths = bundle::import_bundles(integrity, paths, &options, &mut report).await?;
    let lock = integrity.journal.wait_for_lock(IMPORT_LOCK, || progress.set_waiting(true)).await?;
    progress.set_waiting(false);
    import_files(&integrity.keyring, paths, options, &lock, progress, report).await
}

async fn import_files(
    keyring: &Keyring,
    paths: Vec<PathBuf>,
    options: ImportOptions,
    lock: &Lock,
    progress: Arc<Progress>,
    mut report: ImportReport,
) -> Result<ImportReport> {
    if !options.dry_run {
        signing::upgrade_if_keyed(keyring).await?;
    }
    let mut candidates = files::find(paths, &mut report).await?;
    candidates.iter_mut().for_each(|file| file.is_named &= !options.is_sweep);
    let candidates =
        opencode::import_opencode(keyring, candidates, &options, lock, &progress, &mut report)
            .await?;
    // One handle keeps the tables open for all three steps.
    let tables = keyring.journal.store.tables().await?;
    let log_list = keyring.journal.store.list_logs().await?;
    // What an interrupted import took in has had no clean close.
    keyring.journal.store.confirm(log_list.unconfirmed).await?;
    let own =
        log_list.logs.into_iter().filter(|(log, _)| log.origin == keyring.journal.store.origin());
    let sizes = own.map(|(log, size)| (log.name, size)).collect();
    let changed = files::changed(candidates, tables.scan(CURSORS).await?, &sizes, &mut report);
    if changed.is_empty() {
        return Ok(report);
    }
    let stored = Catalog::open(&keyring.journal).await?.into_own();
    drop(tables);

    let mut identified =
        identify_all(&keyring.journal, changed, Known::index(&stored), &mut report).await?;
    // A side file is known only by where it lies, which proves nothing without its transcript.
    identified.retain(|session, files| {
        let has_transcript = files.iter().any(|(_, identity)| identity.role.is_conversation());
        let is_session = has_transcript || stored.contains_key(session);
        report.ignored += if is_session { 0 } else { files.len() as u64 };
        is_session && options.only.as_ref().is_none_or(|only| only.contains(session))
    });
    let mut jobs: Vec<Job> =
        identified.into_iter().map(|(id, files)| Job::new(stored.get(&id), id, files)).collect();
    jobs.sort_by_key(|job| std::cmp::Reverse(job.bytes()));
    progress.expect(jobs.iter().map(Job::bytes).sum());

    drop(stored);
    let mut guard = Guard::load(keyring, options).await?;
    if let Some(rules) = &guard.options.mask {
        guard.foreseen = Foreseen::in_files(&jobs, rules).await?;
    }
    let is_dry_run = guard.dry_run();
    let imported = run(&keyring.journal, jobs, guard, lock, progress, &mut report).await;
    let confirmed = keyring.journal.store.confirm(Vec::new()).await;
    let changed_files = imported?;
    confirmed?;
    if report.records > 0 && !is_dry_run {
        let catalog = Catalog::open(&keyring.journal).await?;
        catalog.relations().await?;
        report.note_flaws(&catalog, changed_files);
    }
    report.notes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(report)
}

async fn identify_all(
    journal: &Journal,
    candidates: Vec<Candidate>,
    known: HashMap<String, Known>,
    report: &mut ImportReport,
) -> Result<BTreeMap<SessionId, Vec<session::File>>> {
    let journal = journal.clone();
    let mut results = parallel(candidates, async move |candidate: Candidate| {
        (identify(&journal, &candidate, known.get(&candidate.name)).await, candidate)
    });
    let mut sessions = BTreeMap::<_, Vec<_>>::new();
    while let Some((identity, candidate)) = results.next().await? {
        match identity {
            Ok(files) => files
                .into_iter()
                .for_each(|file| sessions.entry(file.1.session.clone()).or_default().push(file)),
            Err(finding) => report.note(&candidate, None, finding),
        }
    }
    Ok(sessions)
}

async fn run(
    journal: &Journal,
    jobs: Vec<Job>,
    guard: Guard,
    lock: &Lock,
    progress: Arc<Progress>,
    report: &mut ImportReport,
) -> Result<Vec<report::ChangedFile>> {
    let (writer, fence) = (journal.clone(), lock.fence());
    let mut results = parallel(jobs, async move |job| {
        SessionImport::run(&writer, job, &guard, &fence, &progress).await
    });
    let (mut rows, mut changed) = (RowBuffer::default(), Vec::new());
    while let Some(done) = results.next().await? {
        let done = done?;
        report.merge(done.report);
        changed.extend(done.changed);
        if let Some(full) = rows.push(done.rows) {
            journal.store.tables().await?.write(full).await?;
        }
    }
    if let Some(rest) = Some(rows.take()).filter(|rest| !rest.is_empty()) {
        journal.store.tables().await?.write(rest).await?;
    }
    Ok(changed)
}

/// The size of each log, by name.
type Sizes = HashMap<String, Seq>;

pub(crate) async fn import_if_idle(
    keyring: &Keyring,
    paths: &[PathBuf],
    options: ImportOptions,
) -> Result<Option<ImportReport>> {
    let Some(lock) = keyring.journal.lock_if_idle(IMPORT_LOCK).await? else { return Ok(None) };
    let (report, progress) = (ImportReport::default(), Default::default());
    import_files(keyring, paths.to_vec(), options, &lock, progress, report).await.map(Some)
}
