//! `turnseal usage`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::HumanCount;
use turnseal::{Filter, GroupBy, Prices, RecordedTokens, Recorder, ResponseRow, Rows, UsageRow};

use crate::context::{Context, Status, verdict};
use crate::flags::filter::FilterArgs;
use crate::output::{Output, note, warn};
use crate::render::table::table;
use crate::render::words;
use crate::report::coverage::{self, note_nothing};
use crate::{config, dates};

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal usage --by project --since 7d")]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either [default: every session]
    session: Option<String>,
    /// What each row stands for; several with commas. Commits are those of the repository here
    #[arg(long, value_enum, value_name = "KEY", value_delimiter = ',', default_value = "day")]
    by: Vec<By>,
    /// Exit with 1 if the total is over so many US dollars, and with 2 if some of it has no price
    #[arg(long, value_name = "DOLLARS", value_parser = budget, conflicts_with = "explain")]
    budget: Option<f64>,
    /// List each response that is counted, and each copy that is dropped
    #[arg(long, conflicts_with = "by")]
    explain: bool,
    /// Add what the session's subagents spent
    #[arg(long, requires = "session")]
    subagents: bool,
    /// Prices that override or extend the built-in ones [default: ~/.config/turnseal/prices.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_PRICES", hide_env_values = true)]
    prices: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Day,
    Week,
    Month,
    Project,
    Model,
    Agent,
    Session,
    Turn,
    Branch,
    Window,
    #[value(alias = "user")]
    Person,
    Commit,
}

fn budget(given: &str) -> Result<f64, &'static str> {
    let dollars = given.trim_start_matches('$').parse::<f64>().ok();
    dollars
        .filter(|dollars| dollars.is_finite() && *dollars >= 0.0)
        .ok_or("use a number such as 25 or 0.50")
}

impl By {
    async fn heading_and_group(
        self,
        recorder: &Recorder,
        filter: &mut Filter,
    ) -> Result<(&'static str, GroupBy)> {
        let zone = || dates::zone().clone();
        Ok(match self {
            Self::Person => ("PERSON", GroupBy::Person),
            Self::Commit => ("COMMIT", by_commit(recorder, filter).await?),
            Self::Day => ("DAY", GroupBy::Day(zone())),
            Self::Week => ("WEEK OF", GroupBy::Week(zone())),
            Self::Month => ("MONTH", GroupBy::Month(zone())),
            Self::Project => ("PROJECT", GroupBy::Project),
            Self::Model => ("MODEL", GroupBy::Model),
            Self::Agent => ("AGENT", GroupBy::Agent),
            Self::Session => ("SESSION", GroupBy::Session),
            Self::Turn => ("TURN", GroupBy::Turn),
            Self::Branch => ("BRANCH", GroupBy::Branch),
            Self::Window => ("5 HOURS FROM", GroupBy::Window(zone())),
        })
    }
}

/// The commits are those of the project or session that is named, or else of the repository here.
async fn by_commit(recorder: &Recorder, filter: &mut Filter) -> Result<GroupBy> {
    let named = match &filter.session {
        Some(session) => recorder.session(session).await?.summary().cwd.clone(),
        None => None,
    };
    let is_checkout = |folder: &&Path| {
        folder.is_dir() && folder.ancestors().any(|above| above.join(".git").exists())
    };
    let folder = filter.project.iter().chain(&named).map(Path::new).find(is_checkout);
    let work = recorder.commit_work(folder.unwrap_or(Path::new(".")), filter).await?;
    if filter.session.is_none() {
        work.narrow(filter);
    }
    Ok(GroupBy::Commit(work))
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let (prices, mut filter) =
        (config::prices(args.prices)?, args.filter.of(args.session.as_deref())?);
    filter.subagents = args.subagents;
    let recorder = context.store.open_for(&filter)?;
    if args.explain {
        let found = recorder.responses(&filter, &prices).await?;
        return print(found, Gaps::default(), &prices, context, responses);
    }
    let (mut headings, mut groups) = (Vec::new(), Vec::new());
    for by in &args.by {
        let (heading, group) = by.heading_and_group(&recorder, &mut filter).await?;
        headings.push(heading);
        groups.push(group);
    }
    let group = GroupBy::Each(groups);
    let found = recorder.usage(&filter, &group, &prices).await?;
    let (gaps, cost) =
        (Gaps::of_totals(&found.rows), found.rows.iter().filter_map(|row| row.cost).sum::<f64>());
    let is_known = gaps.unpriced.is_empty() && found.coverage.is_sound();
    let printed = print(found, gaps, &prices, context, |mut rows, out| {
        group.rank(&mut rows);
        totals(&headings.join(" / "), args.by.iter().position(|by| *by == By::Commit), &rows, out)
    });
    match args.budget {
        Some(budget) if cost > budget => {
            warn(
                "budget",
                format_args!("{} is over the budget of ${budget:.2}", dollars(Some(cost), 2)),
            );
            verdict(printed.map(drop), false)
        }
        Some(_) if !is_known => {
            warn("budget", "the known cost is within the budget, but not all of the cost is known");
            Ok(Status::Failure)
        }
        _ => printed,
    }
}

