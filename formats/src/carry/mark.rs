//! The mark on what a copy carries: writing it, and reading it back.

use serde_json::{Value, json};
use turnseal_core::{Detail, Outcome, SessionId, Timestamp, TitleOrigin};

use super::carrier::Heading;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The key of the mark in a line. Agents only append to their files, so it stays.
pub(crate) const KEY: &str = "turnseal";

/// The mark of the line at this place among those carried. The first names the origin.
pub(crate) fn of(heading: &Heading, place: usize) -> Value {
    match place {
        0 => json!({"from": heading.origin, "at": heading.at.to_string(), "title": heading.title}),
        _ => json!(true),
    }
}

/// Whether a line was carried from another session. One that names it is [announced](announce).
pub(crate) fn read(line: Json, sink: &mut Sink) -> bool {
    let mark = line.get(KEY);
    if let Some(origin) = mark.text("from").and_then(|id| id.parse().ok()) {
        announce(origin, mark.text("at").and_then(|at| at.parse().ok()), sink);
        sink.title(mark.text("title"), TitleOrigin::Generated);
    }
    mark.exists()
}

/// Makes the session a fork of `origin`, with one turn in place of all that it carries.
pub(crate) fn announce(origin: SessionId, at: Option<Timestamp>, sink: &mut Sink) {
    if sink.memory.is_new(Key::new("carried", "")) {
        let text = format!("continues session {origin}, which has the earlier turns");
        sink.date(at);
        sink.forked_from(Some(origin));
        sink.start_turn(None);
        sink.say(Detail::Notice, text);
        sink.end_turn(Outcome::Completed, None);
    }
}
