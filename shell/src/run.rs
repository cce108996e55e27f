//! One simple command: noting it, and following it into what it runs.

use std::rc::Rc;
use std::sync::Arc;

use turnseal_core::path;

use crate::options::Options;
use crate::paths::{is_stream, locate};
use crate::walk::{Value, Walk};
use crate::words::{UNKNOWN, with_c_escapes};
use crate::wrappers::{Inner, found_by_find, inner, runs_shell_code};
use crate::{Access, Command, Effect, Problem, effects};

const COMMANDS_MAX: usize = 2000;

/// A simple command with its words expanded.
#[derive(Default)]
pub(crate) struct Call {
    pub(crate) words: Vec<Value>,
    pub(crate) input: Value,
    /// The file that its standard output goes to.
    pub(crate) output: Option<String>,
    /// The files of its redirections.
    pub(crate) files: Vec<(String, Effect)>,
    pub(crate) source: Arc<str>,
}

impl Walk {
    /// Gives what the command prints, as far as that is known.
    pub(crate) fn run(&mut self, call: Call) -> Value {
        let size: usize = call.words.iter().chain([&call.input]).map(|w| w.text.len() + 32).sum();
        if self.script.commands.len() >= COMMANDS_MAX || !self.spend(size) {
            self.note(Problem::TooLarge);
            return Value::default();
        }
        let (name, words) = call.words.split_first().unzip();
        let (name, words) = (name.cloned().unwrap_or_default(), words.unwrap_or_default());
        let program = path::file_name(&name.text).trim_end_matches(".exe");
        let args: Vec<String> = words.iter().map(|word| word.text.clone()).collect();
        let position = self.script.commands.len();
        let files = effects::of(program, &args).into_iter().chain(call.files.iter().cloned());
        let files: Vec<_> = files.filter_map(|(path, effect)| self.access(path, effect)).collect();
        self.script.commands.push(Command {
            program: program.to_owned(),
            args: args.clone(),
            input: Some(call.input.text.clone()).filter(|text| !text.is_empty()),
            files: files.clone(),
            runs_output_of: 0..0,
            source: call.source.clone(),
        });

        let mut printed = Value { text: self.builtin(program, &args, &call), from: 0..0 };
        if program.contains('$') {
            self.code(position, &Value { text: String::new(), ..name.clone() }, &call.input);
        } else if name.text.contains('/') {
            let mut file = self.content(&name);
            let first = file.text.lines().next().unwrap_or_default();
            if first.starts_with("#!") && !first.ends_with("sh") {
                file.text.clear();
            }
            self.code(position, &file, &call.input);
        }
        for inner in inner(program, &args) {
            printed.push(&self.deeper(|walk| walk.follow(inner, position, words, &call)));
        }
        printed.draw_on(&call.input.from);
        printed.draw_on(&(position..self.script.commands.len()));
        words.iter().for_each(|word| printed.draw_on(&word.from));
        self.remember(&files, printed, call.output.as_deref())
    }

    fn access(&mut self, path: String, effect: Effect) -> Option<Access> {
        let is_file = !self.shell.is_remote && !is_stream(&path);
        (is_file && self.spend(self.shell.cwd.len() + path.len())).then(|| Access {
            abs_path: locate(&self.shell.cwd, &path),
            path,
            effect,
        })
    }

    /// Notes what the command has put in files, and gives what is left to print.
    fn remember(&mut self, files: &[Access], printed: Value, output: Option<&str>) -> Value {
        let content = Rc::new(printed.clone());
        for file in files.iter().filter(|file| file.effect == Effect::Write) {
            self.written.insert(file.abs_path.clone(), content.clone());
        }
        if output.is_some() { Value::default() } else { printed }
    }

    /// What the line has put in the file that `name` names.
    pub(crate) fn content(&mut self, name: &Value) -> Value {
        let file = self.written.get(&locate(&self.shell.cwd, &name.text)).cloned();
        let size = self.shell.cwd.len() + file.as_ref().map_or(0, |file| file.text.len());
        let is_paid = self.spend(size);
        file.filter(|_| is_paid).map(|file| Value::clone(&file)).unwrap_or_default()
    }

