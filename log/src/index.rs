//! The tables of a store: sled where it works, memory where it does not.
//!
//! sled 0.34 locks out other processes, writes when it opens, and can answer damage with a panic.
//! So the local store opens it briefly behind a lock of its own, and throws it away at any sign of
//! trouble: everything in it can be rebuilt from the logs.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_trait::async_trait;

use crate::disk::{File, Guard, LockMode, create_private_dir};
use crate::files::{blocking, locked};
use crate::{Result, Row, Tables};

const CACHE_BYTES: u64 = 16 << 20;
/// The private folder, within a temporary one, that holds a copy.
const COPY: &str = "sled";

/// Runs a sled operation, turning a panic into an error.
pub(crate) fn guarded<T>(operation: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) => Err(error),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "the sled database is damaged")),
    }
}

/// Opens the sled database in `folder`.
pub(crate) fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    create_private_dir(folder)?;
    let config = sled::Config::new().path(folder).flush_every_ms(None).cache_capacity(CACHE_BYTES);
    // sled's own lock can outlive its last handle by a moment, and is told only by its text.
    let is_locked = |error: &io::Error| error.to_string().contains("could not acquire lock");
    for _ in 0..200 {
        match guarded(|| config.open()) {
            Err(error) if is_locked(&error) => std::thread::sleep(Duration::from_millis(10)),
            // A kill during an earlier open can leave a half-written snapshot, which sled trips on.
            Err(_) if remove_unfinished_snapshots(folder)? => {}
            result => return result,
        }
    }
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "another process has it open"))
}

fn remove_unfinished_snapshots(folder: &Path) -> io::Result<bool> {
    let mut removed = false;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(path)?;
            removed = true;
        }
    }
    Ok(removed)
}

/// Where a store's tables come from.
pub(crate) enum Index {
    /// Tables that stay open.
    Open(Keyspace),
    /// A sled folder shared with other processes, open while any handle to it lives.
    Shared { folder: PathBuf, lock: File, open: Mutex<Weak<Rows>> },
}

impl Index {
    pub(crate) fn tables(&self) -> Keyspace {
        match self {
            Self::Open(keyspace) => keyspace.clone(),
            Self::Shared { folder, lock, open } => {
                let mut open = locked(open);
                let keyspace = open.upgrade().map(Keyspace);
                let keyspace = keyspace.or_else(|| Lease::take(folder, lock)).unwrap_or_default();
                *open = Arc::downgrade(&keyspace.0);
                keyspace
            }
        }
    }

    /// The tables without a write to the store. sled cannot open so, hence a temporary copy.
    pub(crate) fn copy(&self) -> Keyspace {
        match self {
            Self::Open(keyspace) => keyspace.clone(),
            Self::Shared { folder, lock, open } => {
                let open = locked(open).upgrade().map(Keyspace);
                open.or_else(|| Self::open_copy(folder, lock).ok()).unwrap_or_default()
            }
        }
    }

    fn open_copy(folder: &Path, lock: &File) -> io::Result<Keyspace> {
        let _guard = lock.lock(LockMode::Read).map_err(io::Error::other)?;
        let (db, copy) = open_sled_copy(folder)?;
        let lease = Lease::new(copy.path().join(COPY), Box::new(copy));
        Ok(Keyspace(Arc::new(Rows::Sled((*db).clone(), Some(lease)))))
    }
}

/// Opens a copy of the database in `folder`, which lasts as long as the returned folder.
pub(crate) fn open_sled_copy(folder: &Path) -> io::Result<(sled::Db, tempfile::TempDir)> {
    let copy = tempfile::tempdir()?;
    copy_tree(folder, &copy.path().join(COPY))?;
    Ok((open_sled(&copy.path().join(COPY))?, copy))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            io::copy(
                &mut fs::File::open(entry.path())?,
                &mut fs::File::create(to.join(entry.file_name()))?,
            )?;
        }
    }
    Ok(())
}

/// The right to a sled folder. It must be dropped after the database.
pub(crate) struct Lease {
    folder: PathBuf,
    failed: AtomicBool,
    _guard: Guard,
}

