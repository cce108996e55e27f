//! The cache tables of a store in files.
//!
//! All tables are one ordered map, keyed by table name, a NUL and the row's key. No operation on a
//! handle fails: an error counts as a cache miss.
//!
//! A handle belongs to the *epoch* in which it was opened, and clearing the tables ends that epoch.
//! So a handle that was opened before a log was read cannot write that log's text back after a
//! redaction, and clearing waits for no handle.

mod chain;
mod folder;
mod keyspace;
mod rows;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use self::folder::TableFolder;
pub(crate) use self::keyspace::Keyspace;
use self::rows::{Pairs, Rows, full_key, keys_of};
use crate::threads::blocking;
use crate::{Patience, Result, Row, Tables};

/// Reading so few rows is quicker than a change of threads, and waits for no other process.
const BRIEF_ROWS_MAX: usize = 8;

/// Where a store's tables come from.
pub(crate) enum Index {
    /// Tables that only this process uses.
    Open(Keyspace),
    /// Files that any number of processes share.
    Folder(Arc<TableFolder>),
}

impl Index {
    pub(crate) fn tables(&self) -> Handle {
        match self {
            Self::Open(keyspace) => Handle(Arc::new(keyspace.open())),
            Self::Folder(folder) => Handle(Arc::new(folder.open())),
        }
    }

    /// Opens the tables without writing to the store.
    pub(crate) fn copy(&self) -> Handle {
        match self {
            Self::Open(_) => self.tables(),
            Self::Folder(folder) => Handle(Arc::new(folder.inspect())),
        }
    }

    /// Empties the tables, and in a folder removes every byte of them.
    pub(crate) fn clear(&self, patience: &Patience) -> Result<()> {
        match self {
            Self::Open(keyspace) => keyspace.clear(),
            Self::Folder(folder) => folder.clear(patience),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Handle(Arc<dyn Rows>);

impl Handle {
    pub(crate) fn value(&self, table: &str, key: &[u8]) -> Option<Vec<u8>> {
        self.0.get(&full_key(table, key))
    }

    pub(crate) fn rows(&self, table: &str, prefix: &[u8], count: usize) -> Pairs {
        let mut rows = self.0.range(&keys_of(table, prefix), count);
        rows.iter_mut().for_each(|(key, _)| drop(key.drain(..=table.len())));
        rows
    }

    pub(crate) fn put(&self, rows: Vec<Row>) {
        if !rows.is_empty() {
            let pair = |row: Row| (full_key(row.table, &row.key), row.value);
            self.0.write(rows.into_iter().map(pair).collect());
        }
    }
}

#[async_trait]
impl Tables for Handle {
    async fn get_many(
        &self,
        table: &'static str,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let (this, is_brief) = (self.clone(), keys.len() <= BRIEF_ROWS_MAX);
        let get = move || Ok(keys.iter().map(|key| this.value(table, key)).collect());
        if is_brief { get() } else { blocking(get).await }
    }

    async fn scan(&self, table: &'static str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.scan_prefix(table, &[], usize::MAX).await
    }

    async fn scan_prefix(&self, table: &'static str, prefix: &[u8], count: usize) -> Result<Pairs> {
        let (this, prefix) = (self.clone(), prefix.to_vec());
        let scan = move || Ok(this.rows(table, &prefix, count));
        if count <= BRIEF_ROWS_MAX { scan() } else { blocking(scan).await }
    }

    async fn write(&self, rows: Vec<Row>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let this = self.clone();
        blocking(move || {
            this.put(rows);
            Ok(())
        })
        .await
    }
}
