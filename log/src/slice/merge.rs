//! Merges a whole copy of a log into a store that already has part of it.
//!
//! The store loses nothing. Where the sender has erased more, the store keeps its records and notes
//! that in the amendment log. Where the store has erased more, that stays erased. Only a record
//! that arrived masked is ever replaced, by one that shows more.

use std::collections::BTreeMap;

use bytes::Bytes;
use turnseal_core::{Amendment, Fate, Record, Seq};

use super::Receipt;
use super::admit::{Change, Checked, detached, unseed_start};
use crate::amend::extend;
use crate::check::UNACCOUNTED;
use crate::chunk::LeafInput;
use crate::sealed::{Sealed, join, pieces};
use crate::{AmendmentLog, Error, Kept, LogCheck, Patch, Result, amendment_id, record_set};

/// Selected records of one copy of a log, each with what is needed to hash it.
pub(super) type Picked = BTreeMap<Seq, (Record, LeafInput)>;

/// The records of `frames` that `is_wanted` takes.
pub(super) fn pick(
    frames: &[Sealed],
    is_wanted: impl Fn(Seq, &LeafInput) -> bool,
) -> Result<Picked> {
    let mut picked = Picked::new();
    for frame in frames {
        let chunk = frame.open()?;
        for (seq, record) in chunk.records_from(0) {
            let leaf_input = chunk.leaf_input(seq);
            if is_wanted(seq, &leaf_input) {
                picked.insert(seq, (detached(record), leaf_input));
            }
        }
    }
    Ok(picked)
}

/// The amendments of a slice that a store has not seen.
pub(super) struct News {
    in_log: Vec<Record>,
    pub(super) carried: Vec<Record>,
}

impl News {
    pub(super) fn all(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.in_log.iter().chain(&self.carried)
    }
}

impl Checked {
    /// The amendments that are new to a store which has `size` records of the log.
    pub(super) fn new_amendments(&self, size: Seq, amendment_log: &[Record]) -> News {
        let is_new =
            |carried: &&Record| amendment_log.iter().all(|own| own.payload != carried.payload);
        News {
            in_log: self.in_log.range(size..).map(|(_, record)| record.clone()).collect(),
            carried: self.slice.amendments.iter().filter(is_new).cloned().collect(),
        }
    }

    /// The records to add to the amendment log for `news`, and whether any requests an erasure.
    ///
    /// `is_held` tells which records the store has. `ours` is the store's version of those that the
    /// slice has masked.
    pub(super) fn amendment_log_records(
        &self,
        news: News,
        ours: &Picked,
        is_held: impl Fn(Seq) -> bool,
    ) -> (Vec<Record>, bool) {
        let mut all_kept = Vec::new();
        // A masked record does not show which redaction made which mask, so each requests them all.
        for record in news.all().rev() {
            let Some(amendment) = Amendment::of(record) else { continue };
            let mut kept = Kept::of(record, &amendment);
            let named = record_set(&amendment.records).into_iter();
            for seq in named.flat_map(|run| run.start..run.end.min(self.size())) {
                let theirs = self.stand_ins.get(&seq);
                let has_effect = match amendment.fate {
                    Fate::MaskedOnImport => break,
                    _ if is_held(seq) => false,
                    Fate::Lost => continue,
                    Fate::Forgotten => {
                        theirs.is_some_and(Bytes::is_empty) || self.in_log.contains_key(&seq)
                    }
                    _ => theirs.is_some(),
                };
                if has_effect {
                    continue;
                }
                extend(&mut kept.records, seq);
                let Some(((ours, _), theirs)) = ours.get(&seq).zip(theirs) else { continue };
                match amendment.fate {
                    Fate::Forgotten => kept.is_request |= theirs.is_empty() && !ours.is_erased(),
                    Fate::Redacted if !theirs.is_empty() => {
                        let patch = Patch::between(&ours.payload, theirs);
                        kept.patches.extend(patch.map(|patch| (seq, patch)));
                    }
                    _ => {}
                }
            }
            kept.is_request |= !kept.patches.is_empty();
            all_kept.extend((!kept.records.is_empty()).then_some(kept));
        }

        // Drop an amendment for masks in transit if the store takes none of its masked records.
        let mut records = news.carried;
        records.retain(|record| {
            let masks = Amendment::of(record).filter(|one| one.fate == Fate::MaskedInTransit);
            let is_unused = |kept: &Kept| {
                masks.as_ref().is_some_and(|masks| masks.records == kept.records)
                    && kept.amendment == amendment_id(record)
            };
            all_kept.iter().position(is_unused).map(|at| all_kept.remove(at)).is_none()
        });
        records.extend(all_kept.iter().rev().map(Kept::record));
        (records, all_kept.iter().any(|kept| kept.is_request))
    }

