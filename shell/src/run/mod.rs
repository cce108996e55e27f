//! Records one simple command, and applies its effects to the shell's state.

mod follow;

use std::rc::Rc;
use std::sync::Arc;

use crate::dialect::Dialect;
use crate::options::Options;
use crate::paths::{is_stream, locate, program_of, slashed};
use crate::programs::cmdlets::Bound;
use crate::programs::wrappers::{inner, is_remote, without_version};
use crate::programs::{effects, folders, output};
use crate::value::{UNKNOWN, Value};
use crate::walk::Walk;
use crate::{Access, Command, Effect, Problem};

const COMMANDS_MAX: usize = 2000;
/// Rules look at short settings such as `CI=1`, and each command keeps a copy.
const VARIABLES_MAX: usize = 64;
const VARIABLE_BYTES_MAX: usize = 64;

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
    /// Records the command, and returns what it prints, as far as that is known.
    pub(crate) fn run(&mut self, call: Call) -> Value {
        let size: usize = call.words.iter().chain([&call.input]).map(|w| w.text.len() + 32).sum();
        if self.script.commands.len() >= COMMANDS_MAX || !self.spend(size) {
            self.note(Problem::TooLarge);
            return Value::default();
        }
        let (name, words) = call.words.split_first().unzip();
        let (name, words) = (name.cloned().unwrap_or_default(), words.unwrap_or_default());
        let program = program_of(&name.text);
        let program = without_version(&program);
        let args: Vec<String> = words.iter().map(|word| word.text.clone()).collect();
        let position = self.script.commands.len();
        let files = effects::of(program, &args, &call.input).into_iter().chain(call.files.clone());
        let files: Vec<_> = files.filter_map(|(path, effect)| self.access(path, effect)).collect();
        let mut taken = call.input.like();
        words.iter().for_each(|word| taken.draw_on(&word.from));
        let mut command = Command {
            program: program.to_owned(),
            args: args.clone(),
            input: Some(call.input.text.clone()).filter(|text| !text.is_empty()),
            source: call.source.clone(),
            takes_output_of: taken.from.clone(),
            deletes_trees: effects::deletes_trees(program, &args),
            variables: self.settings(),
            ..Command::default()
        };
        if self.shell.is_remote {
            command.remote_files = files.clone();
        } else {
            (command.files, command.cwd) = (files.clone(), self.shell.cwd.clone());
            for (folder, making) in folders::made_by(program, &args) {
                let made = self.access(folder, Effect::Create);
                command.makes.extend(made.map(|made| (made.abs_path, making)));
            }
        }
        self.script.commands.push(command);

        self.builtin(program, &args);
        let mut printed = Value::of(output::of(program, &args, &call.input.text, &self.shell.cwd));
        if program.contains('$') {
            self.code(position, &name.like(), &call.input);
        } else if name.text.contains(['/', '\\']) {
            let mut file = self.content(&name);
            let first = file.text.lines().next().unwrap_or_default();
            if first.starts_with("#!") && !first.ends_with("sh") {
                file.text.clear();
            }
            self.code(position, &file, &call.input);
        }
        for inner in inner(program, &args) {
            printed.push(&self.deeper(|walk| match is_remote(program) {
                true => walk.subshell(|walk| {
                    let cwd = if program == "ssh" { "~" } else { UNKNOWN };
                    (walk.shell.is_remote, walk.shell.cwd) = (true, cwd.to_owned());
                    walk.follow(inner, position, words, &call)
                }),
                false => walk.follow(inner, position, words, &call),
            }));
        }
        self.script.commands[position].wraps = self.script.commands.len() > position + 1;
        printed.draw_on(&taken.from);
        printed.draw_on(&(position..self.script.commands.len()));
        self.remember(&files, printed, call.output.as_deref())
    }

    fn settings(&mut self) -> Vec<String> {
        let variables = self.shell.variables.iter().take(VARIABLES_MAX);
        let short =
            variables.filter(|(name, value)| name.len() + value.text.len() < VARIABLE_BYTES_MAX);
        let settings: Vec<_> =
            short.map(|(name, value)| format!("{name}={}", value.text)).collect();
        self.spend(settings.len() * VARIABLE_BYTES_MAX);
        settings
    }

    pub(crate) fn locate(&self, file: &str) -> String {
        match self.shell.dialect {
            Dialect::Bash => locate(&self.shell.cwd, file),
            _ => locate(&self.shell.cwd, &slashed(file)),
        }
    }

    pub(crate) fn access(&mut self, path: String, effect: Effect) -> Option<Access> {
        (!is_stream(&path) && self.spend(self.shell.cwd.len() + path.len())).then(|| Access {
            abs_path: self.locate(&path),
            path,
            effect,
        })
    }

    /// Remembers what the command wrote to files, and returns what is left for standard output.
    fn remember(&mut self, files: &[Access], printed: Value, output: Option<&str>) -> Value {
        let content = Rc::new(printed.clone());
        for file in files.iter().filter(|file| file.effect == Effect::Write) {
            self.written.insert(file.abs_path.clone(), content.clone());
        }
        if output.is_some() { Value::default() } else { printed }
    }

    /// What the line has put in the file that `name` names.
    pub(crate) fn content(&mut self, name: &Value) -> Value {
        let file = self.written.get(&self.locate(&name.text)).cloned();
        let size = self.shell.cwd.len() + file.as_ref().map_or(0, |file| file.text.len());
        let is_paid = self.spend(size);
        file.filter(|_| is_paid).map(|file| Value::clone(&file)).unwrap_or_default()
    }

    /// Applies a command that changes the shell.
    fn builtin(&mut self, program: &str, args: &[String]) {
        let mut operands = Options::leading(args, "").operands;
        match program {
            "cd" | "chdir" | "pushd" | "popd" | "Set-Location" | "Push-Location"
            | "Pop-Location" => {
                match self.shell.dialect {
                    Dialect::Bash => {}
                    Dialect::PowerShell => operands = Bound::new(args).paths(),
                    Dialect::Cmd => operands.retain(|word| !word.eq_ignore_ascii_case("/d")),
                }
                let to = match operands.first() {
                    Some(&"-") => self.shell.earlier_cwd.clone(),
                    Some(folder) => self.locate(folder),
                    None if self.shell.dialect == Dialect::Cmd && program != "popd" => return,
                    None if matches!(program, "cd" | "Set-Location") => self.home.clone(),
                    None => self.shell.earlier_cwd.clone(),
                };
                let to = if self.spend(to.len()) && !to.is_empty() { to } else { UNKNOWN.into() };
                self.shell.earlier_cwd = std::mem::replace(&mut self.shell.cwd, to);
            }
            "read" => operands.iter().for_each(|name| drop(self.shell.variables.remove(*name))),
            _ => {}
        }
    }
}
