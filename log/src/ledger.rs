//! The ledger: one more Merkle tree, whose leaves are the heads that a store's logs have had.
//!
//! A signature on its root therefore covers every log, and shows one that is dropped or rolled back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Origin};

use crate::leaf::{Salt, ledger_leaf, random};
use crate::merkle::Frontier;
use crate::{Damage, Hash, Head, Nature, Result};

const ENTRIES_PER_PAGE_MAX: usize = 4096;

/// One head of one log. It keeps the whole frontier, so that a log whose end is lost can continue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) log: LogId,
    pub(crate) frontier: Frontier,
    pub(crate) salt: Salt,
}

/// The entries of one write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    pub(crate) origin: Origin,
    /// The ledger before them, so that a writer need read only the last page.
    pub(crate) start: Frontier,
    pub(crate) entries: Vec<Entry>,
}

/// A store's ledger, or its last entries, as it was when it was read.
#[derive(Debug)]
pub struct Ledger {
    pub(crate) origin: Origin,
    /// The tree of the entries that were not read.
    pub(crate) start: Frontier,
    /// Every later entry that could be read, in order.
    pub(crate) entries: Vec<Entry>,
    /// How many entries come before the first fault, and that fault.
    fault: Option<(u64, Damage)>,
}

/// The pages that add `entries` to the tree `start`.
pub(crate) fn paged(origin: Origin, mut start: Frontier, entries: &[Entry]) -> Vec<Page> {
    let page = |entries: &[Entry]| {
        let page = Page { origin, start: start.clone(), entries: entries.to_vec() };
        start = page.end();
        page
    };
    entries.chunks(ENTRIES_PER_PAGE_MAX).map(page).collect()
}

impl Entry {
    pub(crate) fn new(log: LogId, frontier: Frontier) -> Result<Self> {
        Ok(Self { log, frontier, salt: random()? })
    }

    pub(crate) fn leaf(&self) -> Hash {
        ledger_leaf(&self.salt, &self.log, self.frontier.head())
    }
}

impl Page {
    pub(crate) fn is_sound(&self) -> bool {
        self.start.is_sound() && self.entries.iter().all(|entry| entry.frontier.is_sound())
    }

    pub(crate) fn end(&self) -> Frontier {
        let mut frontier = self.start.clone();
        self.entries.iter().for_each(|entry| frontier.push(entry.leaf()));
        frontier
    }
}

impl Ledger {
    pub(crate) fn new(origin: Origin, pages: impl IntoIterator<Item = Page>) -> Self {
        Self::after(origin, Frontier::default(), pages)
    }

    /// The end of a ledger, unless these pages have a fault.
    pub(crate) fn ending_in(origin: Origin, pages: Vec<Page>) -> Option<Self> {
        let ledger = Self::after(origin, pages.first()?.start.clone(), pages);
        ledger.fault.is_none().then_some(ledger)
    }

    fn after(origin: Origin, start: Frontier, pages: impl IntoIterator<Item = Page>) -> Self {
        let mut end = start.clone();
        let mut ledger = Self { origin, start, entries: Vec::new(), fault: None };
        for page in pages {
            let (expected, found) = (end.size(), page.start.size());
            let damage = if found > expected {
                let cause = format!("entries {expected} to {} of the ledger are lost", found - 1);
                Some(Damage::new(Nature::Missing, cause))
            } else {
                let cause = format!("the ledger's entries before {found} do not hash to its root");
                (page.start != end).then(|| Damage::new(Nature::Rewrite, cause))
            };
            ledger.fault = ledger.fault.or(damage.map(|damage| (expected, damage)));
            end = page.end();
            ledger.entries.extend(page.entries);
        }
        ledger
    }

    /// The number of entries, without any that could not be read.
    pub fn size(&self) -> u64 {
        self.start.size() + self.entries.len() as u64
    }

    /// Those of the first `size` entries that were read.
    fn first(&self, size: u64) -> impl Iterator<Item = &Entry> {
        let count = size.saturating_sub(self.start.size());
        self.entries.iter().take(count.try_into().unwrap_or(usize::MAX))
    }

    /// Where the ledger is not one unbroken tree.
    pub fn damage(&self) -> Option<&Damage> {
        self.fault.as_ref().map(|(_, damage)| damage)
    }

    /// Each log's heads among the first `size` entries.
    pub fn heads(&self, size: u64) -> BTreeMap<LogId, Vec<Head>> {
        let mut heads = BTreeMap::<LogId, Vec<Head>>::new();
        for entry in self.first(size) {
            heads.entry(entry.log.clone()).or_default().push(entry.frontier.head());
        }
        heads
    }

    /// The head of the first `size` entries, computed from them alone.
    pub(crate) fn head_at(&self, size: u64) -> Result<Head, Box<Damage>> {
        if let Some((_, damage)) = self.fault.as_ref().filter(|(sound, _)| *sound < size) {
            return Err(damage.clone().into());
        }
        let mut frontier = self.start.clone();
        self.first(size).for_each(|entry| frontier.push(entry.leaf()));
        Ok(frontier.head())
    }
}

#[cfg(test)]
mod tests;
