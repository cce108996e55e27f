//! Plays a session as `claude -p --output-format stream-json --verbose --include-partial-messages`.

use serde_json::{Value, json};
use turnseal_core::{Detail, FailureClass, Item, ItemStatus, Outcome, Timestamp, Tokens};

use super::calls::{self, Use};
use super::dialect::{Act, Answer, Dialect, Ending, Heard, Job, Wire};
use super::take::Voice;

const OWN_TOOLS: [&str; 8] = [
    "Bash",
    "PowerShell",
    "Write",
    "Edit",
    "MultiEdit",
    "NotebookEdit",
    "TodoWrite",
    "ExitPlanMode",
];

#[derive(Default)]
pub(super) struct Claude {
    is_driven: bool,
    can_ask: bool,
    /// The id of the request for permission that has no answer yet.
    asking: Option<String>,
    /// The running total of each model.
    spent: Vec<(String, Tokens)>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    started: Timestamp,
    message: Option<Message>,
    /// The tokens of the next message.
    usage: Tokens,
    messages: u64,
    reply: String,
    denials: Vec<Value>,
}

struct Message {
    id: String,
    usage: Tokens,
    blocks: u64,
    has_call: bool,
}

impl Claude {
    pub(super) fn new(arguments: &[String]) -> Self {
        let has = |flag: &str, value: &str| {
            arguments.contains(&format!("{flag}={value}"))
                || arguments.windows(2).any(|pair| pair == [flag, value])
        };
        let is_driven = has("--input-format", "stream-json");
        let can_ask = is_driven && has("--permission-prompt-tool", "stdio");
        Self { is_driven, can_ask, ..Self::default() }
    }

    fn control(&mut self, message: &Value, wire: &mut Wire) -> Option<Heard> {
        let (id, subtype) = (&message["request_id"], message["request"]["subtype"].as_str());
        let success = |body| json!({"subtype": "success", "request_id": id, "response": body});
        let response = match subtype.unwrap_or("") {
            "initialize" => {
                success(json!({"commands": [], "agents": [], "models": [], "account": {},
                "output_style": "default", "available_output_styles": ["default"]}))
            }
            "interrupt" => success(json!({"still_queued": []})),
            "set_model" | "set_permission_mode" | "set_max_thinking_tokens" => success(json!({})),
            other => json!({"subtype": "error", "request_id": id,
                "error": format!("turnseal replay does not support the control request `{other}`")}),
        };
        wire.send(json!({"type": "control_response", "response": response}));
        (subtype == Some("interrupt")).then_some(Heard::Cancel { thread: 0 })
    }

    fn start_block(&mut self, block: Value, wire: &mut Wire) {
        let turn = &mut self.turn;
        let message = turn.message.get_or_insert_with(|| {
            let (id, usage) = (wire.id("msg"), std::mem::take(&mut turn.usage));
            let body = body(&id, &wire.model, json!([]), usage);
            event(json!({"type": "message_start", "message": body}), wire);
            turn.messages += 1;
            Message { id, usage, blocks: 0, has_call: false }
        });
        message.has_call |= block["type"] == "tool_use";
        let index = message.blocks;
        event(json!({"type": "content_block_start", "index": index, "content_block": block}), wire);
    }

    fn delta(&self, delta: Value, wire: &mut Wire) {
        let index = self.turn.message.as_ref().map_or(0, |message| message.blocks);
        event(json!({"type": "content_block_delta", "index": index, "delta": delta}), wire);
    }

    fn end_block(&mut self, block: Value, wire: &mut Wire) {
        let Some(message) = &mut self.turn.message else { return };
        let body = body(&message.id, &wire.model, json!([block]), message.usage);
        send(json!({"type": "assistant", "message": body, "parent_tool_use_id": null}), wire);
        event(json!({"type": "content_block_stop", "index": message.blocks}), wire);
        message.blocks += 1;
    }

    fn end_message(&mut self, wire: &mut Wire) {
        let Some(message) = self.turn.message.take() else { return };
        let reason = if message.has_call { "tool_use" } else { "end_turn" };
        let delta = json!({"stop_reason": reason, "stop_sequence": null});
        event(
            json!({"type": "message_delta", "delta": delta, "usage": usage(message.usage)}),
            wire,
        );
        event(json!({"type": "message_stop"}), wire);
    }

    fn call(&mut self, call: &Item, wire: &mut Wire) {
        self.turn.reply.clear();
        for Use { id, tool, input, .. } in uses(call, &wire.cwd) {
            let block = |input| json!({"type": "tool_use", "id": id, "name": tool, "input": input});
            self.start_block(block(json!({})), wire);
            self.delta(
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                wire,
            );
            self.end_block(block(input), wire);
        }
    }

