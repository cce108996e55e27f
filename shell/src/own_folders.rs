//! Tracks the folders that a session has created, so that deleting them is not reported.

use std::collections::BTreeSet;

use turnseal_core::path;

use crate::options::is_among;
use crate::paths::is_on_windows;
use crate::script::Making;
use crate::value::TEMPORARY;
use crate::{Command, Effect};

/// Folders that a project is assumed to have already, even if the session runs `mkdir -p` on them.
const USUAL: &str = "src lib app apps packages test tests docs data config scripts migrations \
    public assets uploads backups .git .github";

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
