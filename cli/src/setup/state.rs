//! Finds out from their files whether the hooks and the service are installed, and for which store.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::program::is_same_file;
use super::service::Service;
use super::target::Target;
use super::{change, copy, hooks};
use crate::store::Location;

#[derive(Serialize)]
pub(crate) struct Installed {
    pub(crate) hooks: Option<Part>,
    pub(crate) service: Option<Part>,
}

/// The installed hooks or service. If the hooks differ, it describes one that names another
/// program or store.
#[derive(Serialize)]
pub(crate) struct Part {
    /// The file that it is in.
    pub(crate) path: PathBuf,
    pub(crate) program: String,
    pub(crate) store: String,
    pub(crate) is_this_program: bool,
    pub(crate) is_this_store: bool,
}

/// Reads the files, and runs nothing. It fails on one that is unreadable, or is not valid JSON.
pub(crate) fn installed(store: &Location) -> Result<Installed> {
    let target = Target::new(store)?;
    let is_current = !copy::is_copy(&target.program) || copy::is_current();
    let part = |path: &PathBuf, (program, store): (String, String)| Part {
        path: path.clone(),
        is_this_program: is_current && is_same_file(&program, &target.program),
        is_this_store: is_same_file(&store, &target.store),
        program,
        store,
    };
    let path = hooks::settings_path()?;
    let entries = hooks::find(&change::read(&path)?.unwrap_or_default(), &target);
    let entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    let parts = entries.into_iter().map(|entry| part(&path, (entry.program, entry.store)));
    let hooks = parts.min_by_key(|part| part.is_this_program && part.is_this_store);
    let Some(service) = Service::of_this_system()? else {
        return Ok(Installed { hooks, service: None });
    };
    let command = change::read(&service.path)?.and_then(|text| service.command_in(&text));
    Ok(Installed { hooks, service: command.map(|command| part(&service.path, command)) })
}

impl Installed {
    /// Each part, with its name for people.
    pub(crate) fn parts(self) -> [(&'static str, Option<Part>); 2] {
        [("Claude Code's hooks", self.hooks), ("The service for watch", self.service)]
    }
}
