//! Codex CLI rollouts, in the bare, envelope, turns and paginated layouts.
//!
//! There is no schema version, and one file can mix layouts, so each line is read by its shape.

pub(crate) mod app_server;
mod carry;
pub(crate) mod exec;
pub(crate) mod history;
mod layout;
mod literals;
mod messages;
mod names;
pub(crate) mod patch;
pub(crate) mod processes;
mod programs;
pub(crate) mod served;
pub(crate) mod shell;
mod silent;
mod stream;
mod tools;
pub(crate) mod usage;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Detail, Event, ForkPoint, FormatCode, Item, Outcome, Route, SessionInfo, Source, SourceRole,
    Timestamp, TitleOrigin, remote,
};

use self::history::History;
use self::messages::Messages;
use self::tools::Tools;
use self::usage::Meter;
use crate::Continuation;
use crate::carry::mark;
use crate::format::{Format, Home, Read, Repeat};
use crate::json::Json;
use crate::sink::Sink;

const ROLLOUT: FormatCode = FormatCode(3);
const EXEC: FormatCode = FormatCode(6);
const APP_SERVER: FormatCode = FormatCode(7);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".codex",
        moved_by: Some(("CODEX_HOME", "")),
        session_folders: &["sessions", "archived_sessions", names::FILE],
    }),
    aliases: &["codex-cli", "codex-acp"],
    dialects: stream::DIALECTS,
    sniffer: layout::sniffer,
    index: Some(names::INDEX),
    place: layout::place,
    carrier: Some(carry::CARRIER),
    repeats: |line, _| {
        let is_summary = line.get("metadata").flag("compaction_output");
        let is_context = matches!(line.kind(), "compacted" | "retained_context" | "world_state");
        (is_summary || is_context).then_some(Repeat::Wholly)
    },
    program_tool: Some("exec"),
    worktree_home: Some(("/.codex/worktrees/", 1)),
    ..Format::new("codex", &[ROLLOUT, APP_SERVER, EXEC])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rollout {
    thread: String,
    has_header: bool,
    has_cwd: bool,
    route: Route,
    history: History,
    messages: Messages,
    tools: Tools,
    meter: Meter,
}

/// A line's type and payload. The bare layout has no envelope.
fn open(line: Json<'_>) -> (&str, Json<'_>) {
    match (line.get("payload"), line.kind()) {
        (payload, kind) if payload.exists() => (kind, payload),
        (_, "") if line.get("id").exists() => ("session_meta", line),
        (_, "") => (line.text("record_type").unwrap_or(""), line),
        _ => ("response_item", line),
    }
}

/// Emits the approval policy and the sandbox. Each is a name, or an object that has one.
fn permissions(approval: Json, sandbox: Json, sink: &mut Sink) {
    sink.setting(
        "approval_policy",
        approval.str().or(approval.fields().next().map(|(name, _)| name)),
    );
    sink.setting("sandbox", sandbox.str().or(sandbox.text("type")).or(sandbox.text("mode")));
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Reader {
    Rollout(Box<Rollout>),
    Stream(Box<stream::Stream>),
    Names,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let thread = source.and_then(|source| source.native_id.clone()).unwrap_or_default();
        match code {
            _ if source.is_some_and(|source| source.role == SourceRole::Metadata) => Self::Names,
            ROLLOUT => Self::Rollout(Box::new(Rollout { thread, ..Rollout::default() })),
            _ => Self::Stream(Box::new(stream::Stream::new(code))),
        }
    }

    fn marks_ends(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.marks_ends())
    }

    fn reads_invalid_utf8(&self) -> bool {
        false
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match self {
            Self::Rollout(rollout) => rollout.line(line, sink),
            Self::Stream(stream) => stream.line(line, sink),
            Self::Names => names::line(line, sink),
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Self::Rollout(rollout) = self {
            rollout.messages.release_held(sink);
            rollout.tools.programs.finish(sink);
        }
    }
}

