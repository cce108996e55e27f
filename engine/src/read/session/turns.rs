//! Reading turns, by decoding only the records that the turn index points to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use turnseal_core::{Address, Entry, Seq, TrackId};
use turnseal_formats::Decoder;
use turnseal_log::Damage;
use turnseal_projections::{
    Cursor, Projection, Scene, SceneBody, Turn, TurnBody, TurnHead, TurnPlace,
};

use super::Session;
use crate::journal::Records;
use crate::parallel::{cores, parallel};
use crate::read::model::TrackTurns;
use crate::read::model::channels::Shown;
use crate::{Result, boxed};

/// A page of consecutive turns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Page {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The cursor for the page of older turns, if there is one. Only [`Session::page`] sets it.
    pub next: Option<Cursor>,
    /// Records of these turns that could not be read.
    pub lost: Vec<Damage>,
}

/// Where the turns in view lie.
pub(crate) struct Index {
    /// Each track's id, the end of its records, and its turns.
    pub(crate) tracks: Vec<(TrackId, Seq, TrackTurns)>,
    pub(crate) turns: Vec<Shown>,
}

/// Stretches of one track, each with the turn whose events it holds, sorted by address.
type Runs = Vec<(RangeInclusive<Address>, usize)>;

/// One thread's share of the work: turns by position, each with the stretches to read.
type Share = Vec<(usize, Vec<RangeInclusive<Address>>)>;

/// Fewer records do not repay a thread, nor decompressing a chunk in two shares.
const SHARE_RECORDS_MIN: u64 = 1000;

impl Session {
    /// The last `limit` turns before `cursor`, or before the end. `limit` is clamped to 1..=500.
    pub async fn page(&self, cursor: Option<Cursor>, limit: usize) -> Result<Page> {
        let selection = self.order.page(cursor, limit)?;
        Ok(Page { next: selection.next, ..self.read(&selection.turns).await? })
    }

    /// The turns at these indexes of [`Session::outline`].
    pub async fn turns(&self, places: Range<usize>) -> Result<Page> {
        self.read(&self.positions_at(places)).await
    }

    /// The positions of the turns that are wanted or have a wanted supplement, oldest first.
    pub(crate) fn positions(&self, is_wanted: impl Fn(TurnPlace) -> bool) -> Vec<usize> {
        let mut all = self.order.all();
        all.retain(|at| {
            let Shown { turn, supplements, .. } = &self.index.turns[*at];
            is_wanted(*turn) || supplements.iter().any(|(donor, _)| is_wanted(*donor))
        });
        all
    }

    #[boxed]
    async fn read(&self, positions: &[usize]) -> Result<Page> {
        let (turns, lost) = self.placed_turns(positions).await?;
        Ok(Page { turns: turns.into_iter().map(|(turn, _)| turn).collect(), next: None, lost })
    }

    /// Each turn with the record in which each of its items first appears, and what was lost.
    pub(crate) async fn placed_turns(
        &self,
        positions: &[usize],
    ) -> Result<(Vec<(Turn, Vec<Seq>)>, Vec<Damage>)> {
        let runs = |position| self.head(position).runs.clone();
        let (bodies, lost) = self.fold_turns::<TurnBody>(positions, runs).await?;
        let turns = bodies.into_iter().zip(positions).map(|(body, at)| {
            let seqs = body.seqs().to_vec();
            let mut turn = body.into_turn(self.head(*at));
            turn.usage = self.index.turns[*at].usage.unwrap_or(turn.usage);
            (turn, seqs)
        });
        Ok((turns.collect(), lost))
    }

    /// The turns at these indexes of [`Session::outline`] as scenes, and the records lost in them.
    pub async fn scenes(&self, places: Range<usize>) -> Result<(Vec<Scene>, Vec<Damage>)> {
        let positions = self.positions_at(places);
        let (bodies, lost) = self.fold_turns::<SceneBody>(&positions, self.wide_runs()).await?;
        let scenes = bodies.into_iter().zip(positions).map(|(body, at)| {
            let mut scene = body.into_scene(self.head(at));
            scene.turn.usage = self.index.turns[at].usage.unwrap_or(scene.turn.usage);
            scene
        });
        Ok((scenes.collect(), lost))
    }

    fn positions_at(&self, places: Range<usize>) -> Vec<usize> {
        self.order.all().into_iter().take(places.end).skip(places.start).collect()
    }

