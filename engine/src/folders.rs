//! Where agents keep their sessions.

use std::path::{Path, PathBuf};

use turnseal_formats::{FORMATS, Format};

/// Each agent's own folder, such as `~/.claude`.
#[derive(Clone, Debug)]
pub struct AgentFolders(Vec<(&'static str, PathBuf)>);

impl AgentFolders {
    /// The folders within `home`, except where `variable` gives a value for the environment
    /// variable that moves one, such as `CLAUDE_CONFIG_DIR` or `CODEX_HOME`.
    pub fn new(home: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let folder = |format: &Format| {
            let moved =
                variable(format.folder_variable).filter(|path| !path.as_os_str().is_empty());
            (format.agent, moved.unwrap_or_else(|| home.join(format.folder)))
        };
        Self(FORMATS.iter().map(folder).collect())
    }

    /// The folders within `home`. If that is itself named like an agent's folder, it stands for it.
    pub fn within(home: &Path) -> Self {
        let is_own = |variable: &str| {
            FORMATS
                .iter()
                .any(|format| format.folder_variable == variable && home.ends_with(format.folder))
        };
        Self::new(home, |variable| is_own(variable).then(|| home.to_owned()))
    }

    /// The folders that hold sessions, whether or not they exist.
    pub fn session_folders(&self) -> Vec<PathBuf> {
        let each = FORMATS.iter().zip(&self.0).flat_map(|(format, (_, folder))| {
            format.session_folders.iter().map(|inside| folder.join(inside))
        });
        each.collect()
    }

    pub(crate) fn of(&self, agent: &str) -> Option<&Path> {
        self.0.iter().find(|(name, _)| *name == agent).map(|(_, folder)| folder.as_path())
    }
}
