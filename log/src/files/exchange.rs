//! Sends and receives log slices, for the store in files.

use turnseal_core::{LogId, Record, Seq};

use super::FileBackend;
use super::log_files::LogFiles;
use super::stem::Stem;
use crate::slice::{Change, Checked, Fit};
use crate::{AmendmentLog, LogSlice, Provenance, Receipt, Result};

impl FileBackend {
    pub(super) fn slice(
        &self,
        log: &LogId,
        from: Seq,
        proof: Option<Provenance>,
    ) -> Result<LogSlice> {
        if log.origin == self.origin {
            let read = |files: &LogFiles| Ok((files.frames(log, from)?, files.has_tail()));
            let (frames, is_open) = self.read_log(Stem::of(log), read)?;
            let mut slice =
                LogSlice::from_frames(log, frames, from, proof, &AmendmentLog::default())?;
            slice.is_open = is_open;
            return Ok(slice);
        }
        let own = Stem::of(&self.amendment_log_of(log));
        let amended = || self.with_log(own, |files| Ok(files.size()));
        loop {
            let (before, mut amendments) = (amended()?, self.amendments_of(log)?);
            let (frames, is_pending) = self.read_log(Stem::of(log), |files| {
                let is_pending = before > 0 && files.erasure_flag(before - 1).is_locked()?;
                Ok((files.frames(log, from)?, is_pending))
            })?;
            // A receiver compares the frames only when it first sees an amendment.
            amendments.pop_if(|_| is_pending);
            // The frames must not show an erasure that these amendments lack.
            if amended()? == before {
                let amendments = amendments.iter().collect();
                return LogSlice::from_frames(log, frames, from, proof, &amendments);
            }
        }
    }

    fn amendments_of(&self, log: &LogId) -> Result<Vec<Record>> {
        let own = self.amendment_log_of(log);
        self.read_log(Stem::of(&own), |files| files.records(&own))
    }

    pub(super) fn receive(&self, slice: Checked) -> Result<Receipt> {
        let (log, stem) = (slice.log().clone(), Stem::of(slice.log()));
        let _guard = self.lock_maintenance()?;
        let (amendment_log, is_own) = (self.amendments_of(&log)?, log.origin == self.origin);
        self.rewrite_log(stem, &log.name, |files| {
            self.announce(files)?;
            let whole = if slice.is_whole() && !files.is_whole(&log)? {
                let confirmed = self.ledger.frontier_of(stem)?.map(|frontier| frontier.head());
                Some(slice.restore(
                    (files.size(), confirmed),
                    &files.readable(&log),
                    &amendment_log,
                    is_own,
                )?)
            } else if !files.damage().is_empty() {
                return Ok(Receipt::WantsWhole);
            } else {
                match slice.fit(&files.frontier()?, &amendment_log)? {
                    Fit::Settled(receipt) => return Ok(receipt),
                    Fit::Overlaps => {
                        slice.merge(&files.frames(&log, 0)?, &amendment_log, is_own)?
                    }
                    Fit::Extends(_) if is_own => return Err(slice.not_ours()),
                    Fit::Extends(Change { frames, before, receipt, .. }) => {
                        self.amend(&log, before)?;
                        return files.extend(&log, &frames).map(|()| receipt);
                    }
                }
            };
            let Some(change) = whole else { return Ok(Receipt::Known) };
            if change.has_replaced {
                self.owe_scrub()?;
            }
            self.amend(&log, change.before)?;
            files.replace_with(&change.frames)?;
            self.amend(&log, change.after).map(|()| change.receipt)
        })
    }
}
