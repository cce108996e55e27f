//! Stores the ledger, twice: in the files `ledger` and `ledger-copy`.
//!
//! The ledger's heads tell a log that was cut from one whose last write was interrupted. The copy
//! does the same for the ledger itself, as it is written only after the first file is synced. With
//! two files, one bad byte also invalidates no checkpoint.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use turnseal_core::{LogId, Origin};

use super::stem::Stem;
use crate::disk::{Disk, File, LockMode, Stat};
use crate::error::Fault;
use crate::frame::{self, Bodies, Frame, HEADER_BYTES, Kind, Scan};
use crate::ledger::{Entry, Page, paged};
use crate::merkle::Frontier;
use crate::names::LEDGER_COPY;
use crate::threads::locked;
use crate::{Damage, Ledger, Repairs, Result};

const LEDGER: &str = "ledger";
/// A frame's body is its own length, so that a writer can read the last frame alone.
const TRAILER_BYTES: u64 = 4;

pub(super) struct LedgerFiles {
    pub(super) disk: Arc<dyn Disk>,
    files: [File; 2],
    lock: File,
    known: Mutex<Known>,
}

/// The largest entry of each log, cached from the first file as it was at `read`.
#[derive(Default)]
struct Known {
    read: Stat,
    is_loaded: bool,
    latest: HashMap<Stem, Entry>,
}

/// The ledger, with what is wrong with its files.
pub(super) struct Found {
    pub(super) ledger: Ledger,
    pub(super) damage: Vec<Damage>,
    pub(super) torn: Vec<Damage>,
}

/// Both files read whole.
struct Merged {
    pages: Vec<Page>,
    damage: Vec<Damage>,
    torn: Vec<Damage>,
}

fn scan(file: &File, start: u64) -> Result<Scan<Page>> {
    let mut scan = file.scan::<Page>(Kind::Page, start..file.len()?, Bodies::All)?;
    let unsound = scan.frames.extract_if(.., |frame| !frame.meta.is_sound());
    scan.faults.extend(unsound.map(|frame| Fault::misplaced(frame.offset)));
    Ok(scan)
}

