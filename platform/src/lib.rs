//! Everything that turnseal does differently on Unix and on Windows, apart from the choice of a
//! service manager and of a few library options.
//!
//! This crate serves turnseal's own crates, and has no stable API.

#[cfg_attr(unix, path = "unix/files.rs")]
#[cfg_attr(windows, path = "windows/files.rs")]
mod files;
#[cfg_attr(unix, path = "unix/process_group.rs")]
#[cfg_attr(windows, path = "windows/process_group.rs")]
mod process_group;
#[cfg(feature = "signals")]
#[cfg_attr(unix, path = "unix/signals.rs")]
#[cfg_attr(windows, path = "windows/signals.rs")]
pub mod signals;

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

pub use self::files::{
    changed_at, copy_owner, file_of, inode, is_open_elsewhere, link_count, make_private,
    others_access, owner, path_of, private_file,
};
pub use self::process_group::ProcessGroup;

/// Creates `path` and its missing ancestors, durably and for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_private_dir)?;
    files::private_dir().recursive(true).create(path)?;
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

/// An id that changes when a file is replaced. Inode numbers are reused, so it includes the birth
/// time.
pub fn identity(metadata: &Metadata) -> u64 {
    let born = metadata.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    born.map_or(0, |born| born.as_nanos() as u64) ^ inode(metadata).rotate_left(32)
}
