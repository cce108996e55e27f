//! Stores the ledger, twice: in the files `ledger` and `ledger-copy`.
//!
//! The ledger's heads tell a log that was cut from one whose last write was interrupted. The copy
//! does the same for the ledger itself, as it is written only after the first file is synced. With
//! two files, one bad byte also invalidates no checkpoint.

mod end;
mod heads;
mod read;
mod summary;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use turnseal_core::{LogId, Origin};

use self::heads::{Entries, Sizes};
use self::read::Merged;
use crate::disk::{Disk, File, Guard, LockMode};
use crate::error::Fault;
use crate::frame::{self, Bodies, HEADER_BYTES, Kind, Scan};
use crate::ledger::{Entry, Page, paged};
use crate::merkle::Frontier;
use crate::names::LEDGER_COPY;
use crate::{Damage, Ledger, Patience, Repairs, Result};

pub(super) use self::read::Found;

const LEDGER: &str = "ledger";
/// A frame's body is its own length, so that a writer can read the last frame alone.
const TRAILER_BYTES: u64 = 4;

pub(super) struct LedgerFiles {
    pub(super) disk: Arc<dyn Disk>,
    files: [File; 2],
    lock: File,
    /// It is up while a page is being added to both files.
    flag: File,
    summary: File,
    entries: Mutex<Entries>,
    sizes: Mutex<Sizes>,
}

fn scan(file: &File, span: Range<u64>) -> Result<Scan<Page>> {
    let mut scan = file.scan::<Page>(Kind::Page, span, Bodies::All)?;
    let unsound = scan.frames.extract_if(.., |frame| !frame.meta.is_sound());
    scan.faults.extend(unsound.map(|frame| Fault::misplaced(frame.offset)));
    Ok(scan)
}

fn encode(page: &Page) -> Result<Vec<u8>> {
    let frame_bytes = HEADER_BYTES + frame::to_bytes(page)?.len() as u64 + TRAILER_BYTES;
    frame::encode(Kind::Page, page, &(frame_bytes as u32).to_le_bytes())
}

/// The empty page that begins every ledger, so that an empty file beside logs shows damage.
fn first_page(origin: Origin) -> Page {
    Page { origin, start: Frontier::default(), entries: Vec::new() }
}

impl LedgerFiles {
    pub(super) fn new(disk: &Arc<dyn Disk>) -> Self {
        Self {
            disk: disk.clone(),
            files: [LEDGER, LEDGER_COPY].map(|name| File::new(disk, name)),
            lock: File::new(disk, "locks/ledger"),
            flag: File::new(disk, "locks/ledger.page"),
            summary: File::new(disk, "ledger-summary"),
            entries: Mutex::default(),
            sizes: Mutex::default(),
        }
    }

    /// Makes both files exist durably. If they are gone while there are logs, the new ones begin with
    /// a gap, so that the loss shows until a repair.
    pub(super) fn establish(
        &self,
        origin: Origin,
        has_logs: impl Fn() -> Result<bool>,
        patience: &Patience,
    ) -> Result<()> {
        if self.missing()?.is_none() {
            return self.files[0].sync_entry();
        }
        let _guard = self.lock(patience)?;
        if self.missing()?.is_some() {
            let mut pages = self.merged()?.pages;
            if pages.is_empty() && has_logs()? {
                pages = vec![
                    first_page(origin),
                    Page { start: Frontier::default().padded(1), ..first_page(origin) },
                ];
            }
            self.write_all(origin, pages)?;
        }
        self.files[0].sync_entry()
    }

    fn lock(&self, patience: &Patience) -> Result<Guard> {
        let attempt = || {
            let Some(guard) = self.lock.lock(LockMode::TryWrite)? else { return Ok(None) };
            // A killed writer can lose its lock before its flag, which then hides its last page.
            Ok((!self.flag.is_locked()?).then_some(guard))
        };
        patience.until("another writer of the ledger", || self.stats().ok(), attempt)
    }

    fn is_in_doubt(&self) -> bool {
        self.files.iter().any(File::is_in_doubt)
    }

