//! `opencode run --format json`, and the server-sent events of `opencode serve`.

use std::collections::HashSet;

use turnseal_core::{Detail, Event, Item, ItemStatus, Outcome};

use super::{Said, TurnState};
use crate::json::Json;
use crate::opencode::{approval, decision, error_text, tokens, tool};

pub(super) struct OpenCode {
    /// The session to follow on a server; `run` writes only one.
    served: Option<String>,
    has_named_thread: bool,
    /// Their parts echo the prompt.
    user_messages: HashSet<String>,
    /// The text part that is streaming, and whether it is reasoning.
    streaming: Option<(String, bool)>,
    counted: HashSet<String>,
    /// Whether the server has begun work since it was last idle, which it can report twice.
    is_busy: bool,
    is_aborted: bool,
    /// Whether the model's last step asked for no tool, which is all that `run` shows of an end.
    pub(super) has_stopped: bool,
}

impl OpenCode {
    pub(super) fn new(served: Option<String>) -> Self {
        let (user_messages, counted) = (HashSet::new(), HashSet::new());
        Self {
            served,
            has_named_thread: false,
            user_messages,
            streaming: None,
            counted,
            is_busy: false,
            is_aborted: false,
            has_stopped: false,
        }
    }

    pub(super) fn is_served(&self) -> bool {
        self.served.is_some()
    }

    pub(super) fn line(&mut self, line: Json, turn: &mut TurnState) {
        if self.is_served() {
            return self.event(
                Some(line.get("payload")).filter(|inner| inner.exists()).unwrap_or(line),
                turn,
            );
        }
        if let Some(id) =
            line.text("sessionID").filter(|_| !std::mem::replace(&mut self.has_named_thread, true))
        {
            turn.said.push(Said::Thread(id.to_owned()));
        }
        match line.kind() {
            "error" => turn.fail(&error_text(line.get("error"))),
            _ => self.part(line.get("part"), turn),
        }
    }

    fn event(&mut self, event: Json, turn: &mut TurnState) {
        let about = event.get("properties");
        let (info, part) = (about.get("info"), about.get("part"));
        let named = [about, info, part].into_iter().find_map(|holder| holder.text("sessionID"));
        if named.is_some_and(|named| Some(named) != self.served.as_deref()) {
            return;
        }
        match event.kind() {
            "session.status" if about.get("status").kind() == "busy" => {
                (self.is_busy, turn.is_between_turns) = (true, false)
            }
            "message.updated" if info.text("role") == Some("user") => {
                self.user_messages.extend(info.text("id").map(str::to_owned))
            }
            "message.updated" => {
                turn.model = info.text("modelID").map(str::to_owned).or(turn.model.take())
            }
            "message.part.updated" if !turn.is_between_turns => {
                self.is_busy |= part.kind() == "step-start";
                self.part(part, turn);
            }
            "message.part.delta" => {
                let text = about.text("delta").unwrap_or("").to_owned();
                match self
                    .streaming
                    .as_ref()
                    .filter(|(id, _)| Some(id.as_str()) == about.text("partID"))
                {
                    Some((_, true)) => turn.emit(Event::ReasoningDelta { turn: None, text }),
                    Some((_, false)) => turn.emit(Event::text(text)),
                    None => {}
                }
            }
            "permission.asked" => turn.put(approval(about)),
            "permission.replied" => turn.emit(decision(about).into()),
            "session.error" if about.get("error").text("name") == Some("MessageAbortedError") => {
                self.is_aborted = true
            }
            "session.error" => turn.may_fail(&error_text(about.get("error"))),
            "session.idle" if std::mem::take(&mut self.is_busy) || turn.end.failure.is_some() => {
                self.counted.clear();
                match (std::mem::take(&mut self.is_aborted), turn.end.failure.take()) {
                    (true, _) => turn.end(Outcome::Cancelled),
                    (false, Some(failure)) => turn.fail(&failure.message),
                    (false, None) => turn.end(Outcome::Completed),
                }
            }
            _ => {}
        }
    }

    /// A part comes whole each time that it changes.
    fn part(&mut self, part: Json, turn: &mut TurnState) {
        let id = part.text("id").unwrap_or("part");
        let is_echo =
            part.text("messageID").is_some_and(|message| self.user_messages.contains(message));
        match part.kind() {
            "compaction" => turn.put(Item::new(id, Detail::Compaction, "")),
            _ if is_echo => {}
            kind @ ("text" | "reasoning") => {
                let has_ended = !self.is_served() || part.get("time").get("end").exists();
                let detail =
                    if kind == "text" { Detail::AssistantMessage } else { Detail::Reasoning };
                let status = if has_ended { ItemStatus::Completed } else { ItemStatus::InProgress };
                self.streaming = (!has_ended).then(|| (id.to_owned(), kind == "reasoning"));
                turn.put(Item { status, ..Item::new(id, detail, part.text("text").unwrap_or("")) });
            }
            "tool" => turn.put(tool(part)),
            "step-start" => self.has_stopped = false,
            "step-finish" if self.counted.insert(id.to_owned()) => {
                self.has_stopped = !self.is_served() && part.text("reason") != Some("tool-calls");
                turn.spend(Some(id.to_owned()), tokens(part.get("tokens"), false));
            }
            "step-finish" | "patch" | "snapshot" | "file" | "agent" | "retry" | "subtask" => {}
            _ => turn.unknown(id, part),
        }
    }
}
