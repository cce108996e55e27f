//! Files kept in a sled tree.
//!
//! Each write is one value, under the file's name, a NUL and its offset as 8 big-endian bytes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use sled::IVec;
use tempfile::TempDir;

use super::folder::sync_parent;
use super::in_process::Locks;
use super::{Disk, Guard, LockMode};
use crate::files::locked;
use crate::index::guarded;

pub(crate) struct SledTree {
    tree: sled::Tree,
    /// Where the database lies, if known.
    folder: Option<PathBuf>,
    synced_blobs: Mutex<HashSet<OsString>>,
    locks: Locks,
    /// The temporary folder of a copy. It is dropped after the tree.
    _copy: Option<TempDir>,
}

impl SledTree {
    pub(crate) fn new(tree: sled::Tree, folder: Option<PathBuf>, copy: Option<TempDir>) -> Self {
        Self { tree, folder, synced_blobs: Mutex::default(), locks: Locks::default(), _copy: copy }
    }

    /// The last write to a file that starts at or before `offset`, with the offset that it starts at.
    fn piece_at(&self, name: &str, offset: u64) -> sled::Result<Option<(u64, IVec)>> {
        let last = self.tree.range(key(name, 0)..=key(name, offset)).next_back().transpose()?;
        Ok(last.map(|(key, bytes)| (split(&key).1, bytes)))
    }

    fn pieces(&self, name: &str, starts: Range<u64>) -> sled::Iter {
        self.tree.range(key(name, starts.start)..key(name, starts.end))
    }

    /// sled 0.34's `flush` does not fsync, and large values go to blob files that it never syncs.
    fn sync_files(&self, folder: &std::path::Path) -> io::Result<()> {
        let mut synced = locked(&self.synced_blobs);
        for entry in fs::read_dir(folder.join("blobs"))? {
            let entry = entry?;
            if !synced.contains(&entry.file_name())
                && let Ok(blob) = File::open(entry.path())
            {
                blob.sync_data()?;
                sync_parent(&entry.path())?;
                synced.insert(entry.file_name());
            }
        }
        File::open(folder.join("db"))?.sync_data()
    }
}

fn key(name: &str, offset: u64) -> Vec<u8> {
    [name.as_bytes(), &[0], &offset.to_be_bytes()].concat()
}

/// The name with its NUL, and the offset.
fn split(key: &[u8]) -> (&[u8], u64) {
    key.split_last_chunk().map_or((key, 0), |(name, offset)| (name, u64::from_be_bytes(*offset)))
}

impl Disk for SledTree {
    fn place(&self, name: &str) -> String {
        let folder = self.folder.clone().unwrap_or_default();
        format!("sled:{}#{name}", folder.display())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let prefix = format!("{folder}/");
        let (mut files, mut after) = (Vec::new(), prefix.clone().into_bytes());
        while let Some((next, _)) = guarded(|| self.tree.get_gt(&after))? {
            let name = String::from_utf8_lossy(split(&next).0);
            let name = name.trim_end_matches('\0');
            let Some(inside) = name.strip_prefix(&prefix) else { break };
            files.push((inside.to_owned(), self.len(name)?));
            after = key(name, u64::MAX).max(next.to_vec());
        }
        Ok(files)
    }

    fn len(&self, name: &str) -> io::Result<u64> {
        let last = guarded(|| self.piece_at(name, u64::MAX))?;
        Ok(last.map_or(0, |(offset, bytes)| offset + bytes.len() as u64))
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        guarded(|| {
            let first = self.piece_at(name, offset)?.map_or(0, |(start, _)| start);
            let mut bytes = Vec::new();
            for piece in self.pieces(name, first..offset + len) {
                let (key, piece) = piece?;
                let skip = (offset + bytes.len() as u64).checked_sub(split(&key).1);
                let Some(rest) = skip.and_then(|skip| piece.get(skip as usize..)) else { break };
                bytes.extend_from_slice(&rest[..rest.len().min(len as usize - bytes.len())]);
            }
            Ok(bytes)
        })
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let key = key(name, self.len(name)?);
        guarded(|| self.tree.compare_and_swap(key, None::<IVec>, Some(bytes)))?
            .map_err(|_| io::Error::other("another store is writing to this database"))
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        guarded(|| {
            let mut batch = sled::Batch::default();
            for key in self.pieces(name, len..u64::MAX).keys() {
                batch.remove(key?);
            }
            if let Some((start, bytes)) = self.piece_at(name, len)?.filter(|last| last.0 < len) {
                batch.insert(key(name, start), &bytes[..bytes.len().min((len - start) as usize)]);
            }
            self.tree.apply_batch(batch)
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.truncate(name, 0)
    }

    fn sync(&self, _name: &str) -> io::Result<()> {
        guarded(|| self.tree.flush())?;
        self.folder.as_deref().map_or(Ok(()), |folder| self.sync_files(folder))
    }

    fn sync_entry(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        Ok(self.locks.lock(name, mode))
    }
}
