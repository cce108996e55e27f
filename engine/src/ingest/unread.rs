//! Finds sessions on this machine that no import reads, for `doctor` to report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

const RECORD_EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "db", "sqlite"];
/// Code that an agent has installed.
const INSTALLED: [&str; 4] = ["node_modules", "plugins", "extensions", ".git"];
const DEPTH_MAX: usize = 5;
const ENTRIES_MAX: usize = 50_000;

/// A folder of an agent whose sessions turnseal cannot read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnreadAgent {
    /// Its name.
    pub agent: &'static str,
    /// Where its sessions lie.
    pub path: PathBuf,
}

impl UnreadAgent {
    /// The unsupported agents that have sessions in this home folder.
    pub fn in_home(home: &Path) -> Vec<Self> {
        let all = turnseal_formats::unsupported_paths(home);
        all.filter(|(_, path)| path.exists()).map(|(agent, path)| Self { agent, path }).collect()
    }
}

/// The entries of an agent's `folder` with logs or databases that lie in none of the `read` paths.
pub(super) fn unread_in(folder: &Path, read: &[PathBuf]) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(DEPTH_MAX).into_iter();
    let entries = entries.filter_entry(|entry| {
        !INSTALLED.iter().any(|name| entry.file_name() == *name)
            && !read.iter().any(|path| path == entry.path())
    });
    let records = entries.flatten().take(ENTRIES_MAX).filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|kind| RECORD_EXTENSIONS.iter().any(|known| kind == *known))
    });
    let top = |entry: walkdir::DirEntry| {
        entry.path().ancestors().nth(entry.depth() - 1).map(Path::to_owned)
    };
    BTreeSet::from_iter(records.filter_map(top)).into_iter().collect()
}
