//! A range of commits and what they change, as git reports them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use turnseal_core::Timestamp;

use crate::{Error, Result};

/// The branches that others start from, if no range is given.
const BASES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];
const SUBMODULE_MODE: &str = "160000";
const COMMITS_MAX: usize = 10_000;
/// A repository's settings must not run programs, or change the form of a diff.
#[rustfmt::skip]
const DIFF: &[&str] = &[
    "--raw", "--patch", "--unified=0", "--inter-hunk-context=0", "--no-abbrev", "--full-index", "--find-renames",
    "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "-z",
    "--ignore-submodules=none", "--submodule=short", "--diff-algorithm=myers", "--indent-heuristic",
];

/// Some commits of a repository, and their changes.
#[derive(Clone, Debug)]
pub struct CommitRange {
    pub(super) root: String,
    /// The commit that they start from, unless they are the whole history.
    pub(super) base: Option<String>,
    pub(super) head: String,
    /// When the base was first made.
    pub(super) base_at: Option<Timestamp>,
    /// Oldest first.
    pub(super) commits: Vec<Commit>,
    /// The net changes.
    pub(super) changes: Vec<Change>,
    /// The new texts of all changes, by their blobs' ids.
    texts: HashMap<String, String>,
}

#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub(super) id: String,
    /// When it was first made. A rebase keeps that time.
    pub(super) at: Timestamp,
    /// When it was last rewritten, so that nothing later can be in it.
    pub(super) committed_at: Timestamp,
    pub(super) subject: String,
    pub(super) changes: Vec<Change>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Change {
    pub(super) path: String,
    /// Its modes, blobs and paths, before and after.
    entry: String,
    pub(super) is_deleted: bool,
    /// The id of its new content, if it is a file.
    blob: Option<String>,
    pub(super) hunks: Vec<Hunk>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Hunk {
    /// The number of its first added line, or of the line before it if it adds none.
    pub(super) line: usize,
    pub(super) removed: Vec<String>,
    pub(super) added: Vec<String>,
}

struct Git(PathBuf);

impl CommitRange {
    /// Reads `range` from the repository around `folder`. It is `A..B`, or one revision: an ancestor
    /// of `HEAD` to start from, or else a branch to compare with the main one. The default is the
    /// current branch.
    pub async fn read(folder: &Path, range: Option<&str>) -> Result<Self> {
        let git = Git::around(folder).await?;
        let (start, head) = git.ends(range).await?;
        Self::between(git, start, head).await
    }

    async fn between(git: Git, start: Option<String>, head: String) -> Result<Self> {
        let base = match &start {
            Some(start) => Some(git.line(&["merge-base", start, &head]).await.map_err(|_| {
                Error::Git("the range's ends have no common ancestor here; a shallow clone needs `git fetch --unshallow`".to_owned())
            })?),
            None => None,
        };
        let revisions = start.map_or(head.clone(), |start| format!("{start}..{head}"));
        if git.count(&revisions).await? > COMMITS_MAX {
            return Err(Error::Git(format!("the range has more than {COMMITS_MAX} commits")));
        }
        let old = match &base {
            Some(base) => base.clone(),
            None => git.line(&["hash-object", "-t", "tree", "--stdin"]).await?,
        };
        let log = [
            "log",
            "--reverse",
            "--root",
            "--no-show-signature",
            "--no-diff-merges",
            "--encoding=UTF-8",
            "--format=%x00%x00%x00%H %at %ct %s",
        ];
        let (log, diff) = (
            [&log, DIFF, &[&revisions, "--"]].concat(),
            [&["diff"], DIFF, &[&old, &head, "--"]].concat(),
        );
        let (log, diff) = tokio::try_join!(git.text(&log), git.text(&diff))?;
        let (commits, changes) =
            (Vec::from_iter(log.split("\0\0\0").filter_map(commit)), changes(&diff));
        let all = commits.iter().flat_map(|commit| &commit.changes).chain(&changes);
        let wanted = all.filter(|change| change.hunks.iter().any(|hunk| !hunk.added.is_empty()));
        let texts = git.texts(wanted.filter_map(|change| change.blob.as_deref()).collect()).await?;
        let base_at = match &base {
            Some(base) => time(
                &git.line(&[
                    "log",
                    "-1",
                    "--no-show-signature",
                    "--encoding=UTF-8",
                    "--format=%at",
                    base,
                    "--",
                ])
                .await?,
            ),
            None => None,
        };
        Ok(Self {
            root: git.0.to_string_lossy().into_owned(),
            base,
            head,
            base_at,
            commits,
            changes,
            texts,
        })
    }

    /// The current branch's commits that were made after `at`.
    pub(super) async fn since(folder: &Path, at: Timestamp) -> Result<Self> {
        let (git, before) =
            (Git::around(folder).await?, format!("--min-age={}", at.millis() / 1000));
        let head = git.commit("HEAD").await?;
        let start = git.line(&["rev-list", "-1", "--first-parent", &before, &head, "--"]).await?;
        Self::between(git, Some(start).filter(|start| !start.is_empty()), head).await
    }

    /// The root of the repository's work tree.
    pub fn root(&self) -> &Path {
        Path::new(&self.root)
    }

    /// The id of the empty session by which a bundle says that it is the evidence for these changes. It
    /// is a digest of the changed files, so it survives an amend, a rebase or a squash that keeps them.
    pub fn statement(&self) -> String {
        let mut digest = Sha256::new();
        self.changes.iter().for_each(|change| digest.update(&change.entry));
        format!("review-{}", hex::encode(&digest.finalize()[..20]))
    }

    pub(super) fn text(&self, change: &Change) -> &str {
        change.blob.as_ref().and_then(|blob| self.texts.get(blob)).map_or("", String::as_str)
    }

    pub(super) fn absolute(&self, change: &Change) -> String {
        turnseal_core::path::resolve(&self.root, &change.path)
    }
}

impl Git {
    async fn around(folder: &Path) -> Result<Self> {
        folder.metadata().map_err(Error::file(folder))?;
        Ok(Self(Self(folder.to_owned()).line(&["rev-parse", "--show-toplevel"]).await?.into()))
    }

    /// The commit whose history is left out, if any, and the last commit.
    async fn ends(&self, range: Option<&str>) -> Result<(Option<String>, String)> {
        let given = range.unwrap_or("HEAD");
        if let Some((start, end)) = given.split_once("...").or(given.split_once("..")) {
            let [start, end] = [start, end].map(|end| if end.is_empty() { "HEAD" } else { end });
            return Ok((Some(self.commit(start).await?), self.commit(end).await?));
        } else if let Some(only) = given.strip_suffix("^!") {
            return Ok((self.commit(&format!("{only}^")).await.ok(), self.commit(only).await?));
        }
        let named = self.commit(given).await?;
        let mut nearest = None;
        for base in BASES {
            if let Ok(base) = self.commit(base).await {
                let candidate = (self.count(&format!("{base}..{named}")).await?, base);
                // A main branch with commits of its own is compared with its remote.
                nearest = nearest
                    .into_iter()
                    .chain([candidate])
                    .min_by_key(|(count, _)| (*count == 0, *count));
            }
        }
        let head = self.commit("HEAD").await?;
        let is_behind = self.count(&format!("{head}..{named}")).await? == 0;
        Ok(match nearest {
            _ if named != head && (is_behind || BASES.contains(&given)) => (Some(named), head),
            Some((count, base)) if count > 0 || range.is_none() => (Some(base), named),
            None if range.is_none() => {
                return Err(Error::Git(
                    "no branch is named main or master; give a range such as trunk..".to_owned(),
                ));
            }
            _ => (None, named),
        })
    }

    async fn commit(&self, name: &str) -> Result<String> {
        let found = self
            .line(&[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ])
            .await;
        found.map_err(|_| Error::Git(format!("`{name}` names no commit")))
    }

    async fn count(&self, revisions: &str) -> Result<usize> {
        Ok(self.line(&["rev-list", "--count", revisions, "--"]).await?.parse().unwrap_or(0))
    }

    async fn texts(&self, mut blobs: Vec<&str>) -> Result<HashMap<String, String>> {
        blobs.sort_unstable();
        blobs.dedup();
        let output = self.run(&["cat-file", "--batch"], blobs.join("\n").as_bytes()).await?;
        let mut rest = &output[..];
        let next = |blob: &str| {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let size = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse().ok()?;
            let (text, after) = body.split_at_checked(size)?;
            rest = after.get(1..)?;
            Some((blob.to_owned(), String::from_utf8_lossy(text).into_owned()))
        };
        let texts: Option<_> = blobs.into_iter().map(next).collect();
        texts
            .ok_or_else(|| Error::Git("a file's content is missing from the repository".to_owned()))
    }

    async fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.text(arguments).await?.trim_end_matches('\n').to_owned())
    }

    async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, b"").await?).into_owned())
    }

    async fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let failed = |cause| Error::Git(format!("cannot run git: {cause}"));
        let mut command = tokio::process::Command::new("git");
        command
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(arguments)
            .current_dir(&self.0)
            .env_remove("GIT_DIFF_OPTS");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(failed)?;
        let stdin = child.stdin.take();
        // A git that stops reading says why in its own status.
        let write = async move { stdin?.write_all(input).await.ok() };
        let output = tokio::join!(write, child.wait_with_output()).1.map_err(failed)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(Error::Git(complaint.trim().trim_start_matches("fatal: ").to_owned())),
        }
    }
}

