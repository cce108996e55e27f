//! OpenCode's sessions, which hold messages, which hold parts.
//!
//! Five carriers tell of that one model. In all but the export, a message or a part comes whole each
//! time that it changes, and replaces its earlier version.

mod dialects;
mod events;
mod export;
mod journal;
mod messages;
mod parts;
mod tools;
mod turns;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Event, FormatCode, SessionId, SessionInfo, Source, SourceRole, Timestamp, TitleOrigin,
};

pub(crate) use self::events::{approval, decision};
pub use self::journal::{Change, Row, is_journal, journal_identity};
pub(crate) use self::messages::error_text;
pub(crate) use self::parts::tokens;
pub(crate) use self::tools::tool;
use self::turns::Turns;
use crate::format::{Format, Framing, Home, Identity, Read};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The journal of a session in `opencode.db`.
pub const DATABASE: FormatCode = FormatCode(20);
/// The journal of a session in the `storage/` tree of versions before 1.2.
pub const TREE: FormatCode = FormatCode(21);
/// The document that `opencode export` writes.
pub(crate) const EXPORT: FormatCode = FormatCode(22);
/// The lines of `opencode run --format json`.
pub(crate) const RUN: FormatCode = FormatCode(23);
/// The server-sent events of `/event` and `/global/event`.
pub(crate) const EVENTS: FormatCode = FormatCode(24);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".local/share/opencode",
        moved_by: ("XDG_DATA_HOME", "opencode"),
        session_folders: &["opencode.db", "storage"],
    }),
    aliases: &["opencode"],
    dialects: dialects::DIALECTS,
    sniffer: export::sniffer,
    ..Format::new("opencode", &[DATABASE, TREE, EXPORT, EVENTS, RUN])
};

/// How the titles begin that a session bears until a model has named it.
const UNTITLED: [&str; 2] = ["New session - ", "Child session - "];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    code: FormatCode,
    is_named: bool,
    is_subagent: bool,
    /// Messages from before this are a fork's copies.
    created_at: Option<Timestamp>,
    /// Whether the session's version leaves reasoning out of its output tokens.
    counts_reasoning_apart: bool,
    cwd: Option<String>,
    title: Option<Key>,
    model: Option<String>,
    turns: Turns,
    /// The texts of the prompt that has no answer yet.
    prompt: parts::Prompt,
    /// The text that deltas extend, for as long as it is its turn's last item.
    streaming: Option<parts::Streaming>,
    step: parts::Step,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let is_subagent = source.is_some_and(|source| source.parent.is_some());
        Self { code, is_subagent, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        match self.code {
            EXPORT => Framing::Document,
            EVENTS => Framing::ServerEvents,
            _ => Framing::Lines,
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        // A session that OpenCode has migrated has both journals, and both are transcripts.
        if self.code == TREE && sink.numbering.turn == 0 {
            sink.numbering.prefix = "storage.".to_owned();
        }
        match self.code {
            EXPORT => self.piece(line, sink),
            RUN => self.run_line(line, sink),
            _ => self.event(line, sink),
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.turns.finish(sink);
    }
}

impl Reader {
    fn name(&mut self, id: Option<&str>, sink: &mut Sink) {
        if let Some(id) = id.filter(|_| !self.is_named) {
            let (agent, native_id) = (Some(FORMAT.agent.to_owned()), Some(id.to_owned()));
            sink.events.push(Event::SessionInfo(SessionInfo {
                agent,
                native_id,
                ..SessionInfo::default()
            }));
            self.is_named = true;
        }
    }

    fn session(&mut self, info: Json, sink: &mut Sink) {
        if self.created_at.is_none() {
            self.created_at = info.get("time").get("created").time();
            sink.date(self.created_at);
        }
        self.name(info.text("id"), sink);
        let parent = info.text("parentID").filter(|_| !self.is_subagent);
        let cwd = info.text("directory").filter(|_| self.cwd.is_none()).map(str::to_owned);
        if parent.is_some() || cwd.is_some() {
            self.is_subagent |= parent.is_some();
            self.cwd = self.cwd.take().or(cwd.clone());
            let parent = parent.map(session_id);
            sink.events.push(Event::SessionInfo(SessionInfo {
                parent,
                cwd,
                ..SessionInfo::default()
            }));
        }
        let mut version = info.text("version").unwrap_or("").split('.').map(str::parse::<u32>);
        if let (Some(Ok(major)), Some(Ok(minor))) = (version.next(), version.next()) {
            self.counts_reasoning_apart = (major, minor) >= (1, 3);
        }
        if let Some(title) = info.text("title")
            && !UNTITLED.iter().any(|start| title.starts_with(start))
            && self.title.replace(Key::new("title", title)) != self.title
        {
            let (text, origin) = (title.to_owned(), TitleOrigin::Generated);
            sink.events.push(Event::Title { text, origin });
        }
        self.turns.stage_revert(info.get("revert"));
    }
}

/// The session that OpenCode knows as `native_id`.
pub fn session_id(native_id: &str) -> SessionId {
    FORMAT.session_id(native_id)
}

/// A carrier of the session that `info` describes.
fn identity(info: Json, format: FormatCode, role: SourceRole, key: &str) -> Option<Identity> {
    let parent = info.text("parentID").map(session_id);
    Some(Identity { parent, ..Identity::new(FORMAT.agent, info.text("id")?, format, role, key) })
}
