//! Reads the output of `claude -p --output-format stream-json`, and what its client sends.
//!
//! Whole messages come as in a transcript, under snake_case keys. Deltas come before them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Decision, Detail, Event, Item, ItemStatus, Outcome, Tokens};

use super::assistant::{spend, tokens};
use super::user::Message;
use super::{STREAM, Transcript, tools};
use crate::json::Json;
use crate::sink::Sink;
use crate::stream::{self, Dialect, Grammar, Side};

pub(super) const DIALECT: Dialect = Dialect {
    grammar: Some(Grammar {
        program: "claude",
        modes: &["-p", "--print"],
        switches: &[
            "-c",
            "--continue",
            "--verbose",
            "--include-partial-messages",
            "--include-hook-events",
            "--replay-user-messages",
            "--fork-session",
            "--dangerously-skip-permissions",
            "--allow-dangerously-skip-permissions",
            "--strict-mcp-config",
            "--no-session-persistence",
            "--disable-slash-commands",
            "--bare",
            "--chrome",
            "--no-chrome",
            "--ide",
        ],
        lists: &[
            "--allowedTools",
            "--allowed-tools",
            "--disallowedTools",
            "--disallowed-tools",
            "--tools",
            "--add-dir",
            "--mcp-config",
            "--betas",
            "--file",
        ],
        resumes: &[],
    }),
    agent: super::lookalikes::writer,
    ..Dialect::new(STREAM, is_own, session)
};

/// Lines that only report progress or state.
const SILENT: [&str; 10] = [
    "active_goal",
    "conversation_reset",
    "control_cancel_request",
    "keep_alive",
    "rate_limit_event",
    "tool_progress",
    "tool_use_summary",
    "auth_status",
    "prompt_suggestion",
    "command_lifecycle",
];
/// Prompts and blocks that never get their answer must not make every snapshot larger.
const WAITING_MAX: usize = 32;

fn is_own(message: Json) -> bool {
    message.text("session_id").is_some()
        && match message.kind() {
            "system" | "result" => message.text("subtype").is_some(),
            "assistant" | "user" => message.get("message").is_object(),
            "stream_event" => message.get("event").is_object(),
            _ => false,
        }
}

/// The session that a message names. A hook that runs before a resume can have an id that is then
/// dropped.
pub(crate) fn session(message: Json<'_>) -> Option<&str> {
    let is_hook = message.text("subtype").is_some_and(|kind| kind.starts_with("hook_"));
    message.text("session_id").filter(|_| !is_hook)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stream {
    transcript: Transcript,
    /// The response that is streaming, and its model.
    response: Option<(String, Option<String>)>,
    model: Option<String>,
    block: Block,
    /// Prompts that the client sent during a turn. They join it, or start the next.
    waiting: VecDeque<String>,
    has_client: bool,
    /// The main agent's last response with its counts, the sum of the earlier ones, and the sum of
    /// what the results have said.
    last: (String, Tokens),
    counted: Tokens,
    claimed: Tokens,
}

/// The block of text that is streaming.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Block {
    #[default]
    Unbegun,
    Open,
    /// Another item has come between its deltas, so its text waits for the whole message.
    Overtaken,
}

impl Stream {
    pub(crate) fn new() -> Self {
        Self {
            transcript: Transcript { is_stream: true, ..Transcript::default() },
            ..Self::default()
        }
    }

    pub(crate) fn line(&mut self, line: Json, sink: &mut Sink) {
        let (side, line) = stream::open(line, sink);
        if side == Side::Agent && line.kind() == "stream_event" {
            return self.partial(line, sink);
        }
        sink.date(line.get("written_at").time());
        match (side, line.kind()) {
            (Side::Client, "user") => self.sent(line.get("message").get("content"), sink),
            (Side::Client, "control_request") if is_request(line, "interrupt") => {
                sink.events
                    .extend(sink.numbering.open.then_some(Event::TurnCancelling { turn: None }));
            }
            (Side::Client, "control_response") => decide(line.get("response"), sink),
            (Side::Client, _) => {}
            (_, "assistant") => {
                if !self.transcript.is_inline(line) {
                    self.begin(sink);
                    let message = line.get("message");
                    self.count(message.text("id").unwrap_or(""), tokens(message.get("usage")));
                }
                self.transcript.assistant(line, sink);
            }
            (_, "user") => self.user(line, sink),
            (_, "system") => self.system(line, sink),
            (_, "result") => self.result(line, sink),
            (_, "control_request") if is_request(line, "can_use_tool") => ask(line, sink),
            (_, "control_request" | "control_response") => {}
            (_, kind) if SILENT.contains(&kind) => {}
            (_, kind) => sink.unknown = Some(kind.to_owned()),
        }
        if self.block == Block::Open && sink.has_touched_items() {
            self.block = Block::Overtaken;
        }
    }

