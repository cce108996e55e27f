//! A disk that fails on cue, and loses what was not synced when its power is cut.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Mutex;

use super::{Disk, Guard, LockMode, Memory};

/// What becomes of bytes that were written but not synced.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unsynced {
    Kept,
    Dropped,
    /// The first half reached the disk.
    Halved,
    /// The file grew, but only the second half of its new bytes arrived.
    Reordered,
}

#[derive(Default)]
pub(crate) struct Faulty {
    live: Memory,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Changing steps left before every one fails, as if the process had died.
    steps_left: Option<usize>,
    content: BTreeMap<String, Vec<u8>>,
    entries: BTreeSet<String>,
}

impl Faulty {
    pub(crate) fn die_after(&self, steps: Option<usize>) {
        self.state.lock().unwrap().steps_left = steps;
    }

    pub(crate) fn cut_power(&self, fate: Unsynced) {
        let (mut state, mut files) = (self.state.lock().unwrap(), self.live.files.lock().unwrap());
        if matches!(fate, Unsynced::Dropped) {
            let synced = |name: &String| state.content.get(name).cloned().unwrap_or_default();
            *files = state.entries.iter().map(|name| (name.clone(), synced(name))).collect();
        }
        for (name, bytes) in files.iter_mut() {
            let synced = state.content.get(name).map_or(0, Vec::len).min(bytes.len());
            let middle = synced.midpoint(bytes.len());
            match fate {
                Unsynced::Halved => bytes.truncate(middle),
                Unsynced::Reordered => bytes[synced..middle].fill(0),
                Unsynced::Kept | Unsynced::Dropped => {}
            }
        }
        let entries = files.keys().cloned().collect();
        *state = State { steps_left: None, content: files.clone(), entries };
    }

    fn step(&self) -> io::Result<()> {
        match &mut self.state.lock().unwrap().steps_left {
            Some(0) => return Err(io::Error::other("the disk failed on cue")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }
}

impl Disk for Faulty {
    fn place(&self, name: &str) -> String {
        self.live.place(name)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        self.live.list(folder)
    }

    fn len(&self, name: &str) -> io::Result<u64> {
        self.live.len(name)
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.live.read(name, offset, len)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.step()?;
        if self.live.len(name)? == 0 {
            // A new file has a new entry, whatever once had its name.
            let mut state = self.state.lock().unwrap();
            if !self.live.files.lock().unwrap().contains_key(name) {
                state.entries.remove(name);
                state.content.remove(name);
            }
        }
        self.live.append(name, bytes)
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        self.step()?;
        self.live.truncate(name, len)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.step()?;
        self.live.remove(name)
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.step()?;
        let bytes = self.live.read(name, 0, u64::MAX)?;
        self.state.lock().unwrap().content.insert(name.to_owned(), bytes);
        Ok(())
    }

    fn sync_entry(&self, name: &str) -> io::Result<()> {
        self.step()?;
        let folder = |name: &str| name.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let (mut state, files) = (self.state.lock().unwrap(), self.live.files.lock().unwrap());
        state.entries.retain(|other| folder(other) != folder(name));
        state.entries.extend(files.keys().filter(|other| folder(other) == folder(name)).cloned());
        Ok(())
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        self.live.lock(name, mode)
    }
}