fn print<T: serde::Serialize>(
    found: Rows<T>,
    gaps: Gaps,
    prices: &Prices,
    context: &mut Context,
    as_table: impl FnOnce(Vec<T>, &mut Output) -> Result<()>,
) -> Result<Status> {
    let is_empty = found.rows.is_empty();
    match (context.json, is_empty) {
        (true, _) => context.out.json_lines(&found.rows)?,
        (false, true) => note_nothing("tokens are recorded", found.hidden),
        (false, false) => as_table(found.rows, &mut context.out)?,
    }
    context.out.flush()?;
    gaps.tell();
    if let sessions @ 1.. = found.coverage.unmetered_sessions {
        note!(
            "tokens are unknown for {}, whose agents record only the output or nothing",
            words::count(sessions, "session")
        );
    }
    if !is_empty {
        warn("prices", prices.sources().join("; then "));
    }
    coverage::note_subagents(found.subagents.len(), "spent");
    coverage::report(found.coverage, false, context)
}

/// A row's key, with the commit's id at `commit_at` cut short.
fn shown_key(row: &UsageRow, commit_at: Option<usize>) -> String {
    let keys = if row.keys.is_empty() { std::slice::from_ref(&row.key) } else { &row.keys };
    let shown = |(at, key): (usize, &String)| {
        if Some(at) == commit_at { format!("{key:.8}") } else { key.clone() }
    };
    Vec::from_iter(keys.iter().enumerate().map(shown)).join(" / ")
}

fn totals(
    heading: &str,
    commit_at: Option<usize>,
    rows: &[UsageRow],
    out: &mut Output,
) -> Result<()> {
    let line = |key: &str, tokens, cost, unpriced: u64| {
        let [input, output, read, written] = counts(tokens);
        let rest = match cost {
            Some(_) if unpriced > 0 => format!("+ {} unpriced", words::count(unpriced, "token")),
            _ => String::new(),
        };
        [key.to_owned(), input, output, read, written, dollars(cost, 2), rest]
    };
    let mut lines: Vec<_> = rows
        .iter()
        .map(|row| {
            line(&shown_key(row, commit_at), row.recorded_tokens, row.cost, row.unpriced.tokens)
        })
        .collect();
    if rows.len() > 1 {
        let total = UsageRow::total(rows);
        lines.push(line(&total.key, total.recorded_tokens, total.cost, total.unpriced.tokens));
    }
    table(out, [heading, ">INPUT", ">OUTPUT", ">CACHE READ", ">CACHE WRITE", ">COST", ""], lines)?;
    Ok(())
}

/// What the tables had no price for.
#[derive(Default)]
struct Gaps {
    unpriced: BTreeSet<String>,
    recorded_cost: f64,
}

impl Gaps {
    fn of_totals(rows: &[UsageRow]) -> Self {
        let unpriced = rows.iter().flat_map(|row| row.unpriced.models.iter().cloned()).collect();
        Self { unpriced, recorded_cost: rows.iter().map(|row| row.recorded_cost).sum() }
    }

    fn tell(self) {
        if self.recorded_cost > 0.0 {
            let cost = dollars(Some(self.recorded_cost), 2);
            note!("{cost} of this is what the agents recorded themselves");
        }
        if !self.unpriced.is_empty() {
            let models = Vec::from_iter(self.unpriced).join(", ");
            note!("no price for {models}; --prices FILE adds your own");
        }
    }
}

fn responses(rows: Vec<ResponseRow>, out: &mut Output) -> Result<()> {
    let line = |row: &ResponseRow| {
        let [input, output, read, written] = counts(row.recorded_tokens);
        let model = row.model.as_deref().unwrap_or("-");
        let counted = match row.counted {
            true => "here".to_owned(),
            false => format!("in {}", row.counted_in.short()),
        };
        [
            words::second(row.at),
            row.session.short().to_owned(),
            row.turn.as_deref().unwrap_or("-").to_owned(),
            row.seq.to_string(),
            row.tier.as_ref().map_or_else(|| model.to_owned(), |tier| format!("{model} ({tier})")),
            input,
            output,
            read,
            written,
            dollars(row.cost, 4),
            counted,
        ]
    };
    let headings = [
        "TIME",
        "SESSION",
        "TURN",
        ">SEQ",
        "MODEL",
        ">INPUT",
        ">OUTPUT",
        ">CACHE READ",
        ">CACHE WRITE",
        ">COST",
        "COUNTED",
    ];
    table(out, headings, rows.iter().map(line))?;
    out.flush()?;
    let counted = rows.iter().filter(|row| row.counted).count() as u64;
    let own = words::count(counted, "response");
    let copies = words::count(rows.len() as u64 - counted, "copied response");
    note!("counted {own}, and dropped {copies}");
    Ok(())
}

fn counts(tokens: RecordedTokens) -> [String; 4] {
    tokens
        .counts()
        .map(|count| count.map_or("unknown".to_owned(), |count| HumanCount(count).to_string()))
}

/// A cost too small for its digits must not read as free.
pub(super) fn dollars(cost: Option<f64>, digits: usize) -> String {
    let least = 0.1_f64.powi(digits as i32);
    match cost {
        None => "unpriced".to_owned(),
        Some(cost) if cost > 0.0 && cost < least / 2.0 => format!("<${least:.digits$}"),
        Some(cost) => format!("${cost:.digits$}"),
    }
}
