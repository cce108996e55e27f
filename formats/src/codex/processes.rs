//! Follows commands that keep running after their call returns, and the text that the model types
//! into them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, Detail, path};

use super::shell;
use crate::sink::TurnNumber;
use crate::text::start_of;

/// As many as Codex keeps open.
const PROCESSES_MAX: usize = 64;
const LINE_BYTES_MAX: usize = 16 << 10;
const READER_BYTES_MAX: usize = 400;
/// Programs that do not read their input as a shell does. Any other may well start one.
const READERS: [&str; 18] = [
    "python",
    "ipython",
    "node",
    "deno",
    "irb",
    "ruby",
    "php",
    "psql",
    "mysql",
    "mariadb",
    "sqlite",
    "duckdb",
    "mongo",
    "mongosh",
    "redis-cli",
    "sqlcmd",
    "cat",
    "tee",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Processes(VecDeque<Process>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Process {
    /// The call that started it, with its turn, unless that is not on record.
    call: Option<(TurnNumber, String)>,
    /// Absent until the call has returned.
    id: Option<i32>,
    cwd: Option<String>,
    /// Its command, if that is one of the [`READERS`].
    reader: Option<String>,
    /// What has been typed since the last line was entered.
    line: String,
}

impl Processes {
    pub(crate) fn start(&mut self, turn: TurnNumber, call: &str, command: &str, cwd: Option<&str>) {
        let (call, cwd) = (Some((turn, call.to_owned())), cwd.map(str::to_owned));
        self.keep(Process { call, cwd, reader: reader(command), ..Process::default() });
    }

    /// A call has returned: with the id of its process, or else after that has exited.
    pub(crate) fn returned(&mut self, call: &str, id: Option<i32>) {
        let is_own = |one: &Process| one.call.as_ref().is_some_and(|(_, own)| own == call);
        let own = self.0.iter().position(is_own).and_then(|at| self.0.remove(at));
        if let Some((own, id)) = own.zip(id) {
            self.exited(id);
            self.keep(Process { id: Some(id), ..own });
        }
    }

    /// Forgets a process, and returns the call that started it.
    pub(crate) fn exited(&mut self, id: i32) -> Option<(TurnNumber, String)> {
        self.0.remove(self.0.iter().position(|process| process.id == Some(id))?)?.call
    }

    /// The command that these keys enter, if they complete a line that is no mere answer to a prompt.
    pub(crate) fn type_in(&mut self, id: Option<i32>, keys: &str) -> Option<(Detail, String)> {
        let known = self.0.iter().position(|process| id.is_some() && process.id == id);
        let known = known.and_then(|at| self.0.remove(at));
        let mut process = known.unwrap_or_else(|| Process { id, ..Process::default() });
        let entered = process.enter(keys);
        let entered = entered.trim();
        let command = (!entered.lines().all(is_answer)).then(|| {
            let text = match &process.reader {
                Some(reader) => format!("{reader} <<< {}", shell::quoted(entered)),
                None => entered.to_owned(),
            };
            (Detail::command(Actor::Agent, process.cwd.clone()), text)
        });
        if id.is_some() {
            self.keep(process);
        }
        command
    }

    fn keep(&mut self, process: Process) {
        if self.0.len() == PROCESSES_MAX {
            self.0.pop_front();
        }
        self.0.push_back(process);
    }
}

impl Process {
    /// Edits the line as a terminal does, and returns the lines that were entered.
    fn enter(&mut self, keys: &str) -> String {
        let (mut entered, keys) = (String::new(), keys.replace("\r\n", "\n"));
        let mut keys = keys.chars();
        while let Some(key) = keys.next() {
            match key {
                '\n' | '\r' | '\u{4}' => entered.extend(self.line.drain(..).chain(['\n'])),
                // Ctrl-C and Ctrl-U.
                '\u{3}' | '\u{15}' => self.line.clear(),
                '\u{8}' | '\u{7f}' => drop(self.line.pop()),
                // An arrow, or a bracket round pasted text.
                '\u{1b}' if keys.as_str().starts_with(['[', 'O']) => {
                    keys.by_ref().skip(1).find(|last| ('@'..='~').contains(last));
                }
                _ if key.is_control() && key != '\t' => {}
                _ => self.line.push(key),
            }
        }
        // A line that is too long to hold, or that goes to an unknown process, counts as entered so
        // that it is not lost.
        if self.line.len() > LINE_BYTES_MAX || self.id.is_none() {
            entered.extend(self.line.drain(..));
        }
        entered
    }
}

fn is_answer(line: &str) -> bool {
    let line = line.trim().to_ascii_lowercase();
    matches!(&*line, "y" | "n" | "q" | "yes" | "no") || line.bytes().all(|b| b.is_ascii_digit())
}

/// The simple command that ends `command`, if it runs one of the [`READERS`] on its own input.
fn reader(command: &str) -> Option<String> {
    let last = command.rsplit(['\n', ';', '&', '|']).next()?.trim();
    let words = shlex::split(last).filter(|_| start_of(last, READER_BYTES_MAX) == last)?;
    let mut words = words.iter().skip_while(|word| word.contains('='));
    let program = path::file_name(words.next()?);
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // Given a script, an interpreter leaves its input to that.
    let has_script = ["python", "node", "deno", "ruby", "php"].contains(&program)
        && words.any(|word| !word.starts_with('-'));
    (READERS.contains(&program) && !has_script).then(|| last.to_owned())
}
