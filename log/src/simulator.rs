//! A simulated disk for crash tests. It fails at a chosen step, and at a power cut it tears,
//! reorders or drops unsynced writes.

mod stepped;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use self::stepped::Stepped;
use crate::disk::{Disk, Guard, LockMode, Locks, Stat};
use crate::files::FileStore;
use crate::index::{Index, Keyspace};
use crate::threads::locked;
use crate::{Promises, Result, Store};

const SECTOR_BYTES: usize = 512;

/// A simulated disk for crash tests. One seed and one sequence of calls give one outcome.
#[derive(Clone)]
pub struct Simulator(Arc<Simulated>);

/// What happens at the step that [`Simulator::fail_after`] names. A write may land in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mishap {
    /// That step fails, and later ones work.
    Glitch,
    /// That step and every later one fail, as if the process had died.
    Death,
    /// From that step on, no file can grow.
    Full,
    /// That step and every later one fail. What a failed sync was to write stays readable, and no
    /// later sync writes it, as on Linux.
    Outage,
}

struct Simulated {
    state: Mutex<State>,
    locks: Locks,
}

#[derive(Clone, Default)]
struct Content {
    current: Vec<u8>,
    durable: Vec<u8>,
    /// The bytes that a failed sync has given up on.
    dropped: Range<usize>,
}

/// One atomic change to the directory: each name gets a file, or is removed.
type Change = Vec<(String, Option<usize>)>;
type SyncFilter = Box<dyn Fn(&str) -> bool + Send>;

