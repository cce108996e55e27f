//! Listing the commands that ran and the files that changed, in one session or in all.

use std::collections::HashSet;

use serde::Serialize;
use turnseal_core::{Actor, ItemStatus};
use turnseal_projections::{Action, CommandRun, Edit, FileTouch, Permission, Touch};
use turnseal_shell::{Effect, Script};

use crate::read::{Filter, Place, Reader, Rows, Scope, merge_by_time, scope};
use crate::{Result, boxed};

/// A shell command, whether or not it was allowed to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommandRow {
    /// The session, turn and record.
    #[serde(flatten)]
    pub place: Place,
    /// Who asked for it.
    pub by: Actor,
    /// The command line.
    pub command: String,
    /// Its exit status, where recorded.
    pub exit_code: Option<i32>,
    /// How it ended.
    pub status: ItemStatus,
    /// The folder that it ran in.
    pub cwd: Option<String>,
    /// The milliseconds to its result from its call, or from the decision to allow it.
    pub duration_ms: Option<u64>,
    /// Whether it was allowed and by whom, where the agent records that.
    pub permission: Option<Permission>,
}

/// A change to one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileRow {
    /// The session, turn and record.
    #[serde(flatten)]
    pub place: Place,
    /// The path, as the agent names it.
    pub path: String,
    /// The path made absolute.
    pub abs_path: String,
    /// What happened at the path.
    pub change: Touch,
    /// Whether the change is inferred from a command line, and not reported by an editing tool.
    pub inferred: bool,
    /// For an inferred change, how its command line ended. Unless it completed, the change may not
    /// have happened.
    pub status: ItemStatus,
}

/// A command or a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ActivityRow {
    /// A command.
    Command(CommandRow),
    /// A change to a path.
    File(FileRow),
}

impl ActivityRow {
    /// The row's session, turn and record.
    pub fn place(&self) -> &Place {
        match self {
            Self::Command(row) => &row.place,
            Self::File(row) => &row.place,
        }
    }
}

#[boxed]
pub(crate) async fn files(reader: &Reader, filter: Filter) -> Result<Rows<FileRow>> {
    Ok(scope(reader, &filter).await?.actions(&filter).await?.map(|edits| edited(edits, &filter)))
}

#[boxed]
pub(crate) async fn activity(reader: &Reader, filter: Filter) -> Result<Rows<ActivityRow>> {
    let scope = scope(reader, &filter).await?;
    let files = files_with_inferred(&scope, &filter).await?.rows;
    let files = files.into_iter().map(ActivityRow::File).collect();
    Ok(commands(&scope, &filter).await?.map(|commands| {
        let commands = commands.into_iter().map(ActivityRow::Command).collect();
        merge_by_time(commands, files, |row| (row.place().at, row.place().seq))
    }))
}

#[boxed]
pub(crate) async fn commands(scope: &Scope, filter: &Filter) -> Result<Rows<CommandRow>> {
    let row = |(place, run): (Place, CommandRun)| {
        let CommandRun { by, command, cwd, exit_code, action, .. } = run;
        let Action { at, status, ended_at, permission, .. } = action;
        let began = permission
            .as_ref()
            .and_then(|permission| permission.at)
            .filter(|decided| Some(*decided) <= ended_at)
            .unwrap_or(at);
        // In a file without timestamps all lines have the same time, which gives no duration.
        let duration_ms = ended_at
            .filter(|end| *end > began && status != ItemStatus::Declined)
            .map(|end| end.millis().abs_diff(began.millis()));
        CommandRow { place, by, command, exit_code, status, cwd, duration_ms, permission }
    };
    Ok(scope.actions(filter).await?.map(|rows| rows.into_iter().map(row).collect()))
}

#[boxed]
pub(crate) async fn files_with_inferred(scope: &Scope, filter: &Filter) -> Result<Rows<FileRow>> {
    let (guesses, found) = (inferred_files(scope, filter).await?, scope.actions(filter).await?);
    Ok(found.map(|edits| merge_by_time(guesses, edited(edits, filter), |row| row.place.at)))
}

/// The file changes that can be inferred from command lines.
pub(crate) async fn inferred_files(scope: &Scope, filter: &Filter) -> Result<Vec<FileRow>> {
    let mut guesses = Vec::new();
    for (place, run) in scope.actions::<CommandRun>(filter).await?.rows {
        let script = Script::parse(&run.command, scope.cwd_of(&place, &run));
        guesses.extend(inferred(script, place, run.action.status));
    }
    guesses.retain(|row| filter.admits_path(&row.abs_path));
    Ok(guesses)
}

fn edited(edits: Vec<(Place, Edit)>, filter: &Filter) -> Vec<FileRow> {
    let each = edits.into_iter().flat_map(|(place, edit)| {
        edit.files.into_iter().map(move |FileTouch { path, abs_path, change, .. }| {
            let (place, status) = (place.clone(), ItemStatus::Completed);
            FileRow { place, path, abs_path, change, inferred: false, status }
        })
    });
    each.filter(|row| filter.admits_path(&row.abs_path)).collect()
}

fn inferred(script: Script, place: Place, status: ItemStatus) -> Vec<FileRow> {
    // A line of several commands can fail after some have done their work.
    let has_failed_whole = status == ItemStatus::Failed && script.commands.len() == 1;
    if has_failed_whole || matches!(status, ItemStatus::Declined | ItemStatus::Pending) {
        return Vec::new();
    }
    let on_files =
        script.commands.into_iter().filter(|c| !matches!(&*c.program, "mkdir" | "rmdir"));
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    for file in on_files.flat_map(|command| command.files) {
        let change = match file.effect {
            Effect::Read => continue,
            Effect::Create => Touch::Add,
            Effect::Write => Touch::Update,
            Effect::Delete => Touch::Delete,
            Effect::MoveFrom => Touch::MoveFrom,
            Effect::MoveTo => Touch::MoveTo,
        };
        if seen.insert((file.abs_path.clone(), change)) {
            let (place, path, abs_path) = (place.clone(), file.path, file.abs_path);
            rows.push(FileRow { place, path, abs_path, change, inferred: true, status });
        }
    }
    rows
}
