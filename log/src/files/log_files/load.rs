//! Builds a log's state from the frames of its files, and tells what is lost.

use std::ops::Range;
use std::sync::Arc;

use turnseal_core::Seq;

use super::{ChunkPlace, Extent, LogFiles, State, Stem};
use crate::chunk::{BatchMeta, Keyed, decode_records, is_closed_after};
use crate::disk::File;
use crate::error::Fault;
use crate::files::ledger_files::LedgerFiles;
use crate::frame::{Frame, Scan};
use crate::sealed::ChunkMeta;
use crate::{Chunk, Damage, Result};

const NO_CHUNK: &str = "a chunk is missing";

impl LogFiles {
    /// Takes in the chunks that follow those already known, up to byte `len`.
    pub(super) fn load_segment(&mut self, scan: Scan<ChunkMeta>, len: u64) {
        let mut faults = scan.faults;
        for Frame { offset, end, meta, .. } in scan.frames {
            let fits = meta.is_sound() && meta.seqs().start >= self.state.size;
            if !fits || Stem::of(&meta.opening.log) != self.stem {
                faults.push(Fault::misplaced(offset));
                continue;
            }
            self.state.log.get_or_insert_with(|| meta.opening.log.clone());
            let cause = faults.iter().position(|fault| fault.offset < offset);
            if meta.seqs().start > self.state.size {
                let fault = cause.map(|at| faults.remove(at));
                let fault = fault.unwrap_or(Fault::missing(offset, NO_CHUNK));
                self.lose(&self.segment.clone(), fault, meta.seqs().start);
            }
            self.state.add_chunk(offset..end, meta);
        }
        let damage: Vec<_> = faults.iter().map(|f| self.damage_at(&self.segment, *f)).collect();
        self.state.damage.extend(damage);
        (self.state.segment.len, self.state.segment.torn) = (len, scan.torn);
    }

    pub(super) fn load_tail(&mut self, scan: Scan<BatchMeta>, len: u64) {
        (self.state.tail.len, self.state.tail.torn) = (len, scan.torn);
        let Some(last) = scan.frames.last().map(|frame| frame.meta.records.end) else {
            let damage: Vec<_> =
                scan.faults.iter().map(|f| self.damage_at(&self.tail, *f)).collect();
            self.state.damage.extend(damage);
            return;
        };
        if self.state.tail_chunk.is_none() && last <= self.state.sealed.size() {
            (self.state.tail_is_sealed, self.state.tail.torn) = (true, None);
            return;
        }
        let mut fault = scan.faults.first().copied();
        for frame in scan.frames {
            let offset = frame.offset;
            if fault.is_some_and(|fault| fault.offset < offset) {
                break;
            }
            let is_ahead =
                frame.meta.records.start > self.state.size && frame.meta.opening.is_none();
            if self.load_batch(frame).is_none() {
                fault = Some(if is_ahead {
                    Fault::missing(offset, "a batch is missing")
                } else {
                    Fault::misplaced(offset)
                });
            }
        }
        if let Some(fault) = fault {
            self.lose(&self.tail.clone(), fault, last);
        }
    }

    /// Takes in one batch, if it continues the tail.
    fn load_batch(&mut self, frame: Frame<BatchMeta>) -> Option<()> {
        let BatchMeta { opening, records: seqs, key, .. } = frame.meta;
        let (records, _) =
            decode_records(&frame.body, seqs.clone()).filter(|(_, rest)| rest.is_empty())?;
        if self.state.tail_chunk.is_none() {
            let opening = opening.filter(|opening| {
                let start = &opening.start;
                start.is_sound()
                    && opening.seed.is_some()
                    && start.size() == seqs.start
                    && Stem::of(&opening.log) == self.stem
            })?;
            self.state.log.get_or_insert_with(|| opening.log.clone());
            if seqs.start > self.state.size {
                // A tail starts only after the segment is synced, so this is damage, not a torn
                // write.
                let missing = Fault::missing(self.state.segment.len, NO_CHUNK);
                let fault = self.state.segment.torn.take().unwrap_or(missing);
                self.lose(&self.segment.clone(), fault, seqs.start);
            }
            (seqs.start == self.state.size).then_some(())?;
            self.state.tail_chunk = Some(Arc::new(Chunk::empty(opening)));
        }
        (seqs.start == self.state.size).then(|| self.state.add_batch(records, key))
    }

    /// Reports damage if the log is shorter than `confirmed`, however clean its end looks. That
    /// size was taken from the ledger before the files were read.
    pub(super) fn judge_end(&mut self, ledger: &LedgerFiles, confirmed: u64) -> Result<()> {
        if confirmed <= self.state.size {
            return Ok(());
        }
        // It may have come from the summary, and the ledger itself may have grown since.
        let confirmed = ledger.latest(|latest| {
            let entry = latest.get(&self.stem)?;
            Some((entry.log.clone(), entry.frontier.size().min(confirmed)))
        })?;
        let Some((log, size)) = confirmed.filter(|(_, size)| *size > self.state.size) else {
            return Ok(());
        };
        self.state.log = Some(log.clone());
        let in_tail = self.state.tail.torn.take().map(|fault| (self.tail.clone(), fault));
        match in_tail.or_else(|| Some((self.segment.clone(), self.state.segment.torn.take()?))) {
            Some((file, fault)) => self.lose(&file, fault, size),
            None => {
                self.state.damage.push(Damage::missing(&log, self.state.size..size));
                self.state.size = size;
            }
        }
        Ok(())
    }

    /// Records that `fault` destroyed the records from the log's current size up to `end`.
    fn lose(&mut self, file: &File, fault: Fault, end: Seq) {
        let records = Some(self.state.size..end).filter(|lost| !lost.is_empty());
        self.state.damage.push(Damage { records, ..self.damage_at(file, fault) });
        self.state.size = self.state.size.max(end);
    }
}

impl State {
    pub(super) fn add_chunk(&mut self, bytes: Range<u64>, meta: ChunkMeta) {
        self.size = meta.seqs().end;
        self.is_closed = meta.is_closed;
        self.chunks.push(ChunkPlace { seqs: meta.seqs(), bytes, is_closed: meta.is_closed });
        self.keys.extend(meta.keys.into_iter().map(|keyed| (keyed.key, keyed.records)));
        self.sealed = meta.end;
    }

    pub(super) fn add_batch(&mut self, records: Vec<turnseal_core::Record>, key: Option<[u8; 16]>) {
        let seqs = self.size..self.size + records.len() as u64;
        (self.size, self.is_closed) = (seqs.end, is_closed_after(self.is_closed, &records));
        if let Some(key) = key {
            self.keys.insert(key, seqs.clone());
            self.tail_keys.push(Keyed { key, records: seqs });
        }
        if let Some(tail_chunk) = &mut self.tail_chunk {
            Arc::make_mut(tail_chunk).records.extend(records);
        }
    }

    pub(super) fn forget_tail(&mut self) {
        (self.tail_chunk, self.tail_keys, self.tail_is_sealed) = (None, Vec::new(), false);
        (self.tail, self.size) = (Extent::default(), self.sealed.size());
        self.is_closed = self.chunks.last().is_some_and(|place| place.is_closed);
    }
}
