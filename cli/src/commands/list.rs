//! `turnseal list`

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use turnseal::{SessionSummary, Timestamp, path};

use super::{Context, Status, report_damage};
use crate::output::warn;
use crate::render::table::table;
use crate::render::{safe, words};

/// A narrower terminal gets titles instead of figures.
const WIDE_COLUMNS: usize = 105;

#[derive(clap::Args)]
#[command(
    after_help = "A DATE is 2026-12-01, 2026-12-01T09:30, today, yesterday, or an age such as 7d, in local time.\n\
    Example: turnseal list --project . --since 7d"
)]
pub(crate) struct Args {
    /// Add subagents' sessions
    #[arg(long)]
    all: bool,
    /// Only sessions started in or below this folder, given as a path or a name
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// Only this agent's sessions, such as claude-code or codex
    #[arg(long)]
    agent: Option<String>,
    /// Only sessions that were active on or after DATE
    #[arg(long, value_name = "DATE", value_parser = crate::dates::parse)]
    since: Option<Range<Timestamp>>,
    /// Only sessions that started on or before DATE
    #[arg(long, value_name = "DATE", value_parser = crate::dates::parse)]
    until: Option<Range<Timestamp>>,
    /// At most N sessions
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let listing = context.store.open_or_empty()?.list().await?;
    let (stored, is_damaged) = (listing.sessions.len(), listing.sessions.iter().any(|s| s.damaged));
    let in_project = project_filter(args.project.as_deref());
    let mut sessions = listing.sessions;
    sessions.retain(|session| {
        in_project(session.cwd.as_deref())
            && args.agent.as_ref().is_none_or(|agent| is_agent(&session.agent, agent))
            && args.since.as_ref().is_none_or(|since| session.updated_at >= since.start)
            && args.until.as_ref().is_none_or(|until| {
                session.started_at < until.end || session.started_at == until.start
            })
    });
    let matching = sessions.len();
    sessions.retain(|session| args.all || session.parent.is_none());
    let subagents = matching - sessions.len();
    sessions.truncate(args.limit.unwrap_or(usize::MAX));

    if context.json {
        context.out.json_lines(&sessions)?;
    } else {
        if !sessions.is_empty() {
            let headings =
                ["ID", "UPDATED", "AGENT", "PROJECT", ">PROMPTS", ">TOOLS", ">TOKENS", "TITLE"];
            let rows = sessions.iter().map(row);
            if context.out.width.is_some_and(|width| width < WIDE_COLUMNS) {
                table(&mut context.out, without_figures(headings), rows.map(without_figures))?;
            } else {
                table(&mut context.out, headings, rows)?;
            }
            context.out.flush()?;
        }
        if stored == 0 {
            warn("note", "no sessions yet; `turnseal import` takes in your agents' history");
        } else if matching == 0 {
            warn(
                "note",
                format_args!("the filters hid all of {}", words::count(stored as u64, "session")),
            );
        } else if subagents > 0 {
            warn(
                "note",
                format_args!("--all adds {}", words::count(subagents as u64, "subagent session")),
            );
        }
    }
    Ok(report_damage(&listing.damage, is_damaged))
}

/// `claude` stands for `claude-code`.
fn is_agent(agent: &str, wanted: &str) -> bool {
    [Some(agent), agent.split('-').next()]
        .iter()
        .flatten()
        .any(|name| name.eq_ignore_ascii_case(wanted))
}

/// A bare name matches any folder of that name. A path matches as typed or with its links resolved.
fn project_filter(project: Option<&str>) -> impl Fn(Option<&str>) -> bool {
    let here = std::env::current_dir().unwrap_or_default();
    let typed = project.map(|project| path::resolve(&here.to_string_lossy(), project));
    let real = project
        .and_then(|project| Some(Path::new(project).canonicalize().ok()?.to_str()?.to_owned()));
    move |cwd| match (project, cwd) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(name), Some(cwd)) => {
            path::parts(cwd).any(|part| part == name.trim_end_matches('/'))
                || typed.iter().chain(&real).any(|folder| path::below(folder, cwd).is_some())
        }
    }
}

fn without_figures<T>([id, updated, agent, project, _, _, _, title]: [T; 8]) -> [T; 5] {
    [id, updated, agent, project, title]
}

fn row(session: &SessionSummary) -> [String; 8] {
    let flags = [
        (session.damaged, "[damaged] "),
        (
            session.amendments.iter().any(|amended| amended.fate == turnseal::Fate::Lost),
            "[repaired] ",
        ),
        (session.masked_records > 0, "[redacted] "),
        (session.origin.is_some(), "[bundled] "),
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
        safe::fit(safe::line(session.cwd.as_deref().map_or("-", path::file_name)), Some(18)),
        session.prompts.to_string(),
        session.tool_calls.to_string(),
        tokens.map_or_else(|| "-".to_owned(), words::compact),
        flags + session.title.as_deref().unwrap_or(untitled),
    ]
}
