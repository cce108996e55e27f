//! Reads a task's conversation with the model. Prompts, results and, for some models, calls are all
//! plain text there, told apart by tags and by fixed words.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use turnseal_core::{Detail, Item, ItemStatus, ItemUpdate, Outcome};

use crate::calls::{self, Calls, Waiting};
use crate::json::{Json, embedded};
use crate::sink::Sink;
use crate::text::{element, number_after, start_of};
use crate::toolbox;

/// The tools that a model without native calls writes as XML.
#[rustfmt::skip]
const TOOLS: &[&str] = &[
    "access_mcp_resource", "apply_diff", "apply_patch", "ask_followup_question", "attempt_completion",
    "browser_action", "codebase_search", "condense", "execute_command", "insert_content",
    "list_code_definition_names", "list_files", "new_task", "plan_mode_respond", "read_file",
    "replace_in_file", "search_and_replace", "search_files", "summarize_task", "switch_mode",
    "update_todo_list", "use_mcp_tool", "use_skill", "web_fetch", "web_search", "write_to_file",
];
#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "action", "command", "context", "cwd", "message", "path", "query", "question", "regex", "response",
    "result", "server_name", "tool_name", "uri", "url",
];
/// The parameters that hold any text, even tags.
const BODIES: [&str; 4] = ["content", "diff", "input", "arguments"];
/// The tools by which the model gives its answer, which ends the turn.
const ANSWERS: [&str; 2] = ["attempt_completion", "plan_mode_respond"];
const QUESTION: &str = "ask_followup_question";
const PROMPT_TAGS: [&str; 3] = ["task", "user_message", "feedback"];
const FOLDER_HEADINGS: [&str; 2] =
    ["# Current Working Directory (", "# Current Workspace Directory ("];
