//! Remembers which paths this machine imports into a store, so that a report can say when the store
//! is out of date.
//!
//! The list lies beside the logs, and names its user's home and the store's location. So a copy of
//! the store, or the same store opened by another user, has no sources, and nothing is imported
//! into it unasked.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use turnseal_core::Timestamp;
use turnseal_formats::database::wal_of;
use turnseal_formats::{Container, Format, is_private};
use walkdir::WalkDir;

use super::import::report::{Finding, ImportReport};
use super::live::inbox::Inbox;
use crate::{Error, Result};

const FILE: &str = "sources";

/// The files and folders that this machine imports into one store.
#[derive(Clone, Debug)]
pub struct Sources {
    folder: PathBuf,
    home: PathBuf,
    /// Where the agents keep their sessions today.
    usual: Vec<PathBuf>,
}

/// One of the [`Sources`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceRoot {
    /// A file or a folder, which may not exist.
    pub path: PathBuf,
    /// When its last import began.
    pub imported_at: Timestamp,
    /// Whether that masked secrets.
    pub masks: bool,
    /// The file of rules that it was given.
    pub rules: Option<PathBuf>,
    /// Whether it was imported as one of all the agents' folders, rather than by name.
    pub is_usual: bool,
    /// The sessions' files in it that could not be imported.
    pub failed: BTreeSet<PathBuf>,
}

/// One user's sources.
#[derive(Serialize, Deserialize)]
struct Listed {
    home: PathBuf,
    /// The store's folder and its inode. A store that is moved keeps the inode, and one that is restored the path.
    place: (PathBuf, u64),
    roots: Vec<SourceRoot>,
}

impl SourceRoot {
    /// A path that is about to be imported.
    pub fn new(path: &Path, masks: bool, rules: Option<&Path>) -> Self {
        Self {
            path: absolute(path),
            imported_at: SystemTime::now().into(),
            masks,
            rules: rules.map(Into::into),
            is_usual: false,
            failed: BTreeSet::new(),
        }
    }

    /// The same, about to be imported again. A file that failed stays failed until it changes.
    pub fn again(&self) -> Self {
        let mut again = Self { imported_at: SystemTime::now().into(), ..self.clone() };
        again.failed.retain(|path| path.try_exists().unwrap_or(true) && !self.has_changed(path));
        again
    }

    /// Notes the files that an import has left out. In an agent's folder, a file that is named like a
    /// session and is none may well be one in a newer format.
    pub fn note_failures(&mut self, report: &ImportReport) {
        let failed = report.notes.iter().filter(|note| match &note.finding {
            Finding::Failed { .. } | Finding::Withheld => true,
            Finding::Skipped { is_unsupported, .. } => self.is_usual || *is_unsupported,
            _ => false,
        });
        let paths = failed.map(|note| absolute(note.path.as_ref()));
        self.failed.extend(paths.filter(|path| path.starts_with(&self.path)));
    }

    fn has_changed(&self, path: &Path) -> bool {
        let changed = path.metadata().ok().and_then(|file| turnseal_platform::changed_at(&file));
        changed.is_some_and(|at| Timestamp::from(SystemTime::UNIX_EPOCH + at) > self.imported_at)
    }

    /// The sessions' files that have changed since its last import, and what cannot be looked at.
    fn changed_files(&self) -> Vec<PathBuf> {
        let is_new = |path: &Path| {
            path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
                && self.has_changed(path)
        };
        let sidecars = self.path.to_str().filter(|_| self.path.is_file()).map(Format::sidecars);
        let roots = sidecars.into_iter().flatten().map(PathBuf::from).chain([self.path.clone()]);
        let entries = roots.flat_map(|root| {
            WalkDir::new(root)
                .follow_links(true)
                .into_iter()
                .filter_entry(|entry| !is_private(entry.path(), entry.depth() == 0))
        });
        let changed = entries.filter_map(|entry| match entry {
            Ok(entry) if entry.depth() == 0 || Container::has_usual_name(entry.path()) => {
                // A database's commits lie beside it for a while, in a file whose change time a reader can alter.
                let wal = wal_of(entry.path()).metadata().ok().filter(|wal| wal.len() > 0);
                let written = wal.and_then(|wal| wal.modified().ok()).map(Timestamp::from);
                (is_new(entry.path()) || written > Some(self.imported_at))
                    .then(|| entry.into_path())
            }
            Ok(entry) => {
                let name = entry.path().to_string_lossy();
                let may_be_session = Format::is_session_name(&name) || name.ends_with(".json");
                (may_be_session && is_new(entry.path())).then(|| entry.path().to_owned())
            }
            Err(error) => {
                let is_there = error.io_error().is_some_and(|e| e.kind() != ErrorKind::NotFound);
                error.path().filter(|_| is_there).map(Into::into)
            }
        });
        changed.collect()
    }
}

