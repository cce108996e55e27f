//! Finding files, and knowing those that have not changed.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use turnseal_core::{Seq, SessionId, Timestamp};
use turnseal_formats::Format;
use turnseal_log::Row;
use walkdir::WalkDir;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::Sizes;
use super::opencode::layout::{is_private, is_tree};
use super::report::{FileNote, Finding, ImportReport};
use crate::journal::cache::{decode, row};
use crate::{Error, Result};

/// For each file: its stamp and length when it was last read whole, its session, and that log's size.
pub(super) const CURSORS: &str = "cursor";

/// A file that may hold a session.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) path: PathBuf,
    /// Its absolute path, as text.
    pub(super) name: String,
    /// Whether it was asked for by name, rather than found in a folder.
    pub(super) is_named: bool,
    /// Whether it is a folder that is read as a whole.
    pub(super) is_folder: bool,
    pub(super) bytes: u64,
    pub(super) modified_at: Timestamp,
    /// Changes whenever the file does; absent if it changed too lately to be sure of that.
    stamp: Option<u64>,
    /// Whether it is smaller than when it was last read.
    pub(super) has_shrunk: bool,
    /// The spans of it to read, if it is shared by several sessions.
    pub(super) part: Option<Arc<[Range<u64>]>>,
    /// What to read in its place, if its start has been forgotten.
    pub(super) remainder: Option<Bytes>,
}

impl Candidate {
    pub(super) fn new(path: PathBuf, metadata: &Metadata, is_named: bool) -> Self {
        let absolute = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        let name = turnseal_core::path::resolve("", &absolute.to_string_lossy());
        let modified_at = metadata.modified().map(Timestamp::from).unwrap_or_default();
        Self {
            path,
            name,
            is_named,
            is_folder: metadata.is_dir(),
            bytes: metadata.len(),
            modified_at,
            stamp: stamp(metadata),
            has_shrunk: false,
            part: None,
            remainder: None,
        }
    }

    /// The regular file at `path`, unless it has gone or is one that import must not read.
    pub(super) fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        (!is_private(path, false)).then(|| Self::new(path.to_owned(), &metadata, false))
    }

    /// Whether its writer may be in the middle of a message.
    pub(super) fn is_fresh(&self) -> bool {
        self.modified_at.after(Duration::from_secs(20)) > SystemTime::now().into()
    }

    /// One session's share of a stream. No cursor stands for a share, as another's import may fail,
    /// nor for a stream whose last deltas may be left for later.
    pub(super) fn part(&self, part: Option<Arc<[Range<u64>]>>) -> Self {
        Self {
            stamp: self.stamp.filter(|_| part.is_none() && !self.is_fresh()),
            part,
            ..self.clone()
        }
    }

    /// The same file, as if it held only `remainder`.
    pub(super) fn holding(&self, remainder: Bytes) -> Self {
        Self { remainder: Some(remainder), ..self.clone() }
    }

    pub(super) fn cursor_key(&self) -> [u8; 16] {
        xxh3_128(self.name.as_bytes()).to_le_bytes()
    }

    /// The row that says that `session`'s log, at `size` records, holds all of this file.
    pub(super) fn cursor(&self, session: &SessionId, size: Seq) -> Row {
        row(CURSORS, &self.cursor_key(), 0, &(self.stamp, self.bytes, session, size))
    }
}

/// The change time is part of it, as a rewrite can restore the size and the modification time.
pub(super) fn stamp(metadata: &Metadata) -> Option<u64> {
    let modified = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let (changed, inode) =
        (turnseal_platform::changed_at(metadata)?, turnseal_platform::inode(metadata));
    // A second write within one tick of the file system's clock would leave the same times.
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 50 });
    let is_settled = SystemTime::UNIX_EPOCH.elapsed().ok()? > changed + tick;
    let parts = [metadata.len().into(), modified.as_nanos(), changed.as_nanos(), inode.into()];
    is_settled.then(|| xxh3_64(parts.map(u128::to_le_bytes).as_flattened()))
}

/// Every regular file at or below `paths`, once. A named transcript brings its side files.
pub(super) async fn find(paths: Vec<PathBuf>, report: &mut ImportReport) -> Result<Vec<Candidate>> {
    let walk_all = move || {
        let (mut found, mut notes) = (BTreeMap::new(), Vec::new());
        for path in paths {
            walk(&path, &mut found, &mut notes);
            let sidecars = path.to_str().filter(|_| path.is_file()).map(Format::sidecars);
            for sidecar in
                sidecars.into_iter().flatten().map(PathBuf::from).filter(|path| path.exists())
            {
                walk(&sidecar, &mut found, &mut notes);
            }
        }
        (found, notes)
    };
    let (found, notes) = tokio::task::spawn_blocking(walk_all).await.map_err(|_| Error::Worker)?;
    report.notes.extend(notes);
    Ok(found.into_values().collect())
}

fn walk(root: &Path, found: &mut BTreeMap<String, Candidate>, notes: &mut Vec<FileNote>) {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let mut entries = entries.filter_entry(|e| !is_private(e.path(), e.depth() == 0));
    while let Some(entry) = entries.next() {
        let (path, finding) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((metadata, entry)) if metadata.is_file() || is_tree(entry.path()) => {
                if metadata.is_dir() {
                    entries.skip_current_dir();
                }
                let is_named = entry.depth() == 0;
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
        let Some::<(Option<u64>, u64, String, Seq)>((stamp, bytes, session, size)) = cursor else {
            return true;
        };
        file.has_shrunk = file.bytes < bytes;
        stamp.is_none() || stamp != file.stamp || sizes.get(&session) < Some(&size)
    });
    report.unchanged += (found - candidates.len()) as u64;
    candidates
}
