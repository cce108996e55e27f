//! Reads `message` entries, by their role.

use turnseal_core::{Actor, Detail, Item, ItemStatus, Outcome};

use super::Reader;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::start_of;
use crate::toolbox;

const FAILURE_BYTES_MAX: usize = 2000;

impl Reader {
    pub(super) fn message(&mut self, message: Json, sink: &mut Sink) {
        match message.text("role").unwrap_or("") {
            "user" => self.user(message, sink),
            "assistant" if message.text("provider") == Some("openclaw") => {
                self.remark(Detail::Notice, &message.get("content").joined_text(), None, sink)
            }
            "assistant" => self.assistant(message, sink),
            "toolResult" => {
                self.result(message, sink);
                self.result_at = sink.at();
            }
            "bashExecution" => self.own_command(message, sink),
            "custom" if message.text("customType") == Some("openclaw.nested-tool.v1") => {
                self.inner_call(message.get("details"), sink)
            }
            "custom" | "hookMessage" => self.injected(message, sink),
            "compactionSummary" => self.summary(Detail::Compaction, "", message, sink),
            "branchSummary" => self.branch_summary(message, sink),
            "system" => {}
            role => sink.unknown = Some(format!("message/{role}")),
        }
    }

    fn user(&mut self, message: Json, sink: &mut Sink) {
        let content = message.get("content");
        let sender = message.get("provenance").text("kind");
        if self.is_subagent || matches!(sender, Some("inter_session" | "internal_system")) {
            self.start_turn(None, sink);
            return sink.say(Detail::AgentMessage, content.joined_text());
        }
        // A prompt typed while a tool ran joins the turn. One typed later, as after a crash, starts
        // the next.
        let times = message.get("timestamp").time().zip(self.result_at);
        if sink.numbering.open && times.is_some_and(|(typed_at, result_at)| typed_at <= result_at) {
            sink.say(Detail::UserMessage, content.joined_text());
        } else {
            self.start_turn(Some(content.joined_text()), sink);
            self.result_at = None;
        }
        for _ in content.items().filter(|block| block.kind() == "image") {
            sink.say(Detail::Notice, "attached image");
        }
    }

    fn assistant(&mut self, message: Json, sink: &mut Sink) {
        if !sink.numbering.open {
            self.start_turn(None, sink);
        }
        (self.failure, self.result_at) = (None, None);
        let (content, stop) = (message.get("content"), message.text("stopReason").unwrap_or(""));
        let say = |detail, text: Option<&str>, sink: &mut Sink| {
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                sink.say(detail, text);
            }
        };
        say(Detail::AssistantMessage, content.str(), sink);
        for block in content.items() {
            match block.kind() {
                "text" => say(Detail::AssistantMessage, block.text("text"), sink),
                "thinking" if block.flag("redacted") => {}
                "thinking" => say(Detail::Reasoning, block.text("thinking"), sink),
                "toolCall" => {
                    let will_run = !matches!(stop, "error" | "aborted");
                    self.call(block, will_run, sink);
                }
                kind => sink.unknown = Some(format!("assistant/{kind}")),
            }
        }
        let has_calls = content.items().any(|block| block.kind() == "toolCall");
        match stop {
            "aborted" => sink.end_turn(Outcome::Cancelled, None),
            "error" => {
                let text = message.text("errorMessage").unwrap_or("the request failed");
                sink.say(Detail::Error, text);
                self.failure = Some((start_of(text, FAILURE_BYTES_MAX).to_owned(), sink.at()));
            }
            "stop" | "length" if !has_calls => sink.end_turn(Outcome::Completed, None),
            _ => {}
        }
    }

    /// A `!` command, which pi writes between turns.
    fn own_command(&mut self, message: Json, sink: &mut Sink) {
        let (status, exit_code) = match message.get("exitCode").number() {
            _ if message.flag("cancelled") => (ItemStatus::Cancelled, None),
            Some(code) => toolbox::exited(code),
            None => (ItemStatus::Unknown, None),
        };
        self.start_turn(None, sink);
        let detail = Detail::Command { by: Actor::User, cwd: self.cwd.clone(), exit_code };
        let output = message.text("output").map(str::to_owned);
        let item = sink.item(detail, message.text("command").unwrap_or(""));
        sink.put(Item { status, output, ..item });
        sink.end_turn(Outcome::Completed, None);
    }
}
