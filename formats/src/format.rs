//! What an agent's module provides: its registry entry ([`Format`]), a [`Sniffer`] that recognises its
//! files, and a reader ([`Read`]) that decodes them.

use std::path::Path;

use turnseal_core::{FormatCode, RecordedTokens, SessionId, Source, SourceRole, Timestamp, Tokens};

use crate::carry::Carrier;
use crate::companions::Companion;
pub(crate) use crate::companions::ReadStart;
use crate::database::Schema;
use crate::framing::Framing;
use crate::identity::Identity;
use crate::json::Json;
use crate::sink::Sink;
use crate::stream::Dialect;
use crate::unsupported::Lookalikes;

/// An entry of the registry: all that the rest of turnseal needs to know about one agent.
pub struct Format {
    /// The agent's name in summaries and filters, or the format's if any agent can write it.
    pub agent: &'static str,
    /// Where the agent keeps its files.
    pub home: Option<Home>,
    /// Where else it may keep sessions.
    pub elsewhere: &'static [Elsewhere],
    /// Writes copies of sessions for it to resume.
    pub carrier: Option<Carrier>,
    /// What other programs call the agent, in lower case.
    pub(crate) aliases: &'static [&'static str],
    /// The codes of the tracks that its reader takes, the most complete channel first.
    pub(crate) codes: &'static [FormatCode],
    /// The streams that the agent writes as it runs.
    pub(crate) dialects: &'static [Dialect],
    /// The databases that it updates in place.
    pub(crate) databases: &'static [Schema],
    /// Makes a sniffer for the file at a path.
    pub(crate) sniffer: fn(&str) -> Option<Box<dyn Sniffer>>,
    /// Unsupported agents whose files look like this agent's.
    pub(crate) lookalikes: Lookalikes,
    /// The file in which the agent describes all its sessions.
    pub(crate) index: Option<IndexFile>,
    /// Its part of [`is_private`](crate::is_private).
    pub(crate) is_private: fn(&Path, bool) -> bool,
    /// Folders in which import passes over all but the entries with these names. A `*` in a folder's
    /// path stands for any name.
    pub(crate) crowded_folders: &'static [(&'static str, &'static [&'static str])],
    /// The files beside a transcript that describe its session.
    pub(crate) companions: &'static [Companion],
    /// Tells a count of zero from one that the agent has not recorded.
    pub(crate) recorded: fn(Tokens) -> RecordedTokens,
    /// Its parts of the methods with these names.
    pub(crate) side_file: fn(&str) -> Option<Identity>,
    pub(crate) sidecars: fn(&str) -> Vec<String>,
    pub(crate) project_file: fn(&str, &Identity, ReadStart) -> Option<(String, Identity)>,
    pub(crate) place: fn(&Placing) -> Vec<String>,
    /// Whether a line repeats what its session held up to a time, in Unix milliseconds.
    pub(crate) repeats: fn(Json, i64) -> Option<Repeat>,
    /// The tool that runs a program which can do nothing but call other tools.
    pub(crate) program_tool: Option<&'static str>,
    /// Whether the agent takes the common indentation off the lines of its diffs.
    pub(crate) dedents_diffs: bool,
    /// The folder within a repository in which the agent makes git worktrees.
    pub(crate) worktree_folder: Option<&'static str>,
    /// Its part of [`worktree_homes`](crate::worktree_homes).
    pub(crate) worktree_home: Option<(&'static str, usize)>,
}

/// A file in which each line describes one of the agent's sessions.
pub(crate) struct IndexFile {
    pub(crate) name: &'static str,
    pub(crate) owner: fn(Json) -> Option<Owner>,
}

/// The session that a line of an index describes, and when the line was written.
pub(crate) type Owner = (Identity, Option<Timestamp>);

/// How much of a line repeats a session's earlier history.
pub(crate) enum Repeat {
    Wholly,
    /// The text is the line without that history.
    Partly(String),
}

/// An agent's own folder, such as `~/.claude`.
#[derive(Clone, Copy)]
pub struct Home {
    /// Where it lies within the user's home.
    pub folder: &'static str,
    /// The environment variable that moves it, and where it then lies within that variable's value.
    pub moved_by: Option<(&'static str, &'static str)>,
    /// The folders and files within it where sessions lie.
    pub session_folders: &'static [&'static str],
}

