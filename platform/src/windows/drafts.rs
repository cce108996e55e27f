//! Files that get their name once they are whole, on Windows.
//!
//! `tempfile` alone takes no long path, replaces no open file, and gives up at a virus scanner.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use tempfile::{NamedTempFile, PathPersistError, TempPath};

use crate::files::{make_private, patiently, waiting};
use crate::paths::verbatim;

/// A temporary file in a folder that is private already.
pub fn draft_in(folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).make_in(verbatim(folder), |path| File::create_new(path))
}

/// A temporary file for its owner alone, in any folder.
pub fn private_draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Nobody can open it until it is private: a handle would keep its access.
    let alone = |path: &Path| File::options().write(true).create_new(true).share_mode(0).open(path);
    let draft = tempfile::Builder::new().make_in(verbatim(folder), alone)?;
    make_private(draft.path())?;
    let path = draft.into_temp_path();
    let file = patiently(|| File::options().read(true).write(true).open(&path))?;
    Ok(NamedTempFile::from_parts(file, path))
}

/// Moves a draft to `path` atomically, also over a file that is open.
pub fn replace(mut draft: NamedTempFile, path: &Path) -> io::Result<File> {
    crate::rename(draft.path(), path)?;
    draft.disable_cleanup(true);
    Ok(draft.into_file())
}

/// Moves a draft to `path` atomically, unless something is there.
pub fn place_new(mut draft: TempPath, path: &Path) -> Result<(), PathPersistError> {
    let (path, mut waits_for) = (verbatim(path), waiting());
    loop {
        match draft.persist_noclobber(&path) {
            Err(refusal) if waits_for(&refusal.error) => draft = refusal.path,
            placed => return placed,
        }
    }
}
