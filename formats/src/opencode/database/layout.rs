//! Recognises OpenCode's databases, and the private files in its folder.
//!
//! ```text
//! opencode.db or opencode-<channel>.db, with -wal and -shm
//! storage/session/<project>/<session>.json
//! storage/message/<session>/<message>.json
//! storage/part/<message>/<part>.json
//! ```

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

const CREDENTIALS: [&str; 2] = ["auth.json", "mcp-auth.json"];
/// Folders that can be large, and that hold no session.
const OTHER_FOLDERS: [&str; 7] =
    ["bin", "log", "repos", "shell", "snapshot", "tool-output", "worktree"];

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or("")
}

/// Whether import must neither read nor enter what lies at `path`.
pub(crate) fn is_private(path: &Path, is_named: bool) -> bool {
    let own = name(path);
    (CREDENTIALS.contains(&own) || !is_named && OTHER_FOLDERS.contains(&own))
        && path.parent().is_some_and(is_data_folder)
}

fn is_data_folder(folder: &Path) -> bool {
    let files = || fs::read_dir(folder).into_iter().flatten().flatten();
    folder.join("opencode.db").exists()
        || folder.join("kilo.db").exists()
        || name(folder) == "opencode" && files().any(|file| has_database_name(&file.path()))
        || has_sessions(&folder.join("storage"))
        || matches!(name(folder), "opencode" | "kilo") && folder.join("auth.json").exists()
}

/// Whether this folder is a `storage/` tree, under any name.
pub(super) fn is_tree(folder: &Path) -> bool {
    has_sessions(folder) || name(folder) == "storage" && folder.parent().is_some_and(is_data_folder)
}

fn has_sessions(folder: &Path) -> bool {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files = inside(folder.join("session")).flat_map(|project| inside(project.path()));
    files.any(|file| session_id(&file.path()).is_some())
}

/// The id that a file of the tree is named by. A stray copy, such as `x (1).json`, has none.
pub(super) fn row_id(file: &Path) -> Option<&str> {
    let is_plain = |id: &&str| id.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    name(file).strip_suffix(".json").filter(|id| !id.is_empty()).filter(is_plain)
}

fn session_id(file: &Path) -> Option<&str> {
    row_id(file).filter(|id| id.starts_with("ses_"))
}

/// The tree in which this is a session's own file, and that session.
pub(super) fn tree_around(path: &Path) -> Option<(&Path, &str)> {
    let (id, sessions) = (session_id(path)?, path.parent()?.parent()?);
    let root = sessions.parent().filter(|_| name(sessions) == "session")?;
    (name(root) == "storage" || root.join("message").is_dir()).then_some((root, id))
}

pub(super) fn has_database_name(path: &Path) -> bool {
    name(path).starts_with("opencode") && name(path).ends_with(".db")
}

pub(super) fn has_kilos_name(path: &Path) -> bool {
    name(path).strip_suffix(".db").is_some_and(|stem| stem.split('-').next() == Some("kilo"))
}

/// Whether a database lies in Kilo Code's folder.
pub(super) fn is_kilos(database: &Path) -> bool {
    database.parent().is_some_and(|folder| name(folder) == "kilo")
}
