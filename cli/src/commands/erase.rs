//! `turnseal redact` and `turnseal forget`

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, bail};
use turnseal::store::IfAbsent;
use turnseal::{Destroyed, Order, Recorder, Redact, Rules, Seq, Timestamp};

use crate::context::{Context, Status};
use crate::flags::rules::RulesArgs;
use crate::flags::sign_off::SignOffArgs;
use crate::input::{agrees, read_text};
use crate::output::{Output, note, safe, say, warn, warning};
use crate::render::PLAIN;
use crate::render::table::table;
use crate::render::words::{count, short_id};
use crate::report::sources;

const SEQS_SHOWN_MAX: usize = 12;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what"),
    group = clap::ArgGroup::new("some").args(["secrets", "pattern", "text", "record", "sources"]).multiple(true).required(true),
    after_help = "The text is destroyed in the store. Sessions still replay, and importing again does not\n\
    bring it back. Earlier checkpoints need `verify --allow-erasures`, and backups keep their copy.\n\
    Example: turnseal redact --secrets --dry-run"
)]
pub(crate) struct RedactArgs {
    /// Only this session and its subagents
    session: Option<String>,
    /// Whatever `turnseal secrets` finds
    #[arg(long, group = "what")]
    secrets: bool,
    /// Matches of a regular expression, or of its group named `secret`
    #[arg(long, group = "what", value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// This text exactly; - reads it from standard input, which keeps it out of your shell's history
    #[arg(long, group = "what", allow_hyphen_values = true)]
    text: Option<String>,
    /// All text in these records, as in 7 or 7,12-15; `turnseal events` gives the numbers
    #[arg(long, visible_alias = "seq", group = "what", value_name = "SEQ", requires = "session", value_delimiter = ',', value_parser = parse_records)]
    record: Vec<RangeInclusive<Seq>>,
    /// Also mask it in the agents' own files; alone, it stands for --secrets --sources
    #[arg(long, conflicts_with = "record")]
    sources: bool,
    #[command(flatten)]
    order: OrderArgs,
    #[command(flatten)]
    rules: RulesArgs,
}

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("which").required(true),
    after_help = "Subagents go too. Its id and its hashes stay, and earlier checkpoints need\n\
    `verify --allow-erasures`. If the session is resumed, it is recorded from there on.\n\
    Example: turnseal forget --older-than 90d --dry-run"
)]
pub(crate) struct ForgetArgs {
    /// Ids, native ids, or unique prefixes of either
    #[arg(group = "which", value_name = "SESSION")]
    sessions: Vec<String>,
    /// Every session in which nothing has happened for this long, or since this date
    #[arg(long, group = "which", value_name = "AGE", value_parser = crate::dates::parse)]
    older_than: Option<Range<Timestamp>>,
    #[command(flatten)]
    order: OrderArgs,
}

#[derive(clap::Args)]
struct OrderArgs {
    /// Only say what would be destroyed
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    sign_off: SignOffArgs,
}

fn parse_records(text: &str) -> Result<RangeInclusive<Seq>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).ok_or("use a number, or a range such as 12-15")
}

pub(crate) async fn redact(args: RedactArgs, context: &mut Context) -> Result<Status> {
    let what = match (&args.pattern, args.text.as_deref()) {
        (Some(pattern), _) => Redact::Matches(Rules::pattern(pattern)?),
        (_, Some("-")) => Redact::Matches(Rules::literal(
            read_text("-".as_ref())?.trim_end_matches(['\r', '\n']),
        )?),
        (_, Some(text)) => Redact::Matches(Rules::literal(text)?),
        _ if args.secrets || args.sources => Redact::Matches(args.rules.load()?),
        _ => Redact::Records(args.record),
    };
    let recorder = context.store.open(IfAbsent::Fail)?;
    let run =
        async |order: &Order| recorder.redact(args.session.as_deref(), what.clone(), order).await;
    let erased = args.order.carry_out(["redact", "Redacted"], run, None, context).await?;
    let mut files = Vec::new();
    if let Redact::Matches(rules) = &what {
        let session = args.session.as_deref();
        let treat = async |mask| recorder.redact_sources(session, rules, &erased, mask).await;
        files = treat(false).await?;
        let maskable = files.iter().filter(|file| sources::is_maskable(file)).count() as u64;
        if args.sources && !erased.dry_run && maskable > 0 {
            let action = format!("mask the text in {}", count(maskable, "file"));
            if !args.order.yes {
                files.iter().try_for_each(|file| sources::print(file, &mut context.out))?;
                if !agrees(&action, &mut context.out)? {
                    bail!("the agents' files are as they were; --yes would {action}");
                }
            }
            files = treat(true).await?;
        }
    }
    if context.json {
        let mut json = serde_json::to_value(&erased)?;
        json["sources"] = serde_json::to_value(&files)?;
        context.out.json_lines([json])?;
    } else {
        sources::report(&files, args.sources && !erased.dry_run, &mut context.out)?;
    }
    let status = conclude(&erased, context)?;
    let is_left =
        args.sources && !erased.dry_run && files.iter().any(|file| file.skipped.is_some());
    Ok(if is_left { Status::Finding } else { status })
}

