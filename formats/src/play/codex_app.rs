//! Plays a session as `codex app-server` on standard input and output.

use serde_json::{Value, json};
use turnseal_core::{ChangeKind, Detail, FileChange, Item, ItemStatus, Outcome, Tokens, path};

use super::dialect::{Act, Answer, Dialect, Ending, Heard, Job, Wire};
use super::rpc::{self, Asker, Incoming};
use super::take::Voice;
use super::{calls, codex_exec};

#[derive(Default)]
pub(super) struct AppServer {
    /// Each thread's id and running total.
    threads: Vec<(String, Tokens)>,
    job: Job,
    turn: String,
    /// The item of the text that is streaming.
    text: String,
    /// The tokens of the step that is open, which are reported as it ends.
    step: Option<Tokens>,
    asker: Asker,
}

impl AppServer {
    fn request(
        &mut self,
        id: Value,
        method: &str,
        params: &Value,
        wire: &mut Wire,
    ) -> Option<Heard> {
        let known = self.threads.iter().position(|(id, _)| params["threadId"] == **id);
        let response = match (method, known) {
            ("initialize", _) => {
                let agent = concat!("turnseal/", env!("CARGO_PKG_VERSION"));
                let result = json!({"userAgent": agent, "codexHome": wire.cwd,
                    "platformFamily": std::env::consts::FAMILY, "platformOs": std::env::consts::OS});
                rpc::reply(&id, result)
            }
            ("thread/start", _) => {
                let thread =
                    if self.threads.is_empty() { wire.session_uuid() } else { wire.uuid() };
                let opened = opened(&thread, wire);
                self.threads.push((thread, Tokens::default()));
                let started =
                    json!({"method": "thread/started", "params": {"thread": opened["thread"]}});
                wire.send(rpc::reply(&id, opened));
                started
            }
            ("thread/resume", _) if params["threadId"].is_string() => {
                let thread = params["threadId"].as_str()?;
                self.threads
                    .extend(known.is_none().then(|| (thread.to_owned(), Tokens::default())));
                rpc::reply(&id, opened(thread, wire))
            }
            ("turn/start", Some(thread)) => {
                let request = json!({"id": id, "input": params["input"]});
                return Some(Heard::Job(Job { thread, request, is_load: false }));
            }
            ("turn/interrupt", Some(thread)) => {
                wire.send(rpc::reply(&id, json!({})));
                return Some(Heard::Cancel { thread });
            }
            ("thread/resume" | "turn/start" | "turn/interrupt", _) => {
                rpc::error(&id, rpc::INVALID_PARAMS, "thread not found")
            }
            _ => rpc::no_such_method(&id, method),
        };
        wire.send(response);
        None
    }

    /// `params`, with the thread and the turn that they are about.
    fn placed(&self, mut params: Value) -> Value {
        params["threadId"] = self.threads.get(self.job.thread).map(|(id, _)| id.as_str()).into();
        params["turnId"] = self.turn.as_str().into();
        params
    }

    fn notify(&self, method: &str, params: Value, wire: &mut Wire) {
        wire.send(json!({"method": method, "params": self.placed(params)}));
    }

    fn started(&self, item: Value, wire: &mut Wire) {
        self.notify("item/started", json!({"item": item, "startedAtMs": wire.now.millis()}), wire);
    }

    fn completed(&self, item: Value, wire: &mut Wire) {
        self.notify(
            "item/completed",
            json!({"item": item, "completedAtMs": wire.now.millis()}),
            wire,
        );
    }

    fn text_item(&self, voice: Voice, text: Option<&str>) -> Value {
        match voice {
            Voice::Reply => {
                json!({"type": "agentMessage", "id": self.text, "text": text.unwrap_or("")})
            }
            Voice::Thought => {
                json!({"type": "reasoning", "id": self.text, "summary": text.as_slice(), "content": []})
            }
        }
    }

    fn end_step(&mut self, wire: &mut Wire) {
        let Some(last) = self.step.take().filter(|tokens| tokens.total() > 0) else { return };
        let Some((_, total)) = self.threads.get_mut(self.job.thread) else { return };
        *total = total.plus(last);
        let usage = json!({"tokenUsage": {"total": usage(*total), "last": usage(last)}});
        self.notify("thread/tokenUsage/updated", usage, wire);
    }

