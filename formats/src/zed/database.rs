//! Cuts a thread's row into a line for each message. The row also holds the unsent draft and the
//! project's uncommitted changes, which are left out.

use std::collections::BTreeMap;
use std::io;

use serde_json::json;

use crate::database::lines::{Line, Lines, decompressed, line_with, only};
use crate::database::sqlite::{Sqlite, bytes, text};
use crate::database::stamp::digest;
use crate::database::{Header, Stamp};
use crate::json::{Json, Parser};

pub(super) struct Database;

fn read_thread<T>(sqlite: &Sqlite, id: &str, read: impl FnOnce(Json) -> T) -> io::Result<T> {
    let data = |row: &rusqlite::Row| {
        Ok(if text(row, 0) == "zstd" { decompressed(&bytes(row, 1)) } else { Ok(bytes(row, 1)) })
    };
    let json =
        only(sqlite.query("SELECT data_type, data FROM threads WHERE id = ?", [id], data)?, id)?;
    json.and_then(|json| Parser::default().object(&json, read))
        .map_err(|cause| io::Error::other(format!("thread {id}: {cause}")))
}

impl Lines for Database {
    const TABLES: &[&str] = &["threads"];

    fn recognise(tables: &BTreeMap<String, String>) -> Option<Self> {
        tables.get("threads")?.contains("data_type").then_some(Self)
    }

    fn sessions(&self, sqlite: &Sqlite) -> io::Result<Vec<(String, Stamp)>> {
        let sql = "SELECT id, updated_at, octet_length(data) FROM threads ORDER BY updated_at DESC";
        sqlite.query(sql, [], |row| {
            Ok((text(row, 0), Some(digest((text(row, 1), row.get::<_, i64>(2).ok())))))
        })
    }

    /// The thread's own stamp covers all of it.
    fn stamp(&self, _: &Sqlite, _: &str) -> io::Result<(Stamp, usize)> {
        Ok((Some(0), 1))
    }

    fn header(&self, sqlite: &Sqlite, id: &str) -> io::Result<Header> {
        read_thread(sqlite, id, |thread| {
            let tree = thread
                .get("initial_project_snapshot")
                .get("worktree_snapshots")
                .items()
                .next()
                .unwrap_or(Json::NOTHING);
            let updated_at = thread.get("updated_at").time().unwrap_or_default();
            let line = json!({
                "type": "session",
                "id": id,
                "timestamp": updated_at,
                "title": thread.text("title").or(thread.text("summary")),
                "cwd": tree.text("worktree_path"),
                "branch": tree.get("git_state").text("current_branch"),
                "model": thread.get("model").text("model"),
                "usage": thread.get("cumulative_token_usage").to_value(),
            });
            let parent = thread.get("subagent_context").text("parent_thread_id").map(str::to_owned);
            Header { parent, updated_at, line: line.to_string().into_bytes() }
        })
    }

    fn lines(&self, sqlite: &Sqlite, id: &str) -> io::Result<Vec<Line>> {
        read_thread(sqlite, id, |thread| {
            let mut prompt = None;
            Vec::from_iter(thread.get("messages").items().enumerate().map(|(place, message)| {
                prompt = message.get("User").text("id").or(prompt);
                line_with(
                    &json!({"type": "message", "prompt": prompt, "place": place}),
                    "message",
                    message.to_string().as_bytes(),
                )
            }))
        })
    }
}