    /// Adds the waiting prompts to the current turn, since they started no turn of their own.
    pub(super) fn finish(&mut self, sink: &mut Sink) {
        self.waiting.drain(..).for_each(|text| sink.say(Detail::UserMessage, text));
    }

    fn sent(&mut self, content: Json, sink: &mut Sink) {
        let message = Message::new(content);
        self.has_client = true;
        if !message.reads_as_typed {
            return;
        }
        if !sink.numbering.open {
            self.finish(sink);
            return sink.start_turn(Some(message.text));
        }
        if self.waiting.len() == WAITING_MAX {
            self.finish(sink);
        }
        self.waiting.push_back(message.text);
    }

    /// The model has begun to answer, so a turn is open.
    fn begin(&mut self, sink: &mut Sink) {
        if !sink.numbering.open {
            sink.start_turn(self.waiting.pop_front());
        }
    }

    fn partial(&mut self, line: Json, sink: &mut Sink) {
        let event = line.get("event");
        match event.kind() {
            _ if self.transcript.is_inline(line) => {}
            "message_start" => {
                self.begin(sink);
                self.transcript.streamed.clear();
                let message = event.get("message");
                let model = message.text("model").map(str::to_owned);
                self.response = message.text("id").map(|id| (id.to_owned(), model));
                self.spend(message.get("usage"), sink);
            }
            "message_delta" => self.spend(event.get("usage"), sink),
            "content_block_start" | "content_block_stop" => self.block = Block::Unbegun,
            "content_block_delta" => self.delta(event.get("delta"), sink),
            _ => {}
        }
    }

    fn spend(&mut self, usage: Json, sink: &mut Sink) {
        if let Some((id, model)) = self.response.clone().filter(|_| usage.is_object()) {
            self.count(&id, tokens(usage));
            spend(Some(id), model.as_deref(), usage, sink);
        }
    }

    fn count(&mut self, response: &str, tokens: Tokens) {
        if self.last.0 != response {
            self.counted = self.counted.plus(self.last.1);
            self.last = (response.to_owned(), Tokens::default());
        }
        self.last.1 = self.last.1.larger(tokens);
    }

    fn delta(&mut self, delta: Json, sink: &mut Sink) {
        let Some(text) = delta.text("text").or(delta.text("thinking")) else { return };
        let (is_reasoning, text) = (delta.kind() == "thinking_delta", text.to_owned());
        if self.block == Block::Unbegun && self.transcript.streamed.len() < WAITING_MAX {
            self.begin(sink);
            let detail = if is_reasoning { Detail::Reasoning } else { Detail::AssistantMessage };
            let item = Item { status: ItemStatus::InProgress, ..sink.item(detail, "") };
            self.transcript.streamed.push((is_reasoning, item.id.clone()));
            sink.put(item);
            self.block = Block::Open;
        }
        if self.block == Block::Open {
            sink.events.push(match is_reasoning {
                true => Event::ReasoningDelta { turn: None, text },
                false => Event::text(text),
            });
        }
    }

    fn user(&mut self, line: Json, sink: &mut Sink) {
        let content = line.get("message").get("content");
        let message = Message::new(content);
        if !message.reads_as_typed {
            self.transcript.user(line, sink);
        } else if self.transcript.is_inline(line) {
            self.transcript.say(line, Detail::AgentMessage, message.text, sink);
        } else if self.transcript.compaction.is_some() {
            self.transcript.compact_summary(line, message.text, sink);
        } else if line.flag("isReplay") && !self.has_client {
            match sink.numbering.open {
                true => sink.say(Detail::UserMessage, message.text),
                false => sink.start_turn(Some(message.text)),
            }
        }
    }