/// The offset of the first page that does not follow the one before it, or begin the ledger.
fn first_break(frames: &[Frame<Page>], is_from_start: bool) -> Option<u64> {
    let mut size = is_from_start.then_some(0);
    let breaks = |frame: &&Frame<Page>| {
        let start = frame.meta.start.size();
        size.replace(start + frame.meta.entries.len() as u64).is_some_and(|size| size != start)
    };
    frames.iter().find(breaks).map(|frame| frame.offset)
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
            known: Mutex::default(),
        }
    }

    /// Makes both files exist durably. If they are gone while there are logs, the new ones begin with
    /// a gap, so that the loss shows until a repair.
    pub(super) fn establish(
        &self,
        origin: Origin,
        has_logs: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        let _guard = self.lock.lock(LockMode::Write)?;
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

    pub(super) fn origin(&self) -> Result<Option<Origin>> {
        let _guard = self.lock.lock(LockMode::Read)?;
        Ok(self.merged()?.pages.first().map(|page| page.origin))
    }

    /// Calls `read` with the largest entry of each log in the ledger.
    pub(super) fn latest<T>(&self, read: impl FnOnce(&HashMap<Stem, Entry>) -> T) -> Result<T> {
        let mut known = locked(&self.known);
        if !known.is_loaded || self.files[0].stat()? != known.read {
            let _guard = self.lock.lock(LockMode::Read)?;
            let stat = self.files[0].stat()?;
            let has_grown = stat.id == known.read.id && stat.len >= known.read.len;
            let new = scan(&self.files[0], if has_grown { known.read.len } else { 0 })?;
            let is_sound = new.faults.is_empty()
                && new.torn.is_none()
                && self.files[1].len()? <= stat.len
                && first_break(&new.frames, known.read.len == 0 || !has_grown).is_none();
            let pages = match is_sound {
                true => new.frames.into_iter().map(|frame| frame.meta).collect(),
                false => self.merged()?.pages,
            };
            for entry in pages.into_iter().flat_map(|page| page.entries) {
                let stem = Stem::of(&entry.log);
                if known
                    .latest
                    .get(&stem)
                    .is_none_or(|old| old.frontier.size() < entry.frontier.size())
                {
                    known.latest.insert(stem, entry);
                }
            }
            (known.read, known.is_loaded) = (stat, true);
        }
        Ok(read(&known.latest))
    }

    /// The largest head that the ledger has for one log.
    pub(super) fn frontier_of(&self, stem: Stem) -> Result<Option<Frontier>> {
        self.latest(|latest| latest.get(&stem).map(|entry| entry.frontier.clone()))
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
    pub(super) fn record(&self, origin: Origin, heads: Vec<(LogId, Frontier)>) -> Result<()> {
        if heads.is_empty() && self.files[0].len()? == self.files[1].len()? {
            return Ok(());
        }
        let entry = |(log, frontier)| Entry::new(log, frontier);
        let entries = heads.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        let _guard = self.lock.lock(LockMode::Write)?;
        for page in paged(origin, self.settle(origin)?, &entries) {
            let (frame, len) = (encode(&page)?, self.files[0].len()?);
            self.files[0].append(&frame).inspect_err(|_| drop(self.files[0].truncate(len)))?;
            self.files[1].append(&frame)?;
        }
        Ok(())
    }

    pub(super) fn read(&self, origin: Origin) -> Result<Found> {
        let _guard = self.lock.lock(LockMode::Read)?;
        let Merged { pages, mut damage, torn } = self.merged()?;
        let ledger = Ledger::new(origin, pages);
        damage.extend(ledger.damage().cloned());
        Ok(Found { ledger, damage, torn })
    }

    /// Repairs each file from the other. Entries that both have lost are dropped and the rest is
    /// rehashed, so that later checkpoints fail and new ones can be made.
    pub(super) fn repair(
        &self,
        origin: Origin,
        has_logs: bool,
        repairs: &mut Repairs,
    ) -> Result<()> {
        let _guard = self.lock.lock(LockMode::Write)?;
        let Merged { mut pages, mut damage, torn } = self.merged()?;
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

    /// The pages, as far as they are sound.
    pub(super) fn pages(&self) -> Result<Vec<Page>> {
        let _guard = self.lock.lock(LockMode::Read)?;
        Ok(self.merged()?.pages)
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
            Ok(scan(file, start)?
                .frames
                .pop()
                .filter(|frame| frame.end == len)
                .map(|frame| frame.meta))
        };
        match (last_page(&self.files[0])?, last_page(&self.files[1])?) {
            (Some(page), Some(_)) if len == copy_len => Ok(page.end()),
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

    fn merged(&self) -> Result<Merged> {
        let (mut damage, mut torn) = (Vec::new(), Vec::new());
        let mut pages = BTreeMap::<(u64, usize), Page>::new();
        let mut ends = Vec::new();
        for file in &self.files {
            let Scan { frames, mut faults, torn: last } = scan(file, 0)?;
            let broken = first_break(&frames, true).filter(|_| faults.is_empty());
            faults.extend(broken.map(|offset| {
                Fault::missing(offset, "a page of the ledger is missing or repeated")
            }));
            damage.extend(faults.into_iter().map(|fault| Damage::at(file.place(), fault)));
            let end =
                frames.last().map(|frame| (frame.meta.start.size(), frame.meta.entries.len()));
            ends.push((end, last));
            for frame in frames {
                let (key, bytes) = (
                    (frame.meta.start.size(), frame.meta.entries.len()),
                    frame::to_bytes(&frame.meta)?,
                );
                if frame::to_bytes(pages.entry(key).or_insert(frame.meta))? != bytes {
                    damage.push(Damage::at(file.place(), Fault::misplaced(frame.offset)));
                }
            }
        }
        let [first, copy] = &self.files;
        let behind = |file: &File, fault: Option<Fault>| -> Result<Damage> {
            let cut = Fault::missing(file.len()?, "the ledger's two files end apart");
            Ok(Damage::at(file.place(), fault.unwrap_or(cut)))
        };
        if ends[0].0 < ends[1].0 {
            damage.push(behind(first, ends[0].1)?);
        } else {
            torn.extend(ends[0].1.map(|fault| Damage::at(first.place(), fault)));
        }
        if ends[1].0 < ends[0].0 || ends[1].1.is_some() {
            torn.push(behind(copy, ends[1].1)?);
        }
        Ok(Merged { pages: pages.into_values().collect(), damage, torn })
    }
}

#[cfg(test)]
mod tests;
