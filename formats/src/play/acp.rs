//! Plays a session as an agent of the Agent Client Protocol, version 1.

use serde_json::{Value, json};
use turnseal_core::{ChangeKind, Detail, FailureClass, Item, Outcome};

use super::calls;
use super::dialect::{Act, Answer, Dialect, Ending, Heard, Job, Wire};
use super::rpc::{self, Asker, Incoming};
use super::take::Voice;

const AUTHENTICATION_REQUIRED: i32 = -32000;
const RESOURCE_NOT_FOUND: i32 = -32002;
/// Each option's id is its kind.
const OPTIONS: [(&str, &str, Answer); 3] = [
    ("allow_once", "Allow", Answer::Allow),
    ("allow_always", "Always allow", Answer::AllowAlways),
    ("reject_once", "Reject", Answer::Refuse),
];

#[derive(Default)]
pub(super) struct Acp {
    /// The id of each thread.
    sessions: Vec<String>,
    job: Job,
    message: String,
    asker: Asker,
}

impl Acp {
    fn thread(&self, params: &Value) -> Option<usize> {
        self.sessions.iter().position(|id| params["sessionId"] == **id)
    }

    fn request(
        &mut self,
        id: Value,
        method: &str,
        params: &Value,
        wire: &mut Wire,
    ) -> Option<Heard> {
        let is_load = method == "session/load";
        if is_load && self.thread(params).is_none() {
            let named = params["sessionId"].as_str().filter(|id| is_of_recording(id, &wire.name));
            self.sessions.extend(named.map(str::to_owned));
        }
        let response = match method {
            "initialize" => {
                let capabilities = json!({"loadSession": true,
                    "promptCapabilities": {"image": true, "audio": true, "embeddedContext": true}});
                let about = json!({"name": "turnseal", "version": env!("CARGO_PKG_VERSION")});
                let result = json!({"protocolVersion": 1, "agentCapabilities": capabilities,
                    "agentInfo": about, "authMethods": []});
                rpc::reply(&id, result)
            }
            "authenticate" => rpc::reply(&id, json!({})),
            "session/new" => {
                let (mut session, mut number) = (wire.name.clone(), self.sessions.len().max(1));
                while self.sessions.contains(&session) {
                    number += 1;
                    session = format!("{}+{number}", wire.name);
                }
                self.sessions.push(session.clone());
                rpc::reply(&id, json!({"sessionId": session}))
            }
            "session/prompt" if !params["prompt"].is_array() => {
                rpc::error(&id, rpc::INVALID_PARAMS, "Invalid params: `prompt` must be a list")
            }
            "session/prompt" | "session/load" => match self.thread(params) {
                Some(thread) => return Some(Heard::Job(Job { thread, request: id, is_load })),
                None => {
                    let message = format!("Session not found; the recording is `{}`", wire.name);
                    rpc::error(&id, RESOURCE_NOT_FOUND, &message)
                }
            },
            _ => rpc::no_such_method(&id, method),
        };
        send(response, wire);
        None
    }

    fn update(&self, kind: &str, mut update: Value, wire: &mut Wire) {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": self.sessions.get(self.job.thread), "update": update});
        send(json!({"method": "session/update", "params": params}), wire);
    }

    fn chunk(&self, kind: &str, text: &str, wire: &mut Wire) {
        let chunk = json!({"messageId": self.message, "content": {"type": "text", "text": text}});
        self.update(kind, chunk, wire);
    }

    fn result(&self, call: &Item, wire: &mut Wire) {
        let (output, has_failed) = (calls::output(call), calls::has_failed(call));
        let mut content = if has_failed { Vec::new() } else { diffs(call, &wire.cwd) };
        if content.is_empty() && !output.is_empty() {
            content.push(json!({"type": "content", "content": {"type": "text", "text": output}}));
        }
        let mut raw = json!({"output": output});
        calls::exit_code(call).into_iter().for_each(|code| raw["exit_code"] = code.into());
        let status = if has_failed { "failed" } else { "completed" };
        let update =
            json!({"toolCallId": call.id, "status": status, "content": content, "rawOutput": raw});
        self.update("tool_call_update", update, wire);
    }
}

impl Dialect for Acp {
    fn is_driven(&self) -> bool {
        true
    }

    fn reports_failure(&self) -> bool {
        false
    }

    fn hear(&mut self, message: Option<Value>, wire: &mut Wire) -> Option<Heard> {
        match rpc::read(message).map_err(|error| send(error, wire)).ok()? {
            Incoming::Request { id, method, params } => self.request(id, &method, &params, wire),
            Incoming::Notification { method, params } if method == "session/cancel" => {
                Some(Heard::Cancel { thread: self.thread(&params)? })
            }
            Incoming::Response { id, result } if self.asker.settle(&id) => {
                let outcome = &result["outcome"];
                let chosen = OPTIONS.iter().find(|(id, ..)| outcome["optionId"] == *id);
                Some(Heard::Answer(match outcome["outcome"].as_str() {
                    Some("cancelled") => Answer::Cancel,
                    _ => chosen.map_or(Answer::Refuse, |(.., answer)| *answer),
                }))
            }
            _ => None,
        }
    }

