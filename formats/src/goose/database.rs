//! Lists a session's messages and requests in `sessions.db`. Its recipe and the settings of its
//! extensions can hold keys, and are not read.

use std::collections::BTreeMap;
use std::io;

use serde_json::{Value, json};
use turnseal_core::Timestamp;

use crate::database::lines::{Line, Lines, columns, line_with, only};
use crate::database::sqlite::{Sqlite, text};
use crate::database::stamp::digest;
use crate::database::{Header, Stamp};

/// Goose numbers each day's sessions from 1, so an id needs its time to differ from another machine's.
const ID: &str = "id || '_' || coalesce(strftime('%H%M%S', created_at), '')";
#[rustfmt::skip]
const SESSION_COLUMNS: &[&str] = &[
    "description", "user_set_name", "model_config_json", "goose_mode", "accumulated_input_tokens",
    "accumulated_output_tokens", "accumulated_cache_read_tokens", "accumulated_cache_write_tokens",
];
const REQUEST_COLUMNS: &[&str] = &[
    "id",
    "model",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cost",
];
/// A later time is in milliseconds.
const SECONDS_MAX: i64 = 10_000_000_000;

pub(super) struct Database {
    has_ledger: bool,
}

fn own_id(session: &str) -> &str {
    session.rsplit_once('_').map_or(session, |(id, _)| id)
}

fn created(row: &rusqlite::Row) -> Timestamp {
    let at: i64 = row.get("created_timestamp").unwrap_or(0);
    Timestamp::from_millis(if at > SECONDS_MAX { at } else { at.saturating_mul(1000) })
}

fn column(row: &rusqlite::Row, name: &str) -> Option<String> {
    row.get(name).ok()
}

impl Lines for Database {
    const TABLES: &[&str] = &["messages", "sessions", "usage_ledger"];

    fn recognise(tables: &BTreeMap<String, String>) -> Option<Self> {
        let is_own = tables.get("messages")?.contains("content_json")
            && tables.get("sessions")?.contains("working_dir");
        is_own.then(|| Self { has_ledger: tables.contains_key("usage_ledger") })
    }

    fn sessions(&self, sqlite: &Sqlite) -> io::Result<Vec<(String, Stamp)>> {
        let sql = format!("SELECT {ID}, updated_at FROM sessions ORDER BY updated_at DESC");
        sqlite.query(&sql, [], |row| Ok((text(row, 0), Some(digest(text(row, 1))))))
    }

    fn stamp(&self, sqlite: &Sqlite, session: &str) -> io::Result<(Stamp, usize)> {
        let mut sql = "SELECT id, octet_length(content_json) FROM messages WHERE session_id = ?1
            UNION ALL SELECT 0, accumulated_output_tokens FROM sessions WHERE id = ?1"
            .to_owned();
        sql.extend(
            self.has_ledger
                .then_some(" UNION ALL SELECT id, 0 FROM usage_ledger WHERE session_id = ?1"),
        );
        let rows: Vec<_> = sqlite.query(&sql, [own_id(session)], |row| {
            Ok([0, 1].map(|at| row.get::<_, i64>(at).ok()))
        })?;
        Ok((Some(digest(&rows)), rows.len()))
    }

    fn header(&self, sqlite: &Sqlite, session: &str) -> io::Result<Header> {
        let sql = "SELECT *, unixepoch(created_at) AS created_timestamp, unixepoch(updated_at) AS updated FROM sessions WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            let title = column(row, "name").filter(|name| !name.is_empty());
            let mut line = json!({"type": "session", "id": session, "timestamp": created(row), "cwd": column(row, "working_dir"), "title": title});
            line.as_object_mut()
                .into_iter()
                .for_each(|line| line.extend(columns(row, SESSION_COLUMNS)));
            let updated_at = Timestamp::from_millis(
                row.get::<_, i64>("updated").unwrap_or(0).saturating_mul(1000),
            );
            Ok(Header {
                parent: column(row, "parent_session_id"),
                updated_at,
                line: line.to_string().into_bytes(),
            })
        };
        let mut header = only(sqlite.query(sql, [own_id(session)], read)?, session)?;
        let parents: Vec<_> = sqlite.query(
            &format!("SELECT {ID} FROM sessions WHERE id = ?"),
            [&header.parent],
            |row| Ok(text(row, 0)),
        )?;
        header.parent = parents.into_iter().next();
        Ok(header)
    }

    fn lines(&self, sqlite: &Sqlite, session: &str) -> io::Result<Vec<Line>> {
        let sql = "SELECT * FROM messages WHERE session_id = ? ORDER BY created_timestamp, id";
        let mut lines: Vec<_> = sqlite.query(sql, [own_id(session)], |row| {
            let about: Value = column(row, "metadata_json").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            let (role, is_hidden) = (column(row, "role"), about["userVisible"] == false);
            let is_summary = is_hidden && role.as_deref() == Some("user") && about["turnContext"].as_bool() != Some(true);
            let fields = json!({"type": if is_summary { "compaction" } else { "message" }, "id": column(row, "message_id"), "timestamp": created(row), "role": role, "is_hidden": is_hidden});
            Ok((created(row), line_with(&fields, "content", column(row, "content_json").unwrap_or_default().as_bytes())))
        })?;
        if self.has_ledger {
            lines.append(&mut sqlite.query(
                "SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY id",
                [own_id(session)],
                |row| {
                    let mut line = columns(row, REQUEST_COLUMNS);
                    line.extend([
                        ("type".to_owned(), "request".into()),
                        ("timestamp".to_owned(), json!(created(row))),
                    ]);
                    Ok((created(row), Ok(Value::Object(line).to_string().into_bytes())))
                },
            )?);
        }
        lines.sort_by_key(|(at, _)| *at);
        Ok(lines.into_iter().map(|(_, line)| line).collect())
    }
}
