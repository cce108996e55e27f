//! Paths and the names of programs on Windows.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::Command;

/// The path that `as_encoded_bytes` gave these bytes for.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// The absolute path without links, spelled as other programs take it.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// A name without separators, changed so that it names an ordinary file on this system.
pub fn allowed_name(name: String) -> String {
    let mut name = name.replace(['<', '>', '"', '|', '?', '*'], "_");
    // Windows drops these from the end of a name.
    if name.ends_with(['.', ' ']) {
        name.push('_');
    }
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.is_some_and(|port| matches!(port.parse(), Ok('0'..='9' | '¹' | '²' | '³')));
    if is_device { format!("_{name}") } else { name }
}

/// A command that finds `program` as a shell would.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let program = program.as_ref();
    // `Command` looks only for an `.exe`, and npm installs a program as a `.cmd`.
    let found = match Path::new(program).components().count() {
        1 => which::which_global(program).ok(),
        _ => None,
    };
    let found = found.or_else(|| (program == "sh").then(shell_of_git)?);
    Command::new(found.as_deref().map_or(program, Path::as_os_str))
}

/// Git for Windows has a shell, and leaves it off the path.
fn shell_of_git() -> Option<PathBuf> {
    let git = which::which_global("git").ok()?;
    Some(git.parent()?.parent()?.join(r"bin\sh.exe")).filter(|shell| shell.is_file())
}

/// The spelling in which a path may exceed 260 characters, for calls that bypass `std`.
pub(crate) fn verbatim(path: &Path) -> PathBuf {
    let spell = || {
        let path = std::path::absolute(path).ok()?;
        let Component::Prefix(prefix) = path.components().next()? else { return None };
        let (start, rest) = match prefix.kind() {
            Prefix::Disk(_) => (r"\\?\", path.to_str()?),
            Prefix::UNC(..) => (r"\\?\UNC", path.to_str()?.get(1..)?),
            _ => return None,
        };
        Some(PathBuf::from([start, rest].concat()))
    };
    spell().unwrap_or_else(|| path.to_owned())
}
