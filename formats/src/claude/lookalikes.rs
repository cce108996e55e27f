//! Recognises the unsupported agents whose transcripts, streams or hooks look like Claude Code's.

use crate::json::Json;
use crate::unsupported::Lookalikes;

pub(super) const LOOKALIKES: Lookalikes = Lookalikes {
    folders: &[
        (".qwen", "qwen-code"),
        (".iflow", "iflow"),
        (".qoder", "qoder"),
        (".openclaude", "openclaude"),
    ],
    writer,
};

pub(super) fn writer(line: Json<'_>) -> Option<&str> {
    let has = |key| line.get(key).exists();
    let is_init = line.kind() == "system" && line.text("subtype") == Some("init");
    // Claude Code lists its tools in that line, and Cursor does not.
    let is_cursor_run = is_init && has("apiKeySource") && !has("tools");
    if is_init && has("qwen_code_version") {
        Some("qwen-code")
    } else if is_cursor_run || has("hook_event_name") && has("cursor_version") {
        Some("cursor")
    } else if is_init && line.text("session_id").is_some_and(|id| id.starts_with("T-")) {
        Some("amp")
    } else {
        LOOKALIKES.owner_of(line.text("transcript_path")?)
    }
}