impl Rollout {
    fn line(&mut self, line: Json, sink: &mut Sink) {
        let ((kind, payload), at) = (open(line), sink.at());
        if kind == "session_meta" {
            return self.header(line, payload, at, sink);
        }
        let ordinal = line.get("ordinal").number();
        let is_own = self.history.is_own(&self.thread, kind, payload, ordinal, at);
        self.meter.line(kind, payload, is_own.then_some((&self.thread, &self.route)), sink);
        if !is_own || mark::read(line, sink) {
            return;
        }
        match kind {
            "turn_context" => self.context(payload, sink),
            // The `compacted` line that follows holds this summary.
            "response_item" if line.get("metadata").flag("compaction_output") => {}
            "response_item" => self.response(payload, sink),
            "event_msg" => self.event(payload, sink),
            // Its `replacement_history` repeats old prompts.
            "compacted" => {
                sink.open_turn();
                let output = payload.text("message").map(str::to_owned);
                let item = Item { output, ..sink.item(Detail::Compaction, "") };
                sink.put(item);
            }
            "inter_agent_communication" => {
                sink.open_turn();
                sink.say(Detail::AgentMessage, payload.get("content").joined_text());
            }
            _ if silent::LINES.contains(&kind) => {}
            _ => sink.unknown = Some(kind.to_owned()),
        }
        if let Some(ordinal) = ordinal.filter(|_| sink.has_started_turn()) {
            sink.links.turn_ordinals.push((ordinal, sink.turn_id(sink.numbering.turn)));
        }
    }

    /// The first header is the thread's own; a later one with another id begins a copy of a parent.
    fn header(&mut self, line: Json, header: Json, at: Option<Timestamp>, sink: &mut Sink) {
        if std::mem::replace(&mut self.has_header, true) || header.text("id") != Some(&self.thread)
        {
            if header.text("id") != Some(&self.thread) {
                self.history.foreign_header();
            }
            return;
        }
        self.history = History::new(header, at);
        self.messages = Messages::new(
            header.get("source").get("subagent").exists(),
            !line.get("payload").exists(),
        );
        self.tools.programs.records_commands = header.text("history_mode") == Some("paginated");
        let forked_from = header.text("forked_from_id").map(layout::session_id);
        if let Some(ordinal) = header.get("history_base").get("end_ordinal_exclusive").number() {
            let session = forked_from.clone().unwrap_or_else(|| layout::session_id(&self.thread));
            sink.links.continues = Some(Continuation { session, ordinal });
            sink.numbering.prefix = layout::turn_prefix(header);
        }
        sink.events.push(Event::SessionInfo(SessionInfo {
            agent: Some(FORMAT.agent.to_owned()),
            forked_from: forked_from.map(|session| ForkPoint { session, seq: None }),
            branch: header.get("git").text("branch").map(str::to_owned),
            ..SessionInfo::default()
        }));
        let url = header.get("git").text("repository_url").map(remote::without_credentials);
        sink.events.extend(url.map(|url| Event::GitRemote { url }));
        self.route.provider = header.text("model_provider").map(str::to_owned);
        self.move_to(header.text("cwd"), sink);
    }

    fn move_to(&mut self, cwd: Option<&str>, sink: &mut Sink) {
        let Some(cwd) = cwd else { return };
        cwd.clone_into(&mut self.tools.cwd);
        if !std::mem::replace(&mut self.has_cwd, true) {
            sink.cwd(Some(cwd));
        }
    }

    /// The envelope layout writes one for every request, so it does not mark a turn.
    fn context(&mut self, context: Json, sink: &mut Sink) {
        self.move_to(context.text("cwd"), sink);
        // The profile is to replace the policy, which is written beside it for older readers.
        let sandboxes = ["sandbox_policy", "permission_profile"].map(|key| context.get(key));
        let sandbox = sandboxes.into_iter().find(|one| one.exists()).unwrap_or(Json::NOTHING);
        permissions(context.get("approval_policy"), sandbox, sink);
        let route = Route {
            provider: self.route.provider.clone(),
            model: context.text("model").map(str::to_owned).or(self.route.model.clone()),
            effort: context.text("effort").map(str::to_owned),
        };
        if route != self.route {
            self.route = route.clone();
            sink.events.push(Event::Route(route));
        }
    }

