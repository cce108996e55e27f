//! Repairs one log's files.
//!
//! One bad byte in a frame is corrected from the CRC, and an imported chunk is rebuilt from its
//! source file; a hash confirms either result. What stays unreadable becomes a gap, which an
//! amendment names.

use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{LogId, Record, Seq};

use super::LogFiles;
use super::rewrite::NewSegment;
use crate::chunk::{BatchMeta, decode_records};
use crate::disk::{Disk, File, Memory};
use crate::error::Fault;
use crate::files::ledger_files::LedgerFiles;
use crate::frame::{self, Bodies, Kind};
use crate::merkle::Frontier;
use crate::rebuild::Tracks;
use crate::sealed::ChunkMeta;
use crate::{Chunk, Damage, Error, LogCheck, Nature, Repairs, Result, SignOff, SourceReader};

fn faults<M: serde::de::DeserializeOwned>(
    file: &File,
    kind: Kind,
) -> Result<Vec<(Fault, Range<u64>)>> {
    let len = file.len()?;
    let scan = file.scan::<M>(kind, 0..len, Bodies::All)?;
    let faults: Vec<Fault> = scan.faults.into_iter().chain(scan.torn).collect();
    let mut starts: Vec<u64> = scan.frames.iter().map(|frame| frame.offset).collect();
    starts.extend(faults.iter().map(|fault| fault.offset));
    starts.sort_unstable();
    let end =
        |start: u64| starts.get(starts.partition_point(|at| *at <= start)).copied().unwrap_or(len);
    Ok(faults.into_iter().map(|fault| (fault, fault.offset..end(fault.offset))).collect())
}

pub(in crate::files) fn is_right_batch(bytes: &[u8]) -> bool {
    let batch = frame::decode::<BatchMeta>(Kind::Batch, bytes);
    batch.is_some_and(|(meta, body)| meta.check_of(&body).is_ok_and(|check| check == meta.check))
}

pub(crate) fn is_right_chunk(bytes: &[u8]) -> bool {
    let chunk =
        frame::decode(Kind::Chunk, bytes).and_then(|(meta, body)| Chunk::unseal(meta, &body));
    chunk.is_some_and(|chunk| chunk.is_gap() || chunk.end == Some(chunk.frontier()))
}

/// Replaces bad chunks with ones rebuilt from their source files. Returns the faults that it fixed.
fn rebuild(segment: &File, read_source: &SourceReader) -> Result<Vec<Fault>> {
    let (bad, old) = (faults::<ChunkMeta>(segment, Kind::Chunk)?, segment.read_all()?);
    segment.replace(|new| {
        let (mut tracks, mut rebuilt, mut copied) = (Tracks::default(), Vec::new(), 0);
        for (fault, span) in bad {
            let sound =
                segment.scan::<ChunkMeta>(Kind::Chunk, copied..span.start, Bodies::All)?.frames;
            sound
                .into_iter()
                .filter_map(|frame| Chunk::unseal(frame.meta, &frame.body))
                .for_each(|chunk| tracks.pass(&chunk));
            let meta = frame::meta_of::<ChunkMeta>(&old[span.start as usize..]);
            if let Some((chunk, meta)) =
                meta.and_then(|meta| Some((tracks.rebuild(&meta, read_source)?, meta)))
            {
                new.copy_from(segment, copied..span.start)?;
                new.write(&chunk.seal(meta.keys, meta.is_closed)?.encode()?)?;
                tracks.pass(&chunk);
                rebuilt.push(fault);
            } else {
                new.copy_from(segment, copied..span.end)?;
            }
            copied = span.end;
        }
        new.copy_from(segment, copied..old.len() as u64).map(|()| rebuilt)
    })
}

impl LogFiles {
    /// Repairs the files, given the largest head that the ledger has for them. `own` is `None` for
    /// another store's log: this store cannot record a loss in it, or read its source files.
    pub(in crate::files) fn repair(
        &mut self,
        ledger: &LedgerFiles,
        confirmed: Option<Frontier>,
        own: Option<(&SignOff, &SourceReader)>,
        repairs: &mut Repairs,
    ) -> Result<()> {
        let (sign_off, read_source) = own.unzip();
        let in_segment = faults::<ChunkMeta>(&self.segment, Kind::Chunk)?;
        let in_tail = faults::<BatchMeta>(&self.tail, Kind::Batch)?;
        let (mut copy, mended) = self.corrected(&in_segment, &in_tail, read_source)?;
        if mended.is_empty()
            && self.damage().is_empty()
            && in_segment.len() == self.state.segment.torn.iter().len()
        {
            return self.recover();
        }
        copy.refresh(ledger)?;
        // Valid frames out of order are evidence of tampering, and the right order is unknown.
        if copy.damage().iter().any(|damage| damage.nature == Nature::Rewrite) {
            return Ok(());
        }
        let Some(log) = copy.log().cloned() else {
            repairs.lost.extend_from_slice(self.damage());
            return self
                .set_aside(&in_segment, &in_tail)
                .and_then(|()| self.replace(|_, _| Ok(())));
        };
        let is_whole = copy.each_chunk(&log, |_| ()).is_ok();
        if sign_off.is_none() && !is_whole {
            return Ok(());
        }
        self.set_aside(&in_segment, &in_tail)?;
        let stranded = copy.stranded()?;
        let moved = stranded.len();
        let lost: Vec<_> = self.replace(|_, new| {
            let (lost, log_check) = copy.write_readable(&log, confirmed, new)?;
            // The lost records can include earlier amendments, which must then be made again.
            for amendment in sign_off
                .filter(|_| !is_whole)
                .map(|sign_off| log_check.owed(sign_off))
                .unwrap_or_default()
            {
                new.append(&log, vec![amendment])?;
            }
            new.append(&log, stranded)?;
            Ok(lost)
        })?;
        let of_log = |damage| Damage { log: Some(log.clone()), ..damage };
        repairs.mended.extend(mended.into_iter().map(of_log));
        let gone = |records: Range<Seq>| match records.end == copy.size() && moved > 0 {
            true => Damage::of(
                &log,
                records,
                Nature::Missing,
                &format!(
                    "they are lost, but for {moved} that could be read and were appended again"
                ),
            ),
            false => Damage::of(&log, records, Nature::Missing, "they are lost"),
        };
        repairs.lost.extend(lost.into_iter().map(gone));
        Ok(())
    }

