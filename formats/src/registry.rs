//! The list of agents, and the questions that go to every entry in it.

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, RecordedTokens, Source, Tokens};

use crate::carry::Carrier;
use crate::format::{Format, Read, ReadStart};
use crate::identity::Identity;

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
            /// `source` is `None` if damage has destroyed the track's first record.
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

// When a session has several channels, the one whose code comes first here is read.
formats! {
    Claude: claude,
    Codex: codex,
    OpenCode: opencode,
    Gemini: gemini,
    Pi: pi,
    VsCode: vscode,
    Copilot: copilot,
    Cursor: cursor,
    Cline: cline,
    OpenClaw: pi::openclaw,
    Qwen: qwen,
    Kilo: opencode::kilo,
    Kimi: kimi,
    Droid: droid,
    Antigravity: antigravity,
    Amp: amp,
    Goose: goose,
    Roo: cline::roo,
    Zed: zed,
    Acp: acp,
    Atif: atif,
}

impl Format {
    /// The entry of the agent with this name, if it keeps files of its own.
    pub fn of(agent: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.agent == agent && format.home.is_some())
    }

    /// The entry and the carrier of the agent that goes by this name or alias, if it has one.
    pub fn carrier_called(name: &str) -> Option<(&'static Self, &'static Carrier)> {
        let format = FORMATS.iter().find(|format| format.is_called(name))?;
        Some((format, format.carrier.as_ref()?))
    }

    /// The rank of this code among a session's channels. The channel with the lowest rank is read.
    pub fn precedence(code: FormatCode) -> usize {
        FORMATS.iter().flat_map(|format| format.codes).take_while(|known| **known != code).count()
    }

    /// The identity of a file that belongs to a session because of its path, whatever it holds.
    pub fn side_file(path: &str) -> Option<Identity> {
        FORMATS.iter().find_map(|format| (format.side_file)(path))
    }

    /// The files and folders that may lie beside the transcript at `path` and belong to it.
    pub fn sidecars(path: &str) -> Vec<String> {
        let companions =
            FORMATS.iter().flat_map(|format| format.companions).filter_map(|one| one.beside(path));
        FORMATS.iter().flat_map(|format| (format.sidecars)(path)).chain(companions).collect()
    }

    /// The transcripts that the file at `path` would describe, if they exist.
    pub fn described_by(path: &str) -> impl Iterator<Item = String> {
        FORMATS
            .iter()
            .flat_map(|format| format.companions)
            .filter_map(move |one| one.transcript_of(path))
    }

    /// The path and identity of each file that may describe the transcript at `path`. `read` gives
    /// the first bytes of a file.
    pub fn companions(path: &str, identity: &Identity, read: ReadStart) -> Vec<(String, Identity)> {
        let companions = Self::of(&identity.agent).into_iter().flat_map(|format| format.companions);
        companions
            .filter_map(|one| Some((one.beside(path)?, one.identity(path, identity, read))))
            .collect()
    }

    /// A function that tells which of an agent's token counts are on record.
    pub fn recorded_by(agent: &str) -> fn(Tokens) -> RecordedTokens {
        Self::of(agent).map_or(RecordedTokens::from, |format| format.recorded)
    }

    /// The path and identity of a file that several transcripts share, and that names their
    /// project. `read` gives the first bytes of a file.
    pub fn project_file(
        path: &str,
        identity: &Identity,
        read: ReadStart,
    ) -> Option<(String, Identity)> {
        (Self::of(&identity.agent)?.project_file)(path, identity, read)
    }
}

/// The folders within a repository in which agents make git worktrees, each ending in a slash.
pub fn worktree_folders() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().filter_map(|format| format.worktree_folder)
}

/// The folders, between slashes, in which agents keep the worktrees of all repositories. Each comes
/// with the number of path components between it and a repository's name.
pub fn worktree_homes() -> impl Iterator<Item = (&'static str, usize)> {
    FORMATS.iter().filter_map(|format| format.worktree_home)
}
