//! The tables of a local store: the folder `index`, with a folder in it for the current epoch.
//!
//! Earlier releases keep a sled database in `index`, and their redactions remove that whole folder.
//! So the epochs lie within it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use super::chain::{ATTEMPTS, Chain, Epoch, OpenRuns};
use super::rows::{Batch, Keys, Pairs, Rows};
use super::run::{is_damage, lookup, merged};
use crate::disk::{Disk, File, LockMode, create_private_dir, sync_parent};
use crate::sled_db::copies::remove_abandoned;
use crate::threads::locked;
use crate::{Error, Patience, Result};

const EPOCH: &str = "epoch-";
/// With this many runs, whoever holds the lock for merging is taken to be stopped.
const RUNS_MAX: usize = 32;

pub(crate) struct TableFolder {
    path: PathBuf,
    disk: Arc<dyn Disk>,
    open_runs: OpenRuns,
}

impl TableFolder {
    pub(crate) fn new(path: PathBuf, disk: &Arc<dyn Disk>) -> Arc<Self> {
        Arc::new(Self { path, disk: disk.clone(), open_runs: OpenRuns::default() })
    }

    /// Opens the current epoch, or begins one. That cannot be left to the first write, which could
    /// not tell whether a redaction had come in between.
    pub(super) fn open(self: &Arc<Self>) -> Opened {
        let attempt = || {
            let epoch = self.current()?;
            let chain = epoch.chain().inspect_err(|error| self.discard(&epoch, error))?;
            io::Result::Ok((Some(epoch), chain))
        };
        let (epoch, chain) = attempt().or_else(|_| attempt()).unwrap_or_default();
        Opened::new(self, epoch, chain)
    }

    /// Opens the tables for verification, which writes nothing and reads on after damage.
    pub(super) fn inspect(self: &Arc<Self>) -> Opened {
        let first = self.entries().ok().and_then(|(epochs, _)| epochs.into_iter().next());
        let chain = first.and_then(|folder| self.epoch(folder).chain().ok());
        Opened { is_inspecting: true, ..Opened::new(self, None, chain.unwrap_or_default()) }
    }

    pub(super) fn clear(&self, patience: &Patience) -> Result<()> {
        let failed = |cause| Error::io("remove the cached text in", self.path.display(), cause);
        let remove_all = |paths: Vec<PathBuf>| {
            paths.iter().try_for_each(|path| remove(path))?;
            // Even with none: another process may have removed them, and not synced.
            if self.path.is_dir() {
                sync_parent(&self.path.join(EPOCH))?;
            }
            sync_parent(&self.path)
        };
        self.disk.check_place().map_err(failed)?;
        remove_abandoned();
        self.entries().and_then(|(epochs, _)| remove_all(epochs)).map_err(failed)?;
        // An earlier release can write text to its cache for as long as it holds this lock.
        let mut wait = patience.wait_for("a query by an earlier release of turnseal");
        let _guard = File::new(&self.disk, "locks/index").wait_for_lock(&mut wait)?;
        self.entries().and_then(|(_, others)| remove_all(others)).map_err(failed)
    }

    /// The oldest epoch. There are others only if several processes began one at once.
    fn current(&self) -> io::Result<Epoch> {
        self.disk.check_place()?;
        let (mut epochs, others) = self.entries()?;
        if epochs.is_empty() {
            others.iter().for_each(|path| drop(remove(path)));
            // A name never comes back, so neither does an epoch.
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            let random = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
            create_private_dir(&self.path.join(format!("{EPOCH}{now:016x}{random:016x}")))?;
            epochs = self.entries()?.0;
        }
        epochs.iter().skip(1).for_each(|path| drop(remove(path)));
        Ok(self.epoch(epochs.into_iter().next().ok_or(ErrorKind::NotFound)?))
    }

    fn epoch(&self, folder: PathBuf) -> Epoch {
        Epoch { folder, open_runs: self.open_runs.clone() }
    }

