//! The seam through which all file I/O goes.
//!
//! The local, sled and memory stores differ only in the [`Disk`] under them, so they share one
//! implementation of appending, sealing and recovery, and tests can fail, tear or drop any write.

#[cfg(test)]
pub(crate) mod faulty;
mod folder;
mod in_process;
mod memory;
mod sled_tree;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

pub(crate) use folder::{Folder, create_private_dir};
pub(crate) use memory::Memory;
pub(crate) use sled_tree::SledTree;

use crate::frame::{Bodies, Kind, Scan, Scanner};
use crate::{Error, Result};

const READ_AHEAD_BYTES: u64 = 16 << 10;

/// Holds a lock until dropped.
pub(crate) type Guard = Box<dyn Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LockMode {
    /// Waits for writers, and creates nothing.
    Read,
    /// Waits for everyone.
    Write,
    /// Like `Write`, but gives up at once.
    TryWrite,
    /// Like `Read`, but gives up at once.
    TryRead,
}

/// Append-only files named `file` or `folder/file`. A missing file is an empty one.
pub(crate) trait Disk: Send + Sync {
    /// How to name a file to a person.
    fn place(&self, name: &str) -> String;
    /// The names and lengths of the files in a folder.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>>;
    fn len(&self, name: &str) -> io::Result<u64>;
    /// `len` bytes at `offset`, or fewer at the end of the file.
    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>>;
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
    /// [`Disk::append`] and then [`Disk::sync`].
    fn append_and_sync(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.append(name, bytes).and_then(|()| self.sync(name))
    }
    fn truncate(&self, name: &str, len: u64) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes a file's content durable.
    fn sync(&self, name: &str) -> io::Result<()>;
    /// Makes it durable that a file exists.
    fn sync_entry(&self, name: &str) -> io::Result<()>;
    /// `None` only if a mode that gives up finds the lock taken.
    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>>;
}

/// One file of a [`Disk`], with errors that name it.
#[derive(Clone)]
pub(crate) struct File {
    disk: Arc<dyn Disk>,
    name: String,
}

impl File {
    pub(crate) fn new(disk: &Arc<dyn Disk>, name: impl Into<String>) -> Self {
        Self { disk: disk.clone(), name: name.into() }
    }

    pub(crate) fn place(&self) -> String {
        self.disk.place(&self.name)
    }

    pub(crate) fn len(&self) -> Result<u64> {
        self.named("read", self.disk.len(&self.name))
    }

    pub(crate) fn read(&self, offset: u64, len: u64) -> Result<Bytes> {
        self.named("read", self.disk.read(&self.name, offset, len)).map(Bytes::from)
    }

    /// Appends and syncs. The entry in the folder is [`File::sync_entry`]'s to sync.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<()> {
        self.named("write", self.disk.append_and_sync(&self.name, bytes))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.named("sync", self.disk.sync(&self.name))
    }

    pub(crate) fn sync_entry(&self) -> Result<()> {
        self.named("sync", self.disk.sync_entry(&self.name))
    }

    /// Cuts and syncs, so that old bytes cannot reappear among later ones.
    pub(crate) fn truncate(&self, len: u64) -> Result<()> {
        self.named("truncate", self.disk.truncate(&self.name, len))?;
        self.sync()
    }

    pub(crate) fn remove(&self) -> Result<()> {
        self.named("remove", self.disk.remove(&self.name))
    }

    /// Moves the bytes from `offset` on into `torn/`, in case they were more than a torn write.
    pub(crate) fn set_aside(&self, offset: u64) -> Result<()> {
        let bytes = self.read(offset, self.len()?.saturating_sub(offset))?;
        let aside = Self::new(&self.disk, format!("torn/{}.{offset}", self.name.replace('/', "-")));
        aside.append(&bytes)?;
        aside.sync_entry()?;
        self.truncate(offset)
    }

    pub(crate) fn lock(&self, mode: LockMode) -> Result<Option<Guard>> {
        self.named("lock", self.disk.lock(&self.name, mode))
    }

    /// The frames in `span`. With all bodies wanted, it is read in one piece.
    pub(crate) fn scan<M: DeserializeOwned>(
        &self,
        kind: Kind,
        span: std::ops::Range<u64>,
        bodies: Bodies,
    ) -> Result<Scan<M>> {
        // One read then serves a frame's header and metadata, and any small frames after it.
        let ahead = if bodies == Bodies::All {
            span.end.saturating_sub(span.start)
        } else {
            READ_AHEAD_BYTES
        };
        let window = std::cell::RefCell::new((0, Bytes::new()));
        let read = |offset: u64, len: u64| {
            let (start, bytes) = &mut *window.borrow_mut();
            let end = (offset + len).min(span.end).max(offset);
            if offset < *start || end > *start + bytes.len() as u64 {
                (*start, *bytes) = (
                    offset,
                    self.read(offset, len.max(ahead).min(span.end.saturating_sub(offset)))?,
                );
            }
            let at = |offset: u64| (offset - *start).min(bytes.len() as u64) as usize;
            Ok(bytes.slice(at(offset)..at(end)))
        };
        Scanner { read: &read, place: &|| self.place(), kind, bodies, end: span.end }
            .scan(span.start)
    }

    fn named<T>(&self, action: &'static str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::io(action, self.place(), cause))
    }
}