    /// A copy of the files in memory with single bad bytes corrected, and the faults that this
    /// fixed.
    fn corrected(
        &self,
        in_segment: &[(Fault, Range<u64>)],
        in_tail: &[(Fault, Range<u64>)],
        read_source: Option<&SourceReader>,
    ) -> Result<(Self, Vec<Damage>)> {
        let disk: Arc<dyn Disk> = Arc::new(Memory::default());
        let (copy, mut mended) = (Self::new(&disk, self.stem), Vec::new());
        if in_segment.is_empty() && in_tail.is_empty() && self.damage().is_empty() {
            return Ok((copy, mended));
        }
        let mut segment = Vec::from(self.segment.read_all()?);
        for (fault, _) in in_segment {
            let corrected = frame::correct(&mut segment[fault.offset as usize..], is_right_chunk);
            mended.extend(corrected.map(|_| Damage::at(self.segment.place(), *fault)));
        }
        copy.segment.write(&segment)?;
        if let Some(read_source) = read_source {
            let rebuilt = rebuild(&copy.segment, read_source)?.into_iter();
            mended.extend(rebuilt.map(|fault| Damage::at(self.segment.place(), fault)));
        }

        let mut tail = Vec::from(self.tail.read_all()?);
        for (fault, _) in in_tail {
            let corrected = frame::correct(&mut tail[fault.offset as usize..], is_right_batch);
            mended.extend(corrected.map(|_| Damage::at(self.tail.place(), *fault)));
        }
        copy.tail.write(&tail)?;
        Ok((copy, mended))
    }

    /// The records of valid batches after a bad one, whose place in the tree is no longer known.
    fn stranded(&self) -> Result<Vec<Record>> {
        let frames =
            self.tail.scan::<BatchMeta>(Kind::Batch, 0..self.tail.len()?, Bodies::All)?.frames;
        let after = frames.iter().filter(|frame| frame.meta.records.start >= self.readable_end());
        Ok(after
            .filter_map(|frame| decode_records(&frame.body, frame.meta.records.clone()))
            .flat_map(|(records, _)| records)
            .collect())
    }

    /// Writes the chunks that can be read, with gaps for the rest. Returns the new gaps.
    fn write_readable(
        &self,
        log: &LogId,
        confirmed: Option<Frontier>,
        new: &mut NewSegment,
    ) -> Result<(Vec<Range<Seq>>, LogCheck)> {
        let (mut lost, mut log_check) = (Vec::new(), LogCheck::new(log.clone(), Vec::new()));
        let mut skip_to = |new: &mut NewSegment, log_check: &mut LogCheck, end: Frontier| {
            let gap = Chunk::gap(log.clone(), new.end.clone(), end);
            if !gap.is_gap() {
                return Ok(());
            }
            lost.push(gap.seqs());
            log_check.check(&gap);
            new.push(&gap, Vec::new())
        };
        let sealed = self.state.chunks.iter();
        let sealed =
            sealed.map(|place| self.segment.chunk(log, place.seqs.clone(), place.bytes.clone()));
        let tail_chunk = self
            .state
            .tail_chunk
            .as_deref()
            .map(|tail_chunk| Ok((tail_chunk.clone(), self.state.tail_keys.clone())));
        for read in sealed.chain(tail_chunk).filter(|read| !matches!(read, Err(Error::Damaged(_))))
        {
            let (chunk, keys) = read?;
            skip_to(new, &mut log_check, chunk.opening.start.clone())?;
            log_check.check(&chunk);
            new.push(&chunk, keys)?;
        }
        let known = [Some(self.state.sealed.clone()), confirmed, Some(new.end.clone())];
        let known = known.into_iter().flatten().max_by_key(Frontier::size).unwrap_or_default();
        skip_to(new, &mut log_check, known.padded(self.size()))?;
        Ok((lost, log_check))
    }

    /// Copies the segment's bad ranges, and the tail from its first bad frame on, to `torn/`.
    fn set_aside(
        &self,
        in_segment: &[(Fault, Range<u64>)],
        in_tail: &[(Fault, Range<u64>)],
    ) -> Result<()> {
        in_segment.iter().try_for_each(|(_, span)| self.segment.copy_aside(span.clone()))?;
        in_tail
            .first()
            .map_or(Ok(()), |(_, span)| self.tail.copy_aside(span.start..self.tail.len()?))
    }
}
