//! The cache tables of a store in files: in sled if it can be opened, and otherwise in memory.
//!
//! sled 0.34 locks out other processes, writes when it opens, and can panic on damage. So the local
//! store opens it briefly behind its own lock, and deletes it at any error: the tables can be
//! rebuilt from the logs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{fs, io};

use async_trait::async_trait;

use crate::disk::{File, Guard, LockMode, sync_parent};
use crate::sled_db::database::Database;
use crate::sled_db::guard::{Holds, ensure_room, guarded, open_sled, open_sled_copy};
use crate::sled_db::packs::{Pairs, SledTables, full_key};
use crate::threads::{blocking, locked};
use crate::{Error, Result, Row, Tables};

/// Where a store's tables come from.
pub(crate) enum Index {
    /// Tables that stay open.
    Open(Keyspace),
    /// A sled folder shared with other processes, open while any handle to it lives.
    Folder { folder: PathBuf, lock: File, open: Mutex<Weak<Rows>> },
}

impl Index {
    pub(crate) fn tables(&self) -> Keyspace {
        match self {
            Self::Open(keyspace) => keyspace.clone(),
            Self::Folder { folder, lock, open } => {
                let mut open = locked(open);
                let keyspace = open.upgrade().map(Keyspace);
                let keyspace = keyspace.or_else(|| Lease::take(folder, lock));
                let keyspace =
                    keyspace.or_else(|| Self::open_copy(folder, lock).ok()).unwrap_or_default();
                *open = Arc::downgrade(&keyspace.0);
                keyspace
            }
        }
    }

    /// Opens the tables without writing to the store. sled writes on opening, so this uses a copy.
    pub(crate) fn copy(&self) -> Keyspace {
        match self {
            Self::Open(keyspace) => keyspace.clone(),
            Self::Folder { folder, lock, open } => {
                let open = locked(open).upgrade().map(Keyspace);
                open.or_else(|| Self::open_copy(folder, lock).ok()).unwrap_or_default()
            }
        }
    }

    /// Empties the tables, and in a folder removes every byte of them. It waits for their handles.
    pub(crate) fn clear(&self) -> Result<()> {
        if !matches!(self, Self::Open(Keyspace(rows)) if matches!(**rows, Rows::Memory(_))) {
            crate::sled_db::copies::remove_abandoned();
        }
        match self {
            Self::Open(keyspace) => {
                keyspace.clear().map_err(|e| Error::io("clear", "the tables", e))
            }
            Self::Folder { folder, lock, .. } => {
                let _guard = lock.lock(LockMode::Write)?;
                let removed = if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
                let synced = removed.and_then(|()| sync_parent(folder));
                synced.map_err(|cause| {
                    Error::io("remove the cached text in", folder.display(), cause)
                })
            }
        }
    }

    fn open_copy(folder: &Path, lock: &File) -> io::Result<Keyspace> {
        let _guard = lock.lock(LockMode::Read).map_err(io::Error::other)?;
        let (db, copy) = open_sled_copy(folder, Holds::Tables)?;
        let lease = Lease::new(copy.path(), None, Box::new(copy));
        Ok(Keyspace(Arc::new(Rows::Leased((*db).clone(), lease))))
    }
}

/// Exclusive use of a sled folder. It must be dropped after the database.
pub(crate) struct Lease {
    folder: PathBuf,
    /// The lock of the store that the folder lies in, unless it is a copy.
    lock: Option<File>,
    failed: AtomicBool,
    _guard: Guard,
}

impl Lease {
    fn new(folder: PathBuf, lock: Option<File>, guard: Guard) -> Self {
        Self { folder, lock, failed: AtomicBool::new(false), _guard: guard }
    }

    fn is_in_place(&self) -> bool {
        self.lock.as_ref().is_none_or(File::is_in_place)
    }

    /// The tables in `folder`, or `None` if the disk is read-only or full.
    fn take(folder: &Path, lock: &File) -> Option<Keyspace> {
        let lease =
            Self::new(folder.to_owned(), Some(lock.clone()), lock.lock(LockMode::Write).ok()??);
        // The store may have gone during the wait for the lock.
        if !lease.is_in_place() {
            return None;
        }
        let db = open_sled(folder, Holds::Tables).or_else(|_| {
            ensure_room(folder, 0)?;
            fs::remove_dir_all(folder)?;
            open_sled(folder, Holds::Tables)
        });
        Some(Keyspace(Arc::new(Rows::Leased((*db.ok()?).clone(), lease))))
    }

