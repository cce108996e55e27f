//! Lists a chat in the editor's `state.vscdb`. The table of login tokens is never read, and of a
//! chat's own row, which holds keys and the unsent draft, only a few members are.

use std::collections::{BTreeMap, HashMap};
use std::io;

use serde_json::json;
use turnseal_core::Timestamp;

use super::bubbles::PERSON;
use crate::database::lines::{Line, Lines, line_with, only};
use crate::database::sqlite::{Sqlite, bytes, text};
use crate::database::stamp::digest;
use crate::database::{Header, Stamp};
use crate::json::{Json, Parser};

pub(super) struct Database {
    has_headers: bool,
}

/// The range of the keys of a chat's bubbles.
fn bubbles(chat: &str) -> [String; 2] {
    [format!("bubbleId:{chat}:"), format!("bubbleId:{chat};")]
}

/// A write replaces the row, which gives it a new row id.
fn version(row: &rusqlite::Row) -> [Option<i64>; 2] {
    [1, 2].map(|column| row.get(column).ok())
}

fn read_chat<T>(sqlite: &Sqlite, chat: &str, read: impl FnOnce(Json) -> T) -> io::Result<T> {
    let sql = "SELECT value FROM cursorDiskKV WHERE key = 'composerData:' || ?";
    let json = only(sqlite.query(sql, [chat], |row| Ok(bytes(row, 0)))?, chat)?;
    Parser::default()
        .object(&json, read)
        .map_err(|cause| io::Error::other(format!("row composerData:{chat}: {cause}")))
}

/// A bubble's time and line. `prompt` is given for those that the chat lists, and is the id of the
/// last prompt so far. A prompt's line names the one before it, which shows where the person went back.
fn line(bubble: &[u8], prompt: Option<&mut String>) -> (Option<Timestamp>, Line) {
    let read = |bubble: Json| {
        let at = bubble
            .get("createdAt")
            .time()
            .or(bubble.get("timingInfo").get("clientRpcSendTime").time());
        (at, bubble.text("bubbleId").filter(|_| bubble.count("type") == PERSON).map(str::to_owned))
    };
    let (at, own) = Parser::default().object(bubble, read).unwrap_or_default();
    let mut fields = json!({"type": "bubble", "timestamp": at});
    if let Some((prompt, own)) = prompt.zip(own) {
        fields["after"] = std::mem::replace(prompt, own).into();
    }
    (at, line_with(&fields, "bubble", bubble))
}

impl Lines for Database {
    const TABLES: &[&str] = &["composerHeaders", "cursorDiskKV"];

    fn recognise(tables: &BTreeMap<String, String>) -> Option<Self> {
        tables
            .contains_key("cursorDiskKV")
            .then(|| Self { has_headers: tables.contains_key("composerHeaders") })
    }

    fn sessions(&self, sqlite: &Sqlite) -> io::Result<Vec<(String, Stamp)>> {
        let sql = "SELECT substr(key, 14), rowid, octet_length(value) FROM cursorDiskKV
            WHERE key > 'composerData:' AND key < 'composerData;' AND octet_length(value) > length('null') ORDER BY rowid DESC";
        sqlite.query(sql, [], |row| Ok((text(row, 0), Some(digest(version(row))))))
    }

    fn stamp(&self, sqlite: &Sqlite, chat: &str) -> io::Result<(Stamp, usize)> {
        let sql =
            "SELECT NULL, rowid, octet_length(value) FROM cursorDiskKV WHERE key > ? AND key < ?";
        let rows: Vec<_> = sqlite.query(sql, bubbles(chat), |row| Ok(version(row)))?;
        Ok((Some(digest(&rows)), rows.len()))
    }

    fn header(&self, sqlite: &Sqlite, chat: &str) -> io::Result<Header> {
        let sql = "SELECT value ->> '$.subagentInfo.parentComposerId' FROM composerHeaders WHERE composerId = ? AND json_valid(value)";
        let listed: Vec<Option<String>> = if self.has_headers {
            sqlite.query(sql, [chat], |row| Ok(row.get(0).ok()))?
        } else {
            Vec::new()
        };
        read_chat(sqlite, chat, |own| {
            let parent = own.get("subagentInfo").text("parentComposerId").map(str::to_owned);
            let line = json!({
                "type": "session",
                "id": chat,
                "timestamp": own.get("createdAt").time(),
                "title": own.text("name"),
                "cwd": own.get("workspaceIdentifier").get("uri").text("fsPath"),
                "branch": own.text("createdOnBranch"),
                "model": own.get("modelConfig").text("modelName"),
                "updated_at": own.get("lastUpdatedAt").time(), "usage": own.get("usageData").to_value(),
            });
            let updated_at =
                own.get("lastUpdatedAt").time().or(own.get("createdAt").time()).unwrap_or_default();
            Header {
                parent: listed.into_iter().flatten().next().or(parent),
                updated_at,
                line: line.to_string().into_bytes(),
            }
        })
    }

    fn lines(&self, sqlite: &Sqlite, chat: &str) -> io::Result<Vec<Line>> {
        let (order, inline) = read_chat(sqlite, chat, |own| {
            let order = own
                .get("fullConversationHeadersOnly")
                .items()
                .filter_map(|header| header.text("bubbleId"));
            (
                Vec::from_iter(order.map(str::to_owned)),
                Vec::from_iter(
                    own.get("conversation").items().map(|bubble| bubble.to_string().into_bytes()),
                ),
            )
        })?;
        let sql = "SELECT substr(key, length(?1) + 1), value FROM cursorDiskKV WHERE key > ?1 AND key < ?2 AND octet_length(value) > 0";
        let mut rows: HashMap<_, _> =
            sqlite.query(sql, bubbles(chat), |row| Ok((text(row, 0), bytes(row, 1))))?;
        let (listed, mut prompt) = (
            inline.into_iter().chain(order.iter().filter_map(|id| rows.remove(id))),
            String::new(),
        );
        let listed = Vec::from_iter(listed.map(|bubble| line(&bubble, Some(&mut prompt))));
        // A bubble that the chat does not list goes before the first one that is later.
        let mut others = Vec::from_iter(rows.into_values().map(|bubble| line(&bubble, None)));
        others.sort();
        let (mut others, mut lines) = (others.into_iter().peekable(), Vec::new());
        for (at, own) in listed {
            lines.extend(
                std::iter::from_fn(|| others.next_if(|other| other.0 < at)).map(|(_, other)| other),
            );
            lines.push(own);
        }
        lines.extend(others.map(|(_, other)| other));
        Ok(lines)
    }
}