    /// For each turn, a fold of the events in its `runs`. Long turns are read on all cores.
    async fn fold_turns<P: Projection + Clone + Send + 'static>(
        &self,
        positions: &[usize],
        runs: impl Fn(usize) -> Vec<RangeInclusive<Address>>,
    ) -> Result<(Vec<P>, Vec<Damage>)> {
        let mut shares = shares(positions.iter().map(|at| (*at, runs(*at))).collect(), cores());
        if shares.len() < 2 {
            return self.index.fold(shares.pop().unwrap_or_default(), self.records()).await;
        }
        let jobs = shares.into_iter().map(|share| (share, self.records())).enumerate();
        let index = self.index.clone();
        let mut results = parallel(jobs.collect(), async move |(number, (share, records))| {
            (number, index.fold::<P>(share, records).await)
        });
        let (mut folded, mut bodies, mut lost) = (BTreeMap::new(), Vec::new(), Vec::new());
        while let Some((number, result)) = results.next().await? {
            folded.insert(number, result?);
        }
        for (more, mut more_lost) in folded.into_values() {
            more_lost.retain(|damage| !lost.contains(damage));
            bodies.extend(more);
            lost.extend(more_lost);
        }
        Ok((bodies, lost))
    }

    /// Gives a turn's stretches, widened so that an event that belongs to no turn is read with the
    /// one that follows it, or else with the last.
    pub(crate) fn wide_runs(&self) -> impl Fn(usize) -> Vec<RangeInclusive<Address>> {
        let ends = |(_, _, turns): &(_, _, TrackTurns)| {
            let runs = turns.heads.iter().flat_map(|head| &head.runs);
            runs.map(|run| *run.end()).collect::<BTreeSet<_>>()
        };
        let ends: Vec<_> = self.index.tracks.iter().map(ends).collect();
        move |position| {
            let place @ (track, _) = self.index.turns[position].turn;
            let seqs = self.overview.tracks[track].extent.seqs();
            let first = Address { seq: seqs.start, index: 0 };
            let last = Address { seq: seqs.end.saturating_sub(1), index: u32::MAX };
            let widened = |run: &RangeInclusive<Address>| {
                let before = ends[track].range(..run.start()).next_back();
                let start = before
                    .map_or(first, |end| Address { index: end.index.saturating_add(1), ..*end });
                start..=if ends[track].last() == Some(run.end()) { last } else { *run.end() }
            };
            self.index.head(place).runs.iter().map(widened).collect()
        }
    }
}

/// Reads the turns that these heads of appended events point to.
pub(crate) async fn appended_turns(heads: Vec<TurnHead>, records: Records) -> Result<Page> {
    let share = Vec::from_iter(heads.iter().map(|head| head.runs.clone()).enumerate());
    let turns = (0..heads.len()).map(|at| Shown::alone((0, at))).collect();
    let track = TrackTurns { heads, ..TrackTurns::default() };
    let index = Index { tracks: vec![(TrackId::TYPED, Seq::MAX, track)], turns };
    let (bodies, lost) = index.fold::<TurnBody>(share, records).await?;
    let turns =
        bodies.into_iter().enumerate().map(|(at, body)| body.into_turn(index.head((0, at))));
    Ok(Page { turns: turns.collect(), next: None, lost })
}

/// Cuts consecutive turns into a share for each core, or fewer if they are short.
fn shares(turns: Share, cores: usize) -> Vec<Share> {
    let records = |runs: &[RangeInclusive<Address>]| {
        runs.iter().map(|run| run.end().seq.saturating_sub(run.start().seq) + 1).sum::<u64>()
    };
    let total: u64 = turns.iter().map(|(_, runs)| records(runs)).sum();
    let count = (total / SHARE_RECORDS_MIN).clamp(1, cores as u64);
    let (mut shares, mut passed) = (vec![Share::new(); count as usize], 0);
    for (position, runs) in turns {
        let middle = passed + records(&runs) / 2;
        passed += records(&runs);
        shares[(middle * count / (total + 1)) as usize].push((position, runs));
    }
    shares.retain(|share| !share.is_empty());
    shares
}

impl Index {
    async fn fold<P: Projection + Clone + Send>(
        &self,
        turns: Share,
        mut records: Records,
    ) -> Result<(Vec<P>, Vec<Damage>)> {
        let mut bodies = vec![P::default(); turns.len()];
        let mut by_track = BTreeMap::<usize, Runs>::new();
        for (body, (at, runs)) in turns.into_iter().enumerate() {
            let shown = &self.turns[at];
            if shown.supplements.is_empty() {
                let runs = runs.into_iter().map(|run| (run, body));
                by_track.entry(shown.turn.0).or_default().extend(runs);
            } else {
                bodies[body] = P::fold(&self.entries(shown, &runs, &mut records).await?);
            }
        }
        for (track, runs) in by_track {
            self.decode(track, runs, &mut records, |body, entry| bodies[body].apply(&entry))
                .await?;
        }
        Ok((bodies, records.lost))
    }

