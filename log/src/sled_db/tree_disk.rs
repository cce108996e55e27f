//! A [`Disk`] whose files are kept in a sled tree.
//!
//! Each write is one value. Its key is the file's name, a NUL, and the offset as 8 big-endian
//! bytes.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use sled::{IVec, Tree};

use super::database::{Database, key};
use crate::disk::{Disk, Guard, LockMode, Locks, Stat};

pub(crate) struct SledTree {
    database: Arc<Database>,
    locks: Locks,
}

impl SledTree {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, locks: Locks::default() }
    }
}

/// The last write to a file that starts at or before `offset`, with the offset that it starts at.
fn piece_at(tree: &Tree, name: &str, offset: u64) -> sled::Result<Option<(u64, IVec)>> {
    let last = tree.range(key(name, 0)..=key(name, offset)).next_back().transpose()?;
    Ok(last.map(|(key, bytes)| (split(&key).1, bytes)))
}

fn pieces(tree: &Tree, name: &str, starts: Range<u64>) -> sled::Iter {
    tree.range(key(name, starts.start)..key(name, starts.end))
}

/// The name with its NUL, and the offset.
fn split(key: &[u8]) -> (&[u8], u64) {
    key.split_last_chunk().map_or((key, 0), |(name, offset)| (name, u64::from_be_bytes(*offset)))
}

impl Disk for SledTree {
    fn place(&self, name: &str) -> String {
        format!("{}#{name}", self.database.place())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        let prefix = format!("{folder}/");
        let (mut files, mut after) = (Vec::new(), prefix.clone().into_bytes());
        while let Some((next, _)) = self.database.read(|tree| tree.get_gt(&after))? {
            let name = String::from_utf8_lossy(split(&next).0);
            let name = name.trim_end_matches('\0');
            let Some(inside) = name.strip_prefix(&prefix) else { break };
            files.push((inside.to_owned(), self.stat(name)?));
            after = key(name, u64::MAX).max(next.to_vec());
        }
        Ok(files)
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        let last = self.database.read(|tree| piece_at(tree, name, u64::MAX))?;
        Ok(Stat { len: last.map_or(0, |(offset, bytes)| offset + bytes.len() as u64), id: 0 })
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.database.read(|tree| {
            let first = piece_at(tree, name, offset)?.map_or(0, |(start, _)| start);
            let mut bytes = Vec::new();
            for piece in pieces(tree, name, first..offset + len) {
                let (key, piece) = piece?;
                let skip = (offset + bytes.len() as u64).checked_sub(split(&key).1);
                let Some(rest) = skip.and_then(|skip| piece.get(skip as usize..)) else { break };
                bytes.extend_from_slice(&rest[..rest.len().min(len as usize - bytes.len())]);
            }
            Ok(bytes)
        })
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let key = key(name, self.stat(name)?.len);
        self.database
            .write(bytes.len() as u64, |tree| {
                tree.compare_and_swap(key, None::<IVec>, Some(bytes))
            })?
            .map_err(|_| io::Error::other("another store is writing to this database"))
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        self.database.write(0, |tree| {
            let mut batch = sled::Batch::default();
            for key in pieces(tree, name, len..u64::MAX).keys() {
                batch.remove(key?);
            }
            if let Some((start, bytes)) = piece_at(tree, name, len)?.filter(|last| last.0 < len) {
                batch.insert(key(name, start), &bytes[..bytes.len().min((len - start) as usize)]);
            }
            tree.apply_batch(batch)
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.truncate(name, 0)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.database.write(self.stat(from)?.len, |tree| {
            let mut batch = sled::Batch::default();
            for key in pieces(tree, to, 0..u64::MAX).keys() {
                batch.remove(key?);
            }
            for piece in pieces(tree, from, 0..u64::MAX) {
                let (old, bytes) = piece?;
                batch.insert(key(to, split(&old).1), bytes);
                batch.remove(old);
            }
            tree.apply_batch(batch)
        })?;
        self.database.sync()
    }

    fn compact(&self) -> io::Result<bool> {
        self.database.rebuild()
    }

    fn sync(&self, _name: &str) -> io::Result<()> {
        self.database.sync()
    }

    fn sync_entry(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        Ok(self.locks.lock(name, mode))
    }
}
