//! Importing the stores that OpenCode updates in place: its database, and its older tree of files.
//!
//! Each session gets a *journal*: a track with a line for each version of a row that an import has
//! seen, and for each removal. What to append follows from the store and that track alone, so all
//! that is remembered between imports is a cache.

mod changes;
#[cfg(feature = "sqlite")]
mod database;
pub(crate) mod layout;
mod resumed;
mod row_log;
mod session;
pub(crate) mod store;
#[cfg(feature = "sqlite")]
mod tables;
mod tree;
mod view;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use turnseal_log::Lock;

use self::store::OpenCodeStore;
use super::ImportOptions;
use super::files::Candidate;
use super::guard::Guard;
use super::report::{ImportReport, Progress};
use crate::integrity::keys::keyring::Keyring;
use crate::read::catalog::Catalog;
use crate::{Error, Result};

/// Imports the candidates that are OpenCode's stores or lie in one, and returns the others.
pub(super) async fn import_opencode(
    keyring: &Keyring,
    files: Vec<Candidate>,
    options: &ImportOptions,
    lock: &Lock,
    progress: &Progress,
    report: &mut ImportReport,
) -> Result<Vec<Candidate>> {
    let sorted = tokio::task::spawn_blocking(|| sort_out(files)).await;
    let (stores, others) = sorted.map_err(|_| Error::Worker)?;
    if stores.is_empty() {
        return Ok(others);
    }
    let guard = Arc::new(Guard::load(keyring, options.clone()).await?);
    let (before, mut flawed) = (report.records, Vec::new());
    progress.expect(stores.iter().map(OpenCodeStore::bytes).sum());
    for mut store in stores {
        store.only.clone_from(&options.only);
        store.recall(&keyring.journal).await?;
        let taken = store.take_in(&keyring.journal, &guard, &lock.fence()).await;
        let confirmed = keyring.journal.store.confirm(Vec::new()).await;
        report.merge(taken?);
        confirmed?;
        progress.advance(store.bytes());
        if !options.dry_run {
            store.save(&keyring.journal).await?;
            flawed.append(&mut store.changed);
        }
    }
    if report.records > before {
        let catalog = Catalog::open(&keyring.journal).await?;
        catalog.relations().await?;
        report.note_flaws(&catalog, flawed);
    }
    report.notes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(others)
}

/// The tables of OpenCode's database at `path` that hold rows and that no reader knows. It blocks,
/// and names none for any other file.
pub(crate) fn unread_tables(path: &Path) -> io::Result<Vec<String>> {
    match layout::has_magic(path) {
        #[cfg(feature = "sqlite")]
        true => {
            database::Database::open(path)?.map_or(Ok(Vec::new()), |own| Ok(own.unread_tables()))
        }
        _ => Ok(Vec::new()),
    }
}

/// Each store once, however many of its files are among these; and the other files.
fn sort_out(files: Vec<Candidate>) -> (Vec<OpenCodeStore>, Vec<Candidate>) {
    let (mut stores, mut others) = (BTreeMap::<String, OpenCodeStore>::new(), Vec::new());
    for file in files {
        let Some(store) = OpenCodeStore::of(&file) else {
            others.push(file);
            continue;
        };
        match stores.get_mut(store.name()) {
            Some(known) => known.widen(store),
            None => drop(stores.insert(store.name().to_owned(), store)),
        }
    }
    (stores.into_values().collect(), others)
}

#[cfg(test)]
#[cfg(feature = "sqlite")]
mod tests {
    use super::*;

    #[test]
    fn only_tables_that_hold_rows_and_that_nobody_knows_are_unread() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("opencode.db");
        let schema = r#"CREATE TABLE session_v2 (id, directory);
            CREATE TABLE session_message (id, seq, data);
            CREATE TABLE credential AS SELECT 'key';
            CREATE TABLE novel_empty (a);
            CREATE TABLE "novel ""one""" AS SELECT 1;
            CREATE TABLE part AS SELECT 'of another layout';"#;
        rusqlite::Connection::open(&path).unwrap().execute_batch(schema).unwrap();
        assert_eq!(unread_tables(&path).unwrap(), [r#"novel "one""#, "part"]);
        assert!(unread_tables(folder.path()).unwrap().is_empty());
    }
}
