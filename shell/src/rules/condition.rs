//! The facts that rules judge, and the conditions on them.

use regex::Regex;
use serde::Deserialize;

use crate::options::{Options, before_subcommand};
use crate::{Command, Effect};

/// One thing that happened. What does not apply to it is left at its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fact<'a> {
    /// The simple command that ran, or that used `file`.
    pub command: Option<&'a Command>,
    /// The commands whose output that one runs as code.
    pub feeders: &'a [Command],
    /// The tool that was called, or that used `file`.
    pub tool: Option<&'a str>,
    /// A path, and what was done there.
    pub file: Option<(&'a str, Effect)>,
    /// Whether that path is known to lie outside the session's workspace.
    pub is_outside: bool,
    /// Whether it is that workspace, all that is in it, or a folder above it.
    pub is_workspace: bool,
    /// A setting of the agent's permissions, as `name=value`.
    pub setting: Option<&'a str>,
    /// Something that turnseal itself has found.
    pub incident: Option<Incident>,
}

/// What turnseal finds without a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Incident {
    /// A record holds a secret.
    Secret,
    /// An agent's file shrank or changed after it was imported.
    Rewritten,
    /// A command, an edit or an approval has been erased from the record.
    Erased,
    /// A command line could not be read in full.
    Unparsed,
}

/// A regular expression that must match a whole text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        // Alone first, or `a)|(b` would pass, and slip its anchors.
        let whole =
            regex_syntax::parse(&pattern).map_err(|error| error.to_string()).and_then(|_| {
                Regex::new(&format!("^(?s:{pattern})$")).map_err(|error| error.to_string())
            });
        whole.map(Self).map_err(|error| {
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("not a regular expression: {cause}")
        })
    }
}

/// It holds if all its keys do.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Condition {
    program: Option<Pattern>,
    subcommand: Option<Pattern>,
    args: Vec<Pattern>,
    text: Option<Pattern>,
    runs_output_of: Option<Pattern>,
    tool: Option<Pattern>,
    reads: Option<Pattern>,
    writes: Option<Pattern>,
    deletes: Option<Pattern>,
    outside_workspace: Option<bool>,
    whole_workspace: Option<bool>,
    setting: Option<Pattern>,
    incident: Option<Incident>,
}

/// A subcommand has at most this many words, as in `aws s3 rm`.
const SUBCOMMAND_WORDS_MAX: usize = 4;

impl Condition {
    fn is_about_commands(&self) -> bool {
        let patterns = [&self.program, &self.subcommand, &self.text, &self.runs_output_of];
        patterns.iter().any(|pattern| pattern.is_some()) || !self.args.is_empty()
    }

    fn is_about_files(&self) -> bool {
        [&self.reads, &self.writes, &self.deletes].iter().any(|pattern| pattern.is_some())
            || self.outside_workspace.or(self.whole_workspace).is_some()
    }

    pub(super) fn is_about_same(&self, fact: &Fact) -> bool {
        self.is_about_files() == fact.file.is_some()
    }

    /// Why it would hold of everything, or of nothing.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let is_deed = self.is_about_commands() || self.is_about_files() || self.tool.is_some();
        let kinds = [is_deed, self.setting.is_some(), self.incident.is_some()];
        match kinds.iter().filter(|is_used| **is_used).count() {
            0 => Some("a condition needs at least one key"),
            2.. => Some("`setting` and `incident` each stand alone in a condition"),
            _ if self.tool.is_some() && self.is_about_commands() => {
                Some("`tool` is for tools other than the shell, so it goes with no command's keys")
            }
            _ if self.reads.is_some() && (self.writes.is_some() || self.deletes.is_some()) => {
                Some("`reads` and a change to a file need a condition each")
            }
            _ => None,
        }
    }

    pub(super) fn holds(&self, fact: &Fact) -> bool {
        let path = |is_meant: fn(Effect) -> bool| {
            fact.file.filter(|(_, effect)| is_meant(*effect)).map(|(path, _)| path)
        };
        self.incident.is_none_or(|incident| fact.incident == Some(incident))
            && matches(&self.setting, fact.setting)
            && matches(&self.tool, fact.tool)
            && (self.outside_workspace)
                .is_none_or(|outside| fact.file.is_some() && outside == fact.is_outside)
            && (self.whole_workspace)
                .is_none_or(|whole| fact.file.is_some() && whole == fact.is_workspace)
            && matches(&self.reads, path(|effect| effect == Effect::Read))
            && matches(&self.writes, path(|effect| effect != Effect::Read))
            && matches(&self.deletes, path(|effect| effect == Effect::Delete))
            && fact.command.map_or(!self.is_about_commands(), |command| self.fits(command))
            && matches(&self.runs_output_of, fact.feeders.iter().map(|feeder| &feeder.program))
    }

    fn fits(&self, command: &Command) -> bool {
        let Command { program, args, input, .. } = command;
        let has = |Pattern(regex): &Pattern| {
            args.iter().any(|arg| regex.is_match(arg) || letters(arg).any(|f| regex.is_match(&f)))
        };
        matches(&self.program, [program])
            && (self.subcommand.is_none() || matches(&self.subcommand, subcommands(command)))
            && self.args.iter().all(has)
            && matches(&self.text, args.iter().chain(input))
    }
}

/// Whether there is no pattern, or one of `texts` matches it.
fn matches(pattern: &Option<Pattern>, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
    let Some(Pattern(regex)) = pattern else { return true };
    texts.into_iter().any(|text| regex.is_match(text.as_ref()))
}

/// `-rf` as `-r` and `-f`.
fn letters(arg: &str) -> impl Iterator<Item = String> {
    let letters = arg.strip_prefix('-').filter(|rest| rest.chars().all(char::is_alphanumeric));
    letters.unwrap_or_default().chars().map(|letter| format!("-{letter}"))
}

/// The first operand, the first two, and so on.
fn subcommands(Command { program, args, .. }: &Command) -> Vec<String> {
    let operands = Options::new(args, before_subcommand(program)).operands;
    (1..=operands.len().min(SUBCOMMAND_WORDS_MAX))
        .map(|count| operands[..count].join(" "))
        .collect()
}
