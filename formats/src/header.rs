//! The line that opens a session's file, and how to strip it of text. A forgotten session that is
//! resumed needs that line again, but must not get its title or instructions back.

use serde_json::Value;

use crate::json::Json;

/// The keys that describe the agent, the folder and the file's layout, and hold no text of the
/// session.
const HEADER_KEYS: [&str; 28] = [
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

/// Whether a line is the header of a file of Codex, pi or Gemini CLI.
pub(crate) fn is_header(line: Json) -> bool {
    let is_bare_rollout =
        line.kind().is_empty() && line.fields().any(|(key, _)| key == "instructions");
    matches!(line.kind(), "session_meta" | "session")
        || is_bare_rollout
        || line.get("projectHash").exists()
}

/// A header without titles, instructions or any other text of the session's.
pub(crate) fn bare_header(header: Value) -> Value {
    let Value::Object(members) = header else { return header };
    let kept = members.into_iter().filter(|(key, _)| HEADER_KEYS.contains(&key.as_str()));
    Value::Object(kept.map(|(key, value)| (key, bare_header(value))).collect())
}