pub(crate) async fn forget(args: ForgetArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let is_retention = args.older_than.is_some();
    let sessions = match args.older_than {
        Some(time) => {
            recorder.idle_since(time.start).await?.iter().map(ToString::to_string).collect()
        }
        None => args.sessions,
    };
    let sessions: Vec<&str> = sessions.iter().map(String::as_str).collect();
    let run = async |order: &Order| {
        let mut order = order.clone();
        order.is_retention = is_retention;
        recorder.forget(&sessions, &order).await
    };
    let erased = args.order.carry_out(["forget", "Forgot"], run, Some(&recorder), context).await?;
    if context.json {
        context.out.json_lines([&erased])?;
    } else if erased.records > 0 && !erased.dry_run {
        if args.order.yes {
            let ids =
                Vec::from_iter(erased.sessions.iter().map(|session| short_id(&session.session)));
            say!(context.out, "  {}", safe::line(&ids.join(", ")))?;
        }
        context.out.line(PLAIN, "The agents' own files and any backups are as they were.")?;
    }
    conclude(&erased, context)
}

impl OrderArgs {
    /// Runs an erasure. Without `--yes`, it shows a dry run and asks first. With `titles`, the dry
    /// run lists sessions by title instead of their records.
    async fn carry_out(
        &self,
        [verb, done]: [&str; 2],
        run: impl AsyncFn(&Order) -> turnseal::Result<Destroyed>,
        titles: Option<&Recorder>,
        context: &mut Context,
    ) -> Result<Destroyed> {
        let mut order = self.sign_off.order();
        order.dry_run = self.dry_run || !self.yes;
        let mut erased = run(&order).await?;
        if order.dry_run && !context.json && erased.records > 0 {
            plan(&erased, titles, &mut context.out).await?;
        }
        if order.dry_run && !self.dry_run {
            if erased.records > 0
                && !agrees(&format!("{verb} {}", amount(&erased)), &mut context.out)?
            {
                bail!("nothing was changed; --yes would {verb} {}", amount(&erased));
            }
            order.dry_run = false;
            erased = if erased.records > 0 { run(&order).await? } else { erased };
            erased.dry_run = false;
        }
        match (context.json, erased.records, erased.dry_run) {
            (true, ..) => {}
            (_, 0, _) => say!(context.out, "Nothing to {verb} in the store.")?,
            (_, _, true) => {
                say!(context.out, "\nThis would {verb} {}. Nothing was changed.", amount(&erased))?
            }
            (_, _, false) => say!(context.out, "{done} {}.", amount(&erased))?,
        }
        Ok(erased)
    }
}

/// Warns of what the erasure could not reach, and gives the status.
fn conclude(erased: &Destroyed, context: &mut Context) -> Result<Status> {
    context.out.flush()?;
    if erased.unbarred > 0 {
        note!(
            "{} too short or plain to be recognised in a new line or a fork",
            match erased.unbarred {
                1 => "1 text is".to_owned(),
                many => format!("{many} texts are"),
            }
        );
    }
    if erased.removed_aside {
        note!("emptied the store's `torn` folder, whose damaged bytes could have held a copy");
    }
    if erased.lingers {
        note!(
            "the database may keep old copies until it is vacuumed, and in its write-ahead log and backups"
        );
    }
    erased.skipped.iter().for_each(|problem| warn("damage", &problem.message));
    if erased.skipped.is_empty() {
        return Ok(Status::Success);
    }
    warning!("damaged sessions were left as they are; run `turnseal repair`, and then this again");
    Ok(Status::Finding)
}

fn amount(erased: &Destroyed) -> String {
    format!(
        "{} in {}",
        count(erased.records, "record"),
        count(erased.sessions.len() as u64, "session")
    )
}

async fn plan(erased: &Destroyed, titles: Option<&Recorder>, out: &mut Output) -> Result<()> {
    let summaries = match titles {
        Some(recorder) => recorder.list().await?.sessions,
        None => Vec::new(),
    };
    let summaries: std::collections::HashMap<_, _> =
        summaries.iter().map(|s| (s.id.as_str(), s)).collect();
    let rows = erased.sessions.iter().map(|session| {
        let mut which: Vec<String> =
            session.seqs.iter().take(SEQS_SHOWN_MAX).map(Seq::to_string).collect();
        which.extend((session.seqs.len() > SEQS_SHOWN_MAX).then(|| "…".to_owned()));
        if let Some(summary) = summaries.get(session.session.as_str()) {
            which = vec![
                crate::render::words::minute(summary.updated_at),
                summary.title.clone().unwrap_or_default(),
            ];
        }
        [short_id(&session.session), session.records.to_string(), which.join(" ")]
    });
    table(
        out,
        ["SESSION", ">RECORDS", if titles.is_some() { "UPDATED          TITLE" } else { "SEQ" }],
        rows,
    )
}
