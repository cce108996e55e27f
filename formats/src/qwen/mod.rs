//! Qwen Code chats. The lines are laid out as Claude Code's are, and hold Gemini's parts and tools.
//!
//! ```text
//! projects/<cwd, with dashes>/chats/<id>.jsonl
//! projects/<cwd, with dashes>/subagents/<parent id>/agent-<id>.jsonl, with its .meta.json
//! ```

mod tools;
mod usage;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Detail, Failure, FormatCode, Outcome, SessionId, Source, SourceRole, TitleOrigin, path,
};

use self::usage::Meter;
use crate::calls::Calls;
use crate::companions::Companion;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, Placing, Read, Repeat, Sniffer, by_line};
use crate::framing::Framing;
use crate::identity::Identity;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{PERMISSION_MODE, Sink};
use crate::text::start_of;

const CHAT: FormatCode = FormatCode(30);
const METADATA: FormatCode = FormatCode(31);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".qwen",
        moved_by: Some(("QWEN_HOME", "")),
        session_folders: &["projects"],
    }),
    elsewhere: &[Elsewhere::Variable("QWEN_RUNTIME_DIR", "projects")],
    aliases: &["qwen-code", "qwen code"],
    sniffer,
    place,
    companions: &[Companion::new(".jsonl", ".meta.json", METADATA)],
    crowded_folders: &[(".qwen/projects/*", &["chats", "subagents"])],
    recorded: counts::without_cache_writes,
    repeats: |line, _| {
        matches!(line.text("subtype"), Some("chat_compression" | "agent_bootstrap"))
            .then_some(Repeat::Wholly)
    },
    program_tool: Some("exec"),
    ..Format::new("qwen", &[CHAT, METADATA])
};

/// The subtypes of `system` lines that hold only the client's own state.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "agent_bootstrap", "agent_retry", "agent_session_ready", "at_command", "attribution_snapshot",
    "background_task_completed", "branch_checkpoint", "file_history_snapshot", "goal_state",
    "goal_turn_end", "managed_session_commit_v1", "managed_session_event_v1",
    "managed_session_header_v1", "omni_recall", "parent_session", "session_artifact_event",
    "session_artifact_snapshot", "session_model", "session_source", "session_sources_snapshot",
    "turn_result", "user_text_elements",
];
const HOOK_CONTEXT: &str = "<qwen:user-prompt-submit-context>";
const FAILURE_BYTES_MAX: usize = 2000;

/// Whether a line is Qwen Code's, and not Claude Code's.
pub(crate) fn is_own(line: Json) -> bool {
    let has = |key| line.get(key).exists();
    has("sessionId")
        && has("uuid")
        && (line.get("message").get("parts").exists() || has("systemPayload"))
}

fn sniffer(_path: &str) -> Option<Box<dyn Sniffer>> {
    by_line(|line| {
        let id = line.text("sessionId").filter(|_| is_own(line))?;
        let own = |id| Identity::new(FORMAT.agent, id, CHAT, SourceRole::Transcript, "transcript");
        // A subagent's lines bear its parent's id.
        Some(match line.text("agentId").filter(|_| line.flag("isSidechain")) {
            Some(agent) => Identity {
                session: SessionId::derive(&[FORMAT.agent, id, agent]),
                parent: Some(FORMAT.session_id(id)),
                ..own(agent)
            },
            None => own(id),
        })
    })
}

fn place(placing: &Placing) -> Vec<String> {
    let plain = |unit: u16| {
        u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from)
    };
    let cwd = placing.cwd.unwrap_or("/");
    let project = String::from_iter(cwd.encode_utf16().map(plain));
    let project = if cwd.starts_with('/') { project } else { project.to_lowercase() };
    let (id, ending) =
        (placing.native_id, if placing.format == METADATA { "meta.json" } else { "jsonl" });
    let mut place = vec!["projects".to_owned(), project];
    match path::parts(&placing.source.path).nth_back(1).filter(|_| placing.source.parent.is_some())
    {
        Some(parent) => place.extend([
            "subagents".to_owned(),
            parent.to_owned(),
            format!("agent-{id}.{ending}"),
        ]),
        None => place.extend(["chats".to_owned(), format!("{id}.{ending}")]),
    }
    place
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_metadata: bool,
    cwd: Option<String>,
    calls: Calls,
    meter: Meter,
    /// A failed request, which fails the turn unless the client tries again.
    failure: Option<String>,
}

fn line_key(uuid: &str) -> Key {
    Key::new("line", uuid)
}

