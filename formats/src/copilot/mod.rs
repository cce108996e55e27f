//! GitHub Copilot CLI sessions: one event on each line. A subagent's events share the file.
//!
//! ```text
//! session-state/<id>/events.jsonl, with workspace.yaml
//! ```

mod tools;
mod usage;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, FormatCode, Outcome, Source, SourceRole, TitleOrigin};

use self::usage::Meter;
use crate::calls::Calls;
use crate::companions::Companion;
use crate::format::{Format, Home, Read, Repeat, Sniffer, by_line};
use crate::framing::Framing;
use crate::identity::Identity;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;
use crate::{counts, vscode};

const EVENTS: FormatCode = FormatCode(32);
const WORKSPACE: FormatCode = FormatCode(33);

const EVENTS_NAME: &str = "events.jsonl";
const WORKSPACE_NAME: &str = "workspace.yaml";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".copilot",
        moved_by: Some(("COPILOT_HOME", "")),
        session_folders: &["session-state"],
    }),
    aliases: &["copilot-cli", "github-copilot", "github copilot"],
    sniffer,
    place: |placing| {
        let name = if placing.format == WORKSPACE { WORKSPACE_NAME } else { EVENTS_NAME };
        ["session-state", placing.native_id, name].map(str::to_owned).into()
    },
    companions: &[Companion::new(EVENTS_NAME, WORKSPACE_NAME, WORKSPACE)],
    crowded_folders: &[("session-state/*", &[EVENTS_NAME, WORKSPACE_NAME])],
    recorded: counts::where_given,
    repeats: |line, _| {
        matches!(line.kind(), "session.compaction_complete" | "session.shutdown")
            .then_some(Repeat::Wholly)
    },
    ..Format::new("copilot", &[EVENTS, WORKSPACE])
};

/// The types that hold only the client's own state, or repeat another line. Those that end in a
/// full stop or an underscore stand for all that begin so.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "assistant.fusion_", "assistant.turn_", "external_tool.", "hook.", "permission.assentDetected",
    "permission.carriedForward", "permission.contextualAuthorization", "permission.messageAuthorization",
    "permission.messageAuthorizationDegraded", "permission.messageAuthorizationRead",
    "session.auto_mode_resolved", "session.autopilot_", "session.binary_asset", "session.canvas.",
    "session.compaction_start", "session.completion_receipt", "session.fusion_", "session.handoff",
    "session.info", "session.mode_", "session.model_deselected", "session.permission_recovery",
    "session.permissions_changed", "session.plan_changed", "session.remote_", "session.schedule_",
    "session.session_limits_changed", "session.task_complete", "session.usage_checkpoint",
    "session.workspace_file_changed", "skill.invoked", "subagent.", "system.message",
    "tool_search.activated",
];

