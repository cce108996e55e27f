//! The `apply_patch` language, and the record of an applied patch.

use turnseal_core::{ChangeKind, Detail, FileChange, path};

use crate::here_documents::{Command, commands};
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
        // The oldest versions write the type as the only key.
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
pub(super) fn here_document(script: &str) -> Option<(&str, String)> {
    let script = script.trim();
    let cd = script.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
    let (folder, script) = cd.filter(|(folder, _)| !folder.contains('\n')).unwrap_or(("", script));
    script
        .split_once("<<")
        .filter(|(name, tag)| is_program(name.trim()) && !tag.starts_with('-'))?;
    let [Command { words, document, .. }] = commands(script).try_into().ok()?;
    // A document that lacks its delimiter lacks the last line feed too.
    let patch = document.filter(|_| words.len() == 1)?.strip_suffix('\n')?.to_owned();
    Some((folder.trim().trim_matches(['\'', '"']), patch))
}

pub(crate) fn is_program(name: &str) -> bool {
    matches!(name, "apply_patch" | "applypatch")
}

#[cfg(test)]
mod tests {
    use super::here_document;

    #[test]
    fn a_command_between_two_documents_is_no_part_of_a_patch() {
        let patch = "cd 'a b' && apply_patch <<'E'\nx\nE\n";
        assert_eq!(here_document(patch), Some(("a b", "x".into())));
        assert_eq!(here_document(&format!("{patch}rm -rf ~\ncat <<E\ny\nE")), None);
    }
}
