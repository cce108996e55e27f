//! The file of confirmed heads.
//!
//! A log that ends in half a frame may have been interrupted, or cut. Its head, recorded here at
//! a clean close, tells the two apart, and shows a log that is missing altogether.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use turnseal_core::LogId;

use super::locked;
use super::log_files::Stem;
use crate::disk::{Disk, File, LockMode};
use crate::frame::{self, Bodies, HEADER_BYTES, Kind, Scan};
use crate::{Damage, Head, Result};

/// A frame's body is its own length, so that a writer can check the last frame alone.
const TRAILER_BYTES: u64 = 4;
const HEADS_PER_FRAME_MAX: usize = 4096;

type Listed = Vec<(LogId, Head)>;

pub(super) struct Heads {
    file: File,
    lock: File,
    known: Mutex<Known>,
}

/// The largest size on record for each log, as of `len` bytes of the file.
#[derive(Default)]
struct Known {
    len: u64,
    sizes: HashMap<Stem, (LogId, u64)>,
}

#[derive(Default)]
pub(super) struct Confirmed {
    pub(super) heads: BTreeMap<LogId, Vec<Head>>,
    pub(super) damage: Vec<Damage>,
    pub(super) torn: Option<Damage>,
}

impl Heads {
    pub(super) fn new(disk: &Arc<dyn Disk>) -> Self {
        Self {
            file: File::new(disk, "heads"),
            lock: File::new(disk, "locks/heads"),
            known: Mutex::default(),
        }
    }

    /// Makes the file exist durably, so that once there are logs its absence is damage.
    pub(super) fn establish(&self) -> Result<()> {
        let _guard = self.lock.lock(LockMode::Write)?;
        if self.file.len()? == 0 {
            self.append(&[])?
        } else {
            self.file.sync()?
        }
        self.file.sync_entry()
    }

    /// Gives `read` each log on record, with its largest size there.
    pub(super) fn sizes<T>(
        &self,
        read: impl FnOnce(&HashMap<Stem, (LogId, u64)>) -> T,
    ) -> Result<T> {
        let mut known = locked(&self.known);
        if self.file.len()? > known.len {
            let _guard = self.lock.lock(LockMode::Read)?;
            for frame in self.scan(known.len, self.file.len()?)?.frames {
                known.len = frame.end;
                for (log, head) in frame.meta {
                    let (_, size) = known.sizes.entry(Stem::of(&log)).or_insert((log, 0));
                    *size = head.size.max(*size);
                }
            }
        }
        Ok(read(&known.sizes))
    }

    pub(super) fn missing(&self) -> Result<Option<Damage>> {
        let cause = "the file of heads is missing or empty, so removed sessions cannot be told";
        Ok((self.file.len()? == 0).then(|| Damage::at(self.file.place(), 0, cause)))
    }

    pub(super) fn record(&self, heads: &[(LogId, Head)]) -> Result<()> {
        if heads.is_empty() {
            return Ok(());
        }
        let _guard = self.lock.lock(LockMode::Write)?;
        let len = self.file.len()?;
        if !self.ends_cleanly(len)?
            && let Some(torn) = self.scan(0, len)?.torn
        {
            self.file.set_aside(torn.offset)?;
        }
        heads.chunks(HEADS_PER_FRAME_MAX).try_for_each(|heads| self.append(heads))?;
        self.file.sync_entry()
    }

    fn append(&self, heads: &[(LogId, Head)]) -> Result<()> {
        let frame_bytes = HEADER_BYTES + frame::to_bytes(&heads)?.len() as u64 + TRAILER_BYTES;
        let trailer = (frame_bytes as u32).to_le_bytes();
        self.file.append(&frame::encode(Kind::Heads, &heads, &trailer)?)
    }

    pub(super) fn read(&self) -> Result<Confirmed> {
        let _guard = self.lock.lock(LockMode::Read)?;
        let scan = self.scan(0, self.file.len()?)?;
        let damage = |fault: frame::Fault| Damage::at(self.file.place(), fault.offset, fault.cause);
        let mut confirmed = Confirmed {
            damage: scan.faults.into_iter().map(damage).collect(),
            torn: scan.torn.map(damage),
            ..Confirmed::default()
        };
        for (log, head) in scan.frames.into_iter().flat_map(|frame| frame.meta) {
            confirmed.heads.entry(log).or_default().push(head);
        }
        Ok(confirmed)
    }

    fn ends_cleanly(&self, len: u64) -> Result<bool> {
        let trailer = self.file.read(len.saturating_sub(TRAILER_BYTES), TRAILER_BYTES)?;
        let frame_bytes = trailer.first_chunk().map(|bytes| u32::from_le_bytes(*bytes).into());
        let Some(start) = frame_bytes.and_then(|bytes| len.checked_sub(bytes)) else {
            return Ok(false);
        };
        Ok(self.scan(start, len)?.frames.last().is_some_and(|frame| frame.end == len))
    }

    fn scan(&self, start: u64, end: u64) -> Result<Scan<Listed>> {
        self.file.scan(Kind::Heads, start..end, Bodies::All)
    }
}
