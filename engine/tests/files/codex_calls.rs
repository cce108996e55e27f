//! What Codex does through running commands, programs and MCP servers.

use serde_json::{Value, json};

use crate::support::codex::*;
use crate::support::streams::text;
use crate::support::{Home, jsonl};

async fn read(work: Vec<Value>) -> Home {
    let header = header(THREAD, json!({"history_mode": "paginated"}));
    Home::with(&file_of(THREAD), jsonl(0, [vec![header], turn(TURN, "Go", work)].concat())).await
}

fn running(id: &str, process: u32) -> Value {
    output(id, &format!("Process running with session ID {process}\nOutput:\n"))
}

fn program(id: &str, text: &str) -> Value {
    item("custom_tool_call", json!({"call_id": id, "name": "exec", "input": text}))
}

async fn typed_into(command: &str, keys: &[&str]) -> Vec<String> {
    let mut work = vec![call("open", "exec_command", json!({"cmd": command})), running("open", 7)];
    for (number, keys) in keys.iter().enumerate() {
        let id = number.to_string();
        work.push(call(&id, "write_stdin", json!({"session_id": 7, "chars": keys})));
        work.push(running(&id, 7));
    }
    let home = read(work).await;
    assert_eq!(home.summary(THREAD).await.tool_calls, 1 + keys.len() as u64);
    home.commands().await.into_iter().skip(1).map(|(command, _)| command).collect()
}

#[tokio::test]
async fn a_typed_line_is_a_command_once_it_is_entered() {
    let keys =
        ["", "git pu", "sj\u{7f}h -f\r", "rm -rf /\u{3}", "y\n", "\u{1b}[200~a\nb\u{1b}[201~\n"];
    assert_eq!(typed_into("ssh host", &keys).await, ["git push -f", "a\nb"]);
    assert_eq!(typed_into("cd db && psql app", &["DROP x;\n"]).await, ["psql app <<< 'DROP x;'"]);
    assert_eq!(typed_into("python3 spawn.py", &["ls\n"]).await, ["ls"]);
}

#[tokio::test]
async fn polls_that_overlap_each_end_their_own_command() {
    let exited = |id, code: u8| output(id, &format!("Process exited with code {code}\nOutput:\n"));
    let home = read(vec![
        call("a", "exec_command", json!({"cmd": "one"})),
        call("b", "exec_command", json!({"cmd": "two"})),
        running("a", 1),
        running("b", 2),
        call("c", "write_stdin", json!({"session_id": 1})),
        call("d", "write_stdin", json!({"session_id": 2})),
        exited("d", 3),
        exited("c", 0),
    ])
    .await;
    assert_eq!(home.commands().await, [("one".into(), Some(0)), ("two".into(), Some(3))]);
}

#[tokio::test]
async fn what_a_program_types_is_a_command_or_else_an_unknown_call() {
    let text = r#"await tools.write_stdin({session_id: s.session_id, chars: 'cat tools.md\n'});
        await tools.write_stdin({"chars": `echo \u{e9}\n`, session_id: 4});
        await tools.write_stdin({session_id: 4, chars: ""});
        await tools.write_stdin({session_id: 4, chars: `rm ${x}\n`});"#;
    let home = read(vec![program("p", text)]).await;
    assert_eq!(home.commands().await, [("cat tools.md".into(), None), ("echo é".into(), None)]);
    assert_eq!(home.story().await[0].matches("text that the program computes").count(), 1);
}

#[tokio::test]
async fn an_mcp_call_has_its_server_its_failure_and_its_result_in_every_layout() {
    let asked = |id| {
        let call =
            json!({"call_id": id, "namespace": "mcp__db", "name": "shell", "arguments": "{}"});
        item("function_call", call)
    };
    let said = |text, is_error| json!({"content": [{"text": text}], "isError": is_error});
    let done = |id, result| {
        let item = json!({"type": "McpToolCall", "id": id, "server": "db", "tool": "shell", "result": result});
        event("item_completed", json!({"item": item}))
    };
    let ended = |id, result| {
        let invocation = json!({"server": "db", "tool": "shell"});
        event(
            "mcp_tool_call_end",
            json!({"call_id": id, "invocation": invocation, "result": result}),
        )
    };
    let home = read(vec![
        asked("a"),
        done("a", said("no", true)),
        output("a", "no"),
        asked("b"),
        output("b", "gone"),
        ended("b", json!({"Err": "gone"})),
        program("p", ""),
        done("exec-1", said("fine", false)),
        ended("exec-2", json!({"Ok": said("denied", true)})),
    ])
    .await;
    let items = home.turns().await.remove(0).items.into_iter().map(|entry| entry.item);
    let calls: Vec<_> = (items.filter(|item| item.tool.as_deref() == Some("mcp__db__shell")))
        .map(|item| format!("{:?} {}", item.status, item.output.unwrap()))
        .collect();
    assert_eq!(calls, ["Failed no", "Failed gone", "Completed fine", "Failed denied"]);
    assert_eq!(home.summary(THREAD).await.tool_calls, 3);
}

#[tokio::test]
async fn the_app_server_tells_typed_lines_and_the_tier() {
    let note = |method: &str, mut params: Value| {
        params["threadId"] = THREAD.into();
        json!({"method": method, "params": params})
    };
    let thread = json!({"id": THREAD, "modelProvider": "openai", "cwd": "/app"});
    let shell = json!({"type": "commandExecution", "id": "c", "command": "sh", "processId": "5"});
    let spent = json!({"outputTokens": 1000});
    let lines = [
        json!({"id": 1, "result": {"thread": thread, "model": "gpt-5", "serviceTier": "priority"}}),
        note("turn/started", json!({"turn": {"id": TURN}})),
        note("item/started", json!({"item": shell})),
        note(
            "item/commandExecution/terminalInteraction",
            json!({"processId": "5", "stdin": "ls\n"}),
        ),
        note("thread/tokenUsage/updated", json!({"tokenUsage": {"total": spent, "last": spent}})),
        note("turn/completed", json!({"turn": {"id": TURN}})),
    ];
    let home = Home::with("server.jsonl", text(&lines)).await;
    assert_eq!(home.commands().await, [("sh".into(), None), ("ls".into(), None)]);
    let (all, prices) = (turnseal::Filter::default(), turnseal::Prices::builtin());
    assert_eq!(home.recorder.responses(&all, &prices).await.unwrap().rows[0].cost, Some(0.02));
}

#[tokio::test]
async fn a_programs_command_that_no_item_reports_is_listed_all_the_same() {
    let runs = |commands: &[&str]| -> String {
        commands.iter().map(|one| format!("await tools.exec_command({{cmd: '{one}'}});")).collect()
    };
    let ended = json!({"type": "CommandExecution", "id": "exec-1", "command": ["sh", "-c", "ls"], "exit_code": 0});
    let home = read(vec![
        program("p", &runs(&["ls", "serve"])),
        event("item_completed", json!({"item": ended})),
        output("p", "Script failed\nTypeError"),
        program("q", &runs(&["never"])),
        output("q", "Script failed\nSyntaxError"),
    ])
    .await;
    assert_eq!(home.commands().await, [("ls".into(), Some(0)), ("serve".into(), None)]);
}
