//! Reads one session's messages in the Agent Client Protocol, versions 1 and 2.
//!
//! It reports no tokens: the `usage` of a prompt's reply means something else to each agent.

mod calls;
mod diffs;
mod messages;
mod output;
mod requests;
mod terminals;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, Detail, Event, FormatCode, Item, ItemStatus, Outcome, Route, Source, TitleOrigin,
};

use self::calls::Calls;
use self::messages::Messages;
use self::requests::Requests;
use self::terminals::Terminals;
use crate::format::{Format, Read};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{self, PERMISSION_MODE, Sink};
use crate::stream::{self, Dialect, Side, Traffic, call_id};

const CAPTURE: FormatCode = FormatCode(8);

pub(crate) const FORMAT: Format = Format {
    dialects: &[Dialect {
        traffic: Traffic::Capture,
        child: |message| {
            let update = message.get("params").get("update");
            update
                .text("sessionId")
                .filter(|_| update.text("sessionUpdate") == Some("subagent_update"))
        },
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
const SILENT: [&str; 6] = [
    "user_message_chunk",
    "usage_update",
    "available_commands_update",
    "plan_removed",
    "prompt_suggestions_update",
    "cursor_update",
];

/// MCP has the same `initialize` request, but its versions are dates.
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
    stage: Stage,
    model: Option<String>,
    messages: Messages,
    calls: Calls,
    terminals: Terminals,
    requests: Requests,
}

/// How far the agent has got with the turn. Version 2 repeats an idle state, which then ends nothing.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Stage {
    #[default]
    Asked,
    /// It has taken the prompt, or begun on it.
    Accepted,
    /// It has said that it runs, as only version 2 does.
    Running,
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
                self.is_replaying |= method == "session/load" || params.get("replayFrom").exists();
            }
            Some("session/prompt") => self.prompt(id, params.get("prompt"), sink),
            Some("session/cancel") if sink.numbering.open => {
                self.is_cancelling = true;
                sink.events.push(Event::TurnCancelling { turn: None });
            }
            Some("session/update") => self.update(params.get("update"), sink),
            Some("session/request_permission") => {
                self.begin(sink);
                self.requests.permission(id.unwrap_or_default(), params, &mut self.calls, sink);
            }
            Some("elicitation/create") if params.text("sessionId").is_some() => {
                self.requests.question(id.unwrap_or_default(), params, sink);
            }
            Some("session/set_title") => sink.title(params.text("title"), TitleOrigin::User),
            Some("session/set_mode") => sink.setting(PERMISSION_MODE, params.text("modeId")),
            Some("session/set_model") => self.route(params.text("modelId"), sink),
            // A terminal usually runs for a call that has an item already. Otherwise it gets its
            // own.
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
                let (id, result) = (id.unwrap_or_default(), message.get("result"));
                self.requests.answer(&id, result, &mut self.calls, sink);
            }
            None if id.is_some() => self.reply(id, message, sink),
            None if line.text("from").is_some() => {}
            None => sink.unknown = Some(message.kind().to_owned()),
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.flush(sink);
    }
}

impl Reader {
    fn prompt(&mut self, id: Option<String>, blocks: Json, sink: &mut Sink) {
        let text: String = blocks.items().filter_map(|block| block.text("text")).collect();
        if self.stage == Stage::Running && sink.numbering.open && !self.is_cancelling {
            sink.say(Detail::UserMessage, text);
        } else {
            (self.prompt, self.is_replaying) = (id, false);
            self.start_turn(Some(text), sink);
        }
        for block in blocks.items().filter(|block| block.kind() != "text") {
            let name = block.text("uri").or(block.get("resource").text("uri"));
            sink.say(Detail::Notice, format!("attached {}", name.unwrap_or(block.kind())));
        }
    }

    fn start_turn(&mut self, prompt: Option<String>, sink: &mut Sink) {
        self.flush(sink);
        (self.calls, self.is_cancelling, self.stage) = Default::default();
        sink.start_turn(prompt);
    }

    fn accept(&mut self) {
        if self.stage == Stage::Asked {
            self.stage = Stage::Accepted;
        }
    }

    /// Late updates join the turn that has ended. Without the client's half, they start the next.
    fn begin(&mut self, sink: &mut Sink) {
        self.accept();
        if self.prompt.is_none() {
            sink.open_turn();
        }
    }

