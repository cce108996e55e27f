//! Operations on recorded paths, as text.
//!
//! A session may come from another operating system, and its files may be long gone. So these
//! functions never touch the file system, and behave the same everywhere.

/// `path` made absolute against `base`, without `.` and `..` parts.
///
/// The result is relative only if both are. A path on a Windows drive or share gets backslashes.
pub fn resolve(base: &str, path: &str) -> String {
    let joined = if base.is_empty() || is_absolute(path) {
        path.to_owned()
    } else {
        format!("{base}/{path}")
    };
    let (root, separators): (&str, &[char]) = match windows_root(&joined) {
        Some(root) => (root, &['\\', '/']),
        None if joined.starts_with('/') => ("/", &['/']),
        None => ("", &['/']),
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in joined[root.len()..].split(separators) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    let separator = separators[0].to_string();
    root.replace('/', &separator) + &parts.join(&separator)
}

/// Like [`resolve`], with `~` for the home folder that `base` lies in. If it lies in none, a path
/// that starts with `~` stays as it is.
pub fn expand(base: &str, path: &str) -> String {
    match (below("~", path), home_of(base)) {
        (Some(rest), Some(home)) => resolve(home, rest),
        (Some(_), None) => path.to_owned(),
        (None, _) => resolve(base, path),
    }
}

/// The home folder that `folder` lies in, by where Linux and macOS keep them.
pub fn home_of(folder: &str) -> Option<&str> {
    if below("/root", folder).is_some() {
        return Some("/root");
    }
    let rest = ["/home/", "/Users/"].iter().find_map(|homes| folder.strip_prefix(homes))?;
    let user = rest.split('/').next().filter(|user| !user.is_empty())?;
    folder.get(..folder.len() - rest.len() + user.len())
}

/// The parts of `path`, split at either kind of separator.
pub fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\']).filter(|part| !part.is_empty())
}

/// Whether `path` starts at a root, of this system or another.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || windows_root(path).is_some()
}

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    parts(path).next_back().unwrap_or(path)
}

/// What follows `folder` in `path`, if `path` is that folder or lies below it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches(['/', '\\']))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(['/', '\\']) }
}

fn windows_root(path: &str) -> Option<&str> {
    match path.as_bytes() {
        [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic() => Some(&path[..3]),
        [b'\\', b'\\', ..] => Some(&path[..2]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_without_a_file_system() {
        for (base, path, expected) in [
            ("/app/src", "../docs/./a.md", "/app/docs/a.md"),
            ("/app", "/etc//hosts", "/etc/hosts"),
            ("/app", "../../..", "/"),
            ("/app/", "", "/app"),
            ("", "../a", "../a"),
            ("/app", r"odd\name", r"/app/odd\name"),
            (r"C:\app", "src/../a.rs", r"C:\app\a.rs"),
            ("/app", "D:/x/y", r"D:\x\y"),
            (r"\\host\share", "a", r"\\host\share\a"),
        ] {
            assert_eq!(resolve(base, path), expected);
        }
    }

    #[test]
    fn a_sibling_with_the_same_prefix_is_not_below() {
        assert_eq!(below("/app", "/app/src"), Some("src"));
        assert_eq!(below("/app/", "/app"), Some(""));
        assert_eq!(below("/app", "/apple"), None);
    }
}
