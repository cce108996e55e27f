//! Reading ranges of records from one log, a chunk at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{LogId, Record, RecordKind, Seq, TrackId};
use turnseal_log::{Chunk, Damage, Store};

use super::copies::{Copies, Parts, place};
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
    /// Present if copy records are to be expanded, with the chunk that was last read for that.
    copies: Option<Box<(Copies, Option<Arc<Chunk>>)>>,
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
    /// Masked records and expanded copies, in place of the stored ones.
    replaced: BTreeMap<Seq, Record>,
}

impl Stretch {
    fn new(chunk: Arc<Chunk>, seqs: Range<Seq>, overlay: &Overlay) -> Self {
        let mask = |(seq, patch): (&Seq, &Patch)| {
            chunk.records_from(*seq).next().map(|(seq, record)| (seq, patch.apply(record)))
        };
        Self { replaced: overlay.range(seqs.clone()).filter_map(mask).collect(), chunk, seqs }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Record)> {
        let stored =
            self.chunk.records_from(self.seqs.start).take_while(|(seq, _)| *seq < self.seqs.end);
        stored.map(|(seq, record)| (seq, self.replaced.get(&seq).unwrap_or(record)))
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
            copies: None,
            lost: Vec::new(),
        }
    }

    /// Makes the reader fail at a damaged chunk instead of skipping it.
    pub(crate) fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// Makes the reader give each copy record as the native bytes that it stands for, as whoever
    /// decodes a file needs. One whose bytes are lost or erased stays as it is.
    pub(crate) fn expanded(mut self) -> Self {
        self.expand_copies();
        self
    }

    pub(crate) fn expand_copies(&mut self) {
        self.copies.get_or_insert_default();
    }

    pub(crate) fn log(&self) -> &LogId {
        &self.log
    }

    pub(crate) fn with_overlay(self, overlay: Overlay) -> Self {
        Self { overlay, ..self }
    }

    pub(crate) fn set_overlay(&mut self, overlay: Overlay) {
        self.overlay = overlay;
        self.copies = self.copies.take().map(|_| Box::default());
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
        let Some(mut stretch) = self.next_stored(seqs).await? else { return Ok(None) };
        let first_copy = || stretch.iter().find(|(_, record)| record.kind == RecordKind::COPY);
        if let Some((seq, record)) = self.copies.is_some().then(first_copy).flatten()
            && let (record, Some(mut state)) = (record.clone(), self.copies.take())
        {
            // One copy at a time, as a chunk can hold hundreds of a whole file.
            (stretch.seqs.end, seqs.start) = (seq + 1, seq + 1);
            std::mem::swap(&mut self.chunk, &mut state.1);
            let expanded = Box::pin(self.expand(&mut state.0, seq, &record)).await;
            std::mem::swap(&mut self.chunk, &mut state.1);
            self.copies = Some(state);
            stretch.replaced.extend(expanded?.map(|record| (seq, record)));
        }
        Ok(Some(stretch))
    }

    async fn expand(
        &mut self,
        copies: &mut Copies,
        seq: Seq,
        record: &Record,
    ) -> Result<Option<Record>> {
        let Some(copied) = record.copied() else { return Ok(None) };
        let Some(wanted) = copies.admit(seq, record.track, &copied) else { return Ok(None) };
        let (mut chain, mut next) = (Vec::new(), Some(wanted.clone()));
        while let Some((track, own)) = next.take().filter(|place| !copies.has(place)) {
            let Some(parts) = self.parts(track, own.clone()).await? else { return Ok(None) };
            if let Some(copied) = parts.first_copy() {
                let Some(base) = place(track, own.start, copied) else { return Ok(None) };
                next = Some(base);
            }
            chain.push(parts);
        }
        Ok(copies.build(wanted, chain).and_then(|()| copies.expand(record, copied.bytes)))
    }

    /// The records `seqs`, unless any is lost, erased or of another track.
    async fn parts(&mut self, track: TrackId, mut seqs: Range<Seq>) -> Result<Option<Parts>> {
        let (mut parts, mut missing) = (Parts::default(), seqs.end.saturating_sub(seqs.start));
        while let Some(stretch) = self.next_stored(&mut seqs).await? {
            for (_, record) in stretch.iter() {
                if record.track != track || parts.push(record).is_none() {
                    return Ok(None);
                }
                missing -= 1;
            }
        }
        Ok((missing == 0).then_some(parts))
    }

    async fn next_stored(&mut self, seqs: &mut Range<Seq>) -> Result<Option<Stretch>> {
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
