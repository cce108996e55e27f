//! `turnseal commands` and `turnseal files`

use anyhow::Result;
use serde::Serialize;
use turnseal::store::IfAbsent;
use turnseal::{CommandRow, FileRow, ItemStatus, Place, Recorder, Rows};

use super::{Context, Status, report_damage};
use crate::output::warn;
use crate::render::table::table;
use crate::render::words;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either [default: every session]
    session: Option<String>,
}

impl Args {
    fn recorder(&self, context: &Context) -> Result<Recorder> {
        if self.session.is_some() {
            context.store.open(IfAbsent::Fail)
        } else {
            context.store.open_or_empty()
        }
    }
}

pub(super) async fn commands(args: Args, context: &mut Context) -> Result<Status> {
    let found = args.recorder(context)?.commands(args.session.as_deref()).await?;
    print(
        &found,
        "commands",
        ["TIME", "SESSION", "BY", "EXIT", "COMMAND"],
        context,
        |row: &CommandRow| {
            let exit = match (row.exit_code, row.status) {
                (Some(code), _) => code.to_string(),
                (None, ItemStatus::Completed | ItemStatus::Unknown) => "-".to_owned(),
                (None, status) => words::name(&status),
            };
            let [time, session, command] = cells(&row.place, &row.command);
            [time, session, words::name(&row.by), exit, command]
        },
    )
}

pub(super) async fn files(args: Args, context: &mut Context) -> Result<Status> {
    let found = args.recorder(context)?.files(args.session.as_deref()).await?;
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
    [
        words::second(place.at),
        words::short_id(&place.session).to_owned(),
        format!("{flag}{subject}"),
    ]
}

fn print<T: Serialize, const N: usize>(
    found: &Rows<T>,
    what: &str,
    headings: [&str; N],
    context: &mut Context,
    row: impl Fn(&T) -> [String; N],
) -> Result<Status> {
    if context.json {
        context.out.json_lines(&found.rows)?;
    } else if found.rows.is_empty() {
        warn("note", format_args!("no {what} are recorded"));
    } else {
        // What ran is the answer, so the terminal may wrap it but nothing is cut.
        context.out.width = None;
        table(&mut context.out, headings, found.rows.iter().map(row))?;
    }
    Ok(report_damage(&[], found.damaged))
}
