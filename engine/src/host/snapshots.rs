//! Snapshots of a git working tree, made through an index of their own.
//!
//! Each is a tree in the repository's object store. A ref under `refs/turnseal/` keeps git from
//! pruning it.

use std::path::PathBuf;
use std::sync::Arc;

use turnseal_core::{ChangeKind, FileChange, Snapshot, path};

use super::sandbox::{OUTPUT_BYTES_MAX, Sandbox};
use crate::{Error, Result};

/// Gives git an index that is removed on exit. `all` puts the working tree in it, apart from `$0`.
/// A copy of the user's index spares reading unchanged files. A repository within the tree that has
/// no commit cannot be added, which gives the status 1.
const OWN_INDEX: &str = r#"set -e
git() { command git -c core.fsmonitor=false -c core.splitIndex=false -c core.hooksPath=/dev/null "$@"; }
index=$(git rev-parse --git-path index)
own=$(mktemp -d)
trap 'rm -rf "$own"' EXIT
export GIT_INDEX_FILE="$own/index"
all() {
    test ! -e "$index" || cp -p "$index" "$own/index"
    git add --all --ignore-errors -- . ":(exclude,literal)$0" || test $? = 1
}
"#;

const SNAPSHOT: &str = r#"all
tree=$(git write-tree)
git update-ref "refs/turnseal/snapshots/$tree" "$tree"
echo "$tree"
git rev-parse --quiet --verify HEAD || true"#;

/// What the earlier tree ignored stays, even if the undone turns have stopped ignoring it.
const RESTORE: &str = r#"git read-tree "$1"
git ls-files -z -- ':(glob)**/.gitignore' | git checkout-index --force -z --stdin
all
git ls-files -z --cached --ignored --exclude-standard | git update-index --force-remove -z --stdin
git read-tree --reset -u "$1""#;
/// Succeeds if no snapshot holds the file `$0`: it is ignored, or in a repository within `$1`.
const IS_LEFT_OUT: &str = r#"git check-ignore --quiet -- "$0" ||
{ top=$(git -C "${0%/*}" rev-parse --show-toplevel) && test "$top" != "$1"; }"#;

const CHECK_OUT: &str = r#"git cat-file -e "$1"
(unset GIT_INDEX_FILE && git worktree add --quiet --detach --no-checkout -- "$3" "$2" && git -C "$3" read-tree "$2")
git -C "$3" read-tree --reset -u "$1""#;

/// A git working tree in a sandbox.
#[derive(Clone)]
pub(super) struct WorkingTree {
    sandbox: Arc<dyn Sandbox>,
    root: String,
    /// What no snapshot holds and no rewind touches: the store, if it lies within the tree.
    excluded: String,
}

impl WorkingTree {
    pub(super) async fn around(
        sandbox: Arc<dyn Sandbox>,
        folder: &str,
        store: Option<PathBuf>,
    ) -> Result<Self> {
        let mut tree = Self { sandbox, root: folder.to_owned(), excluded: ".git".to_owned() };
        let root =
            tree.run("find the working tree", &["git", "rev-parse", "--show-toplevel"]).await?;
        root.trim_end_matches('\n').clone_into(&mut tree.root);
        let store = store
            .filter(|_| tree.sandbox.is_local())
            .and_then(|store| turnseal_platform::real_path(store).ok());
        if let Some(within) =
            store.as_ref().and_then(|store| store.strip_prefix(&tree.root).ok()?.to_str())
        {
            tree.excluded = format!("./{}", within.replace(std::path::MAIN_SEPARATOR, "/"));
        }
        Ok(tree)
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let output = self.script("take a snapshot", SNAPSHOT, &[]).await?;
        let mut ids = output.lines().map(str::to_owned);
        let (tree, head) = (ids.next().unwrap_or_default(), ids.next());
        Ok(Snapshot { root: self.root.clone(), head, tree, ..Snapshot::default() })
    }