    fn update(&mut self, update: Json, sink: &mut Sink) {
        match update.text("sessionUpdate").unwrap_or("") {
            "replay_complete" => self.is_replaying = false,
            _ if self.is_replaying => {}
            "agent_message_chunk" | "agent_thought_chunk" => {
                self.begin(sink);
                self.messages.chunk(update, sink);
            }
            "agent_message" | "agent_thought" => {
                self.begin(sink);
                self.messages.whole(update, sink);
            }
            "session_message" => self.messages.whole(update, sink),
            "session_message_chunk" => self.messages.chunk(update, sink),
            "compaction_update" | "compaction_summary_chunk" => {
                self.messages.compaction(update, sink)
            }
            "user_message" => self.echo(update, sink),
            "current_mode_update" => sink.setting(PERMISSION_MODE, update.text("currentModeId")),
            "config_option_update" => self.configure(update, sink),
            "tool_call" | "tool_call_update" | "tool_call_content_chunk" => {
                self.begin(sink);
                self.calls.update(update, self.is_cancelling, sink);
                for terminal in calls::parts(update).filter_map(|part| part.text("terminalId")) {
                    self.terminals.link(
                        terminal,
                        update.text("toolCallId").unwrap_or("call"),
                        sink,
                    );
                }
            }
            "terminal_update" | "terminal_output_chunk" => {
                self.terminals.update(update, &mut self.calls, sink);
            }
            "plan" | "plan_update" => {
                self.begin(sink);
                let plan = Some(update.get("plan")).filter(|plan| plan.exists()).unwrap_or(update);
                let id = plan.text("planId").map_or("plan".to_owned(), |id| format!("plan/{id}"));
                let text = plan.text("content").or(plan.text("path")).unwrap_or("");
                sink.put(Item::new(id, sink::plan(plan.get("entries"), "content"), text));
            }
            "subagent_update" => {
                if let Some(title) = update.text("title") {
                    let id = format!("subagent/{}", update.text("sessionId").unwrap_or(""));
                    sink.put(Item::new(id, Detail::Notice, format!("subagent: {title}")));
                }
            }
            "notice" => {
                let is_serious = matches!(update.text("severity"), Some("warning" | "error"));
                sink.say(
                    if is_serious { Detail::Warning } else { Detail::Notice },
                    update.text("title").unwrap_or(""),
                );
            }
            "state_update" => self.state(update, sink),
            "session_info_update" => sink.title(update.text("title"), TitleOrigin::Generated),
            kind if SILENT.contains(&kind) => {}
            kind => sink.unknown = Some(format!("session/update/{kind}")),
        }
    }

    fn state(&mut self, update: Json, sink: &mut Sink) {
        match update.text("state") {
            // Background work can wake the agent without a prompt.
            Some("running") => {
                if !sink.numbering.open {
                    self.start_turn(None, sink);
                }
                self.stage = Stage::Running;
            }
            Some("idle") if self.stage == Stage::Running => self.end(update, sink),
            Some("idle") if self.stage == Stage::Accepted && update.get("stopReason").exists() => {
                self.end(update, sink);
            }
            _ => {}
        }
    }

    /// Takes the agent's echo of a prompt, which starts a turn only if this client did not send it.
    fn echo(&mut self, update: Json, sink: &mut Sink) {
        let text = update.get("content").joined_text();
        if !text.is_empty() && is_new_prompt(update, sink) && !sink.numbering.open {
            self.start_turn(Some(text), sink);
            self.stage = Stage::Accepted;
        }
    }

    /// The model and the mode among a session's options.
    fn configure(&mut self, holder: Json, sink: &mut Sink) {
        for option in holder.get("configOptions").items() {
            match option.text("category") {
                Some("model") => self.route(option.text("currentValue"), sink),
                Some("mode") => sink.setting(PERMISSION_MODE, option.text("currentValue")),
                _ => {}
            }
        }
    }

    fn route(&mut self, model: Option<&str>, sink: &mut Sink) {
        if model.is_some() && model != self.model.as_deref() {
            self.model = model.map(str::to_owned);
            sink.events.push(Event::Route(Route { model: self.model.clone(), ..Route::default() }));
        }
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.messages.flush(sink);
        self.calls.flush(sink);
        self.terminals.flush(sink);
    }

    fn end(&mut self, ending: Json, sink: &mut Sink) {
        self.flush(sink);
        match ending.text("stopReason") {
            _ if !sink.numbering.open => {}
            Some("cancelled") => sink.end_turn(Outcome::Cancelled, None),
            Some("error") => fail(ending.get("error"), sink),
            Some("end_turn") | None => sink.end_turn(Outcome::Completed, None),
            Some(reason) => {
                sink.say(Detail::Warning, format!("the agent stopped: {reason}"));
                sink.end_turn(Outcome::Completed, None);
            }
        }
    }

    fn reply(&mut self, id: Option<String>, message: Json, sink: &mut Sink) {
        let (result, error) = (message.get("result"), message.get("error"));
        let is_of_prompt = self.prompt.as_ref().is_none_or(|prompt| Some(prompt) == id.as_ref());
        if let Some((_, cwd)) = self.opening.take_if(|(asked, _)| Some(&*asked) == id.as_ref()) {
            sink.cwd(cwd.as_deref());
            self.route(result.get("models").text("currentModelId"), sink);
            sink.setting(PERMISSION_MODE, result.get("modes").text("currentModeId"));
        } else if error.exists() && sink.numbering.open && is_of_prompt {
            fail(error, sink);
        } else if result.text("stopReason").is_some() && is_of_prompt {
            self.end(result, sink);
        } else if result.text("messageId").is_some() {
            is_new_prompt(result, sink);
            self.accept();
        }
        self.configure(result, sink);
    }
}

fn is_new_prompt(holder: Json, sink: &mut Sink) -> bool {
    sink.memory.is_new(Key::new("prompt", holder.text("messageId").unwrap_or("")))
}

fn fail(error: Json, sink: &mut Sink) {
    sink.fail_turn(error.text("message").unwrap_or("the agent gave an error"));
}
