//! The conditions in a rule's `when` and `unless`, and how they match a fact.

use serde::Deserialize;

use super::pattern::Pattern;
use super::{Fact, Incident};
use crate::options::{Options, before_subcommand};
use crate::{Command, Effect};

/// A condition, which holds if all its keys do.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Condition {
    program: Option<Pattern>,
    subcommand: Option<Pattern>,
    args: Vec<Pattern>,
    without: Vec<Pattern>,
    text: Option<Pattern>,
    env: Option<Pattern>,
    loopback: Option<bool>,
    piped: Option<bool>,
    wraps: Option<bool>,
    takes_output_of: Option<Pattern>,
    runs_output_of: Option<Pattern>,
    tool: Option<Pattern>,
    reads: Option<Pattern>,
    writes: Option<Pattern>,
    deletes: Option<Pattern>,
    relative_path: Option<Pattern>,
    outside_workspace: Option<bool>,
    whole_workspace: Option<bool>,
    own_folder: Option<bool>,
    recursive: Option<bool>,
    setting: Option<Pattern>,
    incident: Option<Incident>,
}

/// A subcommand has at most this many words, as in `gcloud beta compute backend-services delete`.
const SUBCOMMAND_WORDS_MAX: usize = 6;

impl Condition {
    fn is_about_commands(&self) -> bool {
        let patterns = [&self.program, &self.subcommand, &self.text, &self.env];
        patterns
            .into_iter()
            .chain([&self.runs_output_of, &self.takes_output_of])
            .any(Option::is_some)
            || !(self.args.is_empty() && self.without.is_empty())
            || self.loopback.or(self.piped).or(self.wraps).is_some()
    }

    fn is_about_files(&self) -> bool {
        [&self.reads, &self.writes, &self.deletes, &self.relative_path]
            .iter()
            .any(|pattern| pattern.is_some())
            || self.outside_workspace.or(self.whole_workspace).is_some()
            || self.own_folder.or(self.recursive).is_some()
    }

    pub(super) fn is_about_same(&self, fact: &Fact) -> bool {
        self.is_about_files() == fact.file.is_some()
    }

    /// Why the condition is invalid: it would match everything, or nothing.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let is_action = self.is_about_commands() || self.is_about_files() || self.tool.is_some();
        let kinds = [is_action, self.setting.is_some(), self.incident.is_some()];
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
        let of_file = |wanted: Option<bool>, is: bool| {
            wanted.is_none_or(|wanted| fact.file.is_some() && wanted == is)
        };
        // The cheapest and most selective tests come first.
        matches(&self.program, fact.command.map(|command| &command.program))
            && self.incident.is_none_or(|incident| fact.incident == Some(incident))
            && matches(&self.setting, fact.setting)
            && matches(&self.tool, fact.tool)
            && of_file(self.outside_workspace, fact.is_outside)
            && of_file(self.whole_workspace, fact.is_workspace)
            && of_file(self.own_folder, fact.is_own)
            && of_file(self.recursive, fact.is_recursive)
            && !(fact.is_remote && self.outside_workspace.is_some())
            && matches(&self.reads, path(|effect| effect == Effect::Read))
            && matches(&self.writes, path(|effect| effect != Effect::Read))
            && matches(&self.deletes, path(|effect| effect == Effect::Delete))
            && (self.relative_path.is_none() || matches(&self.relative_path, fact.relative_path()))
            && self.piped.is_none_or(|piped| piped == fact.is_piped)
            && fact.command.map_or(!self.is_about_commands(), |command| self.fits(command))
            && matches(&self.runs_output_of, fact.feeders.iter().map(|feeder| &feeder.program))
            && matches(&self.takes_output_of, fact.sources.iter().map(|source| &source.program))
    }

    fn fits(&self, command: &Command) -> bool {
        let Command { args, input, .. } = command;
        let has = |pattern: &Pattern| {
            args.iter().any(|arg| pattern.matches(arg))
                || args.iter().flat_map(|arg| letters(arg)).any(|flag| pattern.matches(&flag))
                || pairs(args).any(|pair| pattern.matches(&pair))
        };
        (self.subcommand.is_none() || matches(&self.subcommand, subcommands(command)))
            && self.wraps.is_none_or(|wraps| wraps == command.wraps)
            && matches(&self.env, &command.variables)
            && self.args.iter().all(has)
            && !self.without.iter().any(has)
            && matches(&self.text, args.iter().chain(input))
            && self.loopback.is_none_or(|loopback| loopback == is_loopback(args))
    }
}

/// Whether there is no pattern, or one of `texts` matches it.
fn matches(pattern: &Option<Pattern>, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
    let Some(pattern) = pattern else { return true };
    texts.into_iter().any(|text| pattern.matches(text.as_ref()))
}

/// `--name value` as `--name=value`.
fn pairs(args: &[String]) -> impl Iterator<Item = String> {
    let is_option = |arg: &str| arg.starts_with('-') && arg != "--" && !arg.contains('=');
    let valued =
        args.windows(2).filter(move |pair| is_option(&pair[0]) && !pair[1].starts_with('-'));
    valued.map(|pair| pair.join("="))
}

/// Whether the arguments name at least one address, and only loopback ones.
fn is_loopback(args: &[String]) -> bool {
    let is_local = |address: &str| {
        let host = address.split(['/', '?', '#']).next().unwrap_or_default();
        let host = host.rsplit('@').next().unwrap_or_default();
        let name = host.split(':').next().unwrap_or_default();
        let is_local = |ip: std::net::Ipv4Addr| ip.is_loopback() || ip.is_unspecified();
        name == "localhost" || host.starts_with("[::1]") || name.parse().is_ok_and(is_local)
    };
    let mut addresses = args.iter().filter_map(|arg| match arg.split_once("://") {
        Some((scheme, rest)) => scheme.chars().all(char::is_alphanumeric).then(|| is_local(rest)),
        None => is_local(arg).then_some(true),
    });
    addresses.next() == Some(true) && addresses.all(|is_local| is_local)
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
