//! A [`Disk`] in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;

use super::in_process::Locks;
use super::{Disk, Guard, LockMode, Stat};
use crate::threads::locked;

#[derive(Default)]
pub(crate) struct Memory {
    files: Mutex<BTreeMap<String, Vec<u8>>>,
    locks: Locks,
}

/// The id is constant: only one store uses these files, and it knows when it replaces one.
fn stat(bytes: &[u8]) -> Stat {
    Stat { len: bytes.len() as u64, id: 0 }
}

impl Disk for Memory {
    fn place(&self, name: &str) -> String {
        format!("memory:{name}")
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        let inside = |(name, bytes): (&String, &Vec<u8>)| {
            Some((name.strip_prefix(folder)?.strip_prefix('/')?.to_owned(), stat(bytes)))
        };
        Ok(locked(&self.files).iter().filter_map(inside).collect())
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        Ok(locked(&self.files).get(name).map(|bytes| stat(bytes)).unwrap_or_default())
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let files = locked(&self.files);
        let rest = files.get(name).and_then(|bytes| bytes.get(offset as usize..)).unwrap_or(&[]);
        Ok(rest[..rest.len().min(len as usize)].to_vec())
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        locked(&self.files).entry(name.to_owned()).or_default().extend_from_slice(bytes);
        Ok(())
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        locked(&self.files).entry(name.to_owned()).or_default().truncate(len as usize);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        locked(&self.files).remove(name);
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = locked(&self.files);
        let bytes = files.remove(from).unwrap_or_default();
        files.insert(to.to_owned(), bytes);
        Ok(())
    }

    fn sync(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn sync_entry(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        Ok(self.locks.lock(name, mode))
    }
}
