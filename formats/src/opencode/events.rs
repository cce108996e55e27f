//! The server's events, which journals also consist of, and the lines of `opencode run`.

use turnseal_core::{Decision, Detail, Item, ItemUpdate};

use super::{EVENTS, Reader, parts};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The first words of types that repeat what messages and parts say, or that are about the server.
const BOOKKEEPING: [&str; 25] = [
    "catalog",
    "command",
    "file",
    "global",
    "ide",
    "installation",
    "integration",
    "lsp",
    "mcp",
    "models-dev",
    "plugin",
    "project",
    "pty",
    "question",
    "reference",
    "server",
    "session",
    "storage",
    "sync",
    "todo",
    "tool",
    "tui",
    "vcs",
    "workspace",
    "worktree",
];

impl Reader {
    pub(super) fn event(&mut self, line: Json, sink: &mut Sink) {
        let event = Some(line.get("payload")).filter(|inner| inner.is_object()).unwrap_or(line);
        let about = event.get("properties");
        let (part, status) = (about.get("part"), about.get("status"));
        sink.date(about.get("time").time());
        match event.kind() {
            "session.created" | "session.updated" => self.session(about.get("info"), sink),
            "message.updated" => self.message(about.get("info"), sink),
            "message.part.updated" => self.part(part.text("messageID").unwrap_or(""), part, sink),
            "message.part.delta" => self.delta(about, sink),
            "message.removed" => self.turns.remove(about.text("messageID"), true, sink),
            "message.part.removed" => self.turns.remove(about.text("messageID"), false, sink),
            "session.deleted" if sink.numbering.turn > 0 => {
                let item = Item::new("deleted", Detail::Notice, "deleted in OpenCode");
                self.put(sink.numbering.turn, item, sink);
            }
            "session.error" => self.turns.stop(sink.some_turn(), about.get("error"), sink.at()),
            "session.idle" => self.turns.rest(sink),
            "session.status" if status.kind() == "retry" => {
                let text = parts::retrying(status.text("message").unwrap_or("no detail"));
                let item = sink.item(Detail::Warning, text);
                self.put(sink.numbering.turn, item, sink);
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

    fn ask(&mut self, about: Json, sink: &mut Sink) {
        let (mut item, message) = (approval(about), call_of(about).text("messageID").unwrap_or(""));
        let turn = self.turns.of(message, sink);
        if sink.memory.remember(Key::new("request", &item.id), turn).is_none() {
            item.parent = item.parent.map(|call| parts::known_call(message, &call, sink));
            self.put(turn, item, sink);
        }
    }

    pub(super) fn run_line(&mut self, line: Json, sink: &mut Sink) {
        sink.date(line.get("timestamp").time());
        self.name(line.text("sessionID"), sink);
        let part = line.get("part");
        match line.kind() {
            "error" => {
                sink.open_turn();
                self.turns.stop(sink.numbering.turn, line.get("error"), sink.at());
                self.turns.rest(sink);
            }
            _ if part.is_object() => self.part(part.text("messageID").unwrap_or(""), part, sink),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }
}

/// What names the call that a request is about. Its place has changed twice.
fn call_of(about: Json) -> Json {
    [about.get("tool"), about.get("source")].into_iter().find(|it| it.is_object()).unwrap_or(about)
}

/// The item for a request for permission.
pub(crate) fn approval(about: Json) -> Item {
    let action = ["permission", "action", "type"].iter().find_map(|key| about.text(key));
    let subjects = ["patterns", "resources", "pattern"].map(|key| about.get(key));
    let subjects = subjects.iter().flat_map(|list| list.items().chain([*list]));
    let words: Vec<_> = action.into_iter().chain(subjects.filter_map(Json::str)).collect();
    Item {
        input: about.to_input(),
        parent: call_of(about).text("callID").map(str::to_owned),
        ..Item::approval(about.text("id").unwrap_or("permission"), words.join(" "), None)
    }
}

/// The update for the reply to such a request.
pub(crate) fn decision(about: Json) -> ItemUpdate {
    let decision = match about.text("reply").or(about.text("response")) {
        Some("reject") => Decision::Denied,
        _ => Decision::Approved,
    };
    let id = about.text("requestID").or(about.text("permissionID")).unwrap_or("");
    ItemUpdate { id: id.to_owned(), decision: Some(decision), ..ItemUpdate::default() }
}
