//! The pitfalls of Cline's sessions and tasks, and of Roo Code's.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::{Home, with};

const START: u64 = 1_780_000_000_000;
const FILE: &str = ".cline/data/sessions/first/first.messages.json";

fn user(text: &str) -> Value {
    let text = format!(r#"<user_input mode="act">{text}</user_input>"#);
    json!({"role": "user", "content": [{"type": "text", "text": text}]})
}

fn reply(block: Value) -> Value {
    let metrics = json!({"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60, "cacheWriteTokens": 10});
    json!({"role": "assistant", "content": [block], "modelInfo": {"id": "m"}, "metrics": metrics})
}

fn document(messages: &[Value]) -> String {
    let dated = |(message, ts): (&Value, u64)| {
        with(message.clone(), json!({"id": format!("m{ts}"), "ts": ts}))
    };
    let messages = Vec::from_iter(messages.iter().zip(START..).map(dated));
    let head =
        format!(r#"{{"updated_at": {}, "agent": "lead", "sessionId": "first""#, messages.len());
    format!("{head}, \"messages\": {:#}}}\n", json!(messages))
}

pub(crate) fn sample() -> Files {
    let input = json!({"commands": ["ls", {"command": "make", "args": ["a b"]}]});
    let endings = json!([
        {"query": "ls", "result": "Makefile", "success": true},
        {"query": "make", "result": "", "error": "Command exited with code 2", "success": false},
    ]);
    let messages = [
        user("Build"),
        reply(json!({"type": "tool_use", "id": "c", "name": "run_commands", "input": input})),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": endings}]}),
        reply(json!({"type": "text", "text": "It fails."})),
    ];
    let manifest =
        json!({"session_id": "first", "cwd": "/app", "metadata": {"title": "The build"}});
    vec![
        (FILE.into(), document(&messages)),
        (FILE.replace(".messages", ""), format!("{manifest:#}")),
        (
            FILE.replace(".messages", ".compaction"),
            json!({"messages": [user("Summary")]}).to_string(),
        ),
    ]
}

/// A task in this folder of an editor's settings.
pub(crate) fn task(extension: &str) -> Files {
    let say = |role: &str, texts: &[&str]| {
        let blocks = Vec::from_iter(texts.iter().map(|text| json!({"type": "text", "text": text})));
        json!({"role": role, "content": blocks, "ts": START})
    };
    let folder =
        "<environment_details>\n# Current Working Directory (/app) Files\n</environment_details>";
    let edit = "<replace_in_file><path>a.txt</path><diff>\n------- SEARCH\na\n=======\nb\n+++++++ REPLACE\n</diff></replace_in_file>";
    let history = json!([
        say("user", &["<task>\nClean up\n</task>", folder]),
        say(
            "assistant",
            &[
                "<thinking>Easy, with no <read_file>.</thinking><execute_command><command>rm -r out</command></execute_command>"
            ]
        ),
        say(
            "user",
            &["[execute_command for 'rm -r out'] Result:", "The user denied this operation."]
        ),
        say("assistant", &[edit]),
        say(
            "user",
            &["[replace_in_file for 'a.txt'] Result:\nThe content was successfully saved."]
        ),
        say("assistant", &["<attempt_completion><result>Clean.</result></attempt_completion>"]),
    ]);
    let request = |ts: u64, say: &str| {
        let text =
            json!({"tokensIn": 10, "tokensOut": 2, "cacheReads": 30, "cacheWrites": 4}).to_string();
        json!({"ts": START + ts, "type": "say", "say": say, "text": text})
    };
    let shown = json!([
        request(1, "api_req_started"),
        request(2, "api_req_started"),
        request(3, "deleted_api_reqs")
    ]);
    [("api_conversation_history", history), ("ui_messages", shown)]
        .map(|(name, json)| {
            (format!(".config/{extension}/tasks/first/{name}.json"), json.to_string())
        })
        .into()
}

#[tokio::test]
async fn each_command_of_a_call_ends_by_itself_and_the_cache_is_taken_out_of_the_input() {
    let home = Home::holding(&sample()).await;
    assert_eq!(home.commands().await, [("ls".into(), Some(0)), ("make 'a b'".into(), Some(2))]);
    assert_eq!(home.tokens("first").await, [60, 10, 120, 20].map(Some));
    let summary = home.summary("first").await;
    assert_eq!((summary.title.unwrap(), summary.cwd.unwrap()), ("The build".into(), "/app".into()));
}

#[tokio::test]
async fn a_tasks_calls_are_read_from_its_text() {
    let home = Home::holding(&task("Code/User/globalStorage/saoudrizwan.claude-dev")).await;
    let told = "user_message: Clean up | reasoning: Easy, with no <read_file>. | command: rm -r out [declined] | file_change: a.txt | assistant_message: Clean.";
    assert_eq!(home.story().await, [told]);
    assert_eq!(home.files().await, ["Update /app/a.txt"]);
    assert_eq!(home.tokens("first").await, [20, 4, 60, 8].map(Some));
}

#[tokio::test]
async fn a_file_that_is_rewritten_at_each_step_is_stored_once() {
    let (home, mut messages) = (Home::new(), Vec::new());
    for turn in 0..20 {
        messages.extend([
            user(&format!("{turn} {}", "word ".repeat(400))),
            reply(json!({"type": "text", "text": "ok"})),
        ]);
        home.put(FILE, document(&messages)).await;
    }
    let (whole, stored) = (document(&messages), home.stored_bytes().await);
    assert!(stored < 2 * whole.len(), "{stored} bytes for a file of {}", whole.len());
    assert_eq!(home.turns().await.len(), 20);
    assert_eq!(home.tokens("first").await, [600, 100, 1200, 200].map(Some));
    assert!(home.native().await == whole.as_bytes());
}

#[tokio::test]
async fn a_failure_is_no_refusal_and_an_mcp_server_tells_of_its_own() {
    let step = |id: &str, result: Value| {
        let result = with(json!({"type": "tool_result", "tool_use_id": id}), result);
        [
            reply(json!({"type": "tool_use", "id": id, "name": id, "input": {}})),
            json!({"role": "user", "content": [result]}),
        ]
    };
    let failed = step("a", json!({"is_error": true, "content": "EACCES: permission denied"}));
    let mcp = step("b", json!({"content": json!({"content": [], "isError": true}).to_string()}));
    let home = Home::with(FILE, document(&[&[user("Go")][..], &failed, &mcp].concat())).await;
    assert_eq!(home.story().await[0].matches("[failed]").count(), 2);
}
