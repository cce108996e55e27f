//! Reads the messages of the current layout.

use turnseal_core::Detail;

use super::Reader;
use crate::counts;
use crate::json::Json;
use crate::sink::Sink;

/// The starts of messages that Cline writes in the person's role.
const INJECTED: [&str; 3] =
    ["[TASK RESUMPTION]", "<mode_notice>", "The user approved switching to act mode."];

/// The attributes and the content of the first element with this tag, up to its last end.
fn wrapped<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    let (attributes, rest) = text.split_once(&format!("<{tag}"))?.1.split_once('>')?;
    Some((attributes, rest.rsplit_once(&format!("</{tag}>"))?.0))
}

fn typed(text: &str) -> String {
    let text = wrapped(text, "user_input").map_or(text, |(_, inside)| inside);
    let text = text
        .trim_start()
        .strip_prefix("<mode_notice>")
        .and_then(|rest| rest.split_once("</mode_notice>"))
        .map_or(text, |(_, rest)| rest.trim_start());
    match wrapped(text, "user_command").filter(|_| text.starts_with("<user_command")) {
        Some((attributes, rest)) => {
            format!("/{} {rest}", attributes.split('"').nth(1).unwrap_or("")).trim_end().to_owned()
        }
        None => text.to_owned(),
    }
}

impl Reader {
    pub(super) fn message(&mut self, message: Json, sink: &mut Sink) {
        sink.date(message.get("ts").time());
        let (about, content) = (message.get("metadata"), message.get("content"));
        sink.model(message.get("modelInfo").text("id"));
        match (about.text("displayRole"), about.text("kind"), message.text("role").unwrap_or("")) {
            (Some("error"), ..) => sink.fail_turn(&content.joined_text()),
            (_, Some(kind), _) if kind.contains("compaction") => {
                sink.quote(Detail::Compaction, kind, Some(&content.joined_text()))
            }
            (Some("system" | "status"), ..) | (_, Some(_), "user") => {
                sink.say(Detail::Notice, content.joined_text())
            }
            (.., "user" | "tool") => self.user(content, sink),
            (.., "assistant") => self.assistant(message, content, sink),
            (.., role) => sink.unknown = Some(format!("message/{role}")),
        }
    }

    fn user(&mut self, content: Json, sink: &mut Sink) {
        let results = content.items().filter(|block| block.kind() == "tool_result");
        results.clone().for_each(|result| self.result(result, sink));
        let (text, has_results) = (typed(&content.joined_text()), results.count() > 0);
        let attached =
            content.items().filter(|block| matches!(block.kind(), "image" | "file" | "media"));
        match text {
            _ if text.trim().is_empty() && (has_results || attached.clone().count() == 0) => return,
            _ if INJECTED.iter().any(|start| text.starts_with(start)) => {
                return sink.say(Detail::Notice, text);
            }
            _ if has_results => sink.say(Detail::UserMessage, text),
            _ => sink.prompt(text, self.is_subagent),
        }
        attached.for_each(|block| {
            sink.say(
                Detail::Notice,
                format!("attached {}", block.text("path").unwrap_or(block.kind())),
            )
        });
    }

    fn assistant(&mut self, message: Json, content: Json, sink: &mut Sink) {
        sink.open_turn();
        sink.speak(Detail::AssistantMessage, content.str());
        for block in content.items() {
            match block.kind() {
                "text" => sink.speak(Detail::AssistantMessage, block.text("text")),
                "thinking" => sink.speak(Detail::Reasoning, block.text("thinking")),
                "tool_use" => self.call(block, sink),
                "redacted_thinking" | "image" | "media" => {}
                kind => sink.unknown = Some(format!("assistant/{kind}")),
            }
        }
        let metrics = message.get("metrics");
        if metrics.is_object() {
            let counts = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]
                .map(|key| metrics.count(key));
            let response =
                message.text("id").map(|id| format!("cline/{id}/{}", message.count("ts")));
            sink.usage(
                response,
                message.get("modelInfo").text("id"),
                counts::cache_included(counts),
            );
            sink.bill(None, metrics.get("cost").dollars());
        }
    }
}
