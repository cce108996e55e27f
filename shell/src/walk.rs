//! The state of a walk through a command line: the simulated shell, and the limits on work.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::dialect::Dialect;
use crate::value::Value;
use crate::{Problem, Script};

/// The limit on nested compound commands, substitutions, wrappers and scripts, together.
const DEPTH_MAX: usize = 48;
/// The budget for one line's work, at about one unit for each byte that is made or copied.
pub(crate) const FUEL: usize = 16 << 20;
const STEP_FUEL: usize = 64;
const PARSE_FUEL: usize = FUEL / 128;

/// The state that a subshell changes only for itself.
#[derive(Clone, Default)]
pub(crate) struct Shell {
    pub(crate) dialect: Dialect,
    pub(crate) cwd: String,
    pub(crate) earlier_cwd: String,
    pub(crate) variables: BTreeMap<Rc<str>, Rc<Value>>,
    /// Whether it runs on another machine, whose files are not this one's.
    pub(crate) is_remote: bool,
    /// Whether a loop is being read once for each of its words.
    pub(crate) is_unrolling: bool,
}

/// Parses and walks a line in the shell's dialect. A command can run further lines, as `sh -c` does,
/// so the parser is passed in.
type ReadLine = fn(&mut Walk, &str, &Value) -> Value;

pub(crate) struct Walk {
    read: ReadLine,
    pub(crate) script: Script,
    pub(crate) shell: Shell,
    pub(crate) home: String,
    /// What the line has put in files so far, in case it runs them.
    pub(crate) written: BTreeMap<String, Rc<Value>>,
    depth: usize,
    fuel: usize,
}

impl Walk {
    pub(crate) fn new(cwd: &str, dialect: Dialect, read: ReadLine) -> Self {
        Self {
            read,
            script: Script::default(),
            shell: Shell { dialect, cwd: cwd.to_owned(), ..Shell::default() },
            home: crate::paths::home_of(cwd).unwrap_or("~").to_owned(),
            written: BTreeMap::new(),
            depth: 0,
            fuel: FUEL,
        }
    }

    pub(crate) fn note(&mut self, problem: Problem) {
        self.script.problem.get_or_insert(problem);
    }

    /// Whether there is fuel for a step that handles this many bytes.
    pub(crate) fn spend(&mut self, bytes: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(bytes.saturating_add(STEP_FUEL));
        if self.fuel == 0 {
            self.note(Problem::TooLarge);
        }
        self.fuel > 0
    }

    /// Runs `step` one level deeper, unless a limit is reached. Every recursion goes through this.
    pub(crate) fn deeper<T: Default>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == DEPTH_MAX {
            self.note(Problem::TooDeep);
        }
        if self.depth == DEPTH_MAX || !self.spend(0) {
            return T::default();
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    pub(crate) fn subshell<T: Default>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let Shell { cwd, earlier_cwd, variables, .. } = &self.shell;
        if !self.spend(cwd.len() + earlier_cwd.len() + variables.len() * STEP_FUEL) {
            return T::default();
        }
        let outer = self.shell.clone();
        let result = step(self);
        self.shell = outer;
        result
    }

    /// Parses and walks a script, and gives what it prints, as far as that is known.
    pub(crate) fn line(&mut self, line: &str, input: &Value) -> Value {
        if !self.spend(line.len() + PARSE_FUEL) {
            return Value::default();
        }
        (self.read)(self, line, input)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<Value> {
        match (self.shell.variables.get(name), name) {
            (Some(value), _) => Some(Value::clone(value)),
            (None, "HOME") => Some(Value::of(&self.home)),
            (None, "IFS") => Some(Value::of(" ")),
            (None, "PWD") if !self.shell.cwd.is_empty() => Some(Value::of(&self.shell.cwd)),
            _ => None,
        }
    }
}