    fn begin(&mut self, job: Job, _: &mut Wire) {
        self.job = job;
    }

    fn act(&mut self, act: Act, wire: &mut Wire) {
        match act {
            Act::Prompt(text) if self.job.is_load => {
                self.message = wire.uuid();
                self.chunk("user_message_chunk", text, wire);
            }
            Act::TextStart(_) => self.message = wire.uuid(),
            Act::Text(Voice::Reply, text) => self.chunk("agent_message_chunk", text, wire),
            Act::Text(Voice::Thought, text) => self.chunk("agent_thought_chunk", text, wire),
            Act::Call(call) => match calls::steps(call) {
                Some(steps) => {
                    let entries = steps.iter().map(|step| {
                        let status = calls::step_status(step);
                        json!({"content": step.text, "priority": "medium", "status": status})
                    });
                    self.update("plan", json!({"entries": Value::from_iter(entries)}), wire);
                }
                None => self.update("tool_call", described(call, &wire.cwd), wire),
            },
            Act::Run(call) if calls::steps(call).is_none() => {
                let update = json!({"toolCallId": call.id, "status": "in_progress"});
                self.update("tool_call_update", update, wire);
            }
            Act::Result(call) if calls::steps(call).is_none() => self.result(call, wire),
            _ => {}
        }
    }

    fn ask(&mut self, call: &Item, wire: &mut Wire) -> bool {
        let options =
            OPTIONS.map(|(id, name, _)| json!({"optionId": id, "name": name, "kind": id}));
        let params = json!({"sessionId": self.sessions.get(self.job.thread),
            "toolCall": described(call, &wire.cwd), "options": options});
        send(self.asker.request("session/request_permission", params), wire);
        true
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire) {
        self.asker.abandon();
        let id = &self.job.request;
        let response = match (ending.outcome, ending.failure.map(|failure| failure.class)) {
            _ if self.job.is_load => rpc::reply(id, json!({})),
            (Outcome::Completed, _) => rpc::reply(id, json!({"stopReason": "end_turn"})),
            (Outcome::Cancelled, _) => rpc::reply(id, json!({"stopReason": "cancelled"})),
            (_, Some(FailureClass::AuthExpired)) => {
                rpc::error(id, AUTHENTICATION_REQUIRED, ending.message())
            }
            _ => rpc::error(id, rpc::INTERNAL_ERROR, ending.message()),
        };
        send(response, wire);
    }
}

fn send(mut message: Value, wire: &mut Wire) {
    if let Some(fields) = message.as_object_mut() {
        fields.shift_insert(0, "jsonrpc".to_owned(), "2.0".into());
    }
    wire.send(message);
}

/// Whether `session/new` could have given this id, on this connection or an earlier one.
fn is_of_recording(id: &str, name: &str) -> bool {
    id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
}

/// A call that has yet to run.
fn described(call: &Item, cwd: &str) -> Value {
    let mut paths: Vec<String> =
        calls::hunks(call, cwd).into_iter().map(|hunk| hunk.path).collect();
    paths.dedup();
    let arguments = match call.detail {
        Detail::Command { .. } if call.input.is_none() => json!({"command": call.text}),
        _ => calls::arguments(call),
    };
    if paths.is_empty() {
        let file = arguments["file_path"].as_str().or(arguments["filePath"].as_str());
        paths.extend(file.map(|file| turnseal_core::path::resolve(cwd, file)));
    }
    let title = match call.detail {
        Detail::Command { .. } | Detail::Approval { .. } => call.text.clone(),
        _ => format!("{} {}", calls::name(call), call.text.lines().next().unwrap_or("")),
    };
    let locations = Value::from_iter(paths.iter().map(|path| json!({"path": path})));
    json!({"toolCallId": call.id, "title": title.trim_end(), "kind": kind(call), "status": "pending",
        "content": diffs(call, cwd), "locations": locations, "rawInput": arguments})
}

fn diffs(call: &Item, cwd: &str) -> Vec<Value> {
    let each = |hunk: calls::Hunk| {
        let old = (!hunk.is_new_file).then_some(hunk.old);
        json!({"type": "diff", "path": hunk.path, "oldText": old, "newText": hunk.new})
    };
    calls::hunks(call, cwd).into_iter().map(each).collect()
}

fn kind(call: &Item) -> &'static str {
    match &call.detail {
        Detail::Command { .. } => "execute",
        Detail::FileChange { changes } => match changes.as_slice() {
            [only] if only.change == ChangeKind::Delete => "delete",
            [only] if only.moved_to.is_some() => "move",
            _ => "edit",
        },
        Detail::Plan { .. } => "think",
        _ => match calls::name(call).to_lowercase().replace('_', "").as_str() {
            "read" | "readfile" | "notebookread" | "viewimage" => "read",
            "grep" | "glob" | "ls" | "list" | "listdir" | "toolsearch" => "search",
            "webfetch" | "websearch" => "fetch",
            "task" | "agent" => "think",
            "exec" | "writestdin" => "execute",
            _ => "other",
        },
    }
}
