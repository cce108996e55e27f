//! The folder `pending/`, with an empty file for each log that may be ahead of the ledger.
//!
//! With those files and the ledger's new pages, a reader finds what has grown without looking at
//! every log. No lock guards them. A writer makes sure of its log's file before and after it writes.
//! Whoever confirms the log renames that file before reading the head, and removes it once the head
//! is in the ledger. So a write that the head misses has left a new file.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::FileBackend;
use super::stem::Stem;
use crate::disk::{Disk, File, Stat};
use crate::leaf::random;
use crate::{Error, Result};

const FOLDER: &str = "pending";

/// One log's file, as its writer sees it.
pub(super) struct Pending {
    file: File,
    is_synced: bool,
}

impl Pending {
    pub(super) fn new(disk: &Arc<dyn Disk>, stem: Stem) -> Self {
        Self {
            file: File::new(disk, format!("{FOLDER}/{}", hex::encode(stem.0))),
            is_synced: false,
        }
    }

    pub(super) fn create(&mut self) -> Result<()> {
        if self.file.stat()? == Stat::default() {
            self.is_synced = false;
            self.file.write(&[])?;
        }
        Ok(())
    }

    /// Syncing after the log's own sync costs least, as the file system has little left to write.
    pub(super) fn keep(&mut self) -> Result<()> {
        self.create()?;
        if !self.is_synced {
            self.file.sync_entry()?;
            self.is_synced = true;
        }
        Ok(())
    }
}

impl FileBackend {
    /// The name of each file, with its log.
    pub(super) fn pending(&self) -> Result<Vec<(Stem, String)>> {
        let files = self.disk.list(FOLDER);
        let files = files.map_err(|cause| Error::io("read", self.disk.place(FOLDER), cause))?;
        let parse = |(name, _): (String, Stat)| {
            Some((Stem::parse(name.split('.').next()?)?, format!("{FOLDER}/{name}")))
        };
        Ok(files.into_iter().filter_map(parse).collect())
    }

    /// Renames the files of these logs, and returns them. One that cannot be renamed stays.
    pub(super) fn take_pending(&self, stems: &BTreeSet<Stem>) -> Vec<(Stem, File)> {
        let take = |(stem, name): (Stem, String)| {
            if name.contains('.') {
                return Some((stem, File::new(&self.disk, name)));
            }
            let taken = format!("{name}.{}", hex::encode(random::<8>().ok()?));
            self.disk.rename(&name, &taken).ok().map(|()| (stem, File::new(&self.disk, taken)))
        };
        let all = if stems.is_empty() { Vec::new() } else { self.pending().unwrap_or_default() };
        all.into_iter().filter(|(stem, _)| stems.contains(stem)).filter_map(take).collect()
    }
}
