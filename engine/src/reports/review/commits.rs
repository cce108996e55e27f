//! Which sessions made a commit. Its lines and its first time tell, as they survive an amend, a
//! rebase or a squash, and its id does not.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;
use turnseal_core::{ItemStatus, SessionId, Timestamp};
use turnseal_shell::{Command, Script};

use super::attribution::Attribution;
use super::range::{Change, Commit};
use crate::Result;
use crate::read::{Filter, Place, Reader, Scope, scope};
use crate::reports::{CommandRow, activity};

/// How long before a commit its work may have begun, if a rebase has given it a later parent.
const WORK_MILLIS: i64 = 86_400_000;
/// How long before a commit's time the command that made it can have begun, as when it tests first.
const LEAD_MILLIS: i64 = 600_000;
/// Git's times are in whole seconds.
const LAG_MILLIS: i64 = 2000;
/// A hunk's new lines are looked for in so many bytes of what it removes, which bounds the work.
const SEARCHED_BYTES_MAX: usize = 64 << 10;

/// A line without anything that a formatter changes.
pub(super) fn letters(line: &str) -> String {
    line.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The numbers of the added lines that were not merely moved or laid out anew.
fn new_lines<'a>(
    change: &'a Change,
    moved: &'a HashSet<String>,
) -> impl Iterator<Item = usize> + 'a {
    change.hunks.iter().flat_map(move |hunk| {
        let removed = String::from_iter(hunk.removed.iter().map(|line| letters(line)));
        let is_new = move |line: &String| {
            !moved.contains(line) && (removed.len() > SEARCHED_BYTES_MAX || !removed.contains(line))
        };
        let each = (hunk.line..).zip(hunk.added.iter().map(|line| letters(line)));
        each.filter(move |(_, line)| !line.is_empty() && is_new(line)).map(|(number, _)| number)
    })
}

/// The sessions behind a commit, each with the times of its calls for it.
pub(super) type Work = BTreeSet<(SessionId, Timestamp)>;

/// The work behind each commit of the range. `own` are the sessions of its project.
pub(super) async fn work(
    reader: &Reader,
    attribution: &Attribution<'_>,
    own: HashSet<SessionId>,
) -> Result<Vec<Work>> {
    let range = attribution.range;
    let rebased =
        |commit: &Commit| Timestamp::from_millis(commit.at.millis().saturating_sub(WORK_MILLIS));
    let since = range.commits.iter().map(rebased).chain(range.base_at).min();
    let filter = Filter { among: Some(own), since, ..Filter::default() };
    let project = &scope(reader, &filter).await?;
    let commands = activity::commands(project, &filter).await?.rows;
    let (guesses, mut before) = (activity::inferred_files(project, &filter).await?, range.base_at);
    let written: Vec<Work> =
        range.commits.par_iter().map(|commit| writers(attribution, commit)).collect();
    let each = range.commits.iter().zip(written).map(|(commit, mut work)| {
        // What a command such as `sed -i` wrote is not on record, so only its file and its time tell.
        let since = before
            .replace(commit.at)
            .filter(|before| *before <= commit.at)
            .unwrap_or(rebased(commit));
        let timely = guesses.iter().filter(|row| {
            since < row.place.at && row.place.at.millis() <= commit.at.millis() + LAG_MILLIS
        });
        let touching = timely.filter(|row| {
            commit.changes.iter().any(|change| attribution.touches(project, row, change))
        });
        let makers = commands.iter().filter(|row| made(project, row, commit)).map(|row| &row.place);

        work.extend(makers.chain(touching.map(|row| &row.place)).map(step));
        work
    });
    Ok(each.collect())
}

fn step(place: &Place) -> (SessionId, Timestamp) {
    (place.session.clone(), place.at)
}

/// The sessions that wrote its new lines, or removed lines from a file to which it adds none.
fn writers(attribution: &Attribution, commit: &Commit) -> Work {
    let moved = HashSet::from_iter(commit.changes.iter().flat_map(Change::removed).map(letters));
    let mut sessions = BTreeSet::new();
    for change in &commit.changes {
        let new = Vec::from_iter(new_lines(change, &moved));
        if !new.is_empty() {
            let authors = attribution.authors(change);
            sessions.extend(
                new.iter().filter_map(|line| authors.get(line)).map(|author| step(&author.place)),
            );
        } else if change.added().next().is_none() {
            let remover = attribution
                .authorship
                .remover(&attribution.range.absolute(change), change.removed());
            sessions.extend(remover.map(|author| step(&author.place)));
        }
    }
    sessions
}

/// Whether this command made the commit: it ran git in its session's project just then, with the commit's
/// message or one from elsewhere.
fn made(scope: &Scope, row: &CommandRow, commit: &Commit) -> bool {
    let lead = commit.at.millis().saturating_sub(row.place.at.millis());
    if !(-LAG_MILLIS..=LEAD_MILLIS).contains(&lead)
        || row.status == ItemStatus::Declined
        || !row.command.contains("git")
    {
        return false;
    }
    let is_during = row.duration_ms.is_some_and(|millis| lead <= millis as i64);
    let home =
        scope.get(&row.place.session).and_then(|session| session.cwd.as_deref()).unwrap_or("");
    let commands = Script::parse(&row.command, row.cwd.as_deref().unwrap_or(home)).commands;
    let is_here = |git: &Command| {
        git.folder().is_none_or(|folder| {
            scope.projects.holds(home, &folder)
                || scope.projects.name_at(&folder) == scope.projects.name_at(home)
        })
    };
    // If the line failed, only its last command is sure to have failed.
    let ran =
        &commands[..commands.len().saturating_sub(usize::from(row.status == ItemStatus::Failed))];
    let mut commits = ran.iter().filter(|command| command.commits() && is_here(command));
    commits.any(|git| {
        let is_option = |arg: &String| {
            arg.starts_with("--message")
                || arg.starts_with('-') && !arg.starts_with("--") && arg.contains('m')
        };
        let has_message = git.args.iter().any(is_option) || git.input.is_some();
        // The message can come from a here-document elsewhere on the line.
        let has_subject = || {
            let words = git.args.iter().map(|arg| {
                arg.strip_prefix("--message=").or(arg.strip_prefix("-m")).unwrap_or(arg)
            });
            words
                .chain([&*row.command])
                .flat_map(str::lines)
                .any(|line| line.trim() == commit.subject)
        };
        if has_message { has_subject() } else { is_during }
    })
}
