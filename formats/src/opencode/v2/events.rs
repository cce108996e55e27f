//! Reads the server's events. Each reports one step, and repeats nothing from earlier ones.

use serde::{Deserialize, Serialize};
use turnseal_core::Timestamp;

use super::text_id;
use crate::json::{Json, Parser, embedded};
use crate::memory::Key;
use crate::opencode::calls::{Version, has_ended};
use crate::opencode::parts::Text;
use crate::opencode::tools::Call;
use crate::opencode::{Pulse, Reader, error_text};
use crate::sink::Sink;

/// The most messages that can wait in one session, and the most open calls in one request.
const PENDING_MAX: usize = 256;

/// Events of a session that repeat others, or that say nothing of its conversation.
const BOOKKEEPING: [&str; 21] = [
    "agent.selected",
    "archived",
    "compaction.delta",
    "forked",
    "idle",
    "inbox.delivery.changed",
    "instructions.updated",
    "message.content.updated",
    "metadata.updated",
    "model.selected",
    "permissions",
    "reasoning.started",
    "status",
    "step.streamed",
    "text.started",
    "tool.input.delta",
    "tool.input.ended",
    "unarchived",
    "usage.recorded",
    "usage.updated",
    "viewed",
];

/// What later events need to know of earlier ones.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::opencode) struct Pending {
    /// Each message that the model has yet to be given: its id, and its item as JSON.
    inbox: Vec<(String, String)>,
    calls: Vec<OpenCall>,
    /// The id of the compaction's message.
    compaction: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct OpenCall {
    part: String,
    name: String,
    /// As JSON.
    input: String,
}

/// The session that an event is about.
pub(in crate::opencode) fn session_of(event: Json<'_>) -> Option<&str> {
    let data = event.get("data");
    let holders = [data, data.get("form"), data.get("info").get("metadata")];
    holders.into_iter().find_map(|holder| holder.text("sessionID"))
}

fn hold<T>(list: &mut Vec<T>, one: T) {
    if list.len() == PENDING_MAX {
        list.remove(0);
    }
    list.push(one);
}

fn take<T>(list: &mut Vec<T>, is_it: impl Fn(&T) -> bool) -> Option<T> {
    list.iter().position(is_it).map(|place| list.remove(place))
}

impl Reader {
    /// `kind` is the event's type after `session.`.
    pub(in crate::opencode) fn session_event(&mut self, kind: &str, event: Json, sink: &mut Sink) {
        let (data, at) = (event.get("data"), event.get("created").time());
        // A message that one event makes is named after that event.
        let own = event.text("id").unwrap_or("").replacen("evt_", "msg_", 1);
        match kind.split_once('.').unwrap_or((kind, "")) {
            ("created", "") => self.session(data, sink),
            ("renamed", "") => self.title(data, sink),
            ("moved", "") => self.moved(data),
            ("deleted", "") => self.deleted(sink),
            ("inbox", step @ ("enqueued" | "delivered" | "cancelled")) => {
                self.inbox(step, data, at, sink)
            }
            ("synthetic", "") | ("skill", "activated") => {
                self.told(&own, data.text("text").unwrap_or(""), sink)
            }
            ("execution", "started") => self.pulse = Some(Pulse::Busy),
            ("execution", outcome @ ("succeeded" | "failed" | "interrupted")) => {
                self.turns.conclude(outcome, data.get("error"), sink);
                self.rest(sink);
            }
            ("step", step @ ("started" | "ended" | "failed")) => self.step(step, data, at, sink),
            (voice @ ("text" | "reasoning"), step @ ("delta" | "ended")) => {
                self.text_event(voice == "reasoning", step == "ended", data, sink)
            }
            ("tool", step @ ("input.started" | "called" | "success" | "failed")) => {
                self.tool_event(step, data, at, sink)
            }
            ("tool", "progress") => {}
            ("retry", "scheduled") => self.retry(&error_text(data.get("error")), sink),
            ("shell", "started" | "ended") => {
                let shell = data.get("shell");
                self.shell(&own, shell.text("id").unwrap_or(&own), shell, data.get("output"), sink);
            }
            ("compaction", step @ ("started" | "ended" | "failed")) => {
                let named = data.text("inputID").map(str::to_owned);
                let started = self.pending.compaction.take().filter(|_| step != "started");
                let id = started.or(named).unwrap_or(own);
                let summary = (step == "ended").then(|| data.text("text").unwrap_or(""));
                self.compaction(&id, data, summary, sink);
                self.pending.compaction = (step == "started").then_some(id);
            }
            ("revert", "staged" | "cleared") => self.turns.stage_revert(data.get("revert")),
            ("revert", "committed") => self.turns.commit_revert(data.text("to"), sink),
            _ if BOOKKEEPING.contains(&kind) => {}
            _ => sink.unknown = Some(event.kind().to_owned()),
        }
    }

