//! The events that `codex exec --json` writes.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, ItemUpdate, Outcome, PlanStep,
};

use super::{patch, served, shell, usage};
use crate::json::Json;
use crate::sink::{self, call};
use crate::text::gist;
use crate::turn_state::TurnState;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exec {
    /// Version 0.29 writes no closing event.
    pub(crate) ends_unmarked: bool,
}

impl Exec {
    pub(crate) fn line(&mut self, line: Json, turn: &mut TurnState) {
        match line.kind() {
            "thread.started" => line.text("thread_id").into_iter().for_each(|id| turn.thread(id)),
            "turn.started" => turn.is_between_turns = false,
            "item.started" | "item.updated" => item(line.get("item"), false, turn),
            "item.completed" => item(line.get("item"), true, turn),
            // An error may only announce a retry, so it does not end the turn.
            "error" => {
                turn.may_fail(line.text("message").unwrap_or(""));
                turn.say(Detail::Warning, line.text("message").unwrap_or(""));
            }
            "turn.failed" => turn.fail(line.get("error").text("message").unwrap_or("")),
            "turn.completed" => {
                let total = line.get("usage").exists().then(|| usage::tokens(line.get("usage")));
                turn.end.total = total;
                turn.spend(None, total.map(|total| total.since(turn.baseline)).unwrap_or_default());
                turn.end(Outcome::Completed);
            }
            "" if line.get("msg").exists() => {
                self.ends_unmarked = true;
                old_event(line.get("msg"), turn);
            }
            "" => turn.model = line.text("model").map(str::to_owned).or(turn.model.take()),
            kind => turn.unknown(kind, line),
        }
    }
}

/// Decodes an item of this stream or of the app-server's. The two differ mostly in spelling.
pub(super) fn item(item: Json, has_ended: bool, turn: &mut TurnState) {
    let (id, status) = (item.text("id").unwrap_or("item"), call_status(item, has_ended));
    let either = |snake, camel| {
        Some(item.get(snake)).filter(|value| value.exists()).unwrap_or(item.get(camel))
    };
    let text = item.text("text").unwrap_or("");
    let found = match item.kind() {
        "agent_message" | "agentMessage" => Item::new(id, Detail::AssistantMessage, text),
        "reasoning" if has_ended => {
            let parts = item.get("summary").items().filter_map(Json::str).chain(item.text("text"));
            let text = parts.collect::<Vec<_>>().join("\n\n");
            if text.is_empty() {
                return;
            }
            Item::new(id, Detail::Reasoning, text)
        }
        // The host has recorded the prompt.
        "reasoning" | "userMessage" => return,
        "command_execution" | "commandExecution" => {
            let by =
                if item.text("source") == Some("userShell") { Actor::User } else { Actor::Agent };
            let (cwd, exit_code) =
                (item.text("cwd").map(shell::folder), either("exit_code", "exitCode").number());
            let script = shell::unwrapped(item.text("command").unwrap_or(""));
            let output = either("aggregated_output", "aggregatedOutput").str().map(str::to_owned);
            let tool = (by == Actor::Agent).then(|| "shell".to_owned());
            Item { output, tool, ..Item::new(id, Detail::Command { by, cwd, exit_code }, script) }
        }
        "file_change" | "fileChange" => edit(id, item.get("changes").items().map(change).collect()),
        "todo_list" => {
            let status = |step: Json| {
                if step.flag("completed") { ItemStatus::Completed } else { ItemStatus::Pending }
            };
            let step = |step: Json| PlanStep {
                text: step.get("text").joined_text(),
                status: status(step),
            };
            call(
                id,
                "update_plan",
                Detail::Plan { steps: item.get("items").items().map(step).collect() },
                "",
            )
        }
        "plan" => Item::new(id, Detail::Plan { steps: Vec::new() }, text),
        "web_search" | "webSearch" => {
            let query = item.text("query").unwrap_or("");
            Item { input: Some(query.into()), ..call(id, "web_search", Detail::ToolCall, query) }
        }
        "mcp_tool_call"
        | "mcpToolCall"
        | "collab_tool_call"
        | "collabAgentToolCall"
        | "dynamicToolCall" => {
            let (arguments, result) = (item.get("arguments"), item.get("result").get("content"));
            let error = item.get("error").text("message").map(str::to_owned);
            // Content blocks keep their form, as they can hold images.
            let output = error.or_else(|| result.exists().then(|| result.to_string()));
            let text = item.text("prompt").map_or_else(|| gist(arguments), str::to_owned);
            let tool = item.text("tool").unwrap_or("tool");
            let served = item.text("server").map(|server| served::mcp_name(server, tool));
            let called = call(id, served.as_deref().unwrap_or(tool), Detail::ToolCall, text);
            Item { input: arguments.to_input(), output, ..called }
        }
        "imageView" => {
            let path = shell::folder(item.text("path").unwrap_or(""));
            let input = Some(serde_json::json!({ "path": path }));
            Item { input, ..call(id, "view_image", Detail::ToolCall, path) }
        }
        "imageGeneration" => {
            call(id, "image_generation", Detail::ToolCall, item.text("revisedPrompt").unwrap_or(""))
        }
        "enteredReviewMode" => Item::new(id, Detail::Notice, "entered review mode"),
        "exitedReviewMode" => Item::new(id, Detail::Notice, "exited review mode"),
        "hookPrompt" | "functionCallOutput" | "subAgentActivity" | "sleep" => return,
        "contextCompaction" => Item::new(id, Detail::Compaction, ""),
        "error" => Item::new(id, Detail::Warning, item.text("message").unwrap_or("")),
        _ => return turn.unknown(id, item),
    };
    turn.put(Item { status, ..found });
}

