//! Checks a log's records against its hashes. Pure: it trusts nothing about the store.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use turnseal_core::{Amendment, Fate, LogId, Record, RecordKind, Seq};

use crate::amend::extend;
use crate::merkle::Frontier;
use crate::{Chunk, Damage, Hash, Head, Nature, Provenance, Warrant};

pub(crate) const UNACCOUNTED: &str = "their payloads are gone, and no amendment accounts for that";

/// Recomputes one log's tree from its chunks, given in order.
///
/// It compares the tree with the one that each chunk starts from and ends at, and with every head
/// that was recorded elsewhere. After a fault it goes on from the next chunk's own frontier. Every
/// payload that is masked, erased or lost must be named by an amendment.
#[derive(Debug)]
pub struct Audit {
    log: LogId,
    frontier: Frontier,
    /// Heads not yet reached, largest first.
    heads: Vec<Head>,
    /// The size up to which the tree was last seen to match.
    matched: Seq,
    damage: Vec<Damage>,
    /// What no amendment has named yet.
    stand_ins: BTreeMap<Seq, Hash>,
    erased: Vec<Range<Seq>>,
    /// With the root before each, which ties the earlier records to the amendment.
    gaps: Vec<(Range<Seq>, Hash)>,
    provenance: Option<Box<Provenance>>,
}

/// What an [`Audit`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Audited {
    /// The head that the records give.
    pub head: Head,
    /// What was wrong.
    pub damage: Vec<Damage>,
    /// For a log from another store, the proof that came with its last records.
    pub provenance: Option<Provenance>,
}

impl Audit {
    /// An audit of `log`, which must pass through each of `heads`.
    pub fn new(log: LogId, mut heads: Vec<Head>) -> Self {
        heads.retain(|head| head.size > 0);
        heads.sort_by_key(|head| std::cmp::Reverse(head.size));
        Self {
            log,
            frontier: Frontier::default(),
            heads,
            matched: 0,
            damage: Vec::new(),
            stand_ins: BTreeMap::new(),
            erased: Vec::new(),
            gaps: Vec::new(),
            provenance: None,
        }
    }

    /// Hashes the next chunk. One that could not be read is left out, and is the caller's to report.
    pub fn check(&mut self, chunk: &Chunk) {
        let (seqs, start) = (chunk.seqs(), &chunk.opening.start);
        if *chunk.log() != self.log {
            self.fail(seqs.clone(), "a chunk belongs to another log");
        } else if seqs.start <= self.frontier.size() && *start != self.frontier {
            self.fail(seqs.clone(), "a chunk does not continue the records before it");
        }
        self.frontier = start.clone();
        self.heads.retain(|head| head.size > seqs.start);
        for leaf in chunk.leaves() {
            self.frontier.push(leaf);
            self.pass_heads();
        }
        if let Some(end) = chunk.end.as_ref().filter(|end| **end != self.frontier) {
            match chunk.is_gap() {
                true => self.gaps.push((seqs.clone(), start.head().root)),
                false => self.fail(seqs.clone(), "they do not hash to their chunk's frontier"),
            }
            self.frontier = end.clone();
            self.heads.retain(|head| head.size >= seqs.end);
            self.pass_heads();
        }
        for (seq, record, hash) in chunk.stand_ins() {
            if record.kind == RecordKind::AMENDMENT || !record.is_masked {
                self.fail(seq..seq + 1, "it has been replaced as no redaction would");
            } else if record.is_erased() {
                extend(&mut self.erased, seq);
            } else {
                self.stand_ins.insert(seq, hash);
            }
        }
        for amendment in chunk.records.iter().filter_map(Amendment::of) {
            self.accept(&amendment);
        }
        let head = self.frontier.head();
        self.provenance = chunk.provenance.clone().filter(|proof| proof.proves(&self.log, head));
        // A changed record fails its proof too, and has been reported.
        if chunk.provenance.is_some() && self.provenance.is_none() && self.damage.is_empty() {
            self.fail(0..seqs.end, "the proof that came with them does not hold");
        }
    }

