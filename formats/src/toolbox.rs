//! Turns tool calls into items, by the tool names and arguments that many agents share.

use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, path};

use crate::codex::{patch, shell};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{self, Sink};
use crate::text::{gist, signed_lines};

const SHELLS: [&str; 7] = [
    "bash",
    "powershell",
    "run_shell_command",
    "shell",
    "shell_command",
    "exec_command",
    "execute_bash",
];
const EDITORS: [&str; 5] = ["write", "write_file", "edit", "multiedit", "replace"];
const OLD: [&str; 3] = ["old_string", "oldString", "oldText"];
const NEW: [&str; 4] = ["new_string", "newString", "newText", "content"];

/// The item of a call that has no result yet.
pub(crate) fn call(id: &str, tool: &str, arguments: Json, cwd: Option<&str>) -> Item {
    let (detail, text) = describe(&tool.to_ascii_lowercase(), arguments, cwd)
        .unwrap_or_else(|| (Detail::ToolCall, gist(arguments)));
    Item { input: arguments.to_input(), ..sink::call(id, tool, detail, text) }
}

/// The id for a call's item: its own, unless that is missing or an earlier call had it too.
pub(crate) fn unused_id(id: Option<&str>, sink: &mut Sink) -> String {
    match id.filter(|id| sink.memory.is_new(Key::new("call", id))) {
        Some(id) => id.to_owned(),
        None => sink.item(Detail::ToolCall, "").id,
    }
}

/// The file that an editing tool is asked to change.
pub(crate) fn file_of(arguments: Json<'_>) -> Option<&str> {
    first(arguments, &["file_path", "filePath", "path"])
}

/// The change that a unified diff of `file` describes, unless it has no hunk.
pub(crate) fn applied(file: &str, change: ChangeKind, diff: &str) -> Option<Vec<FileChange>> {
    let start = if diff.starts_with("@@") { 0 } else { diff.find("\n@@")? + 1 };
    Some(changes(file, change, diff[start..].to_owned()))
}

/// How a command ended that exited with `code`.
pub(crate) fn exited(code: i32) -> (ItemStatus, Option<i32>) {
    (if code == 0 { ItemStatus::Completed } else { ItemStatus::Failed }, Some(code))
}

fn describe(tool: &str, arguments: Json, cwd: Option<&str>) -> Option<(Detail, String)> {
    Some(match tool {
        _ if SHELLS.contains(&tool) => {
            let given = ["command", "cmd"].map(|key| arguments.get(key));
            let line = |given: Json| given.str().map(str::to_owned).or(shell::script(given));
            let folder = first(arguments, &["dir_path", "directory", "workdir"]);
            let folder = folder.map(|folder| path::resolve(cwd.unwrap_or(""), folder));
            let detail = Detail::command(Actor::Agent, folder.or(cwd.map(str::to_owned)));
            (detail, given.into_iter().find_map(line)?)
        }
        _ if EDITORS.contains(&tool) => {
            let file = file_of(arguments)?;
            let changes = changes(file, ChangeKind::Update, asked_diff(arguments, &OLD, &NEW));
            (Detail::FileChange { changes }, file.to_owned())
        }
        "apply_patch" => {
            let text = first(arguments, &["input", "patch", "patchText"])?;
            patch::described(patch::asked(text, cwd.unwrap_or("")))
        }
        "write_todos" => (sink::plan(arguments.get("todos"), "description"), String::new()),
        "todowrite" => (sink::plan(arguments.get("todos"), "content"), String::new()),
        "update_plan" => (sink::plan(arguments.get("plan"), "step"), String::new()),
        "ask_user" | "askuserquestion" => {
            let questions = arguments.get("questions").items().filter_map(|q| q.text("question"));
            (Detail::InputRequest { expires_at: None }, questions.collect::<Vec<_>>().join("\n"))
        }
        _ => return None,
    })
}

fn first<'a>(arguments: Json<'a>, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| arguments.text(key))
}

pub(crate) fn changes(file: &str, change: ChangeKind, diff: String) -> Vec<FileChange> {
    vec![FileChange { path: file.to_owned(), change, moved_to: None, diff: Some(diff) }]
}

/// The diff that a call asks for, without line numbers. `old` and `new` are the keys of its texts.
pub(crate) fn asked_diff(arguments: Json, old: &[&str], new: &[&str]) -> String {
    let edit = |edit: Json| {
        let [old, new] = [old, new].map(|keys| first(edit, keys).unwrap_or(""));
        signed_lines('-', old) + &signed_lines('+', new)
    };
    std::iter::once(arguments).chain(arguments.get("edits").items()).map(edit).collect()
}