    /// The slice's records that are to replace masked ones of `ours`.
    fn originals(&self, ours: &Picked, amendment_log: &AmendmentLog) -> Result<Picked> {
        let mut awaited = amendment_log.awaited();
        let masked_again = self.slice.amendments.iter().collect::<AmendmentLog>().awaited();
        let stand_ins = self.stand_ins.keys().filter(|seq| masked_again.contains(seq));
        stand_ins.for_each(|seq| awaited.remove(*seq..seq + 1));
        if awaited.is_empty() {
            return Ok(Picked::new());
        }
        let mut theirs = pick(&self.slice.frames, |seq, _| awaited.contains(&seq))?;
        theirs.retain(|seq, (record, leaf_input)| {
            let hides_no_more =
                |(ours, _): &(Record, _)| Patch::between(&ours.payload, &record.payload).is_none();
            !leaf_input.is_replaced() || ours.get(seq).is_some_and(hides_no_more)
        });
        Ok(theirs)
    }

    /// Merges this whole copy into the frames `held`. Returns `None` if there is nothing to write.
    /// One of the store's own logs is only compared.
    pub(crate) fn merge(
        &self,
        held: &[Sealed],
        amendment_log: &[Record],
        is_own: bool,
    ) -> Result<Option<Change>> {
        let (log, size) = (self.log(), held.last().map_or(0, |last| last.seqs().end));
        let differing = held.iter().filter(|f| self.stand_ins.range(f.seqs()).next().is_some());
        let differing = Vec::from_iter(differing.cloned());
        let ours = pick(&differing, |seq, _| self.stand_ins.contains_key(&seq))?;
        let news = self.new_amendments(size, amendment_log);
        let (before, has_request) = self.amendment_log_records(news, &ours, |seq| seq < size);
        let mut amendment_log: AmendmentLog = amendment_log.iter().chain(&before).collect();
        let originals = self.originals(&ours, &amendment_log)?;
        let after = replaced_masks(&amendment_log, &originals);
        after.iter().for_each(|record| amendment_log.take(amendment_log.size, record));

        let log_check = LogCheck::new(log.clone(), vec![self.slice.provenance.inclusion().head()]);
        let (mut log_check, mut frames) =
            (log_check.with_amendment_log(amendment_log), Vec::<Sealed>::new());
        for pieces in pieces(held) {
            let (mut chunk, keys) = join(pieces)?;
            let seqs = if chunk.is_gap() { 0..0 } else { chunk.seqs() };
            if originals.range(seqs.clone()).next().is_none() {
                frames.extend_from_slice(pieces);
            } else {
                for (seq, (record, leaf_input)) in originals.range(seqs) {
                    chunk.overlay(*seq, record.clone(), leaf_input.clone());
                }
                frames.push(chunk.seal_after(keys, &frames)?);
            }
            log_check.check(&chunk);
        }

        let mut rest = self.slice.frames.clone();
        rest.retain(|frame| frame.seqs().end > size);
        if let Some(first) = rest.first_mut() {
            *first = first.edited(|chunk| chunk.skip_to(size))?;
        }
        if frames.last().is_some_and(|last| last.meta.opening.seed.is_none()) {
            unseed_start(&mut rest)?;
        }
        rest.iter().try_for_each(|frame| frame.open().map(|chunk| log_check.check(&chunk)))?;
        frames.extend(rest);

        let damage = log_check.finish(size.max(self.size())).damage;
        if damage.iter().any(|damage| damage.cause != UNACCOUNTED) {
            return Err(Error::Forked(log.clone()));
        }
        let (grown, has_replaced) = (self.size().saturating_sub(size), !originals.is_empty());
        if is_own && grown > 0 {
            return Err(self.not_ours());
        } else if is_own || (grown == 0 && !has_replaced && before.is_empty()) {
            return Ok(None);
        }
        let receipt = if has_request { Receipt::Kept(grown) } else { Receipt::Taken(grown) };
        match damage.into_iter().next() {
            Some(damage) => Err(damage.into()),
            None => Ok(Some(Change { frames, before, after, has_replaced, receipt })),
        }
    }
}

/// The records that say which masks in transit `originals` have replaced.
fn replaced_masks(amendment_log: &AmendmentLog, originals: &Picked) -> Vec<Record> {
    let replaced = |(_, record): &(Seq, Record)| {
        let masks = Amendment::of(record).filter(|one| one.fate == Fate::MaskedInTransit)?;
        let mut kept = Kept::of(record, &masks);
        let in_effect = amendment_log.in_effect(&kept.amendment, &masks.records);
        let seqs = originals.keys().filter(|seq| in_effect.contains(seq));
        seqs.for_each(|seq| extend(&mut kept.records, *seq));
        (!kept.records.is_empty()).then(|| kept.record())
    };
    amendment_log.amendments.iter().filter_map(replaced).collect()
}
