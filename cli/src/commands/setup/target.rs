//! What hooks and the service are to run: this binary, on this store, with these folders.

use std::cell::RefCell;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use turnseal::AgentFolders;

use crate::store::Location;

/// They move the signing key and the rules for secrets.
const OWN_VARIABLES: [&str; 3] = ["TURNSEAL_KEYS", "TURNSEAL_RULES", "XDG_CONFIG_HOME"];

/// Every path is absolute, and holds no control character.
pub(super) struct Target {
    pub(super) program: String,
    /// The value of `--store`.
    pub(super) store: String,
    pub(super) variables: Vec<(String, String)>,
}

impl Target {
    pub(super) fn new(store: &Location) -> Result<Self> {
        let prefix = if store.is_sled() { "sled:" } else { "" };
        let store = format!("{prefix}{}", text(&store.folder()?)?);
        Ok(Self { program: text(&program()?)?, store, variables: variables()? })
    }

    pub(super) fn is_sled(&self) -> bool {
        self.store.starts_with("sled:")
    }

    pub(super) fn words<'a>(&'a self, command: &'a str) -> [&'a str; 4] {
        [&self.program, command, "--store", &self.store]
    }
}

/// The program and the store of a command line that [`Target::words`] could have given.
pub(super) fn parse(words: &[String], command: &str) -> Option<(String, String)> {
    let [program, given, flag, store] = words else { return None };
    let is_ours = given == command && flag == "--store" && Path::new(program).is_absolute();
    is_ours.then(|| (program.clone(), store.clone()))
}

/// Words as one line for a POSIX shell.
pub(super) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

pub(super) fn is_same_file(one: impl AsRef<Path>, other: impl AsRef<Path>) -> bool {
    let resolved = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    resolved(one.as_ref()) == resolved(other.as_ref())
}

/// A link on `PATH` is preferred, as package managers keep it while the file behind it moves.
fn program() -> Result<PathBuf> {
    let own = env::current_exe().context("cannot tell where this program is")?;
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut links = env::split_paths(&folders).map(|folder| folder.join("turnseal"));
    Ok(links.find(|link| link.is_absolute() && is_same_file(link, &own)).unwrap_or(own))
}

/// A service does not inherit the shell's environment.
fn variables() -> Result<Vec<(String, String)>> {
    let names = RefCell::new(OWN_VARIABLES.map(str::to_owned).to_vec());
    AgentFolders::new(Path::new(""), |name| {
        names.borrow_mut().push(name.to_owned());
        None
    });
    let mut names = names.into_inner();
    names.sort();
    names.dedup();
    let value = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let given = names.into_iter().filter_map(|name| Some((value(&name)?, name)));
    given.map(|(value, name)| Ok((name, text(Path::new(&value))?))).collect()
}

fn text(path: &Path) -> Result<String> {
    let path =
        path::absolute(path).with_context(|| format!("cannot resolve {}", path.display()))?;
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    ensure!(!text.contains(char::is_control), "{text} holds a control character");
    Ok(text.to_owned())
}
