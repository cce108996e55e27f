//! Imports the databases that agents update in place.
//!
//! Each session gets a row track, as [`turnseal_formats::database`] describes. What to append follows
//! from the database and that track alone, so everything remembered between imports is only a cache.

mod database;
mod row_track;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;

use turnseal_log::Fence;

use super::candidate::Candidate;
use super::options::ImportOptions;
use super::policy::Policy;
use super::report::{ImportReport, Progress};
use crate::integrity::Keyring;
use crate::{Error, Result};

pub(super) use self::database::Database;

/// Imports the candidates that are databases or lie in one, and returns the others.
pub(super) async fn import_databases(
    keyring: &Keyring,
    files: Vec<Candidate>,
    options: &ImportOptions,
    fence: &Fence,
    progress: &Progress,
    report: &mut ImportReport,
) -> Result<Vec<Candidate>> {
    let sorted = tokio::task::spawn_blocking(|| sort_out(files)).await;
    let (databases, others) = sorted.map_err(|_| Error::Worker)?;
    if databases.is_empty() {
        return Ok(others);
    }
    let policy = Arc::new(Policy::load(keyring, options.clone()).await?);
    let (journal, before, mut changed) = (&keyring.journal, report.records, Vec::new());
    progress.expect(databases.iter().map(|database| database.file.bytes).sum());
    for mut database in databases {
        database.recall(journal).await?;
        let taken = database.take_in(&policy, fence).await;
        let confirmed = journal.store.confirm_unless_busy(Vec::new()).await;
        report.merge(taken?);
        confirmed?;
        progress.advance(database.file.bytes);
        if !options.dry_run {
            database.save(journal).await?;
            changed.append(&mut database.changed);
        }
    }
    if report.records > before {
        report.note_flaws(journal, changed).await?;
    }
    Ok(others)
}

/// Returns each database once, however many of its files are candidates, and the other files.
fn sort_out(files: Vec<Candidate>) -> (Vec<Database>, Vec<Candidate>) {
    let (mut databases, mut others) = (BTreeMap::<String, Database>::new(), Vec::new());
    for file in files {
        match Database::of(&file) {
            None => others.push(file),
            Some(found) => match databases.get_mut(&found.file.name) {
                Some(known) => known.widen(found),
                None => drop(databases.insert(found.file.name.clone(), found)),
            },
        }
    }
    (databases.into_values().collect(), others)
}
