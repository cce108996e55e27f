//! Recognises OpenCode's streams, and the sessions in them.

use super::{EVENTS, RUN, v2};
use crate::framing::Framing;
use crate::json::Json;
use crate::stream::{Dialect, Grammar};

pub(super) const DIALECTS: &[Dialect] = &[
    Dialect {
        grammar: Some(Grammar {
            program: "opencode",
            modes: &["run"],
            switches: &[
                "-c",
                "--continue",
                "--fork",
                "--share",
                "--thinking",
                "--print-logs",
                "--pure",
                "--standalone",
                "--auto",
                "--dangerously-skip-permissions",
            ],
            lists: &["-f", "--file"],
            resumes: &[],
        }),
        ..Dialect::new(RUN, is_run, |line| line.text("sessionID"))
    },
    Dialect {
        framing: Framing::ServerEvents,
        parent: |line| described(line).text("parentID"),
        ..Dialect::new(EVENTS, is_event, session)
    },
];

fn is_run(line: Json) -> bool {
    line.text("sessionID").is_some()
        && (line.get("part").is_object() || line.kind() == "error" && line.get("error").is_object())
}

fn event(line: Json<'_>) -> Json<'_> {
    Some(line.get("payload")).filter(|inner| inner.is_object()).unwrap_or(line)
}

fn is_event(line: Json) -> bool {
    let event = event(line);
    let is_v2 =
        event.get("data").is_object() && event.text("id").is_some_and(|id| id.starts_with("evt"));
    (is_v2 || event.get("properties").is_object())
        && (event.kind() == "server.connected"
            || session(line).is_some_and(|id| id.starts_with("ses")))
}

/// The session that an event describes.
fn described(line: Json<'_>) -> Json<'_> {
    let event = event(line);
    match event.kind() {
        "session.created" if event.get("data").is_object() => event.get("data"),
        kind if kind.starts_with("session.") => event.get("properties").get("info"),
        _ => Json::NOTHING,
    }
}

/// The session that a server's event is about.
pub(crate) fn session(line: Json<'_>) -> Option<&str> {
    let about = event(line).get("properties");
    let holders = [about, about.get("info"), about.get("part")];
    let named = holders.into_iter().find_map(|holder| holder.text("sessionID"));
    let named = named.or(v2::session_of(event(line)));
    named.or(described(line).text("id")).or(event(line).get("syncEvent").text("aggregateID"))
}
