//! The rows of the local session index. The first byte of a key says what kind of row it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Seq, SessionId, Timestamp};
use turnseal_log::{Row, Tables};

use crate::Result;
use crate::journal::{codec, decode, key, row};
use crate::read::index::cut_name;
use crate::read::summary::Counts;

pub(crate) const TABLE: &str = "sessions";

/// A log's [`Member`].
pub(super) const MEMBER: u8 = b'm';
/// A [`Group`], by its number.
const GROUP: u8 = b'g';
/// The links that begin with the same bits, each with its group.
const LINKS: u8 = b'l';
/// The group of a session with this name.
pub(super) const NAME: u8 = b'n';
/// The group of each session, latest first: of all, of those without a parent, and of those without
/// a parent in the store.
pub(super) const ORDERS: [u8; 3] = *b"012";

/// Groups are joined smaller into larger, so a longer chain is no index's.
const JOINS_MAX: usize = 40;

/// The size of a log, and of its amendment log.
pub(super) type Sizes = (Seq, Seq);

/// The row under the empty key. Without it, the others mean nothing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Root {
    /// Where in the ledger the index has got to.
    pub(super) bookmark: Vec<u8>,
    /// How often it has been written.
    version: u64,
    pub(super) groups: u32,
    /// How many rows each order has.
    pub(super) ordered: [u64; 3],
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) sizes: Sizes,
    pub(super) group: u32,
    /// The length and digest of each list of links that has been taken in.
    pub(super) linked: [(usize, u64); 5],
    /// The keys of its names and of its places in the orders.
    pub(super) keys: Vec<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Group {
    Logs(Vec<LogId>),
    /// It has become a part of this one.
    Joined(u32),
}

pub(super) fn member_key(log: &LogId) -> Vec<u8> {
    [&[MEMBER], &key(log)[..]].concat()
}

pub(super) fn group_key(group: u32) -> Vec<u8> {
    [&[GROUP], &group.to_be_bytes()[..]].concat()
}

pub(super) fn links_key(link: u64) -> Vec<u8> {
    [&[LINKS], &((link >> 50) as u16).to_be_bytes()[..]].concat()
}

/// The start of the keys of names that begin with `name`. A NUL ends a whole name.
pub(super) fn name_prefix(name: &str) -> Vec<u8> {
    [&[NAME], cut_name(name).as_bytes()].concat()
}

pub(super) fn order_key(order: u8, at: Timestamp, id: &SessionId) -> Vec<u8> {
    let latest_first = i64::MAX.abs_diff(at.millis()).to_be_bytes();
    [&[order], &latest_first[..], id.as_str().as_bytes()].concat()
}

impl Root {
    pub(super) async fn read(tables: &dyn Tables) -> Result<Option<Self>> {
        Ok(tables.get(TABLE, &[]).await?.and_then(|bytes| decode(&bytes, |_| true)))
    }

    pub(super) fn counts(&self) -> Counts {
        let [sessions, parentless, families] = self.ordered;
        Counts { sessions, subagents: sessions.saturating_sub(parentless), families }
    }
}

/// Makes the next query build the index anew.
pub(crate) async fn discard(tables: &dyn Tables) -> Result<()> {
    let root =
        tables.get(TABLE, &[]).await?.map(|_| Row { table: TABLE, key: Vec::new(), value: None });
    Ok(tables.write(root.into_iter().collect()).await?)
}

/// The stored index, with changes that have not been written.
pub(super) struct Index {
    pub(super) tables: Arc<dyn Tables>,
    pub(super) root: Root,
    /// Whether it starts empty, and so replaces all that is stored.
    pub(super) is_new: bool,
    /// Set if a row that must exist does not, or if a log is damaged.
    pub(super) is_broken: bool,
    changes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Index {
    pub(super) fn new(tables: &Arc<dyn Tables>, root: Option<Root>) -> Self {
        let (is_new, root) = (root.is_none(), root.unwrap_or_default());
        Self { tables: tables.clone(), root, is_new, is_broken: false, changes: BTreeMap::new() }
    }

    pub(super) async fn get_many<T: DeserializeOwned>(
        &mut self,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<T>>> {
        let is_stored = |key: &&Vec<u8>| !self.is_new && !self.changes.contains_key(*key);
        let mut stored = Vec::new().into_iter();
        if keys.iter().any(|key| is_stored(&key)) {
            let wanted = keys.iter().filter(is_stored).cloned().collect();
            stored = self.tables.get_many(TABLE, wanted).await?.into_iter();
        }
        let get = |key: &Vec<u8>| {
            let bytes = self.changes.get(key).cloned().unwrap_or_else(|| stored.next().flatten());
            self.parse(&bytes?)
        };
        Ok(keys.iter().map(get).collect())
    }

    pub(super) fn parse<T: DeserializeOwned>(&mut self, bytes: &[u8]) -> Option<T> {
        codec().deserialize(bytes).inspect_err(|_| self.is_broken = true).ok()
    }

    pub(super) fn put(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.changes.insert(key, codec().serialize(value).ok());
    }

    pub(super) fn delete(&mut self, key: Vec<u8>) {
        self.changes.insert(key, None);
    }

    /// What these groups have become, each with its logs.
    pub(super) async fn groups(
        &mut self,
        numbers: impl IntoIterator<Item = u32>,
    ) -> Result<BTreeMap<u32, Vec<LogId>>> {
        let (mut numbers, mut found) = (Vec::from_iter(numbers), BTreeMap::new());
        for _ in 0..JOINS_MAX {
            numbers.sort_unstable();
            numbers.dedup();
            let groups = self.get_many(numbers.iter().copied().map(group_key).collect()).await?;
            for (number, group) in std::mem::take(&mut numbers).into_iter().zip(groups) {
                match group {
                    Some(Group::Logs(logs)) => drop(found.insert(number, logs)),
                    Some(Group::Joined(into)) => numbers.push(into),
                    None => self.is_broken = true,
                }
            }
            if numbers.is_empty() {
                return Ok(found);
            }
        }
        self.is_broken = true;
        Ok(found)
    }

    /// Every row whose key begins with `kind`.
    pub(super) async fn all(&self, kind: u8) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let mut rows = BTreeMap::new();
        if !self.is_new {
            rows.extend(self.tables.scan_prefix(TABLE, &[kind], usize::MAX).await?);
        }
        for (key, value) in self.changes.range(vec![kind]..vec![kind + 1]) {
            match value {
                Some(value) => rows.insert(key.clone(), value.clone()),
                None => rows.remove(key),
            };
        }
        Ok(rows)
    }

    /// Writes the changes at once, so that a reader sees all of them or none.
    pub(super) async fn save(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_new) {
            for (key, _) in self.tables.scan(TABLE).await? {
                self.changes.entry(key).or_insert(None);
            }
        }
        self.root.version += 1;
        self.changes.insert(Vec::new(), row(TABLE, &[], 0, &self.root).value);
        let rows = std::mem::take(&mut self.changes).into_iter();
        Ok(self
            .tables
            .write(rows.map(|(key, value)| Row { table: TABLE, key, value }).collect())
            .await?)
    }
}
