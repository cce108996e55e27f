//! Calls that an MCP server, the host or an extension answers, read from the event that ends each.

use turnseal_core::{Detail, Item, ItemStatus};

use crate::json::Json;
use crate::sink;
use crate::text::gist;

/// A tool's name with that of its MCP server, as Claude Code writes it too.
pub(crate) fn mcp_name(server: &str, tool: &str) -> String {
    let server = server.strip_prefix("mcp__").unwrap_or(server);
    format!("mcp__{}__{tool}", server.strip_suffix("__").unwrap_or(server))
}

/// An `McpToolCall` or `DynamicToolCall` item, or the event that earlier layouts have for one.
pub(super) fn call(event: Json) -> Item {
    let asked = Some(event.get("invocation")).filter(|own| own.exists()).unwrap_or(event);
    let outcome = event.get("result");
    let result = Some(outcome.get("Ok")).filter(|own| own.exists()).unwrap_or(outcome);
    let error = event.get("error");
    let error = error.text("message").or(error.str()).or(outcome.text("Err"));
    let has_failed = error.is_some()
        || result.flag("isError")
        || event.text("status") == Some("failed")
        || event.get("success").exists() && !event.flag("success");
    let structured = result.get("structuredContent");
    let texts = [result.get("content"), event.get("content_items")].map(Json::joined_text);
    let output = (error.map(str::to_owned))
        .or(texts.into_iter().find(|text| !text.is_empty()))
        .or_else(|| structured.exists().then(|| structured.to_string()));
    let (tool, arguments) = (asked.text("tool").unwrap_or("tool"), asked.get("arguments"));
    let name = asked.text("server").map_or_else(|| tool.to_owned(), |own| mcp_name(own, tool));
    Item {
        status: if has_failed { ItemStatus::Failed } else { ItemStatus::Completed },
        input: arguments.to_input(),
        output,
        ..sink::call(id(event), &name, Detail::ToolCall, gist(arguments))
    }
}

/// A search of the web, or a look at an image, whose one argument lies under `key`.
pub(super) fn lookup(tool: &str, key: &str, event: Json) -> Item {
    let subject = super::shell::folder(event.text(key).unwrap_or(""));
    let input = Some(serde_json::json!({ key: subject }));
    let item = sink::call(id(event), tool, Detail::ToolCall, subject);
    Item { status: ItemStatus::Completed, input, ..item }
}

fn id(event: Json<'_>) -> &str {
    event.text("call_id").or(event.text("id")).unwrap_or("")
}
