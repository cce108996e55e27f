//! Where clients write a session's past again, which a forgotten session must not take in.

use std::borrow::Cow;

use serde_json::Value;

use crate::json::{Json, Parser};
use crate::remainder::time_of;

/// Types of line that quote or sum up earlier ones: Claude Code's, then Codex's, then pi's.
const RESTATING: [&str; 13] = [
    "summary",
    "ai-title",
    "custom-title",
    "last-prompt",
    "file-history-snapshot",
    "api-request",
    "api-request-blob",
    "api-request-shape",
    "compacted",
    "retained_context",
    "world_state",
    "compaction",
    "branch_summary",
];
/// What a header says about the client and the place, and how the lines after it are laid out.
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

/// Whether a line opens a file of Codex, pi or Gemini CLI.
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

/// The line that describes an OpenCode session, without its title or any other text.
pub fn bare_session_line(line: &[u8]) -> Option<Vec<u8>> {
    let mut bare = bare_header(serde_json::from_slice(line).ok()?);
    // It would date the first new turn's session back to the forgotten ones.
    bare.pointer_mut("/properties/info/time")?.as_object_mut()?.shift_remove("created");
    Some(format!("{bare}\n").into_bytes())
}

/// `line` without what it repeats of the time up to `until`, or `None` if that is all that it holds.
pub(crate) fn without_history(line: &[u8], until: i64) -> Option<Cow<'_, [u8]>> {
    let edit = |json: Json| {
        let is_summary =
            json.flag("isCompactSummary") || json.get("metadata").flag("compaction_output");
        if is_summary || json.flag("is_copied_context") || RESTATING.contains(&json.kind()) {
            return None;
        }
        // Gemini CLI sets the whole list of messages when it resumes, and patches old ones.
        if json.get("$set").is_object() {
            let messages = json.get("$set").get("messages").items();
            let new = messages.filter(|m| time_of(*m).is_some_and(|at| at.millis() > until));
            let new: Vec<Value> = new.map(Json::to_value).collect();
            let line = serde_json::json!({"$set": {"messages": new}});
            return (!new.is_empty()).then(|| line.to_string().into_bytes().into());
        }
        (!json.get("$patch").is_object()).then_some(line.into())
    };
    Parser::default().object(line, edit).unwrap_or(Some(line.into()))
}

/// Takes the history that an agent sends when it loads a session out of a live stream.
#[derive(Default)]
pub struct Reloading {
    has_prompt: bool,
}

impl Reloading {
    /// The next line without that history, or `None` if it holds nothing else.
    pub fn keep<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let Ok(mut message) = serde_json::from_slice::<Value>(line) else {
            return Some(line.into());
        };
        // An ACP agent replays the session as updates before it takes a prompt.
        self.has_prompt |= message["method"] == "session/prompt";
        if message["method"] == "session/update" && !self.has_prompt {
            return None;
        }
        // Codex answers with the thread's turns, its first prompt and its name.
        let holder =
            if message["result"].is_object() { "/result/thread" } else { "/params/thread" };
        let Some(Value::Object(thread)) = message.pointer_mut(holder) else {
            return Some(line.into());
        };
        thread.retain(|key, _| !["turns", "preview", "name"].contains(&key.as_str()));
        Some(format!("{message}\n").into_bytes().into())
    }
}
