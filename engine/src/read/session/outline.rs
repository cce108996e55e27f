//! The outline of a session of appended events, of which a page loads only the turns near it.
//!
//! The latest turns are an [`Outline`] that takes in new events. Older ones lie in blocks, each a
//! page in the tables. An event that reaches back into a block brings that block, and all later
//! ones, into the outline again.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Address, Entry, Event, LogId, RecordKind, Seq, TrackId};
use turnseal_formats::Decoder;
use turnseal_log::Tables;
use turnseal_projections::{Cursor, Outline, PAGE_TURNS_MAX, TurnHead, TurnOrder, turn_id_at};

use crate::Result;
use crate::journal::{Journal, Pages, digest};

/// The table of the root.
pub(crate) const OUTLINE: &str = "outline";
/// The turns in a block, and the fewest that stay in the outline.
const BLOCK_TURNS: usize = 64;
/// The root is stored again after this many records.
const UNSAVED_RECORDS_MAX: Seq = 500;

pub(crate) struct PagedOutline {
    cache: Pages,
    /// How many records it has taken in, and how many the stored root has.
    pub(crate) size: Seq,
    saved: Seq,
    root: Root,
    loaded: HashMap<usize, Arc<Vec<TurnHead>>>,
    /// How many blocks are stored as they are here.
    saved_blocks: usize,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Root {
    latest: Outline,
    blocks: Vec<Block>,
    /// The hash of each id in a block, with that block, in order. Ids that tell their record are
    /// left out.
    ids: Vec<(u32, u32)>,
    /// Whether the log holds an imported or erased record, so that this is not its outline.
    is_mixed: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Block {
    /// The first event of its turns, and the last that queued or started one.
    first: Address,
    last: Address,
    has_open_turn: bool,
    digest: u64,
}

fn hash(id: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes()) as u32
}

/// Where a turn stands in the order: at its start, or until then where it was queued.
fn place(head: &TurnHead) -> Address {
    head.started.map_or(head.first, |(at, _)| at)
}

impl Root {
    /// The first block that `entry` may change.
    fn reached_by(&self, entry: &Entry) -> Option<usize> {
        self.blocks.first()?;
        if matches!(entry.event, Event::SessionClosed { .. }) {
            return self.blocks.iter().position(|block| block.has_open_turn);
        }
        if self.latest.reaches_back(entry) {
            return Some(0);
        }
        let id = self.latest.unknown_turn(entry)?;
        let found = self.ids.get(self.ids.partition_point(|(known, _)| *known < hash(&id)));
        let by_hash = found.filter(|(known, _)| *known == hash(&id)).map(|(_, at)| *at as usize);
        let seq = id.rsplit('-').next().and_then(|seq| seq.parse().ok());
        let is_older = |seq: &Seq| self.latest.heads().first().is_none_or(|h| *seq < h.first.seq);
        let seq = seq.filter(|seq| is_older(seq) && turn_id_at(*seq) == id);
        let by_seq = seq.and_then(|seq| self.block_of(Address { seq, index: u32::MAX }));
        by_hash.into_iter().chain(by_seq).min()
    }

    fn block_of(&self, first: Address) -> Option<usize> {
        self.blocks.partition_point(|block| block.first <= first).checked_sub(1)
    }

    /// Moves up to `count` blocks of turns out of the outline, and returns them with their numbers.
    fn shelve(&mut self, count: usize) -> Vec<(usize, Arc<Vec<TurnHead>>)> {
        let count = count.min(self.latest.settled_turns() / BLOCK_TURNS);
        if count == 0 {
            return Vec::new();
        }
        let (mut heads, mut shelved) =
            (self.latest.take_first(count * BLOCK_TURNS).into_iter(), Vec::new());
        for number in self.blocks.len()..self.blocks.len() + count {
            let heads = Vec::from_iter(heads.by_ref().take(BLOCK_TURNS));
            let named = heads.iter().filter(|head| head.id != turn_id_at(head.first.seq));
            self.ids.extend(named.map(|head| (hash(&head.id), number as u32)));
            self.blocks.push(Block {
                first: heads[0].first,
                last: heads.iter().map(place).fold(heads[0].first, Address::max),
                has_open_turn: heads.iter().any(|head| !head.status.has_ended()),
                digest: digest(&heads),
            });
            shelved.push((number, Arc::new(heads)));
        }
        self.ids.sort();
        shelved
    }

