//! Plays a session as `opencode run --format json`.

use std::collections::HashMap;

use serde_json::{Value, json};
use turnseal_core::{Detail, Item, ItemStatus, Outcome, Tokens};

use super::calls::{self, Use};
use super::dialect::{Act, Dialect, Ending, Job, Wire};
use super::take::Voice;

const OWN_TOOLS: [&str; 4] = ["bash", "write", "edit", "todowrite"];
/// Hosts tell a refusal from a failure by these words.
const REFUSAL: &str = "The user rejected permission to use this specific tool call.";

#[derive(Default)]
pub(super) struct Run {
    session: String,
    message: String,
    /// The tokens of the step that is open.
    step: Option<Tokens>,
    text_started: i64,
    calls_started: HashMap<String, i64>,
}

impl Run {
    fn send(&self, kind: &str, key: &str, value: Value, wire: &mut Wire) {
        let now = wire.now.millis();
        wire.send(json!({"type": kind, "timestamp": now, "sessionID": self.session, key: value}));
    }

    fn part(&self, kind: &str, mut part: Value, wire: &mut Wire) {
        part["id"] = wire.id("prt").into();
        part["sessionID"] = self.session.as_str().into();
        part["messageID"] = self.message.as_str().into();
        self.send(kind, "part", part, wire);
    }

    fn start_step(&mut self, tokens: Tokens, wire: &mut Wire) {
        (self.message, self.step) = (wire.id("msg"), Some(tokens));
        self.part("step_start", json!({"type": "step-start"}), wire);
    }

    fn finish_step(&mut self, reason: &str, wire: &mut Wire) {
        let Some(tokens) = self.step.take() else { return };
        let tokens = json!({"total": tokens.total(), "input": tokens.input, "output": tokens.output,
            "reasoning": 0, "cache": {"read": tokens.cache_read, "write": tokens.cache_write}});
        let part = json!({"type": "step-finish", "reason": reason, "tokens": tokens, "cost": 0});
        self.part("step_finish", part, wire);
    }

    /// A call is written only once it has ended.
    fn result(&mut self, call: &Item, wire: &mut Wire) {
        let end = wire.now.millis();
        let time = json!({"start": self.calls_started.remove(&call.id).unwrap_or(end), "end": end});
        let (is_command, output) =
            (matches!(call.detail, Detail::Command { .. }), calls::output(call));
        for Use { id, tool, input, hunk } in uses(call, &wire.cwd) {
            let error = match call.status {
                ItemStatus::Declined => Some(REFUSAL),
                // A command that ran is completed, whatever its exit status.
                ItemStatus::Cancelled if is_command => None,
                _ if calls::exit_code(call).is_some() => None,
                _ => calls::has_failed(call).then_some(output),
            };
            let hunks = hunk.map_or_else(|| calls::hunks(call, &wire.cwd), |hunk| vec![hunk]);
            let metadata = match hunks.first() {
                _ if is_command => json!({"output": output, "exit": calls::exit_code(call)}),
                Some(first) if tool == "write" => {
                    json!({"filepath": first.path, "exists": !first.is_new_file})
                }
                Some(first) => {
                    let header = if first.diff.starts_with("@@") { "" } else { "@@\n" };
                    let lines: String = hunks.iter().map(|hunk| hunk.diff.as_str()).collect();
                    json!({"diff": format!("--- {0}\n+++ {0}\n{header}{lines}", first.path)})
                }
                None => json!({}),
            };
            let state = match error {
                Some(error) => {
                    json!({"status": "error", "input": input, "error": error, "time": time})
                }
                None => json!({"status": "completed", "input": input, "output": output,
                    "title": call.text, "metadata": metadata, "time": time}),
            };
            let part = json!({"type": "tool", "tool": tool, "callID": id, "state": state});
            self.part("tool_use", part, wire);
        }
    }
}

impl Dialect for Run {
    fn begin(&mut self, _: Job, wire: &mut Wire) {
        self.session = format!("ses_{}", &wire.digest(0)[..26]);
    }

    fn act(&mut self, act: Act, wire: &mut Wire) {
        match act {
            Act::Step(tokens) => {
                self.finish_step("tool-calls", wire);
                self.start_step(tokens, wire);
            }
            Act::TextStart(_) => self.text_started = wire.now.millis(),
            Act::TextEnd(voice, text) => {
                let kind = if voice == Voice::Reply { "text" } else { "reasoning" };
                let time = json!({"start": self.text_started, "end": wire.now.millis()});
                self.part(kind, json!({"type": kind, "text": text, "time": time}), wire);
            }
            Act::Call(call) => {
                self.calls_started.insert(call.id.clone(), wire.now.millis());
            }
            Act::Result(call) => self.result(call, wire),
            _ => {}
        }
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire) {
        let name = match ending.outcome {
            // The only sign of a turn's end is a step that stops.
            Outcome::Completed => {
                if self.step.is_none() {
                    self.start_step(Tokens::default(), wire);
                }
                return self.finish_step("stop", wire);
            }
            Outcome::Cancelled => "MessageAbortedError",
            Outcome::Failed | Outcome::Interrupted => "UnknownError",
        };
        self.finish_step("tool-calls", wire);
        self.send(
            "error",
            "error",
            json!({"name": name, "data": {"message": ending.message()}}),
            wire,
        );
    }
}

fn uses(call: &Item, cwd: &str) -> Vec<Use> {
    if calls::is_call_of(call, &OWN_TOOLS) {
        vec![Use::as_recorded(call)]
    } else if let Detail::Command { .. } = call.detail {
        vec![Use::new(call, "bash", json!({"command": call.text}))]
    } else if let Some(steps) = calls::steps(call) {
        let todos = steps.iter().map(|step| {
            json!({"content": step.text, "status": calls::step_status(step), "priority": "medium"})
        });
        vec![Use::new(call, "todowrite", json!({"todos": Value::from_iter(todos)}))]
    } else {
        Use::per_hunk(call, cwd, |hunk| match hunk.is_new_file {
            true => ("write", json!({"filePath": hunk.path, "content": hunk.new})),
            false => (
                "edit",
                json!({"filePath": hunk.path, "oldString": hunk.old, "newString": hunk.new}),
            ),
        })
    }
}
