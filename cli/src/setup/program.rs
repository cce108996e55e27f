//! Chooses a path to this program that outlasts an upgrade and a cleared cache.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub(super) const NAME: &str = if cfg!(windows) { "turnseal.exe" } else { "turnseal" };
/// Folders whose contents a package manager replaces or deletes.
const MANAGED: [&str; 5] = ["node_modules", "Cellar", ".cache", "cache", "Caches"];

pub(super) fn own() -> Result<PathBuf> {
    env::current_exe().context("cannot tell where this program is")
}

pub(super) fn is_same_file(one: impl AsRef<Path>, other: impl AsRef<Path>) -> bool {
    let resolved = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    resolved(one.as_ref()) == resolved(other.as_ref())
}

/// A link on `PATH` comes first, as package managers keep it while the file behind it moves.
pub(super) fn lasting() -> Result<Option<PathBuf>> {
    let (own, home) = (own()?, turnseal_platform::folders::home_dir().unwrap_or_default());
    let folders = env::var_os("PATH").unwrap_or_default();
    let links = env::split_paths(&folders).map(|folder| folder.join(NAME));
    let mut paths = links.chain(homebrew_link(&own)).chain([own.clone()]);
    Ok(paths.find(|path| path.is_absolute() && is_same_file(path, &own) && lasts(path, &home)))
}

/// Homebrew points `opt/FORMULA` at the current `Cellar/FORMULA/VERSION`.
fn homebrew_link(own: &Path) -> Option<PathBuf> {
    let formula =
        own.ancestors().find(|it| it.parent().is_some_and(|above| above.ends_with("Cellar")))?;
    let inside = own.strip_prefix(formula).ok()?.iter().skip(1).collect::<PathBuf>();
    Some(formula.parent()?.with_file_name("opt").join(formula.file_name()?).join(inside))
}

fn lasts(path: &Path, home: &Path) -> bool {
    let is_in_venv = path.ancestors().nth(2).is_some_and(|top| top.join("pyvenv.cfg").exists());
    let mut names = path.strip_prefix(home).unwrap_or(path).iter().map(|it| it.to_string_lossy());
    !is_in_venv && !names.any(|name| MANAGED.contains(&&*name) || holds_version(&name))
}

fn holds_version(name: &str) -> bool {
    name.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b'.', b'0'..=b'9']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_and_folders_of_one_version_do_not_last() {
        let lasts = |folder: &str| {
            let home = Path::new("/home/user1.2");
            lasts(&home.join(folder).join("turnseal"), home)
        };
        for folder in [".cargo/bin", ".local/bin", "/usr/local/bin", "/opt/homebrew/bin"] {
            assert!(lasts(folder), "{folder}");
        }
        for folder in [
            ".npm/_npx/0a1b/node_modules/@turnseal/linux-x64/bin",
            "Library/Caches/pnpm/dlx/0a1b",
            ".cache/uv/archive-v0/0a1b/bin",
            ".nvm/versions/node/v22.1.0/bin",
            ".pyenv/versions/3.11.7/bin",
            "Downloads/turnseal-0.1.0-linux-x64",
            "/opt/homebrew/Cellar/turnseal/HEAD/bin",
            "/nix/store/0a1b-turnseal-0.1.0/bin",
        ] {
            assert!(!lasts(folder), "{folder}");
        }
    }
}
