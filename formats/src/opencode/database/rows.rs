//! OpenCode's rows, and the lines that stand for them in a row track.
//!
//! Each line is shaped like the server's event for that change. A row's JSON is carried over as text,
//! so that no number, escape or order of keys is altered.

use std::collections::HashSet;
use std::io;

use serde_json::Value;

use crate::database::Stamp;
use crate::json::{Json, Parser};
use crate::opencode::turns;

/// The rows in the SQLite file or in the tree of files. The methods block.
pub(super) trait Rows: Send + Sync {
    /// Every session, the latest first, with a stamp that OpenCode changes in each turn.
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>>;

    /// A session's rows, its own among them, without their content.
    fn list(&self, session: &str) -> io::Result<Vec<(Row, Stamp)>>;

    /// A row's JSON.
    fn read(&self, session: &str, row: &Row) -> io::Result<Vec<u8>>;

    /// Where a row lies, for an error message.
    fn place(&self, session: &str, row: &Row) -> String;

    /// The rows whose removal OpenCode has recorded.
    fn removed(&self, _session: &str) -> io::Result<Vec<Row>> {
        Ok(Vec::new())
    }

    /// The last JSON of these removed rows, and of the parts of those that are messages.
    fn last_versions(&self, _: &str, _: &HashSet<Row>) -> io::Result<Vec<(Row, Vec<u8>)>> {
        Ok(Vec::new())
    }

    fn is_consistent(&self) -> bool {
        true
    }

