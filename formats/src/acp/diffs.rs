//! The diffs of version 2, which name each file's operation.

use serde::{Deserialize, Serialize};
use turnseal_core::{ChangeKind, FileChange};

use crate::json::Json;

/// A [`FileChange`] in a form that snapshots can hold.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    path: String,
    kind: ChangeKind,
    moved_to: Option<String>,
    diff: Option<String>,
}

impl Change {
    /// The changes in one part of a call's content.
    pub(super) fn all(part: Json<'_>) -> impl Iterator<Item = Self> {
        let patch = part.get("patch").text("text").unwrap_or("");
        let is_only = part.get("changes").items().nth(1).is_none();
        let change = move |change: Json| {
            let (path, operation) = (change.text("path")?, change.text("operation"));
            let from = change.text("oldPath").filter(|_| operation == Some("move"));
            Some(Self {
                path: from.unwrap_or(path).to_owned(),
                kind: match operation {
                    Some("add" | "copy") => ChangeKind::Add,
                    Some("delete") => ChangeKind::Delete,
                    _ => ChangeKind::Update,
                },
                moved_to: from.map(|_| path.to_owned()),
                diff: hunks(patch, path, is_only),
            })
        };
        let is_diff = part.kind() == "diff";
        part.get("changes").items().filter(move |_| is_diff).filter_map(change)
    }

    pub(super) fn file_change(&self) -> FileChange {
        let Self { path, kind, moved_to, diff } = self.clone();
        FileChange { path, change: kind, moved_to, diff }
    }
}

/// The hunks for the file at the absolute `path`, in a git patch whose own paths can be relative.
fn hunks(patch: &str, path: &str, is_only: bool) -> Option<String> {
    let path = path.replace('\\', "/");
    let fit = |line: &str| {
        let name = line.strip_prefix("+++ ").or(line.strip_prefix("--- "))?;
        let name = name.trim_end().trim_matches('"').replace('\\', "/");
        let name = name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(&name);
        let rest = path.strip_suffix(name)?;
        (rest.is_empty() || rest.ends_with('/')).then_some(name.len())
    };
    let sections = patch.split("\ndiff --git ").filter_map(|section| {
        let start = if section.starts_with("@@") { 0 } else { section.find("\n@@")? + 1 };
        let fit = section[..start].lines().filter_map(fit).max();
        Some((fit.or(is_only.then_some(0))?, &section[start..]))
    });
    let (_, hunks) = sections.max_by_key(|(fit, _)| *fit)?;
    Some(format!("{}\n", hunks.strip_suffix('\n').unwrap_or(hunks)))
}
