//! Reads `user` lines. Besides prompts, they hold tool results and much text that Claude Code
//! wrote.

use turnseal_core::{Actor, Detail, Item, ItemStatus, ItemUpdate, Outcome};

use super::tools::Tools;
use super::{Transcript, parent_turn, skills};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;
use crate::text::element;

/// Elements that Claude Code puts before what was typed.
const CONTEXT: [&str; 3] = ["system-reminder", "ide_opened_file", "ide_selection"];
const INTERRUPTED: &str = "[Request interrupted by user";
/// The starts of texts that Claude Code writes in the user's role.
const NOT_TYPED: [&str; 9] = [
    "<command-name>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<bash-exit-code>",
    "<tick>",
    "<remote-review>",
    INTERRUPTED,
];
/// The starts of notices about background tasks.
const FROM_TASKS: [&str; 3] =
    ["<task-notification>", "<agent-notification>", "<bash-notification>"];
/// The starts of messages from other agents.
const FROM_AGENTS: [&str; 4] =
    ["<teammate-message", "<agent-message", "<cross-session-message", "<coordinator-relay"];
/// The arguments with which `/goal` sets none.
const NO_GOALS: [&str; 7] = ["", "clear", "stop", "off", "reset", "none", "cancel"];

/// The content of a message, without Claude Code's additions.
pub(super) struct Message {
    pub(super) text: String,
    /// The kinds of its images and documents.
    attachments: Vec<String>,
    /// Whether nothing in the text says that Claude Code wrote it.
    pub(super) reads_as_typed: bool,
}

impl Message {
    /// `content` is a string or a list of blocks.
    pub(super) fn new(content: Json) -> Self {
        let blocks = content.items().filter(|block| block.kind() == "text");
        let texts = content.str().into_iter().chain(blocks.filter_map(|block| block.text("text")));
        let texts: Vec<_> = texts.map(without_context).filter(|text| !text.is_empty()).collect();
        let attachments = (content.items().map(Json::kind))
            .filter(|kind| matches!(*kind, "image" | "document"))
            .map(str::to_owned)
            .collect();
        let text = texts.join("\n");
        if text.starts_with("<command-message>") || sets_goal(&text) {
            return Self { text: slash_command(&text), attachments, reads_as_typed: true };
        }
        let said = !text.is_empty() || !Vec::is_empty(&attachments);
        let reads_as_typed = said
            && ![&NOT_TYPED[..], &FROM_TASKS, &FROM_AGENTS]
                .iter()
                .any(|starts| opens(&text, starts));
        Self { text, attachments, reads_as_typed }
    }
}

