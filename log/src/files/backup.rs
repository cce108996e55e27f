//! Copying a store while it is in use.
//!
//! Logs only grow, so a copy is consistent if whatever refers to a log is copied before that log:
//! the ledger first, then the logs of keys and cursors, then the sessions.

use std::path::Path;
use std::sync::Arc;

use turnseal_core::Origin;

use super::ledger_files::LedgerFiles;
use super::log_files::LogFiles;
use super::stem::Stem;
use super::{FileBackend, marker};
use crate::disk::{Disk, File, Folder, LockMode, create_private_dir};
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
        log: &turnseal_core::LogId,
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
        // A concurrent redaction could otherwise be copied without its entry in the amendment log.
        let _guard = self.maintenance_lock().lock(LockMode::Read)?;
        let format = marker::format(&self.disk)?;
        let backup = Backup::begin(folder, self.origin, self.ledger.pages()?)?;
        let mut stems = Vec::new();
        for stem in self.all_logs()?.into_keys() {
            let is_session = |files: &mut LogFiles| {
                Ok(files.log().is_some_and(|log| !log.name.starts_with('/')))
            };
            stems.push((self.with_log(stem, LockMode::Read, is_session)?, stem));
        }
        stems.sort();
        stems.iter().try_for_each(|(_, stem)| self.copy_log(*stem, &backup.disk))?;
        backup.finish(format)
    }

    /// The segment is copied without the log's lock, so that no writer waits for it.
    fn copy_log(&self, stem: Stem, to: &Arc<dyn Disk>) -> Result<()> {
        loop {
            let (segment, stat, tail) =
                self.with_log(stem, LockMode::Read, |files| files.snapshot())?;
            LogFiles::new(to, stem).restore(&segment, stat.len, &tail)?;
            if stat.len == 0 || segment.stat()?.id == stat.id {
                return Ok(());
            }
        }
    }
}
