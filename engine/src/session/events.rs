//! A session's events, decoded as they are read.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Address, Entry, Seq, StrandId};
use turnseal_formats::Decoder;
use turnseal_log::Damage;

use super::{Index, Session};
use crate::Result;
use crate::model::{Extent, StrandTurns};
use crate::records::Records;

/// An event, and the strand that it comes from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StrandEntry {
    /// The event, with its place and time.
    #[serde(flatten)]
    pub entry: Entry,
    /// Its file and that file's generation; both are 0 for a typed event.
    #[serde(flatten)]
    pub strand: StrandId,
}

/// A stream of events that holds one chunk in memory.
pub struct Events {
    records: Records,
    /// Turns of merged carriers, which come before the passes.
    merged: Option<(Arc<Index>, VecDeque<Stretches>)>,
    passes: VecDeque<Pass>,
}

/// A turn's position, and the stretches of its strand to read with it.
type Stretches = (usize, Vec<RangeInclusive<Address>>);

/// One read through the log, with each wanted strand's decoder and last record.
struct Pass {
    seqs: Range<Seq>,
    strands: HashMap<StrandId, (Decoder, Seq)>,
}

impl Pass {
    fn new<'a>(seqs: Range<Seq>, extents: impl IntoIterator<Item = &'a Extent>) -> Self {
        let start = |extent: &Extent| (extent.id, (Decoder::default(), extent.seqs().end));
        Self { seqs, strands: extents.into_iter().map(start).collect() }
    }
}

impl Session {
    /// Every event in the log, of every file and generation, in the order of their records.
    pub fn events(&self) -> Events {
        let extents = self.overview.strands.iter().map(|strand| &strand.extent);
        let mut pass = Pass::new(0..self.summary.records, extents);
        // Amendments belong to no strand.
        pass.strands.entry(StrandId::TYPED).or_insert((Decoder::default(), Seq::MAX));
        self.stream([pass].into())
    }

    /// The events that make the turns in view, in the order in which they read.
    pub fn conversation(&self) -> Events {
        let extents = self.view.iter().map(|at| &self.overview.strands[*at].extent);
        let is_merged = self.overview.is_merged;
        let extents =
            extents.filter(|e| e.is_conversation() && (!is_merged || e.id == StrandId::TYPED));
        let events =
            self.stream(extents.map(|extent| Pass::new(extent.seqs(), [extent])).collect());
        Events { merged: is_merged.then(|| (self.index.clone(), self.stretches())), ..events }
    }

    /// An event that belongs to no turn is read with the one that follows it, or else with the last.
    fn stretches(&self) -> VecDeque<Stretches> {
        let ends = |(_, _, turns): &(_, _, StrandTurns)| {
            turns
                .heads
                .iter()
                .flat_map(|head| &head.runs)
                .map(|run| *run.end())
                .collect::<BTreeSet<_>>()
        };
        let ends: Vec<_> = self.index.strands.iter().map(ends).collect();
        let stretches = |position: usize| {
            let place @ (strand, _) = self.index.turns[position].turn;
            let (id, end, _) = self.index.strands[strand];
            let first =
                Address { seq: self.overview.strands[strand].extent.seqs().start, index: 0 };
            let last = Address { seq: end.saturating_sub(1), index: u32::MAX };
            let widened = |run: &RangeInclusive<Address>| {
                let before = ends[strand].range(..run.start()).next_back();
                let start = before
                    .map_or(first, |end| Address { index: end.index.saturating_add(1), ..*end });
                start..=if ends[strand].last() == Some(run.end()) { last } else { *run.end() }
            };
            (id != StrandId::TYPED)
                .then(|| (position, self.index.head(place).runs.iter().map(widened).collect()))
        };
        self.order.all().into_iter().filter_map(stretches).collect()
    }

    fn stream(&self, passes: VecDeque<Pass>) -> Events {
        Events { records: self.records(), merged: None, passes }
    }
}

impl Events {
    /// The events of the next chunk, which may be none, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<StrandEntry>>> {
        if let Some((index, turns)) = &mut self.merged
            && let Some((position, runs)) = turns.pop_front()
        {
            let shown = &index.turns[position];
            let (entries, strand) = (
                index.entries(shown, &runs, &mut self.records).await?,
                index.strands[shown.turn.0].0,
            );
            return Ok(Some(
                entries.into_iter().map(|entry| StrandEntry { entry, strand }).collect(),
            ));
        }
        while let Some(pass) = self.passes.front_mut() {
            let Some(stretch) = self.records.next(&mut pass.seqs).await? else {
                self.passes.pop_front();
                continue;
            };
            let (mut batch, mut entries) = (Vec::new(), Vec::new());
            for (seq, record) in stretch.iter() {
                let Some((decoder, end)) = pass.strands.get_mut(&record.strand) else { continue };
                decoder.decode(seq, record, &mut entries);
                if seq + 1 == *end {
                    std::mem::take(decoder).finish(&mut entries);
                }
                batch.extend(
                    entries.drain(..).map(|entry| StrandEntry { entry, strand: record.strand }),
                );
            }
            return Ok(Some(batch));
        }
        Ok(None)
    }

    pub(crate) fn ensure_whole(&self) -> Result<()> {
        self.records.ensure_whole()
    }

    /// The records that had to be stepped over so far.
    pub fn lost(&self) -> &[Damage] {
        &self.records.lost
    }
}
