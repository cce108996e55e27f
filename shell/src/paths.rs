//! Paths whose start may be unknown.

use turnseal_core::path;

/// `given` made absolute against `cwd`.
///
/// `~` is the home folder that `cwd` lies in, if it lies in one. Otherwise a path that starts with
/// `~` or with a variable keeps that start.
pub fn locate(cwd: &str, given: &str) -> String {
    let is_named_home = given.starts_with('~') && path::below("~", given).is_none();
    if is_named_home || given.starts_with('$') {
        given.to_owned()
    } else {
        path::expand(cwd, given)
    }
}

/// Whether writing there changes no file.
pub(crate) fn is_stream(file: &str) -> bool {
    const NAMES: [&str; 7] = ["null", "stdin", "stdout", "stderr", "tty", "zero", "urandom"];
    matches!(file, "" | "-")
        || file
            .strip_prefix("/dev/")
            .is_some_and(|name| NAMES.contains(&name) || name.starts_with("fd/"))
}