    /// Runs an operation that writes about `bytes`. After any failure it returns the default.
    fn attempt<T: Default>(
        &self,
        tree: &sled::Tree,
        bytes: Option<u64>,
        operation: impl FnOnce(SledTables) -> sled::Result<T>,
    ) -> T {
        let is_full = bytes.is_some_and(|bytes| ensure_room(&self.folder, bytes).is_err());
        let is_gone = bytes.is_some() && !self.is_in_place();
        if is_full || is_gone || self.failed.load(Ordering::Relaxed) {
            return T::default();
        }
        let done = guarded(|| operation(SledTables { tree, folder: &self.folder }));
        done.inspect_err(|_| self.failed.store(true, Ordering::Relaxed)).unwrap_or_default()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if *self.failed.get_mut() && self.is_in_place() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

pub(crate) enum Rows {
    Memory(Mutex<BTreeMap<Vec<u8>, Vec<u8>>>),
    Leased(sled::Tree, Lease),
    Within(Arc<Database>),
}

/// All tables in one ordered map, keyed by table name, a NUL and the row's key.
///
/// No operation fails: an error counts as a cache miss.
#[derive(Clone)]
pub(crate) struct Keyspace(Arc<Rows>);

impl Default for Keyspace {
    fn default() -> Self {
        Self(Arc::new(Rows::Memory(Mutex::default())))
    }
}

impl Keyspace {
    pub(crate) fn within(database: Arc<Database>) -> Self {
        Self(Arc::new(Rows::Within(database)))
    }

    fn value(&self, table: &str, key: &[u8]) -> Option<Vec<u8>> {
        match &*self.0 {
            Rows::Memory(map) => locked(map).get(&full_key(table, key)).cloned(),
            Rows::Leased(tree, lease) => lease.attempt(tree, None, |rows| rows.get(table, key)),
            Rows::Within(database) => {
                Some(database.tables(None, |tree| tree.get(full_key(table, key))).ok()??.to_vec())
            }
        }
    }

    pub(crate) fn rows(&self, table: &str) -> Pairs {
        let prefix = full_key(table, &[]);
        let row = |key: &[u8], value: &[u8]| (key[prefix.len()..].to_vec(), value.to_vec());
        let scan = |tree: &sled::Tree| {
            tree.scan_prefix(&prefix).map(|pair| pair.map(|(k, v)| row(&k, &v))).collect()
        };
        match &*self.0 {
            Rows::Memory(map) => (locked(map).range(prefix.clone()..))
                .take_while(|(key, _)| key.starts_with(&prefix))
                .map(|(key, value)| row(key, value))
                .collect(),
            Rows::Leased(tree, lease) => lease.attempt(tree, None, |rows| rows.scan(table)),
            Rows::Within(database) => database.tables(None, scan).unwrap_or_default(),
        }
    }

    pub(crate) fn put(&self, rows: Vec<Row>) {
        if rows.is_empty() {
            return;
        }
        let bytes = rows.iter().map(|row| row.key.len() + row.value.as_ref().map_or(0, Vec::len));
        let bytes = Some(bytes.sum::<usize>() as u64);
        match &*self.0 {
            Rows::Memory(map) => {
                let mut map = locked(map);
                for Row { table, key, value } in rows {
                    match value {
                        Some(value) => map.insert(full_key(table, &key), value),
                        None => map.remove(&full_key(table, &key)),
                    };
                }
            }
            Rows::Leased(tree, lease) => lease.attempt(tree, bytes, |tables| tables.write(rows)),
            Rows::Within(database) => drop(database.tables(bytes, |tree| {
                for Row { table, key, value } in rows {
                    match value {
                        Some(value) => tree.insert(full_key(table, &key), value)?,
                        None => tree.remove(full_key(table, &key))?,
                    };
                }
                tree.flush()
            })),
        }
    }

    fn clear(&self) -> io::Result<()> {
        match &*self.0 {
            Rows::Memory(map) => locked(map).clear(),
            Rows::Leased(tree, _) => guarded(|| tree.clear())?,
            Rows::Within(database) => database.tables(Some(0), |tree| tree.clear())?,
        }
        Ok(())
    }
}

#[async_trait]
impl Tables for Keyspace {
    async fn get(&self, table: &'static str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let (this, key) = (self.clone(), key.to_vec());
        blocking(move || Ok(this.value(table, &key))).await
    }

    async fn scan(&self, table: &'static str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let this = self.clone();
        blocking(move || Ok(this.rows(table))).await
    }

    async fn write(&self, rows: Vec<Row>) -> Result<()> {
        let this = self.clone();
        blocking(move || {
            this.put(rows);
            Ok(())
        })
        .await
    }
}
