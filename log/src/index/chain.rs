//! The runs of one epoch, which processes add to and merge without waiting for one another.
//!
//! Writes are numbered from 0, and a run is named by the first and the last that it holds. A run
//! appears by a rename that replaces nothing, so each number is given once, and a missing run leaves
//! a gap. A reader thus sees all the writes up to some point, or knows that the epoch is damaged.
//! Nothing is synced.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tempfile::TempPath;
use turnseal_platform::{FileInfo, draft_in, patiently, place_new};

use super::rows::{Batch, all_keys, bytes_of};
use super::run::{self, Run, damaged};
use crate::threads::locked;

/// How often to try again after another process has changed the folder.
pub(super) const ATTEMPTS: usize = 100;
/// Fewer runs than this are not merged.
const MERGED_RUNS_MIN: usize = 4;
/// Smaller runs count as this large, which keeps their number down.
const RUN_BYTES_MIN: u64 = 32 << 10;
/// The room on the disk that is left for the logs.
const SPARE_BYTES: u64 = 8 << 20;
const DRAFT: &str = "draft-";
/// A draft that has not grown for this long was left by a killed process.
const DRAFT_AGE_MAX: Duration = Duration::from_secs(600);

/// The runs that this process has open. Handles share them, which saves file descriptors.
pub(super) type OpenRuns = Arc<Mutex<HashMap<(PathBuf, u64), Weak<Run>>>>;

/// The writes that a run holds.
#[derive(Clone, Copy, PartialEq)]
struct Span {
    first: u64,
    last: u64,
}

impl Span {
    fn parse(name: &str) -> Option<Self> {
        let (first, last) = name.split_once('-')?;
        Some(Self { first: first.parse().ok()?, last: last.parse().ok()? })
    }

    fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{}", self.first, self.last))
    }
}

/// The spans that together hold every write, without those that a merge has replaced.
fn cover(listed: &[Span]) -> io::Result<Vec<Span>> {
    let (mut spans, mut next) = (Vec::new(), 0);
    for span in listed {
        if span.first > next {
            return Err(damaged());
        } else if span.last >= next {
            next = span.last.checked_add(1).ok_or_else(damaged)?;
            spans.push(*span);
        }
    }
    Ok(spans)
}

/// An epoch's runs at one moment, oldest first. They stay readable when their files are removed.
#[derive(Default)]
pub(super) struct Chain {
    spans: Vec<Span>,
    pub(super) runs: Vec<Arc<Run>>,
}

impl Chain {
    pub(super) fn writes(&self) -> u64 {
        self.spans.last().map_or(0, |span| span.last + 1)
    }

    /// Where to merge from, within `room` bytes: the oldest run that is no larger than all later ones
    /// together. Its rows then move to a run of twice the size, so each is copied only a few times.
    fn merge_start(&self, room: u64) -> Option<usize> {
        let (mut later, mut start) = (0, None);
        for (at, run) in self.runs.iter().enumerate().rev() {
            let bytes = run.len.max(RUN_BYTES_MIN);
            if bytes <= later && bytes + later <= room {
                start = Some(at);
            }
            later += bytes;
        }
        start.filter(|at| self.runs.len() - at >= MERGED_RUNS_MIN)
    }

    pub(super) fn wants_merge(&self) -> bool {
        self.merge_start(u64::MAX).is_some()
    }
}

/// An epoch's folder. Nothing here creates it, so a write to an epoch that has ended fails.
pub(super) struct Epoch {
    pub(super) folder: PathBuf,
    pub(super) open_runs: OpenRuns,
}

