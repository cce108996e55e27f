//! The last write to each key of a log: sorted pages in the tables, with the log's tail on top.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Address, Entry, LogId, Record, Seq};
use turnseal_log::Tables;
use turnseal_projections::{Keys, Projection, Written};

use super::cache::digest;
use super::logs::Journal;
use super::pages::Pages;
use super::records::Resumable;
use crate::Result;

/// The table of the root.
pub(crate) const KEYS: &str = "keys";
/// A tail of this many records is merged into the pages.
const TAIL_RECORDS_MAX: Seq = 500;
/// A page that has grown to twice this many keys is split.
const PAGE_KEYS: usize = 256;
/// A longer value is read from the log.
const INLINE_BYTES_MAX: usize = 512;
const LOADED_PAGES_MAX: usize = 128;

pub(crate) struct KeyIndex {
    cache: Pages,
    /// How many records it has taken in, and how many of them are in the pages.
    pub(super) size: Seq,
    saved: Seq,
    /// In order of key. The first begins with the empty one.
    pages: Vec<PageRef>,
    loaded: HashMap<usize, Arc<Page>>,
    tail: Keys,
    /// Set once the tables have lost a page. They may keep none, as on a read-only disk.
    keeps_all: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct PageRef {
    first: String,
    number: usize,
    digest: u64,
}

type Page = BTreeMap<String, Slot>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Slot {
    Here(Written),
    InLog(Seq),
}

/// The keys to find.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Key(&'a str),
    Prefix(&'a str),
}

impl<'a> Wanted<'a> {
    fn start(self) -> &'a str {
        let (Self::Key(start) | Self::Prefix(start)) = self;
        start
    }

    fn takes(self, key: &str) -> bool {
        match self {
            Self::Key(wanted) => key == wanted,
            Self::Prefix(prefix) => key.starts_with(prefix),
        }
    }
}

impl Slot {
    fn of(written: &Written) -> Self {
        match &written.json {
            Some(json) if json.len() > INLINE_BYTES_MAX => Self::InLog(written.version),
            _ => Self::Here(written.clone()),
        }
    }
}

impl KeyIndex {
    pub(super) fn new(log: LogId) -> Self {
        let (cache, (pages, loaded, tail)) = (Pages { name: KEYS, log }, Default::default());
        Self { cache, size: 0, saved: 0, pages, loaded, tail, keeps_all: false }
    }

    /// The last write to each wanted key, deleted ones too, as of the log's end. It fails rather
    /// than skip a lost record.
    pub(super) async fn find(
        &mut self,
        journal: &Journal,
        wanted: Wanted<'_>,
    ) -> Result<BTreeMap<String, Written>> {
        // After a miss, another process may have stored a newer root. After two, only the log will do.
        let mut misses = 0;
        loop {
            let size = journal.store.size(&self.cache.log).await?;
            if misses < 2 && size.saturating_sub(self.saved) >= TAIL_RECORDS_MAX {
                self.restore(&*journal.store.tables().await?, size).await?;
            }
            self.fold_to(journal, size).await?;
            // Pages are made only once the answer is known, so that a fold from zero needs none.
            if let Some(found) = self.look_up(journal, wanted).await?
                && (self.size - self.saved < TAIL_RECORDS_MAX || self.save(journal).await?)
            {
                if self.loaded.len() > LOADED_PAGES_MAX && !self.keeps_all {
                    self.loaded.clear();
                }
                return Ok(found);
            }
            misses += 1;
            self.keeps_all |= misses == 2;
            self.reset();
        }
    }

