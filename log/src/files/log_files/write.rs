//! Appends to a log's files, seals its tail, and recovers from a crash.
//!
//! The order of syncs keeps acknowledged records through a power cut: nothing is written after
//! bytes that may not be durable, and a tail is removed only once its chunk is durable.

use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{LogId, Record, Seq};

use super::{Extent, LogFiles, State};
use crate::chunk::{BatchMeta, Keyed, TAIL_BYTES_MAX, encode_records};
use crate::disk::{File, LockMode};
use crate::frame::{self, Kind};
use crate::merkle::Frontier;
use crate::sealed::Sealed;
use crate::{Append, Chunk, Result};

impl LogFiles {
    pub(in crate::files) fn append(&mut self, log: &LogId, append: Append) -> Result<Range<Seq>> {
        self.check_end()?;
        let key = append.hashed_key();
        if let Some(seqs) = key.and_then(|key| self.state.keys.get(&key).cloned()) {
            // The earlier writer may have died between its write and its sync.
            self.sync()?;
            return Ok(seqs);
        }
        let seqs = append.check_place(self.state.size, self.state.is_closed)?;
        if !seqs.is_empty() {
            let written = self.write(log, append, key);
            written.inspect_err(|_| self.state = State::default())?;
        }
        Ok(seqs)
    }

    /// The tree, once every record under it is durable.
    pub(in crate::files) fn durable_frontier(&mut self) -> Result<Frontier> {
        self.sync()?;
        self.frontier()
    }

    fn write(&mut self, log: &LogId, append: Append, key: Option<[u8; 16]>) -> Result<()> {
        self.recover()?;
        self.state.log.get_or_insert_with(|| log.clone());
        let bytes = append.stored_bytes();
        let as_chunk = append.seal || bytes > TAIL_BYTES_MAX / 2;
        if as_chunk || self.state.tail.len + bytes > TAIL_BYTES_MAX {
            self.seal_tail()?;
        }
        if !as_chunk {
            return self.write_batch(log, append.records, key);
        }
        let chunk = Chunk { records: append.records, ..self.next_chunk(log)? };
        self.write_chunk(
            &chunk,
            key.map(|key| Keyed { key, records: chunk.seqs() }).into_iter().collect(),
        )
    }

    /// Clears away what a crash left, and syncs what a killed writer may not have.
    pub(super) fn recover(&mut self) -> Result<()> {
        self.set_torn_aside()?;
        self.sync()?;
        if self.state.tail_is_sealed {
            self.remove_tail()?;
        }
        Ok(())
    }

    pub(super) fn set_torn_aside(&mut self) -> Result<()> {
        let State { segment, tail, .. } = &mut self.state;
        for (file, extent) in [(&self.segment, segment), (&self.tail, tail)] {
            if let Some(torn) = extent.torn.take() {
                file.set_aside(torn.offset)?;
                (extent.len, extent.synced_len) = (torn.offset, torn.offset);
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.state.segment.sync(&self.segment)?;
        self.state.tail.sync(&self.tail)
    }

    pub(super) fn seal_tail(&mut self) -> Result<()> {
        let Some(tail_chunk) = self.state.tail_chunk.clone() else { return Ok(()) };
        self.write_chunk(&tail_chunk, self.state.tail_keys.clone())?;
        self.remove_tail()
    }

    /// If a crash undoes the removal, the tail is recognised as sealed and removed again.
    fn remove_tail(&mut self) -> Result<()> {
        self.tail.remove()?;
        self.state.forget_tail();
        Ok(())
    }

    fn next_chunk(&self, log: &LogId) -> Result<Chunk> {
        Chunk::open(log.clone(), self.state.sealed.clone())
    }

    fn write_chunk(&mut self, chunk: &Chunk, keys: Vec<Keyed>) -> Result<()> {
        self.write_sealed(chunk.seal(keys, self.state.is_closed)?)
    }

    pub(super) fn write_sealed(&mut self, sealed: Sealed) -> Result<()> {
        let start = self.state.segment.len;
        self.state.segment.append(&self.segment, &sealed.encode()?)?;
        if start == 0 {
            self.state.segment_id = self.segment.stat()?.id;
        }
        self.state.add_chunk(start..self.state.segment.len, sealed.meta);
        Ok(())
    }

    fn write_batch(
        &mut self,
        log: &LogId,
        records: Vec<Record>,
        key: Option<[u8; 16]>,
    ) -> Result<()> {
        let mut opening = None;
        if self.state.tail_chunk.is_none() {
            let chunk = self.next_chunk(log)?;
            opening = Some(chunk.opening.clone());
            self.state.tail_chunk = Some(Arc::new(chunk));
        }
        let first = self.state.size;
        let (seqs, body) = (first..first + records.len() as u64, encode_records(&records)?);
        let mut meta = BatchMeta { opening, records: seqs, key, stem: self.stem.0, check: [0; 8] };
        meta.check = meta.check_of(&body)?;
        self.state.tail.append(&self.tail, &frame::encode(Kind::Batch, &meta, &body)?)?;
        self.state.add_batch(records, key);
        Ok(())
    }
}

impl Extent {
    fn append(&mut self, file: &File, frame: &[u8]) -> Result<()> {
        let _flag = file.flag_at(self.len).lock(LockMode::Flag)?;
        file.append_or_take_back(self.len, frame)?;
        self.len += frame.len() as u64;
        self.synced_len = self.len;
        self.sync(file)
    }

    fn sync(&mut self, file: &File) -> Result<()> {
        if self.synced_len < self.len {
            file.sync()?;
            self.synced_len = self.len;
        }
        if self.len > 0 && !self.entry_synced {
            file.sync_entry()?;
            self.entry_synced = true;
        }
        Ok(())
    }
}
