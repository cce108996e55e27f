//! Reads the state of the git work tree that an agent runs in.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use turnseal_core::{DirtyPath, GitState};

/// An agent must not wait long for its recorder.
const PATIENCE: Duration = Duration::from_secs(3);
const PATHS_MAX: usize = 1000;
const HASHED_BYTES_MAX: u64 = 16 << 20;

/// The repository around `folder`, if there is one and git answers within three seconds.
///
/// It writes nothing there, not even git's index.
pub async fn git_state(folder: &Path) -> Option<GitState> {
    let deadline = Instant::now() + PATIENCE;
    let asked = async {
        let root = git(folder, &["rev-parse", "--show-toplevel"]).await?;
        let status =
            ["status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--untracked-files=all"];
        Some((root, git(folder, &status).await?))
    };
    let (root, status) = tokio::time::timeout(PATIENCE, asked).await.ok()??;
    let mut state = parse(&status);
    state.root = root.trim_end_matches('\n').to_owned();
    let hash_all = move || {
        for dirty in state.paths.iter_mut().take_while(|_| Instant::now() < deadline) {
            dirty.sha256 = hash(&PathBuf::from(&state.root).join(&dirty.path));
        }
        state
    };
    tokio::task::spawn_blocking(hash_all).await.ok()
}

async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = tokio::process::Command::new("git");
    // A repository's own settings could name a program to run as its monitor.
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn parse(status: &str) -> GitState {
    let mut state = GitState::default();
    for entry in status.split_terminator('\0') {
        let named = |key| {
            entry.strip_prefix(key).filter(|name: &&str| !name.starts_with('(')).map(str::to_owned)
        };
        state.head = state.head.or(named("# branch.oid "));
        state.branch = state.branch.or(named("# branch.head "));
        let (status, path) = match entry.split_at_checked(2) {
            Some(("? ", path)) => (Some("??"), Some(path)),
            Some(("1 ", rest)) => (rest.get(..2), rest.splitn(8, ' ').nth(7)),
            Some(("u ", rest)) => (rest.get(..2), rest.splitn(10, ' ').nth(9)),
            _ => continue,
        };
        state.dirty += 1;
        if let Some((status, path)) = status.zip(path).filter(|_| state.paths.len() < PATHS_MAX) {
            state.paths.push(DirtyPath {
                path: path.to_owned(),
                status: status.replace('.', " "),
                sha256: None,
            });
        }
    }
    state
}

fn hash(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() <= HASHED_BYTES_MAX)?;
    let mut content = Vec::new();
    std::fs::File::open(path).ok()?.take(HASHED_BYTES_MAX).read_to_end(&mut content).ok()?;
    Some(hex::encode(Sha256::digest(content)))
}
