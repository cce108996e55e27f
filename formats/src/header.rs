//! The line that opens a session's file, and how to strip it of text. A forgotten session that is
//! resumed needs that line again, but must not get its title or instructions back.

use serde_json::Value;

use turnseal_core::Timestamp;

use crate::json::Json;

/// The keys that describe the agent, the folder and the file's layout, and hold no text of the
/// session.
const HEADER_KEYS: &[&str] = &[
    "data",
    "context",
    "protocol_version",
    "type",
    "kind",
    "id",
    "sessionId",
    "sessionID",
    "session_id",
    "parentID",
    "projectHash",
    "cwd",
    "directory",
    "location",
    "version",
    "schema_version",
    "cli_version",
    "originator",
    "history_mode",
    "model_provider",
    "model_name",
    "source",
    "subagent",
    "agent",
    "name",
    "payload",
    "properties",
    "info",
    "time",
    "created",
    "updated",
];

/// Whether a line is the header of some agent's file.
pub(crate) fn is_header(line: Json) -> bool {
    let is_bare_rollout =
        line.kind().is_empty() && line.fields().any(|(key, _)| key == "instructions");
    matches!(
        line.kind(),
        "session_meta" | "session" | "session.start" | "session_start" | "metadata"
    ) || is_bare_rollout
        || line.get("projectHash").exists()
}

/// A header without titles, instructions or any other text of the session's.
pub(crate) fn bare_header(header: Value) -> Value {
    let Value::Object(members) = header else { return header };
    let kept = members.into_iter().filter(|(key, _)| HEADER_KEYS.contains(&key.as_str()));
    Value::Object(kept.map(|(key, value)| (key, bare_header(value))).collect())
}

/// When an entry was written, wherever its agent puts that.
pub(crate) fn time_of(entry: Json) -> Option<Timestamp> {
    let holders = [entry, entry.get("info"), entry.get("properties").get("info")];
    let created = || holders.iter().find_map(|holder| holder.get("time").get("created").time());
    ["timestamp", "ts", "time", "created_at"]
        .iter()
        .find_map(|key| entry.get(key).time())
        .or_else(created)
}
