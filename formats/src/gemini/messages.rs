//! Reads messages. Gemini CLI writes a message again whenever it gains tokens, calls or results.

use turnseal_core::{Actor, Detail, Item, Outcome, Tokens};

use super::Reader;
use super::history::message_key;
use super::workspace::is_context;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

const REFERENCES: &str = "--- Content from referenced files ---";
const CANCELLED: &str = "Request cancelled.";
/// The starts of messages that Gemini CLI writes in the user's role to make the model continue.
const NUDGES: [&str; 4] = [
    "System: Please continue.",
    "System: Potential loop detected.",
    "[System: You previously ",
    "[System: You successfully ",
];
// Gemini CLI writes these two in the model's name.
const INTERRUPTED: &str = "[The previous response was interrupted before it completed.]";
const THANKS_FOR_SUMMARY: &str = "Got it. Thanks for the additional context!";

/// Content is a string, a part, or a list of either.
pub(super) fn parts(content: Json<'_>) -> impl Iterator<Item = Json<'_>> + Clone {
    let single = (content.is_object() || content.str().is_some()).then_some(content);
    single.into_iter().chain(content.items())
}

fn texts(content: Json<'_>) -> impl Iterator<Item = &str> {
    let spoken = parts(content).filter(|part| !part.flag("thought"));
    spoken.filter_map(|part| part.str().or(part.text("text")))
}

/// What the user typed, without the context and the files that Gemini CLI adds.
fn typed(message: Json) -> String {
    let own = |key| -> String {
        let texts = texts(message.get(key)).filter(|text| !is_context(text));
        texts.take_while(|text| text.trim() != REFERENCES).collect()
    };
    Some(own("displayContent")).filter(|text| !text.is_empty()).unwrap_or_else(|| own("content"))
}

fn is_summary(text: &str) -> bool {
    let text = text.trim();
    text.starts_with('<')
        && text.contains("<state_snapshot>")
        && text.ends_with("</state_snapshot>")
}

/// Whether this is a summary of the conversation that has not been met before.
pub(super) fn compacts(message: Json, sink: &mut Sink) -> bool {
    message.text("id").is_none_or(|id| sink.memory.recall(message_key(id)).is_none())
        && is_summary(&typed(message))
}

/// The command line and the output of a `!` command, from how Gemini CLI tells the model of it.
fn own_command(text: &str) -> Option<(String, String)> {
    let rest = text.strip_prefix("I ran the following shell command:\n```sh\n")?;
    let (command, output) =
        rest.split_once("\n```\n\nThis produced the following result:\n```\n")?;
    let plain = |text: &str| text.replace("\\`", "`").replace("\\\\", "\\");
    Some((plain(command), plain(output.strip_suffix("\n```")?)))
}

impl Reader {
    pub(super) fn message(&mut self, message: Json, sink: &mut Sink) {
        sink.date(message.get("timestamp").time());
        let key = message.text("id").map(message_key);
        let known = key.and_then(|key| sink.memory.recall(key));
        match message.kind() {
            "gemini" => self.response(message, known, sink),
            "user" | "info" | "warning" | "error" if known.is_some() => {}
            "user" => self.user(message, sink),
            kind @ ("info" | "warning" | "error") => self.client_text(kind, message, sink),
            kind => sink.unknown = Some(kind.to_owned()),
        }
        if let Some(key) = key {
            sink.memory.remember(key, sink.numbering.turn);
        }
    }

    fn user(&mut self, message: Json, sink: &mut Sink) {
        let content = message.get("content");
        if parts(content).any(|part| part.get("functionResponse").exists()) {
            return parts(content).for_each(|part| self.answer(part.get("functionResponse"), sink));
        }
        texts(content).for_each(|text| self.workspace.described(text, sink));
        let text = typed(message);
        let media = parts(content).flat_map(|part| [part.get("inlineData"), part.get("fileData")]);
        let media: Vec<_> = media.filter_map(|data| data.text("mimeType")).collect();
        if text.is_empty() && media.is_empty() || self.is_copy(&text, sink) {
            return;
        }
        if is_summary(&text) {
            self.history.is_compacting = true;
            let item = Item { output: Some(text), ..sink.item(Detail::Compaction, "") };
            return sink.put(item);
        }
        (self.is_answered, self.was_stopped) = (false, false);
        if NUDGES.iter().any(|start| text.trim_start().starts_with(start)) {
            return sink.say(Detail::Notice, text);
        }
        if let Some((command, output)) = own_command(&text) {
            sink.start_turn(None);
            let detail = Detail::command(Actor::User, self.workspace.cwd().map(str::to_owned));
            let item = Item { output: Some(output), ..sink.item(detail, command) };
            sink.put(item);
            return sink.end_turn(Outcome::Completed, None);
        }
        if self.is_subagent {
            sink.open_turn();
            return sink.say(Detail::AgentMessage, text);
        }
        sink.start_turn(Some(text));
        self.history.prompted(message.text("id"), sink);
        for kind in media {
            sink.say(Detail::Notice, format!("attached {kind}"));
        }
    }

    /// Whether a compaction repeats this text from an earlier message.
    fn is_copy(&self, text: &str, sink: &mut Sink) -> bool {
        !sink.memory.is_new(Key::new("said", text.trim())) && self.history.is_compacting
    }

    fn client_text(&mut self, kind: &str, message: Json, sink: &mut Sink) {
        let text: String = texts(message.get("content")).collect();
        match kind {
            _ if text.trim().is_empty() => {}
            "error" if sink.numbering.open && !self.is_answered => sink.fail_turn(&text),
            "error" | "warning" => sink.say(Detail::Warning, text),
            _ if text == CANCELLED => sink.end_turn(Outcome::Cancelled, None),
            _ => sink.say(Detail::Notice, text),
        }
    }

    fn response(&mut self, message: Json, known: Option<TurnNumber>, sink: &mut Sink) {
        let text: String = texts(message.get("content")).collect();
        let is_from_model = message.text("model").is_some() || message.get("tokens").exists();
        self.history.is_compacting &= !is_from_model;
        let is_copy = self.is_copy(&text, sink);
        match text.as_str() {
            _ if is_from_model => {}
            INTERRUPTED | THANKS_FOR_SUMMARY if known.is_some() => return,
            INTERRUPTED if self.history.is_compacting => return,
            INTERRUPTED if self.was_stopped => return sink.end_turn(Outcome::Cancelled, None),
            INTERRUPTED => return sink.end_turn(Outcome::Interrupted, None),
            THANKS_FOR_SUMMARY => return self.history.is_compacting = true,
            _ if is_copy => return,
            _ => {}
        }
        let turn = known.filter(|turn| *turn > 0).unwrap_or_else(|| {
            sink.open_turn();
            sink.numbering.turn
        });
        let id = match message.text("id") {
            Some(id) => id.to_owned(),
            None => sink.item(Detail::AssistantMessage, "").id,
        };
        let thoughts = message.get("thoughts").items().map(|thought| {
            let halves = ["subject", "description"].map(|key| thought.text(key));
            halves.into_iter().flatten().collect::<Vec<_>>().join(": ")
        });
        let thoughts = thoughts.collect::<Vec<_>>().join("\n");
        for (item_id, detail, text) in [
            (format!("{id}.thoughts"), Detail::Reasoning, thoughts),
            (id.clone(), Detail::AssistantMessage, text),
        ] {
            let key = Key::new("text", &item_id).and(text.trim());
            if !text.trim().is_empty() && sink.memory.is_new(key) {
                self.is_answered = detail == Detail::AssistantMessage;
                sink.put_in(turn, Item::new(item_id, detail, text));
            }
        }
        if is_from_model {
            self.report_usage(&id, message, sink);
        }
        self.calls(message.get("toolCalls"), turn, sink);
    }

    fn report_usage(&self, id: &str, message: Json, sink: &mut Sink) {
        let count = |key| message.get("tokens").count(key);
        let tokens = Tokens {
            input: count("input").saturating_sub(count("cached")).saturating_add(count("tool")),
            output: count("output").saturating_add(count("thoughts")),
            cache_read: count("cached"),
            cache_write: 0,
        };
        let figures = [tokens.input, tokens.output, tokens.cache_read].map(u64::to_le_bytes);
        if sink.memory.is_new(Key::new("usage", id).and(figures.as_flattened())) {
            let response = format!("{}/{id}", self.session_id.as_deref().unwrap_or(""));
            sink.usage(Some(response), message.text("model"), tokens);
        }
    }
}
