//! A file's whole text at a point of a session, where the record leaves no doubt about it.

use turnseal_core::{ItemStatus, Seq, path};
use turnseal_formats::edits::{Request, Sign, Step};
use turnseal_projections::CommandRun;
use turnseal_shell::Script;

use super::apply::apply;
use super::steps::{Made, Steps};
use crate::read::{Filter, Place, Reader, View, open, scope};
use crate::{Result, boxed};

/// Why the record cannot give a file's text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnknownText {
    /// No recorded call had changed the file by then.
    #[error("the session had not written it")]
    Unwritten,
    /// The call in this record deleted the file or moved it away.
    #[error("record {0} deleted or moved it")]
    Gone(Seq),
    /// The edit in this record does not give the whole text, or does not fit the text before it.
    #[error("record {0} changed it, and does not show all that it then held")]
    Partial(Seq),
    /// The command in this record may have changed the file.
    #[error("the command in record {0} may have changed it")]
    ByCommand(Seq),
    /// The edit in this record lies in an undone turn, which may or may not have been reverted.
    #[error("record {0} changed it in a turn that was undone")]
    Undone(Seq),
    /// Records are lost or masked.
    #[error("records are lost or masked")]
    Erased,
}

type Text = Result<String, UnknownText>;

struct Ran {
    place: Place,
    cwd: String,
    script: Script,
}

impl Ran {
    /// A write that is itself a step of this call is no further change.
    fn may_change(&self, file: &str, made: &[&Made]) -> bool {
        let steps =
            made.iter().filter(|made| made.place == self.place && made.step.path == file).count();
        self.script.commands.iter().filter(|command| command.may_change(&self.cwd, file)).count()
            > steps
    }
}

enum Change<'a> {
    Step(&'a Made),
    Command(&'a Place),
}

#[boxed]
pub(crate) async fn contents(
    reader: &Reader,
    session: &str,
    file: &str,
    at: Option<Seq>,
) -> Result<Text> {
    let filter = Filter { subagents: true, ..Some(session).into() };
    let summary =
        open::session_in(reader, session, View { at, ..View::default() }).await?.summary().clone();
    let (scope, file) =
        (scope(reader, &filter).await?, path::resolve(summary.cwd.as_deref().unwrap_or(""), file));
    let Steps { made, damaged, .. } = Steps::of(&scope, &filter).await?;
    let is_past = |place: &Place, seq| match at {
        Some(at) if place.session == summary.id => seq <= at,
        Some(_) => place.at <= summary.updated_at,
        None => true,
    };
    let mut commands = scope.actions::<CommandRun>(&filter).await?.rows;
    commands.retain(|(place, run)| {
        is_past(place, place.seq) && run.action.status != ItemStatus::Declined
    });
    let parse = |(place, run): (Place, CommandRun)| {
        let cwd = scope.cwd_of(&place, &run).to_owned();
        Ran { script: Script::parse(&run.command, &cwd), place, cwd }
    };
    let commands = Vec::from_iter(commands.into_iter().map(parse));
    let made = Vec::from_iter(
        made.iter().filter(|made| is_past(&made.place, made.result) && !made.place.erased),
    );
    let text = replay(&made, &commands, &file);
    let is_masked = |text: &String| text.contains("[redacted]") || text.contains("****");
    let has_masks = scope.sessions.iter().any(|one| one.masked_records > 0);
    Ok(if damaged || has_masks && text.as_ref().is_ok_and(is_masked) {
        Err(UnknownText::Erased)
    } else {
        text
    })
}

/// Follows `file` back through its moves, and then applies what happened to it.
fn replay(made: &[&Made], commands: &[Ran], file: &str) -> Text {
    let (mut name, mut changes) = (file, Vec::new());
    let mut commands = Vec::from_iter(commands);
    commands.sort_by_key(|ran| (ran.place.at, ran.place.seq));
    let mut take_commands = |after: Option<&Place>, name: &str, changes: &mut Vec<_>| {
        let is_later = |place: &Place| {
            after.is_none_or(|after| match place.session == after.session {
                true => place.seq >= after.seq,
                false => place.at >= after.at,
            })
        };
        let later = Vec::from_iter(commands.extract_if(.., |ran| is_later(&ran.place)));
        changes.extend(
            later
                .into_iter()
                .rev()
                .filter(|ran| ran.may_change(name, made))
                .map(|ran| Change::Command(&ran.place)),
        );
    };
    for made in made.iter().rev() {
        take_commands(Some(&made.place), name, &mut changes);
        if made.step.moved_to.as_deref().unwrap_or(&made.step.path) == name {
            changes.push(Change::Step(made));
            name = &made.step.path;
        } else if made.step.path == name {
            return changes.into_iter().rev().fold(Err(UnknownText::Gone(made.place.seq)), after);
        }
    }
    take_commands(None, name, &mut changes);
    changes.into_iter().rev().fold(Err(UnknownText::Unwritten), after)
}

fn after(before: Text, change: Change) -> Text {
    let Made { step, place, is_certain, is_undone, is_dedented, .. } = match change {
        Change::Command(place) => return Err(UnknownText::ByCommand(place.seq)),
        Change::Step(made) => made,
    };
    let partial = UnknownText::Partial(place.seq);
    let before = step.before.clone().map_or(before, Ok);
    match (&step.request, before) {
        _ if *is_undone => Err(UnknownText::Undone(place.seq)),
        _ if !is_certain => Err(UnknownText::ByCommand(place.seq)),
        _ if step.is_inexact => Err(partial),
        (Request::Delete, _) => Err(UnknownText::Gone(place.seq)),
        (Request::Write(text), Err(_)) => {
            Some(text.clone()).filter(|text| agrees(step, text)).ok_or(partial)
        }
        (Request::Patch, _) if *is_dedented || step.hunks.is_empty() && step.moved_to.is_none() => {
            Err(partial)
        }
        (_, Ok(text)) => apply(&text, step).ok_or(partial),
        (_, Err(UnknownText::Unwritten)) => Err(partial),
        (_, unknown) => unknown,
    }
}

/// A person can alter a write while allowing it, which shows in its diff.
fn agrees(step: &Step, text: &str) -> bool {
    let lines = std::collections::HashSet::<_>::from_iter(text.lines().map(super::squeezed));
    step.hunks
        .iter()
        .flat_map(|hunk| hunk.side(Sign::Removed))
        .all(|line| lines.contains(&super::squeezed(line)))
}
