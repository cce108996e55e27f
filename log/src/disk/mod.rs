//! The [`Disk`] trait, through which a store does all file I/O.
//!
//! The local, sled and memory stores differ only in their disk. So they share the code for
//! appending, sealing and recovery, and tests can fail, tear or drop any write.

mod anchored;
mod file;
mod folder;
mod in_process;
mod memory;

use std::io;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub(crate) use anchored::{Anchor, Anchored, FolderAnchor, Stamp, moved, stamp};
pub(crate) use file::File;
pub(crate) use folder::Folder;
pub(crate) use in_process::Locks;
pub(crate) use memory::Memory;
pub(crate) use turnseal_platform::{create_private_dir, sync_parent};

/// Holds a lock until dropped.
pub(crate) type Guard = Box<dyn Send + Sync>;

/// No mode waits: a caller that may wait tries again under its [`Patience`](crate::Patience).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LockMode {
    /// Excludes everyone.
    TryWrite,
    /// Excludes writers, and creates nothing.
    TryRead,
    /// Like `TryRead`, but creates the file, and so also excludes the first writer.
    TryShare,
    /// Like `TryWrite`, for a lock that is only asked about with `TryRead`. Those who ask cannot
    /// keep it from being taken.
    Claim,
    /// Like `Claim`, for one who has excluded all other writers. It always succeeds, and leaves no
    /// file behind.
    Flag,
}

/// The metadata by which a change to a file is detected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stat {
    pub(crate) len: u64,
    /// Differs once another process has put a new file in its place.
    pub(crate) id: u64,
}

/// Append-only files named `file` or `folder/file`. A missing file is an empty one.
pub(crate) trait Disk: Send + Sync {
    /// The file's name as error messages show it.
    fn place(&self, name: &str) -> String;
    /// Fails if the files are no longer where they were opened.
    fn check_place(&self) -> io::Result<()> {
        Ok(())
    }
    /// The path of a folder, if other processes can write to it.
    fn folder(&self, _name: &str) -> Option<std::path::PathBuf> {
        None
    }
    /// The files in a folder.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>>;
    /// Those of them whose names `is_wanted` takes.
    fn list_where(
        &self,
        folder: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<(String, Stat)>> {
        Ok(self.list(folder)?.into_iter().filter(|(name, _)| is_wanted(name)).collect())
    }
    fn stat(&self, name: &str) -> io::Result<Stat>;
    /// `len` bytes at `offset`, or fewer at the end of the file.
    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>>;
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
    /// [`Disk::append`] and then [`Disk::sync`].
    fn append_and_sync(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.append(name, bytes).and_then(|()| self.sync(name))
    }
    fn truncate(&self, name: &str, len: u64) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Puts one file in the place of another in the same folder, atomically.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Makes a file's content durable.
    fn sync(&self, name: &str) -> io::Result<()>;
    /// Syncs the folder that holds the file, which makes creations and removals durable.
    fn sync_entry(&self, name: &str) -> io::Result<()>;
    /// Returns `None` if the lock is taken.
    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>>;
    /// Shows those who wait for a lock that its holder is at work.
    fn beat(&self, _name: &str) {}
    /// When [`Disk::beat`] was last called, by any process.
    fn last_beat(&self, _name: &str) -> Option<SystemTime> {
        None
    }
    /// Erases any remaining bytes of removed files. Returns false if this disk cannot.
    fn compact(&self) -> io::Result<bool> {
        Ok(true)
    }
}
