//! Sessions on this machine that no import looks at.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

/// Where agents that turnseal does not read keep their sessions, below a home folder.
const OTHER_AGENTS: [(&str, &str); 13] = [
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
const RECORD_EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "db", "sqlite"];
/// Code that an agent has installed.
const INSTALLED: [&str; 4] = ["node_modules", "plugins", "extensions", ".git"];
const DEPTH_MAX: usize = 5;
const ENTRIES_MAX: usize = 50_000;

/// A folder of an agent whose sessions turnseal cannot read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnreadAgent {
    /// Its name.
    pub agent: &'static str,
    /// Where its sessions lie.
    pub path: PathBuf,
}

impl UnreadAgent {
    /// Those that are present in this home folder.
    pub fn in_home(home: &Path) -> Vec<Self> {
        let own = OTHER_AGENTS.iter().map(|(agent, path)| (*agent, home.join(path)));
        let in_editor =
            |editors| IN_EDITORS.map(|(agent, path)| (agent, home.join(editors).join(path)));
        let all = own.chain(EDITOR_HOMES.into_iter().flat_map(in_editor));
        all.filter(|(_, path)| path.exists()).map(|(agent, path)| Self { agent, path }).collect()
    }
}

/// The entries of an agent's `folder` with logs or databases that lie in none of the `read` paths.
pub(crate) fn unread_in(folder: &Path, read: &[PathBuf]) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(DEPTH_MAX).into_iter();
    let entries = entries.filter_entry(|entry| {
        !INSTALLED.iter().any(|name| entry.file_name() == *name)
            && !read.iter().any(|path| path == entry.path())
    });
    let records = entries.flatten().take(ENTRIES_MAX).filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|kind| RECORD_EXTENSIONS.iter().any(|known| kind == *known))
    });
    let top = |entry: walkdir::DirEntry| {
        entry.path().ancestors().nth(entry.depth() - 1).map(Path::to_owned)
    };
    BTreeSet::from_iter(records.filter_map(top)).into_iter().collect()
}
