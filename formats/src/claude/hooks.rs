//! The payloads that Claude Code gives its hooks.
//!
//! They report prompts, calls, requests for permission and each turn's last reply, but no tokens.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Decision, Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Route};

use super::tools::{self, Reply, Tools};
use super::user::{Message, task_news};
use super::{HOOKS, skills};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;
use crate::stream::{self, Dialect, Traffic};

pub(super) const DIALECT: Dialect = Dialect {
    traffic: Traffic::Hooks,
    agent: super::lookalikes::writer,
    ..Dialect::new(
        HOOKS,
        |payload| payload.text("hook_event_name").is_some() && payload.text("session_id").is_some(),
        |payload| payload.text("session_id"),
    )
};

/// Events that add nothing to the conversation.
const SILENT: [&str; 20] = [
    "SessionStart",
    "SubagentStart",
    "SubagentStop",
    "Notification",
    "Setup",
    "InstructionsLoaded",
    "ConfigChange",
    "CwdChanged",
    "FileChanged",
    "DirectoryAdded",
    "MessageDisplay",
    "PreModelSwitch",
    "WorktreeCreate",
    "WorktreeRemove",
    "TaskCreated",
    "TaskCompleted",
    "TeammateIdle",
    "UserPromptExpansion",
    "Elicitation",
    "ElicitationResult",
];
const OPEN_CALLS_MAX: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Hooks {
    tools: Tools,
    has_cwd: bool,
    model: Option<String>,
    open: VecDeque<OpenCall>,
    unnamed_calls: u64,
    /// The compaction under way, and whether it is a turn of its own.
    compaction: Option<(String, bool)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    /// A digest of its tool and input. Requests for permission, and old versions, give no id to
    /// match by.
    shape: Key,
    has_asked: bool,
    /// Whether it runs a subagent.
    delegates: bool,
}

fn shape(call: Json) -> Key {
    Key::new(call.text("tool_name").unwrap_or(""), call.get("tool_input").to_string())
}

fn approval_id(call: &str) -> String {
    format!("{call}/approval")
}

impl Hooks {
    pub(super) fn line(&mut self, line: Json, sink: &mut Sink) {
        let (_, line) = stream::open(line, sink);
        self.describe(line, sink);
        let reply = line.text("last_assistant_message");
        match line.text("hook_event_name").unwrap_or("") {
            "UserPromptSubmit" => {
                let message = Message::new(line.get("prompt"));
                task_news(&message.text, sink);
                if message.reads_as_typed {
                    self.open.iter_mut().for_each(|call| call.delegates = false);
                    sink.start_turn(Some(message.text));
                }
            }
            "PreToolUse" => self.call(line, sink),
            "PermissionRequest" => self.ask(line, sink),
            "PostToolUse" => self.ran(line, false, sink),
            "PostToolUseFailure" => self.ran(line, true, sink),
            "PermissionDenied" => {
                self.call_unless_known(line, sink);
                self.refused(line, sink);
            }
            // Never a sidechain, as a subagent's own file does not have it.
            "PreSkillShellCommand" => {
                if line.text("agent_id").is_none() {
                    sink.open_turn();
                }
                skills::announced(line, sink).into_iter().for_each(|item| sink.put(item));
            }
            "Interrupt" => self.interrupted(line, sink),
            "PostModelSwitch" => {}
            "PostToolBatch" => {
                line.get("tool_calls").items().for_each(|call| self.refused(call, sink))
            }
            "PreCompact" => {
                let is_turn = !sink.numbering.open;
                sink.open_turn();
                let item = sink.item(Detail::Compaction, line.text("trigger").unwrap_or(""));
                self.compaction = Some((item.id.clone(), is_turn));
                sink.put(item);
            }
            "PostCompact" => {
                let Some((id, is_turn)) = self.compaction.take() else { return };
                let output = line.text("compact_summary").map(str::to_owned);
                sink.events.push(ItemUpdate { id, output, ..ItemUpdate::default() }.into());
                if is_turn {
                    sink.end_turn(Outcome::Completed, None);
                }
            }
            "Stop" => {
                if let Some(reply) = reply {
                    sink.open_turn();
                    sink.say(Detail::AssistantMessage, reply);
                }
                sink.end_turn(Outcome::Completed, None);
            }
            "StopFailure" => sink.fail_turn(reply.or(line.text("error")).unwrap_or("")),
            "SessionEnd" => sink.end_turn(Outcome::Interrupted, None),
            name if SILENT.contains(&name) => {}
            name => sink.unknown = Some(name.to_owned()),
        }
    }

    fn describe(&mut self, line: Json, sink: &mut Sink) {
        if let Some(cwd) = line.text("cwd").filter(|_| !self.has_cwd) {
            self.has_cwd = true;
            sink.cwd(Some(cwd));
        }
        sink.setting(crate::sink::PERMISSION_MODE, line.text("permission_mode"));
        let model = line
            .text("to_model")
            .or(line.text("model"))
            .filter(|_| line.text("agent_id").is_none());
        if model.is_some() && model != self.model.as_deref() {
            self.model = model.map(str::to_owned);
            sink.events.push(Event::Route(Route { model: self.model.clone(), ..Route::default() }));
        }
    }

