//! The table of formats.

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, SessionId, Source, SourceRole, Timestamp};

use crate::json::Json;
use crate::sink::Sink;
use crate::{claude, codex};

/// Every format that can be imported.
pub static FORMATS: [Format; 2] = [claude::FORMAT, codex::FORMAT];

/// One agent's way of keeping sessions.
pub struct Format {
    /// The agent's name in summaries and filters.
    pub agent: &'static str,
    /// The environment variable that moves its folder.
    pub folder_variable: &'static str,
    /// Its folder within the user's home.
    pub folder: &'static str,
    /// The folders within that one where sessions lie.
    pub session_folders: &'static [&'static str],
    pub(crate) sniffer: fn(&str) -> Box<dyn Sniffer>,
    pub(crate) side_file: fn(&str) -> Option<Identity>,
    pub(crate) companions: fn(&str) -> Vec<String>,
    pub(crate) place: fn(&Placing) -> Vec<String>,
}

/// Which session a file belongs to, and as what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The agent.
    pub agent: &'static str,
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

/// What decides where a restored file goes.
#[derive(Clone, Copy, Debug)]
pub struct Placing<'a> {
    /// The file.
    pub source: &'a Source,
    /// The agent's own id for the session.
    pub native_id: &'a str,
    /// The working directory of the session, or of the one that started it.
    pub cwd: Option<&'a str>,
    /// When the file's conversation began.
    pub started_at: Timestamp,
}

impl Format {
    /// The format of the agent with this name.
    pub fn of(agent: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.agent == agent)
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
    pub fn companions(path: &str) -> Vec<String> {
        FORMATS.iter().flat_map(|format| (format.companions)(path)).collect()
    }

    /// Whether `path` is named as session files are. Detection itself goes by content.
    pub fn is_session_name(path: &str) -> bool {
        crate::text::jsonl_stem(path).is_some()
    }

    /// Where the agent looks for a file, as the parts of a path within its folder.
    ///
    /// The parts come from recorded text, so each is made a plain file name.
    pub fn place(&self, placing: &Placing) -> Vec<String> {
        let plain = |part: String| match part.as_str() {
            "" | "." | ".." => "_".to_owned(),
            _ => part.replace(|c: char| c.is_control() || "/\\:".contains(c), "_"),
        };
        (self.place)(placing).into_iter().map(plain).collect()
    }
}

/// Looks for one format's identity in the first lines of a file.
pub(crate) trait Sniffer: Send {
    /// Returns the identity as soon as no later line could change it.
    fn line(&mut self, line: Json) -> Option<Identity>;

    /// The identity if the file ended here.
    fn so_far(&self) -> Option<Identity>;
}

/// The state of a format's reader. It stays small: what grows goes into the sink's memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) enum Reader {
    /// The file is kept but not read.
    #[default]
    Opaque,
    Claude(Box<claude::Transcript>),
    ClaudeMetadata,
    Codex(Box<codex::Rollout>),
}

impl Reader {
    /// `source` is absent if damage has cost the strand its first record.
    pub(crate) fn new(format: FormatCode, source: Option<&Source>) -> Self {
        match format {
            claude::TRANSCRIPT => Self::Claude(Box::new(claude::Transcript::new(source))),
            claude::METADATA => Self::ClaudeMetadata,
            codex::ROLLOUT => Self::Codex(Box::new(codex::Rollout::new(source))),
            _ => Self::Opaque,
        }
    }

    /// Whether bytes that are not UTF-8 read as U+FFFD, as they do to a JavaScript client.
    pub(crate) fn reads_invalid_utf8(&self) -> bool {
        matches!(self, Self::Claude(_))
    }

    pub(crate) fn line(&mut self, line: Json, at: Option<Timestamp>, sink: &mut Sink) {
        match self {
            Self::Opaque => {}
            Self::Claude(transcript) => transcript.line(line, sink),
            Self::ClaudeMetadata => claude::metadata(line, sink),
            Self::Codex(rollout) => rollout.line(line, at, sink),
        }
    }

    /// Gives up what the reader held back for a later line to explain.
    pub(crate) fn finish(&mut self, sink: &mut Sink) {
        match self {
            Self::Claude(transcript) => transcript.finish(sink),
            Self::Codex(rollout) => rollout.finish(sink),
            Self::Opaque | Self::ClaudeMetadata => {}
        }
    }
}