/// Another place where an agent may keep sessions.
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
    /// Within one of the [`SETTINGS_FOLDERS`].
    Settings(&'static str),
    /// Within the `User` folder of VS Code, or of another of its builds.
    Editors(&'static str),
}

impl Elsewhere {
    /// Its paths within one of the [`SETTINGS_FOLDERS`].
    pub fn in_settings(self) -> Vec<String> {
        match self {
            Self::Settings(within) => vec![within.to_owned()],
            Self::Editors(within) => ["Code", "Code - Insiders", "VSCodium"]
                .map(|editor| format!("{editor}/User/{within}"))
                .into(),
            _ => Vec::new(),
        }
    }

    /// Its paths within the user's home, on a machine that serves an editor.
    pub fn on_servers(self) -> Vec<String> {
        let Self::Editors(within) = self else { return Vec::new() };
        [".vscode-server/data", ".local/share/code-server"]
            .map(|server| format!("{server}/User/{within}"))
            .into()
    }
}

/// Where programs keep their settings within the user's home, on each system. Each comes with the
/// environment variable that moves it, and with whether it is this system's.
pub const SETTINGS_FOLDERS: [(&str, Option<&str>, bool); 3] = [
    (".config", Some("XDG_CONFIG_HOME"), !cfg!(any(target_os = "macos", windows))),
    ("Library/Application Support", None, cfg!(target_os = "macos")),
    ("AppData/Roaming", Some("APPDATA"), cfg!(windows)),
];

/// A path within this system's one of the [`SETTINGS_FOLDERS`].
macro_rules! in_settings {
    ($path:literal) => {
        if cfg!(windows) {
            concat!("AppData/Roaming/", $path)
        } else if cfg!(target_os = "macos") {
            concat!("Library/Application Support/", $path)
        } else {
            concat!(".config/", $path)
        }
    };
}
pub(crate) use in_settings;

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

impl Format {
    /// An entry with every optional part left empty, for a module to fill in.
    pub(crate) const fn new(agent: &'static str, codes: &'static [FormatCode]) -> Self {
        Self {
            agent,
            home: None,
            elsewhere: &[],
            carrier: None,
            aliases: &[],
            codes,
            dialects: &[],
            sniffer: |_| None,
            side_file: |_| None,
            index: None,
            sidecars: |_| Vec::new(),
            project_file: |_, _, _| None,
            place: |_| Vec::new(),
            databases: &[],
            lookalikes: Lookalikes { folders: &[], writer: |_| None },
            is_private: |_, _| false,
            crowded_folders: &[],
            companions: &[],
            recorded: RecordedTokens::from,
            repeats: |_, _| None,
            program_tool: None,
            dedents_diffs: false,
            worktree_folder: None,
            worktree_home: None,
        }
    }

    /// Whether another program means this agent by `name`.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        [self.agent].iter().chain(self.aliases).any(|own| own.eq_ignore_ascii_case(name.trim()))
    }

    /// The session that this agent knows as `native_id`, unless it is a subagent's.
    pub fn session_id(&self, native_id: &str) -> SessionId {
        SessionId::derive(&[self.agent, native_id])
    }

    /// The decoder of the agent's own session files.
    pub fn transcript_code(&self) -> FormatCode {
        self.codes.first().copied().unwrap_or_default()
    }

    /// Whether `path` is named as session files are. Detection itself goes by content.
    pub fn is_session_name(path: &str) -> bool {
        crate::text::jsonl_stem(path).is_some()
    }

    /// Where `restore` puts a file, as the components of a path within the agent's folder. It is
    /// empty for a channel that the agent would not read back.
    ///
    /// The components come from recorded text, so each is made a plain file name.
    pub fn place(&self, placing: &Placing) -> Vec<String> {
        let is_own = self.codes.contains(&placing.format)
            && self.dialects.iter().all(|dialect| dialect.code != placing.format);
        if !is_own && placing.source.role != SourceRole::Side {
            return Vec::new();
        }
        (self.place)(placing).iter().map(|part| crate::text::plain_name(part)).collect()
    }
}

/// The name under which sessions are listed, for an agent that another program calls `name`.
pub(crate) fn agent_called(formats: &[Format], name: &str) -> String {
    let name = crate::text::start_of(name.trim(), 60).to_lowercase();
    formats
        .iter()
        .find(|format| format.is_called(&name))
        .map_or(name, |format| format.agent.to_owned())
}

/// Recognises one format at the start of a file, and finds the file's session.
pub(crate) trait Sniffer: Send {
    /// Takes a line, and returns the identity as soon as no later one could change it.
    fn line(&mut self, _line: Json) -> Option<Identity> {
        None
    }

    /// Like `line`, for a piece of a [`Framing::Document`].
    fn piece(&mut self, _piece: Json, _registry: &[Format]) -> Option<Identity> {
        None
    }

    /// Whether the file is worth reading on, however late its identity comes.
    fn is_promising(&self) -> bool {
        false
    }

    /// Whether the file is the agent's, and holds no conversation yet.
    fn is_unused(&self) -> bool {
        false
    }

    /// The identity if the file ended here.
    fn so_far(&self) -> Option<Identity>;
}

/// Decodes one track. Its state is copied into every snapshot and must stay small, so whatever
/// grows with the session goes into the sink's memory.
pub(crate) trait Read {
    fn new(code: FormatCode, source: Option<&Source>) -> Self
    where
        Self: Sized;

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    /// Whether invalid UTF-8 reads as U+FFFD, as it does to an agent written in JavaScript. If not,
    /// such a line is unreadable.
    fn reads_invalid_utf8(&self) -> bool {
        true
    }

    /// Whether the agent reports every turn's end, so that a turn which just stops was interrupted.
    fn marks_ends(&self) -> bool {
        false
    }

    fn line(&mut self, line: Json, sink: &mut Sink);

    /// How much of the file it holds back, where that can be much.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Emits what it held back while waiting for a later line.
    fn finish(&mut self, _sink: &mut Sink) {}
}

/// A sniffer for a file whose first line of the agent's own tells the identity.
pub(crate) fn by_line(
    identify: impl FnMut(Json) -> Option<Identity> + Send + 'static,
) -> Option<Box<dyn Sniffer>> {
    struct ByLine<F>(F);
    impl<F: FnMut(Json) -> Option<Identity> + Send> Sniffer for ByLine<F> {
        fn line(&mut self, line: Json) -> Option<Identity> {
            (self.0)(line)
        }

        fn so_far(&self) -> Option<Identity> {
            None
        }
    }
    Some(Box::new(ByLine(identify)))
}