    fn result(&mut self, call: &Item, wire: &mut Wire) {
        self.end_message(wire);
        if let Some(id) = self.asking.take() {
            wire.send(json!({"type": "control_cancel_request", "request_id": id}));
        }
        let (output, is_error) = (calls::output(call), calls::has_failed(call));
        let content = match calls::exit_code(call).filter(|_| is_error) {
            Some(code) if !output.starts_with("Exit code ") => {
                format!("Exit code {code}\n{output}")
            }
            _ => output.to_owned(),
        };
        for Use { id, tool, input, .. } in uses(call, &wire.cwd) {
            let block = json!({"type": "tool_result", "tool_use_id": id, "content": content,
                "is_error": is_error});
            let mut line = user(block);
            if is_error {
                line["tool_use_result"] = format!("Error: {content}").into();
            } else if matches!(call.detail, Detail::Command { .. }) {
                line["tool_use_result"] =
                    json!({"stdout": output, "stderr": "", "interrupted": false});
            }
            send(line, wire);
            if call.status == ItemStatus::Declined {
                let denial = json!({"tool_name": tool, "tool_use_id": id, "tool_input": input});
                self.turn.denials.push(denial);
            }
        }
    }

    fn model_usage(&mut self, model: &str, tokens: Tokens) -> Value {
        match self.spent.iter_mut().find(|(known, _)| known == model) {
            Some((_, total)) => *total = total.plus(tokens),
            None => self.spent.push((model.to_owned(), tokens)),
        }
        let each = |(model, total): &(String, Tokens)| {
            let usage = json!({"inputTokens": total.input, "outputTokens": total.output,
                "cacheReadInputTokens": total.cache_read, "cacheCreationInputTokens": total.cache_write,
                "webSearchRequests": 0, "costUSD": 0, "contextWindow": 0, "maxOutputTokens": 0});
            (model.clone(), usage)
        };
        Value::Object(self.spent.iter().map(each).collect())
    }
}

impl Dialect for Claude {
    fn is_driven(&self) -> bool {
        self.is_driven
    }

    fn hear(&mut self, message: Option<Value>, wire: &mut Wire) -> Option<Heard> {
        let message = message?;
        match message["type"].as_str()? {
            "user" => Some(Heard::Job(Job::default())),
            "control_request" => self.control(&message, wire),
            "control_response" => {
                self.asking.take_if(|id| message["response"]["request_id"] == **id)?;
                let decision = &message["response"]["response"];
                Some(Heard::Answer(match decision["behavior"].as_str() {
                    Some("allow") => Answer::Allow,
                    _ if decision["interrupt"] == true => Answer::Cancel,
                    _ => Answer::Refuse,
                }))
            }
            _ => None,
        }
    }

    fn begin(&mut self, _: Job, wire: &mut Wire) {
        self.turn = Turn { started: wire.now, ..Turn::default() };
        let init = json!({"type": "system", "subtype": "init", "cwd": wire.cwd, "model": wire.model,
            "tools": OWN_TOOLS, "mcp_servers": [], "permissionMode": "default", "slash_commands": [],
            "apiKeySource": "none", "claude_code_version": "2.1.0", "output_style": "default",
            "agents": [], "skills": [], "plugins": []});
        send(init, wire);
    }

    fn act(&mut self, act: Act, wire: &mut Wire) {
        match act {
            Act::Step(tokens) => {
                self.end_message(wire);
                self.turn.usage = tokens;
            }
            Act::TextStart(voice) => self.start_block(text_block(voice, ""), wire),
            Act::Text(Voice::Reply, text) => {
                self.delta(json!({"type": "text_delta", "text": text}), wire)
            }
            Act::Text(Voice::Thought, text) => {
                self.delta(json!({"type": "thinking_delta", "thinking": text}), wire)
            }
            Act::TextEnd(voice, text) => {
                if voice == Voice::Reply {
                    text.clone_into(&mut self.turn.reply);
                }
                self.end_block(text_block(voice, text), wire);
            }
            Act::Call(call) => self.call(call, wire),
            Act::Result(call) => self.result(call, wire),
            Act::Compaction { is_manual } => {
                self.end_message(wire);
                let trigger = if is_manual { "manual" } else { "auto" };
                let line = json!({"type": "system", "subtype": "compact_boundary",
                    "compact_metadata": {"trigger": trigger, "pre_tokens": 0}});
                send(line, wire);
            }
            Act::Warning(text) => {
                let line = json!({"type": "system", "subtype": "informational", "level": "warning",
                    "content": text});
                send(line, wire);
            }
            Act::Prompt(_) | Act::Run(_) => {}
        }
    }

