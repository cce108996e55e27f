//! Remembers each log's largest head, and catches up with the pages that were added since.

use std::collections::HashMap;

use super::LedgerFiles;
use super::summary::Summary;
use crate::disk::Stat;
use crate::files::stem::Stem;
use crate::ledger::{Entry, Page};
use crate::merkle::Frontier;
use crate::threads::locked;
use crate::{Damage, Result};

/// After so many searches of the summary, reading all of it is cheaper.
const SEARCHES_MAX: u32 = 16;

/// The largest entry of each log, from the whole of the first file as it was at `read`.
#[derive(Default)]
pub(super) struct Entries {
    read: Option<Stat>,
    latest: HashMap<Stem, Entry>,
}

/// Only the sizes in those entries, from the summary and the pages after it.
#[derive(Default)]
pub(super) struct Sizes {
    read: Option<Stat>,
    /// It has not been added to `largest` yet.
    summary: Option<Summary>,
    searches: u32,
    largest: HashMap<Stem, u64>,
}

impl Sizes {
    fn add(&mut self, sizes: impl IntoIterator<Item = (Stem, u64)>) {
        for (stem, size) in sizes {
            let largest = self.largest.entry(stem).or_default();
            *largest = size.max(*largest);
        }
    }

    fn add_pages(&mut self, pages: &[Page]) {
        let entries = pages.iter().flat_map(|page| &page.entries);
        self.add(entries.map(|entry| (Stem::of(&entry.log), entry.frontier.size())));
    }

    fn catch_up(&mut self, ledger: &LedgerFiles) -> Result<()> {
        if self.read.is_none() && ledger.view()?.is_even() {
            self.summary = Summary::open(&ledger.summary, &ledger.files[0]);
            self.read = self.summary.as_ref().map(|summary| summary.covered);
        }
        let (pages, read) = ledger.pages_after(self.read)?;
        self.add_pages(&pages);
        self.read = Some(read);
        Ok(())
    }

    /// Brings every log into `largest`.
    fn complete(&mut self, ledger: &LedgerFiles) -> Result<()> {
        self.catch_up(ledger)?;
        if let Some(summary) = &self.summary {
            // A later summary covers all that this one did.
            let later = || {
                let later = Summary::open(&ledger.summary, &ledger.files[0])?;
                (later.covered.len > summary.covered.len).then(|| later.rows())?
            };
            match summary.rows().or_else(later) {
                Some(rows) => self.add(rows),
                None => self.add_pages(&ledger.pages()?),
            }
            self.summary = None;
        }
        Ok(())
    }
}

impl LedgerFiles {
    /// Calls `read` with the largest entry of each log. The first call reads the whole ledger, and
    /// from then on this handle ignores the summary.
    pub(in crate::files) fn latest<T>(
        &self,
        read: impl FnOnce(&HashMap<Stem, Entry>) -> T,
    ) -> Result<T> {
        let mut known = locked(&self.entries);
        let (pages, end) = self.pages_after(known.read)?;
        for entry in pages.into_iter().flat_map(|page| page.entries) {
            let (stem, size) = (Stem::of(&entry.log), entry.frontier.size());
            if known.latest.get(&stem).is_none_or(|old| old.frontier.size() < size) {
                known.latest.insert(stem, entry);
            }
        }
        known.read = Some(end);
        Ok(read(&known.latest))
    }

    /// The largest head that the ledger has for one log.
    pub(in crate::files) fn frontier_of(&self, stem: Stem) -> Result<Option<Frontier>> {
        self.latest(|latest| latest.get(&stem).map(|entry| entry.frontier.clone()))
    }

    /// The size in a log's largest head, or 0. Its cost does not grow with the ledger.
    pub(in crate::files) fn size_of(&self, stem: Stem) -> Result<u64> {
        if locked(&self.entries).read.is_some() {
            return self.latest(|latest| latest.get(&stem).map_or(0, |e| e.frontier.size()));
        }
        let mut sizes = locked(&self.sizes);
        sizes.catch_up(self)?;
        let mut summed = 0;
        if let Some(summary) = &sizes.summary {
            match (sizes.searches < SEARCHES_MAX).then(|| summary.search(stem)).flatten() {
                Some(size) => (summed, sizes.searches) = (size, sizes.searches + 1),
                None => sizes.complete(self)?,
            }
        }
        Ok(sizes.largest.get(&stem).map_or(summed, |size| summed.max(*size)))
    }

    /// The size in the largest head of every log that the ledger names.
    pub(in crate::files) fn sizes(&self) -> Result<HashMap<Stem, u64>> {
        let mut sizes = locked(&self.sizes);
        sizes.complete(self).map(|()| sizes.largest.clone())
    }

    /// Removes the summary, and what this handle has taken from it.
    pub(super) fn drop_summary(&self) -> Result<()> {
        if self.summary.len()? > 0 {
            self.summary.remove()?;
        }
        *locked(&self.sizes) = Sizes::default();
        Ok(())
    }

    /// Writes a new summary if the old one is far behind. The caller holds the lock, and has just
    /// written the last page at `offset`.
    pub(super) fn summarise(&self, offset: u64) -> Result<()> {
        let end = self.files[0].len()?;
        let old = Summary::open(&self.summary, &self.files[0]);
        if end.saturating_sub(old.map_or(0, |old| old.covered.len)) <= Summary::LAG_BYTES_MAX {
            return Ok(());
        }
        let mut sizes = Sizes::default();
        sizes.complete(self)?;
        Summary::write(&self.summary, &self.files[0], offset..end, sizes.largest)
    }

    /// Reports a summary that passes its CRCs and yet differs from the pages that it covers.
    pub(in crate::files) fn check_summary(&self) -> Result<Option<Damage>> {
        let Some(summary) = Summary::open(&self.summary, &self.files[0]) else { return Ok(None) };
        let Some((rows, pages)) = summary.rows().zip(self.sound_pages(0, summary.covered.len)?)
        else {
            return Ok(None);
        };
        let mut actual = Sizes::default();
        actual.add_pages(&pages);
        let is_right = rows.is_sorted_by(|a, b| a.0 < b.0)
            && rows.into_iter().collect::<HashMap<_, _>>() == actual.largest;
        Ok((!is_right).then(|| summary.forged()))
    }
}
