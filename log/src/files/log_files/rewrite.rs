//! Replaces a log's segment, to destroy payloads or to take in another store's copy.
//!
//! The new segment is written beside the old one, synced, and renamed over it.

use turnseal_core::{LogId, Record, Seq};

use super::{LogFiles, State};
use crate::chunk::Keyed;
use crate::disk::{File, Guard};
use crate::merkle::Frontier;
use crate::sealed::{Sealed, check_unbroken};
use crate::{Chunk, Destroy, Error, Result, SignOff};

/// Stores an amendment to these files in another log. What it returns is held until they show it.
type Elsewhere<'a> = &'a dyn Fn(&LogFiles, Record) -> Result<Option<Guard>>;

/// A segment that is being written.
pub(super) struct NewSegment<'a> {
    file: &'a File,
    pub(super) end: Frontier,
    is_closed: bool,
}

impl NewSegment<'_> {
    pub(super) fn push(&mut self, chunk: &Chunk, keys: Vec<Keyed>) -> Result<()> {
        self.push_sealed(&chunk.seal(keys, self.is_closed)?)
    }

    fn push_sealed(&mut self, sealed: &Sealed) -> Result<()> {
        (self.end, self.is_closed) = (sealed.meta.end.clone(), sealed.meta.is_closed);
        self.file.write(&sealed.encode()?)
    }

    /// Adds a chunk of new records, if there are any.
    pub(super) fn append(&mut self, log: &LogId, records: Vec<Record>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let chunk = Chunk { records, ..Chunk::open(log.clone(), self.end.clone())? };
        self.push(&chunk, Vec::new())
    }
}

impl LogFiles {
    /// Replaces the segment and the tail with what `fill` writes, which must cover both.
    pub(super) fn replace<T>(
        &mut self,
        fill: impl FnOnce(&Self, &mut NewSegment) -> Result<T>,
    ) -> Result<T> {
        let replaced = self.segment.replace(|file| {
            fill(self, &mut NewSegment { file, end: Frontier::default(), is_closed: false })
        });
        self.state = State::default();
        let done = replaced?;
        self.tail.remove()?;
        self.tail.sync_entry().map(|()| done)
    }

    /// Writes all that can be read to a new segment, since after a failed sync it may never reach
    /// the disk where it is. A log whose end is lost takes no append until a repair has done so.
    pub(in crate::files) fn write_afresh(&mut self) -> Result<()> {
        if self.check_end().is_err() {
            return Ok(());
        }
        self.set_torn_aside()?;
        self.replace(|old, new| {
            let State { segment, tail_chunk, tail_keys, is_closed, .. } = &old.state;
            new.file.copy_from(&old.segment, 0..segment.len)?;
            let sealed = tail_chunk.as_ref().map(|chunk| chunk.seal(tail_keys.clone(), *is_closed));
            sealed.map_or(Ok(()), |sealed| new.push_sealed(&sealed?))
        })
    }

    /// Destroys payloads. The amendment goes into the new segment, unless `elsewhere` takes it; that
    /// is called before any payload is gone.
    pub(in crate::files) fn destroy(
        &mut self,
        log: &LogId,
        which: &Destroy,
        sign_off: &SignOff,
        elsewhere: Option<Elsewhere<'_>>,
    ) -> Result<()> {
        if let Some(damage) = self.damage().first() {
            return Err(damage.clone().into());
        }
        self.settle()?;
        let (frames, amendment) = which.apply(log, &self.frames(log, 0)?, sign_off)?;
        let replaced = self.replace(|old, new| {
            frames.iter().try_for_each(|frame| new.push_sealed(frame))?;
            match elsewhere {
                Some(append) => append(old, amendment),
                None => new.append(log, vec![amendment]).map(|()| None),
            }
        });
        replaced.map(drop)
    }

    /// Seals the tail, so that every record is in the segment and durable.
    fn settle(&mut self) -> Result<()> {
        let sealed = self.recover().and_then(|()| self.seal_tail());
        sealed.inspect_err(|_| self.state = State::default())
    }

    /// The frames that hold the records from `from` on. It fails if one is lost.
    pub(in crate::files) fn frames(&self, log: &LogId, from: Seq) -> Result<Vec<Sealed>> {
        let State { chunks, tail_chunk, tail_keys, is_closed, size, .. } = &self.state;
        let places = chunks.iter().filter(|place| place.seqs.end > from);
        let sealed =
            places.map(|place| self.segment.sealed(log, place.seqs.clone(), place.bytes.clone()));
        let tail_chunk = tail_chunk.iter().filter(|tail_chunk| tail_chunk.seqs().end > from);
        let tail_chunk =
            tail_chunk.map(|tail_chunk| tail_chunk.seal(tail_keys.clone(), *is_closed));
        let frames = sealed.chain(tail_chunk).collect::<Result<Vec<_>>>()?;
        check_unbroken(log, &frames, from..*size).map(|()| frames)
    }

    /// Whether the last records are not sealed yet.
    pub(in crate::files) fn has_tail(&self) -> bool {
        self.state.tail_chunk.is_some()
    }

    /// The sealed frames that can still be read.
    pub(in crate::files) fn readable(&self, log: &LogId) -> Vec<Sealed> {
        let read = |place: &super::ChunkPlace| {
            self.segment.sealed(log, place.seqs.clone(), place.bytes.clone()).ok()
        };
        self.state.chunks.iter().filter_map(read).collect()
    }

    /// Every record.
    pub(in crate::files) fn records(&self, log: &LogId) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each_chunk(log, |chunk| records.extend_from_slice(&chunk.records))?;
        Ok(records)
    }

    /// Whether every record can be read.
    pub(in crate::files) fn is_whole(&self, log: &LogId) -> Result<bool> {
        match self.each_chunk(log, |_| ()) {
            Err(Error::Damaged(_)) => Ok(false),
            read => read.map(|()| self.damage().is_empty()),
        }
    }

    /// Adds frames after the last record, all or none.
    pub(in crate::files) fn extend(&mut self, log: &LogId, frames: &[Sealed]) -> Result<()> {
        self.settle()?;
        let [frame] = frames else {
            return self.replace_with(&[&self.frames(log, 0)?, frames].concat());
        };
        self.state.log.get_or_insert_with(|| log.clone());
        self.write_sealed(frame.clone()).inspect_err(|_| self.state = State::default())
    }

    pub(in crate::files) fn replace_with(&mut self, frames: &[Sealed]) -> Result<()> {
        self.replace(|_, new| frames.iter().try_for_each(|frame| new.push_sealed(frame)))
    }
}
