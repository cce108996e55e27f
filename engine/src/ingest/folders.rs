//! Finds the folders where agents keep their sessions on this machine, from the registry's entries.

use std::path::{Path, PathBuf};

use turnseal_formats::{Elsewhere, FORMATS, Format, Home, SETTINGS_FOLDERS};

/// Each agent's own folder, such as `~/.claude`.
#[derive(Clone, Debug)]
pub struct AgentFolders(Vec<Places>);

#[derive(Clone, Debug)]
struct Places {
    agent: &'static str,
    own: PathBuf,
    sessions: Vec<PathBuf>,
}

fn homes() -> impl Iterator<Item = (&'static Format, Home)> {
    FORMATS.iter().filter_map(|format| Some((format, format.home?)))
}

fn inside(folder: &Path, name: &str) -> PathBuf {
    if name.is_empty() { folder.to_owned() } else { folder.join(name) }
}

/// Expands a leading `~`, which no shell has done for a variable or a setting.
fn expanded(path: PathBuf, home: &Path) -> PathBuf {
    path.strip_prefix("~").map(|rest| home.join(rest)).unwrap_or(path)
}

fn setting(file: &Path, key: &str) -> Option<PathBuf> {
    let bytes = file.is_file().then(|| std::fs::read(file))?.ok()?;
    Some(serde_json::from_slice::<serde_json::Value>(&bytes).ok()?[key].as_str()?.into())
}

fn files_named(folder: &Path, start: &str, end: &str) -> Vec<PathBuf> {
    let names = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    let names = names.filter(|name| name.starts_with(start) && name.ends_with(end));
    let mut files: Vec<PathBuf> = names.map(|name| folder.join(name)).collect();
    files.sort();
    files
}

impl Places {
    fn new(format: &Format, home: Home, own: PathBuf) -> Self {
        let mut sessions: Vec<PathBuf> =
            home.session_folders.iter().map(|name| inside(&own, name)).collect();
        for other in format.elsewhere {
            if let Elsewhere::Named(start, end) = *other {
                sessions.extend(files_named(&own, start, end));
            }
        }
        Self { agent: format.agent, own, sessions }
    }

    /// Another system's places count only if they exist, as in a home that was copied from there.
    fn add_settings(
        &mut self,
        format: &Format,
        home: &Path,
        variable: impl Fn(&'static str) -> Option<PathBuf>,
    ) {
        let mut paths = Vec::from_iter(
            format
                .elsewhere
                .iter()
                .flat_map(|other| other.on_servers())
                .map(|within| home.join(within)),
        );
        for (folder, moved_by, is_own) in SETTINGS_FOLDERS {
            let folder = moved_by.and_then(&variable).unwrap_or_else(|| home.join(folder));
            if is_own || folder.exists() {
                let within = format.elsewhere.iter().flat_map(|other| other.in_settings());
                paths.extend(within.map(|within| folder.join(within)));
            }
        }
        paths.retain(|path| !self.sessions.contains(path));
        self.sessions.append(&mut paths);
    }
}

impl AgentFolders {
    /// The folders within `home`, except where `variable` gives a value for the environment
    /// variable that moves one, such as `CLAUDE_CONFIG_DIR` or `CODEX_HOME`. Sessions are also
    /// looked for where an agent's other variables, its settings or its earlier versions put them.
    pub fn new(home: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let named = |name, within| {
            let path = variable(name).filter(|path| !path.as_os_str().is_empty())?;
            Some(inside(&expanded(path, home), within))
        };
        let places = |(format, usual): (&Format, Home)| {
            let moved = usual.moved_by.and_then(|(name, within)| named(name, within));
            let own = moved.clone().unwrap_or_else(|| home.join(usual.folder));
            let mut places = Places::new(format, usual, own);
            places.add_settings(format, home, |name| named(name, ""));
            for other in format.elsewhere {
                let path = match *other {
                    Elsewhere::Home(folder) => moved.is_none().then(|| home.join(folder)),
                    Elsewhere::Variable(name, within) => named(name, within),
                    Elsewhere::File(name) => named(name, "").map(|file| places.own.join(file)),
                    Elsewhere::Named(..) | Elsewhere::Settings(_) | Elsewhere::Editors(_) => None,
                    // A relative path is another folder in each project.
                    Elsewhere::Setting(file, key) => setting(&places.own.join(file), key)
                        .map(|path| expanded(path, home))
                        .filter(|path| path.is_absolute()),
                };
                places.sessions.extend(path.filter(|path| !places.sessions.contains(path)));
            }
            places
        };
        Self(homes().map(places).collect())
    }

    /// The folders within `home`. If `home` is itself named like an agent's folder, it is that
    /// agent's.
    pub fn within(home: &Path) -> Self {
        let places = |(format, usual): (&Format, Home)| {
            let folder = if home.ends_with(usual.folder) { "" } else { usual.folder };
            let mut places = Places::new(format, usual, inside(home, folder));
            places.add_settings(format, home, |_| None);
            places
        };
        Self(homes().map(places).collect())
    }

    /// The folders that hold sessions, whether or not they exist.
    pub fn session_folders(&self) -> Vec<PathBuf> {
        self.by_agent().flat_map(|(_, folders)| folders).collect()
    }

    /// Each agent with its [session folders](AgentFolders::session_folders).
    pub(super) fn by_agent(&self) -> impl Iterator<Item = (&'static str, Vec<PathBuf>)> {
        self.0.iter().map(|places| (places.agent, places.sessions.clone()))
    }

    /// One agent's own folder.
    pub fn of(&self, agent: &str) -> Option<&Path> {
        self.0.iter().find(|places| places.agent == agent).map(|places| places.own.as_path())
    }
}
