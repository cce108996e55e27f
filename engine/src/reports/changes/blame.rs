//! Blame: finding the call that wrote each line of a file.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{LogId, SessionId, path};
use turnseal_formats::edits::Sign;

use super::align::Today;
use super::evidence::{Author, Evidence, gather};
use super::{Call, Job, jobs, writes};
use crate::integrity::{Integrity, Masker, masks};
use crate::parallel::parallel;
use crate::read::{Coverage, Filter, Projects, Rows, Scope, scope};
use crate::{Result, boxed};

/// A file at another path must share this many telling lines, or all, to count as this one.
const SHARED_LINES_MIN: usize = 3;

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BlameLine {
    /// Its number, from 1.
    pub line: usize,
    /// Its text, without the terminator.
    pub text: String,
    /// The call that wrote it, unless that is unknown.
    #[serde(flatten, serialize_with = "shared")]
    pub author: Option<Arc<Author>>,
}

fn shared<S: serde::Serializer>(author: &Option<Arc<Author>>, to: S) -> Result<S::Ok, S::Error> {
    author.as_deref().serialize(to)
}

/// What the steps so far say of a line.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Nothing is known, or an agent's line there was removed again.
    Open,
    /// It was there before any agent wrote it.
    Earlier,
    Written(usize),
}

#[boxed]
pub(crate) async fn blame(
    integrity: &Integrity,
    path: &str,
    text: &str,
    filter: &Filter,
) -> Result<Rows<BlameLine>> {
    // The file holds its secrets in the clear, so only exact edits match its lines.
    let (mut found, logs) = attribute(integrity, path, text, filter).await?;
    if let Some(rules) = &integrity.rules {
        mask(&mut found.rows, text, &masks(integrity, &logs, rules).await?.masker());
    }
    Ok(found)
}

/// The attributed lines, and the logs of the sessions that may have written to the file.
async fn attribute(
    integrity: &Integrity,
    path: &str,
    text: &str,
    filter: &Filter,
) -> Result<(Rows<BlameLine>, Vec<LogId>)> {
    let narrow = scope(&integrity.reader, &Filter { path: None, ..filter.clone() }).await?;
    let admitted: HashSet<SessionId> = narrow.sessions.iter().map(|s| s.id.clone()).collect();
    let hidden = narrow.hidden;
    drop(narrow);

    let (everything, projects) = (Filter::default(), Projects::default());
    let (scope, file) = (scope(&integrity.reader, &everything).await?, projects.in_main_tree(path));
    let mut calls = writes(&scope, &everything).await?;
    let also = filter.project.as_ref().map(|_| &admitted);
    let candidates = candidates(&scope, &calls, &file, also);
    calls.retain(|call| call.paths.iter().any(|(_, path)| candidates.contains_key(path)));
    let (jobs, mut damaged) = (jobs(&scope, calls).await?, scope.damaged);
    let logs = jobs.iter().map(|job| scope.catalog.log(&job.session.summary().id).cloned());
    let logs = logs.collect::<Result<_>>()?;
    let coverage = scope.coverage();
    drop(scope);

    let (today, mut seen) = (Arc::new(Today::new(text)), Vec::new());
    let shared = today.clone();
    let mut results = parallel(jobs, async move |job: Job| gather(&job, &shared).await);
    while let Some(result) = results.next().await? {
        let (steps, is_damaged) = result?;
        damaged |= is_damaged;
        seen.extend(steps.into_iter().filter(|one| candidates.contains_key(&one.author.abs_path)));
    }
    seen.sort_by(|a, b| {
        (a.order, &a.author.place.session).cmp(&(b.order, &b.author.place.session))
    });
    let strangers = strangers(&seen, &today, &candidates);
    seen.retain(|one| !strangers.contains(&one.author.abs_path));

    let origins = origins(&seen, &today, text.lines().count());
    let passes = |author: &Author| {
        admitted.contains(&author.place.session)
            && filter.admits_time(author.place.at)
            && filter.admits_model(author.model.as_deref())
            && filter.admits_path(&author.abs_path)
    };
    let authors: Vec<_> =
        seen.into_iter().map(|one| Some(one.author).filter(passes).map(Arc::new)).collect();
    let rows = text.lines().zip(origins).enumerate().map(|(at, (text, origin))| {
        let author = match origin {
            Origin::Written(step) => authors[step].clone(),
            _ => None,
        };
        BlameLine { line: at + 1, text: text.to_owned(), author }
    });
    let coverage = Coverage { damaged, ..coverage };
    Ok((Rows { rows: rows.collect(), damaged, subagents: Vec::new(), hidden, coverage }, logs))
}

