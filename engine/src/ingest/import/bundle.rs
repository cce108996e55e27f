//! Imports the sessions of a bundle, exactly as the store that made it wrote them.

use std::io::Read;
use std::path::{Path, PathBuf};

use turnseal_core::SessionId;
use turnseal_log::{Bundle, Error as StoreError, Receipt};
use turnseal_secrets::Rules;

use super::candidate::Candidate;
use super::find::find;
use super::options::ImportOptions;
use super::report::{Finding, ImportReport};
use crate::integrity::{BUNDLE_KEYS, Integrity, check_bundle, pins, take_in};
use crate::journal::KeyLog;
use crate::{Error, Result};

fn is_bundle(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(8).read_to_end(&mut start);
    path.is_file() && read().is_ok() && Bundle::is_start(&start)
}

/// Imports the paths that are bundles, and returns the others.
pub(super) async fn import_bundles(
    integrity: &Integrity,
    paths: &[PathBuf],
    options: &ImportOptions,
    report: &mut ImportReport,
) -> Result<Vec<PathBuf>> {
    let (bundles, others): (Vec<_>, _) =
        paths.iter().cloned().partition(|path| !options.is_sweep && is_bundle(path));
    if bundles.is_empty() {
        return Ok(others);
    }
    for file in &find(bundles, report).await? {
        let cause = match import_bundle(integrity, file, options, report).await {
            Ok(()) => continue,
            Err(Error::Store(
                error @ (StoreError::Damaged(_)
                | StoreError::Forked(_)
                | StoreError::Invalid(_)
                | StoreError::Newer { .. }),
            )) => error.to_string(),
            Err(error) => return Err(error),
        };
        report.note(file, None, Finding::Failed { cause });
    }
    Ok(others)
}

async fn import_bundle(
    integrity: &Integrity,
    file: &Candidate,
    options: &ImportOptions,
    report: &mut ImportReport,
) -> Result<()> {
    let given = options.key.as_ref();
    let invalid = |cause: String| Err(StoreError::Invalid(cause).into());
    let (bundle, known) = (Bundle::open(&file.path)?, KeyLog::new(&integrity.journal, BUNDLE_KEYS));
    if let Some(problem) = check_bundle(&bundle, given).await?.problems.first() {
        return invalid(format!("the bundle fails its check: {}", problem.message));
    }
    let key = given.unwrap_or(bundle.claimed_key()).to_string();
    for log in bundle.inclusions().iter().map(|inclusion| inclusion.log()) {
        let first = pins::bundle_key(&integrity.journal, log.origin).await?;
        if log.name.parse::<SessionId>().is_err() {
            return invalid("the bundle holds a log that is no session".to_owned());
        } else if given.is_none() && first.is_some_and(|first| first != key) {
            let origin = log.origin;
            return invalid(format!(
                "sessions of store {origin} came under another key before; name the key that you trust"
            ));
        }
    }
    let mut grown = Vec::new();
    for (place, inclusion) in bundle.inclusions().iter().enumerate() {
        let log = inclusion.log();
        if options.dry_run {
            let held = integrity.journal.store.size(log).await?;
            grown.extend(inclusion.head().size.checked_sub(held).filter(|grown| *grown > 0));
            continue;
        } else if log.origin != integrity.journal.store.origin() {
            let _ = known.put_if(&format!("key/{}", log.origin), None, &key).await?;
        }
        for receipt in take_in(integrity, vec![bundle.slice(place)?], &Rules::builtin()).await? {
            match receipt? {
                Receipt::Taken(records) => grown.push(records),
                Receipt::Kept(records) => {
                    grown.push(records);
                    report.note(file, log.name.parse().ok().as_ref(), Finding::Kept);
                }
                _ => {}
            }
        }
    }
    for records in &grown {
        (report.sessions, report.records) = (report.sessions + 1, report.records + records);
        *report.agents.entry("bundled".to_owned()).or_default() += 1;
    }
    if grown.is_empty() {
        report.unchanged += 1;
        return Ok(());
    }
    (report.files, report.bytes) = (report.files + 1, report.bytes + file.bytes);
    if given.is_none() {
        report.note(file, None, Finding::Unpinned { key });
    }
    Ok(())
}