    /// Takes in an amendment that lies in the log's [companion](crate::companion), after all chunks.
    pub fn accept(&mut self, amendment: &Amendment) {
        let Amendment { fate, records, hashes, .. } = amendment;
        match fate {
            Fate::Redacted => {
                for (seq, named) in records.iter().cloned().flatten().zip(hashes) {
                    if self.stand_ins.get(&seq).is_some_and(|hash| hash.to_string() == *named) {
                        self.stand_ins.remove(&seq);
                    }
                }
            }
            Fate::Forgotten => {
                let named = records.first().cloned().unwrap_or_default();
                self.erased.retain(|run| run.start < named.start || run.end > named.end);
            }
            Fate::Lost => {
                let named: HashSet<_> = records.iter().zip(hashes).collect();
                self.gaps.retain(|(gap, before)| !named.contains(&(gap, &before.to_string())));
            }
            _ => {}
        }
    }

    /// The amendments that would account for all that none does yet.
    pub(crate) fn owed(&self, warrant: &Warrant) -> Vec<Record> {
        let (gaps, before): (Vec<_>, _) =
            self.gaps.iter().map(|(gap, root)| (gap.clone(), root.to_string())).unzip();
        let erased = self.erased.last().map(|last| 0..last.end).into_iter().collect();
        let hashes = self.stand_ins.values().map(Hash::to_string).collect();
        let all = [
            (Fate::Redacted, self.replaced(), hashes),
            (Fate::Forgotten, erased, Vec::new()),
            (Fate::Lost, gaps, before),
        ];
        let owed = all.into_iter().filter(|(_, records, _)| !records.is_empty());
        let amendment = |(fate, records, hashes)| match warrant.amendment(fate, records, hashes) {
            lost if fate == Fate::Lost => lost,
            // Whoever repairs did not destroy them.
            other => Amendment {
                by: "someone unknown".into(),
                reason: Some("a repair found them so".into()),
                is_reconstructed: true,
                ..other
            },
        };
        owed.map(|owed| warrant.record(amendment(owed))).collect()
    }

    fn replaced(&self) -> Vec<Range<Seq>> {
        let mut replaced = Vec::new();
        self.stand_ins.keys().for_each(|seq| extend(&mut replaced, *seq));
        replaced
    }

    /// The verdict on a log that has `size` records.
    pub fn finish(mut self, size: u64) -> Audited {
        if let Some(head) = self.heads.first().copied().filter(|head| head.size > size) {
            self.damage.push(Damage::missing(&self.log, size..head.size));
        }
        let replaced = self.replaced();
        let gaps = self.gaps.into_iter().map(|(gap, _)| gap);
        for records in replaced.into_iter().chain(self.erased).chain(gaps) {
            self.damage.push(Damage::of(&self.log, records, Nature::Rewrite, UNACCOUNTED));
        }
        Audited {
            head: self.frontier.head(),
            damage: self.damage,
            provenance: self.provenance.map(|provenance| *provenance),
        }
    }

    fn pass_heads(&mut self) {
        while let Some(head) = self.heads.pop_if(|head| head.size == self.frontier.size()) {
            if head != self.frontier.head() {
                let first = self.matched.min(head.size - 1);
                self.fail(first..head.size, "they do not hash to the root in the ledger");
            }
            self.matched = head.size;
        }
    }

    fn fail(&mut self, records: Range<Seq>, cause: &str) {
        // One changed record fails every later root; the first says it all.
        if self.damage.last().is_none_or(|last| last.cause != cause) {
            self.damage.push(Damage::of(&self.log, records, Nature::Rewrite, cause));
        }
    }
}

#[cfg(test)]
mod tests {
    use turnseal_core::{Event, Origin, Record, Timestamp};

    use super::*;

    fn log() -> LogId {
        LogId { origin: Origin([1; 16]), name: "s".into() }
    }

    /// Recomputes every stored hash, as a forger would.
    fn rehash(chunks: &mut [Chunk]) -> Head {
        let mut frontier = Frontier::default();
        for chunk in chunks {
            (chunk.opening.start, chunk.end) = (frontier, None);
            frontier = chunk.frontier();
            chunk.end = Some(frontier.clone());
        }
        frontier.head()
    }

    fn three_chunks() -> (Vec<Chunk>, Head) {
        let record = |n: u8| Record::event(Timestamp::default(), &Event::text(n.to_string()));
        let chunk = |n: u8| Chunk {
            records: (n * 3..n * 3 + 3).map(record).collect(),
            ..Chunk::open(log(), Frontier::default()).unwrap()
        };
        let mut chunks: Vec<Chunk> = (0..3).map(chunk).collect();
        let head = rehash(&mut chunks);
        (chunks, head)
    }

