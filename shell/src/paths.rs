//! Paths whose start may be unknown.

use turnseal_core::path;

/// `given` made absolute against `cwd`.
///
/// `~` is the home folder that `cwd` lies in, if it lies in one. Otherwise a path that starts with
/// `~` or with a variable keeps that start.
pub fn locate(cwd: &str, given: &str) -> String {
    match (path::below("~", given), home_of(cwd)) {
        (Some(rest), Some(home)) => path::resolve(home, rest),
        _ if given.starts_with(['~', '$']) => given.to_owned(),
        _ => path::resolve(cwd, given),
    }
}

/// The home folder that `folder` lies in, by where Linux and macOS keep them.
pub(crate) fn home_of(folder: &str) -> Option<&str> {
    if path::below("/root", folder).is_some() {
        return Some("/root");
    }
    let rest = ["/home/", "/Users/"].iter().find_map(|homes| folder.strip_prefix(homes))?;
    let user = rest.split('/').next().filter(|user| !user.is_empty())?;
    folder.get(..folder.len() - rest.len() + user.len())
}

/// Whether writing there changes no file.
pub(crate) fn is_stream(file: &str) -> bool {
    const NAMES: [&str; 7] = ["null", "stdin", "stdout", "stderr", "tty", "zero", "urandom"];
    matches!(file, "" | "-")
        || file
            .strip_prefix("/dev/")
            .is_some_and(|name| NAMES.contains(&name) || name.starts_with("fd/"))
}
