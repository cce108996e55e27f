//! Reads messages. A user's message opens a turn, and each of the model's is one request within
//! that turn.

use turnseal_core::{Event, Route, Timestamp};

use super::carry::read_mark;
use super::export::predates;
use super::{EXPORT, Reader};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The facts about a message that are kept in the sink's memory.
#[derive(Clone, Copy)]
pub(super) enum Trait {
    /// It is on the user's side.
    User,
    /// It is on the model's side.
    Assistant,
    /// A fork has copied it from another session.
    Copy,
    /// Its text is the summary of a compaction.
    Summary,
    /// A request to the model has begun in it.
    Request,
    /// It has begun a turn without being the user's.
    Opener,
    /// It has come in the shape of version 2.
    Whole,
}

impl Trait {
    fn key(self, message: &str) -> Key {
        Key::new("trait", message).and([self as u8])
    }

    /// Gives a message this trait, and returns whether it lacked it.
    pub(super) fn give(self, message: &str, sink: &mut Sink) -> bool {
        sink.memory.is_new(self.key(message))
    }

    pub(super) fn is_of(self, message: &str, sink: &mut Sink) -> bool {
        sink.memory.recall(self.key(message)).is_some()
    }
}

/// Holds the low bits of the time at which a message was created, which its copies share.
pub(super) fn birth_key(message: &str) -> Key {
    Key::new("birth", message)
}

impl Reader {
    pub(super) fn message(&mut self, info: Json, sink: &mut Sink) {
        let (id, created_at) = (info.text("id").unwrap_or(""), info.get("time").get("created"));
        let created_at = created_at.time();
        if Trait::Whole.is_of(id, sink) || read_mark(id, created_at, sink) {
            return;
        }
        let is_copy = created_at.is_some_and(|own| match self.created_at {
            Some(session) => own < session,
            None => self.code == EXPORT && predates(own, info.text("sessionID").unwrap_or("")),
        });
        match info.text("role") {
            Some("user") => drop(self.prompted(id, created_at, is_copy, sink)),
            Some("assistant") => {
                if self.requested(id, created_at, is_copy, sink) {
                    if info.flag("summary") {
                        Trait::Summary.give(id, sink);
                    }
                    self.turns.answer(id, info.text("parentID"), sink);
                }
                self.route(info.text("modelID"), info.text("providerID"), sink);
                self.turns.progress(id, info, info.get("time").get("completed").time(), sink);
                if self.step.has_refusal {
                    self.turns.refuse(sink.numbering.turn);
                }
            }
            role => sink.unknown = Some(format!("message/{}", role.unwrap_or(""))),
        }
    }

    /// Notes a message of the user's, and returns whether it is new.
    pub(super) fn prompted(
        &mut self,
        id: &str,
        at: Option<Timestamp>,
        is_copy: bool,
        sink: &mut Sink,
    ) -> bool {
        let is_new = Trait::User.give(id, sink);
        if is_new {
            sink.date(at);
            // A copy has a new id, so only its time says whose it is.
            let digest = at.map(|at| Key::new("opencode", at.millis().to_le_bytes()).0);
            sink.links.digests.extend(digest);
            sink.links.copies.extend(digest.filter(|_| is_copy));
        }
        is_new
    }

    /// Notes a message of the model's, and returns whether it is new.
    pub(super) fn requested(
        &mut self,
        id: &str,
        at: Option<Timestamp>,
        is_copy: bool,
        sink: &mut Sink,
    ) -> bool {
        let is_new = Trait::Assistant.give(id, sink);
        if is_new {
            sink.date(at);
            sink.memory.remember(birth_key(id), at.map_or(0, |at| at.millis() as _));
            if is_copy {
                Trait::Copy.give(id, sink);
            }
            (self.prompt, self.step, self.streaming) = Default::default();
        }
        is_new
    }

    /// A request that fails leaves no usage, and its model is named only here.
    pub(super) fn route(&mut self, model: Option<&str>, provider: Option<&str>, sink: &mut Sink) {
        if let Some(model) = model.filter(|id| self.model.as_deref() != Some(id)) {
            self.model = Some(model.to_owned());
            let provider = provider.map(str::to_owned);
            sink.events.push(Event::Route(Route {
                provider,
                model: self.model.clone(),
                effort: None,
            }));
        }
    }
}

/// The `error` of a message or a session.
pub(super) fn error_text(error: Json) -> String {
    let data = error.get("data");
    let message = data.text("message").or(error.text("message")).or(error.text("name"));
    let message = message.or(error.text("type")).or(error.str()).unwrap_or("");
    let code = data.get("statusCode").number::<u16>().or(error.get("status").number());
    code.map_or_else(|| message.to_owned(), |code| format!("{code} {message}"))
}
