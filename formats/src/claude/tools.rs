//! Tool calls, and their results, which are paired by id and can be far apart or missing.

use std::collections::VecDeque;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, ChangeKind, Decision, Detail, FileChange, Item, ItemStatus, ItemUpdate,
};

use super::skills;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{self, Sink};
use crate::text::{gist, leading_number, signed_lines, start_of};
use crate::toolbox::{asked_diff, changes};

/// Edits that never get a result must not make every snapshot larger.
const OPEN_EDITS_MAX: usize = 64;
const SHELLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
/// What MCP servers commonly call a tool that runs a command line.
const SERVED_SHELLS: [&str; 7] = [
    "bash",
    "powershell",
    "shell",
    "execute_command",
    "run_command",
    "run_shell_command",
    "start_process",
];
/// Older versions tell a refusal from a failure by these words alone.
const REFUSALS: [&str; 6] = [
    "The user doesn't want to",
    "requested permissions to",
    "requires approval",
    "require approval",
    "Permission to use",
    "was blocked",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tools {
    /// The id and path of each edit that has no result yet.
    edits: VecDeque<(String, String)>,
}

/// The end of a call.
pub(super) struct Reply<'a> {
    pub(super) id: &'a str,
    pub(super) output: String,
    pub(super) failed: bool,
    /// The tool's structured result.
    pub(super) detail: Json<'a>,
    /// Whether it was cancelled or declined, if the line says so apart from the text.
    pub(super) ending: Option<ItemStatus>,
    /// Whether it was allowed, and by what.
    pub(super) permission: Json<'a>,
}

/// A call in a few words.
pub(super) fn subject(name: &str, input: Json) -> String {
    format!("{name}: {}", input.text("command").map_or_else(|| gist(input), str::to_owned))
}

/// The command line of a call that runs one.
pub(super) fn command<'a>(name: &str, input: Json<'a>) -> Option<&'a str> {
    let served = name.strip_prefix("mcp__").and_then(|name| name.rsplit_once("__"));
    let is_shell = SHELLS.contains(&name)
        || served.is_some_and(|(_, tool)| SERVED_SHELLS.contains(&&*tool.to_ascii_lowercase()));
    input.get("command").str().filter(|_| is_shell)
}

/// Set for a call of one of Claude Code's own shells, whose results tell the exit status.
fn command_key(id: &str) -> Key {
    Key::new("command", id)
}

fn call_key(id: &str) -> Key {
    Key::new("call", id)
}

/// Set once a call has a result without an error, which no later one overrides.
fn success_key(id: &str) -> Key {
    Key::new("success", id)
}

impl Tools {
    pub(super) fn is_known(id: &str, sink: &mut Sink) -> bool {
        sink.memory.recall(call_key(id)).is_some()
    }

    /// The end of a command that went on in the background, from the notice of its task.
    pub(super) fn task_ended(id: &str, status: &str, summary: &str, sink: &mut Sink) {
        let status = match status {
            "completed" => ItemStatus::Completed,
            "failed" => ItemStatus::Failed,
            "killed" | "stopped" => ItemStatus::Cancelled,
            _ => return,
        };
        let is_command = sink.memory.recall(command_key(id)).is_some();
        let Some(turn) = sink.memory.recall(call_key(id)).filter(|_| is_command) else { return };
        // The quoted part is the model's own description.
        let said = summary.rsplit_once('"').map_or(summary, |(_, said)| said);
        let code = said.split_once("exit ").map(|(_, code)| code.trim_start_matches("code "));
        let exit_code = code.and_then(leading_number);
        sink.update(turn, ItemUpdate { exit_code, ..ItemUpdate::ended(id, status) });
    }

