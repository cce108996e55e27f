//! Files on Windows, where they inherit their folder's permissions, and a folder cannot be synced.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// Options that create a file for its owner alone.
pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// Makes a folder accessible to its owner only.
pub fn make_private(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// The permission bits of a file's group and of everyone else.
pub fn others_access(_metadata: &Metadata) -> u32 {
    0
}

/// A file's number on its disk, or 0 where none is known.
pub fn inode(_metadata: &Metadata) -> u64 {
    0
}

/// How many names a file has, where that is known.
pub fn link_count(_metadata: &Metadata) -> u64 {
    1
}

/// When anything about a file last changed, since the Unix epoch.
pub fn changed_at(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()
}

/// The number of a file's owner.
pub fn owner(_metadata: &Metadata) -> Option<u32> {
    None
}

/// Gives `file` the owner of `like`, if this process may.
pub fn copy_owner(_like: &Metadata, _file: &File) {}

/// Whether another process of this user's has the file open, as far as the system tells.
pub fn is_open_elsewhere(path: &Path) -> bool {
    const SHARING_VIOLATION: i32 = 32;
    let alone = OpenOptions::new().read(true).share_mode(0).open(path);
    alone.is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
}

/// The path that `as_encoded_bytes` gave these bytes for.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// A child's output as a file, which can be shared and duplicated.
pub fn file_of(pipe: std::process::ChildStdout) -> File {
    std::os::windows::io::OwnedHandle::from(pipe).into()
}

pub(crate) fn private_dir() -> DirBuilder {
    DirBuilder::new()
}

pub(crate) fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}
