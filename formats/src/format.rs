//! The table of formats, and what a format's module provides.

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, SessionId, Source, SourceRole, Timestamp};

use crate::json::Json;
use crate::sink::Sink;
use crate::stream::Dialect;

/// Makes [`FORMATS`] and [`Reader`] of modules that each have a `FORMAT` and a type that can [`Read`].
macro_rules! formats {
    ($($name:ident: $($module:ident)::+,)*) => {
        /// Every format that can be imported.
        pub static FORMATS: &[Format] = &[$(crate::$($module)::+::FORMAT),*];

        /// The state of a format's reader.
        #[derive(Clone, Default, Serialize, Deserialize)]
        pub(crate) enum Reader {
            /// The file is kept but not read.
            #[default]
            Opaque,
            $($name(Box<crate::$($module)::+::Reader>),)*
        }

        impl Reader {
            /// `source` is absent if damage has cost the track its first record.
            pub(crate) fn new(code: FormatCode, source: Option<&Source>) -> Self {
                $(if crate::$($module)::+::FORMAT.codes.contains(&code) {
                    return Self::$name(Box::new(Read::new(code, source)));
                })*
                Self::Opaque
            }

            pub(crate) fn get(&mut self) -> Option<&mut dyn Read> {
                match self {
                    Self::Opaque => None,
                    $(Self::$name(reader) => Some(&mut **reader),)*
                }
            }
        }
    };
}

// Of several channels of one session, the one whose code comes first here is read.
formats! {
    Claude: claude,
    Codex: codex,
    OpenCode: opencode,
    Gemini: gemini,
    Pi: pi,
    Acp: acp,
    Atif: atif,
}

/// One way of keeping sessions.
pub struct Format {
    /// The agent's name in summaries and filters, or the format's if any agent can write it.
    pub agent: &'static str,
    /// Where the agent keeps files of this format.
    pub home: Option<Home>,
    /// Where else it may keep sessions.
    pub elsewhere: &'static [Elsewhere],
    /// What other programs call the agent, in lower case.
    pub(crate) aliases: &'static [&'static str],
    /// The codes of the tracks that its reader takes, the most telling first.
    pub(crate) codes: &'static [FormatCode],
    /// What the agent writes as it runs.
    pub(crate) dialects: &'static [Dialect],
    pub(crate) sniffer: fn(&str) -> Option<Box<dyn Sniffer>>,
    pub(crate) side_file: fn(&str) -> Option<Identity>,
    /// The file in which the agent describes all its sessions.
    pub(crate) index: Option<crate::index::Layout>,
    pub(crate) sidecars: fn(&str) -> Vec<String>,
    pub(crate) annex: fn(&str, &Identity, ReadStart) -> Option<(String, Identity)>,
    /// Gives nothing for a file that the agent would not read back.
    pub(crate) place: fn(&Placing) -> Vec<String>,
}

/// An agent's own folder.
#[derive(Clone, Copy)]
pub struct Home {
    /// Where it lies within the user's home.
    pub folder: &'static str,
    /// The environment variable that moves it, and where it then lies within that variable's value.
    pub moved_by: (&'static str, &'static str),
    /// The folders and files within it where sessions lie.
    pub session_folders: &'static [&'static str],
}

/// A place for sessions beside an agent's usual ones.
#[derive(Clone, Copy)]
pub enum Elsewhere {
    /// Within the user's home, unless the agent's folder has been moved.
    Home(&'static str),
    /// An environment variable, and where it lies within that variable's value.
    Variable(&'static str, &'static str),
    /// A JSON file in the agent's folder, and the key in it that names the place.
    Setting(&'static str, &'static str),
    /// An environment variable that names a file, from the agent's folder if its value is relative.
    File(&'static str),
    /// The files in the agent's folder whose names have this start and this end.
    Named(&'static str, &'static str),
}

/// Gives the first bytes of the file at a path.
pub(crate) type ReadStart<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// Which session a file belongs to, and as what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The agent.
    pub agent: String,
    /// The decoder of the file's records.
    pub format: FormatCode,
    /// The session.
    pub session: SessionId,
    /// The agent's own id for it, unless the file has not named it yet.
    pub native_id: Option<String>,
    /// The session that started it as a subagent.
    pub parent: Option<SessionId>,
    /// What the file is to the session.
    pub role: SourceRole,
    /// Tells the file from the session's others.
    pub key: String,
}

impl Identity {
    /// The file as it was found at `path`.
    pub fn source(&self, path: &str, modified_at: Timestamp) -> Source {
        let Self { agent, native_id, parent, role, key, .. } = self.clone();
        let (path, is_stale, heals) = (path.to_owned(), false, false);
        Source { agent, native_id, parent, role, key, path, modified_at, is_stale, heals }
    }
}

/// What decides where a restored file goes.
#[derive(Clone, Copy, Debug)]
pub struct Placing<'a> {
    /// The file.
    pub source: &'a Source,
    /// The decoder of its records.
    pub format: FormatCode,
    /// The agent's own id for the session.
    pub native_id: &'a str,
    /// The working directory of the session, or of the one that started it.
    pub cwd: Option<&'a str>,
    /// When the file's conversation began.
    pub started_at: Timestamp,
}

impl Identity {
    /// A file of the session that `agent` knows as `native_id`.
    pub(crate) fn new(
        agent: &str,
        native_id: &str,
        format: FormatCode,
        role: SourceRole,
        key: &str,
    ) -> Self {
        Self {
            agent: agent.to_owned(),
            format,
            session: SessionId::derive(&[agent, native_id]),
            native_id: Some(native_id.to_owned()),
            parent: None,
            role,
            key: key.to_owned(),
        }
    }
}

