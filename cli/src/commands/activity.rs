//! `turnseal commands` and `turnseal files`

use anyhow::Result;
use serde::Serialize;
use turnseal::{CommandRow, FileRow, Filter, ItemStatus, Place, Recorder, Rows};

use super::{Context, Status, report_damage};
use crate::filter::{FilterArgs, note_nothing};
use crate::output::warn;
use crate::render::table::table;
use crate::render::words;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either [default: every session]
    session: Option<String>,
    /// Add what the session's subagents did
    #[arg(long, requires = "session")]
    subagents: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Args {
    fn open(&self, context: &Context) -> Result<(Recorder, Filter)> {
        let mut filter = self.filter.of(self.session.as_deref())?;
        filter.subagents = self.subagents;
        Ok((context.store.open_for(&filter)?, filter))
    }
}

pub(super) async fn commands(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = args.open(context)?;
    let found = recorder.commands(filter).await?;
    print(
        &found,
        "commands",
        ["TIME", "SESSION", "BY", "EXIT", ">TOOK", "PERMISSION", "COMMAND"],
        context,
        |row: &CommandRow| {
            let exit = match (row.exit_code, row.status) {
                (Some(code), _) => code.to_string(),
                (None, ItemStatus::Completed | ItemStatus::Unknown) => "-".to_owned(),
                (None, status) => words::name(&status),
            };
            let [time, session, command] = cells(&row.place, &row.command);
            let took = row
                .duration_ms
                .map_or_else(|| "-".to_owned(), |millis| words::duration(millis as i64));
            let permission = row.permission.as_ref().map_or_else(
                || "-".to_owned(),
                |permission| match &permission.by {
                    Some(by) => format!("{} by {by}", words::name(&permission.decision)),
                    None => words::name(&permission.decision),
                },
            );
            [time, session, words::name(&row.by), exit, took, permission, command]
        },
    )
}

pub(super) async fn files(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = args.open(context)?;
    let found = recorder.files(filter).await?;
    print(
        &found,
        "changed files",
        ["TIME", "SESSION", "CHANGE", "PATH"],
        context,
        |row: &FileRow| {
            let [time, session, path] = cells(&row.place, &row.abs_path);
            [time, session, words::name(&row.change), path]
        },
    )
}

fn cells(place: &Place, subject: &str) -> [String; 3] {
    let flag = if place.erased { "[erased from its file] " } else { "" };
    [words::second(place.at), place.session.short().to_owned(), format!("{flag}{subject}")]
}

fn print<T: Serialize, const N: usize>(
    found: &Rows<T>,
    what: &str,
    headings: [&str; N],
    context: &mut Context,
    row: impl Fn(&T) -> [String; N],
) -> Result<Status> {
    if !found.subagents.is_empty() {
        let sessions = words::count(found.subagents.len() as u64, "subagent session");
        warn("note", format_args!("this leaves out {sessions}; --subagents adds what they did"));
    }
    if context.json {
        context.out.json_lines(&found.rows)?;
    } else if found.rows.is_empty() {
        note_nothing(&format!("{what} are recorded"), found.hidden);
    } else {
        // What ran is the answer, so the terminal may wrap it but nothing is cut.
        context.out.width = None;
        table(&mut context.out, headings, found.rows.iter().map(row))?;
    }
    Ok(report_damage(&[], found.damaged))
}
