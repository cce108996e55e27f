//! Finds which versions' tables a database has.

use std::collections::BTreeMap;

/// The only tables whose values may be read.
pub(super) const READ: [&str; 8] = [
    "event",
    "event_sequence",
    "message",
    "part",
    "session",
    "session_message",
    "session_part",
    "session_v2",
];

/// Tables that are left unread on purpose.
const LEFT: [&str; 24] = [
    // Credentials.
    "account",
    "account_state",
    "control_account",
    "credential",
    "session_share",
    // OpenCode's own state.
    "__drizzle_migrations",
    "data_migration",
    "kv",
    "migration",
    "permission",
    "project",
    "project_directory",
    "workspace",
    "worktree",
    // Instructions and attachments.
    "blob",
    "blob_ref",
    "instruction_blob",
    "instruction_entry",
    "instruction_state",
    "session_context_epoch",
    // What becomes a message, or repeats one.
    "job",
    "session_inbox",
    "session_input",
    "todo",
];

#[derive(Default)]
pub(super) struct Tables {
    /// The tables that list sessions. There are none if the database is not OpenCode's.
    pub(super) sessions: Vec<&'static str>,
    /// Version 1's `message` and `part`.
    pub(super) has_parted: bool,
    /// Version 2's `session_message`.
    pub(super) has_whole: bool,
    /// Its `session_part`.
    pub(super) has_contents: bool,
    pub(super) has_events: bool,
    /// Whether some are Kilo Code's own.
    pub(super) has_kilos: bool,
    /// The tables that are neither read nor left unread on purpose.
    pub(super) unknown: Vec<String>,
}

impl Tables {
    /// `schema` has the statement that made each table.
    pub(super) fn new(schema: BTreeMap<String, String>) -> Self {
        let has = |table: &str, column| schema.get(table).is_some_and(|sql| sql.contains(column));
        let has_parted = has("message", "data") && has("part", "data");
        let has_whole = has("session_message", "data") && has("session_message", "seq");
        let has_contents = has_whole && has("session_part", "ordinal");
        let has_events = has("event", "aggregate_id") && has("event_sequence", "aggregate_id");
        let mut sessions = vec!["session", "session_v2"];
        sessions.retain(|table| has(table, "directory") && (has_parted || has_whole));
        // A table of a known name is unread all the same if it lacks the columns.
        let is_known = |table: &str| match table {
            "session" | "session_v2" => sessions.contains(&table),
            "message" | "part" => has_parted,
            "session_message" => has_whole,
            "session_part" => has_contents,
            "event" | "event_sequence" => has_events,
            _ => {
                LEFT.contains(&table)
                    || table.starts_with("sqlite_")
                    || table.starts_with("kilo_board")
            }
        };
        let unknown = schema.keys().filter(|table| !is_known(table)).cloned().collect();
        let has_kilos = schema.keys().any(|table| table.starts_with("kilo_"));
        Self { sessions, has_parted, has_whole, has_contents, has_events, has_kilos, unknown }
    }
}
