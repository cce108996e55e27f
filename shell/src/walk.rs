//! The state of a walk through a command line: the simulated shell, and the limits on work.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use tree_sitter::Node;

use crate::dialect::Dialect;
use crate::run::Call;
use crate::syntax::{self, Stage, children, field, stages, text};
use crate::windows::{cmd, powershell};
use crate::{Effect, Problem, Script};

/// The limit on nested compound commands, substitutions, wrappers and scripts, together.
const DEPTH_MAX: usize = 48;
/// The budget for one line's work, at about one unit for each byte that is made or copied.
const FUEL: usize = 16 << 20;
const STEP_FUEL: usize = 64;
const PARSE_FUEL: usize = FUEL / 128;
/// A loop over more words than this, or within another such loop, is read once.
const ROUNDS_MAX: usize = 16;

/// A word, or what flows through a pipe or into a file.
#[derive(Clone, Default)]
pub(crate) struct Value {
    pub(crate) text: String,
    /// The commands whose output is in it.
    pub(crate) from: Range<usize>,
}

impl Value {
    pub(crate) fn of(text: impl Into<String>) -> Self {
        Self { text: text.into(), from: 0..0 }
    }

    /// An empty value that comes from the same commands.
    pub(crate) fn like(&self) -> Self {
        Self { text: String::new(), from: self.from.clone() }
    }

    pub(crate) fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.draw_on(&other.from);
    }

    pub(crate) fn draw_on(&mut self, from: &Range<usize>) {
        if self.from.is_empty() {
            self.from = from.clone();
        } else if !from.is_empty() {
            self.from = self.from.start.min(from.start)..self.from.end.max(from.end);
        }
    }
}

/// The state that a subshell changes only for itself.
#[derive(Clone, Default)]
pub(crate) struct Shell {
    pub(crate) dialect: Dialect,
    pub(crate) cwd: String,
    pub(crate) earlier_cwd: String,
    pub(crate) variables: BTreeMap<Rc<str>, Rc<Value>>,
    /// Whether it runs on another machine, whose files are not this one's.
    pub(crate) is_remote: bool,
    is_unrolling: bool,
}

pub(crate) struct Walk {
    pub(crate) script: Script,
    pub(crate) shell: Shell,
    pub(crate) home: String,
    /// What the line has put in files so far, in case it runs them.
    pub(crate) written: BTreeMap<String, Rc<Value>>,
    depth: usize,
    fuel: usize,
}