impl Format {
    /// A format with no files of its own kind, for a module to fill in.
    pub(crate) const fn new(agent: &'static str, codes: &'static [FormatCode]) -> Self {
        Self {
            agent,
            home: None,
            elsewhere: &[],
            aliases: &[],
            codes,
            dialects: &[],
            sniffer: |_| None,
            side_file: |_| None,
            index: None,
            sidecars: |_| Vec::new(),
            annex: |_, _, _| None,
            place: |_| Vec::new(),
        }
    }

    /// The format in which the agent with this name keeps its own files.
    pub fn of(agent: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.agent == agent && format.home.is_some())
    }

    /// Where tracks with this code stand among the channels of a session. The lowest is read.
    pub fn precedence(code: FormatCode) -> usize {
        FORMATS.iter().flat_map(|format| format.codes).take_while(|known| **known != code).count()
    }

    /// The session that this agent knows as `native_id`, unless it is a subagent's.
    pub fn session_id(&self, native_id: &str) -> SessionId {
        SessionId::derive(&[self.agent, native_id])
    }

    /// The identity of a file that belongs to a session by where it lies, whatever it holds.
    pub fn side_file(path: &str) -> Option<Identity> {
        FORMATS.iter().find_map(|format| (format.side_file)(path))
    }

    /// The files and folders that may lie beside the transcript at `path` and belong to it.
    pub fn sidecars(path: &str) -> Vec<String> {
        FORMATS.iter().flat_map(|format| (format.sidecars)(path)).collect()
    }

    /// The path and identity of a file that the transcript at `path` shares with others, and that
    /// tells what it leaves out. `read` gives the first bytes of a file.
    pub fn annex(path: &str, identity: &Identity, read: ReadStart) -> Option<(String, Identity)> {
        (Self::of(&identity.agent)?.annex)(path, identity, read)
    }

    /// Whether `path` is named as session files are. Detection itself goes by content.
    pub fn is_session_name(path: &str) -> bool {
        crate::text::jsonl_stem(path).is_some()
    }

    /// Where the agent looks for a file, as the parts of a path within its folder; none for a
    /// channel that it does not read.
    ///
    /// The parts come from recorded text, so each is made a plain file name.
    pub fn place(&self, placing: &Placing) -> Vec<String> {
        let plain = |part: String| match part.as_str() {
            "" | "." | ".." => "_".to_owned(),
            _ => part.replace(|c: char| c.is_control() || "/\\:".contains(c), "_"),
        };
        let is_own = self.codes.contains(&placing.format)
            && self.dialects.iter().all(|dialect| dialect.code != placing.format);
        if !is_own && placing.source.role != SourceRole::Side {
            return Vec::new();
        }
        (self.place)(placing).into_iter().map(plain).collect()
    }
}

/// The name that sessions bear of an agent that another program calls `name`.
pub(crate) fn agent_called(name: &str) -> String {
    let name = crate::text::start_of(name.trim(), 60).to_lowercase();
    let known = FORMATS.iter().find(|format| format.aliases.contains(&name.as_str()));
    known.map_or(name, |format| format.agent.to_owned())
}

/// Looks for one format's identity at the start of a file.
pub(crate) trait Sniffer: Send {
    /// Takes a line, and returns the identity as soon as no later one could change it.
    fn line(&mut self, _line: Json) -> Option<Identity> {
        None
    }

    /// Likewise for a piece of the file read as a [`Framing::Document`].
    fn piece(&mut self, _piece: Json) -> Option<Identity> {
        None
    }

    /// Whether the file is worth reading on, however late its identity comes.
    fn is_promising(&self) -> bool {
        false
    }

    /// The identity if the file ended here.
    fn so_far(&self) -> Option<Identity>;
}

/// How a file is cut into the objects that its reader takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    /// One a line.
    Lines,
    /// The file is one object. Each member comes as an object of its own, in the file's order, and a
    /// member that is a list comes once for each element, as a list of one.
    Document,
    /// Server-sent events, with one on each `data:` line.
    ServerEvents,
    /// Plain text. Each line comes under `text`.
    Text,
}

impl Framing {
    /// The object on a line, unless the line is there for the framing's own sake.
    pub(crate) fn object(self, line: &[u8]) -> Option<&[u8]> {
        const OTHER_FIELDS: [&[u8]; 4] = [b":", b"event:", b"id:", b"retry:"];
        match line.strip_prefix(b"data:") {
            _ if self != Self::ServerEvents => Some(line),
            Some(data) => Some(data.trim_ascii()),
            None => Some(line).filter(|_| !OTHER_FIELDS.iter().any(|name| line.starts_with(name))),
        }
    }
}

/// Reads one track. Its state stays small: what grows goes into the sink's memory.
pub(crate) trait Read {
    fn new(code: FormatCode, source: Option<&Source>) -> Self
    where
        Self: Sized;

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    /// Whether bytes that are not UTF-8 read as U+FFFD, as they do to a JavaScript client.
    fn reads_invalid_utf8(&self) -> bool {
        true
    }

    /// Whether every turn's end is marked, so that one which just stops was cut short.
    fn marks_ends(&self) -> bool {
        false
    }

    fn line(&mut self, line: Json, sink: &mut Sink);

    /// Gives up what it held back for a later line to explain.
    fn finish(&mut self, _sink: &mut Sink) {}
}
