//! Destroys payloads, removes their copies, and repairs damage, for the store in files.

use std::sync::Arc;

use turnseal_core::{LogId, Record};

use super::log_files::LogFiles;
use super::stem::Stem;
use super::{FileBackend, marker};
use crate::disk::{Disk, File, Guard, LockMode};
use crate::names::TORN;
use crate::{
    Append, Destroy, Error, Repairs, Result, Scrubbed, SignOff, SourceReader, amendment_log,
};

const LOCK: &str = "locks/upkeep";

impl FileBackend {
    /// A file that exists from before a payload is destroyed until its copies are removed, so that
    /// a crash in between is noticed.
    pub(super) fn unscrubbed(&self) -> File {
        File::new(&self.ledger.disk, "unscrubbed")
    }

    pub(super) fn owe_scrub(&self) -> Result<()> {
        self.unscrubbed().append(b"\n").and_then(|()| self.unscrubbed().sync_entry())
    }

    /// Keeps a scrub from running between the creation of `unscrubbed` and the change itself.
    pub(super) fn lock_maintenance(&self) -> Result<Guard> {
        let lock = File::new(&self.disk, LOCK);
        let (last_beat, attempt) = (|| self.disk.last_beat(LOCK), || lock.lock(LockMode::TryWrite));
        let guard =
            self.patience.until("another erasure, repair or delivery", last_beat, attempt)?;
        self.disk.beat(LOCK);
        Ok(guard)
    }

    pub(super) fn rewrite_log<T>(
        &self,
        stem: Stem,
        name: &str,
        work: impl FnOnce(&mut LogFiles) -> Result<T>,
    ) -> Result<T> {
        self.change_log(stem, name, |files| {
            self.disk.beat(LOCK);
            let done = work(files)?;
            files.refresh(&self.ledger).map(|()| done)
        })
    }

    pub(super) fn destroy(&self, log: &LogId, which: &Destroy, sign_off: &SignOff) -> Result<()> {
        let _guard = self.lock_maintenance()?;
        self.owe_scrub()?;
        let own = self.amendment_log_of(log);
        let to_amendment_log = |old: &LogFiles, record: Record| {
            self.change_log(Stem::of(&own), &own.name, |files| {
                let flag = old.erasure_flag(files.size()).lock(LockMode::Flag)?;
                files.append(&own, Append::new(&own.name, vec![record])).map(|_| flag)
            })
        };
        let elsewhere = (log.origin != self.origin)
            .then_some(&to_amendment_log as &dyn Fn(&LogFiles, Record) -> _);
        self.rewrite_log(Stem::of(log), &log.name, |files| {
            files.destroy(log, which, sign_off, elsewhere)
        })
    }

    pub(super) fn amendment_log_of(&self, log: &LogId) -> LogId {
        LogId { origin: self.origin, name: amendment_log(log) }
    }

    pub(super) fn amend(&self, log: &LogId, amendments: Vec<Record>) -> Result<()> {
        if !amendments.is_empty() {
            let own = self.amendment_log_of(log);
            let append = Append::new(&own.name, amendments);
            self.change_log(Stem::of(&own), &own.name, |files| files.append(&own, append))?;
        }
        Ok(())
    }

    pub(super) fn scrub(&self, all_aside: bool) -> Result<Scrubbed> {
        let list = |disk: &Arc<dyn Disk>| {
            disk.list(TORN).map_err(|cause| Error::io("read", disk.place(TORN), cause))
        };
        // Beside a sled database there is a second such folder.
        let had_aside = !list(&self.disk)?.is_empty()
            || list(&self.ledger.disk)?.iter().any(|(name, _)| name == "sled");
        if self.unscrubbed().len()? == 0 && !(all_aside && had_aside) {
            return Ok(Scrubbed::default());
        }
        let _guard = self.lock_maintenance()?;
        // A crash may have come before the rename of a segment, or the removal of a tail, was durable.
        File::new(&self.disk, "logs/any").sync_entry()?;
        let aside = list(&self.disk)?;
        let aside: Vec<_> =
            aside.iter().map(|(name, _)| File::new(&self.disk, format!("{TORN}/{name}"))).collect();
        aside.iter().try_for_each(File::remove)?;
        aside.first().map_or(Ok(()), File::sync_entry)?;
        self.index.clear(&self.patience)?;
        let is_clean = self
            .disk
            .compact()
            .map_err(|cause| Error::io("rebuild", self.disk.place(""), cause))?;
        self.unscrubbed().remove()?;
        self.unscrubbed().sync_entry().map(|()| Scrubbed { had_aside, lingers: !is_clean })
    }

    pub(super) fn repair(&self, sign_off: &SignOff, read_source: &SourceReader) -> Result<Repairs> {
        let _guard = self.lock_maintenance()?;
        let mut repairs = Repairs::default();
        if let Some(damage) = marker::damage(&self.disk)? {
            marker::write(&self.disk, self.origin, marker::format(&self.disk)?)?;
            repairs.mended.push(damage);
        }
        let logs = self.all_logs()?;
        self.ledger.repair(self.origin, !logs.is_empty(), &mut repairs, &self.patience)?;
        // An earlier repair may have died before its renames were durable.
        self.establish()?;
        // What this handle remembers of the files may be from before the damage.
        self.forget_logs();
        for stem in logs.into_keys() {
            let (confirmed, name) = (self.ledger.frontier_of(stem)?, stem.file("seg"));
            let mut repair = |files: &mut LogFiles| {
                let (is_nameless, origin) =
                    (files.log().is_none(), files.log().map(|log| log.origin));
                let own =
                    origin.is_none_or(|of| of == self.origin).then_some((sign_off, read_source));
                let repaired = files.repair(&self.ledger, confirmed.clone(), own, &mut repairs);
                repaired.map(|()| is_nameless)
            };
            // Once files that name no log are set aside, a second pass learns the log from the
            // ledger.
            if self.rewrite_log(stem, &name, &mut repair)? {
                self.rewrite_log(stem, &name, &mut repair)?;
            }
        }
        self.index.clear(&self.patience).map(|()| repairs)
    }
}
