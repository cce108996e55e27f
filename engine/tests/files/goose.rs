//! The pitfalls of Goose's database.

use serde_json::json;

use crate::support::Home;

const DATABASE: &str = ".local/share/goose/sessions/sessions.db";
const SCHEMA: &str = "
    CREATE TABLE sessions (id TEXT, name TEXT, working_dir TEXT, created_at TEXT, updated_at TEXT, extension_data TEXT,
        accumulated_input_tokens INTEGER, accumulated_output_tokens INTEGER, accumulated_cache_read_tokens INTEGER);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT, content_json TEXT, created_timestamp INTEGER);
    INSERT INTO sessions VALUES ('20260701_1', 'The build', '/app', '2026-07-01 10:00:00', '2026-07-01 10:00:05', 'private key', 100, 7, 60);";

#[tokio::test]
async fn rows_that_are_written_anew_repeat_nothing_and_settings_stay_out() {
    let call = json!({"name": "developer__shell", "arguments": {"command": "make"}});
    let result = json!({"content": [{"type": "text", "text": "no rule"}], "structuredContent": {"exit_code": 2}});
    let messages = [
        ("user", json!({"type": "text", "text": "Build"})),
        ("assistant", json!({"type": "toolRequest", "id": "c", "toolCall": {"value": call}})),
        ("user", json!({"type": "toolResponse", "id": "c", "toolResult": {"value": result}})),
        ("assistant", json!({"type": "text", "text": "It fails."})),
    ];
    let home = Home::new();
    let sql = home.database(DATABASE, SCHEMA);
    for count in [2, 4] {
        sql.execute("DELETE FROM messages", []).unwrap();
        for ((role, block), at) in messages[..count].iter().zip(1_782_900_000..) {
            let row = (role, json!([block]).to_string(), at);
            sql.execute("INSERT INTO messages VALUES (NULL, '20260701_1', ?, ?, ?)", row).unwrap();
        }
        home.import("").await;
    }
    let told = "user_message: Build | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.tokens("20260701_1_100000").await, [40, 7, 60, 0].map(Some));
    assert!(!String::from_utf8(home.native().await).unwrap().contains("private"));
}
