//! Finds the files at the paths given to an import, and drops those that have not changed.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use turnseal_core::{LogId, Seq};
use turnseal_formats::database::Stamp;
use turnseal_formats::{Container, Format, is_private};
use walkdir::WalkDir;

use super::candidate::Candidate;
use super::report::{FileNote, Finding, ImportReport};
use crate::journal::{Journal, decode};
use crate::{Error, Result};

/// The size of each of the store's own logs, by name.
type Sizes = HashMap<String, Seq>;

pub(super) fn own_sizes(journal: &Journal, logs: impl IntoIterator<Item = (LogId, Seq)>) -> Sizes {
    let own = logs.into_iter().filter(|(log, _)| log.origin == journal.store.origin());
    own.map(|(log, size)| (log.name, size)).collect()
}

/// Every regular file at or below `paths`, once. A named transcript brings its side files.
pub(super) async fn find(paths: Vec<PathBuf>, report: &mut ImportReport) -> Result<Vec<Candidate>> {
    let walk_all = move || {
        let (mut found, mut notes) = (BTreeMap::new(), Vec::new());
        for path in paths {
            walk(&path, true, &mut found, &mut notes);
            let sidecars = path.to_str().filter(|_| path.is_file()).map(Format::sidecars);
            for sidecar in
                sidecars.into_iter().flatten().map(PathBuf::from).filter(|path| path.exists())
            {
                walk(&sidecar, false, &mut found, &mut notes);
            }
        }
        (found, notes)
    };
    let (found, notes) = tokio::task::spawn_blocking(walk_all).await.map_err(|_| Error::Worker)?;
    report.notes.extend(notes);
    Ok(found.into_values().collect())
}

fn walk(
    root: &Path,
    is_named: bool,
    found: &mut BTreeMap<String, Candidate>,
    notes: &mut Vec<FileNote>,
) {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let mut entries = entries.filter_entry(|e| !is_private(e.path(), e.depth() == 0));
    while let Some(entry) = entries.next() {
        let (path, finding) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((metadata, entry))
                if metadata.is_file() || Container::of_folder(entry.path()).is_some() =>
            {
                if metadata.is_dir() {
                    entries.skip_current_dir();
                }
                let is_named = is_named && entry.depth() == 0;
                let metadata = turnseal_platform::up_to_date(metadata, entry.path());
                let candidate = Candidate::new(entry.into_path(), &metadata, is_named);
                found.entry(candidate.name.clone()).or_insert(candidate).is_named |= is_named;
                continue;
            }
            Ok((metadata, entry)) if entry.depth() == 0 && !metadata.is_dir() => {
                (root.to_owned(), Finding::Failed { cause: "not a regular file".to_owned() })
            }
            Ok(_) => continue,
            Err(error) => match error.io_error() {
                // A link that loops or dangles, or a file that its agent has just deleted.
                None => continue,
                Some(cause)
                    if cause.kind() == std::io::ErrorKind::NotFound && error.depth() > 0 =>
                {
                    continue;
                }
                Some(cause) => (
                    error.path().unwrap_or(root).to_owned(),
                    Finding::Failed { cause: cause.to_string() },
                ),
            },
        };
        notes.push(FileNote { path: path.display().to_string(), session: None, finding });
    }
}

/// The candidates that have no valid cursor. A cursor is void if its log has since lost records.
pub(super) fn changed(
    mut candidates: Vec<Candidate>,
    cursors: Vec<(Vec<u8>, Vec<u8>)>,
    sizes: &Sizes,
    report: &mut ImportReport,
) -> Vec<Candidate> {
    let cursors: HashMap<_, _> = cursors.into_iter().collect();
    let found = candidates.len();
    candidates.retain_mut(|file| {
        let cursor = cursors.get(&file.cursor_key()[..]).and_then(|bytes| decode(bytes, |_| true));
        let Some::<(Stamp, u64, String, Seq)>((stamp, bytes, session, size)) = cursor else {
            return true;
        };
        file.has_shrunk = file.bytes < bytes;
        stamp.is_none() || stamp != file.stamp || sizes.get(&session) < Some(&size)
    });
    report.unchanged += (found - candidates.len()) as u64;
    candidates
}
