//! Moving keys and settings out of the folders in which version 0.1 kept them on macOS and Windows.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use turnseal_platform::{create_private_dir, folders, place_new, private_draft_in, sync_parent};

use super::folder::{KEYS, folder, given_keys_folder};
use crate::output::{note, warning};

/// Only these move: on Windows the old folder is also the default store.
const SETTINGS: [&str; 3] = ["secrets.toml", "audit.toml", "prices.toml"];

/// The old folders that exist. The macOS one is checked on every system, as a home can be copied.
fn folders() -> Vec<PathBuf> {
    let of_macos = folders::home_dir().map(|home| home.join("Library").join("Preferences"));
    let mut folders: Vec<PathBuf> = [folders::preference_dir(), of_macos]
        .into_iter()
        .filter_map(|parent| Some(parent?.join("turnseal")))
        .filter(|old| Some(old) != folder().as_ref() && old.is_dir())
        .collect();
    folders.dedup();
    folders
}

/// Finds a file or folder that is still in an old folder.
pub(super) fn find(name: &str) -> Option<PathBuf> {
    folders().into_iter().map(|old| old.join(name)).find(|path| path.exists())
}

/// Moves all that can be moved, and says what stays.
pub(crate) fn move_files() {
    let Some(new) = folder() else { return };
    for old in folders() {
        let mut names = Vec::from(SETTINGS.map(PathBuf::from));
        // TURNSEAL_KEYS may name the old folder, and then the keys are where they should be.
        if given_keys_folder().is_none() {
            let keys = fs::read_dir(old.join(KEYS)).into_iter().flatten().flatten();
            names.extend(keys.map(|key| Path::new(KEYS).join(key.file_name())));
        }
        let mut has_moved = false;
        for name in names {
            let (from, to) = (old.join(&name), new.join(&name));
            match move_file(&from, &to) {
                Ok(moved) => has_moved |= moved,
                // Another turnseal has just moved it.
                Err(_) if !from.exists() => {}
                Err(cause) => {
                    warning!("cannot move {} to {}: {cause}", from.display(), to.display())
                }
            }
        }
        if has_moved {
            // These fail, as they should, while anything is left.
            let _ = fs::remove_dir(old.join(KEYS));
            let _ = fs::remove_dir(&old);
            note!("moved settings from {} to {}", old.display(), new.display());
        }
    }
}

/// Removes `from` only once `to` holds the same bytes durably. Returns whether it did.
fn move_file(from: &Path, to: &Path) -> io::Result<bool> {
    // Where a link leads from one place to the other, there is only one copy.
    if !from.is_file() || to.canonicalize().ok() == Some(from.canonicalize()?) {
        return Ok(false);
    }
    let bytes = fs::read(from)?;
    if !to.exists() {
        create_private(to, &bytes)?;
    }
    if fs::read(to)? != bytes {
        return Err(io::Error::other(
            "a different file is there, and is the one in use; keep the right one there, and remove the other",
        ));
    }
    sync_parent(to)?;
    fs::remove_file(from).map(|()| true)
}

/// Creates a file whole and for its owner alone, unless one is there.
fn create_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let parent = path.parent().ok_or(ErrorKind::InvalidInput)?;
    create_private_dir(parent)?;
    let mut draft = private_draft_in(parent)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    match place_new(draft.into_temp_path(), path) {
        Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => Err(refusal.error),
        _ => Ok(()),
    }
}
