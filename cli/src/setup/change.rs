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
    content: Content,
}

enum Content {
    Text { before: Option<String>, after: Option<String> },
    CopyOf(PathBuf),
    NoCopy,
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
        Some(Self { part, path, action, diff, content: Content::Text { before, after } })
    }

    pub(super) fn copy(path: PathBuf, program: PathBuf) -> Self {
        let action = if path.exists() { "update" } else { "create" };
        let diff = format!("Copy {} to {}\n", program.display(), path.display());
        Self { part: "program", path, action, diff, content: Content::CopyOf(program) }
    }

    pub(super) fn delete_copy(path: PathBuf) -> Self {
        let diff = format!("Delete {}\n", path.display());
        Self { part: "program", path, action: "delete", diff, content: Content::NoCopy }
    }

    /// Fails if the file has changed since it was read: the agent may write its settings while
    /// `setup` waits for an answer.
    pub(super) fn ensure_current(&self) -> Result<()> {
        let Content::Text { before, .. } = &self.content else { return Ok(()) };
        let is_current = read(&self.path)? == *before;
        ensure!(is_current, "{} has changed meanwhile; run this again", self.path.display());
        Ok(())
    }

    pub(super) fn apply(&self) -> Result<()> {
        let applied = match &self.content {
            Content::Text { after: Some(text), .. } => write(&self.path, text),
            Content::Text { after: None, .. } => fs::remove_file(&self.path).map_err(Into::into),
            Content::CopyOf(program) => copy(program, &self.path),
            Content::NoCopy => delete_with_folder(&self.path),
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
    turnseal_platform::replace(file, &path)?;
    Ok(())
}

/// Replaces the file in one step, as a hook may start it at any moment.
fn copy(program: &Path, path: &Path) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    turnseal_platform::create_private_dir(folder)?;
    let (mut source, mut file) =
        (fs::File::open(program)?, tempfile::NamedTempFile::new_in(folder)?);
    std::io::copy(&mut source, file.as_file_mut())?;
    file.as_file().set_permissions(source.metadata()?.permissions())?;
    file.as_file().sync_all()?;
    file.into_temp_path().persist(path)?;
    Ok(turnseal_platform::sync_parent(path)?)
}

fn delete_with_folder(path: &Path) -> Result<()> {
    fs::remove_file(path)?;
    // This fails, as it should, while anything else is there.
    let _ = path.parent().map(fs::remove_dir);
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
