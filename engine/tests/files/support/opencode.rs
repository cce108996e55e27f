//! Sessions of OpenCode's, written to each of its channels.

use std::cell::Cell;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{Home, with};

pub(crate) const ID: &str = "ses_one";
const START: i64 = 1_780_000_000_000;
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id text PRIMARY KEY, parent_id text, directory text, title text,
        version text, revert text, time_created integer, time_updated integer);
    CREATE TABLE message (id text PRIMARY KEY, session_id text, time_updated integer, data text);
    CREATE TABLE part (id text PRIMARY KEY, message_id text, session_id text, time_updated integer, data text);
    CREATE TABLE event_sequence (aggregate_id text PRIMARY KEY, seq integer);
    CREATE TABLE event (aggregate_id text, seq integer, type text, data text);";

/// A message's `info`, and its parts.
pub(crate) type Message = (Value, Vec<Value>);

/// A session that began `second` seconds after the start.
pub(crate) fn info(id: &str, second: i64) -> Value {
    let time = json!({"created": START + second * 1000, "updated": START + second * 1000});
    json!({"id": id, "directory": "/app", "title": "New session - 2026", "version": "1.19.5", "time": time})
}

fn message(second: i64, info: Value, parts: impl IntoIterator<Item = Value>) -> Message {
    let id = format!("msg_{second:03}");
    let part =
        |(n, part)| with(part, json!({"id": format!("prt_{second:03}_{n}"), "messageID": id}));
    let parts = parts.into_iter().enumerate().map(part).collect();
    (with(json!({"id": id, "time": {"created": START + second * 1000}}), info), parts)
}

pub(crate) fn user(second: i64, parts: impl IntoIterator<Item = Value>) -> Message {
    message(second, json!({"role": "user"}), parts)
}

pub(crate) fn prompt(second: i64, text: &str) -> Message {
    user(second, [json!({"type": "text", "text": text})])
}

/// A message that is still being written, in answer to the one at `parent`.
pub(crate) fn working(second: i64, parent: i64, parts: impl IntoIterator<Item = Value>) -> Message {
    let info =
        json!({"role": "assistant", "parentID": format!("msg_{parent:03}"), "modelID": "m1"});
    message(second, info, parts)
}

pub(crate) fn completed((mut info, parts): Message, more: Value) -> Message {
    info["time"]["completed"] = (info["time"]["created"].as_i64().unwrap() + 500).into();
    (with(info, more), parts)
}

/// A whole request, of 10 tokens in and 3 out.
pub(crate) fn reply(second: i64, parent: i64, parts: impl IntoIterator<Item = Value>) -> Message {
    let parts: Vec<_> = parts.into_iter().collect();
    let reason = if parts.last().unwrap()["type"] == "tool" { "tool-calls" } else { "stop" };
    let tokens = json!({"total": 13, "input": 10, "output": 2, "reasoning": 1});
    let end = json!({"type": "step-finish", "reason": reason, "tokens": tokens});
    let parts = [json!({"type": "step-start"})].into_iter().chain(parts).chain([end]);
    completed(working(second, parent, parts), json!({"finish": reason, "tokens": tokens}))
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text, "time": {"start": START, "end": START}})
}

pub(crate) fn tool(name: &str, state: Value) -> Value {
    json!({"type": "tool", "tool": name, "callID": "call_0", "state": with(json!({"status": "completed"}), state)})
}

pub(crate) fn bash(command: &str, exit: Value) -> Value {
    tool(
        "bash",
        json!({"input": {"command": command}, "output": "out", "metadata": {"exit": exit}}),
    )
}

pub(crate) fn running(command: &str, output: &str) -> Value {
    let state =
        json!({"status": "running", "input": {"command": command}, "metadata": {"output": output}});
    tool("bash", state)
}

/// A prompt, a command of the same text, and a reply.
pub(crate) fn turn(second: i64, word: &str) -> [Message; 3] {
    let call = reply(second + 1, second, [bash(word, json!(0))]);
    [prompt(second, word), call, reply(second + 2, second, [text("Done.")])]
}

/// How [`Home::story`] tells such a turn.
pub(crate) fn told(word: &str) -> String {
    format!("user_message: {word} | command: {word} | assistant_message: Done.")
}

