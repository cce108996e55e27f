//! One file of a [`Disk`], read as frames, with errors that name the file.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use turnseal_core::{LogId, Seq};

use super::{Disk, Guard, LockMode, Stat};
use crate::chunk::Keyed;
use crate::error::Fault;
use crate::frame::{Bodies, Content, Frame, Kind, Scan, Scanner};
use crate::names::TORN;
use crate::sealed::{ChunkMeta, Sealed};
use crate::{Chunk, Damage, Error, Result, Wait};

const READ_AHEAD_BYTES: u64 = 16 << 10;
const COPY_BYTES: u64 = 4 << 20;
/// A look is repeated only if a writer got in its way, so this many take a broken file system.
const LOOKS_MAX: u32 = 10_000;

#[derive(Clone)]
pub(crate) struct File {
    disk: Arc<dyn Disk>,
    name: String,
    /// Shared with clones. See [`File::is_in_doubt`].
    is_in_doubt: Arc<AtomicBool>,
}

impl File {
    pub(crate) fn new(disk: &Arc<dyn Disk>, name: impl Into<String>) -> Self {
        Self { disk: disk.clone(), name: name.into(), is_in_doubt: Arc::default() }
    }

    pub(crate) fn place(&self) -> String {
        self.disk.place(&self.name)
    }

    /// Fails unless the file's store is still where it was opened.
    pub(crate) fn check_place(&self) -> Result<()> {
        self.named("read", self.disk.check_place())
    }

