//! The pitfalls of Gemini CLI's chats.

use serde_json::{Value, json};
use turnseal::Tokens;

use crate::restore::restore;
use crate::support::{Home, jsonl, with};

const ID: &str = "5e551000-0000-4000-8000-000000000001";
/// The SHA-256 of `/work/app`.
const HASH: &str = "70467eff2e0a236497f0693901c782c674520c598f57e72b22e636e00311bd81";
const FILE: &str = ".gemini/tmp/app/chats/session-2026-07-01T10-00-5e551000.jsonl";

fn header(id: &str) -> Value {
    json!({"sessionId": id, "projectHash": HASH, "startTime": "2026-07-01T10:00:00Z"})
}

fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "user", "content": [{"text": text}]})
}

fn reply(id: &str, text: &str) -> Value {
    let tokens = json!({"input": 10, "cached": 4, "output": 2, "thoughts": 1});
    json!({"id": id, "type": "gemini", "content": text, "model": "pro", "tokens": tokens})
}

fn invented(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": [{"text": text}], "tokens": null})
}

fn calling(id: &str, calls: Value) -> Value {
    with(reply(id, ""), json!({"toolCalls": calls}))
}

fn answer(id: &str, response: Value) -> Value {
    json!([{"functionResponse": {"id": id, "name": "run_shell_command", "response": response}}])
}

fn shell(command: &str, status: &str, output: Option<&str>) -> Value {
    let result = output.map(|output| answer(command, json!({"output": output})));
    json!({"id": command, "name": "run_shell_command", "args": {"command": command}, "status": status, "result": result})
}

pub(crate) fn sample() -> Vec<Value> {
    let calls = json!([shell("ls", "success", Some("Output: é"))]);
    vec![header(ID), user("u", "Go"), calling("g", calls), reply("h", "Done."), user("v", "More")]
}

fn log(id: &str, lines: impl IntoIterator<Item = Value>) -> String {
    jsonl(0, [header(id)].into_iter().chain(lines))
}

async fn read(lines: impl IntoIterator<Item = Value>) -> Home {
    Home::with(FILE, log(ID, lines)).await
}

#[tokio::test]
async fn a_message_counts_once_however_often_it_is_written() {
    let thoughts = json!({"thoughts": [{"subject": "Plan", "description": "Look."}]});
    let first = with(reply("g", "Looking."), thoughts);
    let parts = json!([{"text": "**Plan** Look.", "thought": true}, {"text": "Looking."}]);
    let home = read([
        user("u", "Go"),
        with(first.clone(), json!({"tokens": null})),
        with(first.clone(), json!({"toolCalls": [shell("ls", "scheduled", None)]})),
        with(first.clone(), json!({"toolCalls": [shell("ls", "success", Some("Output: a"))]})),
        json!({"id": "r", "type": "user", "content": answer("ls", json!({"output": "Output: a"}))}),
        reply("h", "Done."),
        json!({"$patch": {"updates": [{"id": "g", "content": parts}]}}),
        json!({"$set": {"summary": "Listing", "messages": [user("u", "Go"), with(first, json!({"content": parts}))]}}),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "user_message: Go | reasoning: Plan: Look. | assistant_message: Looking. | command: ls | assistant_message: Done."
        ]
    );
    let summary = home.summary(ID).await;
    assert_eq!(summary.usage, Tokens { input: 12, output: 6, cache_read: 8, cache_write: 0 });
    assert_eq!((summary.tool_calls, summary.title.unwrap()), (1, "Listing".into()));
}