fn change(change: Json) -> FileChange {
    let (kind, diff) = (change.get("kind"), change.text("diff"));
    let whole = |sign| diff.map(|content| crate::text::whole_file(sign, content));
    let (change_kind, diff) = match kind.str().unwrap_or(kind.kind()) {
        "add" => (ChangeKind::Add, whole('+')),
        "delete" => (ChangeKind::Delete, whole('-')),
        _ => (ChangeKind::Update, diff.map(str::to_owned)),
    };
    let moved_to = kind.text("move_path").map(str::to_owned);
    FileChange { path: change.get("path").joined_text(), change: change_kind, moved_to, diff }
}

fn edit(id: &str, changes: Vec<FileChange>) -> Item {
    let (detail, text) = patch::described(changes);
    call(id, "apply_patch", detail, text)
}

/// Decodes an event of version 0.29.
fn old_event(event: Json, turn: &mut TurnState) {
    let (id, message) =
        (event.text("call_id").unwrap_or("call"), event.text("message").unwrap_or(""));
    let ended = |is_ok| {
        ItemUpdate::ended(id, if is_ok { ItemStatus::Completed } else { ItemStatus::Failed })
    };
    match event.kind() {
        "agent_message" => turn.say(Detail::AssistantMessage, message),
        "agent_reasoning" => turn.say(Detail::Reasoning, event.text("text").unwrap_or("")),
        "exec_command_begin" => {
            let detail = Detail::command(Actor::Agent, event.text("cwd").map(str::to_owned));
            turn.put(call(
                id,
                "shell",
                detail,
                shell::script(event.get("command")).unwrap_or_default(),
            ));
        }
        "exec_command_end" => {
            let (exit_code, output) = (
                event.get("exit_code").number(),
                event.text("aggregated_output").map(str::to_owned),
            );
            turn.emit(ItemUpdate { exit_code, output, ..ended(exit_code == Some(0)) }.into());
        }
        "patch_apply_begin" => turn.put(edit(id, patch::applied(event.get("changes"), ""))),
        "patch_apply_end" => turn.emit(ended(event.flag("success")).into()),
        "plan_update" => turn.say(sink::plan(event.get("plan"), "step"), ""),
        "token_count" => turn.spend(None, usage::tokens(event)),
        "stream_error" => turn.say(Detail::Warning, message),
        "error" => turn.fail(message),
        "task_complete" => turn.end(Outcome::Completed),
        _ => {}
    }
}

/// The status of a call, in either of Codex's spellings.
pub(super) fn call_status(item: Json, has_ended: bool) -> ItemStatus {
    match item.text("status") {
        Some("failed") => ItemStatus::Failed,
        Some("declined") => ItemStatus::Declined,
        Some("in_progress" | "inProgress") => ItemStatus::InProgress,
        _ if has_ended => ItemStatus::Completed,
        _ => ItemStatus::InProgress,
    }
}
