//! The types of transcript lines that add nothing to the conversation.

use crate::json::Json;

/// Lines that quote or summarise earlier ones.
const REPEATING: [&str; 8] = [
    "summary",
    "ai-title",
    "custom-title",
    "last-prompt",
    "file-history-snapshot",
    "api-request",
    "api-request-blob",
    "api-request-shape",
];

/// Some of these hold copies of messages and usage, which must not count again.
const BOOKKEEPING: &[&str] = &[
    // Requests and progress.
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "content-replacement",
    "declined-call",
    "progress",
    "tools-used",
    // Files.
    "attribution-snapshot",
    "file-history-delta",
    "file-history-snapshot",
    "relocated",
    "worktree-state",
    // Labels and modes.
    "agent-color",
    "agent-name",
    "agent-setting",
    "curious-sprout",
    "dev-mods",
    "ended-by-model",
    "last-prompt",
    "memory-mode",
    "mode",
    "permission-mode",
    "repl-mode",
    "tag",
    // Links to other sessions and pages.
    "artifact-autoreact-ledger",
    "artifact-comment-monitor",
    "bridge-session",
    "continued-in",
    "derived-from",
    "fork-context-ref",
    "frame-link",
    "observer-ref",
    "pr-link",
    // Accounts and their policies.
    "atis-latch",
    "data-flow-incomplete",
    "data-flow-records",
    "history-suppression",
    "hybrid-organization",
    "isolation-latch",
    "session-owner",
    // What the Agent SDK gives a session store in place of a subagent's `.meta.json`.
    "agent_metadata",
    // Written by earlier versions only.
    "marble-origami-commit",
    "marble-origami-reset",
    "marble-origami-snapshot",
    "speculation-accept",
    "task-summary",
];

/// Subtypes of `system` that can come without a text to show.
const SIGNALS: &[&str] = &[
    "agents_killed",
    "api_metrics",
    "away_summary",
    "bridge_state",
    "bridge_status",
    "cloud_session_status",
    "code_change_published",
    "file_attachments_missing",
    "file_snapshot",
    "informational",
    "instruction_size_warning",
    "local_command",
    "memory_recall",
    "memory_saved",
    "microcompact_boundary",
    "model_consent_fallback",
    "model_fallback",
    "model_refusal_fallback",
    "model_refusal_no_fallback",
    "peer_message_hold",
    "per_turn_effort_changed",
    "permission_retry",
    "post_turn_summary",
    "read_divider",
    "scheduled_task_fire",
    "task_summary",
    "vcs_state_changed",
];

pub(super) fn is_bookkeeping(kind: &str) -> bool {
    BOOKKEEPING.contains(&kind)
}

pub(super) fn is_signal(subtype: &str) -> bool {
    SIGNALS.contains(&subtype)
}

pub(super) fn repeats_history(line: Json) -> bool {
    line.flag("isCompactSummary") || REPEATING.contains(&line.kind())
}