#[derive(Default)]
struct State {
    rng: Rng,
    contents: Vec<Content>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced: Vec<Change>,
    steps: usize,
    mishap: Option<(usize, Mishap)>,
    ignored_syncs: Option<SyncFilter>,
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn apply(names: &mut BTreeMap<String, usize>, change: &Change) {
    for (name, file) in change {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

impl Simulator {
    /// An empty disk.
    pub fn new(seed: u64) -> Self {
        let state = Mutex::new(State { rng: Rng::with_seed(seed), ..State::default() });
        Self(Arc::new(Simulated { state, locks: Locks::default() }))
    }

    /// Opens the store on it, as a new process would, with empty tables.
    pub fn open(&self) -> Result<Arc<dyn Store>> {
        Self::open_on(self.0.clone())
    }

    /// Like [`Simulator::open`], but calls `before_step` with the name of each step of I/O, reads
    /// and locks included. Blocking there stops that process alone.
    pub fn open_stepped(
        &self,
        before_step: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Arc<dyn Store>> {
        Self::open_on(Arc::new(Stepped { disk: self.0.clone(), hook: Arc::new(before_step) }))
    }

    fn open_on(disk: Arc<dyn Disk>) -> Result<Arc<dyn Store>> {
        let promises =
            Promises { survives_kill: true, survives_power_loss: true, multi_process: true };
        FileStore::open(disk.clone(), &disk, Index::Open(Keyspace::default()), promises)
    }

    /// Lets `steps` more writes, syncs, renames or removals pass.
    pub fn fail_after(&self, steps: usize, mishap: Mishap) {
        let mut state = locked(&self.0.state);
        state.mishap = Some((state.steps + steps, mishap));
    }

    /// Makes the disk work again and keeps its unsynced writes, as after a kill. Returns whether
    /// the failure had happened.
    pub fn restart(&self) -> bool {
        let mut state = locked(&self.0.state);
        state.mishap.take().is_some_and(|(step, _)| state.steps > step)
    }

    /// Keeps any part of what was not synced, in any order, and loses the rest.
    pub fn cut_power(&self) {
        let state = &mut *locked(&self.0.state);
        for change in std::mem::take(&mut state.unsynced) {
            if state.rng.bool() {
                apply(&mut state.durable_names, &change);
            }
        }
        state.names = state.durable_names.clone();
        for file in state.names.values() {
            state.contents[*file].crash(&mut state.rng);
        }
    }

    /// Skips the sync of each file, and each folder (named with a final `/`), that `is_ignored`
    /// matches.
    pub fn ignore_syncs(&self, is_ignored: impl Fn(&str) -> bool + Send + 'static) {
        locked(&self.0.state).ignored_syncs = Some(Box::new(is_ignored));
    }

    /// Every file with its bytes.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = locked(&self.0.state);
        state
            .names
            .iter()
            .map(|(name, file)| (name.clone(), state.contents[*file].current.clone()))
            .collect()
    }

    /// Puts other bytes in a file's place, durably, as damage or a forger would.
    pub fn overwrite(&self, name: &str, bytes: Vec<u8>) {
        let state = &mut *locked(&self.0.state);
        state.contents.push(Content { current: bytes.clone(), durable: bytes, dropped: 0..0 });
        state.unsynced.retain(|change| change.iter().all(|(changed, _)| changed != name));
        for names in [&mut state.names, &mut state.durable_names] {
            names.insert(name.to_owned(), state.contents.len() - 1);
        }
    }
}

impl Content {
    fn crash(&mut self, rng: &mut Rng) {
        let same = self.current.iter().zip(&self.durable).take_while(|(a, b)| a == b).count();
        match rng.u8(..5) {
            0 => {}
            1 => self.current = self.durable.clone(),
            2 => self.current.truncate(rng.usize(same..=self.current.len())),
            // The length arrived, and only some of the sectors.
            fate => {
                for sector in self.current[same..].chunks_mut(SECTOR_BYTES) {
                    match (rng.bool(), fate) {
                        (true, _) => {}
                        (false, 3) => sector.fill(0),
                        (false, _) => rng.fill(sector),
                    }
                }
            }
        }
        (self.durable, self.dropped) = (self.current.clone(), 0..0);
    }

    fn cut(&mut self, len: usize) {
        self.current.truncate(len);
        self.dropped = self.dropped.start.min(len)..self.dropped.end.min(len);
    }

    fn drop_unsynced(&mut self) {
        let same = self.current.iter().zip(&self.durable).take_while(|(a, b)| a == b).count();
        self.dropped = same..self.current.len();
    }
}

impl State {
    fn step(&mut self, grows: bool) -> io::Result<()> {
        self.steps += 1;
        match self.mishap.filter(|(step, _)| self.steps > *step) {
            Some((_, Mishap::Full)) if grows => Err(io::ErrorKind::StorageFull.into()),
            Some((step, Mishap::Glitch)) if self.steps > step + 1 => Ok(()),
            Some((_, Mishap::Death | Mishap::Glitch | Mishap::Outage)) => {
                Err(io::Error::other("the disk failed on cue"))
            }
            _ => Ok(()),
        }
    }

    fn change(&mut self, change: Change) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    fn content(&mut self, name: &str) -> Option<&mut Content> {
        self.contents.get_mut(*self.names.get(name)?)
    }

    fn stat(&self, file: usize) -> Stat {
        Stat { len: self.contents[file].current.len() as u64, id: file as u64 + 1 }
    }

    fn ignores(&self, name: &str) -> bool {
        self.ignored_syncs.as_ref().is_some_and(|is_ignored| is_ignored(name))
    }
}

impl Disk for Simulated {
    fn place(&self, name: &str) -> String {
        format!("simulated:{name}")
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        let state = locked(&self.state);
        let inside = |(name, file): (&String, &usize)| {
            Some((name.strip_prefix(folder)?.strip_prefix('/')?.to_owned(), state.stat(*file)))
        };
        Ok(state.names.iter().filter_map(inside).collect())
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        let state = locked(&self.state);
        Ok(state.names.get(name).map(|file| state.stat(*file)).unwrap_or_default())
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut state = locked(&self.state);
        let rest =
            state.content(name).and_then(|file| file.current.get(offset as usize..)).unwrap_or(&[]);
        Ok(rest[..rest.len().min(len as usize)].to_vec())
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut state = locked(&self.state);
        let step = state.step(!bytes.is_empty());
        let is_first_failure = state.mishap.is_some_and(|(step, _)| state.steps == step + 1);
        let landed = match step {
            Ok(()) => bytes.len(),
            Err(_) if is_first_failure => state.rng.usize(..=bytes.len()),
            Err(_) => return step,
        };
        if !state.names.contains_key(name) {
            state.contents.push(Content::default());
            let file = state.contents.len() - 1;
            state.change(vec![(name.to_owned(), Some(file))]);
        }
        state.content(name).into_iter().for_each(|file| file.current.extend(&bytes[..landed]));
        step
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        let mut state = locked(&self.state);
        state.step(false)?;
        state.content(name).ok_or(io::ErrorKind::NotFound)?.cut(len as usize);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = locked(&self.state);
        state.step(false)?;
        if state.names.contains_key(name) {
            state.change(vec![(name.to_owned(), None)]);
        }
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = locked(&self.state);
        state.step(false)?;
        let file = *state.names.get(from).ok_or(io::ErrorKind::NotFound)?;
        state.change(vec![(from.to_owned(), None), (to.to_owned(), Some(file))]);
        Ok(())
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        let mut state = locked(&self.state);
        let step = state.step(false);
        if step.is_err() && matches!(state.mishap, Some((_, Mishap::Outage))) {
            state.content(name).into_iter().for_each(Content::drop_unsynced);
        }
        step?;
        if !state.ignores(name) {
            let file = state.content(name).ok_or(io::ErrorKind::NotFound)?;
            file.durable.clone_from(&file.current);
            file.durable[file.dropped.clone()].fill(0);
        }
        Ok(())
    }

    fn sync_entry(&self, name: &str) -> io::Result<()> {
        let state = &mut *locked(&self.state);
        state.step(false)?;
        let folder = folder_of(name);
        if !state.ignores(&format!("{folder}/")) {
            let is_here =
                |change: &mut Change| change.iter().any(|(name, _)| folder_of(name) == folder);
            for change in state.unsynced.extract_if(.., is_here) {
                apply(&mut state.durable_names, &change);
            }
        }
        Ok(())
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        Ok(self.locks.lock(name, mode))
    }
}
