//! OpenCode's sessions, which hold messages, which hold parts.
//!
//! They come in five channels: two databases, the export, `run` and the server's events. In all but
//! the export, a message or a part comes whole each time that it changes, and replaces its earlier
//! version. Version 2 has the same channels in other shapes, which `v2` reads. A session that it
//! has upgraded holds messages of both versions.

mod calls;
mod carry;
mod database;
mod dialects;
mod events;
mod export;
pub(crate) mod kilo;
mod messages;
mod parts;
mod tools;
mod turns;
mod v2;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Event, FormatCode, Outcome, SessionId, SessionInfo, Source, Timestamp, TitleOrigin,
};

pub use self::database::{Change, Row};
pub(crate) use self::dialects::session as session_of;
use self::messages::error_text;
use self::turns::Turns;
use crate::format::{Elsewhere, Format, Home, Read};
use crate::framing::Framing;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

const AGENT: &str = "opencode";

/// The row track of a session in `opencode.db`.
const DATABASE: FormatCode = FormatCode(20);
/// The row track of a session in the `storage/` tree.
const TREE: FormatCode = FormatCode(21);
/// The document that `opencode export` writes.
const EXPORT: FormatCode = FormatCode(22);
/// The lines of `opencode run --format json`.
const RUN: FormatCode = FormatCode(23);
/// The server-sent events of `/event` and `/global/event`.
const EVENTS: FormatCode = FormatCode(24);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".local/share/opencode",
        moved_by: Some(("XDG_DATA_HOME", "opencode")),
        session_folders: &["opencode.db", "storage"],
    }),
    elsewhere: &[Elsewhere::File("OPENCODE_DB"), Elsewhere::Named("opencode-", ".db")],
    aliases: &["opencode"],
    dialects: dialects::DIALECTS,
    sniffer: export::sniffer,
    carrier: Some(carry::CARRIER),
    databases: &[database::IN_SQLITE, database::IN_TREE],
    is_private: database::is_private,
    program_tool: Some("execute"),
    dedents_diffs: true,
    ..Format::new(AGENT, &[DATABASE, TREE, EXPORT, EVENTS, RUN])
};

pub(crate) const KILO: Format = Format {
    companions: crate::cline::roo::COMPANIONS,
    home: Some(Home {
        folder: ".local/share/kilo",
        moved_by: Some(("XDG_DATA_HOME", "kilo")),
        session_folders: &["kilo.db", "storage"],
    }),
    elsewhere: &[
        Elsewhere::File("KILO_DB"),
        Elsewhere::Editors("globalStorage/kilocode.kilo-code/tasks"),
        Elsewhere::Named("kilo-", ".db"),
        Elsewhere::Named("opencode-", ".db"),
    ],
    aliases: &["kilocode", "kilo code", "kilo-code"],
    databases: &[database::KILOS_IN_SQLITE, database::KILOS_IN_TREE],
    recorded: crate::counts::where_given,
    dedents_diffs: true,
    ..Format::new(kilo::AGENT, &[kilo::DATABASE, kilo::TREE, kilo::EXPORT])
};

/// The starts of the titles that a session has until a model names it.
const UNTITLED: [&str; 2] = ["New session - ", "Child session - "];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    /// OpenCode's code for the channel.
    code: FormatCode,
    is_kilos: bool,
    is_named: bool,
    is_subagent: bool,
    /// Messages from before this are a fork's copies.
    created_at: Option<Timestamp>,
    /// Whether the session's version, if that is known, leaves reasoning out of its output tokens.
    counts_reasoning_apart: Option<bool>,
    /// Whether version 2 has written these lines of `run`, once one of them has shown it.
    is_v2_run: Option<bool>,
    /// Whether the events go to a host, as they come.
    is_hosted: bool,
    #[serde(skip)]
    pulse: Option<Pulse>,
    cwd: Option<String>,
    title: Option<Key>,
    model: Option<String>,
    turns: Turns,
    /// The texts of the prompt that has no answer yet.
    prompt: parts::Prompt,
    /// The text that deltas extend, for as long as it is its turn's last item.
    streaming: Option<parts::Streaming>,
    step: parts::Step,
    pending: v2::Pending,
}

/// Whether a line showed OpenCode to be working or idle. A host ends its turn by this.
#[derive(Clone)]
pub(crate) enum Pulse {
    Busy,
    Idle { outcome: Outcome, error: Option<String> },
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let is_subagent = source.is_some_and(|source| source.parent.is_some());
        let own = match code {
            kilo::DATABASE => DATABASE,
            kilo::TREE => TREE,
            kilo::EXPORT => EXPORT,
            own => own,
        };
        Self { code: own, is_kilos: own != code, is_subagent, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        match self.code {
            EXPORT => Framing::Document,
            EVENTS => Framing::ServerEvents,
            _ => Framing::Lines,
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        // A session that OpenCode has migrated has both row tracks, whose turn ids must differ.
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
    /// A reader of the server's events, or else of `run`, for a host.
    pub(crate) fn hosted(is_served: bool) -> Self {
        Self { code: if is_served { EVENTS } else { RUN }, is_hosted: true, ..Self::default() }
    }

    pub(crate) fn take_pulse(&mut self) -> Option<Pulse> {
        self.pulse.take()
    }

    /// The error that ends the turn unless the model goes on.
    pub(crate) fn held_error(&self) -> Option<&str> {
        self.turns.held().1
    }

    /// Whether the last request ended with nothing more for the model to do.
    pub(crate) fn has_stopped(&self) -> bool {
        self.step.has_stopped
    }

    /// Ends the turn, as OpenCode has stopped work.
    fn rest(&mut self, sink: &mut Sink) {
        let (outcome, error) = self.turns.held();
        self.pulse = Some(Pulse::Idle { outcome, error: error.map(str::to_owned) });
        self.turns.rest(sink);
    }

    fn name(&mut self, id: Option<&str>, sink: &mut Sink) {
        if let Some(id) = id.filter(|_| !self.is_named) {
            let (agent, native_id) = (Some(agent(self.is_kilos).to_owned()), Some(id.to_owned()));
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
        self.name(info.text("id").or(info.text("sessionID")), sink);
        let parent = info.text("parentID").filter(|_| !self.is_subagent);
        let cwd = info.text("directory").or(info.get("location").text("directory"));
        let cwd = cwd.filter(|_| self.cwd.is_none()).map(str::to_owned);
        if parent.is_some() || cwd.is_some() {
            self.is_subagent |= parent.is_some();
            self.cwd = self.cwd.take().or(cwd.clone());
            let parent = parent.map(|parent| SessionId::derive(&[agent(self.is_kilos), parent]));
            sink.events.push(Event::SessionInfo(SessionInfo {
                parent,
                cwd,
                ..SessionInfo::default()
            }));
        }
        let mut version = info.text("version").unwrap_or("").split('.').map(str::parse::<u32>);
        if let (Some(Ok(major)), Some(Ok(minor))) = (version.next(), version.next()) {
            self.counts_reasoning_apart = Some((major, minor) >= (1, 3));
        }
        self.title(info, sink);
        self.turns.stage_revert(info.get("revert"));
    }

    fn title(&mut self, info: Json, sink: &mut Sink) {
        if let Some(title) = info.text("title")
            && !UNTITLED.iter().any(|start| title.starts_with(start))
            && self.title.replace(Key::new("title", title)) != self.title
        {
            sink.title(Some(title), TitleOrigin::Generated);
        }
    }
}

fn agent(is_kilos: bool) -> &'static str {
    if is_kilos { kilo::AGENT } else { AGENT }
}