    /// Whether a sync has failed, or a failed write was not taken back. Bytes may then be readable
    /// that no later sync puts on the disk, so nothing may build on them until the file is replaced.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt.load(Ordering::SeqCst)
    }

    /// Repeats a read without a lock until it gives a value, as it does if no writer got in its way.
    pub(crate) fn look_until_still<T>(
        &self,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let found = (0..LOOKS_MAX).find_map(|_| look().transpose());
        found
            .unwrap_or_else(|| Err(Error::Busy { what: format!("{} to hold still", self.place()) }))
    }

    pub(crate) fn len(&self) -> Result<u64> {
        Ok(self.stat()?.len)
    }

    pub(crate) fn stat(&self) -> Result<Stat> {
        self.named("read", self.disk.stat(&self.name))
    }

    pub(crate) fn read_all(&self) -> Result<Bytes> {
        self.read(0, self.len()?)
    }

    /// Appends without a sync.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.named("write", self.disk.append(&self.name, bytes))
    }

    /// Appends a stretch of another file, without a sync.
    pub(crate) fn copy_from(&self, from: &Self, span: Range<u64>) -> Result<()> {
        let mut starts = span.clone().step_by(COPY_BYTES as usize);
        starts
            .try_for_each(|start| self.write(&from.read(start, COPY_BYTES.min(span.end - start))?))
    }

    /// Atomically and durably replaces the file with what `fill` writes to a new one.
    pub(crate) fn replace<T>(&self, fill: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let new = self.beside("new");
        new.remove()?;
        let filled =
            new.write(&[]).and_then(|()| fill(&new)).and_then(|done| new.sync().map(|()| done));
        let done = filled.inspect_err(|_| drop(new.remove()))?;
        self.named("replace", self.disk.rename(&new.name, &self.name))?;
        self.is_in_doubt.store(false, Ordering::SeqCst);
        self.sync_entry().map(|()| done)
    }

    pub(crate) fn read(&self, offset: u64, len: u64) -> Result<Bytes> {
        self.named("read", self.disk.read(&self.name, offset, len)).map(Bytes::from)
    }

    /// Appends and syncs the content. [`File::sync_entry`] syncs the folder entry.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<()> {
        self.doubted("write", self.disk.append_and_sync(&self.name, bytes))
    }

    /// [`File::append`] to a file of `len` bytes, which is cut back to them after a failure.
    pub(crate) fn append_or_take_back(&self, len: u64, bytes: &[u8]) -> Result<()> {
        let appended = self.named("write", self.disk.append_and_sync(&self.name, bytes));
        appended.inspect_err(|_| drop(self.truncate(len)))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.doubted("sync", self.disk.sync(&self.name))
    }

    pub(crate) fn sync_entry(&self) -> Result<()> {
        self.doubted("sync", self.disk.sync_entry(&self.name))
    }

    /// Cuts and syncs, so that old bytes cannot reappear among later ones.
    pub(crate) fn truncate(&self, len: u64) -> Result<()> {
        self.doubted("truncate", self.disk.truncate(&self.name, len))?;
        self.sync()
    }

    pub(crate) fn remove(&self) -> Result<()> {
        self.named("remove", self.disk.remove(&self.name))?;
        self.is_in_doubt.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Moves the bytes from `offset` on into `torn/`, in case they were more than a torn write.
    pub(crate) fn set_aside(&self, offset: u64) -> Result<()> {
        self.copy_aside(offset..self.len()?)?;
        self.truncate(offset)
    }

    /// Keeps a copy of these bytes in `torn/`.
    pub(crate) fn copy_aside(&self, span: Range<u64>) -> Result<()> {
        if span.is_empty() {
            return Ok(());
        }
        let name = format!("{TORN}/{}.{}", self.name.replace('/', "-"), span.start);
        let aside = Self::new(&self.disk, name);
        aside.copy_from(self, span)?;
        aside.sync()?;
        aside.sync_entry()
    }

    /// The end and the content of the frame at `offset`, which may be no larger than `bytes_max`.
    pub(crate) fn frame_at<M: DeserializeOwned>(
        &self,
        kind: Kind,
        offset: u64,
        bytes_max: u64,
    ) -> Result<(u64, Content<M>)> {
        let (read, end) = (|at, len| self.read(at, len), self.len()?.min(offset + bytes_max));
        Scanner { read: &read, place: &|| self.place(), kind, bodies: Bodies::All, end }
            .frame_at(offset)
    }

    /// The chunk of the records `seqs`, whose frame lies at `bytes`, and its idempotency keys.
    pub(crate) fn chunk(
        &self,
        log: &LogId,
        seqs: Range<Seq>,
        bytes: Range<u64>,
    ) -> Result<(Chunk, Vec<Keyed>)> {
        let Sealed { mut meta, body } = self.sealed(log, seqs.clone(), bytes.clone())?;
        let keys = std::mem::take(&mut meta.keys);
        let chunk = Chunk::unseal(meta, &body);
        Ok((chunk.ok_or_else(|| self.lost(log, seqs, Fault::undecodable(bytes.start)))?, keys))
    }

    /// The frame of [`File::chunk`], not yet decompressed.
    pub(crate) fn sealed(
        &self,
        log: &LogId,
        seqs: Range<Seq>,
        bytes: Range<u64>,
    ) -> Result<Sealed> {
        let mut scan = self.scan::<ChunkMeta>(Kind::Chunk, bytes.clone(), Bodies::All)?;
        match scan.frames.pop().filter(|frame| frame.meta.seqs() == seqs) {
            Some(Frame { meta, body, .. }) => Ok(Sealed { meta, body }),
            None => Err(self.lost(log, seqs, scan.torn.unwrap_or(Fault::undecodable(bytes.start)))),
        }
    }

    fn lost(&self, log: &LogId, seqs: Range<Seq>, fault: Fault) -> Error {
        let damage = Damage::at(self.place(), fault);
        Damage { log: Some(log.clone()), records: Some(seqs), ..damage }.into()
    }

    pub(crate) fn lock(&self, mode: LockMode) -> Result<Option<Guard>> {
        self.named("lock", self.disk.lock(&self.name, mode))
    }

    /// Whether a lock of [`LockMode::Claim`] or [`LockMode::Flag`] is held.
    pub(crate) fn is_locked(&self) -> Result<bool> {
        Ok(self.lock(LockMode::TryRead)?.is_none())
    }

    /// The flag that is up while the frame at `offset` is being written, and may be taken back.
    pub(crate) fn flag_at(&self, offset: u64) -> Self {
        Self::new(&self.disk, format!("locks/{}.{offset}", self.name.replace('/', "-")))
    }

    /// The file with this one's name and a further extension.
    pub(crate) fn beside(&self, extension: impl std::fmt::Display) -> Self {
        Self::new(&self.disk, format!("{}.{extension}", self.name))
    }

    /// Takes the lock for writing, waiting for its holder as long as `wait` allows.
    pub(crate) fn wait_for_lock(&self, wait: &mut Wait) -> Result<Guard> {
        loop {
            match self.lock(LockMode::TryWrite)? {
                Some(guard) => return Ok(guard),
                None => std::thread::sleep(wait.pause()?),
            }
        }
    }

    /// The frames in `span`. With all bodies wanted, it is read in one piece.
    pub(crate) fn scan<M: DeserializeOwned>(
        &self,
        kind: Kind,
        span: Range<u64>,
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

    fn doubted(&self, action: &'static str, result: io::Result<()>) -> Result<()> {
        if result.as_ref().is_err_and(|cause| cause.kind() != io::ErrorKind::NotFound) {
            self.is_in_doubt.store(true, Ordering::SeqCst);
        }
        self.named(action, result)
    }

    fn named<T>(&self, action: &'static str, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::io(action, self.place(), cause))
    }
}
