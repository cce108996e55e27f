//! `mcp`, through the official client library.

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::support::{Home, NATIVE_ID};

pub(crate) struct Client(pub(crate) RunningService<RoleClient, ()>, tokio::process::Child);

impl Client {
    pub(crate) async fn start(home: &Home) -> Self {
        let mut server = tokio::process::Command::from(home.command("mcp")).spawn().unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        Self(().serve(pipes).await.unwrap(), server)
    }

    /// The answer, or the text of the error.
    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Value {
        let request = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(arguments.as_object().unwrap().clone());
        let result = json!(self.0.call_tool(request).await.unwrap());
        result.get("structuredContent").unwrap_or(&result["content"][0]["text"]).clone()
    }

    pub(crate) async fn end(mut self) {
        self.0.cancel().await.unwrap();
        assert!(self.1.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn every_tool_is_listed_as_read_only_and_answers() {
    let home = Home::imported();
    let client = Client::start(&home).await;
    let hit = client.call("search", json!({"text": "24:10"})).await["rows"][0].clone();
    let calls = [
        ("search", json!({"text": "DIVMOD", "ignore_case": true}), "divmod"),
        ("list_sessions", json!({"project": "tides", "agent": "claude"}), "/home/dev/tides"),
        ("read_session", json!({"session": NATIVE_ID}), "all 12 tests pass"),
        ("read_item", json!({"session": hit["session"], "item": hit["item"]}), "24:10"),
        ("list_commands", json!({"since": "2026-03-14"}), "git push --force"),
        ("list_files", json!({}), "table.py"),
    ];
    let tools = client.0.list_all_tools().await.unwrap();
    assert_eq!(tools.len(), calls.len());
    for (tool, (name, arguments, wanted)) in tools.iter().zip(calls) {
        assert_eq!(
            (&*tool.name, &json!(tool)["annotations"]["readOnlyHint"]),
            (name, &json!(true))
        );
        let answer = client.call(name, arguments).await;
        assert!(answer.is_object() && answer.to_string().contains(wanted), "{name}: {answer}");
    }
    let refusal = client.call("read_session", json!({"session": "nothing"})).await;
    assert!(refusal.as_str().unwrap().contains("nothing"));
    client.end().await;
}

#[tokio::test]
async fn answers_are_masked_and_their_pages_add_up() {
    let (home, secret) = (Home::new(), ["ghp_", "Zq8mK2vX9wL4nR7tY1bC6dF3hJ5pS0aE8gUi"].concat());
    let command = |n| {
        let (text, output) = (format!("login {secret} {n}"), "é".repeat(30_000));
        let item = json!({"type": "item", "id": format!("c{n}"), "kind": "command", "text": text, "output": output});
        format!("{item}\n")
    };
    let prompt = json!({"type": "turn_started", "prompt": format!("Use {secret}")});
    home.run("append s", &format!("{prompt}\n{}", (0..30).map(command).collect::<String>()));
    let client = Client::start(&home).await;
    let pages = async |tool: &str, mut arguments: Value, (next, from): (&str, &str)| {
        let mut pages = Vec::new();
        loop {
            let page = client.call(tool, arguments.clone()).await;
            let text = page.to_string();
            assert!(
                page.is_object() && text.len() < 50_000 && !text.contains(&secret[4..12]),
                "{tool}"
            );
            arguments[from] = page[next].clone();
            pages.push(page);
            if arguments[from].is_null() {
                return pages;
            }
        }
    };
    let count = |pages: &[Value], pointer: &str| -> usize {
        pages.iter().map(|page| page.pointer(pointer).unwrap().as_array().unwrap().len()).sum()
    };
    let by_offset = ("next_offset", "offset");
    assert_eq!(count(&pages("list_sessions", json!({}), by_offset).await, "/rows"), 1);
    assert_eq!(count(&pages("list_commands", json!({}), by_offset).await, "/rows"), 30);
    assert_eq!(count(&pages("search", json!({"text": "login"}), by_offset).await, "/rows"), 30);
    let read = pages("read_session", json!({"session": "s"}), ("next", "from")).await;
    assert_eq!((read.len() > 1, count(&read, "/turns/0/items")), (true, 31));
    let item = &read[0]["turns"][0]["items"][1]["id"];
    let whole = pages("read_item", json!({"session": "s", "item": item}), by_offset).await;
    let letters = whole.iter().map(|page| page["text"].as_str().unwrap().matches('é').count());
    assert_eq!(letters.sum::<usize>(), 30_000);
    client.end().await;
}