    /// The blocks that, with the outline, hold the `limit` turns before `cursor` and one more.
    fn blocks_for(&self, cursor: Option<Cursor>, limit: usize) -> Vec<usize> {
        // A queued turn moves when it starts, so the cursor's turn stands between these two.
        let (earliest, mut end) = (cursor.map(Cursor::before), self.blocks.len());
        let is_earlier = |at: Address| earliest.is_none_or(|earliest| at < earliest);
        let heads = self.latest.heads();
        if let Some(earliest) = earliest.filter(|at| heads.first().is_none_or(|h| *at < h.first)) {
            let latest = self.block_of(earliest).map_or(earliest, |at| self.blocks[at].last);
            end = self.blocks.partition_point(|block| block.first <= latest);
        }
        let (mut start, mut count) = (end, heads.iter().filter(|h| is_earlier(place(h))).count());
        while count <= limit.clamp(1, PAGE_TURNS_MAX) && start > 0 {
            start -= 1;
            count += if is_earlier(self.blocks[start].last) { BLOCK_TURNS } else { 0 };
        }
        let floor = self.blocks.get(start).map(|b| b.first).or(heads.first().map(|h| h.first));
        (0..end).filter(|at| Some(self.blocks[*at].last) >= floor).collect()
    }
}

impl PagedOutline {
    pub(crate) fn new(log: LogId) -> Self {
        let (cache, (root, loaded)) = (Pages { name: OUTLINE, log }, Default::default());
        Self { cache, size: 0, saved: 0, root, loaded, saved_blocks: 0 }
    }

    /// The turns that [`TurnOrder::page`] selects as of the log's end, and the next cursor; or
    /// `None` unless the log holds appended events and nothing else. It fails rather than skip a
    /// lost record.
    pub(crate) async fn page(
        &mut self,
        journal: &Journal,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> Result<Option<(Vec<TurnHead>, Option<Cursor>)>> {
        let size = journal.store.size(&self.cache.log).await?;
        if self.size == 0 && size >= UNSAVED_RECORDS_MAX {
            self.restore(&*journal.store.tables().await?, size).await?;
        }
        let blocks = loop {
            if self.fold_to(journal, size).await? {
                if self.root.is_mixed || size == 0 {
                    return Ok(None);
                }
                self.save(journal).await?;
                if let Some(blocks) =
                    self.load(journal, self.root.blocks_for(cursor, limit)).await?
                {
                    break blocks;
                }
            }
            // A fold from zero has every block in memory, so it cannot miss.
            *self = Self::new(self.cache.log.clone());
        };
        let heads = blocks.iter().flat_map(|block| block.iter());
        let heads = Vec::from_iter(heads.chain(self.root.latest.heads()));
        let order = TurnOrder::new(&self.cache.log.name, size, heads.iter().map(|head| (0, *head)));
        let selection = order.page(cursor, limit)?;
        Ok(Some((selection.turns.iter().map(|at| heads[*at].clone()).collect(), selection.next)))
    }

    /// Whether the stored rows, if there are any, differ from a fold of the log.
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
        folded.root.latest.take_first(0);
        for (number, expected) in folded.root.shelve(cached.root.blocks.len()) {
            let digest = cached.root.blocks[number].digest;
            let stored: Option<Vec<TurnHead>> = cached.cache.page(tables, number, digest).await?;
            if stored.is_some_and(|stored| stored != *expected) {
                return Ok(true);
            }
        }
        Ok(cached.root != folded.root)
    }