impl Walk {
    pub(crate) fn new(cwd: &str, dialect: Dialect) -> Self {
        Self {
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
        match self.shell.dialect {
            Dialect::PowerShell => return powershell::read(self, line, input),
            Dialect::Cmd => return cmd::read(self, line, input),
            Dialect::Bash => {}
        }
        let (tree, problem) = syntax::parse(line);
        problem.into_iter().for_each(|problem| self.note(problem));
        if tree.is_none() {
            // A parse that was given up has cost the most that one can.
            self.spend(FUEL / 4);
        }
        tree.map(|tree| self.block(tree.root_node(), line, input)).unwrap_or_default()
    }

    /// Walks the statements within `parent`, and gives what they print.
    pub(crate) fn block(&mut self, parent: Node, line: &str, input: &Value) -> Value {
        self.deeper(|walk| {
            let (mut printed, mut piped) = (Value::default(), Value::default());
            let mut stages = stages(parent).into_iter().peekable();
            while let Some(stage) = stages.next() {
                let input = if stage.is_piped { &piped } else { input };
                if !walk.spend(input.text.len()) {
                    break;
                }
                let is_last = stages.peek().is_none_or(|next| !next.is_piped);
                let output = match is_last && !stage.is_piped {
                    true => walk.stage(&stage, line, input.clone()),
                    false => walk.subshell(|walk| walk.stage(&stage, line, input.clone())),
                };
                if is_last { printed.push(&output) } else { piped = output }
            }
            printed
        })
    }

    fn stage(&mut self, stage: &Stage, line: &str, input: Value) -> Value {
        let nodes = || stage.body.iter().chain(&stage.redirects);
        let start = nodes().map(Node::start_byte).min().unwrap_or(0);
        let end = nodes().map(Node::end_byte).max().unwrap_or(0).min(line.len());
        let source = line.get(start..end).unwrap_or_default();
        if !self.spend(source.len()) {
            return Value::default();
        }
        let mut call = Call { input, source: source.into(), ..Call::default() };
        let simple = stage.body.filter(|body| body.kind() == "command");
        if let Some(command) = simple {
            for word in [field(command, "name"), field(command, "argument")].concat() {
                call.words.extend(self.words(word, line));
            }
        }
        stage.redirects.iter().for_each(|redirect| self.redirect(*redirect, line, &mut call));
        match (simple, stage.body) {
            (Some(command), _) => self.with_settings(command, line, call),
            (None, Some(body)) => {
                let input = std::mem::take(&mut call.input);
                if !call.files.is_empty() {
                    self.run(call);
                }
                self.compound(body, line, &input)
            }
            (None, None) => self.run(call),
        }
    }

    /// Runs a command with the variables that are set for it alone.
    fn with_settings(&mut self, command: Node, line: &str, call: Call) -> Value {
        let mut parts = children(command);
        parts.retain(|part| matches!(part.kind(), "variable_assignment" | "subshell" | "ERROR"));
        if parts.is_empty() {
            return self.run(call);
        }
        self.subshell(|walk| {
            parts.into_iter().for_each(|part| drop(walk.compound(part, line, &call.input)));
            walk.run(call)
        })
    }

    fn compound(&mut self, node: Node, line: &str, input: &Value) -> Value {
        let name = |key| node.child_by_field_name(key).map_or("", |name| text(name, line));
        match node.kind() {
            "subshell" | "function_definition" => {
                return self.subshell(|walk| walk.block(node, line, input));
            }
            "variable_assignment" => {
                let mut value = Value::default();
                if children(node).iter().any(|part| part.kind() == "+=") {
                    value = self.variable(name("name")).unwrap_or_default();
                }
                field(node, "value").into_iter().for_each(|v| value.push(&self.word(v, line)));
                let captured = self.script.commands.get_mut(value.from.clone()).unwrap_or_default();
                captured.iter_mut().for_each(|command| command.is_captured = true);
                self.shell.variables.insert(name("name").into(), value.into());
            }
            "declaration_command" | "unset_command" => {
                self.block(node, line, input);
                let words = children(node).into_iter().map(|word| Value::of(text(word, line)));
                let (words, source) = (words.collect(), text(node, line).into());
                self.run(Call { words, source, ..Call::default() });
            }
            "for_statement" => self.repeat(node, name("variable"), line, input),
            "command_substitution" | "process_substitution" | "heredoc_body" => {
                self.word(node, line);
            }
            _ => return self.block(node, line, input),
        }
        Value::default()
    }

    fn repeat(&mut self, node: Node, variable: &str, line: &str, input: &Value) {
        let values = field(node, "value").into_iter().flat_map(|word| self.words(word, line));
        let values: Vec<_> = values.collect();
        let Some(body) = node.child_by_field_name("body") else { return };
        if self.shell.is_unrolling || !(1..=ROUNDS_MAX).contains(&values.len()) {
            self.shell.variables.remove(variable);
            return drop(self.block(body, line, input));
        }
        self.shell.is_unrolling = true;
        for value in values {
            self.shell.variables.insert(variable.into(), value.into());
            self.block(body, line, input);
        }
        self.shell.is_unrolling = false;
    }

    fn redirect(&mut self, node: Node, line: &str, call: &mut Call) {
        let parts = children(node);
        let part = |kind| parts.iter().copied().find(|part| part.kind() == kind);
        match node.kind() {
            "heredoc_redirect" => {
                for word in field(node, "argument") {
                    call.words.extend(self.words(word, line));
                }
                let delimiter = part("heredoc_start").map_or("", |start| text(start, line));
                call.input = match part("heredoc_body") {
                    Some(body) if delimiter.contains(['\'', '"', '\\']) => {
                        Value::of(text(body, line))
                    }
                    body => body.map(|body| self.word(body, line)).unwrap_or_default(),
                };
            }
            "herestring_redirect" => {
                call.input = parts.last().map(|word| self.word(*word, line)).unwrap_or_default();
            }
            _ => {
                // The grammar takes the arguments after a redirection for more destinations.
                let words =
                    field(node, "destination").into_iter().flat_map(|w| self.words(w, line));
                let mut words = words.collect::<Vec<_>>().into_iter();
                let Some(file) = words.next() else { return };
                call.words.extend(words);
                let operator = parts.iter().find(|part| !part.is_named()).map_or("", Node::kind);
                if operator == "<" {
                    call.input = self.content(&file);
                    call.files.push((file.text, Effect::Read));
                } else if !operator.ends_with('&') || file.text.parse::<u32>().is_err() {
                    if part("file_descriptor").is_none_or(|number| text(number, line) == "1") {
                        call.output = Some(file.text.clone());
                    }
                    call.files.push((file.text, Effect::Write));
                }
            }
        }
    }
}