    pub(crate) fn head(&self, (track, turn): TurnPlace) -> &TurnHead {
        &self.tracks[track].2.heads[turn]
    }

    /// The events in these stretches of a turn's track, with the turn's supplements inserted.
    pub(crate) async fn entries(
        &self,
        shown: &Shown,
        runs: &[RangeInclusive<Address>],
        records: &mut Records,
    ) -> Result<Vec<Entry>> {
        let mut own = self.collect(shown.turn.0, runs, records).await?;
        for supplements in shown.supplements.chunk_by(|a, b| a.0 == b.0) {
            let (place, head) = (supplements[0].0, self.head(supplements[0].0));
            let copy = self.collect(place.0, &head.runs, records).await?;
            supplements
                .iter()
                .for_each(|(_, supplement)| supplement.graft(&head.id, &copy, &mut own));
        }
        Ok(own)
    }

    pub(super) async fn collect(
        &self,
        track: usize,
        runs: &[RangeInclusive<Address>],
        records: &mut Records,
    ) -> Result<Vec<Entry>> {
        let (runs, mut entries) = (runs.iter().map(|run| (run.clone(), 0)).collect(), Vec::new());
        self.decode(track, runs, records, |_, entry| entries.push(entry)).await?;
        Ok(entries)
    }

    /// Decodes as little of a track as gives every event in `runs`.
    async fn decode(
        &self,
        track: usize,
        mut runs: Runs,
        records: &mut Records,
        mut take: impl FnMut(usize, Entry) + Send,
    ) -> Result<()> {
        runs.sort_by_key(|(run, _)| *run.start());
        let mut apply = |entry: Entry| {
            let next = runs.get(runs.partition_point(|(run, _)| *run.end() < entry.address));
            if let Some((_, turn)) = next.filter(|(run, _)| run.contains(&entry.address)) {
                take(*turn, entry);
            }
        };
        let ((id, end, _), mut entries) = (&self.tracks[track], Vec::new());
        for (mut decoder, mut seqs) in self.passes(track, &runs) {
            let reaches_end = seqs.end == *end;
            while let Some(stretch) = records.next(&mut seqs).await? {
                for (seq, record) in stretch.iter().filter(|(_, record)| record.track == *id) {
                    decoder.decode(seq, record, &mut entries);
                    entries.drain(..).for_each(&mut apply);
                }
            }
            if reaches_end {
                decoder.finish(&mut entries);
                entries.drain(..).for_each(&mut apply);
            }
        }
        Ok(())
    }

    /// The stretches of records to decode, each with the decoder's state at its start.
    fn passes(
        &self,
        track: usize,
        runs: &Runs,
    ) -> impl Iterator<Item = (Decoder, Range<Seq>)> + Send {
        let (id, _, TrackTurns { spans, .. }) = &self.tracks[track];
        let mut passes: Vec<(Option<usize>, Range<Seq>)> = Vec::new();
        for (first, end) in runs.iter().map(|(run, _)| (run.start().seq, run.end().seq + 1)) {
            // A typed event needs nothing that came before it, and neither does a track's start.
            if *id == TrackId::TYPED || spans.is_empty() {
                passes.push((None, first..end));
                continue;
            }
            let holding = |seq: Seq| spans.partition_point(|span| span.first() <= seq);
            for span in holding(first).saturating_sub(1)..holding(end - 1) {
                let end = spans.get(span + 1).map_or(end, |next| next.first().min(end));
                passes.pop_if(|(last, _)| *last == Some(span));
                passes.push((Some(span), spans[span].first()..end));
            }
        }
        passes
            .into_iter()
            .map(|(span, seqs)| (span.map(|at| spans[at].decoder()).unwrap_or_default(), seqs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_turns_are_shared_out_in_order_and_short_ones_stay_together() {
        let cut = |records: Seq| {
            let at = |seq| Address { seq, index: 0 };
            let turn =
                |n: usize| (n, vec![at(n as Seq * records)..=at((n as Seq + 1) * records - 1)]);
            let positions = |share: Share| Vec::from_iter(share.into_iter().map(|(at, _)| at));
            Vec::from_iter(shares((0..6).map(turn).collect(), 3).into_iter().map(positions))
        };
        assert_eq!(cut(10), [[0, 1, 2, 3, 4, 5]]);
        assert_eq!(cut(400), [[0, 1, 2], [3, 4, 5]]);
        assert_eq!(cut(9000), [[0, 1], [2, 3], [4, 5]]);
    }
}
