//! Resolves the paths in a command line, which may start with `~` or an unknown variable.

use turnseal_core::path;

/// `given` made absolute against `cwd`.
///
/// `~` is the home folder that `cwd` lies in, if it lies in one. Otherwise a path that starts with
/// `~` or with a variable keeps that start.
pub fn locate(cwd: &str, given: &str) -> String {
    let is_named_home = given.starts_with('~') && path::below("~", given).is_none();
    if is_named_home || given.starts_with('$') {
        return given.to_owned();
    }
    match (path::below("~", given).zip(home_of(cwd)), given.as_bytes()) {
        (Some((rest, home)), _) => path::resolve(home, rest),
        // Git Bash's name for a drive.
        (_, [b'/', drive] | [b'/', drive, b'/', ..])
            if is_on_windows(cwd) && drive.is_ascii_alphabetic() =>
        {
            path::resolve("", &format!("{}:/{}", given[1..2].to_ascii_uppercase(), &given[2..]))
        }
        _ => path::expand(cwd, given),
    }
}

pub(crate) fn is_on_windows(file: &str) -> bool {
    path::is_absolute(file) && !file.starts_with('/')
}

/// The home folder that `folder` lies in, on any system.
pub(crate) fn home_of(folder: &str) -> Option<&str> {
    const HOMES: usize = r"C:\Users\".len();
    let homes = folder.get(1..HOMES).map(|start| start.replace('\\', "/"));
    if !homes.is_some_and(|homes| homes.eq_ignore_ascii_case(":/Users/")) {
        return path::home_of(folder);
    }
    let user = folder[HOMES..].split(['/', '\\']).next().filter(|user| !user.is_empty())?;
    Some(&folder[..HOMES + user.len()])
}

/// The program's name for this path. A Windows extension is dropped, and such a name is
/// lower-cased.
pub(crate) fn program_of(file: &str) -> String {
    let name = path::file_name(file);
    let lower = name.to_ascii_lowercase();
    let stem = [".exe", ".cmd", ".com"].iter().find_map(|ending| lower.strip_suffix(ending));
    stem.unwrap_or(name).to_owned()
}

/// Whether writing there changes no file.
pub(crate) fn is_stream(file: &str) -> bool {
    const NAMES: [&str; 7] = ["null", "stdin", "stdout", "stderr", "tty", "zero", "urandom"];
    matches!(file, "" | "-" | "$null" | "nul" | "NUL")
        || file
            .strip_prefix("/dev/")
            .is_some_and(|name| NAMES.contains(&name) || name.starts_with("fd/"))
}

/// No system takes a longer path. The limit bounds the cost of copying a folder's path for each
/// file.
pub(crate) const PATH_BYTES_MAX: usize = 4096;

/// `file` below `folder`, unless it is absolute or starts with `~` or a variable.
pub(crate) fn within(folder: &str, file: &str) -> String {
    match path::is_absolute(file) || file.starts_with(['~', '$']) || folder.len() > PATH_BYTES_MAX {
        true => file.to_owned(),
        false => format!("{}/{file}", folder.trim_end_matches('/')),
    }
}

/// Converts a Windows path to forward slashes, unless it is on a network share.
pub(crate) fn slashed(file: &str) -> String {
    match file.strip_prefix(r"\\?\").unwrap_or(file) {
        share if share.starts_with(r"\\") => share.to_owned(),
        drive if drive.len() == 2 && drive.ends_with(':') => format!("{drive}/"),
        file => file.replace('\\', "/"),
    }
}