    fn turn(&self, status: &str, error: Option<&str>) -> Value {
        let error = error.map(|message| json!({"message": message}));
        json!({"turn": {"id": self.turn, "items": [], "status": status, "error": error}})
    }
}

impl Dialect for AppServer {
    fn is_driven(&self) -> bool {
        true
    }

    fn reports_failure(&self) -> bool {
        false
    }

    fn hear(&mut self, message: Option<Value>, wire: &mut Wire) -> Option<Heard> {
        match rpc::read(message).map_err(|error| wire.send(error)).ok()? {
            Incoming::Request { id, method, params } => self.request(id, &method, &params, wire),
            Incoming::Response { id, result } if self.asker.settle(&id) => {
                self.notify("serverRequest/resolved", json!({"requestId": id}), wire);
                let decision = &result["decision"];
                Some(Heard::Answer(match decision.as_str() {
                    Some("accept") => Answer::Allow,
                    Some("acceptForSession") => Answer::AllowAlways,
                    Some("cancel") => Answer::Cancel,
                    _ if decision["acceptWithExecpolicyAmendment"].is_object() => Answer::Allow,
                    _ => Answer::Refuse,
                }))
            }
            _ => None,
        }
    }

    fn begin(&mut self, job: Job, wire: &mut Wire) {
        (self.job, self.turn) = (job, wire.uuid());
        wire.send(rpc::reply(&self.job.request["id"], self.turn("inProgress", None)));
        self.notify("turn/started", self.turn("inProgress", None), wire);
        let content = self.job.request["input"].as_array().cloned().unwrap_or_default();
        let prompt = json!({"type": "userMessage", "id": wire.uuid(), "content": content});
        self.started(prompt.clone(), wire);
        self.completed(prompt, wire);
    }

    fn act(&mut self, act: Act, wire: &mut Wire) {
        match act {
            Act::Step(tokens) => {
                self.end_step(wire);
                self.step = Some(tokens);
            }
            Act::TextStart(voice) => {
                self.text = wire.id(if voice == Voice::Reply { "msg" } else { "rs" });
                self.started(self.text_item(voice, None), wire);
            }
            Act::Text(Voice::Reply, text) => self.notify(
                "item/agentMessage/delta",
                json!({"itemId": self.text, "delta": text}),
                wire,
            ),
            Act::Text(Voice::Thought, text) => {
                let delta = json!({"itemId": self.text, "delta": text, "summaryIndex": 0});
                self.notify("item/reasoning/summaryTextDelta", delta, wire);
            }
            Act::TextEnd(voice, text) => self.completed(self.text_item(voice, Some(text)), wire),
            Act::Call(call) => match calls::steps(call) {
                Some(steps) => {
                    let plan = steps.iter().map(|step| {
                        let status = calls::step_status(step).replace("_p", "P");
                        json!({"step": step.text, "status": status})
                    });
                    self.notify("turn/plan/updated", json!({"plan": Value::from_iter(plan)}), wire);
                }
                None => self.started(item(call, false, &wire.cwd), wire),
            },
            Act::Result(call) if calls::steps(call).is_none() => {
                self.completed(item(call, true, &wire.cwd), wire)
            }
            Act::Compaction { .. } => {
                let item = json!({"type": "contextCompaction", "id": wire.uuid()});
                self.started(item.clone(), wire);
                self.completed(item, wire);
            }
            Act::Warning(text) => self.notify("warning", json!({"message": text}), wire),
            _ => {}
        }
    }