fn commit(text: &str) -> Option<Commit> {
    let text = text.trim_start_matches('\0');
    let (header, diff) = text.split_once(['\0', '\n']).unwrap_or((text, ""));
    let [id, at, committed_at, subject] = Vec::from_iter(header.splitn(4, ' '))[..] else {
        return None;
    };
    Some(Commit {
        id: id.to_owned(),
        at: time(at)?,
        committed_at: time(committed_at)?,
        subject: subject.to_owned(),
        changes: changes(diff),
    })
}

fn time(seconds: &str) -> Option<Timestamp> {
    Some(Timestamp::from_millis(seconds.parse::<i64>().ok()?.saturating_mul(1000)))
}

/// Whether a file is a review's own. Changing it must not outdate the evidence.
fn is_reviews(path: &str) -> bool {
    path.strip_prefix(".turnseal/")
        .is_some_and(|name| name == "waivers.toml" || name.ends_with(".bundle"))
}

/// Reads a list of files and then their patches. A patch is known by its blobs, as its paths are quoted.
fn changes(diff: &str) -> Vec<Change> {
    let (mut rest, mut listed) = (diff.trim_start_matches(['\0', '\n']), Vec::new());
    while let Some((fields, after)) =
        rest.strip_prefix(':').and_then(|entry| entry.split_once('\0'))
    {
        let [_, mode, old, new, status] = Vec::from_iter(fields.split(' '))[..] else { break };
        let mut paths = after
            .splitn(if status.starts_with(['R', 'C']) { 3 } else { 2 }, '\0')
            .collect::<Vec<_>>();
        rest = paths.pop().unwrap_or("");
        let change = Change {
            path: paths.last().copied().unwrap_or("").to_owned(),
            entry: format!("{fields}\0{}\0", paths.join("\0")),
            is_deleted: status == "D",
            blob: (status != "D" && mode != SUBMODULE_MODE).then(|| new.to_owned()),
            hunks: Vec::new(),
        };
        // A change of type is a deletion and an addition.
        let none = "0".repeat(old.len());
        let blobs = if status == "T" {
            vec![format!("{old}..{none}"), format!("{none}..{new}")]
        } else {
            vec![format!("{old}..{new}")]
        };
        listed.extend((!paths.iter().all(|path| is_reviews(path))).then_some((change, blobs)));
    }
    let (mut patches, mut blobs) = (HashMap::<&str, Vec<Hunk>>::new(), "");
    for line in rest.split('\n') {
        if let Some(index) = line.strip_prefix("index ") {
            blobs = index.split(' ').next().unwrap_or("");
            patches.insert(blobs, Vec::new());
        } else if line.starts_with("diff ") {
            blobs = "";
        } else if let Some(hunks) = patches.get_mut(blobs) {
            let start = || line.split_once(" +")?.1.split([',', ' ']).next()?.parse().ok();
            match (line.split_at_checked(1), hunks.last_mut()) {
                (Some(("@", _)), _) => {
                    hunks.push(Hunk { line: start().unwrap_or(0), ..Hunk::default() })
                }
                (Some(("-", text)), Some(hunk)) => hunk.removed.push(text.to_owned()),
                (Some(("+", text)), Some(hunk)) => hunk.added.push(text.to_owned()),
                _ => {}
            }
        }
    }
    let change = |(change, blobs): (Change, Vec<String>)| Change {
        hunks: blobs.iter().filter_map(|blobs| patches.get(&**blobs)).flatten().cloned().collect(),
        ..change
    };
    listed.into_iter().map(change).collect()
}

impl Change {
    /// Each added line with its number.
    pub(super) fn added(&self) -> impl Iterator<Item = (usize, &str)> {
        self.hunks.iter().flat_map(|hunk| (hunk.line..).zip(hunk.added.iter().map(String::as_str)))
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &str> {
        self.hunks.iter().flat_map(|hunk| &hunk.removed).map(String::as_str)
    }
}
