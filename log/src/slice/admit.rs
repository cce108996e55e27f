//! Decides whether a store may accept a slice, and what it must write. All stores share this code.

use std::collections::BTreeMap;

use bytes::Bytes;
use rayon::prelude::*;
use turnseal_core::{Amendment, Fate, LogId, Record, RecordKind, Seq};

use super::{LogSlice, Receipt};
use crate::merkle::Frontier;
use crate::sealed::Sealed;
use crate::{Chunk, Error, Head, LogCheck, Result};

/// A slice whose records hash to the head that its proof covers.
pub(crate) struct Checked {
    pub(super) slice: LogSlice,
    /// The amendments among its records.
    pub(super) in_log: BTreeMap<Seq, Record>,
    /// The masked payloads that replace destroyed ones.
    pub(super) stand_ins: BTreeMap<Seq, Bytes>,
}

/// How a slice relates to what a store holds.
pub(crate) enum Fit {
    /// There is nothing to write.
    Settled(Receipt),
    /// It goes after the log's last record.
    Extends(Change),
    /// It is the whole log, of which the store has some: see [`Checked::merge`].
    Overlaps,
}

/// What to write for a slice.
pub(crate) struct Change {
    pub(crate) frames: Vec<Sealed>,
    /// Records for the amendment log, written before the frames. So no masked record lacks its
    /// amendment, and no amendment seems to affect a record that was kept.
    pub(crate) before: Vec<Record>,
    /// Records for the amendment log, written after the frames: which masked records got their
    /// originals.
    pub(crate) after: Vec<Record>,
    /// Whether the frames change payloads that the store had, which makes its caches stale.
    pub(crate) has_replaced: bool,
    pub(crate) receipt: Receipt,
}

impl LogSlice {
    /// Hashes every record of each, on all cores.
    pub(crate) fn check_all(slices: Vec<Self>) -> Vec<Result<Checked>> {
        slices.into_par_iter().map(|slice| slice.check(Vec::new())).collect()
    }

    /// Hashes every record, which must also pass through `heads`.
    pub(super) fn check(mut self, heads: Vec<Head>) -> Result<Checked> {
        self.amendments.retain(|record| Amendment::of(record).is_some());
        let log_check = LogCheck::new(self.log().clone(), heads);
        let mut log_check = log_check.with_amendment_log(self.amendments.iter().collect());
        let (mut in_log, mut stand_ins) = (BTreeMap::new(), BTreeMap::new());
        for frame in &self.frames {
            let chunk = frame.open()?;
            log_check.check(&chunk);
            let amendments = chunk.records_from(0).filter(|(_, r)| r.kind == RecordKind::AMENDMENT);
            in_log.extend(amendments.map(|(seq, record)| (seq, detached(record))));
            stand_ins
                .extend(chunk.stand_ins().map(|(seq, record, _)| (seq, detached(record).payload)));
        }
        match log_check.finish(self.provenance.inclusion().head().size).damage.into_iter().next() {
            Some(damage) => Err(damage.into()),
            None => Ok(Checked { slice: self, in_log, stand_ins }),
        }
    }

    pub(super) fn start(&self) -> Frontier {
        self.frames.first().map(|first| first.meta.opening.start.clone()).unwrap_or_default()
    }
}

/// A copy that does not keep the record's whole chunk in memory.
pub(super) fn detached(record: &Record) -> Record {
    Record { payload: Bytes::copy_from_slice(&record.payload), ..*record }
}

impl Checked {
    pub(crate) fn log(&self) -> &LogId {
        self.slice.log()
    }

    pub(crate) fn size(&self) -> u64 {
        self.slice.provenance.inclusion().head().size
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.slice.start().size() == 0
    }

    /// Compares the slice with a log that ends at `held` and has this amendment log.
    pub(crate) fn fit(&self, held: &Frontier, amendment_log: &[Record]) -> Result<Fit> {
        let (start, size) = (self.slice.start(), held.size());
        let news = self.new_amendments(size, amendment_log);
        let names_held = |record: &Record| {
            let amendment = Amendment::of(record).filter(|one| one.fate != Fate::MaskedOnImport);
            amendment.is_some_and(|one| one.records.iter().any(|run| run.start < size))
        };
        let is_erasure = |record: &Record| {
            Amendment::of(record).is_some_and(|one| one.fate != Fate::MaskedInTransit)
        };
        if self.is_whole() && size > 0 {
            return Ok(Fit::Overlaps);
        } else if self.slice.provenance.inclusion.entry.frontier == *held
            && !news.carried.iter().any(is_erasure)
        {
            return Ok(Fit::Settled(Receipt::Known));
        } else if start.size() != size {
            return Ok(Fit::Settled(Receipt::WantsWhole));
        } else if start != *held {
            return Err(Error::Forked(self.log().clone()));
        } else if news.all().any(|record| is_erasure(record) && names_held(record)) {
            return Ok(Fit::Settled(Receipt::WantsWhole));
        }
        let mut frames = self.slice.frames.clone();
        if amendment_log.iter().any(is_erasure) {
            unseed_start(&mut frames)?;
        }
        let (before, _) = self.amendment_log_records(news, &BTreeMap::new(), |seq| seq < size);
        let receipt = Receipt::Taken(self.size() - size);
        Ok(Fit::Extends(Change { frames, before, after: Vec::new(), has_replaced: false, receipt }))
    }

    /// The error for new records in one of the store's own logs. A slice's sender chooses its key,
    /// so its signature proves nothing about them.
    pub(crate) fn not_ours(&self) -> Error {
        Error::Invalid(format!(
            "{}: these are records of this store that the store has not; take them into another store",
            self.log().name
        ))
    }
}

/// Removes the seed from the first frames, since the store may have destroyed that same seed.
pub(super) fn unseed_start(frames: &mut [Sealed]) -> Result<()> {
    let seed = frames.first().and_then(|first| first.meta.opening.seed);
    for frame in frames.iter_mut().take_while(|f| seed.is_some() && f.meta.opening.seed == seed) {
        *frame = frame.edited(Chunk::unseeded)?;
    }
    Ok(())
}
