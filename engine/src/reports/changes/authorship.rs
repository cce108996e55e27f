//! Who wrote each line of some files. The sessions are read once, for any number of their versions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use turnseal_core::{LogId, SessionId};
use turnseal_formats::edits::Sign;

use super::align::Today;
use super::candidates::{Candidates, Written};
use super::evidence::{Author, Evidence, gather};
use super::passage::{Line, Passage};
use super::{Job, jobs, writes};
use crate::Result;
use crate::parallel::parallel;
use crate::read::{Filter, Scope};

/// A file at another path must share this many telling lines, or all, to count as this one.
const SHARED_LINES_MIN: usize = 3;

pub(crate) struct Authorship {
    /// By the path of each file that was asked about.
    candidates: HashMap<String, Candidates>,
    /// In order of time.
    seen: Vec<Evidence>,
    /// The addresses of the authors that are [blind](Self::is_blind).
    blind: HashSet<usize>,
    /// The logs of the sessions that may have written to the files.
    pub(crate) logs: Vec<LogId>,
    pub(crate) damaged: bool,
}

/// A step's author, and its passages as they fit one text.
type Fitted<'a> = (&'a Arc<Author>, Vec<Passage>);

/// What the steps so far say of a line.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Nothing is known, or an agent's line there was removed again.
    Open,
    /// It was there before any agent wrote it.
    Earlier,
    Written(usize),
}

impl Authorship {
    /// Reads what was written to the files at these absolute paths. The sessions in `also` count as
    /// those of the files' project, wherever they ran.
    pub(crate) async fn read(
        scope: &Scope,
        files: &[&str],
        also: Option<&HashSet<SessionId>>,
    ) -> Result<Self> {
        let mut calls = writes(scope, &Filter::default()).await?;
        let written = Written::new(scope, &calls, also);
        let candidates = HashMap::from_iter(
            files.iter().map(|file| ((*file).to_owned(), written.candidates(file))),
        );
        let wanted: HashSet<&String> = candidates.values().flat_map(Candidates::keys).collect();
        drop(written);
        calls.retain(|call| call.paths.iter().any(|(_, path)| wanted.contains(path)));
        let (jobs, mut damaged, mut seen) = (jobs(scope, calls).await?, scope.damaged, Vec::new());
        let logs = jobs.iter().map(|job| scope.catalog.log(&job.session.summary().id).cloned());
        let logs = logs.collect::<Result<_>>()?;
        let mut results = parallel(jobs, async |job: Job| gather(&job).await);
        while let Some(result) = results.next().await? {
            let (steps, is_damaged) = result?;
            damaged |= is_damaged;
            seen.extend(steps.into_iter().filter(|one| wanted.contains(&one.author.abs_path)));
        }
        seen.sort_by(|a, b| {
            (a.order, &a.author.place.session).cmp(&(b.order, &b.author.place.session))
        });
        let blind = seen
            .iter()
            .filter(|one| one.is_blind)
            .map(|one| Arc::as_ptr(&one.author).addr())
            .collect();
        Ok(Self { candidates, seen, blind, logs, damaged })
    }

    /// The author of each line of `text`, which is one version of `file`.
    pub(crate) fn of(&self, file: &str, text: &str) -> Vec<Option<Arc<Author>>> {
        let (today, count) = (Today::new(text), text.lines().count());
        let Some(candidates) = self.candidates.get(file) else { return vec![None; count] };
        // Fitting is slow, and a file that left not one line as it was is no earlier name of this one.
        let is_akin = |one: &&Evidence| match candidates.get(&one.author.abs_path) {
            Some(false) => one.lines().any(|line| line.is_telling && today.has(line.key)),
            is_own => is_own.is_some(),
        };
        let paths: HashSet<&String> =
            self.seen.iter().filter(is_akin).map(|one| &one.author.abs_path).collect();
        let bears = |one: &&Evidence| paths.contains(&one.author.abs_path);
        let mut seen = Vec::from_iter(
            self.seen.iter().filter(bears).map(|one| (&one.author, one.fitted(&today))),
        );
        let strangers = strangers(&seen, &today, candidates);
        seen.retain(|(author, _)| !strangers.contains(&author.abs_path));
        let author = |origin| match origin {
            Origin::Written(step) => Some(seen[step].0.clone()),
            _ => None,
        };
        origins(&seen, &today, count).into_iter().map(author).collect()
    }

