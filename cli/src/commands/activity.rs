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
    /// Add what the session's subagents did
    #[arg(long, requires = "session")]
    subagents: bool,
}

impl Args {
    async fn query<T>(
        &self,
        context: &Context,
        ask: impl AsyncFn(&Recorder, Option<&str>) -> turnseal::Result<Rows<T>>,
    ) -> Result<Rows<T>> {
        let recorder = match self.session {
            Some(_) => context.store.open(IfAbsent::Fail)?,
            None => context.store.open_or_empty()?,
        };
        let mut found = ask(&recorder, self.session.as_deref()).await?;
        let mut asked = 0;
        while let Some(id) = found.subagents.get(asked).filter(|_| self.subagents) {
            let mut more = ask(&recorder, Some(id.as_str())).await?;
            more.subagents.retain(|id| !found.subagents.contains(id));
            found.rows.extend(more.rows);
            found.subagents.extend(more.subagents);
            found.damaged |= more.damaged;
            asked += 1;
        }
        if asked < found.subagents.len() {
            let sessions = words::count(found.subagents.len() as u64, "subagent session");
            warn(
                "note",
                format_args!("this leaves out {sessions}; --subagents adds what they did"),
            );
        }
        Ok(found)
    }
}

pub(super) async fn commands(args: Args, context: &mut Context) -> Result<Status> {
    let found =
        args.query(context, async |recorder, session| recorder.commands(session).await).await?;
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
    let found =
        args.query(context, async |recorder, session| recorder.files(session).await).await?;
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
