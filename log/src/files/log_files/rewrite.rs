//! Replacing a log's segment: to destroy payloads, or to take in another store's copy.
//!
//! The new segment is written beside the old one, synced, and renamed over it.

use turnseal_core::{Fate, LogId, Record, RecordKind, Seq};

use super::{LogFiles, State};
use crate::amend::extend;
use crate::chunk::Keyed;
use crate::disk::File;
use crate::merkle::Frontier;
use crate::{Audit, Bundle, Chunk, Destroy, Error, Result, Warrant};

/// A segment in the making.
pub(super) struct NewSegment<'a> {
    file: &'a File,
    pub(super) end: Frontier,
    is_closed: bool,
}

impl NewSegment<'_> {
    pub(super) fn push(&mut self, chunk: &Chunk, keys: Vec<Keyed>) -> Result<()> {
        let (frame, meta) = chunk.seal(keys, self.is_closed)?;
        (self.end, self.is_closed) = (meta.end, meta.is_closed);
        self.file.write(&frame)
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
    /// Replaces segment and tail with the chunks that `fill` gives, which must reach as far as both.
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

    /// Destroys payloads. The amendment goes into the new segment, unless `elsewhere` takes it; that
    /// is called before any payload is gone.
    pub(in crate::files) fn destroy(
        &mut self,
        log: &LogId,
        which: &Destroy,
        warrant: &Warrant,
        elsewhere: Option<&dyn Fn(Record) -> Result<()>>,
    ) -> Result<()> {
        if let Some(damage) = self.damage().first() {
            return Err(damage.clone().into());
        }
        let size = self.size();
        let refuse = |seq: Seq| {
            Error::Invalid(format!("{} has no record {seq} that can be destroyed", log.name))
        };
        let sealed = self.recover().and_then(|()| self.seal_tail());
        sealed.inspect_err(|_| self.state = State::default())?;
        self.replace(|old, new| {
            let (mut records, mut hashes) = (Vec::new(), Vec::new());
            for place in &old.state.chunks {
                if matches!(which, Destroy::Masking(masked) if masked.range(place.seqs.clone()).next().is_none())
                    && place.seqs.end < size
                {
                    new.file.copy_from(&old.segment, place.bytes.clone())?;
                    new.is_closed = place.is_closed;
                    continue;
                }
                let (mut chunk, keys) = old.segment.chunk(log, place.seqs.clone(), place.bytes.clone())?;
                let fit = chunk.records_from(0).filter(|(_, r)| r.kind != RecordKind::AMENDMENT && !r.is_erased());
                for seq in fit.map(|(seq, _)| seq).collect::<Vec<_>>() {
                    match which {
                        Destroy::All => drop(chunk.replace(seq, Default::default())?),
                        Destroy::Masking(masked) => {
                            if let Some(text) = masked.get(&seq).filter(|text| !text.is_empty()) {
                                hashes.push(chunk.replace(seq, text.clone())?.to_string());
                                extend(&mut records, seq);
                            }
                        }
                    }
                }
                new.push(&chunk, keys)?;
            }
            let amendment = match which {
                Destroy::All if size > 0 => warrant.amendment(Fate::Forgotten, std::iter::once(0..size).collect(), hashes),
                Destroy::Masking(masked) if hashes.len() == masked.len() && size > 0 => {
                    warrant.amendment(Fate::Redacted, records, hashes)
                }
                Destroy::Masking(masked) => {
                    let unfit = masked.keys().find(|seq| !records.iter().any(|run| run.contains(seq)));
                    return Err(refuse(unfit.copied().unwrap_or(0)));
                }
                Destroy::All => return Err(refuse(0)),
            };
            match elsewhere {
                Some(append) => append(warrant.record(amendment)),
                None => new.append(log, vec![warrant.record(amendment)]),
            }
        })
    }

    /// Whether every record can be read.
    pub(in crate::files) fn is_whole(&self, log: &LogId) -> Result<bool> {
        match self.each_chunk(log, |_| ()) {
            Err(Error::Damaged(_)) => Ok(false),
            read => read.map(|()| self.damage().is_empty()),
        }
    }

    /// Whether the log's first records hash to the head of the log at `place` in `bundle`.
    pub(in crate::files) fn begins_with(&self, bundle: &Bundle, place: usize) -> Result<bool> {
        let Some(theirs) = bundle.inclusions().get(place) else { return Ok(false) };
        let mut audit = Audit::new(theirs.log().clone(), vec![theirs.head()]);
        self.each_chunk(theirs.log(), |chunk| audit.check(chunk))?;
        let damage = audit.finish(self.size()).damage;
        Ok(damage.iter().all(|damage| damage.cause == crate::audit::UNACCOUNTED))
    }

    /// Replaces the log with a bundle's copy, which must pass through `known`. Returns whether that
    /// has amendments that the log had not.
    pub(in crate::files) fn adopt(
        &mut self,
        bundle: &Bundle,
        place: usize,
        known: Option<Frontier>,
    ) -> Result<bool> {
        let (heads, size) = (known.iter().map(Frontier::head).collect(), self.size());
        self.replace(|_, new| {
            let audited = bundle.audit(place, heads, |chunk| new.push(chunk, Vec::new()))?;
            match audited.damage.into_iter().next() {
                Some(damage) => Err(damage.into()),
                None => Ok(size > 0 && audited.last_amendment >= Some(size)),
            }
        })
    }
}