    fn ask(&mut self, call: &Item, wire: &mut Wire) -> bool {
        let first = uses(call, &wire.cwd).into_iter().next();
        let Some(Use { id, tool, input, .. }) = first.filter(|_| self.can_ask) else {
            return false;
        };
        self.end_message(wire);
        let request = json!({"subtype": "can_use_tool", "tool_name": tool, "input": input, "tool_use_id": id});
        let id = self.asking.insert(wire.uuid());
        wire.send(json!({"type": "control_request", "request_id": id, "request": request}));
        true
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire) {
        let (subtype, stop_reason, terminal_reason) = match ending.outcome {
            Outcome::Completed => ("success", Some("end_turn"), "completed"),
            // Claude Code reports a failure of the API with the subtype `success` and `is_error`.
            Outcome::Failed => ("success", Some("stop_sequence"), "api_error"),
            _ => ("error_during_execution", None, "aborted_streaming"),
        };
        // An interrupt cuts a message short.
        if stop_reason.is_some() {
            self.end_message(wire);
        }
        let mut turn = std::mem::take(&mut self.turn);
        if ending.outcome == Outcome::Failed {
            ending.message().clone_into(&mut turn.reply);
            let content = json!([text_block(Voice::Reply, &turn.reply)]);
            let body = body(&wire.uuid(), "<synthetic>", content, Tokens::default());
            let line = json!({"type": "assistant", "message": body, "parent_tool_use_id": null,
                "error": error_kind(ending)});
            send(line, wire);
        } else if ending.outcome == Outcome::Cancelled {
            send(user(text_block(Voice::Reply, "[Request interrupted by user]")), wire);
        }
        let millis = wire.now.millis().saturating_sub(turn.started.millis()).max(0);
        let mut line = json!({"type": "result", "subtype": subtype,
            "is_error": ending.outcome != Outcome::Completed, "duration_ms": millis,
            "duration_api_ms": millis, "num_turns": turn.messages, "stop_reason": stop_reason,
            "terminal_reason": terminal_reason, "total_cost_usd": 0, "usage": usage(ending.usage),
            "modelUsage": self.model_usage(&wire.model, ending.usage),
            "permission_denials": turn.denials});
        match stop_reason {
            Some(_) => line["result"] = turn.reply.into(),
            None => line["errors"] = json!([ending.message()]),
        }
        send(line, wire);
    }
}

fn send(mut line: Value, wire: &mut Wire) {
    line["session_id"] = wire.session_uuid().into();
    line["uuid"] = wire.uuid().into();
    wire.send(line);
}

fn event(event: Value, wire: &mut Wire) {
    send(json!({"type": "stream_event", "event": event, "parent_tool_use_id": null}), wire);
}

fn user(block: Value) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": [block]}, "parent_tool_use_id": null})
}

fn body(id: &str, model: &str, content: Value, tokens: Tokens) -> Value {
    json!({"id": id, "type": "message", "role": "assistant", "model": model, "content": content,
        "stop_reason": null, "stop_sequence": null, "usage": usage(tokens)})
}

fn text_block(voice: Voice, text: &str) -> Value {
    match voice {
        Voice::Reply => json!({"type": "text", "text": text}),
        Voice::Thought => json!({"type": "thinking", "thinking": text, "signature": ""}),
    }
}

fn usage(tokens: Tokens) -> Value {
    json!({"input_tokens": tokens.input, "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read, "cache_creation_input_tokens": tokens.cache_write})
}

fn error_kind(ending: &Ending) -> &'static str {
    match ending.failure.map(|failure| failure.class) {
        Some(FailureClass::RateLimited) => "rate_limit",
        Some(FailureClass::ServerError) => "server_error",
        Some(FailureClass::AuthExpired) => "authentication_failed",
        Some(FailureClass::UsageCapped) => "billing_error",
        Some(FailureClass::ContextOverflow) => "invalid_request",
        _ => "unknown",
    }
}

fn uses(call: &Item, cwd: &str) -> Vec<Use> {
    if calls::is_call_of(call, &OWN_TOOLS) {
        vec![Use::as_recorded(call)]
    } else if let Detail::Command { .. } = call.detail {
        vec![Use::new(call, "Bash", json!({"command": call.text}))]
    } else if let Some(steps) = calls::steps(call) {
        let todos = steps.iter().map(|step| {
            json!({"content": step.text, "status": calls::step_status(step), "activeForm": step.text})
        });
        vec![Use::new(call, "TodoWrite", json!({"todos": Value::from_iter(todos)}))]
    } else {
        Use::per_hunk(call, cwd, |hunk| match hunk.is_new_file {
            true => ("Write", json!({"file_path": hunk.path, "content": hunk.new})),
            false => (
                "Edit",
                json!({"file_path": hunk.path, "old_string": hunk.old, "new_string": hunk.new}),
            ),
        })
    }
}