    fn unread_tables(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Identifies a row within its session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Row {
    /// The session itself.
    #[default]
    Session,
    /// The message with this id.
    Message(String),
    /// A part, by its message's id and its own.
    Part(String, String),
    /// The message of version 2 with this id, which holds its content.
    Whole(String),
}

/// What the comparison needs to know about a line.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// What has changed.
    pub row: Row,
    /// Whether it is gone.
    pub is_removal: bool,
    /// When a session was last updated, or a message created, in Unix milliseconds.
    pub time: i64,
    /// Whether it is one of the user's messages.
    pub is_prompt: bool,
    /// Whether it is a part that is streaming, or a message after which the model has more to do.
    pub is_open: bool,
    /// Whether it is a message that sums up earlier ones.
    pub is_summary: bool,
    /// The place of a whole message in its session.
    pub seq: i64,
    /// Grows when a call within a whole message begins or ends, and when the message ends.
    pub progress: usize,
}

impl Row {
    /// The line for a version of this row. Its ids are added to `json` where that lacks them.
    ///
    /// # Errors
    ///
    /// If `json` is no JSON object: the place and the cause.
    pub fn version(&self, session: &str, json: &[u8]) -> Result<Vec<u8>, String> {
        let (kind, holder, ids) = match self {
            Self::Session => ("session.updated", "info", vec![("id", session)]),
            Self::Message(id) => {
                ("message.updated", "info", vec![("id", id.as_str()), ("sessionID", session)])
            }
            Self::Whole(id) => {
                ("message.v2.updated", "info", vec![("id", id.as_str()), ("sessionID", session)])
            }
            Self::Part(message, id) => {
                let ids = vec![("id", id.as_str()), ("sessionID", session), ("messageID", message)];
                ("message.part.updated", "part", ids)
            }
        };
        let json = encoding_rs::UTF_8.decode(json).0;
        let lacked = Parser::default().object(json.as_bytes(), |row| {
            let lacked = ids.iter().filter(|(key, id)| row.text(key) != Some(id));
            lacked.map(|(key, id)| format!(r#""{key}":{}"#, Value::from(*id))).collect::<Vec<_>>()
        })?;
        let (members, session) = (without_space(json.as_bytes()), Value::from(session));
        let members = members.get(1..).unwrap_or_default();
        let comma = if lacked.is_empty() || members == b"}" { "" } else { "," };
        let start = format!(
            r#"{{"type":"{kind}","properties":{{"sessionID":{session},"{holder}":{{{}{comma}"#,
            lacked.join(",")
        );
        Ok([start.as_bytes(), members, b"}}\n"].concat())
    }

    /// The line for this row's removal.
    pub fn removal(&self, session: &str) -> Vec<u8> {
        let (kind, properties) = match self {
            Self::Session => ("session.deleted", serde_json::json!({"sessionID": session})),
            Self::Message(id) => {
                ("message.removed", serde_json::json!({"sessionID": session, "messageID": id}))
            }
            Self::Whole(id) => {
                ("message.v2.removed", serde_json::json!({"sessionID": session, "messageID": id}))
            }
            Self::Part(message, id) => (
                "message.part.removed",
                serde_json::json!({"sessionID": session, "messageID": message, "partID": id}),
            ),
        };
        format!("{{\"type\":\"{kind}\",\"properties\":{properties}}}\n").into_bytes()
    }
}

impl Change {
    /// A function that reads a line, and gives `None` for one that cannot be read.
    pub fn reader() -> impl FnMut(&[u8]) -> Option<Self> + Send {
        let mut parser = Parser::default();
        move |line| parser.object(line, Self::of).ok()?
    }

    fn of(line: Json) -> Option<Self> {
        let about = line.get("properties");
        let (info, part) = (about.get("info"), about.get("part"));
        let id = |holder: Json, key| holder.text(key).map(str::to_owned);
        let (time, is_prompt) = (info.get("time"), info.text("role") == Some("user"));
        let (row, at, is_open) = match line.kind() {
            "session.updated" => (Row::Session, time.get("updated"), false),
            "message.updated" => {
                let is_done =
                    time.get("completed").exists() && turns::is_final(info.text("finish"));
                (Row::Message(id(info, "id")?), time.get("created"), !is_prompt && !is_done)
            }
            "message.part.updated" => {
                let is_open = part.get("state").text("status") == Some("running")
                    || part.get("time").get("start").exists()
                        && !part.get("time").get("end").exists();
                (Row::Part(id(part, "messageID")?, id(part, "id")?), Json::NOTHING, is_open)
            }
            "message.v2.updated" => {
                let is_open = match info.kind() {
                    "assistant" => {
                        !time.get("completed").exists() || !turns::is_final(info.text("finish"))
                    }
                    kind => kind == "user" || info.text("status") == Some("running"),
                };
                (Row::Whole(id(info, "id")?), time.get("created"), is_open)
            }
            "message.v2.removed" => (Row::Whole(id(about, "messageID")?), Json::NOTHING, false),
            "session.deleted" => (Row::Session, Json::NOTHING, false),
            "message.removed" => (Row::Message(id(about, "messageID")?), Json::NOTHING, false),
            "message.part.removed" => {
                (Row::Part(id(about, "messageID")?, id(about, "partID")?), Json::NOTHING, false)
            }
            _ => return None,
        };
        let time = at.time().map_or(0, |at| at.millis());
        let steps = |content: Json| match content.get("state").text("status") {
            None | Some("streaming") => 0,
            Some("running") => 1,
            Some(_) => 2,
        };
        Some(Self {
            row,
            is_removal: !line.kind().ends_with("updated"),
            time,
            is_prompt,
            is_open,
            is_summary: info.flag("summary") || info.kind() == "compaction",
            seq: info.get("seq").number().unwrap_or(0),
            progress: info.get("content").items().map(steps).sum::<usize>()
                + usize::from(info.get("time").get("completed").exists()),
        })
    }
}

/// Valid JSON without the white space between its tokens.
fn without_space(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest) = (Vec::with_capacity(json.len()), json);
    while let Some(&byte) = rest.first() {
        let length = if byte == b'"' { turnseal_core::json::string_end(rest) } else { 1 };
        let (token, after) = rest.split_at(length);
        if !byte.is_ascii_whitespace() {
            kept.extend_from_slice(token);
        }
        rest = after;
    }
    kept
}
