//! Tracks the folders that a session has created, so that deleting them is not reported.

use std::collections::BTreeSet;

use turnseal_core::path;

use crate::options::{Options, before_subcommand, is_among};
use crate::paths::is_on_windows;
use crate::windows::cmdlets::Bound;
use crate::{Command, Effect};

/// The placeholder for what `mktemp` prints. Parsing it again, as `eval` does, gives the same text.
pub(crate) const TEMPORARY: &str = "$(mktemp)";
/// Folders that a project is assumed to have already, even if the session runs `mkdir -p` on them.
const USUAL: &str = "src lib app apps packages test tests docs data config scripts migrations \
    public assets uploads backups .git .github";

/// Whether a command's success proves that it created the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Making {
    /// It does: the command fails if the folder exists and is not empty.
    Anew,
    /// It does not: the command accepts an existing folder, as `mkdir -p` does.
    IfMissing,
}

/// The folders that a session has made, and so may delete. [`Script::facts`](crate::Script::facts)
/// adds to them.
#[derive(Clone, Debug, Default)]
pub struct OwnFolders {
    workspace: String,
    made: BTreeSet<String>,
    /// Paths that were there before the session could have made them.
    found: BTreeSet<String>,
    /// What the last line made.
    latest: Vec<String>,
}

impl OwnFolders {
    /// An empty set, for a session that runs in `workspace`.
    pub fn new(workspace: &str) -> Self {
        Self { workspace: key(workspace), ..Self::default() }
    }

    /// Notes that this file existed, so that a later `mkdir -p` has not made its folders.
    pub fn note_existing(&mut self, file: &str) {
        if !self.holds(file) {
            self.found.insert(key(file));
        }
    }

    /// Takes back what the last line made, because it failed or never ran.
    pub fn undo_line(&mut self) {
        for folder in self.latest.drain(..) {
            self.made.remove(&folder);
        }
    }

    pub(crate) fn begin_line(&mut self) {
        self.latest.clear();
    }

    pub(crate) fn holds(&self, file: &str) -> bool {
        let file = key(file);
        !path::parts(&file).any(|part| part == "..")
            && above(&file).any(|folder| self.made.contains(folder))
    }

    pub(crate) fn learn(&mut self, command: &Command) {
        for (folder, making) in &command.makes {
            let folder = key(folder);
            let is_known = folder == TEMPORARY || !folder.contains(['*', '…']);
            let is_new = *making == Making::Anew || self.may_be_new(&folder);
            let is_around = path::below(&folder, &self.workspace).is_some();
            if is_known && is_new && !is_around && self.made.insert(folder.clone()) {
                self.latest.push(folder);
            }
        }
        let with = |effect| command.files.iter().filter(move |file| file.effect == effect);
        // A folder that receives files from elsewhere no longer counts as the session's own.
        if with(Effect::MoveFrom).any(|file| !self.holds(&file.abs_path)) {
            for target in with(Effect::MoveTo).map(|file| key(&file.abs_path)) {
                for folder in above(&target) {
                    self.made.remove(folder);
                }
                self.found.insert(target);
            }
        }
        with(Effect::Read).for_each(|file| self.note_existing(&file.abs_path));
    }

    fn may_be_new(&self, folder: &str) -> bool {
        let inside = format!("{folder}/");
        let next = self.found.range(inside.clone()..).next();
        !self.workspace.is_empty()
            && path::below(&self.workspace, folder).is_some()
            && !is_among(path::file_name(folder), USUAL)
            && !self.found.contains(folder)
            && !next.is_some_and(|file| file.starts_with(&inside))
    }
}

fn key(file: &str) -> String {
    let slashed = file.replace('\\', "/").trim_end_matches('/').to_owned();
    if is_on_windows(file) { slashed.to_lowercase() } else { slashed }
}

/// The path itself, and each folder that it lies in.
fn above(file: &str) -> impl Iterator<Item = &str> {
    file.match_indices('/').map(|(at, _)| &file[..at]).chain([file])
}

/// The folders that a command makes.
pub(crate) fn made_by(program: &str, args: &[String]) -> Vec<(String, Making)> {
    const VALUED: &str = "-m --mode -b -B -o -c --branch --depth --origin --config --reference \
        --filter --template --python --name";
    let global = Options::leading(args, before_subcommand(program));
    let rest = if program == "git" { &args[args.len() - global.operands.len()..] } else { args };
    let options = Options::new(rest, VALUED);
    let how = |accepts| if accepts { Making::IfMissing } else { Making::Anew };
    let (folders, making) = match (program, &options.operands[..]) {
        ("mktemp" | "New-TemporaryFile", _) => (vec![TEMPORARY], Making::Anew),
        ("mkdir" | "md", folders) => (folders.to_vec(), how(options.has("-p --parents -F"))),
        ("git", ["clone", _, folder] | ["worktree", "add", folder, ..])
        | ("gh", ["repo", "clone", _, folder, ..])
        | ("cargo", ["new", folder]) => (vec![*folder], Making::Anew),
        ("git", ["clone", source]) | ("gh", ["repo", "clone", source]) => {
            let name = path::file_name(source).rsplit(':').next().unwrap_or_default();
            (vec![name.trim_end_matches(".git")], Making::Anew)
        }
        ("git", ["init", folder])
        | ("venv" | "virtualenv", [folder])
        | ("uv", ["venv", folder]) => (vec![*folder], Making::IfMissing),
        ("New-Item", _) => {
            let bound = Bound::new(args);
            let made = bound.new_items().into_iter();
            return made.map(|item| (item, how(bound.has("-Force")))).collect();
        }
        _ => return Vec::new(),
    };
    let base = global.value("-C").filter(|_| program == "git").unwrap_or(".");
    folders.into_iter().map(|folder| (crate::effects::within(base, folder), making)).collect()
}