#[tokio::test]
async fn how_a_command_ended_is_read_from_its_result() {
    let wrapped = "<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>";
    let early = "Command: early\nDirectory: (root)\nOutput: x\nError: (none)\nExit Code: 3\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7";
    let refusal = json!({"error": "Tool \"run_shell_command\" was canceled by the user."});
    let calls = json!([
        shell("fails", "success", Some(wrapped)),
        shell("early", "success", Some(early)),
        shell("quotes", "success", Some("Output: Exit Code: 9\nmore\nProcess Group PGID: 7")),
        shell("killed", "success", Some("Output: (empty)\nSignal: 9")),
        shell("serves", "success", Some("Command moved to background (PID: 7).")),
        shell(
            "stopped",
            "success",
            Some("Command was cancelled by user before it could complete.")
        ),
        shell("refused", "scheduled", None),
    ]);
    let home = read([
        user("u", "Go"),
        calling("g", calls),
        json!({"id": "r", "type": "user", "content": answer("refused", refusal)}),
        invented("i", "[The previous response was interrupted before it completed.]"),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Cancelled] user_message: Go | command: fails [failed] | command: early [failed] | command: quotes | command: killed [failed] | command: serves | command: stopped [cancelled] | command: refused [declined]"
        ]
    );
    let codes: Vec<_> = home.commands().await.into_iter().map(|(_, code)| code).collect();
    assert_eq!(codes, [Some(2), Some(3), Some(0), None, None, None, None]);
    assert_eq!(home.turns().await[0].items[1].item.output.as_deref(), Some("no"));
}

#[tokio::test]
async fn erased_turns_stay_and_are_marked() {
    let home = read([
        user("1", "Kept"),
        reply("g", "Yes."),
        user("2", "Rewound"),
        json!({"$rewindTo": "2"}),
        user("3", "Removed"),
        json!({"$patch": {"removeIds": ["3"]}}),
        user("4", "Replaced"),
        json!({"$set": {"messages": [user("1", "Kept")]}}),
        user("5", "Last"),
        json!({"$patch": {"removeIds": ["1", "g"]}}),
    ])
    .await;
    let undone: Vec<_> = home.turns().await.iter().map(|turn| turn.undone).collect();
    assert_eq!(undone, [false, true, true, true, false]);
    assert!(read([user("1", "A"), json!({"$rewindTo": "unknown"})]).await.turns().await[0].undone);
}

#[tokio::test]
async fn a_compaction_repeats_nothing_and_undoes_nothing() {
    let home = read([
        user("1", "Go"),
        reply("2", "Gone."),
        user("3", "<state_snapshot>went</state_snapshot>"),
        invented("4", "Got it. Thanks for the additional context!"),
        user("5", "Go"),
        invented("6", "Gone."),
        json!({"$patch": {"removeIds": ["1", "2"]}}),
        user("7", "Go"),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "user_message: Go | assistant_message: Gone. | compaction: ",
            "[Interrupted] user_message: Go"
        ]
    );
}

