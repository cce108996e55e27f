//! Checks a log's records against its hashes, without I/O and without trusting the store.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use rangemap::RangeSet;
use turnseal_core::{Amendment, Fate, LogId, Record, RecordKind, Seq};

use crate::amend::extend;
use crate::merkle::Frontier;
use crate::{AmendmentLog, Chunk, Damage, Hash, Head, Nature, Provenance, SignOff, amendment_id};

pub(crate) const UNACCOUNTED: &str = "their payloads are gone, and no amendment accounts for that";

/// Recomputes one log's Merkle tree from its chunks, given in order.
///
/// It compares the tree with each chunk's stored start and end, and with every head recorded
/// elsewhere. After a fault it resumes from the next chunk's start. An amendment must account for
/// every masked, erased or lost payload; the caller decides whether to trust its signer.
#[derive(Debug)]
pub struct LogCheck {
    log: LogId,
    frontier: Frontier,
    /// Heads not yet reached, largest first.
    heads: Vec<Head>,
    /// The size up to which the tree was last seen to match.
    matched: Seq,
    damage: Vec<Damage>,
    /// The hashes of masked payloads that no amendment has named yet.
    stand_ins: BTreeMap<Seq, Hash>,
    erased: RangeSet<Seq>,
    /// Lost ranges, each with the root before it, which its amendment must repeat.
    gaps: Vec<(Range<Seq>, Hash)>,
    provenance: Option<Box<Provenance>>,
    amendment_log: AmendmentLog,
    masked_in_transit: u64,
}

/// What a [`LogCheck`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct CheckedLog {
    /// The head that the records give.
    pub head: Head,
    /// What was wrong.
    pub damage: Vec<Damage>,
    /// For a log from another store, the proof that came with its last records.
    pub provenance: Option<Provenance>,
    /// How many records arrived masked. Only their sender's signature says that they differ from the
    /// originals in nothing but their masks.
    pub masked_in_transit: u64,
}

impl LogCheck {
    /// A check of `log`, whose tree must pass through each of `heads`.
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
            erased: RangeSet::new(),
            gaps: Vec::new(),
            provenance: None,
            amendment_log: AmendmentLog::default(),
            masked_in_transit: 0,
        }
    }

    /// Adds the amendment log of a log from another store. Call it before the first chunk.
    pub fn with_amendment_log(self, amendment_log: AmendmentLog) -> Self {
        Self { amendment_log, ..self }
    }

    /// Hashes the next chunk. The caller skips and reports a chunk that it cannot read.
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
                self.erased.insert(seq..seq + 1);
            } else {
                self.stand_ins.insert(seq, hash);
            }
        }
        for record in &chunk.records {
            self.accept(record, &[Fate::Redacted, Fate::Forgotten, Fate::Lost]);
        }
        let head = self.frontier.head();
        self.provenance = chunk.provenance.clone().filter(|proof| proof.proves(&self.log, head));
        // A changed record fails its proof too, and has been reported.
        if chunk.provenance.is_some() && self.provenance.is_none() && self.damage.is_empty() {
            self.fail(0..seqs.end, "the proof that came with them does not hold");
        }
    }

    /// If `record` is an amendment with one of these fates, counts its records as accounted for.
    fn accept(&mut self, record: &Record, fates: &[Fate]) {
        let Some(Amendment { fate, records, hashes, .. }) =
            Amendment::of(record).filter(|amendment| fates.contains(&amendment.fate))
        else {
            return;
        };
        let in_effect = self.amendment_log.in_effect(&amendment_id(record), &records);
        match fate {
            Fate::Redacted | Fate::MaskedInTransit => {
                for (seq, named) in records.into_iter().flatten().zip(hashes) {
                    let is_named = |hash: &Hash| hash.to_string() == named;
                    if in_effect.contains(&seq) && self.stand_ins.get(&seq).is_some_and(is_named) {
                        self.stand_ins.remove(&seq);
                        self.masked_in_transit += u64::from(fate == Fate::MaskedInTransit);
                    }
                }
            }
            Fate::Forgotten => in_effect.into_iter().for_each(|run| self.erased.remove(run)),
            Fate::Lost => {
                let named: HashSet<_> = records.iter().zip(&hashes).collect();
                self.gaps.retain(|(gap, before)| !named.contains(&(gap, &before.to_string())));
            }
            _ => {}
        }
    }

    /// An amendment log can account for erasures, but only the log's origin can declare a loss.
    fn accept_amendment_log(&mut self) {
        for (_, record) in std::mem::take(&mut self.amendment_log.amendments) {
            self.accept(&record, &[Fate::Redacted, Fate::Forgotten, Fate::MaskedInTransit]);
        }
    }

    /// Makes amendments for the changes that none accounts for. Call it after the last chunk.
    pub(crate) fn owed(mut self, sign_off: &SignOff) -> Vec<Record> {
        self.accept_amendment_log();
        let (gaps, before): (Vec<_>, _) =
            self.gaps.iter().map(|(gap, root)| (gap.clone(), root.to_string())).unzip();
        let erased = self.erased.iter().cloned().collect();
        let hashes = self.stand_ins.values().map(Hash::to_string).collect();
        let all = [
            (Fate::Redacted, self.replaced(), hashes),
            (Fate::Forgotten, erased, Vec::new()),
            (Fate::Lost, gaps, before),
        ];
        let owed = all.into_iter().filter(|(_, records, _)| !records.is_empty());
        let amendment = |(fate, records, hashes)| match sign_off.amendment(fate, records, hashes) {
            lost if fate == Fate::Lost => lost,
            // The person who runs the repair did not destroy these records.
            other => Amendment {
                by: "someone unknown".into(),
                reason: Some("a repair found them so".into()),
                is_reconstructed: true,
                ..other
            },
        };
        owed.map(|owed| sign_off.record(&self.log, amendment(owed))).collect()
    }

    /// Whether a record so far does not hash as it should.
    pub(crate) fn has_failed(&self) -> bool {
        !self.damage.is_empty()
    }

    fn replaced(&self) -> Vec<Range<Seq>> {
        let mut replaced = Vec::new();
        self.stand_ins.keys().for_each(|seq| extend(&mut replaced, *seq));
        replaced
    }

    /// The verdict on a log that has `size` records.
    pub fn finish(mut self, size: u64) -> CheckedLog {
        self.accept_amendment_log();
        if let Some(head) = self.heads.first().copied().filter(|head| head.size > size) {
            self.damage.push(Damage::missing(&self.log, size..head.size));
        }
        let replaced = self.replaced();
        let gaps = self.gaps.into_iter().map(|(gap, _)| gap);
        for records in replaced.into_iter().chain(self.erased).chain(gaps) {
            self.damage.push(Damage::of(&self.log, records, Nature::Rewrite, UNACCOUNTED));
        }
        CheckedLog {
            head: self.frontier.head(),
            damage: self.damage,
            provenance: self.provenance.map(|provenance| *provenance),
            masked_in_transit: self.masked_in_transit,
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
        // One changed record breaks every later root, so only the first is reported.
        if self.damage.last().is_none_or(|last| last.cause != cause) {
            self.damage.push(Damage::of(&self.log, records, Nature::Rewrite, cause));
        }
    }
}

#[cfg(test)]
mod tests;