    /// The item of a new call.
    pub(super) fn call(
        &mut self,
        id: &str,
        name: &str,
        input: Json,
        cwd: Option<&str>,
        sink: &mut Sink,
    ) -> Item {
        let path_key = if name == "NotebookEdit" { "notebook_path" } else { "file_path" };
        let (detail, text) = match (name, command(name, input), input.get(path_key).str()) {
            (_, Some(command), _) => {
                if SHELLS.contains(&name) {
                    sink.memory.is_new(command_key(id));
                }
                (Detail::command(Actor::Agent, cwd.map(str::to_owned)), command.into())
            }
            ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _, Some(path)) => {
                if self.edits.len() == OPEN_EDITS_MAX {
                    self.edits.pop_front();
                }
                self.edits.push_back((id.to_owned(), path.to_owned()));
                let diff =
                    asked_diff(input, &["old_string"], &["new_string", "content", "new_source"]);
                let changes = changes(path, ChangeKind::Update, diff);
                (Detail::FileChange { changes }, path.into())
            }
            ("TodoWrite", ..) => (sink::plan(input.get("todos"), "content"), String::new()),
            ("ExitPlanMode", ..) => {
                (Detail::Plan { steps: Vec::new() }, input.get("plan").joined_text())
            }
            ("AskUserQuestion", ..) => {
                let questions = input.get("questions").items().filter_map(|q| q.text("question"));
                (
                    Detail::InputRequest { expires_at: None },
                    questions.collect::<Vec<_>>().join("\n"),
                )
            }
            _ => (Detail::ToolCall, gist(input)),
        };
        let turn = sink.some_turn();
        sink.memory.remember(call_key(id), turn);
        let mut item = Item { input: input.to_input(), ..sink::call(id, name, detail, text) };
        if sink.memory.recall(success_key(id)).is_some() {
            item.status = ItemStatus::Completed;
        }
        item
    }

    pub(super) fn result(&mut self, line: Json, block: Json, sink: &mut Sink) {
        let (id, failed) = (block.text("tool_use_id").unwrap_or("call"), block.flag("is_error"));
        let detail = Some(line.get("toolUseResult")).filter(|detail| detail.exists());
        let detail = detail.unwrap_or_else(|| line.get("tool_use_result"));
        let meta = line.get("tool_result_meta").items().next().unwrap_or(Json::NOTHING);
        let permission = Some(line.get("permissionDecision"))
            .filter(|told| told.exists())
            .unwrap_or(meta.get("permission_decision"));
        let ending = failed.then(|| ending(line, meta, permission)).flatten();
        self.reply(
            Reply {
                id,
                output: block.get("content").joined_text(),
                failed,
                detail,
                ending,
                permission,
            },
            sink,
        );
    }

    pub(super) fn reply(&mut self, reply: Reply, sink: &mut Sink) {
        let Reply { id, output, failed, detail, ending, permission } = reply;
        if sink.memory.recall(success_key(id)).is_some() {
            return;
        }
        if !sink.memory.is_new(if failed { Key::new("failure", id) } else { success_key(id) }) {
            return;
        }
        let Some(turn) = sink.memory.recall(call_key(id)) else {
            sink.some_turn();
            let item =
                Item::new(id, Detail::Notice, "the result of a call that is not in this file");
            return sink.put(Item { output: Some(output), ..item });
        };
        let is_command = sink.memory.recall(command_key(id)).is_some();
        if failed
            && !is_command
            && let Some(item) = skills::failed(&output, None, sink)
        {
            sink.put(item);
        }
        let exit_code = exit_code(&output, failed, detail).filter(|_| is_command);
        let status = match (failed, exit_code) {
            (false, _) if detail.flag("interrupted") && is_command => ItemStatus::Cancelled,
            (false, _) => ItemStatus::Completed,
            (true, None) => failure_status(ending, &output),
            (true, Some(_)) => ItemStatus::Failed,
        };
        let edit = self.edits.iter().position(|(edit, _)| edit == id);
        let path = edit.and_then(|at| self.edits.remove(at)).filter(|_| !failed);
        let changes = path.and_then(|(_, path)| applied_change(&path, detail));
        let decision = permission
            .text("decision")
            .map(|word| if word == "reject" { Decision::Denied } else { Decision::Approved });
        let decided_by = permission.text("source").map(|source| match source {
            "config" => "settings",
            _ if source.starts_with("user") => "user",
            _ => source,
        });
        let ended = ItemUpdate {
            decision,
            decided_by: decided_by.map(str::to_owned),
            ..ItemUpdate::ended(id, status)
        };
        sink.update(turn, ItemUpdate { output: Some(output), exit_code, changes, ..ended });
    }
}

/// The status is only in the text of a failure. Success means 0, unless the command is still
/// running or Claude Code chose to excuse another status.
fn exit_code(output: &str, failed: bool, detail: Json) -> Option<i32> {
    if failed {
        let output = output.strip_prefix("Error: ").unwrap_or(output);
        return leading_number(output.strip_prefix("Exit code ")?);
    }
    let unknown = ["backgroundTaskId", "taskId", "returnCodeInterpretation"]
        .iter()
        .any(|k| detail.get(k).exists())
        || detail.flag("interrupted")
        || ["Command running in background", "Monitor started"]
            .iter()
            .any(|s| output.starts_with(s));
    (!unknown).then_some(0)
}

/// Tells a refusal or an interrupt from a failure, as all three are `is_error`.
fn ending(line: Json, meta: Json, permission: Json) -> Option<ItemStatus> {
    if line.text("toolCallEnded").or(meta.text("call_ended")).is_some() {
        return Some(ItemStatus::Cancelled);
    }
    let is_denied =
        line.get("toolDenialKind").exists() || permission.text("decision") == Some("reject");
    is_denied.then_some(ItemStatus::Declined)
}

fn failure_status(ending: Option<ItemStatus>, output: &str) -> ItemStatus {
    let first_line = start_of(output.lines().next().unwrap_or(""), 1000);
    if ending == Some(ItemStatus::Cancelled) || first_line.starts_with("[Request interrupted") {
        ItemStatus::Cancelled
    } else if ending.is_some() || REFUSALS.iter().any(|words| first_line.contains(words)) {
        ItemStatus::Declined
    } else {
        ItemStatus::Failed
    }
}

/// The change that Claude Code reports, if that says more than the call did.
fn applied_change(path: &str, detail: Json) -> Option<Vec<FileChange>> {
    if detail.kind() == "create" {
        let diff = signed_lines('+', detail.text("content").unwrap_or(""));
        return Some(changes(path, ChangeKind::Add, diff));
    }
    let mut diff = String::new();
    for hunk in detail.get("structuredPatch").items() {
        let [a, b, c, d] =
            ["oldStart", "oldLines", "newStart", "newLines"].map(|key| hunk.count(key));
        let _ = writeln!(diff, "@@ -{a},{b} +{c},{d} @@");
        diff.extend(hunk.get("lines").items().filter_map(Json::str).flat_map(|line| [line, "\n"]));
    }
    (!diff.is_empty()).then(|| changes(path, ChangeKind::Update, diff))
}
