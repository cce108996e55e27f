//! What changes a store other than by appending: destroying, adopting and repairing.

use std::sync::Arc;

use turnseal_core::{LogId, Record};

use super::log_files::{LogFiles, Stem};
use super::{Shared, locked, marker};
use crate::disk::{ASIDE, Disk, File, LockMode};
use crate::{
    Append, Bundle, Destroy, Error, Repairs, Result, Scrubbed, Supplier, Warrant, companion,
};

impl Shared {
    /// Exists from before a payload is destroyed until its copies are, so that no crash hides them.
    pub(super) fn unscrubbed(&self) -> File {
        File::new(&self.ledger.disk, "unscrubbed")
    }

    fn owe_scrub(&self) -> Result<()> {
        self.unscrubbed().append(b"\n").and_then(|()| self.unscrubbed().sync_entry())
    }

    /// Keeps a scrub from passing between the mark and the change that it is for.
    pub(super) fn upkeep_lock(&self) -> File {
        File::new(&self.disk, "locks/upkeep")
    }

    fn rewrite_log<T>(
        &self,
        stem: Stem,
        work: impl FnOnce(&mut LogFiles) -> Result<T>,
    ) -> Result<T> {
        self.change_log(stem, |files| {
            let done = work(files)?;
            files.refresh(&self.ledger).map(|()| done)
        })
    }

    pub(super) fn destroy(&self, log: &LogId, which: &Destroy, warrant: &Warrant) -> Result<()> {
        let _guard = self.upkeep_lock().lock(LockMode::Write)?;
        self.owe_scrub()?;
        let own = LogId { origin: self.origin, name: companion(log) };
        let to_companion = |record: Record| {
            let append = Append::new(&own.name, vec![record]);
            // Only upkeep writes there, so the log's lock, which may be the one held, is not needed.
            let mut files = LogFiles::new(&self.disk, Stem::of(&own));
            files.refresh(&self.ledger)?;
            files.append(&own, append)?;
            locked(&self.unconfirmed).insert(own.clone());
            Ok(())
        };
        let elsewhere = (log.origin != self.origin).then_some(&to_companion as &dyn Fn(_) -> _);
        self.rewrite_log(Stem::of(log), |files| files.destroy(log, which, warrant, elsewhere))
    }

    pub(super) fn scrub(&self, all_aside: bool) -> Result<Scrubbed> {
        let list = |disk: &Arc<dyn Disk>| {
            disk.list(ASIDE).map_err(|cause| Error::io("read", disk.place(ASIDE), cause))
        };
        // Beside a sled database there is a second such folder.
        let had_aside = !list(&self.disk)?.is_empty()
            || list(&self.ledger.disk)?.iter().any(|(name, _)| name == "sled");
        if self.unscrubbed().len()? == 0 && !(all_aside && had_aside) {
            return Ok(Scrubbed::default());
        }
        let _guard = self.upkeep_lock().lock(LockMode::Write)?;
        // A crash may have come before the rename of a segment, or the removal of a tail, was durable.
        File::new(&self.disk, "logs/any").sync_entry()?;
        let aside = list(&self.disk)?;
        let aside: Vec<_> = aside
            .iter()
            .map(|(name, _)| File::new(&self.disk, format!("{ASIDE}/{name}")))
            .collect();
        aside.iter().try_for_each(File::remove)?;
        aside.first().map_or(Ok(()), File::sync_entry)?;
        self.index.clear()?;
        let is_clean = self
            .disk
            .compact()
            .map_err(|cause| Error::io("rebuild", self.disk.place(""), cause))?;
        self.unscrubbed().remove()?;
        self.unscrubbed().sync_entry().map(|()| Scrubbed { had_aside, lingers: !is_clean })
    }

    pub(super) fn adopt(&self, bundle: &Bundle, place: usize) -> Result<u64> {
        let absent = || Error::Invalid(format!("the bundle has no log {place}"));
        let theirs = bundle.inclusions().get(place).ok_or_else(absent)?;
        let (log, size, stem) = (theirs.log(), theirs.head().size, Stem::of(theirs.log()));
        let refuse = |cause: &str| Err(Error::Invalid(format!("{}: {cause}", log.name)));
        let _guard = self.upkeep_lock().lock(LockMode::Write)?;
        let own = Stem::of(&LogId { origin: self.origin, name: companion(log) });
        let is_amended = self.with_log(own, LockMode::Read, |files| Ok(files.size() > 0))?;
        let confirmed = self.ledger.frontier_of(stem)?;
        self.rewrite_log(stem, |files| {
            let (held, is_whole) = (files.size(), files.is_whole(log)?);
            if is_whole && held >= size {
                let is_same = files.begins_with(bundle, place)?;
                return if is_same { Ok(0) } else { refuse("the store holds another history of it") };
            }
            // Whoever made the bundle chose its key, so it can vouch for no record of our own.
            if log.origin == self.origin && confirmed.as_ref().is_none_or(|head| head.size() != size || held != size) {
                return refuse("the bundle has records of this store that the store has not; import it into another store");
            }
            // A damaged copy can be neither repaired nor forgotten until a bundle has replaced it.
            if is_amended && is_whole {
                return refuse("it was redacted or forgotten here, and the bundle would bring that back");
            }
            if held > size {
                return refuse("it is damaged here, and the bundle holds only the start of it");
            }
            let known = if is_whole { Some(files.frontier()?) } else { confirmed };
            if files.adopt(bundle, place, known)? {
                self.owe_scrub()?;
            }
            Ok(size - if is_whole { held } else { 0 })
        })
    }

    pub(super) fn repair(&self, warrant: &Warrant, supplier: &Supplier) -> Result<Repairs> {
        let _guard = self.upkeep_lock().lock(LockMode::Write)?;
        let mut repairs = Repairs::default();
        if let Some(damage) = marker::damage(&self.disk)? {
            marker::write(&self.disk, self.origin)?;
            repairs.mended.push(damage);
        }
        let logs = self.all_logs()?;
        self.ledger.repair(self.origin, !logs.is_empty(), &mut repairs)?;
        // An earlier repair may have died before its renames were durable.
        self.establish()?;
        // What this handle remembers of the files may be from before the damage.
        locked(&self.open_logs).clear();
        for stem in logs.into_keys() {
            let confirmed = self.ledger.frontier_of(stem)?;
            self.rewrite_log(stem, |files| {
                let is_own = files.log().is_none_or(|log| log.origin == self.origin);
                files.repair(
                    &self.ledger,
                    confirmed,
                    is_own.then_some((warrant, supplier)),
                    &mut repairs,
                )
            })?;
        }
        self.index.clear().map(|()| repairs)
    }
}