    /// The epochs in order, and all else that the folder holds.
    fn entries(&self) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let (mut epochs, mut others) = (Vec::new(), Vec::new());
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((epochs, others)),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            match entry.file_name().to_string_lossy().starts_with(EPOCH) {
                true => epochs.push(entry.path()),
                false => others.push(entry.path()),
            }
        }
        epochs.sort();
        Ok((epochs, others))
    }

    /// Ends an epoch if `error` shows it to be damaged. Without a lost row, an older one would show.
    fn discard(&self, epoch: &Epoch, error: &io::Error) {
        if is_damage(error) && self.disk.check_place().is_ok() {
            let _ = remove(&epoch.folder);
        }
    }

    fn add(&self, epoch: &Epoch, batch: &Batch) -> io::Result<Chain> {
        self.disk.check_place()?;
        let chain = epoch.add(batch)?;
        if !chain.wants_merge() {
            return Ok(chain);
        }
        let guard = File::new(&self.disk, "locks/merge").lock(LockMode::TryWrite).ok().flatten();
        if guard.is_none() && chain.runs.len() < RUNS_MAX {
            return Ok(chain);
        }
        Ok(epoch.merge().inspect_err(|error| self.discard(epoch, error)).unwrap_or(chain))
    }
}

/// Removes a file or a folder, into which other processes may be writing.
fn remove(path: &Path) -> io::Result<()> {
    let attempt = || if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    for _ in 0..ATTEMPTS {
        match turnseal_platform::patiently(attempt) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            removed => return removed,
        }
    }
    Err(ErrorKind::DirectoryNotEmpty.into())
}

/// The tables as of the opening or of this handle's last write.
pub(super) struct Opened {
    folder: Arc<TableFolder>,
    epoch: Option<Epoch>,
    is_inspecting: bool,
    state: Mutex<State>,
}

struct State {
    chain: Arc<Chain>,
    /// False after any failure, and on a disk that is read-only or full.
    can_save: bool,
    /// What has been written since.
    unsaved: Batch,
}

impl Opened {
    fn new(folder: &Arc<TableFolder>, epoch: Option<Epoch>, chain: Chain) -> Self {
        let state = State { chain: chain.into(), can_save: epoch.is_some(), unsaved: Batch::new() };
        Self { folder: folder.clone(), epoch, is_inspecting: false, state: state.into() }
    }

    /// After a failed read, every saved row is a miss.
    fn fail(&self, error: &io::Error) {
        if let Some(epoch) = &self.epoch {
            let mut state = locked(&self.state);
            (state.chain, state.can_save) = (Arc::default(), false);
            self.folder.discard(epoch, error);
        }
    }
}

impl Rows for Opened {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        let state = locked(&self.state);
        if let Some(value) = state.unsaved.get(key) {
            return value.clone();
        }
        let chain = state.chain.clone();
        drop(state);
        lookup(&chain.runs, key).inspect_err(|error| self.fail(error)).ok()?.map(Vec::from)
    }

    fn range(&self, keys: &Keys, count: usize) -> Pairs {
        let (chain, mut rows) = (locked(&self.state).chain.clone(), Pairs::new());
        let enough = count.saturating_add(locked(&self.state).unsaved.len());
        for entry in merged(&chain.runs, keys) {
            if rows.len() == enough {
                break;
            }
            match entry {
                Ok((key, value)) => rows.extend(value.map(|value| (key.to_vec(), value.into()))),
                Err(_) if self.is_inspecting => {}
                Err(error) => {
                    self.fail(&error);
                    rows.clear();
                    break;
                }
            }
        }
        let unsaved = &locked(&self.state).unsaved;
        if !unsaved.is_empty() {
            rows.retain(|(key, _)| !unsaved.contains_key(key));
            let written = unsaved.range(keys.clone());
            rows.extend(written.filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
            rows.sort();
        }
        rows.truncate(count);
        rows
    }

    fn write(&self, batch: Batch) {
        let epoch = self.epoch.as_ref().filter(|_| locked(&self.state).can_save);
        let saved = epoch.and_then(|epoch| self.folder.add(epoch, &batch).ok());
        let mut state = locked(&self.state);
        match saved.filter(|_| state.can_save) {
            Some(chain) if chain.writes() >= state.chain.writes() => state.chain = chain.into(),
            Some(_) => {}
            None => {
                state.can_save = false;
                state.unsaved.extend(batch);
            }
        }
    }
}
