//! Parses the three shells' syntax, and hands each simple command to [`Walk::run`].

mod bash;
mod cmd;
mod powershell;
mod tree;
mod windows_variables;
mod words;

use std::collections::BTreeSet;

use crate::dialect::Dialect;
use crate::programs::cmdlets::full_name;
use crate::value::Value;
use crate::walk::Walk;
use crate::{Command, Script};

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
            let mut walk = Walk::new(cwd, dialect, read_line);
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

fn read_line(walk: &mut Walk, line: &str, input: &Value) -> Value {
    match walk.shell.dialect {
        Dialect::Bash => bash::read(walk, line, input),
        Dialect::PowerShell => powershell::read(walk, line, input),
        Dialect::Cmd => cmd::read(walk, line, input),
    }
}
