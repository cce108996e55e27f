//! What this machine imports into a store, so that an answer can tell when the store is behind.
//!
//! The list lies beside the logs and names its store's place. So a copy of the store, or the same
//! store seen from another machine, has no sources, and nothing is imported into it unasked.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use turnseal_core::Timestamp;
use turnseal_formats::Format;
use walkdir::WalkDir;

use super::{ImportOptions, ImportReport, LOCK};
use crate::{Error, Recorder, Result};

const FILE: &str = "sources";
/// Long enough for a watcher to take in a line, and too short for anyone to wait for.
const LOCK_WAIT: std::time::Duration = std::time::Duration::from_millis(500);

/// The files and folders that this machine imports into one store.
#[derive(Clone, Debug)]
pub struct Sources {
    folder: PathBuf,
    /// What tells this machine's user from others who reach that folder.
    owner: String,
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
}

#[derive(Default, Serialize, Deserialize)]
struct Listed {
    place: (PathBuf, String),
    roots: Vec<SourceRoot>,
}

impl SourceRoot {
    /// A path that is about to be imported.
    pub fn new(path: &Path, masks: bool, rules: Option<&Path>) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self { path, imported_at: SystemTime::now().into(), masks, rules: rules.map(Into::into) }
    }

    /// The same, about to be imported again.
    pub fn again(&self) -> Self {
        Self { imported_at: SystemTime::now().into(), ..self.clone() }
    }

    /// How many sessions' files have changed since its last import.
    fn changed_files(&self) -> usize {
        let entries = WalkDir::new(&self.path).follow_links(true).into_iter().flatten();
        let is_session = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || entry.path().to_str().is_some_and(Format::is_session_name)
        };
        let has_changed = |path: &Path| {
            let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0);
            let changed = file.and_then(|file| turnseal_platform::changed_at(&file));
            changed
                .is_some_and(|at| Timestamp::from(SystemTime::UNIX_EPOCH + at) > self.imported_at)
        };
        // A database's commits lie beside it for a while.
        let journal = |path: &Path| PathBuf::from(format!("{}-wal", path.display()));
        let changed = entries.filter(is_session).filter(|entry| {
            has_changed(entry.path()) || entry.depth() == 0 && has_changed(&journal(entry.path()))
        });
        changed.count()
    }
}

impl Sources {
    /// The sources of the store in `folder`, for the user whose home is `home`.
    pub fn of_store(folder: &Path, home: &Path) -> Self {
        Self { folder: folder.to_owned(), owner: home.display().to_string() }
    }

    /// None for a store that this machine has imported nothing into.
    pub fn roots(&self) -> Vec<SourceRoot> {
        let text = std::fs::read(self.folder.join(FILE)).unwrap_or_default();
        let listed: Listed = serde_json::from_slice(&text).unwrap_or_default();
        if listed.place == self.place() { listed.roots } else { Vec::new() }
    }

    /// Notes that these have been imported. Those within them, and files that are gone, leave the list.
    pub fn note(&self, imported: &[SourceRoot]) -> Result<()> {
        let mut roots = self.roots();
        roots.retain(|old| {
            let may_come =
                old.path.exists() || old.path.extension().is_none_or(|kind| kind == "db");
            may_come && !imported.iter().any(|new| old.path.starts_with(&new.path))
        });
        roots.extend_from_slice(imported);
        let write = || {
            turnseal_platform::create_private_dir(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&Listed { place: self.place(), roots })?)?;
            file.persist(self.folder.join(FILE)).map(drop).map_err(|refusal| refusal.error)
        };
        write().map_err(Error::file(&self.folder.join(FILE)))
    }

    /// How many of their files have changed since they were imported. It reads only their times.
    pub fn unimported_files(&self) -> u64 {
        self.roots().iter().map(SourceRoot::changed_files).sum::<usize>() as u64
    }

    fn place(&self) -> (PathBuf, String) {
        (self.folder.canonicalize().unwrap_or_default(), self.owner.clone())
    }
}

impl Recorder {
    /// Like [`Recorder::import_with`], unless another import is running: then it returns `None`.
    pub async fn import_if_idle(
        &self,
        paths: &[PathBuf],
        options: ImportOptions,
    ) -> Result<Option<ImportReport>> {
        let Ok(lock) = tokio::time::timeout(LOCK_WAIT, self.wait_for_lock(LOCK, || ())).await
        else {
            return Ok(None);
        };
        let (report, progress) = (ImportReport::default(), Default::default());
        self.import_files(paths.to_vec(), options, &lock?, progress, report).await.map(Some)
    }
}
