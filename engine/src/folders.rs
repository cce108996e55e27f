//! Where agents keep their sessions.

use std::path::{Path, PathBuf};

use turnseal_formats::{FORMATS, Home};

/// Each agent's own folder, such as `~/.claude`.
#[derive(Clone, Debug)]
pub struct AgentFolders(Vec<(&'static str, PathBuf)>);

fn homes() -> impl Iterator<Item = (&'static str, Home)> {
    FORMATS.iter().filter_map(|format| Some((format.agent, format.home?)))
}

fn inside(folder: &Path, name: &str) -> PathBuf {
    if name.is_empty() { folder.to_owned() } else { folder.join(name) }
}

impl AgentFolders {
    /// The folders within `home`, except where `variable` gives a value for the environment
    /// variable that moves one, such as `CLAUDE_CONFIG_DIR` or `CODEX_HOME`.
    pub fn new(home: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let folder = |(agent, Home { folder, moved_by: (name, within), .. })| {
            let moved = variable(name).filter(|path| !path.as_os_str().is_empty());
            (agent, moved.map_or_else(|| home.join(folder), |moved| inside(&moved, within)))
        };
        Self(homes().map(folder).collect())
    }

    /// The folders within `home`. If that is itself named like an agent's folder, it stands for it.
    pub fn within(home: &Path) -> Self {
        let folder = |(agent, Home { folder, .. })| {
            (agent, inside(home, if home.ends_with(folder) { "" } else { folder }))
        };
        Self(homes().map(folder).collect())
    }

    /// The folders that hold sessions, whether or not they exist.
    pub fn session_folders(&self) -> Vec<PathBuf> {
        self.by_agent().flat_map(|(_, folders)| folders).collect()
    }

    /// Each agent with its [session folders](AgentFolders::session_folders).
    pub(crate) fn by_agent(&self) -> impl Iterator<Item = (&'static str, Vec<PathBuf>)> {
        homes().zip(&self.0).map(|((agent, home), (_, folder))| {
            (agent, home.session_folders.iter().map(|name| inside(folder, name)).collect())
        })
    }

    /// One agent's own folder.
    pub fn of(&self, agent: &str) -> Option<&Path> {
        self.0.iter().find(|(name, _)| *name == agent).map(|(_, folder)| folder.as_path())
    }
}
