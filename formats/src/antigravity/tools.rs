//! Tool calls and their results, which are paired by the numbers of their steps.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use turnseal_core::{Detail, Item, ItemStatus, ItemUpdate};

use crate::calls::{self, Calls, Waiting};
use crate::json::Json;
use crate::sink::Sink;
use crate::text::{leading_number, start_of};
use crate::toolbox;

const EARLY_RESULTS_MAX: usize = 8;
const EARLY_BYTES_MAX: usize = 16 << 10;
const CODES: [&str; 2] = ["The command failed with exit code: ", "The command exited with code "];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tools {
    calls: Calls,
    /// The results that were written before their calls, with their steps.
    early: Vec<(u64, Answer)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    output: String,
    code: Option<i32>,
    is_running: bool,
}

impl Tools {
    pub(super) fn call(&mut self, step: u64, calls: Json, is_shortened: bool, sink: &mut Sink) {
        for (place, call) in (1..).zip(calls.items()) {
            let (name, arguments) = (call.text("name").unwrap_or(""), call.get("args"));
            // The shortened transcript has each argument as JSON text.
            let decoded = |(key, value): (&str, Json)| {
                (
                    key.to_owned(),
                    value
                        .str()
                        .and_then(|text| turnseal_core::json::value(text.as_bytes()).ok())
                        .unwrap_or_else(|| value.to_value()),
                )
            };
            let item = match is_shortened {
                true => toolbox::call_in_text(
                    name,
                    &Value::Object(Map::from_iter(arguments.fields().map(decoded))).to_string(),
                    None,
                ),
                false => toolbox::call("", name, arguments, None),
            };
            if let Detail::Command { cwd, .. } = &item.detail {
                sink.locate(cwd.as_deref(), None);
            }
            let mcp = arguments
                .text("ServerName")
                .zip(arguments.text("ToolName"))
                .map(|(server, tool)| format!("mcp__{server}__{tool}").replace('"', ""));
            let answered_at = step.saturating_add(place);
            self.calls.begin(
                Some(&id(answered_at)),
                Item { tool: mcp.or(item.tool), ..item },
                sink,
            );
            if let Some(at) = self.early.iter().position(|(step, _)| *step == answered_at) {
                let (step, answer) = self.early.remove(at);
                self.answer(step, answer, sink);
            }
        }
    }

    pub(super) fn result(&mut self, step: u64, line: Json, sink: &mut Sink) {
        let output = line.text("content").unwrap_or("").to_owned();
        self.answer(
            step,
            Answer {
                output,
                code: line.get("exit_code").number(),
                is_running: line.text("status") == Some("RUNNING"),
            },
            sink,
        );
    }

    fn answer(&mut self, step: u64, answer: Answer, sink: &mut Sink) {
        match self.calls.take(&id(step)) {
            Some(call) if answer.is_running => {
                call.update(calls::ended(ItemStatus::Unknown, answer.output), sink);
                self.calls.wait(&format!("task-{step}"), call);
            }
            Some(call) => call.update(ending(&call, &answer.output, answer.code), sink),
            None => {
                self.early.drain(..self.early.len().saturating_sub(EARLY_RESULTS_MAX));
                self.early.push((
                    step,
                    Answer {
                        output: start_of(&answer.output, EARLY_BYTES_MAX).to_owned(),
                        ..answer
                    },
                ));
            }
        }
    }

    pub(super) fn error(&mut self, step: u64, error: &str, sink: &mut Sink) {
        match self.calls.take(&id(step)) {
            Some(call) => call.update(calls::finished(true, error), sink),
            None => sink.say(Detail::Warning, error),
        }
    }

    /// It may tell how a command in the background has ended.
    pub(super) fn notification(&mut self, text: &str, sink: &mut Sink) {
        let task = text
            .split_once("Task id \"")
            .and_then(|(_, rest)| rest.split('"').next()?.rsplit('/').next());
        match task.and_then(|task| self.calls.take(task)) {
            Some(call) => call.update(ending(&call, text, None), sink),
            None => sink.quote(Detail::Notice, "a message from the client", Some(text)),
        }
    }
}

/// The id of the call whose result is this step.
fn id(step: u64) -> String {
    format!("step-{step}")
}

fn ending(call: &Waiting, output: &str, code: Option<i32>) -> ItemUpdate {
    let opening = output.split_once("Output:").map_or(output, |(opening, _)| opening);
    let told = || CODES.iter().find_map(|words| leading_number(opening.split_once(words)?.1));
    let code =
        code.or_else(told).or(opening.contains("The command completed successfully").then_some(0));
    match call.is_command {
        true if opening.contains("Encountered error") => {
            calls::exited(code, ItemStatus::Failed, output)
        }
        true => calls::exited(code, ItemStatus::Unknown, output),
        false => calls::finished(
            output.lines().take(4).any(|line| line.starts_with("Encountered error")),
            output,
        ),
    }
}
