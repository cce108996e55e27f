//! The note that a database was closed whole, which spares the next opening a trial on a copy.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::sled_log::clean_end;

const NOTE: &str = "closed";

/// The length of the database's file, and where its log ends.
fn describe(folder: &Path) -> Option<String> {
    Some(format!("{} {}\n", folder.join("db").metadata().ok()?.len(), clean_end(folder)?))
}

/// A note that is not written, or not whole, only makes the next opening slower.
pub(super) fn leave_note(folder: &Path) {
    let Some(description) = describe(folder) else { return };
    let mut options = turnseal_platform::private_file();
    let note = options.write(true).create(true).truncate(true).open(folder.join(NOTE));
    let _ = note.and_then(|mut note| note.write_all(description.as_bytes()));
}

/// Whether the database is as the note says. The note goes, as the database is about to change.
pub(super) fn take_note(folder: &Path) -> bool {
    let Ok(note) = fs::read_to_string(folder.join(NOTE)) else { return false };
    describe(folder) == Some(note) && fs::remove_file(folder.join(NOTE)).is_ok()
}
