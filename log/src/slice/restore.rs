//! Replaces a damaged log with a whole copy from another store.
//!
//! Every record that can still be read stays as the store has it. Records that the store had erased
//! in a lost frame are erased again.

use bytes::Bytes;
use rangemap::RangeMap;
use turnseal_core::{Amendment, Fate, MASK_LABEL, Record, Seq};

use super::Receipt;
use super::admit::{Change, Checked};
use super::merge::pick;
use crate::sealed::{Sealed, join, pieces};
use crate::{
    AmendmentLog, Chunk, Error, Head, LogCheck, Result, SignOff, amendment_id, record_set,
};

/// The last erasure that the store had of a record.
#[derive(Clone, PartialEq, Eq)]
enum Erasure {
    Forgotten,
    /// Any masked text is accepted, as the log's origin made the redaction and sent this copy.
    RedactedByOrigin,
    /// Only masked text with one of these hashes is accepted.
    Redacted(std::sync::Arc<[String]>),
}

impl Checked {
    /// Replaces a damaged log of `size` records, of which the frames `readable` survive, with this
    /// copy. The copy must pass through `confirmed`, the log's head in the store's ledger.
    pub(crate) fn restore(
        &self,
        (size, confirmed): (u64, Option<Head>),
        readable: &[Sealed],
        amendment_log: &[Record],
        is_own: bool,
    ) -> Result<Change> {
        if is_own && (size != self.size() || confirmed.is_none_or(|head| head.size != size)) {
            return Err(self.not_ours());
        } else if size > self.size() {
            let cause = "it is damaged here, and this copy holds only the start of it";
            return Err(Error::Invalid(format!("{}: {cause}", self.log().name)));
        }
        let copy = self.slice.clone().check(confirmed.into_iter().collect())?;
        let has_records = |frame: &&Sealed| frame.open().is_ok_and(|chunk| !chunk.is_gap());
        let readable = Vec::from_iter(readable.iter().filter(has_records).cloned());
        let held = record_set(&Vec::from_iter(readable.iter().map(Sealed::seqs)));
        let ours = pick(&readable, |seq, leaf_input| {
            leaf_input.is_replaced() || copy.stand_ins.contains_key(&seq)
        })?;
        let erasures = copy.erasures(size, &amendment_log.iter().collect(), is_own);
        let news = copy.new_amendments(size, amendment_log);
        let (mut before, has_request) = match is_own {
            true => (Vec::new(), false),
            false => copy.amendment_log_records(news, &ours, |seq| held.contains(&seq)),
        };

        let log_check = LogCheck::new(copy.log().clone(), confirmed.into_iter().collect());
        let mut log_check =
            log_check.with_amendment_log(amendment_log.iter().chain(&before).collect());
        let mut frames = Vec::<Sealed>::new();
        for pieces in pieces(&copy.slice.frames) {
            let (mut chunk, _) = join(pieces)?;
            let seqs = if chunk.is_gap() { 0..0 } else { chunk.seqs() };
            for (seq, (record, leaf_input)) in ours.range(seqs) {
                chunk.overlay(*seq, record.clone(), leaf_input.clone());
            }
            erase_again(&mut chunk, |seq| erasures.get(&seq).filter(|_| !held.contains(&seq)))?;
            // A log's origin stores no proof of its own log.
            chunk.provenance.take_if(|_| is_own);
            log_check.check(&chunk);
            frames.push(chunk.seal_after(Vec::new(), &frames)?);
        }
        if log_check.has_failed() {
            return Err(Error::Forked(copy.log().clone()));
        }

        let owed = log_check.owed(&SignOff::new(std::time::SystemTime::now().into(), "turnseal"));
        match frames.last().filter(|_| is_own && !owed.is_empty()) {
            Some(last) => {
                let empty = Chunk::open(copy.log().clone(), last.meta.end.clone())?;
                frames
                    .push(Chunk { records: owed, ..empty }.seal(Vec::new(), last.meta.is_closed)?);
            }
            None => before.extend(owed),
        }
        let has_replaced = frames.iter().any(|frame| frame.meta.opening.seed.is_none());
        let receipt = if has_request { Receipt::Kept } else { Receipt::Taken }(copy.size());
        Ok(Change { frames, before, after: Vec::new(), has_replaced, receipt })
    }

    /// What was erased in the store, which had `size` records of the log.
    fn erasures(
        &self,
        size: Seq,
        amendment_log: &AmendmentLog,
        is_own: bool,
    ) -> RangeMap<Seq, Erasure> {
        let in_log = self.in_log.range(..size).map(|(_, record)| (record, !is_own));
        let in_amendment_log = amendment_log.amendments.iter().map(|(_, record)| (record, false));
        let (mut erasures, mut forgotten) = (RangeMap::new(), Vec::new());
        for (record, is_by_origin) in in_log.chain(in_amendment_log) {
            let Some(amendment) = Amendment::of(record) else { continue };
            let in_effect = amendment_log.in_effect(&amendment_id(record), &amendment.records);
            let erasure = match amendment.fate {
                Fate::Redacted if is_by_origin => Erasure::RedactedByOrigin,
                Fate::Redacted => Erasure::Redacted(amendment.hashes.into()),
                Fate::Forgotten => {
                    forgotten.extend(in_effect);
                    continue;
                }
                _ => continue,
            };
            erasures.extend(in_effect.into_iter().map(|run| (run, erasure.clone())));
        }
        erasures.extend(forgotten.into_iter().map(|run| (run, Erasure::Forgotten)));
        erasures
    }
}

/// Repeats the store's erasures. The masks of a lost record are unknown, so it is masked whole.
fn erase_again<'a>(chunk: &mut Chunk, erasure: impl Fn(Seq) -> Option<&'a Erasure>) -> Result<()> {
    let hashes: std::collections::HashMap<_, _> =
        chunk.stand_ins().map(|(seq, _, hash)| (seq, hash.to_string())).collect();
    for seq in chunk.destroyable() {
        let stand_in = match (erasure(seq), hashes.get(&seq)) {
            (None, _) | (Some(Erasure::RedactedByOrigin), Some(_)) => continue,
            (Some(Erasure::Redacted(named)), Some(hash)) if named.contains(hash) => continue,
            (Some(Erasure::Forgotten), _) => Bytes::new(),
            _ => MASK_LABEL.into(),
        };
        chunk.replace(seq, stand_in)?;
    }
    Ok(())
}