fn opens(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// `/goal` is written as a local command, but it sets the model to work.
fn sets_goal(text: &str) -> bool {
    let goal = || element(text, "command-args").unwrap_or("").trim().to_lowercase();
    text.starts_with("<command-name>/goal</command-name>") && !NO_GOALS.contains(&&*goal())
}

/// If `text` reports the end of a background command, ends that command's item.
pub(super) fn task_news(text: &str, sink: &mut Sink) {
    if opens(text, &FROM_TASKS)
        && let Some((id, status)) = element(text, "tool-use-id").zip(element(text, "status"))
    {
        Tools::task_ended(id, status, element(text, "summary").unwrap_or(""), sink);
    }
}

fn without_context(text: &str) -> &str {
    let mut text = text.trim();
    while let Some(rest) = CONTEXT.iter().find_map(|tag| {
        let inside = text.strip_prefix('<')?.strip_prefix(tag)?.strip_prefix('>')?;
        inside.split_once(&format!("</{tag}>"))
    }) {
        text = rest.1.trim_start();
    }
    text
}

fn slash_command(text: &str) -> String {
    let parts = ["command-name", "command-args"].map(|tag| element(text, tag).unwrap_or("").trim());
    parts.join(" ").trim().to_owned()
}

fn is_from_person(holder: Json) -> bool {
    holder.get("origin").text("kind").is_none_or(|kind| kind == "human")
}

/// Whether a message is met for the first time; a file can repeat its own lines.
fn is_new(line: Json, sink: &mut Sink) -> bool {
    line.text("uuid").is_none_or(|uuid| sink.memory.is_new(Key::new("message", uuid)))
}

impl Transcript {
    pub(super) fn user(&mut self, line: Json, sink: &mut Sink) {
        let content = line.get("message").get("content");
        let mut results = content.items().filter(|block| block.kind() == "tool_result").peekable();
        if results.peek().is_some() {
            self.answered &= self.is_inline(line);
            return results.for_each(|block| self.tools.result(line, block, sink));
        }
        if !is_new(line, sink) {
            return;
        }
        if line.flag("isMeta") {
            return skills::unnamed(line, sink)
                .into_iter()
                .for_each(|item| self.put(line, item, sink));
        }
        let message = Message::new(content);
        if line.flag("isCompactSummary") {
            self.compact_summary(line, message.text, sink);
        } else if !message.reads_as_typed {
            self.client_text(line, &message.text, sink);
        } else if line.flag("isSidechain") || !is_from_person(line) {
            self.turn_unless_busy(line, sink);
            self.say(line, Detail::AgentMessage, message.text, sink);
        } else {
            self.prompt(line, message, sink);
        }
    }

    /// Input that arrives in mid-turn has no `user` line, only a `queued_command`.
    pub(super) fn attachment(&mut self, line: Json, sink: &mut Sink) {
        let queued = line.get("attachment");
        if queued.kind() != "queued_command" || queued.flag("isMeta") || !is_new(line, sink) {
            return;
        }
        let message = Message::new(queued.get("prompt"));
        self.queue.delivered(&message.text);
        let is_prompt = queued.text("commandMode").is_none_or(|mode| mode == "prompt");
        if !is_prompt || !message.reads_as_typed {
            self.notice(line, &message.text, sink);
        } else if line.flag("isSidechain") || !is_from_person(queued) {
            self.say(line, Detail::AgentMessage, message.text, sink);
        } else {
            sink.open_turn();
            self.say(line, Detail::UserMessage, message.text, sink);
        }
    }

    fn prompt(&mut self, line: Json, message: Message, sink: &mut Sink) {
        // A prompt that follows an earlier turn than the last one rewinds those between.
        if let Some(parent) = parent_turn(line, sink).filter(|turn| *turn < self.last_prompt_turn) {
            sink.undo_from(parent + 1);
        }
        self.queue.forget_removed();
        sink.start_turn(Some(message.text));
        (self.answered, self.last_prompt_turn) = (false, sink.numbering.turn);
        for kind in message.attachments {
            sink.say(Detail::Notice, format!("attached {kind}"));
        }
    }

    pub(super) fn compact_summary(&mut self, line: Json, text: String, sink: &mut Sink) {
        if let Some((turn, id)) = self.compaction.take() {
            sink.update(turn, ItemUpdate { id, output: Some(text), ..ItemUpdate::default() });
        } else {
            let item = Item { output: Some(text), ..sink.item(Detail::Compaction, "") };
            self.put(line, item, sink);
        }
    }

    /// Text that Claude Code wrote: local commands and their output, notifications, interrupts.
    pub(super) fn client_text(&mut self, line: Json, text: &str, sink: &mut Sink) {
        if text.starts_with(INTERRUPTED) {
            if !self.is_inline(line) {
                sink.end_turn(Outcome::Cancelled, None);
            }
        } else if sets_goal(text) && !line.flag("isSidechain") {
            self.prompt(line, Message::new(line.get("content")), sink);
        } else if let Some(command) = text.strip_prefix("<bash-input>") {
            self.turn_unless_busy(line, sink);
            let command = command.strip_suffix("</bash-input>").unwrap_or(command);
            let detail = Detail::command(Actor::User, line.text("cwd").map(str::to_owned));
            let item = Item { status: ItemStatus::InProgress, ..sink.item(detail, command.trim()) };
            self.shell = Some((sink.numbering.turn, item.id.clone()));
            self.put(line, item, sink);
        } else if let Some((turn, id)) = self.shell.take_if(|_| text.starts_with("<bash-std")) {
            let output = ["bash-stdout", "bash-stderr"].map(|tag| element(text, tag).unwrap_or(""));
            let ended = ItemUpdate::ended(id, ItemStatus::Completed);
            sink.update(turn, ItemUpdate { output: Some(output.concat()), ..ended });
        } else if !text.is_empty() {
            if !text.starts_with("<local-command-") {
                self.turn_unless_busy(line, sink);
            }
            if let Some(item) = skills::failed(text, line.text("cwd"), sink) {
                self.put(line, item, sink);
            }
            self.notice(line, text, sink);
        }
    }

    fn notice(&self, line: Json, text: &str, sink: &mut Sink) {
        let output = ["local-command-stdout", "local-command-stderr"];
        let (detail, text, whole) = if text.starts_with("<command-") {
            (Detail::Notice, slash_command(text), None)
        } else if opens(text, &FROM_AGENTS) {
            (Detail::AgentMessage, text.to_owned(), None)
        } else if opens(text, &FROM_TASKS) {
            task_news(text, sink);
            let gist = element(text, "summary").or(element(text, "status")).unwrap_or("");
            (Detail::Notice, format!("background task: {gist}"), Some(text.to_owned()))
        } else {
            let inside = output.iter().find_map(|tag| element(text, tag));
            (Detail::Notice, inside.unwrap_or(text).trim().to_owned(), None)
        };
        if !text.is_empty() {
            let item = Item { output: whole, ..sink.item(detail, text) };
            self.put(line, item, sink);
        }
    }
}
