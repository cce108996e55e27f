//! The result of parsing a command line: its simple commands, and the files that they use.

use std::ops::Range;
use std::sync::Arc;

/// What a command line runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Script {
    /// In the order in which they start. A wrapper such as `sudo` precedes what it runs.
    pub commands: Vec<Command>,
    /// Why commands may be missing.
    pub problem: Option<Problem>,
}

/// One program with its arguments.
///
/// Quotes are undone. A variable that the line does not set stays as written, as does a glob, and
/// output that cannot be known reads `$(…)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// Its name without a folder; empty for redirections that belong to no one program. A cmdlet
    /// and its parameters have their full names.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its standard input, where the line spells that out.
    pub input: Option<String>,
    /// The files that it names, where their use is known.
    pub files: Vec<Access>,
    /// The positions, in [`Script::commands`], of the commands whose output it runs as code.
    pub runs_output_of: Range<usize>,
    /// The text that it was read from, with its wrappers and redirections.
    pub source: Arc<str>,
    /// The folder that it starts in; empty on another machine.
    pub(crate) cwd: String,
    /// The positions of the commands whose output is in its input or its arguments.
    pub(crate) takes_output_of: Range<usize>,
    /// Whether its output is put in a variable.
    pub(crate) is_captured: bool,
    /// The files that it names on another machine or in a container.
    pub(crate) remote_files: Vec<Access>,
    /// Whether it deletes folders with all that is in them.
    pub(crate) deletes_trees: bool,
    /// Whether it runs other commands, which follow it.
    pub(crate) wraps: bool,
    /// The folders that it makes.
    pub(crate) makes: Vec<(String, Making)>,
    /// The variables that the line has set by then, as `NAME=value`.
    pub(crate) variables: Vec<String>,
}

/// A command's use of a file or folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The path, as the command names it.
    pub path: String,
    /// That path as [`locate`](crate::locate) gives it, after any `cd`.
    pub abs_path: String,
    /// What happens there.
    pub effect: Effect,
}

/// What a command does at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// It reads the content.
    Read,
    /// It makes something new, such as a folder or a link.
    Create,
    /// It writes a file, which may or may not have been there.
    Write,
    /// It removes it.
    Delete,
    /// It moves it away.
    MoveFrom,
    /// It moves something there.
    MoveTo,
}

/// Why a command line could not be read in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The parser does not take it for a line of its shell.
    #[error("its syntax is not understood")]
    Syntax,
    /// It passes the limit on nesting.
    #[error("it is nested too deeply")]
    TooDeep,
    /// It passes a limit on size or work.
    #[error("it is too large")]
    TooLarge,
}

/// Whether a command's success proves that it created the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Making {
    /// It does: the command fails if the folder exists and is not empty.
    Anew,
    /// It does not: the command accepts an existing folder, as `mkdir -p` does.
    IfMissing,
}

/// Paths as a command names them, each with what it does there.
pub(crate) type Effects = Vec<(String, Effect)>;

pub(crate) fn all<'a>(files: impl IntoIterator<Item = &'a str>, effect: Effect) -> Effects {
    files.into_iter().map(|file| (file.to_owned(), effect)).collect()
}