impl Epoch {
    pub(super) fn chain(&self) -> io::Result<Chain> {
        let mut listed = self.list()?;
        for _ in 0..ATTEMPTS {
            let opened = cover(&listed).and_then(|spans| {
                let runs = spans.iter().map(|span| self.open(*span)).collect::<io::Result<_>>()?;
                Ok(Chain { spans, runs })
            });
            // A merge may have removed a run meanwhile, and a late writer may have taken its name.
            let before = std::mem::replace(&mut listed, self.list()?);
            let holds = |chain: &Chain| cover(&listed).is_ok_and(|c| c.starts_with(&chain.spans));
            if listed == before || opened.as_ref().is_ok_and(holds) {
                return opened;
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    /// Adds a write, and returns a chain that has it.
    pub(super) fn add(&self, batch: &Batch) -> io::Result<Chain> {
        if bytes_of(batch) > self.room() {
            return Err(ErrorKind::StorageFull.into());
        }
        for _ in 0..ATTEMPTS {
            let draft = self.draft(batch.iter().map(|(key, value)| Ok((key, value.as_ref()))))?;
            let (span, chain) = (self.publish(draft)?, self.chain()?);
            // If not, the name may have been free only because a merge had replaced its first owner.
            if chain.spans.contains(&span) {
                return Ok(chain);
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    fn publish(&self, mut draft: TempPath) -> io::Result<Span> {
        for _ in 0..ATTEMPTS {
            let next = self.list()?.iter().map(|span| span.last.saturating_add(1)).max();
            let span = Span { first: next.unwrap_or(0), last: next.unwrap_or(0) };
            match place_new(draft, &span.path(&self.folder)) {
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.path,
                published => return published.map(|()| span).map_err(|failed| failed.error),
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    /// Merges the newest runs if that is due, and returns the chain afterwards. Merges that overlap
    /// waste work, but do no harm.
    pub(super) fn merge(&self) -> io::Result<Chain> {
        let chain = self.chain()?;
        let Some(start) = chain.merge_start(self.room()) else { return Ok(chain) };
        let (span, keys) = (Span { last: chain.writes() - 1, ..chain.spans[start] }, all_keys());
        // A deletion is kept while there is an older run for it to hide a row of.
        let rows = run::merged(&chain.runs[start..], &keys);
        let draft =
            self.draft(rows.filter(|row| span.first > 0 || !matches!(row, Ok((_, None)))))?;
        place_new(draft, &span.path(&self.folder)).map_err(|failed| failed.error)?;
        self.tidy()?;
        self.chain()
    }

    /// Removes the runs that merges have replaced, and abandoned drafts.
    fn tidy(&self) -> io::Result<()> {
        let listed = self.list()?;
        // A listing that raced with another merge can have a gap, which is no damage.
        let Ok(needed) = cover(&listed) else { return Ok(()) };
        for span in listed.iter().filter(|span| !needed.contains(span)) {
            let _ = fs::remove_file(span.path(&self.folder));
        }
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if entry.file_name().to_string_lossy().starts_with(DRAFT) && age() > Some(DRAFT_AGE_MAX)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    fn draft<B: AsRef<[u8]>>(
        &self,
        rows: impl Iterator<Item = io::Result<(B, Option<B>)>>,
    ) -> io::Result<TempPath> {
        let draft = draft_in(&self.folder, DRAFT)?;
        run::write(draft.as_file(), rows).map(|()| draft.into_temp_path())
    }

    fn room(&self) -> u64 {
        fs4::available_space(&self.folder).map_or(u64::MAX, |room| room.saturating_sub(SPARE_BYTES))
    }

    fn list(&self) -> io::Result<Vec<Span>> {
        let mut spans = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            spans.extend(entry?.file_name().to_str().and_then(Span::parse));
        }
        spans.sort_by_key(|span| (span.first, Reverse(span.last)));
        Ok(spans)
    }

    fn open(&self, span: Span) -> io::Result<Arc<Run>> {
        let path = span.path(&self.folder);
        let file = patiently(|| File::open(&path))?;
        let key = (path, FileInfo::of(&file)?.identity);
        if let Some(run) = locked(&self.open_runs).get(&key).and_then(Weak::upgrade) {
            return Ok(run);
        }
        let (run, mut open) = (Arc::new(Run::open(file)?), locked(&self.open_runs));
        open.retain(|_, run| run.strong_count() > 0);
        open.insert(key, Arc::downgrade(&run));
        Ok(run)
    }
}
