//! The project that a session belongs to: its git remote, or else its repository's main work tree,
//! or else its folder.

mod checkout;
mod remote;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use turnseal_core::path;
use turnseal_formats::worktree_homes;

use self::checkout::Checkout;
use super::spelling::{folded, has_parts, is_common, lies_in};
use super::summary::SessionSummary;
use crate::parallel::locked;

/// Maps folders and sessions to projects, and caches what it reads from the disk.
#[derive(Default)]
pub(crate) struct Projects {
    checkouts: Mutex<HashMap<String, Option<Checkout>>>,
    names: Mutex<HashMap<String, String>>,
    /// Where sessions started, and the remotes that they recorded there.
    starts: Vec<(String, Option<String>)>,
    roots: OnceLock<HashMap<String, Root>>,
}

/// What sessions recorded about a project's folder, which may be gone or on another machine.
struct Root {
    spelling: String,
    remotes: BTreeSet<String>,
}

impl Projects {
    /// A remote that one of these sessions recorded also applies to the others in its folder.
    pub(crate) fn among(sessions: &[SessionSummary]) -> Self {
        let starts = sessions.iter().filter_map(|one| Some((one.cwd.as_ref()?, &one.remote)));
        let starts = BTreeSet::from_iter(starts).into_iter();
        let starts = starts.map(|(cwd, remote)| (cwd.clone(), remote.clone())).collect();
        Self { starts, ..Self::default() }
    }

    /// The name of a session's project. A filter accepts the same name.
    pub(crate) fn name(&self, session: &SessionSummary) -> Option<String> {
        let recorded = session.remote.as_deref().and_then(remote::name);
        recorded.or_else(|| Some(self.name_at(session.cwd.as_deref()?)))
    }

    /// The name of the project that a folder lies in.
    pub(crate) fn name_at(&self, folder: &str) -> String {
        if let Some(known) = locked(&self.names).get(folder) {
            return known.clone();
        }
        let found = self.find_name(folder);
        locked(&self.names).insert(folder.to_owned(), found.clone());
        found
    }

    /// The main work tree of a folder's repository, or else the folder.
    pub(crate) fn of(&self, folder: &str) -> String {
        self.checkout(folder).map_or_else(|| folder.to_owned(), |checkout| checkout.main)
    }

    /// Where a path would lie in its repository's main work tree.
    pub(crate) fn in_main_tree(&self, file: &str) -> String {
        let moved = self.checkout(file).and_then(|Checkout { root, main, .. }| {
            Some(path::resolve(&main, path::below(&root, file)?))
        });
        moved.unwrap_or_else(|| file.to_owned())
    }

    /// Whether a file lies in `workspace` or in a worktree of its repository, but not in a clone.
    pub(crate) fn holds(&self, workspace: &str, file: &str) -> bool {
        lies_in(workspace, file) || {
            let main = self.of(workspace);
            lies_in(&main, file) || lies_in(&main, &self.in_main_tree(file))
        }
    }

    /// A test for whether a session belongs to `project`: an absolute path, a remote or a name.
    pub(crate) fn test(&self, project: Option<&str>) -> impl Fn(&SessionSummary) -> bool {
        let real = |folder: &str| Some(Path::new(folder).canonicalize().ok()?.to_str()?.to_owned());
        let typed = project.filter(|project| path::is_absolute(project));
        let mut folders =
            Vec::from_iter(typed.map(str::to_owned).into_iter().chain(typed.and_then(real)));
        let tops = folders.iter().filter(|folder| self.is_top(folder));
        let names = Vec::from_iter(tops.map(|folder| self.name_at(folder)));
        folders.extend(Vec::from_iter(folders.iter().map(|folder| self.in_main_tree(folder))));
        let is_remote = project.filter(|_| typed.is_none()).map(remote::test);
        move |session| {
            let Some(project) = project else { return true };
            let is_within = |folder: &str| match typed {
                Some(_) => folders.iter().any(|typed| lies_in(typed, folder)),
                None => path::parts(project).next().is_some() && has_parts(folder, project),
            };
            let is_named = |name: String| {
                names.contains(&name)
                    || is_remote.as_ref().is_some_and(|is_remote| is_remote(&name))
                    || path::is_absolute(&name) && is_within(&name)
            };
            let cwd = session.cwd.as_deref();
            cwd.is_some_and(|cwd| is_within(cwd) || is_within(&self.in_main_tree(cwd)))
                || self.name(session).is_some_and(is_named)
        }
    }

