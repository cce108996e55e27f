//! A command line as the simple commands that it runs.

use std::ops::Range;
use std::sync::Arc;

use crate::walk::Walk;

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
    /// Its name without a folder; empty for redirections that belong to no one program.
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
    /// The parser does not take it for Bash.
    #[error("its syntax is not understood")]
    Syntax,
    /// It passes the limit on nesting.
    #[error("it is nested too deeply")]
    TooDeep,
    /// It passes a limit on size or work.
    #[error("it is too large")]
    TooLarge,
}

impl Script {
    /// Reads a Bash command line that starts in the folder `cwd`, which is empty if unknown.
    ///
    /// Time, memory and stack are bounded for any input. What lies beyond a bound or cannot be
    /// parsed sets [`Script::problem`], and the commands that could be read are still given.
    pub fn parse(line: &str, cwd: &str) -> Self {
        let mut walk = Walk::new(cwd);
        walk.line(line, &Default::default());
        walk.script
    }
}
