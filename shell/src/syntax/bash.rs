//! Walks Bash's statements, pipelines and redirections.

use tree_sitter::Node;

use super::tree::{self, Stage, children, field, stages, text};
use crate::Effect;
use crate::run::Call;
use crate::value::Value;
use crate::walk::{FUEL, Walk};

/// A loop over more words than this, or within another such loop, is read once.
const ROUNDS_MAX: usize = 16;

pub(super) fn read(walk: &mut Walk, line: &str, input: &Value) -> Value {
    let (tree, problem) = tree::parse(line);
    problem.into_iter().for_each(|problem| walk.note(problem));
    if tree.is_none() {
        // A parse that was given up has cost the most that one can.
        walk.spend(FUEL / 4);
    }
    tree.map(|tree| walk.block(tree.root_node(), line, input)).unwrap_or_default()
}

impl Walk {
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
