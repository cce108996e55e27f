//! Paths and the names of programs on Unix.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The path that `as_encoded_bytes` gave these bytes for.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The absolute path without links, spelled as other programs take it.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    path.as_ref().canonicalize()
}

/// A name without separators, changed so that it names an ordinary file on this system.
pub fn allowed_name(name: String) -> String {
    name
}

/// A command that finds `program` as a shell would.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}
