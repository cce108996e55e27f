//! Detects that an open store's folder was moved, deleted or replaced.
//!
//! Files are opened by path, so after such a change a write would be lost or reach the wrong store.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use turnseal_core::Origin;
use turnseal_platform::{FileInfo, patiently};

use super::{Disk, Guard, LockMode, Stat};
use crate::Error;
use crate::frame::{self, Kind};
use crate::names::MARKER;
use crate::threads::locked;

/// Checks that a store is still where it was opened.
pub(crate) trait Anchor: Send + Sync {
    /// Fails with a wrapped [`Error::Moved`] while the store is gone.
    fn check(&self) -> io::Result<()>;
    /// Notes that this process has itself replaced the file `name`.
    fn renamed(&self, _name: &str) {}
}

/// Differs once a file has been replaced or written to.
pub(crate) type Stamp = (u64, Option<SystemTime>);

pub(crate) fn stamp(file: &FileInfo) -> Stamp {
    (file.identity, file.metadata.modified().ok())
}

/// The error for a store that has left `folder`. If `marker` is there, another has replaced it.
pub(crate) fn moved(folder: &Path, marker: &str) -> io::Error {
    let cause = match folder.join(marker).exists() {
        true => "replaced by another store or a backup",
        false => "moved or deleted",
    };
    io::Error::other(Error::Moved { place: folder.display().to_string(), cause })
}

/// The anchor of a local store. While its marker is untouched, a check is one `stat`.
pub(crate) struct FolderAnchor {
    folder: PathBuf,
    identity: u64,
    marker: Mutex<Marker>,
    /// Holding the folder open keeps its inode number from being reused.
    _open: Option<fs::File>,
}

#[derive(Default)]
struct Marker {
    /// `None` while it is missing or being written.
    stamp: Option<Stamp>,
    bytes: Vec<u8>,
    origin: Option<Origin>,
}

impl Marker {
    const BYTES_MAX: u64 = 4 << 10;

    fn read(folder: &Path) -> io::Result<Option<Self>> {
        let file = match patiently(|| fs::File::open(folder.join(MARKER))) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut bytes = Vec::new();
        (&file).take(Self::BYTES_MAX).read_to_end(&mut bytes)?;
        let info = FileInfo::of(&file)?;
        let stamp = Some(stamp(&info)).filter(|_| info.metadata.len() == bytes.len() as u64);
        let first = frame::first(&bytes).and_then(|first| frame::decode(Kind::Store, first));
        Ok(Some(Self { stamp, origin: first.map(|(origin, _)| origin), bytes }))
    }

    /// Whether `next` can be the same store. Creating, repairing and upgrading change the marker's
    /// bytes but not its origin; the same bytes in a new file mean a restored backup.
    fn can_become(&self, next: &Self) -> bool {
        match (self.origin, next.origin) {
            (Some(origin), Some(next_origin)) => {
                let is_copy =
                    self.stamp.is_some() && self.stamp != next.stamp && self.bytes == next.bytes;
                origin == next_origin && !is_copy
            }
            _ => true,
        }
    }
}

impl FolderAnchor {
    pub(crate) fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            _open: fs::File::open(folder).ok(),
            identity: FileInfo::at(folder)?.identity,
            marker: Mutex::new(Marker::read(folder)?.unwrap_or_default()),
            folder: folder.to_owned(),
        })
    }
}

impl Anchor for FolderAnchor {
    fn check(&self) -> io::Result<()> {
        let now = FileInfo::at(&self.folder.join(MARKER)).ok().map(|marker| stamp(&marker));
        let mut known = locked(&self.marker);
        if now.is_some() && now == known.stamp {
            return Ok(());
        }
        if !FileInfo::at(&self.folder).is_ok_and(|folder| folder.identity == self.identity) {
            return Err(moved(&self.folder, MARKER));
        }
        match Marker::read(&self.folder)? {
            None if known.origin.is_none() => {}
            Some(next) if known.can_become(&next) => {
                *known = Marker { origin: next.origin.or(known.origin), ..next };
            }
            _ => return Err(moved(&self.folder, MARKER)),
        }
        Ok(())
    }

    fn renamed(&self, name: &str) {
        if name == MARKER {
            locked(&self.marker).stamp = None;
        }
    }
}

/// A disk that checks its anchor before each write.
pub(crate) struct Anchored<D> {
    pub(crate) disk: D,
    pub(crate) anchor: Arc<dyn Anchor>,
}

impl<D: Disk> Anchored<D> {
    /// Checks again after a failure, since a move would be its real cause.
    fn checked<T>(&self, operation: impl FnOnce(&D) -> io::Result<T>) -> io::Result<T> {
        self.anchor.check()?;
        operation(&self.disk).or_else(|cause| self.anchor.check().and(Err(cause)))
    }

    /// Checks after an operation whose success the caller may acknowledge.
    fn confirmed(&self, done: io::Result<()>) -> io::Result<()> {
        self.anchor.check().and(done)
    }
}

impl<D: Disk> Disk for Anchored<D> {
    fn place(&self, name: &str) -> String {
        self.disk.place(name)
    }

    fn check_place(&self) -> io::Result<()> {
        self.anchor.check()
    }

    fn folder(&self, name: &str) -> Option<PathBuf> {
        self.anchor.check().ok().and_then(|()| self.disk.folder(name))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        self.checked(|disk| disk.list(folder))
    }

    fn list_where(
        &self,
        folder: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<(String, Stat)>> {
        self.checked(|disk| disk.list_where(folder, is_wanted))
    }

    // Every read follows a check of the anchor, or a listing.
    fn stat(&self, name: &str) -> io::Result<Stat> {
        self.disk.stat(name)
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.disk.read(name, offset, len)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.checked(|disk| disk.append(name, bytes))
    }

    fn append_and_sync(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.anchor.check()?;
        self.confirmed(self.disk.append_and_sync(name, bytes))
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        self.checked(|disk| disk.truncate(name, len))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.checked(|disk| disk.remove(name))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.checked(|disk| disk.rename(from, to)).map(|()| self.anchor.renamed(to))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.confirmed(self.disk.sync(name))
    }

    fn sync_entry(&self, name: &str) -> io::Result<()> {
        self.confirmed(self.disk.sync_entry(name))
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        self.checked(|disk| disk.lock(name, mode))
    }

    fn beat(&self, name: &str) {
        if self.anchor.check().is_ok() {
            self.disk.beat(name);
        }
    }

    fn last_beat(&self, name: &str) -> Option<SystemTime> {
        self.disk.last_beat(name)
    }

    fn compact(&self) -> io::Result<bool> {
        self.checked(Disk::compact)
    }
}
