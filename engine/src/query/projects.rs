//! The project that a folder belongs to: the main work tree of its git repository, or else itself.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Mutex;

use turnseal_core::path;

use crate::parallel::locked;

/// Where agents put the worktrees that they make, and later delete, within a repository.
const WORKTREE_FOLDERS: [&str; 2] = ["/.claude/worktrees/", "/.worktrees/"];
const LINK_BYTES_MAX: u64 = 4096;

/// Remembers what the file system has said.
#[derive(Default)]
pub(crate) struct Projects(Mutex<HashMap<String, Place>>);

/// A folder's work tree, and the main one of that repository.
type Place = Option<(String, String)>;

impl Projects {
    pub(crate) fn of(&self, folder: &str) -> String {
        self.place(folder).map_or_else(|| folder.to_owned(), |(_, main)| main)
    }

    /// Where a path would lie in its repository's main work tree.
    pub(crate) fn in_main_tree(&self, file: &str) -> String {
        let moved = self
            .place(file)
            .and_then(|(own, main)| Some(path::resolve(&main, path::below(&own, file)?)));
        moved.unwrap_or_else(|| file.to_owned())
    }

    /// Whether a session's folder belongs to `project`, which is an absolute path or a name.
    pub(super) fn test(&self, project: Option<&str>) -> impl Fn(Option<&str>) -> bool {
        let real = |folder: &str| Some(Path::new(folder).canonicalize().ok()?.to_str()?.to_owned());
        let typed = project.filter(|project| path::is_absolute(project));
        let folders = typed.map(str::to_owned).into_iter().chain(typed.and_then(real));
        let folders: Vec<String> =
            folders.flat_map(|folder| [self.in_main_tree(&folder), folder]).collect();
        move |cwd| {
            let (Some(name), Some(cwd)) = (project, cwd) else { return project.is_none() };
            [cwd, &self.in_main_tree(cwd)].iter().any(|cwd| {
                path::parts(cwd).any(|part| part == name)
                    || folders.iter().any(|folder| path::below(folder, cwd).is_some())
            })
        }
    }

    fn place(&self, folder: &str) -> Place {
        if let Some(known) = locked(&self.0).get(folder) {
            return known.clone();
        }
        let found = find(folder);
        locked(&self.0).insert(folder.to_owned(), found.clone());
        found
    }
}

fn find(folder: &str) -> Place {
    let made = WORKTREE_FOLDERS.iter().find_map(|name| {
        let (main, rest) = folder.split_once(name)?;
        Some((format!("{main}{name}{}", path::parts(rest).next()?), main.to_owned()))
    });
    made.or_else(|| {
        let mut folders = Path::new(folder).ancestors().filter(|folder| folder.is_absolute());
        let root = folders.find(|folder| folder.join(".git").exists())?.to_str()?;
        Some((root.to_owned(), main_tree(root).unwrap_or_else(|| root.to_owned())))
    })
}

/// A linked work tree's `.git` is a file that names `<main>/.git/worktrees/<name>`.
fn main_tree(root: &str) -> Option<String> {
    let (link, mut text) = (Path::new(root).join(".git"), String::new());
    link.is_file().then_some(())?;
    std::fs::File::open(link).ok()?.take(LINK_BYTES_MAX).read_to_string(&mut text).ok()?;
    let own = path::resolve(root, text.strip_prefix("gitdir:")?.trim());
    let (common, _) = own.rsplit_once("/worktrees/")?;
    Some(common.strip_suffix("/.git").unwrap_or(common).to_owned())
}
