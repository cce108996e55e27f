//! A file that records a clean close, so that the next open need not test a copy first.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::sled_log::clean_end;

const NOTE: &str = "closed";

/// The length of the database's file, and where its log ends.
fn describe(folder: &Path) -> Option<String> {
    Some(format!("{} {}\n", folder.join("db").metadata().ok()?.len(), clean_end(folder)?))
}

/// Failures are ignored: a missing or partial note only makes the next open slower.
pub(super) fn leave_note(folder: &Path) {
    let Some(description) = describe(folder) else { return };
    let mut options = turnseal_platform::private_file();
    let note = options.write(true).create(true).truncate(true).open(folder.join(NOTE));
    let _ = note.and_then(|mut note| note.write_all(description.as_bytes()));
}

/// Whether the database still matches the note. Removes the note, as the database will change.
pub(super) fn take_note(folder: &Path) -> bool {
    let Ok(note) = fs::read_to_string(folder.join(NOTE)) else { return false };
    describe(folder) == Some(note) && fs::remove_file(folder.join(NOTE)).is_ok()
}
