//! Shell commands in the text of a skill, which Claude Code runs as it loads the skill.
//!
//! The model does not call them. A transcript has only their output, and names a command only if it
//! fails. The `PreSkillShellCommand` hook names them all.

use turnseal_core::{Actor, Detail, Item, ItemStatus};

use crate::json::Json;
use crate::sink::Sink;

const FAILURES: [(&str, ItemStatus); 4] = [
    ("Shell command failed", ItemStatus::Failed),
    ("Shell substitution failed", ItemStatus::Failed),
    ("Shell command interrupted", ItemStatus::Cancelled),
    ("Shell command permission check failed", ItemStatus::Declined),
];
/// What Claude Code puts before an error.
const WRAPPERS: [&str; 3] = ["<local-command-stderr>", "<tool_use_error>", "Error: "];
/// The marks around a command, in a block and within a line.
const FENCES: [(&str, &str); 2] = [("```!", "```\""), ("!`", "`\"")];

/// The item for a command that the hook announces. Nothing reports how it ended.
pub(super) fn announced(payload: Json, sink: &mut Sink) -> Option<Item> {
    let command = payload.get("tool_input").text("command")?;
    let detail = Detail::command(Actor::Agent, payload.text("cwd").map(str::to_owned));
    // With a tool's name the item counts as a call, so it gets one only where that is needed to
    // tell the shell.
    let tool = payload.text("tool_name").filter(|name| *name != "Bash").map(str::to_owned);
    Some(Item { status: ItemStatus::Unknown, tool, ..sink.item(detail, command) })
}

/// The command that an error names, if the error is that of loading a skill.
pub(super) fn failed(error: &str, cwd: Option<&str>, sink: &mut Sink) -> Option<Item> {
    let error = WRAPPERS.iter().fold(error, |text, start| text.strip_prefix(start).unwrap_or(text));
    let (pattern, status) = FAILURES.iter().find_map(|(words, status)| {
        Some((error.strip_prefix(words)?.strip_prefix(" for pattern \"")?.trim_start(), *status))
    })?;
    let (command, _) =
        FENCES.iter().find_map(|(open, close)| pattern.strip_prefix(open)?.split_once(close))?;
    let detail = Detail::command(Actor::Agent, cwd.map(str::to_owned));
    Some(Item { status, ..sink.item(detail, command.trim()) })
}

/// An item which says that unnamed commands ran, if the line holds their output.
pub(super) fn unnamed(line: Json, sink: &mut Sink) -> Option<Item> {
    let has_output =
        line.get("commandAuthors").items().any(|span| span.text("author") == Some("other"));
    let text = "the skill's text holds output of inline shell commands, which only hooks record";
    // As a call of an unknown tool, it counts against an audit's coverage. The model did not make it.
    let (tool, parent) = (Some("skill's shell".to_owned()), line.text("uuid").unwrap_or("skill"));
    let parent = Some(parent.to_owned());
    has_output.then(|| Item { tool, parent, ..sink.item(Detail::ToolCall, text) })
}
