//! Files on Unix.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, DirEntry, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use crate::FileInfo;

impl FileInfo {
    /// Of an open file.
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::new)
    }

    /// Of what `path` leads to.
    pub fn at(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::new)
    }

    /// Of `path` itself, even if it is a link.
    pub fn at_link(path: &Path) -> io::Result<Self> {
        path.symlink_metadata().map(Self::new)
    }

    /// Of an entry in a folder.
    pub fn of_entry(entry: &DirEntry) -> io::Result<Self> {
        entry.metadata().map(Self::new)
    }

    /// Inode numbers are reused, so the identity includes the birth time.
    fn new(metadata: Metadata) -> Self {
        let born = metadata.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let identity =
            born.map_or(0, |born| born.as_nanos() as u64) ^ metadata.ino().rotate_left(32);
        Self { inode: metadata.ino(), identity, link_count: metadata.nlink(), metadata }
    }
}

/// Runs a file operation, again for a moment if the system refuses it because of another program.
pub fn patiently<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    operation()
}

/// Opens a file so that it can be synced.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A file's metadata, given what its folder's listing says.
pub fn up_to_date(listed: Metadata, _path: &Path) -> Metadata {
    listed
}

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

/// A file's number on its disk, or 0 where only [`FileInfo`] tells it.
pub fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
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

/// A child's output as a file, which can be shared and duplicated.
pub fn file_of(pipe: std::process::ChildStdout) -> File {
    std::os::fd::OwnedFd::from(pipe).into()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
