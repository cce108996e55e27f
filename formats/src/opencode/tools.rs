//! `tool` parts, each of which holds a call and its result.

use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus};

use crate::codex::patch::described;
use crate::json::Json;
use crate::sink::{self, call};
use crate::text::{gist, signed_lines};

/// A refusal and an abort are errors like any other, but for these words.
const REJECTED: &str = "The user rejected permission";
const DENIED: &str = "The user has specified a rule which prevents";
const DISMISSED: &str = "The user dismissed this question";
const ABORTED: &str = "Tool execution aborted";
const COMMAND_ABORTED: &str = "User aborted the command";

/// The item of a part as it stands.
pub(crate) fn tool(part: Json) -> Item {
    let (name, state) = (part.text("tool").unwrap_or("tool"), part.get("state"));
    let (input, metadata) = (state.get("input"), state.get("metadata"));
    let patched: Vec<_> = metadata.get("files").items().filter_map(patched_file).collect();
    let (detail, text) = match (name, input.get("command").str(), input.text("filePath")) {
        ("bash", Some(command), _) => {
            let cwd = input.text("workdir").map(str::to_owned);
            let exit_code = metadata.get("exit").number();
            (Detail::Command { by: Actor::Agent, cwd, exit_code }, command.to_owned())
        }
        ("write" | "edit" | "multiedit", _, Some(path)) => {
            let is_new = name == "write" && !metadata.flag("exists");
            let change = if is_new { ChangeKind::Add } else { ChangeKind::Update };
            let diff = Some(hunks(metadata.text("diff")).unwrap_or_else(|| asked_diff(input)));
            let file = FileChange { path: path.to_owned(), change, moved_to: None, diff };
            (Detail::FileChange { changes: vec![file] }, path.to_owned())
        }
        ("apply_patch", ..) if !patched.is_empty() => described(patched),
        ("todowrite", ..) => (sink::plan(input.get("todos"), "content"), String::new()),
        (_, _, path) => {
            let question = input.get("questions").items().find_map(|one| one.text("question"));
            (Detail::ToolCall, path.or(question).map_or_else(|| gist(input), str::to_owned))
        }
    };
    Item {
        status: status(name, state),
        input: input.to_input(),
        output: state.text("output").or(state.text("error")).map(str::to_owned),
        ..call(part.text("callID").unwrap_or("call"), name, detail, text)
    }
}

/// Whether the model is not asked again after a call with this error. With feedback, it is.
pub(super) fn ends_turn(error: &str) -> bool {
    error.contains(DISMISSED) || error.contains(REJECTED) && !error.contains("feedback")
}

fn status(name: &str, state: Json) -> ItemStatus {
    let (error, metadata) = (state.text("error").unwrap_or(""), state.get("metadata"));
    // A command that failed, timed out or was aborted is `completed` all the same. The person's
    // own commands have no `exit`.
    let exit = metadata.fields().find(|(key, _)| *key == "exit").filter(|_| name == "bash");
    let is_aborted =
        || name == "bash" && state.text("output").is_some_and(|out| out.contains(COMMAND_ABORTED));
    match (state.text("status"), exit.map(|(_, code)| code.number::<i64>())) {
        (Some("completed"), None) if is_aborted() => ItemStatus::Cancelled,
        (Some("completed"), None | Some(Some(0))) => ItemStatus::Completed,
        (Some("completed"), Some(None)) => ItemStatus::Cancelled,
        (Some("error"), _) if [REJECTED, DENIED, DISMISSED].iter().any(|w| error.contains(w)) => {
            ItemStatus::Declined
        }
        (Some("error"), _) if error == ABORTED => ItemStatus::Cancelled,
        (Some("completed" | "error"), _) => ItemStatus::Failed,
        (Some("pending" | "running"), _) => ItemStatus::InProgress,
        _ => ItemStatus::Unknown,
    }
}

fn patched_file(file: Json) -> Option<FileChange> {
    let change = match file.kind() {
        "add" => ChangeKind::Add,
        "delete" => ChangeKind::Delete,
        _ => ChangeKind::Update,
    };
    Some(FileChange {
        path: file.text("filePath")?.to_owned(),
        change,
        moved_to: file.text("movePath").map(str::to_owned),
        diff: hunks(file.text("patch").or(file.text("diff"))),
    })
}

/// A unified diff without its header.
fn hunks(diff: Option<&str>) -> Option<String> {
    diff?.split_once("\n@@").map(|(_, rest)| format!("@@{rest}"))
}

/// What a call asks for, without line numbers.
fn asked_diff(input: Json) -> String {
    let edit = |edit: Json| {
        let new = edit.text("newString").or(edit.text("content"));
        signed_lines('-', edit.text("oldString").unwrap_or(""))
            + &signed_lines('+', new.unwrap_or(""))
    };
    std::iter::once(input).chain(input.get("edits").items()).map(edit).collect()
}
