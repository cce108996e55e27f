//! Files on Unix.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Options that create a file for its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Makes a folder accessible to its owner only.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

/// The permission bits of a file's group and of everyone else.
pub fn others_access(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o077
}

/// A file's number on its disk, or 0 where none is known.
pub fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// How many names a file has, where that is known.
pub fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// When anything about a file last changed, since the Unix epoch.
pub fn changed_at(metadata: &Metadata) -> Option<Duration> {
    Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

/// The number of a file's owner.
pub fn owner(metadata: &Metadata) -> Option<u32> {
    Some(metadata.uid())
}

/// Gives `file` the owner of `like`, if this process may.
pub fn copy_owner(like: &Metadata, file: &File) {
    let _ = fchown(file, Some(like.uid()), Some(like.gid()));
}

/// Whether another process of this user's has the file open, as far as the system tells.
pub fn is_open_elsewhere(path: &Path) -> bool {
    let Ok(file) = path.metadata() else { return false };
    let own = std::process::id().to_string();
    let Ok(processes) = fs::read_dir("/proc/self/..") else {
        let lsof = Command::new("lsof").args(["-t", "--"]).arg(path).output();
        return lsof
            .is_ok_and(|out| String::from_utf8_lossy(&out.stdout).lines().any(|id| id != own));
    };
    let is_other = |name: &OsStr| name.as_bytes().iter().all(u8::is_ascii_digit) && *name != *own;
    let others = processes.flatten().filter(|process| is_other(&process.file_name()));
    let open = others.filter_map(|process| fs::read_dir(process.path().join("fd")).ok()).flatten();
    let mut open = open.filter_map(|link| link.ok()?.path().metadata().ok());
    open.any(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
}

/// The path that `as_encoded_bytes` gave these bytes for.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// A child's output as a file, which can be shared and duplicated.
pub fn file_of(pipe: std::process::ChildStdout) -> File {
    std::os::fd::OwnedFd::from(pipe).into()
}

pub(crate) fn private_dir() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
