//! The command that the hooks and the service run: this binary, its store, and its variables.

use std::cell::RefCell;
use std::env;
use std::ffi::OsString;
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use turnseal::AgentFolders;

use super::{copy, program};
use crate::store::Location;

/// Variables that the service needs: the paths of keys, rules, the push token and TLS roots.
const OWN_VARIABLES: [&str; 6] = [
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TURNSEAL_KEYS",
    "TURNSEAL_RULES",
    "TURNSEAL_TOKEN_FILE",
    "XDG_CONFIG_HOME",
];

/// The command that the hooks and the service run. Its paths are absolute, without control characters.
pub(crate) struct Target {
    pub(super) program: String,
    /// The value of `--store`.
    pub(super) store: String,
    pub(super) variables: Vec<(String, String)>,
}

impl Target {
    pub(crate) fn new(store: &Location) -> Result<Self> {
        let (named, variables) = (argument(store)?, [variables()?, database_variables(store)?]);
        let program = program::lasting()?.map_or_else(copy::path, Ok)?;
        Ok(Self { program: text(&program)?, store: named, variables: variables.concat() })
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

/// The variables to write into the service file, as a service does not inherit the shell's.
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
    let paths = given.map(|(value, name)| {
        let path = Path::new(&value);
        let in_home = path
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(turnseal_platform::folders::home_dir()?.join(rest)));
        Ok((name, text(in_home.as_deref().unwrap_or(path))?))
    });
    paths.chain(pushing()?.into_iter().map(Ok)).collect()
}

/// The variables that say where a database is and how it is reached, if the service uses one.
fn database_variables(store: &Location) -> Result<Vec<(String, String)>> {
    let to = Location::new(env::var_os("TURNSEAL_PUSH"));
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    let mut all = Vec::from_iter(env::vars_os().filter_map(text));
    all.retain(|(name, _)| name.starts_with("PG") && store.database().or(to.database()).is_some());
    all.sort();
    match all.iter().find(|(_, value)| value.contains(char::is_control)) {
        Some((name, _)) => bail!("{name} holds a control character"),
        None => Ok(all),
    }
}

/// Where the service pushes to, and what.
fn pushing() -> Result<Vec<(String, String)>> {
    let value = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let Some(mut to) = value("TURNSEAL_PUSH") else { return Ok(Vec::new()) };
    if to.starts_with("http://") || to.starts_with("https://") {
        ensure!(
            value("TURNSEAL_TOKEN_FILE").is_some(),
            "to push, the service needs TURNSEAL_TOKEN_FILE"
        );
    } else {
        to = argument(&Location::new(Some(to.into())))?;
    }
    let projects = value("TURNSEAL_PUSH_PROJECTS")
        .map(|given| Vec::from_iter(given.split(',').map(crate::flags::filter::project)).join(","));
    let all = [("TURNSEAL_PUSH", Some(to)), ("TURNSEAL_PUSH_PROJECTS", projects)];
    let all =
        Vec::from_iter(all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    ensure!(
        !all.iter().any(|(_, value)| value.contains(char::is_control)),
        "TURNSEAL_PUSH holds a control character"
    );
    Ok(all)
}

/// The value of `--store` that names this store from any folder.
fn argument(store: &Location) -> Result<String> {
    let Some(url) = store.database() else {
        return Ok(format!(
            "{}{}",
            if store.is_sled() { "sled:" } else { "" },
            text(&store.folder()?)?
        ));
    };
    let user = url.rsplit_once('@').and_then(|(user, _)| user.split_once("://"));
    let has_password = user.is_some_and(|(_, user)| user.contains(':'))
        || url.contains("password=")
        || env::var_os("PGPASSWORD").is_some();
    ensure!(
        !has_password && !url.contains(char::is_control),
        "a database's password would be written into settings; keep it in ~/.pgpass"
    );
    Ok(url.to_owned())
}

fn text(path: &Path) -> Result<String> {
    let path =
        path::absolute(path).with_context(|| format!("cannot resolve {}", path.display()))?;
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    ensure!(!text.contains(char::is_control), "{text} holds a control character");
    Ok(text.to_owned())
}

/// The comment in every service file that `setup` writes. A file without it is the user's own.
pub(super) const NOTICE: &str = "Written by `turnseal setup`, which also replaces and removes it.";
