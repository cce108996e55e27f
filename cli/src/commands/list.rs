//! `turnseal list`

use std::collections::HashMap;

use anyhow::Result;
use turnseal::SessionSummary;
use turnseal::read::path;

use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::output::{note, safe};
use crate::render::table::table;
use crate::render::words;
use crate::report::coverage::report_damage;

/// A narrower terminal gets titles instead of figures.
const WIDE_COLUMNS: usize = 105;

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal list --project . --since 7d")]
pub(crate) struct Args {
    /// Add subagents' sessions
    #[arg(long)]
    all: bool,
    /// At most N sessions
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, filter) = (context.store.open_or_empty()?, args.filter.of(None)?);
    let listing = match args.limit {
        Some(count) => recorder.list_latest(&filter, count.max(1)).await?,
        None => recorder.list_where(&filter).await?,
    };
    let projects = if context.json { Vec::new() } else { listing.projects() };
    let projects: HashMap<_, _> =
        listing.sessions.iter().map(|session| session.id.clone()).zip(projects).collect();
    let mut sessions = listing.sessions;
    let (stored, is_damaged) =
        (sessions.len() + listing.hidden as usize, sessions.iter().any(|s| s.damaged));
    let matching = sessions.len();
    sessions.retain(|session| args.all || session.parent.is_none());
    let subagents =
        matching - sessions.len() + if args.all { 0 } else { listing.older.subagents as usize };
    sessions.truncate(args.limit.unwrap_or(usize::MAX));
    if !context.json {
        sessions.sort_by_key(|session| session.turns == 0);
    }

    if context.json {
        context.out.json_lines(&sessions)?;
    } else {
        if !sessions.is_empty() {
            let headings =
                ["ID", "UPDATED", "AGENT", "PROJECT", ">PROMPTS", ">TOOLS", ">TOKENS", "TITLE"];
            let rows = sessions
                .iter()
                .map(|one| row(one, projects.get(&one.id).and_then(Option::as_deref)));
            if context.out.width.is_some_and(|width| width < WIDE_COLUMNS) {
                table(&mut context.out, without_figures(headings), rows.map(without_figures))?;
            } else {
                table(&mut context.out, headings, rows)?;
            }
            context.out.flush()?;
        }
    }
    if !context.json || context.out.rows.is_some() {
        if stored == 0 {
            note!("no sessions yet; `turnseal import` takes in your agents' history");
        } else if matching == 0 {
            note!("the filters hid all of {}", words::count(stored as u64, "session"));
        } else if subagents > 0 {
            note!("--all adds {}", words::count(subagents as u64, "subagent session"));
        }
    }
    Ok(report_damage(&listing.damage, is_damaged))
}

fn without_figures<T>([id, updated, agent, project, _, _, _, title]: [T; 8]) -> [T; 5] {
    [id, updated, agent, project, title]
}

fn row(session: &SessionSummary, project: Option<&str>) -> [String; 8] {
    let from = format!("[from {:.8}] ", session.origin.as_deref().unwrap_or_default());
    let flags = [
        (session.damaged, "[damaged] "),
        (
            session
                .amendments
                .iter()
                .any(|amended| amended.fate == turnseal::integrity::Fate::Lost),
            "[repaired] ",
        ),
        (session.masked_records > 0, "[redacted] "),
        (session.origin.is_some(), &from),
        (session.rewritten, "[rewritten] "),
        (session.parent.is_some(), "↳ "),
    ];
    let flags: String =
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    let untitled = if session.turns == 0 { "(no conversation)" } else { "(untitled)" };
    let tokens = Some(session.usage.total()).filter(|total| *total > 0);
    [
        session.id.short().to_owned(),
        words::minute(session.updated_at),
        session.agent.clone(),
        safe::fit(safe::line(project.map_or("-", path::file_name)), Some(18)),
        session.prompts.to_string(),
        session.tool_calls.to_string(),
        tokens.map_or_else(|| "-".to_owned(), words::compact),
        flags + session.title.as_deref().unwrap_or(untitled),
    ]
}
