//! Lists a session's entries in `openclaw-agent.sqlite`: those in its archives, and then its rows.

use std::collections::BTreeMap;
use std::io;

use serde_json::json;
use turnseal_core::Timestamp;

use crate::database::lines::{Line, Lines, decompressed};
use crate::database::sqlite::{Sqlite, bytes, text};
use crate::database::stamp::digest;
use crate::database::{Header, Stamp};
use crate::json::{Json, Parser};

pub(super) struct Database {
    has_archives: bool,
    has_cold_archives: bool,
    has_compression: bool,
}

impl Lines for Database {
    const TABLES: &[&str] = &[
        "session_transcript_archives",
        "session_transcript_cold_archives",
        "session_windows",
        "transcript_events",
    ];

    fn recognise(tables: &BTreeMap<String, String>) -> Option<Self> {
        tables.contains_key("session_windows").then_some(Self {
            has_archives: tables.contains_key("session_transcript_archives"),
            has_cold_archives: tables.contains_key("session_transcript_cold_archives"),
            has_compression: tables.get("transcript_events")?.contains("event_zstd"),
        })
    }

    fn sessions(&self, sqlite: &Sqlite) -> io::Result<Vec<(String, Stamp)>> {
        let archived =
            "UNION ALL SELECT session_id, created_at, 0 FROM session_transcript_archives";
        let sql = format!(
            "SELECT session_id, max(at), max(last) FROM (
                SELECT session_id, updated_at AS at,
                    (SELECT max(seq) FROM transcript_events WHERE session_id = own.session_id) AS last
                FROM session_windows AS own {}) GROUP BY 1 ORDER BY 2 DESC",
            if self.has_archives { archived } else { "" }
        );
        sqlite.query(&sql, [], |row| {
            Ok((text(row, 0), Some(digest([1, 2].map(|at| row.get::<_, i64>(at).ok())))))
        })
    }

    fn stamp(&self, sqlite: &Sqlite, session: &str) -> io::Result<(Stamp, usize)> {
        let sql = "SELECT seq, created_at, octet_length(event_json) FROM transcript_events WHERE session_id = ?";
        let rows: Vec<_> = sqlite
            .query(sql, [session], |row| Ok([0, 1, 2].map(|at| row.get::<_, i64>(at).ok())))?;
        Ok((Some(digest(&rows)), rows.len()))
    }

    /// The first entry is the header that names the folder, so this line adds nothing to it.
    fn header(&self, sqlite: &Sqlite, session: &str) -> io::Result<Header> {
        // A parent is named by its key, which each of its sessions bears in turn.
        let sql = "SELECT updated_at, (SELECT session_id FROM session_windows
                WHERE session_key = own.spawned_by AND created_at <= own.created_at ORDER BY created_at DESC)
            FROM session_windows AS own WHERE session_id = ?";
        let mut rows: Vec<_> =
            sqlite.query(sql, [session], |row| Ok((row.get(0).unwrap_or(0), row.get(1).ok())))?;
        let (updated_at, parent) = rows.pop().unwrap_or_default();
        let is_header = |line: &Vec<u8>| {
            Parser::default().object(line, |line| line.kind() == "session") == Ok(true)
        };
        let first = self
            .entries(sqlite, session, 1)?
            .into_iter()
            .next()
            .and_then(Result::ok)
            .filter(is_header);
        let line = first
            .unwrap_or_else(|| json!({"type": "session", "id": session}).to_string().into_bytes());
        Ok(Header { parent, updated_at: Timestamp::from_millis(updated_at), line })
    }

    fn lines(&self, sqlite: &Sqlite, session: &str) -> io::Result<Vec<Line>> {
        let (mut lines, own) =
            (self.entries(sqlite, session, -1)?, self.header(sqlite, session)?.line);
        lines.retain(|line| line.as_ref() != Ok(&own));
        Ok(lines)
    }
}

impl Database {
    /// The archived entries, and at most `rows` more unless that is negative.
    fn entries(&self, sqlite: &Sqlite, session: &str, rows: i64) -> io::Result<Vec<Line>> {
        let mut lines = Vec::new();
        if self.has_archives {
            let sql = "SELECT archive_blob, encoding FROM session_transcript_archives WHERE session_id = ? ORDER BY created_at";
            let blob = |row: &rusqlite::Row| {
                Ok(if text(row, 1) == "zstd" {
                    decompressed(&bytes(row, 0))
                } else {
                    Ok(bytes(row, 0))
                })
            };
            lines.extend(
                sqlite.query::<_, Vec<_>>(sql, [session], blob)?.into_iter().flat_map(lines_of),
            );
        }
        if self.has_cold_archives {
            let sql = "SELECT archive_blob FROM session_transcript_cold_archives WHERE session_id = ? AND archive_blob IS NOT NULL";
            let blobs: Vec<_> =
                sqlite.query(sql, [session], |row| Ok(decompressed(&bytes(row, 0))))?;
            lines.extend(
                blobs
                    .into_iter()
                    .flat_map(lines_of)
                    .filter_map(|line| line.map(|line| thawed(&line)).transpose()),
            );
        }
        let packed = if self.has_compression { "event_zstd" } else { "NULL" };
        let sql = format!(
            "SELECT event_json, {packed} FROM transcript_events WHERE session_id = ? ORDER BY seq LIMIT ?"
        );
        lines.append(&mut sqlite.query(&sql, (session, rows), |row| {
            Ok(Some(bytes(row, 0))
                .filter(|json| !json.is_empty())
                .map_or_else(|| decompressed(&bytes(row, 1)), Ok))
        })?);
        Ok(lines)
    }
}

fn lines_of(archive: Line) -> Vec<Line> {
    match archive {
        Ok(file) => file
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty())
            .map(|line| Ok(line.to_vec()))
            .collect(),
        fault => vec![fault],
    }
}

/// The entry in a line of a cold archive, if it holds one.
fn thawed(line: &[u8]) -> Option<Vec<u8>> {
    let entry = |line: Json| {
        Some(
            line.get("row")
                .text("event_json")
                .filter(|_| line.text("kind") == Some("event"))?
                .into(),
        )
    };
    Parser::default().object(line, entry).ok()?
}
