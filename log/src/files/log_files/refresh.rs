//! Catches up with a log's files without a lock, while a writer may be changing them.
//!
//! A look reads the ledger, the segment and the tail, and counts only if the segment is the same
//! afterwards. That rules out a seal or a replacement, the only ways in which a tail goes away. Apart
//! from those, only a file's last frame can change: it is left out while its writer's flag is up,
//! and otherwise checked to be still there. Damage is believed once two looks agree on it.

use super::{Extent, LogFiles, State};
use crate::Result;
use crate::chunk::BatchMeta;
use crate::disk::{File, Stat};
use crate::files::ledger_files::LedgerFiles;
use crate::frame::{Bodies, HEADER_BYTES, Kind, Scan};
use crate::sealed::ChunkMeta;

impl LogFiles {
    /// Catches up with the files. A sound log is read only from where it ended last time.
    pub(in crate::files) fn refresh(&mut self, ledger: &LedgerFiles) -> Result<()> {
        self.segment.check_place()?;
        // In this order, an unchanged segment shows that the length is that of the known tail.
        let (tail_len, segment) = (self.tail.len()?, self.segment.stat()?);
        if self.state.is_loaded && self.sound_lengths() == Some((segment, tail_len)) {
            self.state.is_being_written = false;
            return Ok(());
        }
        let mut suspected = Vec::new();
        let loaded = self.segment.clone().look_until_still(|| {
            if !self.look(ledger)? {
                return Ok(None);
            }
            // A frame that was taken back and written again at the same length can look torn.
            let found = self.damage().iter().cloned().chain(self.torn()).collect();
            let earlier = std::mem::replace(&mut suspected, found);
            Ok((suspected.is_empty() || suspected == earlier).then_some(()))
        });
        loaded.inspect_err(|_| self.forget())
    }

    /// [`LogFiles::refresh`] for one who has excluded earlier releases, and will build on the result.
    pub(in crate::files) fn refresh_to_write(&mut self, ledger: &LedgerFiles) -> Result<()> {
        self.refresh(ledger)?;
        if !self.has_last_frames()? {
            self.forget();
            self.refresh(ledger)?;
        }
        (self.state.segment.last_read, self.state.tail.last_read) = (None, None);
        Ok(())
    }

    /// Returns false if a writer got in the way.
    fn look(&mut self, ledger: &LedgerFiles) -> Result<bool> {
        let confirmed = ledger.size_of(self.stem)?;
        let (segment, tail_len) = (self.segment.stat()?, self.tail.len()?);
        self.rewind(segment, tail_len)?;
        let (new_chunks, new_batches) =
            (self.state.segment.len..segment.len, self.state.tail.len..tail_len);
        let mut chunks = self.segment.scan::<ChunkMeta>(Kind::Chunk, new_chunks, Bodies::Last)?;
        let mut batches = self.tail.scan::<BatchMeta>(Kind::Batch, new_batches, Bodies::All)?;
        // Both are read by now, so a chunk that is left out had not yet replaced its tail.
        let ends = settled_end(&self.segment, &mut chunks, segment.len)?.zip(settled_end(
            &self.tail,
            &mut batches,
            tail_len,
        )?);
        let now = self.segment.stat()?;
        let Some((segment_end, tail_end)) = ends.filter(|_| now == segment) else {
            // Keeping the earlier chunks makes the next look short, however fast the log grows.
            if let Some(last) = chunks.frames.pop().filter(|_| now.id == segment.id) {
                self.load_segment(Scan { torn: None, ..chunks }, last.offset);
            }
            return Ok(false);
        };
        self.state.segment.note_last(&chunks);
        self.state.tail.note_last(&batches);
        self.load_segment(chunks, segment_end);
        self.load_tail(batches, tail_end);
        self.judge_end(ledger, confirmed)?;
        self.state.is_being_written = (segment_end, tail_end) != (segment.len, tail_len);
        self.state.is_loaded = true;
        Ok(true)
    }

    /// Keeps as much of the state as still holds for files of these lengths.
    fn rewind(&mut self, segment: Stat, tail_len: u64) -> Result<()> {
        let state = &mut self.state;
        for extent in [&mut state.segment, &mut state.tail] {
            extent.len = extent.torn.take().map_or(extent.len, |torn| torn.offset);
            extent.synced_len = extent.synced_len.min(extent.len);
        }
        if state.segment.len < segment.len || state.tail_is_sealed {
            for keyed in &state.tail_keys {
                state.keys.remove(&keyed.key);
            }
            state.forget_tail();
        }
        let has_only_grown = state.damage.is_empty()
            && state.segment_id == segment.id
            && state.segment.len <= segment.len
            && state.tail.len <= tail_len;
        if !(has_only_grown && self.has_last_frames()?) {
            self.state = State { segment_id: segment.id, ..State::default() };
        }
        self.state.is_loaded = false;
        Ok(())
    }

    fn has_last_frames(&self) -> Result<bool> {
        let has = |file: &File, extent: &Extent| match &extent.last_read {
            Some((offset, header)) => has_frame(file, *offset, header),
            None => Ok(true),
        };
        Ok(has(&self.segment, &self.state.segment)? && has(&self.tail, &self.state.tail)?)
    }
}

impl Extent {
    fn note_last<M>(&mut self, scan: &Scan<M>) {
        if let Some(last) = scan.frames.last() {
            self.last_read = Some((last.offset, last.header.to_vec()));
        }
    }
}

fn has_frame(file: &File, offset: u64, header: &[u8]) -> Result<bool> {
    Ok(file.read(offset, HEADER_BYTES)? == header)
}

/// Takes a frame that is still being written out of a scan up to `len`, and returns where the rest
/// ends. Returns `None` if the file no longer ends as the scan found it.
fn settled_end<M>(file: &File, scan: &mut Scan<M>, len: u64) -> Result<Option<u64>> {
    if let Some(last) = scan.frames.last() {
        let offset = last.offset;
        if file.flag_at(offset).is_locked()? {
            scan.frames.pop();
            scan.torn = None;
            return Ok(Some(offset));
        }
        if !has_frame(file, offset, &last.header)? {
            return Ok(None);
        }
    }
    let Some(torn) = scan.torn else { return Ok(Some(len)) };
    if file.flag_at(torn.offset).is_locked()? {
        scan.torn = None;
        return Ok(Some(torn.offset));
    }
    Ok((file.len()? == len).then_some(len))
}
