//! Copying a store while it is in use.
//!
//! Logs only grow, so a copy is consistent if whatever refers to a log is copied before that log:
//! the ledger first, then the logs of keys and cursors, then the sessions.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use turnseal_core::{LogId, Origin};

use super::ledger_files::LedgerFiles;
use super::log_files::LogFiles;
use super::stem::{Lengths, Stem};
use super::{FileBackend, marker};
use crate::disk::{Disk, File, Folder, create_private_dir};
use crate::ledger::Page;
use crate::{Error, Result};

/// A backup that is being written. It gets its marker file last, so a partial one is no store.
pub(crate) struct Backup {
    disk: Arc<dyn Disk>,
    origin: Origin,
}

impl Backup {
    pub(crate) fn begin(folder: &Path, origin: Origin, ledger: Vec<Page>) -> Result<Self> {
        let failed = |cause| Error::io("write", folder.display(), cause);
        create_private_dir(folder).map_err(failed)?;
        if folder.read_dir().map_err(failed)?.next().is_some() {
            let (place, cause) = (folder.display().to_string(), "it is not empty".to_owned());
            return Err(Error::Occupied { place, cause });
        }
        let disk: Arc<dyn Disk> = Arc::new(Folder(folder.to_owned()));
        LedgerFiles::new(&disk).write_all(origin, ledger).map(|_| Self { disk, origin })
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn add<'a>(
        &self,
        log: &LogId,
        mut frames: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let segment = File::new(&self.disk, Stem::of(log).file("seg"));
        frames.try_for_each(|frame| segment.write(frame)).and_then(|()| segment.sync())
    }

    pub(crate) fn finish(&self, format: u8) -> Result<()> {
        File::new(&self.disk, "logs/any").sync_entry()?;
        marker::write(&self.disk, self.origin, format)
    }
}

impl FileBackend {
    pub(super) fn backup(&self, folder: &Path) -> Result<()> {
        // Only between processes does a file's id show that it was replaced.
        let _guard = (!self.promises.multi_process).then(|| self.lock_maintenance()).transpose()?;
        let backup = Backup::begin(folder, self.origin, self.ledger.pages()?)?;
        let mut copied = BTreeMap::new();
        loop {
            let (format, before) = (marker::format(&self.disk)?, self.all_logs()?);
            let mut logs = Vec::new();
            for (stem, lengths) in &before {
                if copied.get(stem) != Some(lengths) {
                    let log = self.with_log(*stem, |files| Ok(files.log().cloned()))?;
                    let is_session = log.as_ref().is_some_and(|log| !log.name.starts_with('/'));
                    logs.push((is_session, *stem, log));
                }
            }
            logs.sort();
            for (_, stem, _) in &logs {
                copied.insert(*stem, self.copy_log(*stem, &backup.disk)?);
            }
            // An erasure that was copied needs what was written before it: the key's statement, the
            // blocklist, and for another store's log the amendment.
            let after = self.all_logs()?;
            let may_be_erased = |(_, stem, log): &(bool, Stem, Option<LogId>)| match log {
                Some(log) if log.origin != self.origin => {
                    let amendments = Stem::of(&self.amendment_log_of(log));
                    // A listing counts a frame that is being written, and a copy leaves it out.
                    let is_behind = copied.get(&amendments) != after.get(&amendments);
                    before.get(&amendments) != after.get(&amendments)
                        || (is_behind && before.get(stem) != after.get(stem))
                }
                _ => before.get(stem).map(|l| l.0.id) != after.get(stem).map(|l| l.0.id),
            };
            if !logs.iter().any(may_be_erased) {
                return backup.finish(format);
            }
        }
    }

    /// Returns the lengths that were copied.
    fn copy_log(&self, stem: Stem, to: &Arc<dyn Disk>) -> Result<Lengths> {
        loop {
            let (segment, stat, tail) =
                self.with_log(stem, |files| files.snapshot(&self.ledger))?;
            LogFiles::new(to, stem).restore(&segment, stat.len, &tail)?;
            if stat.len == 0 || segment.stat()?.id == stat.id {
                return Ok((stat, tail.len() as u64));
            }
        }
    }
}