    fn ask(&mut self, call: &Item, wire: &mut Wire) -> bool {
        let mut params = self.placed(json!({"itemId": call.id, "startedAtMs": wire.now.millis()}));
        let method = match &call.detail {
            Detail::FileChange { .. } => "item/fileChange/requestApproval",
            Detail::Command { cwd, .. } => {
                params["command"] = calls::shell_line(&call.text).into();
                params["cwd"] = cwd.as_deref().unwrap_or(&wire.cwd).into();
                "item/commandExecution/requestApproval"
            }
            // The protocol has no request for any other call.
            _ => return false,
        };
        wire.send(self.asker.request(method, params));
        true
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire) {
        if let Some(id) = self.asker.abandon() {
            self.notify("serverRequest/resolved", json!({"requestId": id}), wire);
        }
        self.end_step(wire);
        let turn = match ending.outcome {
            Outcome::Completed => self.turn("completed", None),
            Outcome::Cancelled | Outcome::Interrupted => self.turn("interrupted", None),
            Outcome::Failed => {
                let error = json!({"error": {"message": ending.message()}, "willRetry": false});
                self.notify("error", error, wire);
                self.turn("failed", Some(ending.message()))
            }
        };
        self.notify("turn/completed", turn, wire);
    }
}

/// The answer to `thread/start` and `thread/resume`.
fn opened(id: &str, wire: &Wire) -> Value {
    let seconds = wire.now.millis() / 1000;
    let thread = json!({"id": id, "sessionId": id, "preview": "", "ephemeral": true, "projectId": null,
        "modelProvider": "turnseal", "createdAt": seconds, "updatedAt": seconds, "cwd": wire.cwd,
        "status": {"type": "idle"}, "cliVersion": env!("CARGO_PKG_VERSION"), "source": "appServer",
        "turns": []});
    json!({"thread": thread, "model": wire.model, "modelProvider": "turnseal", "cwd": wire.cwd,
        "approvalPolicy": "on-request", "approvalsReviewer": "user", "sandbox": {"type": "readOnly"}})
}

fn usage(tokens: Tokens) -> Value {
    json!({"totalTokens": tokens.total(), "inputTokens": Tokens { output: 0, ..tokens }.total(),
        "cachedInputTokens": tokens.cache_read, "cacheWriteInputTokens": tokens.cache_write,
        "outputTokens": tokens.output, "reasoningOutputTokens": 0})
}

fn item(call: &Item, has_ended: bool, folder: &str) -> Value {
    let can_be_declined = matches!(call.detail, Detail::Command { .. } | Detail::FileChange { .. });
    let mut item = match &call.detail {
        Detail::Command { cwd, .. } => json!({"type": "commandExecution", "id": call.id,
            "command": calls::shell_line(&call.text), "cwd": cwd.as_deref().unwrap_or(folder),
            "commandActions": [{"type": "unknown", "command": call.text}],
            "aggregatedOutput": call.output.as_ref().filter(|_| has_ended),
            "exitCode": calls::exit_code(call).filter(|_| has_ended)}),
        Detail::FileChange { changes } => {
            let changes = Value::from_iter(changes.iter().map(|each| change(each, folder)));
            json!({"type": "fileChange", "id": call.id, "changes": changes})
        }
        _ if codex_exec::is_web_search(call) => {
            return json!({"type": "webSearch", "id": call.id, "query": call.text});
        }
        _ => {
            codex_exec::foreign_call(&call.id, call, has_ended, "mcpToolCall", "structuredContent")
        }
    };
    item["status"] = Value::from(match call.status {
        _ if !has_ended => "inProgress",
        ItemStatus::Declined if can_be_declined => "declined",
        _ if calls::has_failed(call) => "failed",
        _ => "completed",
    });
    item
}

/// The `diff` of a file that is added or deleted is its content.
fn change(change: &FileChange, cwd: &str) -> Value {
    let hunks = || calls::hunks_of(change, cwd).into_iter();
    let mut kind = json!({"type": change.change});
    let diff: String = match change.change {
        ChangeKind::Add => hunks().map(|hunk| hunk.new).collect(),
        ChangeKind::Delete => hunks().map(|hunk| hunk.old).collect(),
        ChangeKind::Update => {
            kind["move_path"] = change.moved_to.as_ref().map(|to| path::resolve(cwd, to)).into();
            change.diff.clone().unwrap_or_default()
        }
    };
    json!({"path": path::resolve(cwd, &change.path), "kind": kind, "diff": diff})
}
