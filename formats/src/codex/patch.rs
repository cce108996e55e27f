//! The `apply_patch` language, and the record of an applied patch.

use turnseal_core::{ChangeKind, Detail, FileChange, path};

use crate::json::Json;
use crate::text::whole_file;

/// What a patch asks for, with its paths made absolute against `folder`.
pub(crate) fn asked(patch: &str, folder: &str) -> Vec<FileChange> {
    let mut changes: Vec<FileChange> = Vec::new();
    for line in patch.lines() {
        let header =
            line.strip_prefix("*** ").map(|rest| rest.split_once(": ").unwrap_or((rest, "")));
        let (change, file) = match (header, changes.last_mut()) {
            (Some(("Add File", file)), _) => (ChangeKind::Add, file),
            (Some(("Update File", file)), _) => (ChangeKind::Update, file),
            (Some(("Delete File", file)), _) => (ChangeKind::Delete, file),
            (Some(("Move to", file)), Some(last)) => {
                last.moved_to = Some(path::resolve(folder, file.trim()));
                continue;
            }
            (None, Some(last)) => {
                last.diff.get_or_insert_default().extend([line, "\n"]);
                continue;
            }
            _ => continue,
        };
        let path = path::resolve(folder, file.trim());
        changes.push(FileChange { path, change, moved_to: None, diff: None });
    }
    changes
}

/// The `changes` of a change event.
pub(crate) fn applied(changes: Json, folder: &str) -> Vec<FileChange> {
    let change = |(file, change): (&str, Json)| {
        // The oldest clients write the type as the only key.
        let (kind, change) = change
            .fields()
            .next()
            .filter(|(_, inner)| inner.is_object())
            .unwrap_or((change.kind(), change));
        let content = |sign| change.text("content").map(|content| whole_file(sign, content));
        let (kind, diff) = match kind {
            "add" => (ChangeKind::Add, content('+')),
            "delete" => (ChangeKind::Delete, content('-')),
            _ => (ChangeKind::Update, change.text("unified_diff").map(str::to_owned)),
        };
        let moved_to = change.text("move_path").map(|file| path::resolve(folder, file));
        FileChange { path: path::resolve(folder, file), change: kind, moved_to, diff }
    };
    changes.fields().map(change).collect()
}

/// The kind and text of the item for these changes.
pub(crate) fn described(changes: Vec<FileChange>) -> (Detail, String) {
    let text = changes.iter().map(|change| change.path.as_str()).collect::<Vec<_>>().join(", ");
    (Detail::FileChange { changes }, text)
}

/// The folder and the patch of a script that is only `[cd DIR &&] apply_patch <<TAG … TAG`.
pub(super) fn here_document(script: &str) -> Option<(&str, &str)> {
    let (first, rest) = script.trim().split_once('\n')?;
    let (folder, command) = match first.strip_prefix("cd ").and_then(|rest| rest.split_once("&&")) {
        Some((folder, command)) => (folder.trim().trim_matches(['\'', '"']), command.trim_start()),
        None => ("", first),
    };
    let (program, tag) = command.split_once("<<")?;
    let tag = tag.trim_start().trim_matches(['\'', '"']);
    let is_word = !tag.is_empty() && tag.chars().all(|c| c.is_alphanumeric() || c == '_');
    let patch = rest.strip_suffix(tag)?.strip_suffix('\n')?;
    (is_program(program.trim_end()) && is_word).then_some((folder, patch))
}

pub(super) fn is_program(name: &str) -> bool {
    matches!(name, "apply_patch" | "applypatch")
}
