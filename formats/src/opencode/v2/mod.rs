//! OpenCode 2, whose messages hold their own content, and whose server reports each step of a
//! message.
//!
//! This module has the code that stored messages and the server's events share.

mod events;
mod messages;

use turnseal_core::{Actor, Detail, Item, ItemStatus, Timestamp};

pub(super) use self::events::{Pending, session_of};
use super::messages::Trait;
use super::parts::{aside, tokens};
use super::{Reader, error_text};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The line that OpenCode puts before a subagent's task.
const TASK_PREAMBLE: &str = "You are a subagent spawned by another session.\n";
/// How the message begins that repeats a command of the user's to the model.
const SHELL_ECHO: &str = "The following shell command was executed by the user";

/// Names a text by its place among those of its kind, as the server does.
fn text_id(message: &str, is_reasoning: bool, ordinal: u64) -> String {
    format!("{message}.{}{ordinal}", if is_reasoning { "r" } else { "t" })
}

impl Reader {
    /// Takes a prompt from the user or from a parent agent.
    fn asked(&mut self, id: &str, message: Json, at: Option<Timestamp>, sink: &mut Sink) {
        if !self.prompted(id, at, self.is_copy(id, at), sink) {
            return;
        }
        let text = message.text("text").unwrap_or("");
        let turn = self.turns.begin(id, (!self.is_subagent).then(|| text.to_owned()), sink);
        if self.is_subagent {
            let task = text.strip_prefix(TASK_PREAMBLE).unwrap_or(text);
            self.put(turn, Item::new("prompt", Detail::AgentMessage, task), sink);
        }
        for (place, file) in message.get("files").items().enumerate() {
            let name = file.text("name").or(file.text("mime")).unwrap_or("a file");
            let item =
                Item::new(format!("{id}.{place}"), Detail::Notice, format!("attached {name}"));
            self.put(turn, item, sink);
        }
    }

    /// Text that OpenCode adds for the model. It starts no work by itself.
    fn told(&mut self, id: &str, text: &str, sink: &mut Sink) {
        let is_new = sink.memory.is_new(Key::new("told", id));
        if is_new && !text.is_empty() && !text.starts_with(SHELL_ECHO) {
            let turn = sink.some_turn();
            self.put(turn, aside(id, text), sink);
        }
    }

    /// Whether a fork has copied this message. Where the session's time is lost, the id says so.
    fn is_copy(&self, id: &str, at: Option<Timestamp>) -> bool {
        match self.created_at {
            Some(session) => at.is_some_and(|own| own < session),
            None => id.matches('_').count() > 1 && id.ends_with(|c: char| c.is_ascii_digit()),
        }
    }

    /// A request to the model. OpenCode can make one unasked, as when a background job has ended.
    fn request(&mut self, id: &str, model: Json, at: Option<Timestamp>, sink: &mut Sink) {
        if self.requested(id, at, self.is_copy(id, at), sink) {
            Trait::Request.give(id, sink);
            if !sink.numbering.open {
                self.turns.begin_unasked(id, sink);
            }
            self.turns.answer(id, None, sink);
        }
        self.route(model.text("id"), model.text("providerID"), sink);
    }

    /// Charges a request once, under `response`. `holder` has its `tokens` and its `cost`.
    fn charge(&mut self, id: &str, response: Option<&str>, holder: Json, sink: &mut Sink) {
        if holder.get("tokens").is_object() && sink.memory.is_new(Key::new("charged", id)) {
            let is_apart = response.is_some() || self.counts_reasoning_apart != Some(false);
            let tokens = tokens(holder.get("tokens"), is_apart);
            self.spend(id, response, tokens, holder.get("cost"), sink);
        }
    }

    /// A command of the user's, whose `id` is its message's. `shell` names it in every version.
    fn shell(&mut self, id: &str, shell: &str, about: Json, output: Json, sink: &mut Sink) {
        let exit_code = about.get("exit").number();
        let status = match (about.text("status"), exit_code) {
            (Some("running"), _) => ItemStatus::InProgress,
            (Some("timeout" | "killed"), _) => ItemStatus::Cancelled,
            (_, None | Some(0)) => ItemStatus::Completed,
            _ => ItemStatus::Failed,
        };
        let cwd = about.text("cwd").map(str::to_owned);
        let detail = Detail::Command { by: Actor::User, cwd, exit_code };
        let output = output.text("output").map(str::to_owned);
        let command = about.text("command").unwrap_or("");
        let mut item = Item { status, output, ..Item::new(shell, detail, command) };
        self.locate(&mut item);
        let key = Key::new("shell turn", shell);
        let turn = sink.memory.recall(key).unwrap_or_else(|| self.turns.interpose(id, sink));
        sink.memory.remember(key, turn);
        self.put(turn, item, sink);
    }

    /// A compaction, whose `summary` is absent until it has ended.
    fn compaction(&mut self, id: &str, about: Json, summary: Option<&str>, sink: &mut Sink) {
        let turn = self.turns.interpose(id, sink);
        let error = Some(about.get("error")).filter(|error| error.exists());
        let (status, output) = match (error, summary) {
            (Some(error), _) if error.kind() == "aborted" => (ItemStatus::Cancelled, None),
            (Some(error), _) => (ItemStatus::Failed, Some(error_text(error))),
            (None, Some(summary)) => (ItemStatus::Completed, Some(summary.to_owned())),
            (None, None) => (ItemStatus::InProgress, None),
        };
        let item = Item::new(id, Detail::Compaction, about.text("reason").unwrap_or("auto"));
        self.put(turn, Item { status, output, ..item }, sink);
        let model = about.get("model");
        self.route(model.text("id"), model.text("providerID"), sink);
        self.charge(id, Some(id), about, sink);
    }

    /// The session goes on in another folder.
    fn moved(&mut self, about: Json) {
        if let Some(folder) = about.get("location").text("directory") {
            self.cwd = Some(folder.to_owned());
        }
    }
}
