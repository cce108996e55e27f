//! `turnseal activity`, `turnseal commands` and `turnseal files`

use anyhow::Result;
use serde::Serialize;
use turnseal::read::Place;
use turnseal::reports::{ActivityRow, CommandRow, FileRow};
use turnseal::{Filter, Recorder, Rows};

use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::render::table::table;
use crate::render::words::{self, ending};
use crate::report::coverage::{self, note_nothing};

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

#[derive(clap::Args)]
pub(crate) struct FilesArgs {
    /// Add what command lines change: redirections, sed -i, mv, rm and the like
    #[arg(long)]
    inferred: bool,
    #[command(flatten)]
    common: Args,
}

impl Args {
    fn open(&self, context: &Context) -> Result<(Recorder, Filter)> {
        let mut filter = self.filter.of(self.session.as_deref())?;
        filter.subagents = self.subagents;
        Ok((context.store.open_for(&filter)?, filter))
    }
}

pub(crate) async fn commands(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = args.open(context)?;
    let found = recorder.commands(filter).await?;
    print(
        &found,
        "commands",
        ["TIME", "SESSION", "BY", "EXIT", ">TOOK", "PERMISSION", "COMMAND"],
        context,
        |row: &CommandRow| {
            let exit = row.exit_code.map(|code| code.to_string()).or(ending(row.status));
            let exit = exit.unwrap_or_else(|| "-".to_owned());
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

pub(crate) async fn files(args: FilesArgs, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = args.common.open(context)?;
    let found = match args.inferred {
        true => recorder.files_with_inferred(filter).await?,
        false => recorder.files(filter).await?,
    };
    print(
        &found,
        "changed files",
        ["TIME", "SESSION", "CHANGE", "PATH"],
        context,
        |row: &FileRow| {
            let [time, session, path] = cells(&row.place, &row.abs_path);
            [time, session, change(row), path]
        },
    )
}

pub(crate) async fn both(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = args.open(context)?;
    let headings = ["TIME", "SESSION", "TURN", "WHAT", "COMMAND OR PATH"];
    print(
        &recorder.activity(filter).await?,
        "commands or changed files",
        headings,
        context,
        |row| {
            let (what, subject) = match row {
                ActivityRow::Command(row) => {
                    let exit =
                        row.exit_code.filter(|code| *code != 0).map(|code| format!("exit {code}"));
                    let end = exit.or(ending(row.status)).map(|end| format!(" ({end})"));
                    (format!("run{}", end.unwrap_or_default()), &row.command)
                }
                ActivityRow::File(row) => (change(row), &row.abs_path),
            };
            let [time, session, subject] = cells(row.place(), subject);
            [time, session, row.place().turn.clone(), what, subject]
        },
    )
}

fn change(row: &FileRow) -> String {
    let source = match (row.inferred, ending(row.status)) {
        (false, _) => "",
        (true, None) => " (inferred)",
        (true, Some(_)) => " (inferred, perhaps)",
    };
    words::name(&row.change) + source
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
    coverage::note_subagents(found.subagents.len(), "did");
    if context.json {
        context.out.json_lines(&found.rows)?;
    } else if found.rows.is_empty() {
        note_nothing(&format!("{what} are recorded"), found.hidden);
    } else {
        // Commands and paths are printed whole, even if the terminal wraps them.
        context.out.width = None;
        table(&mut context.out, headings, found.rows.iter().map(row))?;
    }
    coverage::report(found.coverage.clone(), true, context)
}
