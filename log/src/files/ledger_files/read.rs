//! Reads the ledger's two files without a lock, and merges them.
//!
//! A page that is in the copy has been synced in the first file, and stays. A page that is not may
//! yet be taken back while its writer's flag is up, so it is left out until then.

use std::collections::BTreeMap;

use turnseal_core::Origin;

use super::{LedgerFiles, scan};
use crate::disk::{File, Stat};
use crate::error::Fault;
use crate::frame::{self, Frame, Scan};
use crate::ledger::Page;
use crate::{Damage, Ledger, Result};

/// The ledger, with what is wrong with its files.
pub(in crate::files) struct Found {
    pub(in crate::files) ledger: Ledger,
    pub(in crate::files) damage: Vec<Damage>,
    pub(in crate::files) torn: Vec<Damage>,
}

/// Both files read whole.
pub(super) struct Merged {
    pub(super) pages: Vec<Page>,
    pub(super) damage: Vec<Damage>,
    pub(super) torn: Vec<Damage>,
    /// Whether the last page, and only that, is missing from the copy.
    is_last_alone: bool,
}

/// Both files at one moment.
pub(super) struct View {
    stats: [Stat; 2],
    /// Whether they differ because a page is being written.
    is_being_written: bool,
}

impl View {
    /// How far a file is to be read.
    pub(super) fn end(&self, file: usize) -> u64 {
        self.stats[if self.is_being_written { 1 } else { file }].len
    }

    /// Whether no interrupted write has left the files at different lengths.
    pub(super) fn is_even(&self) -> bool {
        self.end(0) == self.end(1)
    }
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

impl LedgerFiles {
    pub(in crate::files) fn origin(&self) -> Result<Option<Origin>> {
        Ok(self.pages()?.first().map(|page| page.origin))
    }

    /// The pages, as far as they are sound.
    pub(in crate::files) fn pages(&self) -> Result<Vec<Page>> {
        Ok(self.merged()?.pages)
    }

    pub(in crate::files) fn read(&self, origin: Origin) -> Result<Found> {
        let Merged { pages, mut damage, torn, .. } = self.merged()?;
        let ledger = Ledger::new(origin, pages);
        damage.extend(ledger.damage().cloned());
        Ok(Found { ledger, damage, torn })
    }

    /// The ledger without a last page whose writer may have died before syncing it. A signature on
    /// such a page would not outlast a power cut.
    pub(in crate::files) fn durable(&self, origin: Origin) -> Result<Ledger> {
        let Merged { mut pages, is_last_alone, .. } = self.merged()?;
        pages.pop_if(|_| is_last_alone);
        Ok(Ledger::new(origin, pages))
    }

    /// The pages that follow `read`, or all of them if those are not sound, and how far the first
    /// file has then been read.
    pub(super) fn pages_after(&self, read: Option<Stat>) -> Result<(Vec<Page>, Stat)> {
        if let Some(read) = read
            && self.files[0].stat()? == read
        {
            return Ok((Vec::new(), read));
        }
        let view = self.view()?;
        let now = Stat { len: view.end(0), ..view.stats[0] };
        let start = read.filter(|read| read.id == now.id && read.len <= now.len);
        let start = start.map_or(0, |read| read.len);
        let pages = self.sound_pages(start, now.len)?.filter(|_| view.end(1) <= now.len);
        Ok((pages.map_or_else(|| self.pages(), Ok)?, now))
    }

    /// The pages in a stretch of the first file, unless it has a fault.
    pub(super) fn sound_pages(&self, start: u64, end: u64) -> Result<Option<Vec<Page>>> {
        let Scan { frames, faults, torn } = scan(&self.files[0], start..end)?;
        let is_sound =
            faults.is_empty() && torn.is_none() && first_break(&frames, start == 0).is_none();
        Ok(is_sound.then(|| frames.into_iter().map(|frame| frame.meta).collect()))
    }

    /// The copy is looked at first, so that it is never seen ahead.
    pub(super) fn stats(&self) -> Result<[Stat; 2]> {
        let copy = self.files[1].stat()?;
        Ok([self.files[0].stat()?, copy])
    }

    pub(super) fn view(&self) -> Result<View> {
        self.files[0].check_place()?;
        self.files[0].look_until_still(|| {
            let stats = self.stats()?;
            if stats[0].len == stats[1].len {
                return Ok(Some(View { stats, is_being_written: false }));
            }
            let is_being_written = self.flag.is_locked()?;
            Ok((self.stats()? == stats).then_some(View { stats, is_being_written }))
        })
    }

    pub(super) fn merged(&self) -> Result<Merged> {
        self.files[0].look_until_still(|| {
            let view = self.view()?;
            let (merged, now) = (self.merge(&view)?, self.stats()?);
            let has_only_grown =
                |(then, now): (&Stat, &Stat)| then.id == now.id && then.len <= now.len;
            // What an interrupted write has left, the next writer replaces.
            let is_still = match view.is_even() {
                true => view.stats.iter().zip(&now).all(has_only_grown),
                false => view.stats == now,
            };
            Ok(is_still.then_some(merged))
        })
    }

    fn merge(&self, view: &View) -> Result<Merged> {
        let (mut damage, mut torn) = (Vec::new(), Vec::new());
        let mut pages = BTreeMap::<(u64, usize), Page>::new();
        let (mut ends, mut last_frames) = (Vec::new(), Vec::new());
        for (at, file) in self.files.iter().enumerate() {
            let Scan { frames, mut faults, torn: last } = scan(file, 0..view.end(at))?;
            let broken = first_break(&frames, true).filter(|_| faults.is_empty());
            faults.extend(broken.map(|offset| {
                Fault::missing(offset, "a page of the ledger is missing or repeated")
            }));
            damage.extend(faults.into_iter().map(|fault| Damage::at(file.place(), fault)));
            let end =
                frames.last().map(|frame| (frame.meta.start.size(), frame.meta.entries.len()));
            ends.push((end, last.filter(|_| !view.is_being_written)));
            last_frames.push(frames.last().map_or(0..0, |frame| frame.offset..frame.end));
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
        let behind = |file: &File, at: usize| {
            let cut = Fault::missing(view.end(at), "the ledger's two files end apart");
            Damage::at(file.place(), ends[at].1.unwrap_or(cut))
        };
        if ends[0].0 < ends[1].0 {
            damage.push(behind(first, 0));
        } else {
            torn.extend(ends[0].1.map(|fault| Damage::at(first.place(), fault)));
        }
        if ends[1].0 < ends[0].0 || ends[1].1.is_some() {
            torn.push(behind(copy, 1));
        }
        let is_last_alone = !view.is_even() && last_frames[0].start == last_frames[1].end;
        Ok(Merged { pages: pages.into_values().collect(), damage, torn, is_last_alone })
    }
}