/// Gives the list of the store in `from` to the store in `to`, which has taken its place.
pub(super) fn hand_over(from: &Path, to: &Path) -> Result<()> {
    match std::fs::rename(from.join(FILE), to.join(FILE)) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            Err(Error::file(&to.join(FILE))(cause))
        }
        _ => Ok(()),
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

impl Sources {
    /// The sources of the store in `folder`, for the user whose home is `home` and whose agents keep
    /// their sessions in `usual`.
    pub fn of_store(folder: &Path, home: &Path, usual: Vec<PathBuf>) -> Self {
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        Self { folder: folder.to_owned(), home, usual }
    }

    /// The paths that have been imported, which is empty if there are none. If the agents' usual
    /// folders are among them, so are any that the agents have moved to since.
    pub fn roots(&self) -> Vec<SourceRoot> {
        let own = self.lists().into_iter().find(|listed| self.owns(listed));
        let mut roots = own.map(|listed| listed.roots).unwrap_or_default();
        let Some(last) = roots.iter().rfind(|root| root.is_usual).cloned() else { return roots };
        for path in &self.usual {
            let new = SourceRoot::new(path, last.masks, last.rules.as_deref());
            if !roots.iter().any(|root| new.path.starts_with(&root.path)) {
                roots.push(SourceRoot { imported_at: Timestamp::default(), is_usual: true, ..new });
            }
        }
        roots
    }

    /// Notes that these paths have been imported. Paths within them, and files that are gone, leave
    /// the list.
    pub fn note(&self, imported: &[SourceRoot]) -> Result<()> {
        let (own, mut lists): (Vec<_>, Vec<_>) =
            self.lists().into_iter().partition(|listed| self.owns(listed));
        let mut roots = Vec::from_iter(own.into_iter().flat_map(|listed| listed.roots));
        let mut imported = imported.to_vec();
        for new in &mut imported {
            new.is_usual |= roots.iter().any(|old| old.is_usual && old.path == new.path);
        }
        roots.retain(|old| {
            let may_come = old.is_usual || old.path.try_exists().unwrap_or(true);
            let replaces = |new: &SourceRoot| {
                let keeps_all = !old.is_usual && (new.masks || !old.masks);
                old.path == new.path || old.path.starts_with(&new.path) && keeps_all
            };
            (may_come || old.path.extension().is_none()) && !imported.iter().any(replaces)
        });
        roots.extend(imported);
        let write = || {
            turnseal_platform::create_private_dir(&self.folder)?;
            lists.push(Listed { home: self.home.clone(), place: self.place(), roots });
            let mut file = turnseal_platform::private_draft_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&lists)?)?;
            turnseal_platform::replace(file, &self.folder.join(FILE)).map(drop)
        };
        write().map_err(Error::file(&self.folder.join(FILE)))
    }

    /// How many of their files have failed, or changed since they were imported. It reads only their
    /// times. The payloads of hooks that wait count as one file.
    pub fn unimported_files(&self) -> u64 {
        let files = self
            .roots()
            .into_iter()
            .flat_map(|root| root.changed_files().into_iter().chain(root.again().failed));
        let is_waiting = Inbox::of_store(&self.folder).is_waiting();
        BTreeSet::from_iter(files).len() as u64 + u64::from(is_waiting)
    }

    fn lists(&self) -> Vec<Listed> {
        let text = std::fs::read(self.folder.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    fn owns(&self, listed: &Listed) -> bool {
        let (path, inode) = self.place();
        let is_here = listed.place.0 == path || inode != 0 && listed.place.1 == inode;
        listed.home == self.home && is_here
    }

    fn place(&self) -> (PathBuf, u64) {
        let inode = turnseal_platform::FileInfo::at(&self.folder).map_or(0, |folder| folder.inode);
        (self.folder.canonicalize().unwrap_or_default(), inode)
    }
}
