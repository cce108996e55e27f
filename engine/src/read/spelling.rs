//! Comparing paths that Unix, Windows, WSL and Git Bash spell differently. It never reads the disk.

use turnseal_core::path;
use unicode_normalization::UnicodeNormalization;

/// Where WSL has Windows' drives.
const DRIVES: &str = "/mnt/";

/// A path's canonical spelling: as WSL writes it, in Unicode NFC, and in lower case for Windows.
pub(crate) fn folded(given: &str) -> String {
    let is_windows = path::is_absolute(given) && !given.starts_with('/');
    let mut text: String = if given.is_ascii() { given.to_owned() } else { given.nfc().collect() };
    if is_windows {
        text = text.replace('\\', "/");
    }
    let is_share = is_windows || text.starts_with("//");
    let parts = Vec::from_iter(text.split('/').filter(|part| !part.is_empty()));
    let parts = match &parts[..] {
        ["?", "UNC", rest @ ..] | ["?", rest @ ..] if is_share => rest,
        all => all,
    };
    let is_wsl = |host: &str| ["wsl$", "wsl.localhost"].contains(&&*host.to_ascii_lowercase());
    match parts {
        _ if !path::is_absolute(given) => parts.join("/"),
        [host, _, rest @ ..] if is_share && is_wsl(host) => folded(&format!("/{}", rest.join("/"))),
        // Git Bash writes a drive as `/c`.
        ["mnt" | "cygdrive", drive, rest @ ..] | [drive, rest @ ..] if is_drive(drive) => {
            let text = format!("{DRIVES}{}/{}", &drive[..1], rest.join("/"));
            text.trim_end_matches('/').to_lowercase()
        }
        _ if is_windows => format!("//{}", parts.join("/")).to_lowercase(),
        _ => format!("/{}", parts.join("/")),
    }
}

fn is_drive(part: &str) -> bool {
    matches!(part.as_bytes(), [b'a'..=b'z'] | [b'a'..=b'z' | b'A'..=b'Z', b':'])
}

/// What follows the drive in a folded path, if it is on one.
fn on_drive(folded: &str) -> Option<&str> {
    let rest = folded.strip_prefix(DRIVES)?;
    let (drive, rest) = rest.split_once('/').unwrap_or((rest, ""));
    is_drive(drive).then_some(rest)
}

/// Whether `file` is `folder` or lies below it.
pub(crate) fn lies_in(folder: &str, file: &str) -> bool {
    path::below(folder, file).is_some() || path::below(&folded(folder), &folded(file)).is_some()
}

/// Whether the components of `names` occur consecutively somewhere in `file`.
pub(crate) fn has_parts(file: &str, names: &str) -> bool {
    let has = |file: &str, names: &str| {
        let [parts, names] = [file, names].map(|text| Vec::from_iter(path::parts(text)));
        names.is_empty() || parts.windows(names.len()).any(|run| run == names)
    };
    has(file, names) || {
        let (file, names) = (folded(file), folded(names));
        on_drive(&file).map_or_else(|| has(&file, &names), |rest| has(rest, &names.to_lowercase()))
    }
}

/// Whether a folder is a home or lies just below a root, like `/app`, and so identifies no project.
pub(crate) fn is_common(folder: &str) -> bool {
    let folder = folded(folder);
    match on_drive(&folder) {
        Some(rest) => matches!(Vec::from_iter(path::parts(rest))[..], [] | ["users", _]),
        None => path::parts(&folder).count() < 2 || path::home_of(&folder) == Some(&*folder),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_folder_has_one_spelling() {
        for (one, all) in [
            ("/mnt/c/src/app", r"C:\src\App|c:/SRC/app/|\\?\C:\src\app|/mnt/c/Src/app|/c/src/app"),
            ("/mnt/c/src/app", r"/cygdrive/c/src/app|/c:/src/app|\\wsl$\Debian\mnt\c\src\App"),
            ("/home/Al", r"/home//Al/|\\wsl$\Debian\home\Al|//WSL.localhost/Debian/home/Al"),
            ("//nas/code", r"\\NAS\Code|\\?\UNC\nas\code"),
            ("/srv/caf\u{e9}", "/srv/cafe\u{301}"),
            (r"/app\odd", r"/app\odd"),
        ] {
            all.split('|').for_each(|text| assert_eq!(folded(text), one, "{text}"));
        }
    }
}