    /// A message joins the conversation when it is delivered, and can be withdrawn until then.
    fn inbox(&mut self, step: &str, data: Json, at: Option<Timestamp>, sink: &mut Sink) {
        let id = data.text("inboxID").unwrap_or("");
        let held = take(&mut self.pending.inbox, |(own, _)| own == id);
        match (step, held) {
            ("enqueued", _) => {
                let item = data.get("item").to_string();
                hold(&mut self.pending.inbox, (id.to_owned(), item));
            }
            ("delivered", Some((_, item))) => {
                let read = Parser::default().object(item.as_bytes(), |item| {
                    let payload = item.get("payload");
                    match item.kind() {
                        "user" => self.asked(id, payload, at, sink),
                        "synthetic" => self.told(id, payload.text("text").unwrap_or(""), sink),
                        "compaction" | "move" => {}
                        kind => sink.unknown = Some(format!("inbox/{kind}")),
                    }
                });
                if read.is_err() {
                    sink.unknown = Some("inbox/".to_owned());
                }
            }
            _ => {}
        }
    }

    fn step(&mut self, step: &str, data: Json, at: Option<Timestamp>, sink: &mut Sink) {
        let id = data.text("assistantMessageID").unwrap_or("");
        if step == "started" {
            self.pulse = Some(Pulse::Busy);
            self.request(id, data.get("model"), data.get("started").time().or(at), sink);
        } else {
            self.charge(id, Some(id), data, sink);
            self.turns.progress(id, data, at.or(sink.at()), sink);
        }
    }

    /// A text gets its place with its first words, as the next can start before the last has ended.
    fn text_event(&mut self, is_reasoning: bool, is_whole: bool, data: Json, sink: &mut Sink) {
        let message = data.text("assistantMessageID").unwrap_or("");
        let id = text_id(message, is_reasoning, data.count("ordinal"));
        let text = data.text(if is_whole { "text" } else { "delta" }).unwrap_or("");
        let begins = !text.trim().is_empty() && sink.memory.is_new(Key::new("begun", &id));
        if is_whole || begins {
            let (turn, text) = (self.turns.of(message, sink), text.to_owned());
            let text = Text { id: &id, is_reasoning, text, is_open: !is_whole, at: None };
            self.speak(turn, text, sink);
        } else {
            self.extend(&id, text, sink);
        }
    }

    /// A call's name, its input and its result each come in an event of their own.
    fn tool_event(&mut self, step: &str, data: Json, at: Option<Timestamp>, sink: &mut Sink) {
        let message = data.text("assistantMessageID").unwrap_or("");
        let part = format!("{message}.{}", data.text("id").unwrap_or(""));
        let held = take(&mut self.pending.calls, |call| call.part == part);
        if has_ended(&part, sink) {
            return;
        }
        let mut open = held.unwrap_or_else(|| OpenCall { part, ..OpenCall::default() });
        match step {
            "input.started" => {
                open.name = data.text("name").unwrap_or("").to_owned();
                return hold(&mut self.pending.calls, open);
            }
            "called" => open.input = data.get("input").to_string(),
            _ => {}
        }
        let status = match step {
            "called" => "running",
            "success" => "completed",
            _ => "error",
        };
        let name = Some(open.name.as_str()).filter(|name| !name.is_empty());
        let version = embedded(&open.input, |input| {
            Version::new(Call { status, input, ..Call::new(data.text("id"), name, data) }, [at, at])
        });
        self.call(message, &open.part, version, sink);
        if step == "called" {
            hold(&mut self.pending.calls, open);
        }
    }
}