    /// The last call that took one of these `lines` out of `file`.
    pub(crate) fn remover<'a>(
        &self,
        file: &str,
        lines: impl IntoIterator<Item = &'a str>,
    ) -> Option<&Arc<Author>> {
        let lines = lines.into_iter().filter_map(|text| Line::new(Sign::Removed, text));
        let keys: HashSet<u64> =
            lines.filter(|line| line.is_telling).map(|line| line.key).collect();
        let removes = |one: &&Evidence| {
            let mut old = one.passages.iter().flat_map(|passage| &passage.old);
            old.any(|line| line.sign == Sign::Removed && keys.contains(&line.key))
        };
        let mut own = self.seen.iter().rev().filter(|one| self.is_own(file, &one.author.abs_path));
        own.find(removes).map(|one| &one.author)
    }

    /// Whether this call wrote a whole file with no diff, so that it may only have repeated its lines.
    pub(crate) fn is_blind(&self, author: &Arc<Author>) -> bool {
        self.blind.contains(&Arc::as_ptr(author).addr())
    }

    /// Whether what was written at `path` was written to `file`, in this checkout or another.
    pub(crate) fn is_own(&self, file: &str, path: &str) -> bool {
        file == path || self.candidates.get(file).and_then(|all| all.get(path)) == Some(&true)
    }
}

/// The other paths whose files have too little in common with this one to be its earlier names.
fn strangers(seen: &[Fitted], today: &Today, own: &Candidates) -> HashSet<String> {
    let mut by_path = HashMap::<&String, (HashSet<u64>, HashSet<u64>)>::new();
    for (author, passages) in seen.iter().filter(|one| own.get(&one.0.abs_path) != Some(&true)) {
        let (all, shared) = by_path.entry(&author.abs_path).or_default();
        for Passage { new, .. } in passages {
            all.extend(new.iter().filter(|line| line.is_telling).map(|line| line.key));
            let found = today.align(new).into_keys().map(|at| &new[at]);
            shared.extend(found.filter(|line| line.is_telling).map(|line| line.key));
        }
    }
    let telling = today.lines.iter().filter(|line| line.is_telling);
    let size = telling.map(|line| line.key).collect::<HashSet<_>>().len();
    by_path.retain(|_, (all, shared)| {
        shared.len() < SHARED_LINES_MIN.min(size.max(2)) || shared.len() * 2 < all.len().min(size)
    });
    by_path.into_keys().cloned().collect()
}

/// Attributes each line to the first step that has it, unless a later step removes it.
fn origins(seen: &[Fitted], today: &Today, count: usize) -> Vec<Origin> {
    let mut origins = vec![Origin::Open; count];
    for (step, (_, passages)) in seen.iter().enumerate() {
        for passage in passages {
            let new = today.align(&passage.new);
            let kept: HashSet<usize> = new.values().copied().collect();
            for (from, to) in today.align(&passage.old) {
                let origin = &mut origins[today.offsets[to]];
                if passage.old[from].sign == Sign::Removed && !kept.contains(&to) {
                    let is_written = matches!(origin, Origin::Written(_));
                    *origin = if is_written { Origin::Open } else { Origin::Earlier };
                }
            }
            for (&from, &to) in &new {
                let (line, offset) = (&passage.new[from], today.offsets[to]);
                if origins[offset] != Origin::Open {
                    continue;
                }
                if line.sign != Sign::Added {
                    origins[offset] = Origin::Earlier;
                    continue;
                }
                origins[offset] = Origin::Written(step);
                let above = from.checked_sub(1).and_then(|from| new.get(&from));
                if above.is_some_and(|above| today.offsets[*above] + 1 + line.blanks == offset) {
                    origins[offset - line.blanks..offset].fill(Origin::Written(step));
                }
            }
        }
    }
    origins
}