    /// Applies a command that changes the shell, and gives the output of one that is predictable.
    fn builtin(&mut self, program: &str, args: &[String], call: &Call) -> String {
        let operands = Options::leading(args, "").operands;
        match (program, &operands[..]) {
            ("cd" | "pushd" | "popd", _) => {
                let to = match operands.first() {
                    Some(&"-") => self.shell.earlier_cwd.clone(),
                    Some(folder) => locate(&self.shell.cwd, folder),
                    None if program == "cd" => self.home.clone(),
                    None => self.shell.earlier_cwd.clone(),
                };
                let to = if self.spend(to.len()) && !to.is_empty() { to } else { UNKNOWN.into() };
                self.shell.earlier_cwd = std::mem::replace(&mut self.shell.cwd, to);
            }
            ("read", names) => names.iter().for_each(|n| drop(self.shell.variables.remove(*n))),
            ("echo", words) if args.first().is_some_and(|flag| flag == "-e") => {
                return with_c_escapes(&words.join(" ")) + "\n";
            }
            ("echo", words) => return words.join(" ") + "\n",
            ("printf", [format]) => return with_c_escapes(format),
            ("printf", [r"%s\n" | "%s", words @ ..]) => return words.join("\n") + "\n",
            ("which", [name]) => return (*name).to_owned(),
            ("pwd", _) => return self.shell.cwd.clone(),
            ("find", _) if args.iter().all(|arg| !arg.starts_with("-exec")) => {
                return found_by_find(args);
            }
            ("tee", _) | ("cat", [] | ["-"]) => return call.input.text.clone(),
            _ => {}
        }
        String::new()
    }

    fn follow(&mut self, inner: Inner, position: usize, words: &[Value], call: &Call) -> Value {
        let again = |words: Vec<Value>, input: Value| Call {
            words,
            input,
            source: call.source.clone(),
            ..Call::default()
        };
        let pick = |range| words.get(range).unwrap_or(&[][..]);
        match inner {
            Inner::Words(range, _) | Inner::Each(range) | Inner::Contained(range)
                if range.is_empty() =>
            {
                Value::default()
            }
            Inner::Contained(range) => self.subshell(|walk| {
                walk.shell.is_remote = true;
                walk.run(again(pick(range).to_vec(), call.input.clone()))
            }),
            Inner::Words(range, None) => self.run(again(pick(range).to_vec(), call.input.clone())),
            Inner::Words(range, Some(folder)) => self.subshell(|walk| {
                walk.shell.cwd = locate(&walk.shell.cwd, folder);
                walk.run(again(pick(range).to_vec(), call.input.clone()))
            }),
            Inner::Each(range) => {
                let words = self.filled(position, pick(range), &call.input);
                self.run(again(words, Value::default()))
            }
            Inner::Code(range) => {
                let mut code = Value::default();
                for word in pick(range) {
                    code.push(word);
                    code.text.push(' ');
                }
                self.code(position, &code, &call.input)
            }
            Inner::File(at) => {
                let file = words.get(at).map(|name| self.content(name)).unwrap_or_default();
                self.code(position, &file, &call.input)
            }
            Inner::Input => self.code(position, &call.input, &Value::default()),
        }
    }

    /// The command of `xargs` or `find -exec`, with what it is given in place of `{}` or at its end.
    fn filled(&mut self, position: usize, words: &[Value], input: &Value) -> Vec<Value> {
        let Command { program, args, .. } = &self.script.commands[position];
        let (given, mark) = match program.as_str() {
            "find" => (found_by_find(args), Some("{}")),
            _ => (input.text.trim().to_owned(), Options::leading(args, "-I -n -P").value("-I")),
        };
        let mark = mark.filter(|mark| !mark.is_empty()).map(str::to_owned);
        let given = if given.is_empty() { UNKNOWN } else { &given };
        let with = |text: String| Value { text, from: input.from.clone() };
        let Some(mark) = mark else {
            let added = given.split_whitespace().take_while(|_| self.spend(0));
            return words.iter().cloned().chain(added.map(|text| with(text.into()))).collect();
        };
        let mut fill = |word: &Value| match word.text.matches(&mark).count() {
            marks if marks > 0 && self.spend(marks.saturating_mul(given.len())) => {
                with(word.text.replace(&mark, given))
            }
            _ => word.clone(),
        };
        words.iter().map(&mut fill).collect()
    }

    /// The command at `position` runs `code`.
    fn code(&mut self, position: usize, code: &Value, input: &Value) -> Value {
        let command = &mut self.script.commands[position];
        if !code.from.is_empty() {
            command.runs_output_of = code.from.clone();
        }
        match command.program.as_str() {
            program if code.text.trim().is_empty() || !runs_shell_code(program) => Value::default(),
            "eval" | "source" | "." => self.line(&code.text, input),
            program => {
                let is_remote = program == "ssh";
                self.subshell(|walk| {
                    walk.shell.is_remote |= is_remote;
                    walk.line(&code.text, input)
                })
            }
        }
    }
}