    /// Reads a `response_item`: something that the model saw or said.
    fn response(&mut self, item: Json, sink: &mut Sink) {
        match item.kind() {
            "message" if item.text("role") == Some("user") => {
                let text = item.get("content").joined_text();
                if text.starts_with("<environment_context>") {
                    self.move_to(crate::text::element(&text, "cwd"), sink);
                }
                if !self.tools.user_command(&text, sink) {
                    self.messages.user_input(text, sink);
                }
            }
            "message" | "reasoning" | "agent_message" => self.messages.response(item, sink),
            kind if tools::CALLS.contains(&kind) => {
                self.messages.release_held(sink);
                self.tools.call(item, sink);
            }
            kind if kind.ends_with("_output") => self.tools.output(item, sink),
            kind if silent::RESPONSES.contains(&kind) => {}
            kind => sink.unknown = Some(format!("response_item/{kind}")),
        }
    }

    /// Reads an `event_msg`: something that the interface showed.
    fn event(&mut self, event: Json, sink: &mut Sink) {
        let message = event.text("message").unwrap_or("");
        match event.kind() {
            "task_started" | "turn_started" => self.messages.turn_started(sink),
            "task_complete" | "turn_complete" => match event.get("error") {
                error if error.exists() => {
                    sink.fail_turn(
                        error.text("message").or(error.str()).unwrap_or("unknown error"),
                    );
                }
                _ => sink.end_turn(Outcome::Completed, None),
            },
            "turn_aborted" => sink.end_turn(Outcome::Cancelled, None),
            "thread_rolled_back" => self.messages.roll_back(event.count("num_turns"), sink),
            "user_message" => self.messages.prompt_event(message, sink),
            "agent_message" => self.messages.shown(Detail::AssistantMessage, message, sink),
            "agent_reasoning" => {
                self.messages.shown(Detail::Reasoning, event.text("text").unwrap_or(""), sink)
            }
            "exec_command_end" => self.tools.command_ended(event, sink),
            "patch_apply_end" => self.tools.patch_ended(event, sink),
            "terminal_interaction" => self.tools.interaction(event, event.text("stdin"), sink),
            "mcp_tool_call_end" | "dynamic_tool_call_response" => {
                self.tools.served(served::call(event), sink)
            }
            "web_search_end" => {
                self.tools.nested(served::lookup("web_search", "query", event), sink)
            }
            "view_image_tool_call" => {
                self.tools.nested(served::lookup("view_image", "path", event), sink)
            }
            "model_reroute" => {
                let model = event.text("to_model").unwrap_or("another model");
                sink.say(Detail::Warning, format!("rerouted to {model}"));
            }
            "item_completed" => self.completed(event.get("item"), sink),
            "error" => sink.say(Detail::Error, message),
            "warning" | "stream_error" | "guardian_warning" => sink.say(Detail::Warning, message),
            kind @ ("entered_review_mode" | "exited_review_mode") => {
                sink.say(Detail::Notice, kind.replace('_', " "))
            }
            "thread_name_updated" => sink.title(event.text("thread_name"), TitleOrigin::User),
            kind if silent::EVENTS.contains(&kind) => {}
            kind => sink.unknown = Some(format!("event_msg/{kind}")),
        }
    }

    fn completed(&mut self, item: Json, sink: &mut Sink) {
        let text = || item.get("content").joined_text();
        match item.text("kind").filter(|_| item.kind() == "Extension").unwrap_or(item.kind()) {
            "UserMessage" => self.messages.prompt_event(&text(), sink),
            "AgentMessage" => self.messages.shown(Detail::AssistantMessage, &text(), sink),
            "Reasoning" => {
                for part in item.get("summary_text").items().filter_map(Json::str) {
                    self.messages.shown(Detail::Reasoning, part, sink);
                }
            }
            "Plan" => self.messages.plan(item.text("text").unwrap_or(""), sink),
            "CommandExecution" => self.tools.command_ended(item, sink),
            "FileChange" => self.tools.patch_ended(item, sink),
            "McpToolCall" | "DynamicToolCall" => self.tools.served(served::call(item), sink),
            "WebSearch" | "web.search" => {
                self.tools.nested(served::lookup("web_search", "query", item), sink)
            }
            "ImageView" => self.tools.nested(served::lookup("view_image", "path", item), sink),
            "EnteredReviewMode" => sink.say(Detail::Notice, "entered review mode"),
            "ExitedReviewMode" => sink.say(Detail::Notice, "exited review mode"),
            kind if silent::ITEMS.contains(&kind) || silent::EXTENSIONS.contains(&kind) => {}
            kind => sink.unknown = Some(format!("item_completed/{kind}")),
        }
    }
}