    /// A snapshot with what has changed since the tree `before`. `edited` are the tools' paths.
    pub(super) async fn snapshot_since(
        &self,
        before: &str,
        edited: Vec<String>,
    ) -> Result<Snapshot> {
        let now = self.snapshot().await?;
        let diff = async |form: &[&str]| {
            let git = ["git", "diff-tree", "-r", "--no-renames", "--ignore-submodules"];
            self.run("compare snapshots", &[&git, form, &[object_id(before)?, &now.tree]].concat())
                .await
        };
        let changes = changes(&diff(&["-z", "--name-status"]).await?, &diff(&["--patch"]).await?);
        let mut ignored = Vec::from_iter(edited.iter().map(|file| path::resolve(&self.root, file)));
        ignored.retain(|file| {
            path::below(&self.root, file)
                .is_some_and(|file| changes.iter().all(|change| change.path != file))
        });
        let mut kept = Vec::new();
        for file in ignored {
            let asked = self.run("ask git", &["sh", "-c", IS_LEFT_OUT, &file, &self.root]).await;
            kept.extend(asked.is_ok().then_some(file));
        }
        Ok(Snapshot { changes: Some(changes), ignored: kept, ..now })
    }

    /// Makes the files that git does not ignore those of `tree`.
    pub(super) async fn restore(&self, tree: &str) -> Result<()> {
        self.script("restore the files", RESTORE, &[object_id(tree)?]).await.map(drop)
    }

    pub(super) async fn check_out(&self, snapshot: &Snapshot, folder: &str) -> Result<()> {
        let action = "check out the snapshot";
        let head = snapshot
            .head
            .as_deref()
            .ok_or_else(|| failed(action, "its repository had no commit".to_owned()))?;
        self.script(action, CHECK_OUT, &[object_id(&snapshot.tree)?, object_id(head)?, folder])
            .await
            .map(drop)
    }

    async fn script(&self, action: &str, script: &str, args: &[&str]) -> Result<String> {
        let script = format!("{OWN_INDEX}{script}");
        self.run(action, &[&["sh", "-c", &script, &self.excluded], args].concat()).await
    }

    async fn run(&self, action: &str, argv: &[&str]) -> Result<String> {
        match self.sandbox.run(argv, Some(&self.root)).await {
            Ok(ran) if ran.succeeded() => Ok(ran.stdout),
            Ok(ran) => Err(failed(action, ran.complaint())),
            Err(cause) => Err(failed(action, cause.to_string())),
        }
    }
}

fn failed(action: &str, cause: String) -> Error {
    Error::Sandbox { action: action.to_owned(), cause }
}

/// An id from the log, which must not pass for one of git's options.
fn object_id(id: &str) -> Result<&str> {
    match !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(id),
        false => Err(failed("read a snapshot", format!("`{id}` is not a git object's id"))),
    }
}

/// Pairs each file of git's list with its part of the patch. A file gets no diff if it is not text,
/// is a link, or the patch was too long to be read whole.
fn changes(list: &str, patch: &str) -> Vec<FileChange> {
    let patch = Some(patch).filter(|patch| patch.len() < OUTPUT_BYTES_MAX);
    let mut parts = patch.into_iter().flat_map(|patch| patch.split_terminator("\ndiff --git "));
    let (mut fields, mut changes) = (list.split('\0'), Vec::new());
    while let Some((status, file)) = fields.next().zip(fields.next()) {
        // A file that becomes a link is one part that removes it, and one that adds the link.
        let part = parts.nth(usize::from(status == "T")).filter(|_| status != "T");
        let (head, hunks) = part
            .map(|part| part.split_at(part.find("\n@@ ").map_or(part.len(), |at| at + 1)))
            .unzip();
        let is_text =
            head.is_some_and(|head| !head.contains("\nBinary files ") && !head.contains(" 120000"));
        let diff = hunks.filter(|hunks| is_text && !hunks.contains(char::REPLACEMENT_CHARACTER));
        let diff = diff
            .map(|hunks| hunks.strip_suffix('\n').unwrap_or(hunks))
            .map(|hunks| if hunks.is_empty() { String::new() } else { format!("{hunks}\n") });
        let change = match status {
            "A" => ChangeKind::Add,
            "D" => ChangeKind::Delete,
            _ if diff.as_deref() == Some("") => continue,
            _ => ChangeKind::Update,
        };
        changes.push(FileChange { path: file.to_owned(), change, moved_to: None, diff });
    }
    changes
}
