//! OpenClaw's sessions, which are pi's entries in a database or in files.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::pi::sample;
use crate::support::{Home, jsonl};

const DATABASE: &str = ".openclaw/agents/main/agent/openclaw-agent.sqlite";
const SCHEMA: &str = "
    CREATE TABLE session_windows (session_id TEXT, session_key TEXT, spawned_by TEXT, created_at INTEGER, updated_at INTEGER);
    CREATE TABLE transcript_events (session_id TEXT, seq INTEGER, event_json TEXT, event_zstd BLOB, created_at INTEGER);
    CREATE TABLE auth_profile_store (store_json TEXT);
    INSERT INTO auth_profile_store VALUES ('private token');
    INSERT INTO session_windows VALUES ('first', 'agent:main:main', NULL, 1, 1);";
const TOLD: &str = "user_message: Go | command: ls [unknown] | assistant_message: Done.";

/// Every other entry is compressed.
fn add(sql: &Connection, entries: &[Value], from: usize) {
    for (seq, line) in (0_i64..).zip(jsonl(0, entries.to_vec()).lines()).skip(from) {
        let packed = (seq % 2 == 1).then(|| zstd::encode_all(line.as_bytes(), 1).unwrap());
        let row = (seq, packed.is_none().then_some(line), packed);
        sql.execute("INSERT INTO transcript_events VALUES ('first', ?, ?, ?, 1)", row).unwrap();
    }
}

#[tokio::test]
async fn rows_come_back_as_the_file_that_they_would_be() {
    let home = Home::new();
    let sql = home.database(DATABASE, SCHEMA);
    add(&sql, &sample()[..3], 0);
    home.import("").await;
    add(&sql, &sample(), 3);
    assert_eq!(home.import("").await.records, 2);
    assert_eq!(home.story().await, [TOLD]);
    assert_eq!(String::from_utf8(home.native().await).unwrap(), jsonl(0, sample()));
}

#[tokio::test]
async fn a_session_that_moved_from_a_file_into_the_database_counts_once() {
    let home = Home::with(".openclaw/agents/main/sessions/first.jsonl", jsonl(0, sample())).await;
    let before = home.summary("first").await;
    add(&home.database(DATABASE, SCHEMA), &sample(), 0);
    home.import("").await;
    assert_eq!(home.story().await, [TOLD]);
    assert_eq!((&*before.agent, before.usage), ("openclaw", home.summary("first").await.usage));
}

#[tokio::test]
async fn pis_file_in_its_workspace_stays_pis() {
    let home = Home::with(".openclaw/workspace/first.jsonl", jsonl(0, sample())).await;
    assert_eq!(home.summary("first").await.agent, "pi");
}

#[tokio::test]
async fn a_command_in_the_background_ends_when_its_process_is_polled() {
    let step = |tool: &str, details: Value| {
        let call =
            json!({"type": "toolCall", "id": tool, "name": tool, "arguments": {"command": "make"}});
        [
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "toolResult", "toolCallId": tool, "details": details}),
        ]
        .map(|message| json!({"type": "message", "message": message}))
    };
    let started = step("exec", json!({"status": "running", "sessionId": "s"}));
    let polled = step("process", json!({"status": "completed", "sessionId": "s", "exitCode": 1}));
    let entries = [&sample()[..2], &started, &polled].concat();
    let home = Home::with(".openclaw/agents/main/sessions/first.jsonl", jsonl(0, entries)).await;
    assert_eq!(home.commands().await, [("make".into(), Some(1))]);
}
