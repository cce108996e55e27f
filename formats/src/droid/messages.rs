//! Reads messages: prompts, replies, calls and results.

use turnseal_core::{Detail, Item, ItemStatus};

use super::{Reader, model_name};
use crate::json::{Json, embedded};
use crate::memory::Key;
use crate::sink::Sink;
use crate::text::{number_after, start_of};
use crate::{calls, toolbox};

const EXITED: &str = "[Process exited with code ";
const REFUSALS: [&str; 2] = ["Tool execution cancelled by user", "Tool execution denied"];
const INTERRUPTIONS: [&str; 4] = [
    "Tool cancelled:",
    "Tool execution was interrupted",
    "Request interrupted by user",
    "Request cancelled by user",
];
const ERROR_BYTES_MAX: usize = 2000;

impl Reader {
    pub(super) fn message(&mut self, line: Json, sink: &mut Sink) {
        let message = line.get("message");
        match message.text("role").unwrap_or("") {
            "user" => self.user(line, message, sink),
            "assistant" => self.assistant(message, sink),
            role => sink.unknown = Some(format!("message/{role}")),
        }
    }

    fn user(&mut self, line: Json, message: Json, sink: &mut Sink) {
        let content = message.get("content");
        let results = content.items().filter(|block| block.kind() == "tool_result");
        results.clone().for_each(|result| self.result(result, sink));
        // What follows the first text is the files that it mentions.
        let texts =
            content.str().into_iter().chain(content.items().filter_map(|block| block.text("text")));
        let text = texts.map(typed).find(|text| !text.is_empty());
        let images = content.items().filter(|block| matches!(block.kind(), "image" | "document"));
        match (message.text("visibility"), text) {
            _ if message.get("hookEventName").exists() || message.flag("hiddenFromUserViews") => {}
            (Some("llm_only"), _) => {}
            (Some("user_only"), Some(text)) => {
                self.error = Some(start_of(text, ERROR_BYTES_MAX).to_owned());
                sink.say(Detail::Warning, text);
            }
            (_, Some(text)) if INTERRUPTIONS.contains(&text.trim()) => {
                sink.say(Detail::Notice, text)
            }
            (_, Some(text)) if results.count() > 0 => sink.say(Detail::UserMessage, text),
            (_, Some(text)) if own_command(text, sink) => {}
            (_, None) if images.clone().count() == 0 => {}
            (_, text) => {
                self.error = None;
                sink.prompt(text.unwrap_or("").to_owned(), self.is_subagent);
                images.for_each(|block| {
                    sink.say(Detail::Notice, format!("attached {}", block.kind()))
                });
                let digest = line.text("id").map(|id| Key::new("droid", id).0);
                sink.links.digests.extend(digest);
                sink.links.copies.extend(digest.filter(|_| self.is_fork));
            }
        }
    }

    fn assistant(&mut self, message: Json, sink: &mut Sink) {
        sink.open_turn();
        sink.model(message.text("modelId").map(model_name));
        sink.speak(Detail::AssistantMessage, message.get("content").str());
        for block in message.get("content").items() {
            match block.kind() {
                "text" => sink.speak(Detail::AssistantMessage, block.text("text")),
                "thinking" => sink.speak(Detail::Reasoning, block.text("thinking")),
                "tool_use" => {
                    let item = toolbox::call(
                        "",
                        block.text("name").unwrap_or(""),
                        block.get("input"),
                        self.cwd.as_deref(),
                    );
                    let script =
                        block.get("script_execution").text("outer_tool_use_id").map(str::to_owned);
                    self.calls.begin(block.text("id"), Item { parent: script, ..item }, sink);
                }
                "redacted_thinking" | "image" | "document" => {}
                kind => sink.unknown = Some(format!("assistant/{kind}")),
            }
        }
    }

    fn result(&mut self, result: Json, sink: &mut Sink) {
        let output = result.get("content").joined_text();
        let Some(call) = self.calls.answered(result.text("tool_use_id"), &output, sink) else {
            return;
        };
        let (opening, last) =
            (output.trim_start_matches("Error: "), output.lines().next_back().unwrap_or(""));
        let has_failed =
            result.flag("is_error") || call.edited_file.is_some() && output.starts_with("Error: ");
        let code = number_after(last, EXITED).filter(|_| call.is_command);
        let update = match code {
            Some(_) => calls::exited(
                code,
                ItemStatus::Unknown,
                output.trim_end().strip_suffix(last).unwrap_or(&output).trim_end(),
            ),
            _ if REFUSALS.iter().any(|words| opening.starts_with(words)) => {
                calls::declined(None, &output)
            }
            _ if INTERRUPTIONS.iter().any(|words| opening.starts_with(words)) => {
                calls::ended(ItemStatus::Cancelled, &output)
            }
            _ if call.is_command && !has_failed => calls::ended(ItemStatus::Unknown, &output),
            _ => calls::finished(has_failed, &output),
        };
        call.update(update, sink);
    }
}

/// What follows the client's own notes at the start of a text.
fn typed(mut text: &str) -> &str {
    while let Some((name, rest)) =
        text.trim_start().strip_prefix("<system-").and_then(|rest| rest.split_once('>'))
    {
        text =
            rest.split_once(&format!("</system-{name}>")).map_or("", |(_, rest)| rest.trim_start());
    }
    if text.trim().is_empty() { "" } else { text }
}

/// Adds the person's own shell command, if `text` is the JSON that tells of one.
fn own_command(text: &str, sink: &mut Sink) -> bool {
    let ran = embedded(text, |ran| {
        let output = ["stdout", "stderr"].map(|key| ran.text(key).unwrap_or("")).concat();
        let command = ran.text("command").filter(|_| ran.kind() == "bash_result")?;
        Some((
            command.to_owned(),
            calls::exited(ran.get("exitCode").number(), ItemStatus::Unknown, output),
        ))
    });
    ran.inspect(|(command, ending)| sink.own_command(command, ending)).is_some()
}