    fn audit(chunks: &[Chunk], heads: &[Head]) -> Vec<Damage> {
        let mut audit = Audit::new(log(), heads.to_vec());
        chunks.iter().for_each(|chunk| audit.check(chunk));
        audit.finish(chunks.last().map_or(0, |chunk| chunk.seqs().end)).damage
    }

    #[test]
    fn an_untouched_log_passes() {
        let (chunks, head) = three_chunks();
        assert_eq!(audit(&chunks, &[head]), []);
    }

    #[test]
    fn an_edit_to_any_field_of_any_record_is_pinned_to_its_chunk() {
        let edits: [fn(&mut Record); 7] = [
            |record| record.is_masked = true,
            |record| record.payload = "{}".into(),
            |record| record.at = Timestamp::from_millis(1),
            |record| record.kind.0 += 1,
            |record| record.format.0 += 1,
            |record| record.strand.source += 1,
            |record| record.strand.generation += 1,
        ];
        for (seq, edit) in (0..9).flat_map(|seq| edits.map(|edit| (seq, edit))) {
            let (mut chunks, _) = three_chunks();
            edit(&mut chunks[seq / 3].records[seq % 3]);
            let found: Vec<_> = audit(&chunks, &[]).into_iter().map(|d| d.records).collect();
            assert_eq!(found, [Some(chunks[seq / 3].seqs())]);
        }
    }

    #[test]
    fn a_rehashed_forgery_fails_against_a_recorded_head() {
        let forgeries: [fn(&mut Vec<Chunk>); 4] = [
            |chunks| chunks[0].records[1].payload = "{}".into(),
            |chunks| chunks[1].records.swap(0, 1),
            |chunks| drop(chunks[1].records.remove(0)),
            |chunks| drop(chunks.pop()),
        ];
        for forge in forgeries {
            let (mut chunks, head) = three_chunks();
            forge(&mut chunks);
            rehash(&mut chunks);
            assert_eq!(audit(&chunks, &[]), []);
            assert_eq!(audit(&chunks, &[head]).len(), 1);
        }
    }

    #[test]
    fn the_chunks_after_a_lost_one_still_prove() {
        let (mut chunks, head) = three_chunks();
        chunks.remove(1);
        assert_eq!(audit(&chunks, &[head]), []);
    }

    /// The chunks, and one more that holds `amendment`.
    fn amended(mut chunks: Vec<Chunk>, fate: Fate, seqs: Range<Seq>, hash: Hash) -> Vec<Chunk> {
        let (records, hashes) = (vec![seqs], vec![hash.to_string()]);
        let amendment = Amendment {
            fate,
            by: "me".into(),
            reason: None,
            is_reconstructed: false,
            records,
            hashes,
        };
        let records = vec![Record::event(Timestamp::default(), &Event::Amended(amendment))];
        let start = chunks[2].end.clone().unwrap();
        chunks.push(Chunk { records, ..Chunk::open(log(), start).unwrap() });
        chunks
    }

    #[test]
    fn a_stand_in_passes_only_as_its_amendment_names_it() {
        let (mut chunks, head) = three_chunks();
        let hash = chunks[1].replace(4, "masked".into()).unwrap();
        assert_eq!(audit(&chunks, &[head])[0].records, Some(4..5));
        let mut chunks = amended(chunks, Fate::Redacted, 4..5, hash);
        assert_eq!(audit(&chunks, &[head]), []);
        for payload in ["forged", ""] {
            chunks[1].records[1].payload = payload.into();
            assert_eq!(audit(&chunks, &[head])[0].records, Some(4..5));
        }
    }

    #[test]
    fn a_gap_hides_no_change_to_the_records_before_it() {
        let (mut chunks, head) = three_chunks();
        let (start, end) = (chunks[1].opening.start.clone(), chunks[1].frontier());
        chunks[1] = Chunk::gap(log(), start.clone(), end);
        assert_eq!(audit(&chunks, &[head])[0].records, Some(3..6));
        let mut chunks = amended(chunks, Fate::Lost, 3..6, start.head().root);
        assert_eq!(audit(&chunks, &[head]), []);

        chunks[0].records[0].payload = "{}".into();
        rehash(&mut chunks[..1]);
        chunks[1].opening.start = chunks[0].frontier();
        assert_eq!(audit(&chunks, &[head]).len(), 1);
    }
}
