//! Reads the server's events, which row tracks also consist of, and the lines of `opencode run`.

use turnseal_core::{Decision, Detail, Item, ItemUpdate};

use super::{EVENTS, Pulse, Reader, calls, parts};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The first words of types that repeat what messages and parts say, or that are about the server.
const BOOKKEEPING: [&str; 38] = [
    "agent",
    "artifact",
    "catalog",
    "command",
    "config",
    "credential",
    "file",
    "filesystem",
    "form",
    "global",
    "ide",
    "installation",
    "integration",
    "location",
    "lsp",
    "mcp",
    "model",
    "models-dev",
    "persistent-pty",
    "plugin",
    "project",
    "provider",
    "pty",
    "question",
    "reference",
    "server",
    "session",
    "shell",
    "skill",
    "storage",
    "sync",
    "todo",
    "tool",
    "tui",
    "vcs",
    "websearch",
    "workspace",
    "worktree",
];

impl Reader {
    pub(super) fn event(&mut self, line: Json, sink: &mut Sink) {
        let event = Some(line.get("payload")).filter(|inner| inner.is_object()).unwrap_or(line);
        let is_v2 = event.get("data").is_object() && !event.get("properties").is_object();
        let about = event.get(if is_v2 { "data" } else { "properties" });
        let (part, status) = (about.get("part"), about.get("status"));
        sink.date(about.get("time").time().or(event.get("created").time()));
        match event.kind() {
            kind if is_v2 && kind.starts_with("session.") => {
                self.session_event(kind.trim_start_matches("session."), event, sink)
            }
            "session.created" | "session.updated" => self.session(about.get("info"), sink),
            "message.v2.updated" => self.whole_message(about.get("info"), sink),
            "message.updated" => self.message(about.get("info"), sink),
            "message.part.updated" => self.part(part.text("messageID").unwrap_or(""), part, sink),
            "message.part.delta" => self.delta(about, sink),
            "message.removed" | "message.v2.removed" => {
                self.turns.remove(about.text("messageID"), true, sink)
            }
            "message.part.removed" => self.turns.remove(about.text("messageID"), false, sink),
            "session.deleted" => self.deleted(sink),
            "session.error" => {
                self.turns.stop(sink.some_turn(), about.get("error"), sink.at());
                // A prompt can fail before any work has begun.
                self.pulse = self.held_error().map(|_| Pulse::Busy);
            }
            "session.idle" => self.rest(sink),
            "session.status" if status.kind() == "busy" => self.pulse = Some(Pulse::Busy),
            "session.status" if status.kind() == "retry" => {
                self.retry(status.text("message").unwrap_or("no detail"), sink)
            }
            "permission.asked" | "permission.v2.asked" | "permission.updated" => {
                self.ask(about, sink)
            }
            "permission.replied" | "permission.v2.replied" => {
                let update = decision(about);
                if let Some(turn) = sink.memory.recall(Key::new("request", &update.id)) {
                    self.streaming = None;
                    sink.update(turn, update);
                }
            }
            kind if kind.split('.').next().is_some_and(|word| BOOKKEEPING.contains(&word)) => {}
            kind => sink.unknown = Some(kind.to_owned()),
        }
        if self.code == EVENTS {
            self.name(about.text("sessionID"), sink);
            // The item that an unknown line becomes ends the text before it.
            self.streaming.take_if(|_| sink.unknown.is_some());
        }
    }

    pub(super) fn deleted(&mut self, sink: &mut Sink) {
        if sink.numbering.turn > 0 {
            let item = Item::new("deleted", Detail::Notice, "deleted in OpenCode");
            self.put(sink.numbering.turn, item, sink);
        }
    }

    pub(super) fn retry(&mut self, error: &str, sink: &mut Sink) {
        let item = sink.item(Detail::Warning, parts::retrying(error));
        self.put(sink.numbering.turn, item, sink);
    }

    fn ask(&mut self, about: Json, sink: &mut Sink) {
        let (mut item, message) = (approval(about), call_of(about).text("messageID").unwrap_or(""));
        let turn = self.turns.of(message, sink);
        if sink.memory.remember(Key::new("request", &item.id), turn).is_none() {
            item.parent = item.parent.map(|call| calls::known_call(message, &call, sink));
            self.put(turn, item, sink);
        }
    }

    pub(super) fn run_line(&mut self, line: Json, sink: &mut Sink) {
        sink.date(line.get("timestamp").time());
        self.name(line.text("sessionID"), sink);
        let part = line.get("part");
        self.is_v2_run = match part.kind() {
            "text" => self.is_v2_run.or(is_of_v2(part)),
            _ => is_of_v2(part).or(self.is_v2_run),
        };
        match line.kind() {
            "error" => {
                sink.open_turn();
                self.turns.stop(sink.numbering.turn, line.get("error"), sink.at());
                self.rest(sink);
            }
            _ if part.is_object() => self.part(part.text("messageID").unwrap_or(""), part, sink),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }
}

/// Whether version 2 wrote this part of a `run`, if the part shows that. Its calls have a `partID`,
/// and its token counts have no `total`. The earliest versions lack that too, but their texts have
/// no duration.
fn is_of_v2(part: Json) -> Option<bool> {
    let [start, end] = ["start", "end"].map(|key| part.get("time").get(key).time());
    match part.kind() {
        "tool" => Some(part.get("partID").exists()),
        "step-finish" if part.get("tokens").get("total").exists() => Some(false),
        "text"
            if start
                .zip(end)
                .is_some_and(|(start, end)| end.millis() > start.millis().saturating_add(1)) =>
        {
            Some(true)
        }
        _ => None,
    }
}

/// The object that names the call which a request is about. Its place has changed twice.
fn call_of(about: Json) -> Json {
    [about.get("tool"), about.get("source")].into_iter().find(|it| it.is_object()).unwrap_or(about)
}

/// The item for a request for permission.
fn approval(about: Json) -> Item {
    let action = ["permission", "action", "type"].iter().find_map(|key| about.text(key));
    let subjects = ["patterns", "resources", "pattern"].map(|key| about.get(key));
    let subjects = subjects.iter().flat_map(|list| list.items().chain([*list]));
    let words: Vec<_> = action.into_iter().chain(subjects.filter_map(Json::str)).collect();
    Item {
        input: about.to_input(),
        parent: call_of(about).text("callID").or(about.get("source").text("id")).map(str::to_owned),
        ..Item::approval(about.text("id").unwrap_or("permission"), words.join(" "), None)
    }
}

/// The update for the reply to such a request.
fn decision(about: Json) -> ItemUpdate {
    let decision = match about.text("reply").or(about.text("response")) {
        Some("reject") => Decision::Denied,
        _ => Decision::Approved,
    };
    let id = about.text("requestID").or(about.text("permissionID")).unwrap_or("");
    ItemUpdate { id: id.to_owned(), decision: Some(decision), ..ItemUpdate::default() }
}