/// These messages under new ids, as in a fork.
pub(crate) fn copied(messages: &[Message], tag: &str) -> Vec<Message> {
    let text = serde_json::to_string(messages).unwrap();
    let text = text.replace("msg_", &format!("msg_{tag}")).replace("prt_", &format!("prt_{tag}"));
    serde_json::from_str(&text).unwrap()
}

pub(crate) fn export(info: &Value, messages: &[Message]) -> String {
    let messages = messages.iter().map(|(info, parts)| json!({"info": info, "parts": parts}));
    format!("{:#}\n", json!({"info": info, "messages": messages.collect::<Vec<_>>()}))
}

fn id(row: &Value) -> &str {
    row["id"].as_str().unwrap()
}

pub(crate) fn write_tree(home: &Home, info: &Value, messages: &[Message]) {
    let write = |folder: String, row: &Value| {
        home.write(&format!("storage/{folder}/{}.json", id(row)), format!("{row:#}"))
    };
    write("session/project".into(), info);
    for (message, parts) in messages {
        write(format!("message/{}", id(info)), message);
        parts.iter().for_each(|part| write(format!("part/{}", id(message)), part));
    }
}

/// The server's events for a message.
pub(crate) fn events((info, parts): &Message) -> Vec<Value> {
    let parts = parts.iter().map(|part| event("message.part.updated", json!({"part": part})));
    [event("message.updated", json!({"info": info}))].into_iter().chain(parts).collect()
}

pub(crate) fn event(kind: &str, properties: Value) -> Value {
    json!({"type": kind, "properties": properties})
}

/// A database that is open, as it is while OpenCode runs.
pub(crate) struct Database {
    pub(crate) sql: Connection,
    clock: Cell<i64>,
}

impl Database {
    pub(crate) fn new(path: &Path) -> Self {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let sql = Connection::open(path).unwrap();
        sql.execute_batch(&format!("PRAGMA synchronous = OFF; {SCHEMA}")).unwrap();
        Self { sql, clock: Cell::new(START) }
    }

    /// Notes an event, and returns its time.
    fn log(&self, session: &str, kind: &str, data: Value) -> i64 {
        let seq = self.clock.replace(self.clock.get() + 1);
        let event = (session, seq, format!("{kind}.1"), data.to_string());
        self.sql.execute("INSERT INTO event VALUES (?, ?, ?, ?)", event).unwrap();
        self.sql.execute("REPLACE INTO event_sequence VALUES (?, ?)", (session, seq)).unwrap();
        seq
    }

    pub(crate) fn session(&self, info: &Value, messages: &[Message]) {
        let sql = "REPLACE INTO session SELECT ?1 ->> 'id', ?1 ->> 'parentID', ?1 ->> 'directory',
            ?1 ->> 'title', ?1 ->> 'version', ?1 -> 'revert', ?1 ->> '$.time.created', ?1 ->> '$.time.updated'";
        self.sql.execute(sql, [info.to_string()]).unwrap();
        self.put(id(info), messages);
    }

    pub(crate) fn put(&self, session: &str, messages: &[Message]) {
        let data = |row: &Value| {
            let mut members = row.as_object().unwrap().clone();
            members.retain(|key, _| key != "id" && key != "messageID");
            Value::from(members).to_string()
        };
        for (info, parts) in messages {
            let at = self.log(session, "message.updated", json!({"info": info}));
            let row = (id(info), session, at, data(info));
            self.sql.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", row).unwrap();
            for part in parts {
                let at = self.log(session, "message.part.updated", json!({"part": part}));
                let row = (id(part), id(info), session, at, data(part));
                self.sql.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", row).unwrap();
            }
        }
    }

    pub(crate) fn remove(&self, session: &str, messages: &[Message]) {
        for (info, _) in messages {
            self.log(session, "message.removed", json!({"messageID": id(info)}));
            self.sql.execute("DELETE FROM message WHERE id = ?", [id(info)]).unwrap();
            self.sql.execute("DELETE FROM part WHERE message_id = ?", [id(info)]).unwrap();
        }
    }
}
