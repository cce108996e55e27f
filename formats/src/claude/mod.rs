//! Claude Code's transcripts, streams and hooks, versions 1.0 to 2.1.
//!
//! Lines are taken in file order, since timestamps are not in order and `parentUuid` links can be
//! missing, later or cyclic. The links serve only to notice a rewind.

mod assistant;
mod carry;
mod cost;
mod hooks;
mod layout;
mod lookalikes;
mod queue;
mod skills;
mod started;
pub(crate) mod stream;
mod tools;
mod user;
mod vocabulary;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Detail, Event, ForkPoint, FormatCode, Item, Outcome, SessionInfo, Source, TitleOrigin,
};

use self::queue::Queue;
use self::started::Started;
use self::tools::Tools;
use crate::carry::mark;
use crate::format::{Elsewhere, Format, Home, Read, Repeat};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{PERMISSION_MODE, Sink, TurnNumber};

const TRANSCRIPT: FormatCode = FormatCode(1);
const METADATA: FormatCode = FormatCode(2);
const STREAM: FormatCode = FormatCode(4);
const HOOKS: FormatCode = FormatCode(5);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".claude",
        moved_by: Some(("CLAUDE_CONFIG_DIR", "")),
        session_folders: &["projects"],
    }),
    // Some 1.0 versions wrote there.
    elsewhere: &[
        Elsewhere::Home(".config/claude/projects"),
        Elsewhere::Variable("XDG_CONFIG_HOME", "claude/projects"),
    ],
    aliases: &["claude", "claude code", "claude_code"],
    dialects: &[hooks::DIALECT, stream::DIALECT],
    sniffer: layout::sniffer,
    side_file: layout::side_file,
    sidecars: layout::sidecars,
    place: layout::place,
    carrier: Some(carry::CARRIER),
    lookalikes: lookalikes::LOOKALIKES,
    repeats: |line, _| vocabulary::repeats_history(line).then_some(Repeat::Wholly),
    worktree_folder: Some(".claude/worktrees/"),
    worktree_home: Some(("/.claude-worktrees/", 0)),
    ..Format::new("claude-code", &[TRANSCRIPT, METADATA, STREAM, HOOKS])
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Reader {
    Transcript(Box<Transcript>),
    /// A subagent's `.meta.json`.
    Metadata,
    Stream(Box<stream::Stream>),
    Hooks(Box<hooks::Hooks>),
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        match code {
            METADATA => Self::Metadata,
            STREAM => Self::Stream(Box::new(stream::Stream::new())),
            HOOKS => Self::Hooks(Box::default()),
            _ => Self::Transcript(Box::new(Transcript::new(source))),
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match self {
            Self::Transcript(transcript) => transcript.line(line, sink),
            Self::Stream(stream) => stream.line(line, sink),
            Self::Hooks(hooks) => hooks.line(line, sink),
            Self::Metadata => sink.title(line.text("description"), TitleOrigin::Generated),
        }
    }

    fn marks_ends(&self) -> bool {
        matches!(self, Self::Stream(_))
    }

    fn finish(&mut self, sink: &mut Sink) {
        match self {
            Self::Transcript(transcript) => {
                transcript.started.finish(sink);
                transcript.link_leaves(sink);
            }
            Self::Stream(stream) => stream.finish(sink),
            Self::Metadata | Self::Hooks(_) => {}
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// Whether this is a subagent's own file, where every line is a sidechain.
    is_subagent: bool,
    /// Whether the lines come from Claude Code's output, which spells some keys differently.
    is_stream: bool,
    /// The items that deltas have begun and the whole message will replace, and which are reasoning.
    streamed: Vec<(bool, String)>,
    /// The session's id as its file's name or an earlier import gave it.
    native_id: Option<String>,
    last_session_id: Option<Key>,
    has_cwd: bool,
    branch: Option<String>,
    /// Whether the last message was the model's reply. Old versions show a turn's end in no other
    /// way.
    answered: bool,
    last_prompt_turn: TurnNumber,
    /// The last line, and the last message, of the current turn.
    leaves: [Option<Key>; 2],
    /// The item that the next summary, or the next output of a `!` command, belongs to.
    compaction: Option<(TurnNumber, String)>,
    shell: Option<(TurnNumber, String)>,
    queue: Queue,
    started: Started,
    tools: Tools,
}

impl Transcript {
    fn new(source: Option<&Source>) -> Self {
        let is_subagent = source.is_some_and(|source| source.parent.is_some());
        let native_id = source.and_then(|source| source.native_id.clone());
        Self { is_subagent, native_id, ..Self::default() }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        let is_carried = mark::read(line, sink);
        self.describe(line, sink);
        let (kind, uuid) = (line.kind(), line.text("uuid").map(line_key));
        if is_carried {
            // A rewind can go back to it.
            if let Some(uuid) = uuid {
                sink.memory.remember(uuid, sink.numbering.turn);
            }
            return;
        }
        if matches!(kind, "user" | "permission-mode") {
            sink.setting(PERMISSION_MODE, line.text("permissionMode"));
        }
        let repeated = uuid.is_some_and(|uuid| sink.memory.recall(uuid).is_some());
        match kind {
            "user" => self.user(line, sink),
            "assistant" => self.assistant(line, sink),
            "attachment" => self.attachment(line, sink),
            "system" if !repeated => self.system(line, sink),
            "system" => {}
            "queue-operation" => self.queue.operation(line),
            "call-started" => self.started.line(line, sink),
            "cost-state" => cost::totals(line, sink),
            "summary" => summary(line, sink),
            "custom-title" => sink.title(line.text("customTitle"), TitleOrigin::User),
            "ai-title" => sink.title(line.text("aiTitle"), TitleOrigin::Generated),
            _ if vocabulary::is_bookkeeping(kind) => {}
            _ => sink.unknown = Some(kind.to_owned()),
        }
        if sink.has_started_turn() {
            self.link_leaves(sink);
        }
        if let Some(uuid) = uuid.filter(|_| !repeated) {
            self.link(line, uuid, sink);
            self.started.reached(uuid, sink);
        }
    }

    fn describe(&mut self, line: Json, sink: &mut Sink) {
        let mut info = SessionInfo::default();
        if let Some(id) = line.text("sessionId") {
            let before = self.last_session_id.replace(line_key(id));
            if before != self.last_session_id {
                info.agent = Some(FORMAT.agent.to_owned());
                match &self.native_id {
                    None if !self.is_subagent => info.native_id = Some(id.to_owned()),
                    Some(own) if own != id && !self.is_subagent => {
                        info.forked_from = Some(fork(id))
                    }
                    _ => {}
                }
                info.forked_from =
                    line.get("forkedFrom").text("sessionId").map(fork).or(info.forked_from);
            }
        }
        // Later lines follow the shell's `cd`; the session belongs where it started.
        if let Some(cwd) = line.text("cwd").filter(|_| !self.has_cwd) {
            (info.cwd, self.has_cwd) = (Some(cwd.to_owned()), true);
        }
        if let Some(branch) = line.text("gitBranch").filter(|b| self.branch.as_deref() != Some(b)) {
            self.branch = Some(branch.to_owned());
            info.branch = self.branch.clone();
        }
        if info != SessionInfo::default() {
            sink.events.push(Event::SessionInfo(info));
        }
    }

    /// Notes which turn a line belongs to. A line that is no message belongs where its parent does,
    /// so that a rewind shows through the attachments between a prompt and the reply that it follows.
    fn link(&mut self, line: Json, uuid: Key, sink: &mut Sink) {
        let is_message = matches!(line.kind(), "user" | "assistant");
        let inherited = if is_message { None } else { parent_turn(line, sink) };
        sink.memory.remember(uuid, inherited.unwrap_or(sink.numbering.turn));
        self.leaves = [Some(uuid), if is_message { Some(uuid) } else { self.leaves[1] }];
    }

    fn link_leaves(&mut self, sink: &mut Sink) {
        let [line, message] = std::mem::take(&mut self.leaves);
        let leaves = [line, message.filter(|_| message != line)];
        sink.links.digests.extend(leaves.into_iter().flatten().map(|key| key.0));
    }

    fn system(&mut self, line: Json, sink: &mut Sink) {
        let content = line.text("content");
        match (line.text("subtype").unwrap_or(""), content) {
            ("turn_duration", _) if !self.is_inline(line) => {
                sink.end_turn(Outcome::Completed, None)
            }
            ("turn_duration", _) => {}
            ("compact_boundary", _) => {
                let trigger = line.get("compactMetadata").text("trigger").unwrap_or("");
                if trigger == "manual" {
                    self.turn_unless_busy(line, sink);
                }
                let item = sink.item(Detail::Compaction, trigger);
                self.compaction = Some((sink.numbering.turn, item.id.clone()));
                self.put(line, item, sink);
            }
            ("api_error", _) => {
                let error = line.get("error");
                let text = error.text("formatted").or(error.text("message")).or(content);
                self.say(
                    line,
                    Detail::Warning,
                    format!("API error, retrying: {}", text.unwrap_or("no detail")),
                    sink,
                );
            }
            ("stop_hook_summary", _) => {
                for error in line.get("hookErrors").items().filter_map(Json::str) {
                    self.say(line, Detail::Warning, error, sink);
                }
            }
            ("local_command", Some(content)) => self.client_text(line, content, sink),
            (_, Some(content)) => {
                let serious = matches!(line.text("level"), Some("warning" | "error"));
                self.say(
                    line,
                    if serious { Detail::Warning } else { Detail::Notice },
                    content,
                    sink,
                );
            }
            (subtype, None) if vocabulary::is_signal(subtype) => {}
            (subtype, None) => sink.unknown = Some(format!("system/{subtype}")),
        }
    }

    /// Whether a line is a subagent's in its parent's file or stream.
    fn is_inline(&self, line: Json) -> bool {
        match self.is_stream {
            true => line.text("parent_tool_use_id").is_some(),
            false => !self.is_subagent && line.flag("isSidechain"),
        }
    }

    /// Starts a turn for something that is no prompt, unless it interrupts work in progress.
    fn turn_unless_busy(&mut self, line: Json, sink: &mut Sink) {
        if !self.is_inline(line) && (std::mem::take(&mut self.answered) || !sink.numbering.open) {
            sink.start_turn(None);
        }
    }

    fn say(&self, line: Json, detail: Detail, text: impl Into<String>, sink: &mut Sink) {
        let item = sink.item(detail, text);
        self.put(line, item, sink);
    }

    fn put(&self, line: Json, item: Item, sink: &mut Sink) {
        sink.put(Item { sidechain: self.is_inline(line), ..item });
    }
}

fn line_key(uuid: &str) -> Key {
    Key::new("line", uuid)
}

fn parent_turn(line: Json, sink: &mut Sink) -> Option<TurnNumber> {
    sink.memory.recall(line_key(line.text("parentUuid")?))
}

fn fork(session_id: &str) -> ForkPoint {
    ForkPoint { session: layout::session_id(session_id), seq: None }
}

/// A `summary` titles the conversation that holds its leaf, which is often in another file.
fn summary(line: Json, sink: &mut Sink) {
    let Some(leaf) = line.text("leafUuid").map(line_key) else { return };
    match (line.text("summary"), sink.memory.recall(leaf)) {
        (text, Some(_)) => sink.title(text, TitleOrigin::Generated),
        (Some(text), None) => sink.links.titles.push((leaf.0, text.to_owned())),
        (None, None) => {}
    }
}
