//! The result of parsing a command line: its simple commands, and the files that they use.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::dialect::Dialect;
use crate::own::Making;
use crate::walk::Walk;
use crate::windows::cmdlets::full_name;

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

impl Script {
    /// Reads a command line that starts in the folder `cwd`, which is empty if unknown.
    ///
    /// It is PowerShell if that folder is on Windows and Bash otherwise, unless its own text
    /// shows which of these or cmd it is.
    ///
    /// Time, memory and stack are bounded for any input. What lies beyond a bound or cannot be
    /// parsed sets [`Script::problem`], and the commands that could be read are still given.
    pub fn parse(line: &str, cwd: &str) -> Self {
        Self::parse_in(line, cwd, None)
    }

    /// Like [`Script::parse`], given the name of the shell or of the tool that ran the line.
    pub fn parse_in(line: &str, cwd: &str, shell: Option<&str>) -> Self {
        let read = |dialect| {
            let mut walk = Walk::new(cwd, dialect);
            walk.line(line, &Default::default());
            walk.script
        };
        let (expected, shown) = Dialect::of(line, cwd, shell);
        let mut script = read(shown);
        if expected == Dialect::Bash && shown != expected {
            script.add_missing(read(expected));
        }
        script
    }

    /// Adds programs that only the other parse found, so that imitating another shell hides
    /// nothing.
    fn add_missing(&mut self, other: Self) {
        let name = |command: &Command| {
            full_name(&command.program).unwrap_or(&command.program).to_ascii_lowercase()
        };
        let known: BTreeSet<_> = self.commands.iter().map(name).collect();
        let missing = other.commands.into_iter().filter(|command| !known.contains(&name(command)));
        let named = missing.filter(|command| command.program.starts_with(char::is_alphabetic));
        self.commands.extend(named.map(|command| Command {
            runs_output_of: 0..0,
            takes_output_of: 0..0,
            makes: Vec::new(),
            ..command
        }));
    }
}
