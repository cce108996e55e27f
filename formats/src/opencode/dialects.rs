//! Telling OpenCode's streams, and the sessions in them.

use super::{EVENTS, RUN};
use crate::format::Framing;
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
    event(line).get("properties").is_object()
        && (event(line).kind() == "server.connected"
            || session(line).is_some_and(|id| id.starts_with("ses")))
}

/// The session that an event describes.
fn described(line: Json<'_>) -> Json<'_> {
    let is_of_session = event(line).kind().starts_with("session.");
    if is_of_session { event(line).get("properties").get("info") } else { Json::NOTHING }
}

fn session(line: Json<'_>) -> Option<&str> {
    let about = event(line).get("properties");
    let holders = [about, about.get("info"), about.get("part")];
    let named = holders.into_iter().find_map(|holder| holder.text("sessionID"));
    named.or(described(line).text("id")).or(event(line).get("syncEvent").text("aggregateID"))
}
