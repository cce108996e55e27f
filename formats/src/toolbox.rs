//! Turns tool calls into items, by the tool names and arguments that many agents share.

use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, path};

use crate::codex::{patch, shell};
use crate::json::{Json, embedded};
use crate::memory::Key;
use crate::sink::{self, Sink};
use crate::text::{gist, signed_lines};

// Tools' names are in lower case and without `_` or `-`.
#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "bash", "exec", "execcommand", "execute", "executebash", "executecommand", "localshell", "monitor",
    "powershell", "runcommand", "runinterminal", "runshellcommand", "runterminalcmd",
    "runterminalcommandv2", "shell", "shellcommand", "terminal",
];
/// The tools that do nothing but change the file that they are given.
#[rustfmt::skip]
const EDITORS: &[&str] = &[
    "applydiff", "createfile", "edit", "editfile", "editfilev2", "editnotebookfile", "inserteditintofile",
    "multiedit", "multireplacefilecontent", "notebookedit", "replace", "replacefilecontent",
    "replaceinfile", "replacestringinfile", "searchandreplace", "searchreplace", "strreplace", "write",
    "writefile", "writetofile",
];
/// Those that change it only if they are also given text.
const EDITORS_WITH_TEXT: [&str; 4] = ["create", "editor", "strreplaceeditor", "texteditor"];

// The keys of their arguments.
pub(crate) const OLD: [&str; 7] =
    ["old_string", "oldString", "oldText", "old_str", "old_text", "TargetContent", "before"];
pub(crate) const NEW: [&str; 7] =
    ["new_string", "newString", "newText", "new_str", "new_text", "ReplacementContent", "after"];
pub(crate) const CONTENT: [&str; 4] = ["content", "contents", "file_text", "CodeContent"];
pub(crate) const EDITS: [&str; 2] = ["edits", "ReplacementChunks"];
#[rustfmt::skip]
const FILE: &[&str] = &[
    "file_path", "filePath", "path", "absolutePath", "notebook_path", "TargetFile", "target_file",
    "relativeWorkspacePath",
];

/// The item of a call that has no result yet.
pub(crate) fn call(id: &str, tool: &str, arguments: Json, cwd: Option<&str>) -> Item {
    let (detail, text) = describe(&plain_name(tool), arguments, cwd)
        .unwrap_or_else(|| (Detail::ToolCall, gist(arguments)));
    Item { input: arguments.to_input(), ..sink::call(id, tool, detail, text) }
}

/// Like [`call`], for arguments that are JSON text.
pub(crate) fn call_in_text(tool: &str, arguments: &str, cwd: Option<&str>) -> Item {
    embedded(arguments, |arguments| call("", tool, arguments, cwd))
}

/// A tool's name in lower case and without `_` or `-`, as agents spell one tool in several ways.
pub(crate) fn plain_name(tool: &str) -> String {
    tool.replace(['_', '-'], "").to_ascii_lowercase()
}

/// The item of an edit that can only create its file.
pub(crate) fn creating(mut item: Item) -> Item {
    if let Detail::FileChange { changes } = &mut item.detail {
        changes.iter_mut().for_each(|file| file.change = ChangeKind::Add);
    }
    item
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
    first(arguments, FILE)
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
            let given = ["command", "cmd", "CommandLine"].map(|key| arguments.get(key));
            let line = |given: Json| given.str().map(str::to_owned).or(shell::script(given));
            let folder = first(
                arguments,
                &["dir_path", "directory", "workdir", "working_directory", "cwd", "Cwd"],
            );
            let folder = folder.map(|folder| path::resolve(cwd.unwrap_or(""), folder));
            let detail = Detail::command(Actor::Agent, folder.or(cwd.map(str::to_owned)));
            (detail, given.into_iter().find_map(line)?)
        }
        _ if EDITORS.contains(&tool)
            || EDITORS_WITH_TEXT.contains(&tool) && has_text(arguments) =>
        {
            let file = file_of(arguments)?;
            (Detail::FileChange { changes: edit(file, arguments) }, file.to_owned())
        }
        "multireplacestringinfile" => {
            let edits = arguments.get("replacements").items();
            patch::described(
                edits.filter_map(|one| Some(edit(file_of(one)?, one))).flatten().collect(),
            )
        }
        "delete" | "deletefile" | "deletepath" => {
            let path = file_of(arguments)?.to_owned();
            patch::described(vec![FileChange {
                path,
                change: ChangeKind::Delete,
                moved_to: None,
                diff: None,
            }])
        }
        "applypatch" => {
            let text = first(arguments, &["input", "patch", "patchText"]).or(arguments.str())?;
            patch::described(patch::asked(text, cwd.unwrap_or("")))
        }
        "writetodos" => (sink::plan(arguments.get("todos"), "description"), String::new()),
        "todowrite" => (
            sink::plan(arguments.get("todos"), "content"),
            arguments.text("todos").unwrap_or("").to_owned(),
        ),
        "todolist" => (sink::plan(arguments.get("todos"), "title"), String::new()),
        "managetodolist" => (sink::plan(arguments.get("todoList"), "title"), String::new()),
        "updateplan" => (sink::plan(arguments.get("plan"), "step"), String::new()),
        "askuser" | "askuserquestion" => {
            let questions = arguments.get("questions").items().filter_map(|q| q.text("question"));
            let questions = questions.chain(first(arguments, &["question", "questionnaire"]));
            (Detail::InputRequest { expires_at: None }, questions.collect::<Vec<_>>().join("\n"))
        }
        _ => return None,
    })
}

fn has_text(arguments: Json) -> bool {
    NEW.iter().chain(&OLD).chain(&CONTENT).any(|key| arguments.get(key).str().is_some())
}

fn edit(file: &str, arguments: Json) -> Vec<FileChange> {
    let diff = match arguments.text("diff") {
        Some(blocks) => search_and_replace(blocks),
        None => asked_diff(arguments, &OLD, &[&NEW[..], &CONTENT].concat()),
    };
    vec![FileChange {
        path: file.to_owned(),
        change: ChangeKind::Update,
        moved_to: None,
        diff: Some(diff).filter(|diff| !diff.is_empty() || has_text(arguments)),
    }]
}

/// The diff of blocks that are marked `SEARCH`, `=======` and `REPLACE`.
fn search_and_replace(blocks: &str) -> String {
    let (mut diff, mut sign, mut is_head) = (String::new(), None, false);
    for line in blocks.lines() {
        let is_mark = |marks: &[char], word| {
            let rest = line.trim_start_matches(marks);
            line.len() - rest.len() >= 3 && rest.trim() == word
        };
        match sign {
            None if is_mark(&['<', '-'], "SEARCH") => {
                (sign, is_head) = (Some('-'), true);
                diff.push_str("@@\n");
            }
            Some('-')
                if is_head
                    && (line.starts_with(":start_line:")
                        || line.starts_with(":end_line:")
                        || line == "-------") => {}
            Some('-') if is_mark(&['='], "") => sign = Some('+'),
            Some('+') if is_mark(&['>', '+'], "REPLACE") => sign = None,
            Some(sign) => {
                is_head = false;
                diff.push_str(&format!("{sign}{line}\n"));
            }
            None => {}
        }
    }
    diff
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
    std::iter::once(arguments)
        .chain(EDITS.iter().flat_map(|key| arguments.get(key).items()))
        .map(edit)
        .collect()
}
