//! The paths at which a file may have been written: its own, those in its project that no longer
//! exist, as after a rename, and files of the same name in other checkouts.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use turnseal_core::{SessionId, path};

use super::Call;
use crate::read::{Projects, Scope};

/// Paths, each with whether it is the file's own, in some checkout of its project.
pub(super) type Candidates = HashMap<String, bool>;

/// Each path that was written to, once for each folder and project from which that was done.
pub(super) struct Written<'a> {
    projects: &'a Projects,
    targets: Vec<Target<'a>>,
}

struct Target<'a> {
    path: &'a str,
    /// The main work tree of its session's folder, or else that folder.
    root: Option<String>,
    project: Option<String>,
    is_wanted: bool,
    is_gone: OnceCell<bool>,
}

impl<'a> Written<'a> {
    pub(super) fn new(
        scope: &'a Scope,
        calls: &'a [Call],
        also: Option<&HashSet<SessionId>>,
    ) -> Self {
        let (projects, mut tried, mut targets) = (&scope.projects, HashSet::new(), Vec::new());
        for Call { place, paths, .. } in calls {
            let session = scope.get(&place.session);
            let (cwd, remote) =
                session.map(|one| (one.cwd.as_deref(), one.remote.as_deref())).unwrap_or_default();
            let is_wanted = also.is_some_and(|also| also.contains(&place.session));
            let new = paths.iter().filter(|(_, path)| tried.insert((path, cwd, remote, is_wanted)));
            targets.extend(new.map(|(_, path)| Target {
                path,
                root: cwd.map(|cwd| projects.of(cwd)),
                project: session.and_then(|session| projects.name(session)),
                is_wanted,
                is_gone: OnceCell::new(),
            }));
        }
        Self { projects, targets }
    }

    pub(super) fn candidates(&self, file: &str) -> Candidates {
        let (projects, mut found) = (self.projects, Candidates::new());
        let file = &projects.in_main_tree(file);
        let (project, name) = (projects.of(file), path::file_name(file));
        let own = Some(projects.name_at(&project));
        for target @ Target { path: old, .. } in &self.targets {
            let is_namesake = path::file_name(old) == name;
            if is_namesake && projects.in_main_tree(old) == *file {
                found.insert((*old).to_owned(), true);
                continue;
            }
            let Some(root) = &target.root else { continue };
            let is_named = target.is_wanted || target.project == own;
            let is_home = path::below(root, file).is_some();
            let is_checkout = is_named || path::file_name(root) == path::file_name(&project);
            let is_gone =
                || *target.is_gone.get_or_init(|| !Path::new(&projects.in_main_tree(old)).exists());
            // A folder that is gone may have lain anywhere within its checkout.
            let is_in_same_place = || match path::below(root, old).map(path::parts) {
                Some(parts) if Path::new(root).exists() => {
                    path::below(&project, file).is_some_and(|own| parts.eq(path::parts(own)))
                }
                parts => {
                    let mut own = path::parts(file).rev();
                    parts.is_some_and(|parts| parts.rev().all(|part| own.next() == Some(part)))
                }
            };
            let is_candidate = match (is_home, is_checkout) {
                (true, _) => is_gone(),
                (_, true) => is_namesake || is_gone(),
                _ => is_namesake && is_in_same_place() && !Path::new(root).exists(),
            };
            if is_candidate {
                *found.entry((*old).to_owned()).or_default() |=
                    !is_home && is_named && is_namesake && is_in_same_place();
            }
        }
        found
    }
}
