//! A session's events, decoded as they are read.

use std::collections::{HashMap, VecDeque};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use turnseal_core::{Address, Seq, TrackId};
use turnseal_formats::Decoder;
use turnseal_log::Damage;

use super::Session;
use super::turns::Index;
use crate::Result;
use crate::journal::{Records, TrackEntry};
use crate::read::model::Extent;

/// A session's events, read a chunk at a time.
pub struct Events {
    records: Records,
    /// The turns of merged channels, which are read before `passes`.
    merged: Option<(Arc<Index>, VecDeque<Stretches>)>,
    passes: VecDeque<Pass>,
}

/// A turn's position, and the stretches of its track to read with it.
type Stretches = (usize, Vec<RangeInclusive<Address>>);

/// One read through the log, with each wanted track's decoder and last record.
struct Pass {
    seqs: Range<Seq>,
    tracks: HashMap<TrackId, (Decoder, Seq)>,
}

impl Pass {
    fn new<'a>(seqs: Range<Seq>, extents: impl IntoIterator<Item = &'a Extent>) -> Self {
        let start = |extent: &Extent| (extent.id, (Decoder::default(), extent.seqs().end));
        Self { seqs, tracks: extents.into_iter().map(start).collect() }
    }
}

impl Session {
    /// Every event in the log, from every file and generation, in the order of their records.
    pub fn events(&self) -> Events {
        let extents = self.overview.tracks.iter().map(|track| &track.extent);
        let mut pass = Pass::new(0..self.summary.records, extents);
        // Amendments belong to no track.
        pass.tracks.entry(TrackId::TYPED).or_insert((Decoder::default(), Seq::MAX));
        self.stream([pass].into())
    }

    /// The events of the turns in view, in the order of the conversation.
    pub fn conversation(&self) -> Events {
        let extents = self.view.iter().map(|at| &self.overview.tracks[*at].extent);
        let is_merged = self.overview.is_merged;
        let extents =
            extents.filter(|e| e.is_conversation() && (!is_merged || e.id == TrackId::TYPED));
        let events =
            self.stream(extents.map(|extent| Pass::new(extent.seqs(), [extent])).collect());
        Events { merged: is_merged.then(|| (self.index.clone(), self.stretches())), ..events }
    }

    fn stretches(&self) -> VecDeque<Stretches> {
        let (runs, index) = (self.wide_runs(), &self.index);
        let is_imported = |at: &usize| index.tracks[index.turns[*at].turn.0].0 != TrackId::TYPED;
        self.order.all().into_iter().filter(is_imported).map(|at| (at, runs(at))).collect()
    }

    fn stream(&self, passes: VecDeque<Pass>) -> Events {
        Events { records: self.records(), merged: None, passes }
    }
}

impl Events {
    /// The events of the next chunk, which may be none, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<TrackEntry>>> {
        if let Some((index, turns)) = &mut self.merged
            && let Some((position, runs)) = turns.pop_front()
        {
            let shown = &index.turns[position];
            let (entries, track) = (
                index.entries(shown, &runs, &mut self.records).await?,
                index.tracks[shown.turn.0].0,
            );
            return Ok(Some(
                entries.into_iter().map(|entry| TrackEntry { entry, track }).collect(),
            ));
        }
        while let Some(pass) = self.passes.front_mut() {
            let Some(stretch) = self.records.next(&mut pass.seqs).await? else {
                self.passes.pop_front();
                continue;
            };
            let (mut batch, mut entries) = (Vec::new(), Vec::new());
            for (seq, record) in stretch.iter() {
                let Some((decoder, end)) = pass.tracks.get_mut(&record.track) else { continue };
                decoder.decode(seq, record, &mut entries);
                if seq + 1 == *end {
                    std::mem::take(decoder).finish(&mut entries);
                }
                batch.extend(
                    entries.drain(..).map(|entry| TrackEntry { entry, track: record.track }),
                );
            }
            return Ok(Some(batch));
        }
        Ok(None)
    }

    pub(crate) fn ensure_whole(&self) -> Result<()> {
        self.records.ensure_whole()
    }

    /// The damaged records that have been skipped so far.
    pub fn lost(&self) -> &[Damage] {
        &self.records.lost
    }
}