    /// Whether a folder stands for a whole project, and not for a part of one.
    fn is_top(&self, folder: &str) -> bool {
        match self.checkout(folder) {
            Some(checkout) => lies_in(folder, &checkout.root),
            None => self.recorded_above(&folded(folder)).is_none(),
        }
    }

    fn find_name(&self, folder: &str) -> String {
        let (mut root, mut checkout) = self.root(folder);
        if checkout.is_none()
            && let Some(main) = self.main_by_name(folder)
        {
            (root, checkout) = self.root(main);
        }
        let key = folded(&root);
        let known = self.roots().get(&key);
        let recorded = || {
            let own = known.filter(|known| !known.remotes.is_empty() && !is_common(&key));
            let above = || self.recorded_above(&key).filter(|_| checkout.is_none());
            let remotes = &own.or_else(above)?.remotes;
            remotes.first().filter(|_| remotes.len() == 1).cloned()
        };
        let remote = checkout.as_ref().and_then(|found| found.remote.clone()).or_else(recorded);
        remote.unwrap_or_else(|| known.map_or(root, |known| known.spelling.clone()))
    }

    /// The folder of the project that `folder` lies in, as far as its path and the disk tell.
    fn root(&self, folder: &str) -> (String, Option<Checkout>) {
        // Editors put worktrees beside the repository, as `app.worktrees/fix`.
        let beside = [".worktrees/", ".worktrees\\"].iter().find_map(|at| folder.split_once(at));
        let is_main = |main: &&str| !main.ends_with(['/', '\\']) && !Path::new(folder).exists();
        let folder = beside.map(|(main, _)| main).filter(is_main).unwrap_or(folder);
        let under_wsl = || {
            let is_foreign = !Path::new(folder).is_absolute();
            self.checkout(&Some(folded(folder)).filter(|at| is_foreign && Path::new(at).exists())?)
        };
        // A repository at a home folder holds dotfiles, and does not own the folders below.
        let is_own = |found: &Checkout| {
            path::home_of(&found.root) != Some(&*found.root) || found.root == folder
        };
        let checkout = under_wsl().or_else(|| self.checkout(folder)).filter(is_own);
        (checkout.as_ref().map_or(folder, |found| &found.main).to_owned(), checkout)
    }

    /// The main folder of a deleted worktree that lay in `app-worktrees` or in an agent's own
    /// folder, if exactly one project has its name.
    fn main_by_name(&self, folder: &str) -> Option<&str> {
        if let Some((beside, _)) = folded(folder).split_once("-worktrees/")
            && let Some(root) = self.roots().get(beside)
            && !worktree_homes().any(|(home, _)| format!("{beside}-worktrees/").ends_with(home))
        {
            return Some(&root.spelling);
        }
        let repository = |folder: &str| {
            let folder = folded(folder);
            worktree_homes().find_map(|(home, between)| {
                Some(path::parts(folder.split_once(home)?.1).nth(between)?.to_owned())
            })
        };
        let name = repository(folder)?;
        let is_main = |key: &str| path::file_name(key) == name && repository(key).is_none();
        let mut mains = self.roots().iter().filter(|(key, _)| is_main(key));
        mains.next().filter(|_| mains.next().is_none()).map(|(_, root)| &*root.spelling)
    }

    /// The nearest folder above `key`, a folded path, in which a session recorded a remote.
    fn recorded_above(&self, key: &str) -> Option<&Root> {
        let above = key.rmatch_indices('/').map(|(at, _)| &key[..at]);
        let mut known = above.filter(|key| !is_common(key)).filter_map(|key| self.roots().get(key));
        known.find(|root| !root.remotes.is_empty())
    }

    /// The projects' folders, by folded path.
    fn roots(&self) -> &HashMap<String, Root> {
        self.roots.get_or_init(|| {
            let mut roots = HashMap::new();
            for (cwd, recorded) in &self.starts {
                let (spelling, _) = self.root(cwd);
                let entry = roots.entry(folded(&spelling));
                let root = entry.or_insert(Root { spelling, remotes: BTreeSet::new() });
                root.remotes.extend(recorded.as_deref().and_then(remote::name));
            }
            roots
        })
    }

    fn checkout(&self, folder: &str) -> Option<Checkout> {
        if let Some(known) = locked(&self.checkouts).get(folder) {
            return known.clone();
        }
        let found = Checkout::of(folder);
        locked(&self.checkouts).insert(folder.to_owned(), found.clone());
        found
    }
}
