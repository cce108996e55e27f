//! The pitfalls of Zed's threads.

use serde_json::json;

use crate::support::Home;

const DATABASE: &str = ".local/share/zed/threads/threads.db";
const SCHEMA: &str =
    "CREATE TABLE threads (id TEXT PRIMARY KEY, updated_at TEXT, data_type TEXT, data BLOB)";

#[tokio::test]
async fn a_message_that_grows_repeats_nothing_and_the_draft_stays_out() {
    let call = json!({"ToolUse": {"id": "c", "name": "terminal", "input": {"command": "make"}}});
    let result = json!({"content": {"Text": "Command \"make\" failed with exit code 2."}});
    let versions = [
        json!({"content": [call]}),
        json!({"content": [call, {"Text": "It fails."}], "tool_results": {"c": result}}),
    ];
    let home = Home::new();
    let sql = home.database(DATABASE, SCHEMA);
    for (step, reply) in (1_u64..).zip(versions) {
        let at = format!("2026-07-01T10:00:0{step}Z");
        let thread = json!({
            "title": "The build", "updated_at": at, "model": {"model": "m"}, "draft_prompt": "private draft",
            "messages": [{"User": {"id": "u", "content": [{"Text": "Build"}]}}, {"Agent": reply}],
            "cumulative_token_usage": {"input_tokens": 100 * step, "output_tokens": step},
        });
        let packed = zstd::encode_all(thread.to_string().as_bytes(), 1).unwrap();
        sql.execute("REPLACE INTO threads VALUES ('first', ?, 'zstd', ?)", (at, packed)).unwrap();
        home.import("").await;
    }
    let told = "user_message: Build | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
    assert_eq!(home.tokens("first").await, [200, 2, 0, 0].map(Some));
    assert!(!String::from_utf8(home.native().await).unwrap().contains("private"));
}
