//! A change to one file, shown as a diff and made in one step.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use similar::TextDiff;

/// As many links in a row as Linux follows.
const LINKS_MAX: usize = 40;

#[derive(Serialize)]
pub(crate) struct Change {
    part: &'static str,
    path: PathBuf,
    action: &'static str,
    pub(super) diff: String,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
}

/// The text of a file, if there is one.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

impl Change {
    /// `None` stands for no file. There is no change if the two are the same.
    pub(super) fn new(
        part: &'static str,
        path: PathBuf,
        before: Option<String>,
        after: Option<String>,
    ) -> Option<Self> {
        let name = path.display().to_string();
        let (action, old_name, new_name) = match (&before, &after) {
            _ if before == after => return None,
            (None, _) => ("create", "/dev/null", name.as_str()),
            (_, None) => ("delete", name.as_str(), "/dev/null"),
            _ => ("update", name.as_str(), name.as_str()),
        };
        let [old, new] = [&before, &after].map(|text| text.as_deref().unwrap_or(""));
        let diff =
            TextDiff::from_lines(old, new).unified_diff().header(old_name, new_name).to_string();
        Some(Self { part, path, action, diff, before, after })
    }

    /// Fails if the file has changed since it was read: the agent may write its settings while
    /// `setup` waits for an answer.
    pub(super) fn ensure_current(&self) -> Result<()> {
        let is_current = read(&self.path)? == self.before;
        ensure!(is_current, "{} has changed meanwhile; run this again", self.path.display());
        Ok(())
    }

    pub(super) fn apply(&self) -> Result<()> {
        let applied = match &self.after {
            Some(text) => write(&self.path, text),
            None => fs::remove_file(&self.path).map_err(Into::into),
        };
        applied.with_context(|| format!("cannot {} {}", self.action, self.path.display()))
    }
}

/// Replaces the file behind any links, and keeps its mode and, where allowed, its owner.
fn write(path: &Path, text: &str) -> Result<()> {
    let path = behind_links(path)?;
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        turnseal_platform::copy_owner(&old, file.as_file());
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..LINKS_MAX {
        let Ok(destination) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(destination);
    }
    bail!("its links form a loop")
}
