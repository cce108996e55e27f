//! Gives readers and writers a log's current state.
//!
//! The threads of a process take turns on one [`LogFiles`]. A writer also holds the log's lock
//! against other processes, and leaves the turn to others while it waits for that.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, MutexGuard};

use turnseal_core::LogId;

use super::FileBackend;
use super::log_files::LogFiles;
use super::stem::Stem;
use crate::disk::Guard;
use crate::merkle::Frontier;
use crate::threads::locked;
use crate::{Error, Patience, Result};

/// How many logs' chunk lists and tails stay in memory.
const OPEN_LOGS_MAX: usize = 256;

/// Whether a log is in use, or is all that remembers a failed sync.
fn is_needed(open: &Arc<Mutex<LogFiles>>) -> bool {
    Arc::strong_count(open) > 1 || locked(open).is_in_doubt()
}

impl FileBackend {
    /// Runs `work` on a log's current state. To read its segment, see [`FileBackend::read_log`].
    pub(super) fn with_log<T>(
        &self,
        stem: Stem,
        work: impl FnOnce(&mut LogFiles) -> Result<T>,
    ) -> Result<T> {
        let open = self.open_log(stem);
        let mut files = locked(&open);
        files.refresh(&self.ledger)?;
        work(&mut files)
    }

    /// Runs `work`, which reads the segment, and again if that was replaced meanwhile.
    pub(super) fn read_log<T>(
        &self,
        stem: Stem,
        work: impl Fn(&LogFiles) -> Result<T>,
    ) -> Result<T> {
        loop {
            let (done, is_replaced) =
                self.with_log(stem, |files| Ok((work(files), files.is_replaced()?)))?;
            if !is_replaced {
                return done;
            }
        }
    }

    /// Runs `work` as the only writer of the log called `name`, once any failure is made good.
    pub(super) fn change_log<T>(
        &self,
        stem: Stem,
        name: &str,
        work: impl FnOnce(&mut LogFiles) -> Result<T>,
    ) -> Result<T> {
        self.establish()?;
        let open = self.open_log(stem);
        let try_lock = |files: &mut LogFiles| {
            let Some(guard) = files.try_lock()? else { return Ok(None) };
            files.refresh_to_write(&self.ledger)?;
            // A killed writer can lose its lock before its flag, which then hides its last frame.
            Ok((!files.is_being_written()).then_some(guard))
        };
        let (mut files, _guard) = self.lock_log(&open, (stem, name), &self.patience, try_lock)?;
        let size = files.size();
        let recovered = match files.is_in_doubt() {
            true => files.write_afresh().and_then(|()| files.refresh(&self.ledger)),
            false => Ok(()),
        };
        let done = recovered.and_then(|()| work(&mut files));
        match &done {
            Ok(_) if files.size() > size => {
                locked(&self.unconfirmed).extend(files.log().cloned());
                // The records are durable, and after a failure here the ledger will tell of them.
                let _ = self.promises.multi_process.then(|| files.pending.keep());
            }
            Err(Error::Io { .. } | Error::Moved { .. }) => files.forget(),
            _ => {}
        }
        done
    }

    /// Tells other processes that a log is about to grow.
    pub(super) fn announce(&self, files: &mut LogFiles) -> Result<()> {
        if self.promises.multi_process { files.pending.create() } else { Ok(()) }
    }

    /// A log's tree, once every record under it is durable. It does not wait for the log's writer.
    pub(super) fn durable_frontier(&self, log: &LogId, patience: &Patience) -> Result<Frontier> {
        let stem = Stem::of(log);
        let open = self.open_log(stem);
        let try_lock = |files: &mut LogFiles| {
            let Some(guard) = files.try_old_lock()? else { return Ok(None) };
            files.refresh_to_write(&self.ledger).map(|()| Some(guard))
        };
        loop {
            let (mut files, guard) = self.lock_log(&open, (stem, &log.name), patience, try_lock)?;
            if files.is_in_doubt() {
                drop((guard, files));
                return self.change_log(stem, &log.name, LogFiles::durable_frontier);
            }
            match files.durable_frontier() {
                // The tail has just been sealed.
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
                Ok(_) if files.is_replaced()? => {}
                done => return done,
            }
        }
    }

    /// Drops what this handle remembers of the logs' files.
    pub(super) fn forget_logs(&self) {
        let needed: Vec<_> = {
            let mut open = locked(&self.open_logs);
            open.retain(|_, files| is_needed(files));
            open.values().cloned().collect()
        };
        needed.iter().for_each(|files| locked(files).forget());
    }

    fn open_log(&self, stem: Stem) -> Arc<Mutex<LogFiles>> {
        let mut open = locked(&self.open_logs);
        if open.len() >= OPEN_LOGS_MAX && !open.contains_key(&stem) {
            open.retain(|_, files| is_needed(files));
        }
        let new = || Arc::new(Mutex::new(LogFiles::new(&self.disk, stem)));
        open.entry(stem).or_insert_with(new).clone()
    }

    /// Waits until `try_lock` succeeds.
    fn lock_log<'a>(
        &self,
        open: &'a Mutex<LogFiles>,
        (stem, name): (Stem, &str),
        patience: &Patience,
        try_lock: impl Fn(&mut LogFiles) -> Result<Option<Guard>>,
    ) -> Result<(MutexGuard<'a, LogFiles>, Guard)> {
        let stats = || ["seg", "seg.new", "tail"].map(|kind| self.disk.stat(&stem.file(kind)).ok());
        let attempt = || {
            let mut files = locked(open);
            Ok(try_lock(&mut files)?.map(|guard| (files, guard)))
        };
        patience.until(format_args!("another writer of {name}"), stats, attempt)
    }
}
