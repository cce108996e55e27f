//! Everything that turnseal does differently on Unix and on Windows, apart from the choice of a
//! service manager and of a few library options.
//!
//! This crate serves turnseal's own crates, and has no stable API.

#[cfg_attr(unix, path = "unix/drafts.rs")]
#[cfg_attr(windows, path = "windows/drafts.rs")]
mod drafts;
#[cfg_attr(unix, path = "unix/files.rs")]
#[cfg_attr(windows, path = "windows/files.rs")]
mod files;
#[cfg(feature = "folders")]
#[cfg_attr(unix, path = "unix/folders.rs")]
#[cfg_attr(windows, path = "windows/folders.rs")]
pub mod folders;
#[cfg_attr(unix, path = "unix/paths.rs")]
#[cfg_attr(windows, path = "windows/paths.rs")]
mod paths;
#[cfg_attr(unix, path = "unix/process_group.rs")]
#[cfg_attr(windows, path = "windows/process_group.rs")]
mod process_group;
#[cfg(feature = "signals")]
#[cfg_attr(unix, path = "unix/signals.rs")]
#[cfg_attr(windows, path = "windows/signals.rs")]
pub mod signals;
#[cfg(test)]
mod tests;

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

pub use self::drafts::{draft_in, place_new, private_draft_in, replace};
pub use self::files::{
    changed_at, copy_owner, file_of, inode, is_open_elsewhere, make_private, open_to_sync,
    others_access, owner, patiently, private_file, up_to_date,
};
pub use self::paths::{allowed_name, command, path_of, real_path};
pub use self::process_group::ProcessGroup;

/// Whether the system reports a write while the writer still has the file open.
pub const REPORTS_EACH_WRITE: bool = !cfg!(windows);

/// Creates `path` and its missing ancestors, durably and for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_private_dir)?;
    files::create_private_dir(path)?;
    sync_parent(path)
}

/// Makes it durable that `path` was created, renamed or removed.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

/// Makes a folder's entries durable, where the system has a way to.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    files::sync_folder(&Path::new(".").join(folder))
}

/// Like [`fs::rename`], and waits a moment for a program that is in the way.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| fs::rename(&from, &to))
}

/// Like [`fs::remove_file`], and waits a moment for a program that is in the way.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| fs::remove_file(&path))
}

/// A file's metadata, with what tells it from other files.
pub struct FileInfo {
    /// What every system tells.
    pub metadata: Metadata,
    /// Its number on its disk, or 0 where none is known.
    pub inode: u64,
    /// An id that changes when the file is replaced.
    pub identity: u64,
    /// How many names it has.
    pub link_count: u64,
}
