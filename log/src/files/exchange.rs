//! Packing a log for another store, and taking in another store's.

use turnseal_core::{LogId, Record, Seq};

use super::Shared;
use super::log_files::{LogFiles, Stem};
use crate::disk::LockMode;
use crate::merkle::Frontier;
use crate::parcel::{Change, Checked, Fit};
use crate::{Error, Parcel, Provenance, Receipt, Result};

impl Shared {
    pub(super) fn parcel(
        &self,
        log: &LogId,
        from: Seq,
        proof: Option<Provenance>,
    ) -> Result<Parcel> {
        let frames =
            || self.with_log(Stem::of(log), LockMode::Read, |files| files.frames(log, from));
        if log.origin == self.origin {
            return Parcel::pack(log, frames()?, from, proof, Vec::new());
        }
        let _guard = self.upkeep_lock().lock(LockMode::Read)?;
        Parcel::pack(log, frames()?, from, proof, self.amendments_of(log)?)
    }

    fn amendments_of(&self, log: &LogId) -> Result<Vec<Record>> {
        self.companion_of(log).and_then(|(own, files)| files.records(&own))
    }

    pub(super) fn receive(&self, parcel: Parcel) -> Result<Receipt> {
        let (log, stem) = (parcel.log().clone(), Stem::of(parcel.log()));
        let checked = parcel.clone().check(Vec::new())?;
        let _guard = self.upkeep_lock().lock(LockMode::Write)?;
        let (companion, confirmed) = (self.amendments_of(&log)?, self.ledger.frontier_of(stem)?);
        self.rewrite_log(stem, |files| {
            let change = match checked.is_whole() {
                true if !files.is_whole(&log)? => {
                    self.restore(files, parcel, confirmed, &companion)?
                }
                false if !files.damage().is_empty() => return Ok(Receipt::WantsWhole),
                _ => match checked.fit(&files.frontier()?, &companion)? {
                    Fit::Settled(receipt) => return Ok(receipt),
                    Fit::Extends(_) if log.origin == self.origin => return Err(checked.not_ours()),
                    Fit::Extends(change) => {
                        files.extend(&log, &change.frames)?;
                        change
                    }
                    Fit::Overlaps => match self.merge(files, &checked, &companion)? {
                        Some(change) => change,
                        None => return Ok(Receipt::Known),
                    },
                },
            };
            self.amend(&log, change.amendments).map(|()| change.receipt)
        })
    }

    fn merge(
        &self,
        files: &mut LogFiles,
        theirs: &Checked,
        companion: &[Record],
    ) -> Result<Option<Change>> {
        let Some(change) = theirs.merge(&files.frames(theirs.log(), 0)?, companion)? else {
            return Ok(None);
        };
        if theirs.log().origin == self.origin {
            return if theirs.size() > files.size() { Err(theirs.not_ours()) } else { Ok(None) };
        }
        if change.has_destroyed {
            self.owe_scrub()?;
        }
        files.replace_with(&change.frames).map(|()| Some(change))
    }

    /// Replaces a damaged copy, which can be neither repaired nor forgotten until then.
    fn restore(
        &self,
        files: &mut LogFiles,
        parcel: Parcel,
        confirmed: Option<Frontier>,
        companion: &[Record],
    ) -> Result<Change> {
        let theirs = parcel.check(confirmed.iter().map(Frontier::head).collect())?;
        let (log, size) = (theirs.log(), theirs.size());
        let is_vouched = confirmed.is_some_and(|head| head.size() == size) && files.size() == size;
        if log.origin == self.origin && !is_vouched {
            return Err(theirs.not_ours());
        } else if files.size() > size {
            let cause = "it is damaged here, and this copy holds only the start of it";
            return Err(Error::Invalid(format!("{}: {cause}", log.name)));
        }
        let frames = theirs.frames_anew(log.origin == self.origin)?;
        let has_destroyed = frames.iter().any(|frame| frame.meta.opening.seed.is_none());
        if has_destroyed {
            self.owe_scrub()?;
        }
        files.replace_with(&frames)?;
        let amendments = theirs.new_amendments(companion);
        Ok(Change { frames, amendments, has_destroyed, receipt: Receipt::Taken(size) })
    }
}
