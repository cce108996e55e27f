//! The two files of one log: a segment of sealed chunks, and a tail of recent batches.
//!
//! Each write is one frame, synced before the next, so a crash can tear only a file's last frame.
//! The caller of a method that writes must hold the log's lock. Reading takes none.

mod load;
mod refresh;
mod rewrite;
mod salvage;
mod write;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use turnseal_core::{LogId, Seq};

use super::ledger_files::LedgerFiles;
use super::pending::Pending;
use super::stem::{Lengths, Stem};
use crate::chunk::Keyed;
use crate::disk::{Disk, File, Guard, LockMode, Stat};
use crate::error::Fault;
use crate::merkle::Frontier;
use crate::{Chunk, Damage, Result};

pub(super) use self::salvage::is_right_batch;
pub(crate) use self::salvage::is_right_chunk;

pub(super) struct LogFiles {
    stem: Stem,
    segment: File,
    tail: File,
    lock: File,
    /// Earlier releases lock one of 256 files for a log. Writers share it, to keep those out.
    old_lock: File,
    pub(super) pending: Pending,
    state: State,
}

/// What the files held when they were last read.
#[derive(Default)]
struct State {
    is_loaded: bool,
    /// Whether a last frame was left out because its writer has not finished with it.
    is_being_written: bool,
    log: Option<LogId>,
    chunks: Vec<ChunkPlace>,
    /// The tree after the last sealed chunk.
    sealed: Frontier,
    /// The records that have been acknowledged, lost ones included.
    size: u64,
    segment: Extent,
    /// Detects that the segment has been replaced since it was read.
    segment_id: u64,
    tail: Extent,
    is_closed: bool,
    tail_chunk: Option<Arc<Chunk>>,
    tail_keys: Vec<Keyed>,
    /// Whether the tail is a leftover, already sealed into the segment.
    tail_is_sealed: bool,
    keys: HashMap<[u8; 16], Range<Seq>>,
    damage: Vec<Damage>,
}

/// How much of a file has been read, and how much of that is known to be durable.
#[derive(Default)]
struct Extent {
    len: u64,
    torn: Option<Fault>,
    /// The offset and header of the last frame that was read, until a writer has checked them. An
    /// earlier release raises no flag, and may have taken that frame back.
    last_read: Option<(u64, Vec<u8>)>,
    synced_len: u64,
    entry_synced: bool,
}

#[derive(Clone)]
pub(super) struct ChunkPlace {
    seqs: Range<Seq>,
    bytes: Range<u64>,
    /// Whether the log is closed after it.
    is_closed: bool,
}

/// A chunk that has been located. Loading it fails only if the segment is
/// damaged or has just been replaced.
pub(super) enum Found {
    Tail(Arc<Chunk>),
    Sealed(File, ChunkPlace),
}

impl LogFiles {
    pub(super) fn new(disk: &Arc<dyn Disk>, stem: Stem) -> Self {
        Self {
            stem,
            segment: File::new(disk, stem.file("seg")),
            tail: File::new(disk, stem.file("tail")),
            lock: File::new(disk, format!("locks/log-{}", hex::encode(stem.0))),
            old_lock: File::new(disk, format!("locks/log-{:02x}", stem.0[0])),
            pending: Pending::new(disk, stem),
            state: State::default(),
        }
    }

    /// Excludes every other writer of this log, unless one is at work.
    pub(super) fn try_lock(&self) -> Result<Option<Guard>> {
        let Some(own) = self.lock.lock(LockMode::TryWrite)? else { return Ok(None) };
        Ok(self.try_old_lock()?.map(|old| Box::new((own, old)) as Guard))
    }

    /// Excludes only the writers of earlier releases.
    pub(super) fn try_old_lock(&self) -> Result<Option<Guard>> {
        self.old_lock.lock(LockMode::TryShare)
    }

    /// Drops all that has been read of the files.
    pub(super) fn forget(&mut self) {
        self.state = State::default();
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.segment.is_in_doubt() || self.tail.is_in_doubt()
    }

    /// Whether the log may grow without another write to its files.
    pub(super) fn is_being_written(&self) -> bool {
        self.state.is_being_written
    }

    /// The flag that is up while record `seq` of the amendment log is about an erasure that this
    /// segment does not show, and its replacement will.
    pub(super) fn erasure_flag(&self, seq: Seq) -> File {
        self.lock.beside(format_args!("{}.{seq}", self.state.segment_id))
    }

    /// Whether the segment is another than the one that was read.
    pub(super) fn is_replaced(&self) -> Result<bool> {
        Ok(self.segment.stat()?.id != self.state.segment_id)
    }

    /// A snapshot for a backup: the segment, the length of its valid part, and the tail's bytes.
    pub(super) fn snapshot(&mut self, ledger: &LedgerFiles) -> Result<(File, Stat, Bytes)> {
        let sound = |extent: &Extent| extent.torn.map_or(extent.len, |torn| torn.offset);
        let stat = |state: &State| Stat { len: sound(&state.segment), id: state.segment_id };
        self.segment.clone().look_until_still(|| {
            let before = stat(&self.state);
            if self.state.tail_is_sealed || sound(&self.state.tail) == 0 {
                return Ok(Some((self.segment.clone(), before, Bytes::new())));
            }
            let tail = self.tail.read(0, sound(&self.state.tail))?;
            // The tail is replaced only when the segment grows.
            self.refresh(ledger)?;
            Ok((stat(&self.state) == before).then(|| (self.segment.clone(), before, tail)))
        })
    }

