//! `turnseal search`

use anyhow::Result;
use turnseal::Pattern;
use turnseal::reports::{Field, Hit};

use crate::context::{Context, Status, verdict};
use crate::flags::filter::FilterArgs;
use crate::output::{Output, note, safe};
use crate::render::{DIM, PLAIN, YELLOW, words};
use crate::report::coverage::{self, note_nothing};

#[derive(clap::Args)]
#[command(
    after_help = "It searches prompts, replies, reasoning, and tools' input and output, in every session.\n\
    The exit status is 1 if nothing matches.\n\
    Example: turnseal search 'DROP TABLE' -i --project . --since 7d"
)]
pub(crate) struct Args {
    /// A plain substring; put -- before one that starts with a dash
    text: String,
    /// Only this session and its subagents
    session: Option<String>,
    /// Take TEXT as a regular expression
    #[arg(long, short = 'e', short_alias = 'E')]
    regex: bool,
    /// Match in any letter case
    #[arg(long, short)]
    ignore_case: bool,
    /// Only the last N hits
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let pattern =
        if args.regex { Pattern::regex } else { Pattern::text }(&args.text, args.ignore_case)?;
    let filter = args.filter.of(args.session.as_deref())?;
    let found = context.store.open_for(&filter)?.search(&pattern, &filter, None).await?;
    let (earlier, hits) =
        found.rows.split_at(found.rows.len().saturating_sub(args.limit.unwrap_or(usize::MAX)));
    let printed = match context.json {
        true => context.out.json_lines(hits),
        false => hits.iter().try_for_each(|hit| print(hit, &mut context.out)),
    };
    let printed = printed.and_then(|()| context.out.flush());
    if found.rows.is_empty() {
        note_nothing("match", found.hidden);
    } else if !earlier.is_empty() {
        note!("--limit left out {}", words::count(earlier.len() as u64, "earlier hit"));
    }
    let is_sound = coverage::report(found.coverage, false, context)? == Status::Success;
    verdict(printed, is_sound && !found.rows.is_empty())
}

fn print(hit: &Hit, out: &mut Output) -> Result<()> {
    let what = match (hit.kind, hit.field) {
        ("user_message", _) => "prompt".to_owned(),
        ("assistant_message", _) => "reply".to_owned(),
        (kind, Field::Text) => kind.replace('_', " "),
        (_, field) => words::name(&field),
    };
    let (place, erased) =
        (&hit.place, if hit.place.erased { "[erased from its file] " } else { "" });
    let start = format!(
        "{}  {}  {:>5}  {what:<9}  {erased}",
        words::minute(place.at),
        place.session.short(),
        place.seq
    );
    out.text(DIM, safe::line(&start))?;
    let mut end = 0;
    for found in &hit.highlights {
        out.text(PLAIN, safe::line(&hit.excerpt[end..found.start]))?;
        out.text(YELLOW.bold(), safe::line(&hit.excerpt[found.clone()]))?;
        end = found.end;
    }
    out.line(PLAIN, safe::line(&hit.excerpt[end..]))
}