    fn call(&mut self, line: Json, sink: &mut Sink) {
        self.unnamed_calls += 1;
        let id = line
            .text("tool_use_id")
            .map_or_else(|| format!("call-{}", self.unnamed_calls), str::to_owned);
        if Tools::is_known(&id, sink) {
            return;
        }
        // Versions without prompt ids have no agent ids either. They wait for a subagent, so a call
        // made meanwhile is the subagent's.
        let is_awaited =
            line.text("prompt_id").is_none() && self.open.iter().any(|call| call.delegates);
        let name = line.text("tool_name").unwrap_or("");
        let delegates = matches!(name, "Task" | "Agent");
        let sidechain = line.text("agent_id").is_some() || is_awaited && !delegates;
        if !sidechain {
            sink.open_turn();
        }
        let item = self.tools.call(&id, name, line.get("tool_input"), line.text("cwd"), sink);
        sink.put(Item { sidechain, ..item });
        if self.open.len() == OPEN_CALLS_MAX {
            self.open.pop_front();
        }
        self.open.push_back(OpenCall { id, shape: shape(line), has_asked: false, delegates });
    }

    fn place(&self, call: Json) -> Option<usize> {
        match call.text("tool_use_id") {
            Some(id) => self.open.iter().position(|open| open.id == id),
            None => {
                let shape = shape(call);
                self.open.iter().rposition(|open| open.shape == shape)
            }
        }
    }

    fn ask(&mut self, line: Json, sink: &mut Sink) {
        let text =
            tools::subject(line.text("tool_name").unwrap_or("a tool"), line.get("tool_input"));
        let item = match self.place(line).and_then(|at| self.open.get_mut(at)) {
            Some(call) => {
                call.has_asked = true;
                Item {
                    parent: Some(call.id.clone()),
                    ..Item::approval(approval_id(&call.id), text, None)
                }
            }
            None => Item::approval(sink.item(Detail::Notice, "").id, text, None),
        };
        sink.put(item);
    }

    fn call_unless_known(&mut self, line: Json, sink: &mut Sink) {
        let is_known = line.text("tool_use_id").is_some_and(|id| Tools::is_known(id, sink));
        if !is_known && self.place(line).is_none() {
            self.call(line, sink);
        }
    }

    /// No hook reports the decision, but a call that ran must have been allowed.
    fn ran(&mut self, line: Json, failed: bool, sink: &mut Sink) {
        self.call_unless_known(line, sink);
        let call = self.place(line).and_then(|at| self.open.remove(at));
        let Some(id) = call.as_ref().map(|call| &*call.id).or(line.text("tool_use_id")) else {
            return;
        };
        if call.as_ref().is_some_and(|call| call.has_asked) {
            sink.decide(approval_id(id), Decision::Approved, None);
        }
        let detail = line.get("tool_response");
        let output = line.text("error").map_or_else(|| output(detail), str::to_owned);
        let ending = line.flag("is_interrupt").then_some(ItemStatus::Cancelled);
        self.tools
            .reply(Reply { id, output, failed, detail, ending, permission: Json::NOTHING }, sink);
    }

    /// A refusal at the terminal ends the turn, and no hook names the call.
    fn interrupted(&mut self, line: Json, sink: &mut Sink) {
        let asked = self.open.iter().rposition(|call| call.has_asked);
        if line.text("reason") == Some("permission_denied") {
            self.close_unrun(asked, Json::NOTHING, sink);
        }
        if line.text("agent_id").is_none() {
            sink.end_turn(Outcome::Cancelled, None);
        }
    }

    /// A call that is over without having run.
    fn refused(&mut self, call: Json, sink: &mut Sink) {
        self.close_unrun(self.place(call), call, sink);
    }

    fn close_unrun(&mut self, place: Option<usize>, call: Json, sink: &mut Sink) {
        let Some(open) = place.and_then(|at| self.open.remove(at)) else { return };
        if open.has_asked {
            sink.decide(approval_id(&open.id), Decision::Denied, None);
        }
        let output =
            call.text("reason").map_or_else(|| output(call.get("tool_response")), str::to_owned);
        let ending =
            (open.has_asked || call.text("reason").is_some()).then_some(ItemStatus::Declined);
        self.tools.reply(
            Reply {
                id: &open.id,
                output,
                failed: true,
                detail: Json::NOTHING,
                ending,
                permission: Json::NOTHING,
            },
            sink,
        );
    }
}

fn output(response: Json) -> String {
    let streams = ["stdout", "stderr"].map(|key| response.get(key).str());
    match response.get("file").text("content") {
        _ if !response.is_object() => response.joined_text(),
        _ if streams[0].is_some() => streams.map(Option::unwrap_or_default).concat(),
        Some(content) => content.to_owned(),
        None => response.get("content").items().filter_map(|part| part.text("text")).collect(),
    }
}
