//! Follows a command into the commands and the code that it runs, as for `sudo` or `sh -c`.

use super::Call;
use crate::dialect::Dialect;
use crate::options::Options;
use crate::programs::find;
use crate::programs::inline::{self, SnippetCall};
use crate::programs::wrappers::{Inner, is_interpreter};
use crate::value::{UNKNOWN, Value};
use crate::walk::Walk;
use crate::{Command, Effect, Problem};

impl Walk {
    pub(crate) fn follow(
        &mut self,
        inner: Inner,
        position: usize,
        words: &[Value],
        call: &Call,
    ) -> Value {
        let again = |words: Vec<Value>, input: Value| Call {
            words,
            input,
            source: call.source.clone(),
            ..Call::default()
        };
        let pick = |range| words.get(range).unwrap_or(&[][..]);
        match inner {
            Inner::Words(range, _) | Inner::Each(range) if range.is_empty() => Value::default(),
            Inner::Words(range, folder) => {
                let call = again(pick(range.clone()).to_vec(), call.input.clone());
                let before = pick(0..range.start).iter();
                let settings: Vec<_> =
                    before.filter_map(|word| word.text.split_once('=')).collect();
                // Avoid a subshell if possible, so that `command cd` changes the folder.
                if settings.is_empty() && folder.is_none() {
                    return self.run(call);
                }
                self.subshell(|walk| {
                    for (name, value) in settings {
                        walk.shell.variables.insert(name.into(), Value::of(value).into());
                    }
                    walk.shell.cwd = walk.locate(folder.unwrap_or("."));
                    walk.run(call)
                })
            }
            Inner::Each(range) => {
                let mut printed = Value::default();
                for words in self.filled(position, pick(range), &call.input) {
                    printed.push(&self.run(again(words, Value::default())));
                }
                printed
            }
            Inner::Code(range) => {
                let words = pick(range);
                // cmd gets its line with the quotes that the caller had put around a path.
                let requotes = self.script.commands[position].program == "cmd" && words.len() > 1;
                let mut code = Value::default();
                for word in words {
                    let quote = if requotes && word.text.contains(' ') { "\"" } else { "" };
                    code.push(&Value {
                        text: format!("{quote}{}{quote} ", word.text),
                        ..word.like()
                    });
                }
                self.code(position, &code, &call.input)
            }
            Inner::Text(code) => self.code(position, &Value::of(code), &call.input),
            Inner::Unreadable => {
                self.note(Problem::Syntax);
                Value::default()
            }
            Inner::File(at) => {
                let file = words.get(at).map(|name| self.content(name)).unwrap_or_default();
                self.code(position, &file, &call.input)
            }
            Inner::Input => self.code(position, &call.input, &Value::default()),
        }
    }

    /// The commands that `xargs` or `find -exec` runs, with each input in place of `{}` or
    /// appended.
    fn filled(&mut self, position: usize, words: &[Value], input: &Value) -> Vec<Vec<Value>> {
        const ROUNDS_MAX: usize = 16;
        let Command { program, args, .. } = &self.script.commands[position];
        let has_braces = words.iter().any(|word| word.text.contains("{}"));
        let (mut given, placeholder) = match program.as_str() {
            "find" => (find::found(args), Some("{}")),
            "fd" | "fdfind" => (vec!["./…".to_owned()], has_braces.then_some("{}")),
            _ => (
                input.text.trim().lines().map(str::to_owned).collect(),
                Options::leading(args, "-I -n -P").value("-I").or(has_braces.then_some("{}")),
            ),
        };
        let placeholder =
            placeholder.filter(|placeholder| !placeholder.is_empty()).map(str::to_owned);
        if given.is_empty() || placeholder.is_some() && given.len() > ROUNDS_MAX {
            given = vec![UNKNOWN.to_owned()];
        }
        let with = |text: String| Value { text, ..input.like() };
        let Some(placeholder) = placeholder else {
            let added = given.iter().flat_map(|line| line.split_whitespace());
            let added = added.take_while(|_| self.spend(0)).map(|text| with(text.into()));
            return vec![words.iter().cloned().chain(added).collect()];
        };
        let mut fill = |word: &Value, given: &str| {
            let count = word.text.matches(&placeholder).count();
            match self.spend(word.text.len() + count.saturating_mul(given.len())) {
                true if count > 0 => with(word.text.replace(&placeholder, given)),
                true => word.clone(),
                false => Value::default(),
            }
        };
        given.iter().map(|given| words.iter().map(|word| fill(word, given)).collect()).collect()
    }

    /// The command at `position` runs `code`.
    pub(crate) fn code(&mut self, position: usize, code: &Value, input: &Value) -> Value {
        let command = &mut self.script.commands[position];
        if !code.from.is_empty() {
            command.runs_output_of = code.from.clone();
        }
        match command.program.as_str() {
            _ if code.text.trim().is_empty() => Value::default(),
            program if is_interpreter(program) => {
                self.snippet(position, &code.text);
                Value::default()
            }
            "eval" | "source" | "." => self.line(&code.text, input),
            program => {
                let dialect = Dialect::named(program).unwrap_or_default();
                self.subshell(|walk| {
                    walk.shell.dialect = dialect;
                    walk.line(&code.text, input)
                })
            }
        }
    }

    /// The command at `position` runs code in a language other than a shell's.
    fn snippet(&mut self, position: usize, code: &str) {
        let actions = if self.spend(code.len()) { inline::actions(code) } else { Vec::new() };
        for action in actions {
            let (path, effect) = match action {
                SnippetCall::Run(line) => {
                    self.subshell(|walk| {
                        walk.shell.dialect = Dialect::Bash;
                        walk.line(&line, &Value::default());
                    });
                    continue;
                }
                SnippetCall::RemoveTree(folder) => (folder, Effect::Delete),
                SnippetCall::Read(file) => (file, Effect::Read),
            };
            let access = self.access(path, effect);
            let command = &mut self.script.commands[position];
            command.deletes_trees |= effect == Effect::Delete;
            match self.shell.is_remote {
                true => command.remote_files.extend(access),
                false => command.files.extend(access),
            }
        }
    }
}