fn sniffer(_path: &str) -> Option<Box<dyn Sniffer>> {
    by_line(|line| {
        let data = line.get("data");
        let id = data.text("sessionId").filter(|_| line.kind() == "session.start")?;
        let agent =
            if data.get("vscodeVersion").exists() { vscode::FORMAT.agent } else { FORMAT.agent };
        Some(Identity::new(agent, id, EVENTS, SourceRole::Transcript, "transcript"))
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_workspace: bool,
    cwd: Option<String>,
    calls: Calls,
    meter: Meter,
}

impl Read for Reader {
    fn new(code: FormatCode, _source: Option<&Source>) -> Self {
        Self { is_workspace: code == WORKSPACE, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        if self.is_workspace { Framing::Text } else { Framing::Lines }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        if self.is_workspace {
            let name = line.text("text").and_then(|text| text.strip_prefix("name: "));
            let name = name
                .filter(|name| !name.starts_with(['|', '>']))
                .map(|name| name.trim_matches(['"', '\'']));
            return sink.title(name, TitleOrigin::Generated);
        }
        self.event(line, line.get("data"), sink);
        let task = line.get("data").text("parentToolCallId");
        if line.get("agentId").exists() || task.is_some() {
            let task = task.and_then(|id| self.calls.find(id)).map(|call| &call.item);
            for event in &mut sink.events {
                if let Event::Item { item, .. } = event {
                    (item.sidechain, item.parent) = (true, item.parent.take().or(task.cloned()));
                }
            }
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.meter.abandon(sink);
    }
}

impl Reader {
    fn event(&mut self, line: Json, data: Json, sink: &mut Sink) {
        let (id, is_main) = (line.text("id").unwrap_or(""), !line.get("agentId").exists());
        match line.kind() {
            "session.start" | "session.resume" => {
                // VS Code writes such a file too, and its turns' ids must differ from the chat's.
                if data.get("vscodeVersion").exists() {
                    "copilot.".clone_into(&mut sink.numbering.prefix);
                }
                self.meter.abandon(sink);
                self.meter.choose(data.text("selectedModel"));
                self.locate(data.get("context"), sink);
            }
            "session.context_changed" => self.locate(data, sink),
            "session.model_change" => self.meter.choose(data.text("newModel").filter(|_| is_main)),
            "user.message" => prompt(data, is_main, sink),
            "assistant.reasoning" => think(data.text("content"), sink),
            "assistant.message" => {
                sink.open_turn();
                think(data.text("reasoningText"), sink);
                sink.speak(Detail::AssistantMessage, data.text("content"));
                for request in data.get("toolRequests").items() {
                    self.call(request.text("name"), request, sink);
                }
                self.meter.reply(id, data, sink);
            }
            "tool.execution_start" => self.call(data.text("toolName"), data, sink),
            "tool.user_requested" => self.own_command(data, sink),
            "tool.execution_complete" => self.result(data, sink),
            "permission.requested" => self.request(data, sink),
            "permission.completed" => self.decision(data, sink),
            "system.notification" => self.notification(data, sink),
            "session.usage_record" => self.meter.request(id, data.get("usage"), false, sink),
            "session.shutdown" => self.meter.shutdown(id, data.get("modelMetrics"), sink),
            "session.compaction_complete" => {
                match data.text("error").filter(|_| !data.flag("success")) {
                    Some(error) => sink.say(Detail::Warning, error),
                    None => sink.quote(
                        Detail::Compaction,
                        data.text("trigger").unwrap_or(""),
                        data.text("summaryContent"),
                    ),
                }
                self.meter.request(id, data.get("compactionTokensUsed"), true, sink);
            }
            "session.truncation" => {
                sink.say(Detail::Notice, "earlier messages were dropped from the context")
            }
            "session.context_cleared" => sink.say(Detail::Notice, "the context was cleared"),
            "session.error" if is_main && sink.numbering.open => {
                self.meter.name_model(sink);
                sink.fail_turn(data.text("message").unwrap_or("the request failed"));
            }
            "session.error" | "session.warning" => {
                sink.say(Detail::Warning, data.text("message").unwrap_or(""))
            }
            "abort" if is_main => sink.end_turn(Outcome::Cancelled, None),
            "abort" => {}
            kind if BOOKKEEPING.iter().any(|known| {
                kind == *known || known.ends_with(['.', '_']) && kind.starts_with(known)
            }) => {}
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }

    fn locate(&mut self, context: Json, sink: &mut Sink) {
        self.cwd = context.text("cwd").map(str::to_owned).or(self.cwd.take());
        sink.locate(context.text("cwd"), context.text("branch"));
    }
}

fn prompt(data: Json, is_main: bool, sink: &mut Sink) {
    let text = data.get("content").joined_text();
    match data.text("source").filter(|source| *source != "user") {
        Some(source) if source.starts_with("agent-") || !is_main => {
            sink.say(Detail::AgentMessage, text)
        }
        None if !is_main => sink.say(Detail::AgentMessage, text),
        Some(source) => sink.quote(Detail::Notice, source, Some(&text)),
        None if data.flag("isAutopilotContinuation") => {
            sink.quote(Detail::Notice, "autopilot", Some(&text))
        }
        None if data.text("delivery") == Some("steering") && sink.numbering.open => {
            sink.say(Detail::UserMessage, text)
        }
        None => sink.start_turn(Some(text)),
    }
    for attachment in data.get("attachments").items() {
        let name = ["displayName", "path", "mimeType", "type"]
            .into_iter()
            .find_map(|key| attachment.text(key));
        sink.say(Detail::Notice, format!("attached {}", name.unwrap_or("a file")));
    }
}

/// Reasoning can be both on a line of its own and on the reply.
fn think(text: Option<&str>, sink: &mut Sink) {
    let turn = sink.numbering.turn.to_le_bytes();
    let text = text.filter(|text| sink.memory.is_new(Key::new("thought", turn).and(text)));
    sink.speak(Detail::Reasoning, text);
}
