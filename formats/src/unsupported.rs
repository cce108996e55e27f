//! Agents that have no module yet: where they keep sessions, so that `doctor` can report them, and how
//! to keep their files from being imported as another agent's.

use std::path::{Path, PathBuf};

use turnseal_core::path;

use crate::json::Json;

/// Where their sessions lie, below a home folder.
const IN_HOME: [(&str, &str); 13] = [
    ("amp", ".local/share/amp/threads"),
    ("cline", ".cline/data"),
    ("copilot", ".copilot/session-state"),
    ("cursor", ".cursor/chats"),
    ("cursor", ".cursor/projects"),
    ("droid", ".factory/sessions"),
    ("goose", ".local/share/goose/sessions"),
    ("kilo", ".local/share/kilo"),
    ("kimi", ".kimi-code/sessions"),
    ("kimi", ".kimi/sessions"),
    ("openclaw", ".openclaw/agents"),
    ("qwen", ".qwen/projects"),
    ("qwen", ".qwen/tmp"),
];
/// Where editors keep their settings on Linux, macOS and Windows.
const EDITOR_HOMES: [&str; 3] = [".config", "Library/Application Support", "AppData/Roaming"];
const IN_EDITORS: [(&str, &str); 4] = [
    ("cline", "Code/User/globalStorage/saoudrizwan.claude-dev/tasks"),
    ("cursor", "Cursor/User/globalStorage/state.vscdb"),
    ("vscode", "Code/User/globalStorage/emptyWindowChatSessions"),
    ("vscode", "Code/User/globalStorage/github.copilot-chat"),
];
/// Their part of [`worktree_homes`](crate::worktree_homes).
pub(crate) const WORKTREE_HOMES: [(&str, usize); 1] = [("/.cursor/worktrees/", 0)];
/// Where sessions lie within a lookalike's folder. A workspace elsewhere in it can hold anyone's files.
const SESSION_FOLDERS: [&str; 4] = ["projects", "tmp", "agents", "agent"];

/// Each unsupported agent's name, with a path below `home` where it would keep sessions.
pub fn unsupported_paths(home: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let own = IN_HOME.map(|(agent, path)| (agent, home.join(path)));
    let in_editor =
        |editors| IN_EDITORS.map(|(agent, path)| (agent, home.join(editors).join(path)));
    own.into_iter().chain(EDITOR_HOMES.into_iter().flat_map(in_editor))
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