    async fn restore(&mut self, tables: &dyn Tables, size_max: Seq) -> Result<()> {
        if let Some((size, mut root)) = self.cache.root::<Root>(tables, size_max).await? {
            root.latest.take_first(0);
            (self.size, self.saved, self.saved_blocks) = (size, size, root.blocks.len());
            self.root = root;
        }
        Ok(())
    }

    /// Takes in the records up to `size`. Returns false if it must start again, because a block is
    /// lost or an amendment has changed records that it had taken in.
    async fn fold_to(&mut self, journal: &Journal, size: Seq) -> Result<bool> {
        let (mut seqs, is_resumed) = (self.size..size, self.size > 0);
        let mut records = journal.records_of(&self.cache.log).strict();
        let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
        while !self.root.is_mixed
            && let Some(stretch) = records.next(&mut seqs).await?
        {
            for (seq, record) in stretch.iter() {
                if record.track != TrackId::TYPED || record.is_erased() {
                    self.root = Root { is_mixed: true, ..Root::default() };
                    self.loaded.clear();
                    break;
                } else if record.kind != RecordKind::AMENDMENT {
                    decoder.decode(seq, record, &mut entries);
                } else if is_resumed {
                    return Ok(false);
                }
                while let Some(entry) = entries.pop() {
                    if let Some(first) = self.root.reached_by(&entry)
                        && !self.unshelve(journal, first).await?
                    {
                        return Ok(false);
                    }
                    self.root.latest.place(&entry);
                }
                self.size = seq + 1;
            }
        }
        Ok(true)
    }

    /// Brings the blocks from `first` on back into the outline. Returns false if one is lost.
    async fn unshelve(&mut self, journal: &Journal, first: usize) -> Result<bool> {
        let numbers = Vec::from_iter(first..self.root.blocks.len());
        let Some(blocks) = self.load(journal, numbers).await? else { return Ok(false) };
        self.loaded.retain(|number, _| *number < first);
        self.root.latest.put_first(blocks.into_iter().flat_map(Arc::unwrap_or_clone).collect());
        self.root.blocks.truncate(first);
        self.root.ids.retain(|(_, number)| (*number as usize) < first);
        self.saved_blocks = self.saved_blocks.min(first);
        Ok(true)
    }

    /// These blocks, or `None` if one is lost.
    async fn load(
        &mut self,
        journal: &Journal,
        numbers: Vec<usize>,
    ) -> Result<Option<Vec<Arc<Vec<TurnHead>>>>> {
        let missing = Vec::from_iter(numbers.iter().filter(|at| !self.loaded.contains_key(at)));
        if !missing.is_empty() {
            let tables = journal.store.tables().await?;
            for number in missing {
                let digest = self.root.blocks[*number].digest;
                let heads: Option<Vec<TurnHead>> =
                    self.cache.page(&*tables, *number, digest).await?;
                self.loaded.extend(heads.map(|heads| (*number, Arc::new(heads))));
            }
        }
        Ok(numbers.iter().map(|number| self.loaded.get(number).cloned()).collect())
    }

    /// Moves old turns into blocks, and stores what has changed once that is worth it.
    async fn save(&mut self, journal: &Journal) -> Result<()> {
        let count = (self.root.latest.heads().len() / BLOCK_TURNS).saturating_sub(1);
        self.loaded.extend(self.root.shelve(count));
        if self.size - self.saved >= UNSAVED_RECORDS_MAX {
            let row = |number| Some(self.cache.row(number, &**self.loaded.get(&number)?));
            let rows = Vec::from_iter((self.saved_blocks..self.root.blocks.len()).filter_map(row));
            self.cache.save(journal, self.size, &self.root, rows).await?;
            (self.saved, self.saved_blocks) = (self.size, self.root.blocks.len());
        }
        Ok(())
    }
}
