//! Reading ranges of records from one log, a chunk at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{LogId, Record, RecordKind, Seq};
use turnseal_log::{Chunk, Damage, Store};

use super::patch::Patch;
use crate::Result;

/// The patches that mask secrets in a log's records as they are read.
pub(crate) type Overlay = Arc<BTreeMap<Seq, Patch>>;

/// Reads a log. It caches the last chunk, and skips damaged ones and lists them in `lost`.
pub(crate) struct Records {
    store: Arc<dyn Store>,
    log: LogId,
    chunk: Option<Arc<Chunk>>,
    overlay: Overlay,
    is_strict: bool,
    pub(crate) lost: Vec<Damage>,
}

/// State that is built from a log's records in order, and can go on where it stopped.
pub(crate) trait Resumable {
    /// The sequence number of the next record.
    fn size(&self) -> Seq;
    fn feed(&mut self, seq: Seq, record: &Record);
    fn reset(&mut self);
}

/// Some records of one chunk.
pub(crate) struct Stretch {
    pub(crate) chunk: Arc<Chunk>,
    seqs: Range<Seq>,
    masked: BTreeMap<Seq, Record>,
}

impl Stretch {
    fn new(chunk: Arc<Chunk>, seqs: Range<Seq>, overlay: &Overlay) -> Self {
        let mask = |(seq, patch): (&Seq, &Patch)| {
            chunk.records_from(*seq).next().map(|(seq, record)| (seq, patch.apply(record)))
        };
        Self { masked: overlay.range(seqs.clone()).filter_map(mask).collect(), chunk, seqs }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Record)> {
        let stored =
            self.chunk.records_from(self.seqs.start).take_while(|(seq, _)| *seq < self.seqs.end);
        stored.map(|(seq, record)| (seq, self.masked.get(&seq).unwrap_or(record)))
    }
}

impl Records {
    pub(crate) fn new(store: Arc<dyn Store>, log: LogId) -> Self {
        Self {
            store,
            log,
            chunk: None,
            overlay: Overlay::default(),
            is_strict: false,
            lost: Vec::new(),
        }
    }

    /// Makes the reader fail at a damaged chunk instead of skipping it.
    pub(crate) fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    pub(crate) fn with_overlay(self, overlay: Overlay) -> Self {
        Self { overlay, ..self }
    }

    pub(crate) fn set_overlay(&mut self, overlay: Overlay) {
        self.overlay = overlay;
    }

    /// Calls `take` with every readable record in `seqs`.
    pub(crate) async fn each(
        &mut self,
        mut seqs: Range<Seq>,
        mut take: impl FnMut(Seq, &Record),
    ) -> Result<()> {
        while let Some(stretch) = self.next(&mut seqs).await? {
            stretch.iter().for_each(|(seq, record)| take(seq, record));
        }
        Ok(())
    }

    /// Like [`Records::each`], but it stops and returns false before a chunk with an amendment.
    pub(crate) async fn each_unless_amended(
        &mut self,
        mut seqs: Range<Seq>,
        mut take: impl FnMut(Seq, &Record),
    ) -> Result<bool> {
        while let Some(stretch) = self.next(&mut seqs).await? {
            if stretch.iter().any(|(_, record)| record.kind == RecordKind::AMENDMENT) {
                return Ok(false);
            }
            stretch.iter().for_each(|(seq, record)| take(seq, record));
        }
        Ok(true)
    }

    /// Brings `state` up to `size` records. A new amendment has changed records that `state` has
    /// already seen, so after one it starts again from the first.
    pub(crate) async fn catch_up(&mut self, state: &mut impl Resumable, size: Seq) -> Result<()> {
        if state.size() > 0 {
            let seqs = state.size()..size;
            if self.each_unless_amended(seqs, |seq, record| state.feed(seq, record)).await? {
                return Ok(());
            }
            state.reset();
        }
        self.each(0..size, |seq, record| state.feed(seq, record)).await
    }

    /// Takes the next readable records off the front of `seqs`.
    pub(crate) async fn next(&mut self, seqs: &mut Range<Seq>) -> Result<Option<Stretch>> {
        while !seqs.is_empty() {
            if let Some(chunk) =
                self.chunk.clone().filter(|chunk| chunk.seqs().contains(&seqs.start))
            {
                let taken = seqs.start..seqs.end.min(chunk.seqs().end);
                seqs.start = taken.end;
                return Ok(Some(Stretch::new(chunk, taken, &self.overlay)));
            }
            self.chunk = None;
            match self.store.read(&self.log, seqs.start).await {
                Ok(None) => break,
                Ok(chunk) => self.chunk = chunk,
                Err(turnseal_log::Error::Damaged(damage)) if !self.is_strict => {
                    seqs.start = damage
                        .records
                        .as_ref()
                        .map_or(seqs.end, |lost| lost.end.max(seqs.start + 1));
                    if !self.lost.contains(&damage) {
                        self.lost.push(*damage);
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Fails if a chunk was skipped.
    pub(crate) fn ensure_whole(&self) -> Result<()> {
        self.lost
            .first()
            .map_or(Ok(()), |damage| Err(turnseal_log::Error::from(damage.clone()).into()))
    }
}