impl Read for Reader {
    fn new(code: FormatCode, _source: Option<&Source>) -> Self {
        Self { is_metadata: code == METADATA, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        if self.is_metadata { Framing::Document } else { Framing::Lines }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        if self.is_metadata {
            sink.setting(PERMISSION_MODE, line.text("resolvedApprovalMode"));
            return sink.model(line.get("persistedCliFlags").text("model"));
        }
        self.cwd = line.text("cwd").map(str::to_owned).or(self.cwd.take());
        sink.locate(line.text("cwd"), line.text("gitBranch"));
        sink.forked_from(line.get("forkedFrom").text("sessionId").map(|id| FORMAT.session_id(id)));
        match line.kind() {
            "user" => self.user(line, sink),
            "assistant" => self.assistant(line, sink),
            "tool_result" => self.results(line, sink),
            "system" => self.system(line, sink),
            kind => sink.unknown = Some(kind.to_owned()),
        }
        if let Some(uuid) = line.text("uuid") {
            sink.memory.remember(line_key(uuid), sink.numbering.turn);
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.give_up(sink);
    }
}

impl Reader {
    fn give_up(&mut self, sink: &mut Sink) {
        if let Some(message) = self.failure.take() {
            sink.end_turn(Outcome::Failed, Some(Failure::from_text(&message)));
        }
    }

    fn user(&mut self, line: Json, sink: &mut Sink) {
        let parts = line.get("message").get("parts").items();
        let texts = parts
            .clone()
            .filter_map(|part| part.text("text"))
            .filter(|text| !text.trim_start().starts_with(HOOK_CONTEXT));
        let text = line
            .get("systemPayload")
            .text("displayText")
            .map_or_else(|| texts.collect(), str::to_owned);
        match line.text("subtype") {
            Some("mid_turn_user_message") if sink.numbering.open => {
                sink.say(Detail::UserMessage, text)
            }
            _ if line.text("provenance").is_some_and(|from| from != "real_user") => {
                sink.open_turn();
                sink.say(Detail::Notice, text);
            }
            _ => {
                self.give_up(sink);
                sink.prompt(text, line.flag("isSidechain"));
            }
        }
        for kind in parts.filter_map(|part| part.get("inlineData").text("mimeType")) {
            sink.say(Detail::Notice, format!("attached {kind}"));
        }
    }

    fn assistant(&mut self, line: Json, sink: &mut Sink) {
        self.failure = None;
        sink.open_turn();
        for part in line.get("message").get("parts").items() {
            sink.speak(
                if part.flag("thought") { Detail::Reasoning } else { Detail::AssistantMessage },
                part.text("text"),
            );
            self.call(part.get("functionCall"), sink);
        }
        self.meter.reply(line, sink);
    }

    fn system(&mut self, line: Json, sink: &mut Sink) {
        let about = line.get("systemPayload");
        match line.text("subtype").unwrap_or("") {
            "ui_telemetry" => self.telemetry(line, about.get("uiEvent"), sink),
            "chat_compression" => {
                let summary = about
                    .get("compressedHistory")
                    .items()
                    .next()
                    .map(|first| first.get("parts").joined_text());
                sink.quote(Detail::Compaction, "", summary.as_deref());
            }
            "rewind" => {
                let kept = line
                    .text("parentUuid")
                    .map_or(Some(0), |uuid| sink.memory.recall(line_key(uuid)));
                if let Some(kept) = kept.filter(|kept| *kept < sink.numbering.turn) {
                    self.give_up(sink);
                    sink.undo_from(kept + 1);
                    sink.numbering.open = false;
                }
            }
            "custom_title" => {
                let is_own = about.text("titleSource").is_none_or(|source| source == "manual");
                sink.title(
                    about.text("customTitle"),
                    if is_own { TitleOrigin::User } else { TitleOrigin::Generated },
                );
            }
            "slash_command" => {
                let is_typed =
                    about.text("phase") == Some("invocation") && !about.flag("hiddenInvocation");
                about
                    .text("rawCommand")
                    .filter(|_| is_typed)
                    .into_iter()
                    .for_each(|command| sink.say(Detail::Notice, command));
            }
            "agent_launch_prompt" => {
                sink.prompt(about.text("displayText").unwrap_or("").to_owned(), true)
            }
            subtype if BOOKKEEPING.contains(&subtype) => {}
            subtype => sink.unknown = Some(format!("system/{subtype}")),
        }
    }

    fn telemetry(&mut self, line: Json, event: Json, sink: &mut Sink) {
        match event.text("event.name") {
            Some("qwen-code.api_response") => self.meter.telemetry(line, event, sink),
            Some("qwen-code.tool_call") => self.decision(event, sink),
            Some("qwen-code.api_error") if !event.get("subagent_name").exists() => {
                let message = event.text("error_message").unwrap_or("the request failed");
                sink.model(event.text("model"));
                sink.say(Detail::Error, message);
                self.failure = Some(start_of(message, FAILURE_BYTES_MAX).to_owned());
            }
            _ => {}
        }
    }
}
