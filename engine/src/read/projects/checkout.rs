//! Finding a folder's git checkout from git's files. Running git could run programs in its config.

use std::io::Read;
use std::path::Path;

use turnseal_core::path;
use turnseal_formats::worktree_folders;

use super::remote;
use crate::read::spelling::is_common;

const FILE_BYTES_MAX: u64 = 1 << 20;

/// The work tree that a folder lies in.
#[derive(Clone)]
pub(crate) struct Checkout {
    pub(crate) root: String,
    /// The main work tree of its repository.
    pub(crate) main: String,
    /// The name of `origin`, or else of the first remote.
    pub(crate) remote: Option<String>,
}

impl Checkout {
    pub(crate) fn of(folder: &str) -> Option<Self> {
        let Some((root, main)) = made_within(folder) else { return Self::on_disk(folder) };
        let is_own = |found: &Self| path::below(main, &found.root).is_some_and(|at| !at.is_empty());
        Self::on_disk(folder).filter(is_own).or_else(|| {
            let remote = Self::on_disk(main).and_then(|found| found.remote);
            Some(Self { root: root.to_owned(), main: main.to_owned(), remote })
        })
    }

    fn on_disk(folder: &str) -> Option<Self> {
        let mut folders = Path::new(folder).ancestors().filter(|folder| folder.is_absolute());
        let root = folders.find(|folder| folder.join(".git").exists())?.to_str()?;
        // In a submodule or worktree, `.git` is a file that names git's folder.
        let link = read(&Path::new(root).join(".git")).unwrap_or_default();
        let own = path::resolve(root, link.strip_prefix("gitdir:").map_or(".git", str::trim));
        let slashed = own.replace('\\', "/");
        let above =
            slashed.rsplit_once('/').and_then(|(above, _)| above.strip_suffix("/worktrees"));
        let common = above.map(|above| &own[..above.len()]);
        let main = common.map_or(root, |common| {
            common
                .strip_suffix(".git")
                .and_then(|at| at.strip_suffix(['/', '\\']))
                .unwrap_or(common)
        });
        let config = read(&Path::new(common.unwrap_or(&own)).join("config")).unwrap_or_default();
        let remote = remote_in(&config).and_then(remote::name);
        Some(Self { root: root.to_owned(), main: main.to_owned(), remote })
    }
}

/// The root of the agent's worktree that a folder lies in, and its repository, from the path alone.
fn made_within(folder: &str) -> Option<(&str, &str)> {
    let slashed = folder.replace('\\', "/");
    worktree_folders().chain([".worktrees/"]).find_map(|name| {
        let (main, rest) = slashed.split_once(&format!("/{name}"))?;
        let own = rest.split('/').next().filter(|own| !own.is_empty())?;
        let is_home = is_common(main) && path::parts(main).count() != 1;
        let end = folder.len() - rest.len() + own.len();
        (!is_home).then(|| (&folder[..end], &folder[..main.len()]))
    })
}

/// Opens only a regular file, since a pipe would block.
fn read(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    file.is_file().then_some(())?;
    std::fs::File::open(file).ok()?.take(FILE_BYTES_MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn remote_in(config: &str) -> Option<&str> {
    let (mut remote, mut urls) = (None, Vec::new());
    for line in config.lines().map(str::trim) {
        if let Some(section) = line.strip_prefix('[') {
            let mut words = section.split('"').map(str::trim);
            let is_remote = words.next().is_some_and(|kind| kind.eq_ignore_ascii_case("remote"));
            remote = words.next().filter(|_| is_remote);
        } else if let (Some(remote), Some((key, value))) = (remote, line.split_once('='))
            && key.trim().eq_ignore_ascii_case("url")
        {
            urls.push((remote, value.split(['#', ';']).next()?.trim().trim_matches('"')));
        }
    }
    urls.iter().find(|(remote, _)| *remote == "origin").or(urls.first()).map(|(_, url)| *url)
}