const DENIED: &str = "The user denied this operation";
const FAILURES: [&str; 3] =
    ["The tool execution failed", r#"{"status":"error""#, "<error_details>"];
/// A result tells how its call ended within so many bytes.
const OPENING_BYTES: usize = 400;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Task {
    calls: Calls,
}

impl Task {
    pub(super) fn message(&mut self, message: Json, sink: &mut Sink) {
        sink.date(message.get("ts").time());
        let content = message.get("content");
        match message.text("role").unwrap_or("") {
            _ if message.flag("isSummary") => {
                sink.quote(Detail::Compaction, "", Some(&content.joined_text()))
            }
            _ if message.flag("isTruncationMarker") => {}
            "user" => self.user(content, sink),
            "assistant" => {
                sink.open_turn();
                sink.model(message.get("modelInfo").text("modelId"));
                sink.speak(Detail::Reasoning, message.text("reasoning_content"));
                self.calls.clear();
                content.str().into_iter().for_each(|text| self.text(text, sink));
                content.items().for_each(|block| self.block(block, sink));
            }
            _ if message.kind() == "reasoning" => {}
            role => sink.unknown = Some(format!("message/{role}")),
        }
    }

    fn block(&mut self, block: Json, sink: &mut Sink) {
        match block.kind() {
            "text" => self.text(block.text("text").unwrap_or(""), sink),
            "thinking" | "reasoning" => {
                sink.speak(Detail::Reasoning, block.text("thinking").or(block.text("text")))
            }
            "tool_use" => self.call(
                block.text("id"),
                toolbox::call("", block.text("name").unwrap_or(""), block.get("input"), None),
                sink,
            ),
            "redacted_thinking" | "thoughtSignature" => {}
            kind => sink.unknown = Some(format!("assistant/{kind}")),
        }
    }

    /// A reply, with the first call in it. No more than one is run.
    fn text(&mut self, text: &str, sink: &mut Sink) {
        let starts =
            TOOLS.iter().filter_map(|tool| Some((text.find(&format!("<{tool}>"))?, *tool)));
        let call = starts.filter_map(|(at, tool)| Some((at, tool, body(&text[at..], tool)?))).min();
        let said = &text[..call.map_or(text.len(), |(at, ..)| at)];
        sink.speak(Detail::Reasoning, element(said, "thinking").map(str::trim));
        sink.speak(
            Detail::AssistantMessage,
            Some(said.split_once("</thinking>").map_or(said, |(_, rest)| rest).trim()),
        );
        if let Some((_, tool, inside)) = call {
            let short =
                PARAMETERS.iter().filter_map(|name| Some((*name, element(inside, name)?.trim())));
            let long = BODIES
                .iter()
                .filter_map(|name| Some((*name, body(inside, name)?.trim_start_matches('\n'))));
            let arguments = Map::from_iter(
                short.chain(long).map(|(name, value)| (name.to_owned(), value.into())),
            );
            self.call(
                None,
                toolbox::call_in_text(tool, &Value::Object(arguments).to_string(), None),
                sink,
            );
        }
    }

    fn call(&mut self, id: Option<&str>, mut item: Item, sink: &mut Sink) {
        let given = |key: &str| item.input.as_ref().and_then(|input| input[key].as_str());
        if item.tool.as_deref().is_some_and(|tool| ANSWERS.contains(&tool)) {
            sink.speak(Detail::AssistantMessage, given("result").or(given("response")));
            self.calls.wait(id.unwrap_or(""), Waiting::new(&item, sink));
            return sink.end_turn(Outcome::Completed, None);
        }
        let mcp = given("server_name")
            .zip(given("tool_name"))
            .map(|(server, tool)| format!("mcp__{server}__{tool}"));
        item.id = toolbox::unused_id(id, sink);
        self.calls.wait(id.unwrap_or(""), Waiting::new(&item, sink));
        sink.put(Item { tool: mcp.or(item.tool), ..item });
    }

    fn user(&mut self, content: Json, sink: &mut Sink) {
        let blocks = content.items().map(|block| match block.kind() {
            "tool_result" => (block.text("tool_use_id"), block.get("content").joined_text()),
            _ => (None, block.text("text").unwrap_or("").to_owned()),
        });
        let mut blocks =
            content.str().map(|text| (None, text.to_owned())).into_iter().chain(blocks);
        while let Some((id, text)) = blocks.next() {
            let (tool, output) = heading(&text).unzip();
            if id.is_none() && tool.is_none() {
                self.typed(&text, sink);
                continue;
            }
            // The oldest versions put the heading in a block of its own.
            let output = match output.unwrap_or(&text) {
                "" if id.is_none() => blocks.next().map(|(_, text)| text).unwrap_or_default(),
                output => output.to_owned(),
            };
            let call =
                id.and_then(|id| self.calls.take(id)).or_else(|| self.calls.take_first(tool?));
            match call {
                Some(call) if ANSWERS.contains(&&*call.tool) => self.typed(&output, sink),
                Some(call) => {
                    call.update(ending(&call, &output), sink);
                    let answer = element(&output, "answer").filter(|_| call.tool == QUESTION);
                    answer
                        .into_iter()
                        .for_each(|answer| sink.say(Detail::UserMessage, answer.trim()));
                }
                None => sink.quote(
                    Detail::Notice,
                    "the result of a call that is not in this file",
                    Some(&output),
                ),
            }
        }
    }

    /// Text that is no tool's output: a prompt within its tag, or what the client adds.
    fn typed(&self, text: &str, sink: &mut Sink) {
        if text.trim_start().starts_with("<environment_details>") {
            let folder = FOLDER_HEADINGS
                .iter()
                .find_map(|heading| Some(text.split_once(heading)?.1.split_once(") Files")?.0));
            sink.locate(folder, None);
            sink.model(element(text, "model"));
        } else if let Some(prompt) = PROMPT_TAGS.iter().find_map(|tag| element(text, tag)) {
            sink.start_turn(Some(prompt.trim().to_owned()));
        }
    }
}

/// What lies between the first `<tag>` and the last `</tag>`.
fn body<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0)
}

/// The tool and the output in `[tool for 'subject'] Result:`, and what follows.
fn heading(text: &str) -> Option<(&str, &str)> {
    let (about, output) = text.strip_prefix('[')?.split_once("] Result:")?;
    Some((about.split(' ').next()?, output.strip_prefix('\n').unwrap_or(output)))
}

fn ending(call: &Waiting, output: &str) -> ItemUpdate {
    let opening = start_of(
        output.split_once("\nOutput:").map_or(output, |(opening, _)| opening),
        OPENING_BYTES,
    );
    let is_denied = opening.starts_with(DENIED)
        || embedded(output, |result| result.text("status") == Some("denied"));
    let has_failed = FAILURES.iter().any(|words| {
        opening.starts_with(words) || call.edited_file.is_some() && opening.contains(words)
    });
    let code =
        || number_after(opening, "exit code ").or_else(|| number_after(opening, "Exit code: "));
    match call.is_command {
        _ if is_denied => calls::declined(Some("user"), output),
        true if !has_failed => calls::exited(
            code(),
            ItemStatus::Unknown,
            output.split_once("\nOutput:\n").map_or(output, |(_, printed)| printed),
        ),
        _ => calls::finished(has_failed, output),
    }
}
