//! The Agent Client Protocol, version 1 and the preview of 2, as one session's share of a capture.
//!
//! It reports no tokens: the `usage` of a prompt's reply means something else to each agent.

mod calls;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, Decision, Detail, Event, FormatCode, Item, ItemStatus, ItemUpdate, Outcome, Route,
    SessionInfo, Source, TitleOrigin,
};

use self::calls::Calls;
use crate::format::{Format, Read};
use crate::json::Json;
use crate::sink::PERMISSION_MODE;
use crate::sink::{self, Sink};
use crate::stream::{self, Dialect, Side, Traffic, call_id};

const CAPTURE: FormatCode = FormatCode(8);

pub(crate) const FORMAT: Format = Format {
    dialects: &[Dialect {
        traffic: Traffic::Capture,
        agent: |message| {
            let about = ["agentInfo", "info"].map(|key| message.get("result").get(key));
            about.into_iter().find_map(|about| about.text("name"))
        },
        ..Dialect::new(CAPTURE, is_own, |message| {
            message.get("params").text("sessionId").or(message.get("result").text("sessionId"))
        })
    }],
    ..Format::new("acp", &[CAPTURE])
};

/// Updates that add nothing to the conversation. Prompts are taken from `session/prompt`.
const SILENT: [&str; 13] = [
    "user_message_chunk",
    "user_message",
    "usage_update",
    "available_commands_update",
    "config_option_update",
    "terminal_output_chunk",
    "terminal_update",
    "tool_call_content_chunk",
    "plan_removed",
    "replay_complete",
    "subagent_update",
    "compaction_summary_chunk",
    "session_message_chunk",
];
const OPEN_REQUESTS_MAX: usize = 64;

/// MCP greets in the same words, but its versions are dates.
fn is_own(message: Json) -> bool {
    let has_version = |key| message.get(key).get("protocolVersion").number::<u16>().is_some();
    let is_of_session = message.text("method").is_some_and(|name| name.starts_with("session/"));
    message.text("jsonrpc").is_some()
        && (is_of_session || has_version("params") || has_version("result"))
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    /// The id and folder of the client's last request for a session.
    opening: Option<(String, Option<String>)>,
    /// Whether updates restate a loaded session's history.
    is_replaying: bool,
    /// The id of the last prompt's request.
    prompt: Option<String>,
    is_cancelling: bool,
    /// The message that is streaming, where the agent names it.
    message: Option<String>,
    calls: Calls,
    asking: Vec<Request>,
}

/// A request for permission that awaits its answer.
#[derive(Clone, Serialize, Deserialize)]
struct Request {
    id: String,
    call: String,
    /// The options that give it. Their ids say nothing by themselves.
    allowing: Vec<String>,
}

impl Read for Reader {
    fn new(_: FormatCode, _: Option<&Source>) -> Self {
        Self::default()
    }

    fn marks_ends(&self) -> bool {
        true
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        let (side, message) = stream::open(line, sink);
        let (params, id) = (message.get("params"), call_id(message));
        match message.text("method") {
            Some(method @ ("session/new" | "session/load" | "session/resume" | "session/fork")) => {
                self.opening = id.map(|id| (id, params.text("cwd").map(str::to_owned)));
                self.is_replaying |= matches!(method, "session/load" | "session/resume");
            }
            Some("session/prompt") => self.prompt(id, params.get("prompt"), sink),
            Some("session/cancel") if sink.numbering.open => {
                self.is_cancelling = true;
                sink.events.push(Event::TurnCancelling { turn: None });
            }
            Some("session/update") if !self.is_replaying => self.update(params.get("update"), sink),
            Some("session/request_permission") => self.ask(id, params, sink),
            Some("session/set_mode") => sink.setting(PERMISSION_MODE, params.text("modeId")),
            Some("session/set_model") => route(params.text("modelId"), sink),
            // It runs for a call, which is on record already unless the agent has announced none.
            Some("terminal/create") if !self.calls.has_open_command() => {
                let words = params
                    .text("command")
                    .into_iter()
                    .chain(params.get("args").items().filter_map(Json::str));
                let detail = Detail::command(Actor::Agent, params.text("cwd").map(str::to_owned));
                let item = sink.item(detail, words.collect::<Vec<_>>().join(" "));
                sink.put(Item { status: ItemStatus::Unknown, ..item });
            }
            Some(_) => {}
            None if side == Side::Client || message.get("result").get("outcome").exists() => {
                self.answer(id, message.get("result").get("outcome"), sink);
            }
            None if id.is_some() => self.reply(id, message, sink),
            None if line.text("from").is_some() => {}
            None => sink.unknown = Some(message.kind().to_owned()),
        }
    }
}

