//! Finding the git branches that commands made or switched to. Agents often record only the first.

use turnseal_core::{ItemStatus, path};
use turnseal_projections::CommandRun;
use turnseal_shell::{Command, Script};

/// The options with which `git branch` still creates a branch.
const MAKING: &str = "-f --force -q --quiet -t --track --no-track --create-reflog";
const RENAMING: &str = "-m -M --move -c -C --copy";

/// The branches that one command line made or switched to.
pub(crate) fn of(run: &CommandRun) -> Vec<String> {
    let (line, status) = (&run.command, run.action.status);
    // This test is far cheaper than parsing.
    let verbs = ["checkout", "switch", "branch", "worktree"];
    if status == ItemStatus::Declined
        || !line.contains("git")
        || !verbs.iter().any(|verb| line.contains(verb))
    {
        return Vec::new();
    }
    let mut commands = Script::parse(line, "").commands;
    // If the line failed, only its last command is sure to have failed.
    if status == ItemStatus::Failed || run.exit_code.is_some_and(|code| code != 0) {
        commands.pop();
    }
    let names =
        commands.iter().filter_map(Command::git_verb).filter_map(|(verb, args)| named(verb, args));
    names.filter(|name| is_literal(name)).map(str::to_owned).collect()
}

fn named<'a>(verb: &str, args: &'a [String]) -> Option<&'a str> {
    let args = &Vec::from_iter(args.iter().map(String::as_str).take_while(|arg| *arg != "--"));
    let (options, words): (Vec<&str>, Vec<&str>) = args.iter().partition(|a| a.starts_with('-'));
    let is_among = |names: &str, option: &str| names.split(' ').any(|name| name == option);
    let has = |names: &str| options.iter().any(|option| is_among(names, option));
    let tracked = || Some(words.first()?.split_once('/')?.1).filter(|_| has("-t --track"));
    match (verb, &words[..]) {
        _ if has("-d --detach -h --help") => None,
        // Without an option, the argument could be a file or a commit.
        ("checkout", _) => value(args, ['b', 'B'], "--orphan").or_else(tracked),
        ("switch", _) => value(args, ['c', 'C'], "--create --force-create --orphan")
            .or_else(tracked)
            .or(words.first().copied()),
        ("worktree", ["add", folder]) => Some(path::file_name(folder)),
        ("worktree", ["add", ..]) => value(args, ['b', 'B'], ""),
        ("branch", [.., name]) if has(RENAMING) => Some(name),
        ("branch", [name, ..]) if options.iter().all(|one| is_among(MAKING, one)) => Some(name),
        ("stash", ["branch", name, ..]) => Some(name),
        _ => None,
    }
}

/// The value of an option, as in `-b x`, `-qb x`, `-bx`, `--create x` and `--create=x`.
fn value<'a>(args: &[&'a str], letters: [char; 2], names: &str) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(at, arg)| {
        let joined = match arg.strip_prefix('-')? {
            long if long.starts_with('-') => {
                let (name, joined) = arg.split_once('=').unwrap_or((arg, ""));
                names.split(' ').any(|known| known == name).then_some(joined)?
            }
            short => short.split_once(letters)?.1,
        };
        if joined.is_empty() { args.get(at + 1).copied() } else { Some(joined) }
    })
}

/// Whether this is a valid branch name, with nothing for the shell to expand.
fn is_literal(name: &str) -> bool {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "$`*?[{~^:\\".contains(c);
    !matches!(name, "" | "HEAD") && !name.starts_with(['-', '.']) && !name.contains(is_odd)
}
