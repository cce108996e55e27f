//! Turns, read from only those records that the index points to.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use turnseal_core::{Address, Entry, Seq, StrandId};
use turnseal_formats::Decoder;
use turnseal_log::Damage;
use turnseal_projections::{Cursor, Projection, Turn, TurnBody};

use super::Session;
use crate::Result;
use crate::records::Records;

/// Consecutive turns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Page {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The cursor of the page before, if it was read by [`Session::page`] and there is one.
    pub next: Option<Cursor>,
    /// Records of these turns that could not be read.
    pub lost: Vec<Damage>,
}

/// Stretches of one strand, each with the turn whose events it holds, sorted by address.
type Runs = Vec<(RangeInclusive<Address>, usize)>;

impl Session {
    /// The last `limit` turns before `cursor`, or of all. The limit is held within 1 to 500.
    pub async fn page(&self, cursor: Option<Cursor>, limit: usize) -> Result<Page> {
        let selection = self.order.page(cursor, limit)?;
        Ok(Page { next: selection.next, ..self.read(&selection.turns).await? })
    }

    /// The turns at these places in [`Session::outline`].
    pub async fn turns(&self, places: Range<usize>) -> Result<Page> {
        let all = self.order.all();
        self.read(all.get(places.start..places.end.min(all.len())).unwrap_or(&[])).await
    }

    async fn read(&self, positions: &[usize]) -> Result<Page> {
        let mut by_strand = BTreeMap::<usize, Runs>::new();
        for (body, position) in positions.iter().enumerate() {
            let runs = self.head(*position).runs.iter().map(|run| (run.clone(), body));
            by_strand.entry(self.turns[*position].0).or_default().extend(runs);
        }
        let mut bodies = vec![TurnBody::default(); positions.len()];
        let mut records = self.records();
        for (strand, mut runs) in by_strand {
            runs.sort_by_key(|(run, _)| *run.start());
            self.decode(strand, &runs, &mut records, |entry| {
                let next = runs.get(runs.partition_point(|(run, _)| *run.end() < entry.address));
                if let Some((_, body)) = next.filter(|(run, _)| run.contains(&entry.address)) {
                    bodies[*body].apply(&entry);
                }
            })
            .await?;
        }
        let turns =
            bodies.into_iter().zip(positions).map(|(body, at)| body.into_turn(self.head(*at)));
        Ok(Page { turns: turns.collect(), next: None, lost: records.lost })
    }

    /// Decodes as little of a strand as gives every event in `runs`.
    async fn decode(
        &self,
        strand: usize,
        runs: &Runs,
        records: &mut Records,
        mut apply: impl FnMut(Entry) + Send,
    ) -> Result<()> {
        let extent = &self.overview.strands[strand].extent;
        let mut entries = Vec::new();
        for (mut decoder, mut seqs) in self.passes(strand, runs) {
            let reaches_end = seqs.end == extent.seqs().end;
            while let Some(stretch) = records.next(&mut seqs).await? {
                for (seq, record) in stretch.iter().filter(|(_, record)| record.strand == extent.id)
                {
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

    /// The stretches of records to decode, each with the decoder as it was there.
    fn passes(
        &self,
        strand: usize,
        runs: &Runs,
    ) -> impl Iterator<Item = (Decoder, Range<Seq>)> + Send {
        let spans = &self.index[strand].spans;
        let mut passes: Vec<(Option<usize>, Range<Seq>)> = Vec::new();
        for (first, end) in runs.iter().map(|(run, _)| (run.start().seq, run.end().seq + 1)) {
            // A typed event needs nothing that came before it.
            if self.overview.strands[strand].extent.id == StrandId::TYPED {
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
