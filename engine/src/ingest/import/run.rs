//! One import from start to end: bundles first, then under the import lock databases and other files.

use std::path::PathBuf;
use std::sync::Arc;

use turnseal_log::Lock;

use super::bundle::import_bundles;
use super::databases::import_databases;
use super::files::import_files;
use super::find::find;
use super::options::ImportOptions;
use super::report::{ImportReport, Progress};
use crate::integrity::{Integrity, Keyring, signing};
use crate::journal::IMPORT_LOCK;
use crate::{Result, boxed};

#[boxed]
pub(crate) async fn import_with(
    integrity: &Integrity,
    paths: &[PathBuf],
    options: ImportOptions,
    progress: Arc<Progress>,
) -> Result<ImportReport> {
    let mut report = ImportReport::default();
    // Receiving a bundle takes the lock by itself, where it needs it.
    let paths = import_bundles(integrity, paths, &options, &mut report).await?;
    let lock = integrity.journal.wait_for_lock(IMPORT_LOCK, || progress.set_waiting(true)).await?;
    progress.set_waiting(false);
    import_locked(&integrity.keyring, paths, options, &lock, progress, report).await
}

#[boxed]
pub(crate) async fn import_if_idle(
    keyring: &Keyring,
    paths: &[PathBuf],
    options: ImportOptions,
) -> Result<Option<ImportReport>> {
    let Some(lock) = keyring.journal.lock_if_idle(IMPORT_LOCK).await? else { return Ok(None) };
    let (report, progress) = Default::default();
    import_locked(keyring, paths.to_vec(), options, &lock, progress, report).await.map(Some)
}

async fn import_locked(
    keyring: &Keyring,
    paths: Vec<PathBuf>,
    options: ImportOptions,
    lock: &Lock,
    progress: Arc<Progress>,
    mut report: ImportReport,
) -> Result<ImportReport> {
    if !options.dry_run {
        signing::upgrade(keyring).await?;
    }
    let mut found = find(paths, &mut report).await?;
    found.iter_mut().for_each(|file| file.is_named &= !options.is_sweep);
    let files =
        import_databases(keyring, found, &options, &lock.fence(), &progress, &mut report).await?;
    import_files(keyring, files, options, lock.fence(), progress, &mut report).await?;
    report.notes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(report)
}