    fn system(&mut self, line: Json, sink: &mut Sink) {
        sink.setting(crate::sink::PERMISSION_MODE, line.text("permissionMode"));
        match line.text("subtype").unwrap_or("") {
            "init" if !std::mem::replace(&mut self.transcript.has_cwd, true) => {
                self.model = line.text("model").map(str::to_owned);
                sink.cwd(line.text("cwd"));
            }
            "compact_boundary" => {
                self.begin(sink);
                let trigger = line.get("compact_metadata").text("trigger").unwrap_or("");
                let item = sink.item(Detail::Compaction, trigger);
                self.transcript.compaction = Some((sink.numbering.turn, item.id.clone()));
                sink.put(item);
            }
            "api_retry" => {
                self.begin(sink);
                let cause = line.text("error").unwrap_or("no detail");
                sink.say(Detail::Warning, format!("API error, retrying: {cause}"));
            }
            "permission_denied" => {
                let call = line.text("tool_use_id").unwrap_or("call");
                let id = format!("{call}/refusal");
                let item = Item::approval(&id, line.text("message").unwrap_or(""), None);
                sink.put(Item { parent: Some(call.to_owned()), ..item });
                sink.decide(id, Decision::Denied, Some("settings"));
            }
            "task_notification" => {
                let gist = line.text("summary").or(line.text("status")).unwrap_or("");
                sink.say(Detail::Notice, format!("background task: {gist}"));
                if let Some((id, status)) = line.text("tool_use_id").zip(line.text("status")) {
                    tools::Tools::task_ended(id, status, gist, sink);
                }
            }
            // The others report progress, and each version adds some.
            _ => {}
        }
    }

    /// Without deltas, a response has only its opening count of output, and the result has the rest.
    fn result(&mut self, line: Json, sink: &mut Sink) {
        let (kind, reason) = (line.text("subtype").unwrap_or(""), line.text("terminal_reason"));
        let error = line.get("errors").items().find_map(Json::str);
        let is_stopped = reason.map_or(error.is_none(), |reason| reason.starts_with("aborted"));
        // With `--output-format json` it is the only line.
        if sink.numbering.turn == 0 || self.last.0.is_empty() && sink.numbering.open {
            self.begin(sink);
            line.text("result")
                .filter(|_| !line.flag("is_error"))
                .into_iter()
                .for_each(|text| sink.say(Detail::AssistantMessage, text));
        }
        self.claimed = self.claimed.plus(tokens(line.get("usage")));
        let rest = self.claimed.minus(self.counted.plus(self.last.1));
        if rest.total() > 0 && self.response.is_none() {
            self.counted = self.counted.plus(rest);
            let only = line.get("modelUsage").fields().map(|(model, _)| model).next();
            sink.usage(None, self.model.as_deref().or(only), rest);
            sink.bill(line.get("usage").text("speed"), None);
        }
        super::cost::totals(line, sink);
        match kind {
            _ if !sink.numbering.open => {}
            "success" if !line.flag("is_error") => sink.end_turn(Outcome::Completed, None),
            "error_during_execution" if is_stopped => sink.end_turn(Outcome::Cancelled, None),
            _ => sink.fail_turn(line.text("result").or(error).unwrap_or(kind)),
        }
        self.transcript.compaction = None;
    }
}

fn is_request(line: Json, kind: &str) -> bool {
    line.get("request").text("subtype") == Some(kind)
}

fn approval_id(holder: Json) -> String {
    format!("approval/{}", holder.text("request_id").unwrap_or(""))
}

fn ask(line: Json, sink: &mut Sink) {
    let request = line.get("request");
    let text = tools::subject(request.text("tool_name").unwrap_or("a tool"), request.get("input"));
    let parent = request.text("tool_use_id").map(str::to_owned);
    sink.put(Item {
        parent,
        input: request.get("input").to_input(),
        ..Item::approval(approval_id(line), text, None)
    });
}

fn decide(response: Json, sink: &mut Sink) {
    let decision = match response.get("response").text("behavior") {
        Some("allow") => Decision::Approved,
        Some(_) => Decision::Denied,
        None => return,
    };
    sink.decide(approval_id(response), decision, Some("client"));
}
