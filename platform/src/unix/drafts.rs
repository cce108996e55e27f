//! Files that get their name once they are whole, on Unix.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{NamedTempFile, PathPersistError, TempPath};

/// A temporary file in a folder that is private already.
pub fn draft_in(folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).tempfile_in(folder)
}

/// A temporary file for its owner alone, in any folder.
pub fn private_draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

/// Moves a draft to `path` atomically, also over a file that is open.
pub fn replace(draft: NamedTempFile, path: &Path) -> io::Result<File> {
    Ok(draft.persist(path)?)
}

/// Moves a draft to `path` atomically, unless something is there.
pub fn place_new(draft: TempPath, path: &Path) -> Result<(), PathPersistError> {
    draft.persist_noclobber(path)
}
