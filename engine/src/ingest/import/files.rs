//! Imports ordinary files: skips the unchanged, sorts the rest into sessions, and runs a job for each.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use turnseal_core::SessionId;
use turnseal_log::Fence;

use super::candidate::{CURSORS, Candidate, SessionFile};
use super::find::{self, own_sizes};
use super::found_secrets::FoundSecrets;
use super::identify::{Known, identify};
use super::job::Job;
use super::options::ImportOptions;
use super::policy::Policy;
use super::report::{ChangedFile, ImportReport, Progress};
use super::session::SessionImport;
use crate::Result;
use crate::integrity::Keyring;
use crate::journal::{Journal, RowBuffer};
use crate::parallel::parallel;
use crate::read::Catalog;

pub(super) async fn import_files(
    keyring: &Keyring,
    candidates: Vec<Candidate>,
    options: ImportOptions,
    fence: Fence,
    progress: Arc<Progress>,
    report: &mut ImportReport,
) -> Result<()> {
    let journal = &keyring.journal;
    let tables = journal.store.tables().await?;
    let log_list = journal.store.list_logs().await?;
    // Logs that an interrupted import wrote are not in the ledger yet.
    journal.store.confirm_unless_busy(log_list.unconfirmed).await?;
    let sizes = own_sizes(journal, log_list.logs);
    let changed = find::changed(candidates, tables.scan(CURSORS).await?, &sizes, report);
    if changed.is_empty() {
        return Ok(());
    }
    let stored = Catalog::open(journal).await?.into_own();
    drop(tables);

    let mut identified = identify_all(journal, changed, Known::index(&stored), report).await?;
    // A side file is recognised only by its path, which proves nothing without its transcript.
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
    let mut policy = Policy::load(keyring, options).await?;
    if let Some(rules) = &policy.options.mask {
        policy.found = FoundSecrets::in_files(&jobs, rules).await?;
    }
    let is_dry_run = policy.options.dry_run;
    let imported = run(journal, jobs, policy, fence, progress, report).await;
    let confirmed = journal.store.confirm_unless_busy(Vec::new()).await;
    let changed_files = imported?;
    confirmed?;
    if report.records > 0 && !is_dry_run {
        report.note_flaws(journal, changed_files).await?;
    }
    Ok(())
}

async fn identify_all(
    journal: &Journal,
    candidates: Vec<Candidate>,
    known: HashMap<String, Known>,
    report: &mut ImportReport,
) -> Result<BTreeMap<SessionId, Vec<SessionFile>>> {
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
            Err(Some(finding)) => report.note(&candidate, None, finding),
            Err(None) => report.ignored += 1,
        }
    }
    Ok(sessions)
}

async fn run(
    journal: &Journal,
    jobs: Vec<Job>,
    policy: Policy,
    fence: Fence,
    progress: Arc<Progress>,
    report: &mut ImportReport,
) -> Result<Vec<ChangedFile>> {
    let mut results =
        parallel(jobs, async move |job| SessionImport::run(job, &policy, &fence, &progress).await);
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
