//! Agents whose files are not read, but could pass for those of an agent whose files are.

use turnseal_core::path;

use crate::json::Json;

/// An agent's folder, its name, and the agent whose format it has taken over.
const FOLDERS: [(&str, &str, &str); 9] = [
    (".qwen", "qwen-code", "claude-code"),
    (".qwen", "qwen-code", "gemini"),
    (".iflow", "iflow", "claude-code"),
    (".qoder", "qoder", "claude-code"),
    (".openclaude", "openclaude", "claude-code"),
    (".openclaw", "openclaw", "pi"),
    (".clawdbot", "openclaw", "pi"),
    (".moltbot", "openclaw", "pi"),
    (".omp", "oh-my-pi", "pi"),
];
/// What lies between such a folder and its sessions. A workspace there can hold anyone's files.
const SESSION_FOLDERS: [&str; 4] = ["projects", "tmp", "agents", "agent"];

/// The agent that wrote a line, if the line gives it away.
pub(crate) fn writer(line: Json<'_>) -> Option<&str> {
    let has = |key| line.get(key).exists();
    let is_init = line.kind() == "system" && line.text("subtype") == Some("init");
    let is_qwen_chat = has("sessionId")
        && has("uuid")
        && (line.get("message").get("parts").exists() || has("systemPayload"));
    // Claude Code lists its tools there.
    let is_cursor_run = is_init && has("apiKeySource") && !has("tools");
    Some(match line.kind() {
        _ if is_qwen_chat || is_init && has("qwen_code_version") => "qwen-code",
        _ if is_cursor_run || has("hook_event_name") && has("cursor_version") => "cursor",
        _ if is_init && line.text("session_id").is_some_and(|id| id.starts_with("T-")) => "amp",
        "session" if line.count("version") == 4 && has("cwd") => "openclaw",
        _ => return keeper(line.text("transcript_path")?, "claude-code"),
    })
}

/// The agent among whose sessions `file` lies, if it writes as `lookalike` does.
pub(crate) fn keeper(file: &str, lookalike: &str) -> Option<&'static str> {
    let parts: Vec<&str> = path::parts(file).collect();
    // Of one agent's folder within another's, the inner one counts.
    let at = parts.iter().rposition(|part| part.starts_with('.'))?;
    parts.get(at + 1).filter(|next| SESSION_FOLDERS.contains(next))?;
    let known = FOLDERS.iter().find(|(folder, _, like)| *folder == parts[at] && *like == lookalike);
    known.map(|(_, agent, _)| *agent)
}