/// The file is masked whole, as a secret can span lines.
fn mask(rows: &mut [BlameLine], text: &str, masker: &Masker) {
    let (text, mut authors) = (masker.mask(text), HashMap::new());
    let mut lines = text.lines();
    for row in rows {
        row.text = lines.next().unwrap_or_default().to_owned();
        let Some(author) = &mut row.author else { continue };
        let masked = || Author {
            place: author.place.clone(),
            agent: masker.mask(&author.agent),
            model: author.model.as_deref().map(|model| masker.mask(model)),
            prompt: author.prompt.as_deref().map(|prompt| masker.mask(prompt)),
            abs_path: masker.mask(&author.abs_path),
        };
        let call =
            (author.place.session.clone(), author.place.item.clone(), author.abs_path.clone());
        *author = authors.entry(call).or_insert_with(|| Arc::new(masked())).clone();
    }
}

/// The paths at which `file` may have been written, each with whether it is the file's own.
///
/// The others are paths in its project that no longer exist, as after a rename, and files of the
/// same name in other checkouts.
fn candidates(
    scope: &Scope,
    calls: &[Call],
    file: &str,
    also: Option<&HashSet<SessionId>>,
) -> HashMap<String, bool> {
    let (projects, mut found, mut tried) = (&scope.projects, HashMap::new(), HashSet::new());
    let (project, name) = (projects.of(file), path::file_name(file));
    let own = Some(projects.name_at(&project));
    for Call { place, paths, .. } in calls {
        let session = scope.get(&place.session);
        let cwd = session.and_then(|session| session.cwd.as_deref());
        let is_named = also.is_some_and(|also| also.contains(&place.session))
            || session.is_some_and(|session| projects.name(session) == own);
        for (_, old) in paths.iter().filter(|(_, old)| tried.insert((old, cwd, is_named))) {
            let is_namesake = path::file_name(old) == name;
            if is_namesake && projects.in_main_tree(old) == file {
                found.insert(old.clone(), true);
                continue;
            }
            let Some(root) = cwd.map(|cwd| projects.of(cwd)) else { continue };
            let is_home = path::below(&root, file).is_some();
            let is_checkout = is_named || path::file_name(&root) == path::file_name(&project);
            let is_gone = |path: &str| !Path::new(path).exists();
            let is_moved_checkout = || {
                let below = path::below(&root, old).map(|below| path::parts(below).rev());
                let mut own = path::parts(file).rev();
                below.is_some_and(|mut parts| parts.all(|part| own.next() == Some(part)))
                    && is_gone(&root)
            };
            let is_candidate = match (is_home, is_checkout) {
                (true, _) => is_gone(&projects.in_main_tree(old)),
                (_, true) => is_namesake || is_gone(old),
                _ => is_namesake && is_moved_checkout(),
            };
            if is_candidate {
                found.entry(old.clone()).or_insert(false);
            }
        }
    }
    found
}

/// The other paths whose files have too little in common with this one to be its earlier names.
fn strangers(seen: &[Evidence], today: &Today, own: &HashMap<String, bool>) -> HashSet<String> {
    let mut by_path = HashMap::<&String, (HashSet<u64>, HashSet<u64>)>::new();
    for one in seen.iter().filter(|one| own.get(&one.author.abs_path) != Some(&true)) {
        let (all, shared) = by_path.entry(&one.author.abs_path).or_default();
        all.extend(one.lines().filter(|line| line.is_telling).map(|line| line.key));
        for passage in &one.passages {
            let found = today.align(&passage.new).into_keys().map(|at| &passage.new[at]);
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
fn origins(seen: &[Evidence], today: &Today, count: usize) -> Vec<Origin> {
    let mut origins = vec![Origin::Open; count];
    for (step, one) in seen.iter().enumerate() {
        for passage in &one.passages {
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
