//! The net diff of a session's edits, file by file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use turnseal_core::{ChangeKind, Seq, path};
use turnseal_formats::edits::Step;

use super::draft::{Caveat, Draft};
use super::file_diff::FileDiff;
use super::steps::{Made, Steps};
use super::{by_commands, patch};
use crate::read::{Filter, Place, Projects, Reader, scope};
use crate::{Result, boxed};

/// The net effect of some edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Diff {
    /// The folder that paths are relative to.
    pub root: Option<String>,
    /// The files, in order of path. Their patches can be concatenated into one.
    pub files: Vec<FileDiff>,
    /// Whether records are known to be lost, so that edits may be missing.
    pub damaged: bool,
    /// How many sessions the filter hid.
    #[serde(skip)]
    pub hidden: u64,
}

/// A file's draft, with its first path and its edits.
#[derive(Default)]
struct File {
    from: String,
    draft: Draft,
    edits: Vec<Place>,
}

#[boxed]
pub(crate) async fn diff(reader: &Reader, mut filter: Filter, last: Option<Seq>) -> Result<Diff> {
    // A file's earlier edits can be under another path.
    let wide = Filter { path: None, ..filter.clone() };
    let mut scope = scope(reader, &wide).await?;
    if let Some((query, last)) = filter.session.as_deref().zip(last) {
        let session = scope.catalog.resolve(query)?;
        scope.catalog.rewind(&session, last).await?;
        // Subagents have logs of their own, which are cut by time.
        let end = scope
            .catalog
            .get(&session)?
            .1
            .updated_at()
            .unwrap_or_default()
            .after(Duration::from_millis(1));
        filter.until = Some(filter.until.map_or(end, |until| until.min(end)));
    }
    let hidden = scope.hidden;
    let Steps { made, guesses, damaged, snapshot_root } = Steps::of(&scope, &filter).await?;
    let first = scope.sessions.iter().filter(|s| s.cwd.is_some()).min_by_key(|session| {
        (session.parent.as_ref().is_some_and(|id| scope.get(id).is_some()), session.started_at)
    });
    let root = first.and_then(|session| Some(scope.projects.of(session.cwd.as_ref()?)));
    let root = root.or_else(|| Some(scope.projects.of(&snapshot_root?)));
    let files = follow(made)
        .into_iter()
        .filter(|(to, file)| filter.admits_path(to) || filter.admits_path(&file.from));
    let projects = Projects::default();
    let relative = |file: &str| relative(root.as_deref(), file, &projects);
    let mut files: Vec<_> = files.filter_map(|(to, file)| file.finish(to, relative)).collect();
    let inside = guesses.into_iter().filter_map(|row| Some((relative(&row.abs_path)?, row)));
    by_commands::note(&mut files, inside.collect());
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Diff { root, files, damaged, hidden })
}

/// Applies the steps, following renames. Returns each file under its last path.
fn follow(made: Vec<Made>) -> Vec<(String, File)> {
    let (mut files, mut replaced) = (BTreeMap::<String, File>::new(), Vec::new());
    let (undone, done): (Vec<_>, Vec<_>) = made.into_iter().partition(|made| made.is_undone);
    for Made { step, place, is_certain, is_dedented, .. } in done {
        let mut file = files.remove(&step.path).unwrap_or_else(|| File {
            from: step.path.clone(),
            draft: Draft::before(&step),
            edits: Vec::new(),
        });
        file.draft.take(&step, is_dedented);
        if !is_certain {
            file.draft.gap = Some(Caveat::OutcomeUnknown);
        }
        file.edits.push(place);
        let to = step.moved_to.unwrap_or(step.path);
        if let Some(mut under) = files.insert(to.clone(), file) {
            under.draft.take(&Step::deletion(), false);
            replaced.push((to, under));
        }
    }
    for Made { step, .. } in undone {
        let unchanged = || File { from: step.path.clone(), ..File::default() };
        files.entry(step.path.clone()).or_insert_with(unchanged).draft.notes.insert(Caveat::Undone);
    }
    replaced.into_iter().chain(files).collect()
}

impl File {
    /// Returns `None` if the file is unchanged and needs no caveat.
    fn finish(self, to: String, relative: impl Fn(&str) -> Option<String>) -> Option<FileDiff> {
        let Self { from, draft, edits } = self;
        let (change, to) = match (draft.existed, draft.exists) {
            (false, true) => (ChangeKind::Add, to),
            (true, false) => (ChangeKind::Delete, from.clone()),
            _ => (ChangeKind::Update, to),
        };
        let from = if draft.existed { from } else { to.clone() };
        let (inside_from, inside_to) = (relative(&from), relative(&to));
        let is_outside = inside_from.is_none() || inside_to.is_none();
        let (from, to) = (inside_from.unwrap_or(from), inside_to.unwrap_or(to));
        let patch = if draft.gap.is_none() { patch::render(&draft, &from, &to) } else { None };
        if patch.is_none() && draft.gap.is_none() && !draft.notes.contains(&Caveat::Undone) {
            return None;
        }
        let gap = is_outside.then_some(Caveat::Outside).or(draft.gap);
        let patch = patch.filter(|_| gap.is_none());
        let notes =
            draft.notes.into_iter().filter(|note| patch.is_some() || *note == Caveat::Undone);
        Some(FileDiff {
            moved_from: (from != to).then_some(from),
            path: to,
            change,
            added: patch.as_ref().map_or(0, |patch| patch.added),
            removed: patch.as_ref().map_or(0, |patch| patch.removed),
            caveats: gap.into_iter().chain(notes).collect(),
            patch: patch.map(|patch| patch.text),
            edits,
        })
    }
}

/// `file` as git names it, if git would let a patch write there.
fn relative(root: Option<&str>, file: &str, projects: &Projects) -> Option<String> {
    let moved = projects.in_main_tree(file);
    let below = match root {
        Some(root) => path::below(root, &moved).or(path::below(root, file))?,
        None => Some(file).filter(|file| !path::is_absolute(file))?,
    };
    let is_refused = |part: &str| part == ".." || part.eq_ignore_ascii_case(".git");
    let is_windows = path::is_absolute(file) && !file.starts_with('/');
    (!below.is_empty() && !below.contains('\0') && !path::parts(below).any(is_refused))
        .then(|| if is_windows { below.replace('\\', "/") } else { below.to_owned() })
}