impl Lease {
    fn new(folder: PathBuf, guard: Guard) -> Self {
        Self { folder, failed: AtomicBool::new(false), _guard: guard }
    }

    /// The tables in `folder`, or `None` if the disk is read-only or full.
    fn take(folder: &Path, lock: &File) -> Option<Keyspace> {
        let lease = Self::new(folder.to_owned(), lock.lock(LockMode::Write).ok()??);
        let db = open_sled(folder).or_else(|_| {
            fs::remove_dir_all(folder)?;
            open_sled(folder)
        });
        Some(Keyspace(Arc::new(Rows::Sled((*db.ok()?).clone(), Some(lease)))))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if *self.failed.get_mut() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

pub(crate) enum Rows {
    Memory(Mutex<BTreeMap<Vec<u8>, Vec<u8>>>),
    Sled(sled::Tree, Option<Lease>),
}

/// All tables in one ordered map, keyed by table name, a NUL and the row's key.
///
/// No operation fails: to a cache, trouble is a miss.
#[derive(Clone)]
pub(crate) struct Keyspace(Arc<Rows>);

impl Default for Keyspace {
    fn default() -> Self {
        Self(Arc::new(Rows::Memory(Mutex::default())))
    }
}

fn full_key(table: &str, key: &[u8]) -> Vec<u8> {
    [table.as_bytes(), &[0], key].concat()
}

/// The operation's result, or after any failure the default.
fn attempt<T: Default>(lease: Option<&Lease>, operation: impl FnOnce() -> sled::Result<T>) -> T {
    if lease.is_some_and(|lease| lease.failed.load(Ordering::Relaxed)) {
        return T::default();
    }
    guarded(operation).unwrap_or_else(|_| {
        lease.inspect(|lease| lease.failed.store(true, Ordering::Relaxed));
        T::default()
    })
}

impl Keyspace {
    pub(crate) fn in_tree(tree: sled::Tree) -> Self {
        Self(Arc::new(Rows::Sled(tree, None)))
    }

    fn value(&self, key: &[u8]) -> Option<Vec<u8>> {
        match &*self.0 {
            Rows::Memory(map) => locked(map).get(key).cloned(),
            Rows::Sled(tree, lease) => {
                attempt(lease.as_ref(), || tree.get(key)).map(|v| v.to_vec())
            }
        }
    }

    pub(crate) fn rows(&self, table: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
        let prefix = full_key(table, &[]);
        let row = |key: &[u8], value: &[u8]| (key[prefix.len()..].to_vec(), value.to_vec());
        match &*self.0 {
            Rows::Memory(map) => (locked(map).range(prefix.clone()..))
                .take_while(|(key, _)| key.starts_with(&prefix))
                .map(|(key, value)| row(key, value))
                .collect(),
            Rows::Sled(tree, lease) => attempt(lease.as_ref(), || {
                tree.scan_prefix(&prefix).map(|pair| pair.map(|(k, v)| row(&k, &v))).collect()
            }),
        }
    }

    pub(crate) fn put(&self, rows: Vec<Row>) {
        if rows.is_empty() {
            return;
        }
        let rows = rows.into_iter().map(|row| (full_key(row.table, &row.key), row.value));
        match &*self.0 {
            Rows::Memory(map) => {
                let mut map = locked(map);
                for (key, value) in rows {
                    match value {
                        Some(value) => map.insert(key, value),
                        None => map.remove(&key),
                    };
                }
            }
            Rows::Sled(tree, lease) => attempt(lease.as_ref(), || {
                for (key, value) in rows {
                    match value {
                        Some(value) => tree.insert(key, value)?,
                        None => tree.remove(key)?,
                    };
                }
                tree.flush().map(drop)
            }),
        }
    }
}

#[async_trait]
impl Tables for Keyspace {
    async fn get(&self, table: &'static str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let (this, key) = (self.clone(), full_key(table, key));
        blocking(move || Ok(this.value(&key))).await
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