impl Reader {
    fn prompt(&mut self, id: Option<String>, blocks: Json, sink: &mut Sink) {
        let text = blocks.items().filter_map(|block| block.text("text")).collect();
        (self.prompt, self.is_replaying, self.is_cancelling) = (id, false, false);
        self.calls = Calls::default();
        sink.start_turn(Some(text));
        for block in blocks.items().filter(|block| block.kind() != "text") {
            let name = block.text("uri").or(block.get("resource").text("uri"));
            sink.say(Detail::Notice, format!("attached {}", name.unwrap_or(block.kind())));
        }
    }

    /// Late updates join the turn that has ended. Without the client's half, they start the next.
    fn begin(&self, sink: &mut Sink) {
        if self.prompt.is_none() {
            sink.open_turn();
        }
    }

    fn update(&mut self, update: Json, sink: &mut Sink) {
        match update.text("sessionUpdate").unwrap_or("") {
            "agent_message_chunk" => self.chunk(update, false, sink),
            "current_mode_update" => sink.setting(PERMISSION_MODE, update.text("currentModeId")),
            "agent_thought_chunk" => self.chunk(update, true, sink),
            kind @ ("agent_message" | "agent_thought") => {
                self.begin(sink);
                let detail = if kind == "agent_message" {
                    Detail::AssistantMessage
                } else {
                    Detail::Reasoning
                };
                let id =
                    message_id(update, &detail).unwrap_or_else(|| sink.item(Detail::Notice, "").id);
                sink.put(Item::new(id, detail, update.get("content").joined_text()));
            }
            "tool_call" | "tool_call_update" => {
                self.begin(sink);
                self.calls.update(update, self.is_cancelling, sink);
            }
            "plan" | "plan_update" => {
                self.begin(sink);
                let entries = Some(update.get("entries")).filter(|entries| entries.exists());
                let steps = entries.unwrap_or(update.get("plan").get("entries"));
                sink.put(Item::new("plan", sink::plan(steps, "content"), ""));
            }
            "notice" => {
                let is_serious = matches!(update.text("severity"), Some("warning" | "error"));
                sink.say(
                    if is_serious { Detail::Warning } else { Detail::Notice },
                    update.text("title").unwrap_or(""),
                );
            }
            "compaction_update" => {
                let id = format!("compaction/{}", update.text("compactionId").unwrap_or(""));
                let output =
                    Some(update.get("summary").joined_text()).filter(|text| !text.is_empty());
                sink.put(Item { output, ..Item::new(id, Detail::Compaction, "") });
            }
            "session_message" => {
                sink.say(Detail::AgentMessage, update.get("content").joined_text())
            }
            "state_update" if update.text("state") == Some("idle") => {
                end(update.text("stopReason"), sink)
            }
            "state_update" => {}
            "session_info_update" => sink.events.extend(update.text("title").map(|text| {
                Event::Title { text: text.to_owned(), origin: TitleOrigin::Generated }
            })),
            kind if SILENT.contains(&kind) => {}
            kind => sink.unknown = Some(format!("session/update/{kind}")),
        }
    }