    pub(super) fn missing(&self) -> Result<Option<Damage>> {
        for file in &self.files {
            if file.len()? == 0 {
                let fault = Fault::missing(0, "a file of the ledger is missing or empty");
                return Ok(Some(Damage::at(file.place(), fault)));
            }
        }
        Ok(None)
    }

    /// Adds these heads. Even with none, all that the ledger holds is durable afterwards.
    pub(super) fn record(
        &self,
        origin: Origin,
        heads: Vec<(LogId, Frontier)>,
        patience: &Patience,
    ) -> Result<()> {
        if heads.is_empty() && self.view()?.is_even() && !self.is_in_doubt() {
            return Ok(());
        }
        let entry = |(log, frontier)| Entry::new(log, frontier);
        let entries = heads.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        let _guard = self.lock(patience)?;
        let mut last = None;
        for page in paged(origin, self.settle(origin)?, &entries) {
            let (frame, len) = (encode(&page)?, self.files[0].len()?);
            let _flag = self.flag.lock(LockMode::Flag)?;
            self.files[0].append_or_take_back(len, &frame)?;
            self.files[1].append(&frame)?;
            last = Some(len);
        }
        // It is only a cache, and the next writer tries again.
        let _ = last.map(|offset| self.summarise(offset));
        Ok(())
    }

    /// Repairs each file from the other. Entries that both have lost are dropped and the rest is
    /// rehashed, so that later checkpoints fail and new ones can be made.
    pub(super) fn repair(
        &self,
        origin: Origin,
        has_logs: bool,
        repairs: &mut Repairs,
        patience: &Patience,
    ) -> Result<()> {
        let _guard = self.lock(patience)?;
        repairs.mended.extend(self.check_summary()?);
        self.drop_summary()?;
        let Merged { mut pages, mut damage, torn, .. } = self.merged()?;
        damage.extend(self.missing()?.filter(|_| has_logs));
        let ledger = Ledger::new(origin, pages.clone());
        if damage.is_empty() && torn.is_empty() && ledger.damage().is_none() {
            return Ok(());
        }
        match ledger.damage() {
            Some(gap) if gap.nature != crate::Nature::Missing => return Ok(()),
            Some(gap) => {
                repairs.lost.push(gap.clone());
                pages = paged(origin, Frontier::default(), &ledger.entries);
            }
            None if pages.is_empty() => repairs.lost.extend(damage),
            None => repairs.mended.extend(damage.into_iter().chain(torn)),
        }
        self.write_all(origin, pages).map(drop)
    }

    /// Brings both files to the same sound end, and returns the tree there.
    fn settle(&self, origin: Origin) -> Result<Frontier> {
        let (len, copy_len) = (self.files[0].len()?, self.files[1].len()?);
        let last_page = |file: &File| -> Result<Option<Page>> {
            let trailer = file.read(len.saturating_sub(TRAILER_BYTES), TRAILER_BYTES)?;
            let frame_bytes = trailer.first_chunk().map(|bytes| u32::from_le_bytes(*bytes).into());
            let Some(start) = frame_bytes.and_then(|bytes| len.checked_sub(bytes)) else {
                return Ok(None);
            };
            Ok(scan(file, start..len)?
                .frames
                .pop()
                .filter(|frame| frame.end == len)
                .map(|frame| frame.meta))
        };
        match (last_page(&self.files[0])?, last_page(&self.files[1])?) {
            (Some(page), Some(_)) if len == copy_len && !self.is_in_doubt() => Ok(page.end()),
            _ => self.write_all(origin, self.merged()?.pages),
        }
    }

    /// Replaces both files with these pages. Old bytes that differ are first copied to `torn/`.
    pub(super) fn write_all(&self, origin: Origin, mut pages: Vec<Page>) -> Result<Frontier> {
        if pages.first().is_none_or(|page| !page.entries.is_empty()) {
            pages.insert(0, first_page(origin));
        }
        let bytes = pages.iter().map(encode).collect::<Result<Vec<_>>>()?.concat();
        for file in &self.files {
            let old = file.read_all()?;
            let same = old.iter().zip(&bytes).take_while(|(old, new)| old == new).count();
            file.copy_aside(same as u64..old.len() as u64)?;
            file.replace(|new| new.write(&bytes))?;
        }
        Ok(pages.last().map(Page::end).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests;
