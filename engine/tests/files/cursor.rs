//! The pitfalls of Cursor's transcripts and of its editor's database.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::streams::text;
use crate::support::{Home, with};

const DATABASE: &str = ".config/Cursor/User/globalStorage/state.vscdb";
const SCHEMA: &str = "
    CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
    CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
    INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', 'private token');
    INSERT INTO cursorDiskKV VALUES ('settings', 'private setting');";

pub(crate) fn sample() -> Files {
    let say = |role: &str, content: Value| json!({"role": role, "message": {"content": content}});
    let asked = "<timestamp>Monday, Sep 14, 2026, 11:35 AM (UTC-7)</timestamp>\n<user_query>\nBuild\n</user_query>";
    let lines = [
        say("user", json!([{"type": "text", "text": asked}])),
        say(
            "assistant",
            json!([
                {"type": "text", "text": "[REDACTED]"},
                {"type": "tool_use", "name": "Read", "input": {"path": "/my-work/app/src/a.c"}},
                {"type": "tool_use", "name": "Shell", "input": {"command": "make"}},
            ]),
        ),
        say("assistant", json!([{"type": "text", "text": "Built."}])),
        json!({"type": "turn_ended", "status": "success"}),
    ];
    vec![(".cursor/projects/my-work-app/agent-transcripts/first/first.jsonl".into(), text(&lines))]
}

fn save(sql: &Connection, bubbles: &[Value]) {
    let put = |key: String, value: Value| {
        sql.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, value.to_string())).unwrap()
    };
    // The ids sort against the order of the conversation.
    let ids = Vec::from_iter(
        (0..bubbles.len()).map(|place| json!({"bubbleId": format!("b{}", 9 - place)})),
    );
    for (bubble, id) in bubbles.iter().zip(&ids) {
        put(
            format!("bubbleId:first:{}", id["bubbleId"].as_str().unwrap()),
            with(bubble.clone(), id.clone()),
        );
    }
    let chat = json!({
        "name": "The build", "createdAt": 1_780_000_000_000_u64, "fullConversationHeadersOnly": ids,
        "blobEncryptionKey": "private key", "text": "private draft",
    });
    put("composerData:first".into(), chat);
}

fn command(status: &str, result: Value) -> Value {
    let params = json!({"command": "make"}).to_string();
    let call = json!({"name": "run_terminal_command_v2", "status": status, "rawArgs": "{}", "params": params, "result": result.to_string()});
    json!({"type": 2, "toolFormerData": call})
}

#[tokio::test]
async fn a_transcript_has_no_results_or_tokens_and_names_its_folder_only_by_a_slug() {
    let home = Home::holding(&sample()).await;
    let summary = home.summary("first").await;
    assert_eq!(summary.cwd.unwrap(), "/my-work/app");
    assert_eq!(summary.started_at, "2026-09-14T18:35:00Z".parse().unwrap());
    assert_eq!(home.commands().await, [("make".into(), None)]);
    assert_eq!(home.tokens("first").await, [None; 4]);
}

#[tokio::test]
async fn an_open_database_is_read_as_it_changes_and_keeps_its_secrets() {
    let (home, prompt) = (Home::new(), json!({"type": 1, "text": "Build"}));
    let sql = home.database(DATABASE, SCHEMA);
    save(&sql, &[prompt.clone(), command("loading", json!({}))]);
    home.import(DATABASE).await;
    let reply = json!({"type": 2, "text": "It fails.", "tokenCount": {"inputTokens": 50, "outputTokens": 3}});
    save(&sql, &[prompt, command("completed", json!({"exitCodeV2": 2})), reply]);

    // The editor is in the middle of a write.
    sql.execute_batch("BEGIN IMMEDIATE; DELETE FROM cursorDiskKV").unwrap();
    let before = std::fs::read(home.path(DATABASE)).unwrap();
    home.import(DATABASE).await;
    sql.execute_batch("ROLLBACK").unwrap();
    assert!(std::fs::read(home.path(DATABASE)).unwrap() == before);

    let told = "user_message: Build | command: make [failed] | assistant_message: It fails.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.tokens("first").await, [Some(50), Some(3), None, None]);
    assert!(!String::from_utf8(home.native().await).unwrap().contains("private"));
    assert_eq!(home.import(DATABASE).await.records, 0);
}

#[tokio::test]
async fn an_edited_prompt_undoes_the_turns_from_there_on() {
    let (home, prompt) = (Home::new(), |text| json!({"type": 1, "text": text}));
    let sql = home.database(DATABASE, SCHEMA);
    sql.execute("INSERT INTO cursorDiskKV VALUES ('composerData:gone', 'null')", []).unwrap();
    for prompts in [&["A", "B", "C"][..], &["A", "D"], &["A", "D", "E"]] {
        save(&sql, &Vec::from_iter(prompts.iter().copied().map(prompt)));
        assert!(home.import(DATABASE).await.notes.is_empty());
    }
    let undone = Vec::from_iter(home.turns().await.iter().map(|turn| turn.undone));
    assert_eq!(undone, [false, true, true, false, false]);
}