    /// Whether the stored pages, if there are any, differ from a fold of the log.
    pub(crate) async fn is_wrong(
        journal: &Journal,
        log: &LogId,
        tables: &dyn Tables,
        size: Seq,
    ) -> Result<bool> {
        let (mut cached, mut folded) = (Self::new(log.clone()), Self::new(log.clone()));
        cached.restore(tables, size).await?;
        let saved = cached.saved;
        if !cached.cache.is_in_use(journal, saved, size).await? {
            return Ok(false);
        }
        folded.fold_to(journal, saved).await?;
        let mut expected = vec![Page::new(); cached.pages.len()];
        for (key, written) in folded.tail.starting_with("") {
            expected[cached.place_of(key)].insert(key.clone(), Slot::of(written));
        }
        for (PageRef { number, digest, .. }, expected) in cached.pages.iter().zip(expected) {
            let stored: Option<Page> = cached.cache.page(tables, *number, *digest).await?;
            if stored.is_some_and(|stored| stored != expected) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Starts from the stored root, if that is newer than this one's pages.
    async fn restore(&mut self, tables: &dyn Tables, size_max: Seq) -> Result<()> {
        if let Some((size, pages)) = self.cache.root::<Vec<PageRef>>(tables, size_max).await?
            && size > self.saved
            && pages.first().is_some_and(|page| page.first.is_empty())
            && pages.is_sorted_by(|a, b| a.first < b.first)
        {
            let mut numbers = Vec::from_iter(pages.iter().map(|page| page.number));
            numbers.sort_unstable();
            if numbers.into_iter().eq(0..pages.len()) {
                self.reset();
                (self.size, self.saved, self.pages) = (size, size, pages);
            }
        }
        Ok(())
    }

    async fn fold_to(&mut self, journal: &Journal, size: Seq) -> Result<()> {
        journal.records_of(&self.cache.log).strict().catch_up(self, size).await
    }

    fn place_of(&self, key: &str) -> usize {
        self.pages.partition_point(|page| page.first.as_str() <= key).saturating_sub(1)
    }

    /// The pages at these places, or `None` if one is lost.
    async fn load(
        &mut self,
        journal: &Journal,
        places: &[usize],
    ) -> Result<Option<Vec<Arc<Page>>>> {
        let refs = Vec::from_iter(places.iter().map(|at| &self.pages[*at]));
        if refs.iter().any(|page| !self.loaded.contains_key(&page.number)) {
            let tables = journal.store.tables().await?;
            for PageRef { number, digest, .. } in refs.iter().copied() {
                if !self.loaded.contains_key(number) {
                    let page: Option<Page> = self.cache.page(&*tables, *number, *digest).await?;
                    self.loaded.extend(page.map(|page| (*number, Arc::new(page))));
                }
            }
        }
        Ok(refs.iter().map(|page| self.loaded.get(&page.number).cloned()).collect())
    }

    /// `None` after a miss.
    async fn look_up(
        &mut self,
        journal: &Journal,
        wanted: Wanted<'_>,
    ) -> Result<Option<BTreeMap<String, Written>>> {
        let (start, mut found, mut in_log) = (wanted.start(), BTreeMap::new(), BTreeMap::new());
        for (key, written) in self.tail.starting_with(start) {
            if !wanted.takes(key) {
                break;
            }
            found.insert(key.clone(), written.clone());
        }
        let first = self.place_of(start);
        let count =
            self.pages.iter().skip(first + 1).take_while(|p| wanted.takes(&p.first)).count();
        let places = Vec::from_iter(first..self.pages.len().min(first + 1 + count));
        let Some(pages) = self.load(journal, &places).await? else { return Ok(None) };
        for page in pages {
            let from = page.range::<str, _>((Bound::Included(start), Bound::Unbounded));
            for (key, slot) in from.take_while(|(key, _)| wanted.takes(key)) {
                match slot {
                    _ if found.contains_key(key) => {}
                    Slot::Here(written) => drop(found.insert(key.clone(), written.clone())),
                    Slot::InLog(seq) => drop(in_log.insert(*seq, key.clone())),
                }
            }
        }
        let mut records = journal.records_of(&self.cache.log).strict();
        for (seq, key) in in_log {
            let mut one = Keys::default();
            records
                .each(seq..seq.saturating_add(1), |seq, record| apply(&mut one, seq, record))
                .await?;
            let Some(written) = one.get(&key).cloned() else { return Ok(None) };
            found.insert(key, written);
        }
        Ok(Some(found))
    }

    /// Merges the tail into the pages, and stores those. Returns false after a miss.
    async fn save(&mut self, journal: &Journal) -> Result<bool> {
        let mut changes = BTreeMap::<usize, Page>::new();
        for (key, written) in self.tail.starting_with("") {
            changes.entry(self.place_of(key)).or_default().insert(key.clone(), Slot::of(written));
        }
        if self.pages.is_empty() {
            self.pages.push(PageRef { first: String::new(), number: 0, digest: 0 });
            self.loaded.insert(0, Arc::default());
            changes.entry(0).or_default();
        }
        let places = Vec::from_iter(changes.keys().copied());
        let Some(old) = self.load(journal, &places).await? else { return Ok(false) };
        let mut rows = Vec::new();
        for ((at, mut changed), old) in changes.into_iter().zip(old) {
            let mut all = Page::clone(&old);
            all.append(&mut changed);
            let (count, mut all) = ((all.len() / PAGE_KEYS).max(1), all.into_iter());
            for piece in 0..count {
                let keys = if piece + 1 == count { usize::MAX } else { PAGE_KEYS };
                let page = Page::from_iter(all.by_ref().take(keys));
                let digest = digest(&page);
                let number = if piece == 0 { self.pages[at].number } else { self.pages.len() };
                match page.keys().next().filter(|_| piece > 0) {
                    Some(first) => {
                        self.pages.push(PageRef { first: first.clone(), number, digest })
                    }
                    None => self.pages[at].digest = digest,
                }
                rows.push(self.cache.row(number, &page));
                self.loaded.insert(number, Arc::new(page));
            }
        }
        self.pages.sort_by(|a, b| a.first.cmp(&b.first));
        (self.saved, self.tail) = (self.size, Keys::default());
        self.cache.save(journal, self.size, &self.pages, rows).await.map(|()| true)
    }
}

fn apply(keys: &mut Keys, seq: Seq, record: &Record) {
    if let Ok(event) = record.to_event() {
        keys.apply(&Entry { address: Address { seq, index: 0 }, at: record.at, event });
    }
}

impl Resumable for KeyIndex {
    fn size(&self) -> Seq {
        self.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        apply(&mut self.tail, seq, record);
    }

    fn reset(&mut self) {
        *self = Self { keeps_all: self.keeps_all, ..Self::new(self.cache.log.clone()) };
    }
}
