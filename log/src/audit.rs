//! Checks a log's records against its hashes. Pure: it trusts nothing about the store.

use turnseal_core::{LogId, Seq};

use crate::merkle::Frontier;
use crate::{Chunk, Damage, Head};

/// Recomputes one log's tree from its chunks, given in order.
///
/// It compares the tree with the one that each chunk starts from and ends at, and with every head
/// that was recorded elsewhere. After a fault it goes on from the next chunk's own frontier.
#[derive(Debug)]
pub struct Audit {
    log: LogId,
    frontier: Frontier,
    /// Heads not yet reached, largest first.
    heads: Vec<Head>,
    /// The size up to which the tree was last seen to match.
    matched: Seq,
    damage: Vec<Damage>,
}

impl Audit {
    /// An audit of `log`, which must pass through each of `heads`.
    pub fn new(log: LogId, mut heads: Vec<Head>) -> Self {
        heads.retain(|head| head.size > 0);
        heads.sort_by_key(|head| std::cmp::Reverse(head.size));
        Self { log, frontier: Frontier::default(), heads, matched: 0, damage: Vec::new() }
    }

    /// Hashes the next chunk. One that could not be read is left out, and is the caller's to report.
    pub fn check(&mut self, chunk: &Chunk) {
        let (seqs, start) = (chunk.seqs(), &chunk.opening.start);
        if chunk.opening.log != self.log {
            self.fail(seqs.start, seqs.end, "a chunk belongs to another log");
        } else if seqs.start <= self.frontier.size() && *start != self.frontier {
            self.fail(seqs.start, seqs.end, "a chunk does not continue the records before it");
        }
        self.frontier = start.clone();
        self.heads.retain(|head| head.size > seqs.start);
        for leaf in chunk.leaves() {
            self.frontier.push(leaf);
            while let Some(head) = self.heads.pop_if(|head| head.size == self.frontier.size()) {
                if head != self.frontier.head() {
                    self.fail(
                        self.matched.min(head.size - 1),
                        head.size,
                        "they do not hash to the root on record",
                    );
                }
                self.matched = head.size;
            }
        }
        if let Some(end) = chunk.end.as_ref().filter(|end| **end != self.frontier) {
            self.fail(seqs.start, seqs.end, "they do not hash to their chunk's frontier");
            self.frontier = end.clone();
        }
    }

    /// The head that the records give, and what was wrong, for a log that has `size` records.
    pub fn finish(mut self, size: u64) -> (Head, Vec<Damage>) {
        if let Some(head) = self.heads.first().copied().filter(|head| head.size > size) {
            self.damage.push(Damage::missing(&self.log, size..head.size));
        }
        (self.frontier.head(), self.damage)
    }

    fn fail(&mut self, from: Seq, to: Seq, cause: &str) {
        // One changed record fails every later root; the first says it all.
        if self.damage.last().is_none_or(|last| last.cause != cause) {
            self.damage.push(Damage::of(&self.log, from..to, cause));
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
            chunk.opening.start = frontier;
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
        audit.finish(chunks.last().map_or(0, |chunk| chunk.seqs().end)).1
    }

    #[test]
    fn an_untouched_log_passes() {
        let (chunks, head) = three_chunks();
        assert_eq!(audit(&chunks, &[head]), []);
    }

    #[test]
    fn an_edit_to_any_field_of_any_record_is_pinned_to_its_chunk() {
        let edits: [fn(&mut Record); 6] = [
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
}
