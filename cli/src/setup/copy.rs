//! The copy of this program that the hooks and the service run where its own path would not last.

use std::cmp::Ordering;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::change::{self, Change};
use super::program;
use crate::store::data_folder;

/// The file beside the copy that holds its version.
const VERSION_FILE: &str = "version";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn path() -> Result<PathBuf> {
    Ok(data_folder("turnseal-bin")?.join(program::NAME))
}

pub(super) fn is_copy(named: &str) -> bool {
    path().is_ok_and(|copy| program::is_same_file(named, copy))
}

/// Whether the copy has this program's bytes.
pub(super) fn is_current() -> bool {
    let bytes = |path: Result<PathBuf>| fs::read(path.ok()?).ok();
    bytes(path()).is_some_and(|copy| Some(copy) == bytes(program::own()))
}

/// The changes that make the copy current.
pub(super) fn renewal() -> Result<Vec<Change>> {
    let (path, own) = (path()?, program::own()?);
    let copied = (!is_current()).then(|| Change::copy(path, own));
    Ok(copied.into_iter().chain(version_change(Some(format!("{VERSION}\n")))?).collect())
}

/// The changes that delete the copy.
pub(super) fn removal() -> Result<Vec<Change>> {
    let deleted = Some(path()?).filter(|path| path.exists()).map(Change::delete_copy);
    Ok(version_change(None)?.into_iter().chain(deleted).collect())
}

fn version_change(after: Option<String>) -> Result<Option<Change>> {
    let path = path()?.with_file_name(VERSION_FILE);
    let before = change::read(&path)?;
    Ok(Change::new("program", path, before, after))
}

/// What to tell the user if the copy is an older version or another build of this one. Commands ask
/// this as they start, so it reads neither program.
pub(crate) fn staleness() -> Option<String> {
    let path = path().ok()?;
    let version = fs::read_to_string(path.with_file_name(VERSION_FILE)).ok()?;
    let numbers = |text: &str| {
        Vec::from_iter(text.split(['.', '-']).map(|it| it.parse::<u64>().ok()).take(3))
    };
    let size = |path: PathBuf| fs::metadata(path).ok().map(|file| file.len());
    let what = match numbers(version.trim()).cmp(&numbers(VERSION)) {
        _ if !path.exists() => "a copy of turnseal that is gone".to_owned(),
        Ordering::Less => format!("a copy of turnseal {}", version.trim()),
        Ordering::Equal if size(path) != size(program::own().ok()?) => {
            "a copy of another build of turnseal".to_owned()
        }
        _ => return None,
    };
    Some(format!("the hooks or the service run {what}; `turnseal setup` replaces it with this one"))
}
