//! Sessions that no module reads: where they lie, so that `doctor` can report them, and how
//! to keep their files from being imported as another agent's.

use std::path::{Path, PathBuf};

use turnseal_core::path;

use crate::json::Json;

/// Where their sessions lie, below a home folder.
const IN_HOME: [(&str, &str); 3] =
    [("cursor", ".cursor/chats"), ("kimi-cli", ".kimi/sessions"), ("qwen", ".qwen/tmp")];

/// Where sessions lie within a lookalike's folder. A workspace elsewhere in it can hold anyone's files.
const SESSION_FOLDERS: [&str; 4] = ["projects", "tmp", "agents", "agent"];

/// Each unsupported agent's name, with a path below `home` where it would keep sessions.
pub fn unsupported_paths(home: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    IN_HOME.map(|(agent, path)| (agent, home.join(path))).into_iter()
}

/// The unsupported agents that have copied one supported agent's format.
pub(crate) struct Lookalikes {
    /// The name of each one's own folder, with the agent's name.
    pub(crate) folders: &'static [(&'static str, &'static str)],
    /// Names the one that wrote a line, if the line gives it away.
    pub(crate) writer: for<'a> fn(Json<'a>) -> Option<&'a str>,
}

impl Lookalikes {
    /// Names the one among whose sessions `file` lies.
    pub(crate) fn owner_of(&self, file: &str) -> Option<&'static str> {
        let parts: Vec<&str> = path::parts(file).collect();
        // If one agent's folder lies within another's, the inner one counts.
        let at = parts.iter().rposition(|part| part.starts_with('.'))?;
        parts.get(at + 1).filter(|next| SESSION_FOLDERS.contains(next))?;
        self.folders.iter().find(|(folder, _)| *folder == parts[at]).map(|(_, agent)| *agent)
    }
}