    fn chunk(&mut self, update: Json, is_reasoning: bool, sink: &mut Sink) {
        let content = update.get("content");
        self.begin(sink);
        let Some(text) = content.get("text").str().map(str::to_owned) else {
            return sink.say(
                Detail::Notice,
                format!("sent {}", content.text("uri").unwrap_or(content.kind())),
            );
        };
        let detail = if is_reasoning { Detail::Reasoning } else { Detail::AssistantMessage };
        let id = message_id(update, &detail);
        sink.some_turn();
        if id != self.message {
            self.message.clone_from(&id);
            // A message that goes on after another item does so as a new one.
            let key = |id: &String| {
                crate::memory::Key::new("message", id).and(sink.numbering.turn.to_le_bytes())
            };
            let key = id.as_ref().map(key);
            let is_new = key.is_some_and(|key| sink.memory.is_new(key));
            let id = id.filter(|_| is_new).unwrap_or_else(|| sink.item(Detail::Notice, "").id);
            sink.put(Item { status: ItemStatus::InProgress, ..Item::new(id, detail, "") });
        }
        sink.events.push(if is_reasoning {
            Event::ReasoningDelta { turn: None, text }
        } else {
            Event::text(text)
        });
    }

    fn ask(&mut self, id: Option<String>, params: Json, sink: &mut Sink) {
        let Some(id) = id else { return };
        self.begin(sink);
        let subject = Some(params.get("toolCall")).filter(|call| call.exists());
        let subject = subject.unwrap_or(params.get("subject").get("toolCall"));
        let call = subject.text("toolCallId").unwrap_or("call").to_owned();
        let text = self.calls.propose(subject, sink).or(params.text("title").map(str::to_owned));
        let options = params.get("options").items();
        let allowing = options
            .filter(|option| option.text("kind").is_some_and(|kind| kind.starts_with("allow")));
        let allowing =
            allowing.filter_map(|option| option.text("optionId")).map(str::to_owned).collect();
        let item = Item::approval(format!("approval/{id}"), text.unwrap_or_default(), None);
        sink.put(Item { parent: Some(call.clone()), ..item });
        self.asking.truncate(OPEN_REQUESTS_MAX);
        self.asking.insert(0, Request { id, call, allowing });
    }

    fn answer(&mut self, id: Option<String>, outcome: Json, sink: &mut Sink) {
        let Some(at) = self.asking.iter().position(|request| Some(&request.id) == id.as_ref())
        else {
            return;
        };
        let request = self.asking.remove(at);
        let item = format!("approval/{}", request.id);
        match outcome.text("optionId") {
            Some(option) if request.allowing.iter().any(|allowing| allowing == option) => {
                sink.decide(item, Decision::Approved, Some("client"));
            }
            Some(_) => {
                sink.decide(item, Decision::Denied, Some("client"));
                self.calls.refuse(&request.call, sink);
            }
            None => sink.events.push(ItemUpdate::ended(item, ItemStatus::Cancelled).into()),
        }
    }

    fn reply(&mut self, id: Option<String>, message: Json, sink: &mut Sink) {
        let (result, error) = (message.get("result"), message.get("error"));
        if let Some((_, cwd)) = self.opening.take_if(|(asked, _)| Some(&*asked) == id.as_ref()) {
            sink.events.push(Event::SessionInfo(SessionInfo { cwd, ..SessionInfo::default() }));
            route(result.get("models").text("currentModelId"), sink);
            sink.setting(PERMISSION_MODE, result.get("modes").text("currentModeId"));
        } else if error.exists()
            && sink.numbering.open
            && self.prompt.as_ref().is_none_or(|p| Some(p) == id.as_ref())
        {
            sink.fail_turn(error.text("message").unwrap_or("the agent gave an error"));
        } else if result.text("stopReason").is_some()
            && self.prompt.as_ref().is_none_or(|p| Some(p) == id.as_ref())
        {
            end(result.text("stopReason"), sink);
        }
    }
}

fn message_id(update: Json, detail: &Detail) -> Option<String> {
    let kind = if *detail == Detail::Reasoning { "thought" } else { "message" };
    update.text("messageId").map(|id| format!("{kind}/{id}"))
}

fn route(model: Option<&str>, sink: &mut Sink) {
    let route =
        |model: &str| Event::Route(Route { model: Some(model.to_owned()), ..Route::default() });
    sink.events.extend(model.map(route));
}

fn end(reason: Option<&str>, sink: &mut Sink) {
    match reason {
        Some("cancelled") => return sink.end_turn(Outcome::Cancelled, None),
        Some(reason) if reason != "end_turn" && sink.numbering.open => {
            sink.say(Detail::Warning, format!("the agent stopped: {reason}"));
        }
        _ => {}
    }
    sink.end_turn(Outcome::Completed, None);
}