    /// Writes a snapshot as these files.
    pub(super) fn restore(&self, segment: &File, len: u64, tail: &[u8]) -> Result<()> {
        for file in [&self.segment, &self.tail] {
            file.remove()?;
        }
        if len > 0 {
            self.segment.copy_from(segment, 0..len).and_then(|()| self.segment.sync())?;
        }
        if tail.is_empty() { Ok(()) } else { self.tail.append(tail) }
    }

    pub(super) fn log(&self) -> Option<&LogId> {
        self.state.log.as_ref()
    }

    pub(super) fn size(&self) -> u64 {
        self.state.size
    }

    pub(super) fn damage(&self) -> &[Damage] {
        &self.state.damage
    }

    /// The frames at the files' ends that an interrupted write explains.
    pub(super) fn torn(&self) -> impl Iterator<Item = Damage> {
        [(&self.segment, &self.state.segment), (&self.tail, &self.state.tail)]
            .into_iter()
            .filter_map(|(file, extent)| Some(self.damage_at(file, extent.torn?)))
    }

    /// The files' lengths, if equal lengths would imply equal content. That needs undamaged files,
    /// and no leftover tail, which a new one of the same length could replace.
    pub(super) fn sound_lengths(&self) -> Option<Lengths> {
        let State { segment, segment_id, tail, damage, tail_is_sealed, .. } = &self.state;
        (damage.is_empty() && !tail_is_sealed && segment.torn.is_none() && tail.torn.is_none())
            .then_some((Stat { len: segment.len, id: *segment_id }, tail.len))
    }

    pub(super) fn frontier(&self) -> Result<Frontier> {
        self.check_end()?;
        let State { tail_chunk, sealed, .. } = &self.state;
        Ok(tail_chunk.as_ref().map_or_else(|| sealed.clone(), |tail_chunk| tail_chunk.frontier()))
    }

    pub(super) fn find(&self, log: &LogId, seq: Seq) -> Result<Option<Found>> {
        let State { chunks, tail_chunk, size, damage, .. } = &self.state;
        if seq >= *size {
            return Ok(None);
        }
        let sealed = chunks.get(chunks.partition_point(|place| place.seqs.end <= seq));
        if let Some(place) = sealed.filter(|place| place.seqs.contains(&seq)) {
            return Ok(Some(Found::Sealed(self.segment.clone(), place.clone())));
        }
        if let Some(tail_chunk) =
            tail_chunk.as_ref().filter(|tail_chunk| tail_chunk.seqs().contains(&seq))
        {
            return Ok(Some(Found::Tail(tail_chunk.clone())));
        }
        let starts = sealed.map(|place| place.seqs.start).into_iter();
        let mut starts =
            starts.chain(tail_chunk.as_ref().map(|tail_chunk| tail_chunk.seqs().start));
        let lost = seq..starts.find(|start| *start > seq).unwrap_or(*size);
        let known =
            damage.iter().find(|damage| damage.records.as_ref().is_some_and(|r| r.contains(&seq)));
        Err(known.cloned().unwrap_or_else(|| Damage::missing(log, lost)).into())
    }

    /// Calls `take` with every chunk in order. Fails at the first that is lost.
    fn each_chunk(&self, log: &LogId, mut take: impl FnMut(&Chunk)) -> Result<()> {
        let mut seq = 0;
        while let Some(found) = self.find(log, seq)? {
            let chunk = found.load(log)?;
            take(&chunk);
            seq = chunk.seqs().end;
        }
        Ok(())
    }

    /// The records up to here can be read and hashed, unless an earlier chunk is lost.
    fn readable_end(&self) -> Seq {
        self.state
            .tail_chunk
            .as_ref()
            .map_or(self.state.sealed.size(), |tail_chunk| tail_chunk.seqs().end)
    }

    /// Fails if the log's last records are lost, since its tree is then unknown.
    fn check_end(&self) -> Result<()> {
        let end = self.readable_end();
        let is_at_end =
            |damage: &&Damage| damage.records.as_ref().is_none_or(|lost| lost.end > end);
        self.state.damage.iter().find(is_at_end).map_or(Ok(()), |damage| Err(damage.clone().into()))
    }

    fn damage_at(&self, file: &File, fault: Fault) -> Damage {
        Damage { log: self.state.log.clone(), ..Damage::at(file.place(), fault) }
    }
}

impl Found {
    pub(super) fn load(self, log: &LogId) -> Result<Arc<Chunk>> {
        match self {
            Self::Tail(chunk) => Ok(chunk),
            Self::Sealed(file, place) => Ok(Arc::new(file.chunk(log, place.seqs, place.bytes)?.0)),
        }
    }
}