#[tokio::test]
async fn only_what_the_person_typed_is_a_prompt() {
    let own = "I ran the following shell command:\n```sh\necho \\`id\\`\n```\n\nThis produced the following result:\n```\nme\n```";
    let home = read([
        user("1", "<session_context>\nToday</session_context>"),
        with(user("2", "The whole template"), json!({"displayContent": "/review"})),
        json!({"id": "3", "type": "error", "content": "Quota exceeded"}),
        user("4", own),
        json!({"id": "5", "type": "user", "content": [{"text": "See @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "a"}]}),
        json!({"id": "6", "type": "info", "content": "Request cancelled."}),
    ])
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Failed] user_message: /review | error: Quota exceeded",
            "command: echo `id`",
            "[Cancelled] user_message: See @a"
        ]
    );
}

#[tokio::test]
async fn the_hash_picks_the_working_directory() {
    let context =
        |list| user("c", &format!("<session_context>\n- **Workspace Directories:**\n{list}"));
    for (list, cwd) in
        [("  - /lib\n  - /work/app\n", "/work/app"), ("  - /real/app\n", "/real/app")]
    {
        assert_eq!(read([context(list)]).await.summary(ID).await.cwd.unwrap(), cwd);
    }
    let edit = |file: &str, status: &str, shown: &str| {
        let display = json!({"filePath": shown, "fileDiff": "--- a\n+++ a\n@@ -0,0 +1,1 @@\n+x\n"});
        json!({"id": file, "name": "write_file", "args": {"file_path": file}, "status": status, "resultDisplay": display})
    };
    let calls = [edit("/etc/x", "error", "/etc/x"), edit("src/a", "success", "/work/app/src/a")];
    assert_eq!(read([calling("g", json!(calls))]).await.files().await, ["Add /work/app/src/a"]);
}

#[tokio::test]
async fn both_layouts_are_one_session_whose_responses_are_its_own() {
    let messages = [user("u", "Go"), reply("g", "Gone.")];
    let document = with(header(ID), json!({"messages": messages}));
    let expected = read(messages.clone()).await.story().await;
    for text in [format!("{document}"), format!("{document:#}")] {
        let home = Home::with("chat.json", text).await;
        assert_eq!(home.story().await, expected);
        home.put(FILE, log(ID, messages.clone())).await;
        home.put("other.jsonl", log("other", messages.clone())).await;
        let inputs: Vec<_> = home.list().await.iter().map(|summary| summary.usage.input).collect();
        assert_eq!(inputs, [6, 6]);
    }
}

#[tokio::test]
async fn a_document_is_known_however_late_it_says_what_it_is() {
    let messages: Vec<_> = (0..300).map(|id| user(&id.to_string(), "Count")).collect();
    let document =
        with(json!({"messages": messages}), with(header(ID), json!({"kind": "subagent"})));
    let home = Home::with("chat.json", format!("{document:#}")).await;
    assert_eq!((home.summary(ID).await.prompts, home.turns().await[0].items.len()), (0, 300));
}

#[tokio::test]
async fn a_half_written_header_and_other_json_are_no_session() {
    let (home, text) = (Home::new(), log(ID, [user("u", "Go"), json!({"$merge": {}})]));
    home.put(FILE, &text[..text.find('}').unwrap()]).await;
    home.put("a.json", json!({"sessionId": ID, "messages": [user("u", "Go")]}).to_string()).await;
    assert!(home.list().await.is_empty());
    home.put(FILE, text).await;
    assert_eq!(
        home.story().await,
        ["[Interrupted] user_message: Go | unknown: line 3 has the unknown type `$merge`"]
    );
}

#[tokio::test]
async fn a_session_comes_back_with_its_subagent() {
    let (home, child) = (Home::new(), format!(".gemini/tmp/app/chats/{ID}/child.jsonl"));
    let opening = with(header("child"), json!({"kind": "subagent", "directories": ["/work/app"]}));
    let context = user("c", "<session_context>**Workspace Directories:**\n  - /work/app\n");
    home.put("download.jsonl", log(ID, [context])).await;
    home.put(&child, jsonl(0, [opening, user("u", "Count")])).await;
    let summary = home.summary("child").await;
    assert_eq!((summary.parent, summary.prompts), (Some(home.summary(ID).await.id), 0));
    let paths: Vec<_> = restore(&home, ID).await.into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths, [&child, FILE]);
}

#[tokio::test]
async fn the_clients_nudges_are_no_prompts_and_tools_tokens_are_input() {
    let tokens = json!({"tokens": {"input": 10, "cached": 4, "tool": 7}});
    let home = read([
        user("u", "Go"),
        user("v", "System: Please continue."),
        user("w", "System: Potential loop detected. Details: none."),
        with(reply("g", "Done."), tokens),
    ])
    .await;
    let summary = home.summary(ID).await;
    assert_eq!((summary.prompts, summary.usage.input, home.turns().await.len()), (1, 13, 1));
}

#[tokio::test]
async fn the_project_root_gives_the_folder_if_its_hash_is_the_chats() {
    for (root, cwd) in [("/work/app", Some("/work/app")), ("/work/other", None)] {
        let home = Home::new();
        home.write(".gemini/tmp/app/.project_root", root);
        home.write(FILE, log(ID, [user("u", "Go")]));
        assert!(home.import(".gemini").await.notes.is_empty());
        assert_eq!(home.summary(ID).await.cwd.as_deref(), cwd);
        assert_eq!(home.import(".gemini").await.records, 0);
        assert_eq!(restore(&home, ID).await.len(), 1);
    }
}
