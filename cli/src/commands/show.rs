//! `turnseal show`

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use turnseal::read::PAGE_TURNS_DEFAULT;
use turnseal::{Cursor, Page, Seq, Session};

use crate::context::{Context, Status};
use crate::flags::session::SessionArgs;
use crate::output::Output;
use crate::render::table::table;
use crate::render::transcript::Printer;
use crate::render::{DIM, words};
use crate::report::coverage::report_damage;

/// A whole session is read this many turns at a time, so that a long one need not fit in memory.
const BATCH_TURNS: usize = 32;

#[derive(clap::Args)]
#[command(
    after_help = "Marks: › prompt  ● reply  $ command  ! your own command  ± edit  → other tool  ≡ plan  ? question\n       \
    ~ reasoning  » another agent  ┆ subagent  ≈ compaction  · notice  △ warning  ✗ error\n\
    Example: turnseal show 3f2a --limit 5"
)]
pub(crate) struct Args {
    #[command(flatten)]
    session: SessionArgs,
    /// The session as it stood after record SEQ
    #[arg(long, value_name = "SEQ")]
    at: Option<Seq>,
    /// Only the last N turns, up to 500
    #[arg(long, short = 'n', value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    limit: Option<usize>,
    /// The page before the one that printed this cursor
    #[arg(long, visible_alias = "before")]
    cursor: Option<Cursor>,
    /// Add tool output and reasoning, and cut nothing short
    #[arg(long)]
    full: bool,
    /// List the session's files and their versions instead
    #[arg(long, conflicts_with_all = ["limit", "cursor", "full"])]
    sources: bool,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let session = args.session.open(args.at, context).await?;
    if args.sources {
        return sources(&session, context).map(|()| Status::Success);
    }
    let page = match (args.limit, args.cursor) {
        (None, None) => None,
        (limit, cursor) => Some(session.page(cursor, limit.unwrap_or(PAGE_TURNS_DEFAULT)).await?),
    };
    let next = page.as_ref().and_then(|page| page.next);
    let mut batches =
        Batches { session: &session, start: page.is_none().then_some(0), page, lost: Vec::new() };
    if context.json {
        json(&mut batches, next, &mut context.out).await?;
    } else {
        text(&mut batches, next, Printer::new(&mut context.out, session.summary(), args.full))
            .await?;
    }
    context.out.flush()?;
    Ok(report_damage(&batches.lost, session.summary().damaged))
}

/// The turns to print: one page, or the whole session in batches from `start` on.
struct Batches<'a> {
    session: &'a Session,
    page: Option<Page>,
    start: Option<usize>,
    lost: Vec<turnseal::store::Damage>,
}

impl Batches<'_> {
    async fn next(&mut self) -> Result<Option<Vec<turnseal::Turn>>> {
        if let Some(start) = &mut self.start {
            self.page = Some(self.session.turns(*start..*start + BATCH_TURNS).await?);
            *start += BATCH_TURNS;
        }
        let Some(page) = self.page.take().filter(|page| !page.turns.is_empty()) else {
            return Ok(None);
        };
        self.lost.extend(page.lost);
        self.lost.dedup();
        Ok(Some(page.turns))
    }
}

async fn json(batches: &mut Batches<'_>, next: Option<Cursor>, out: &mut Output) -> Result<()> {
    out.bytes(b"{\"summary\":")?;
    out.json(batches.session.summary())?;
    out.bytes(b",\"turns\":[")?;
    let mut separator = "";
    while let Some(turns) = batches.next().await? {
        for turn in turns {
            out.bytes(std::mem::replace(&mut separator, ",").as_bytes())?;
            out.json(&turn)?;
        }
    }
    out.bytes(b"],\"next_cursor\":")?;
    out.json(&next.map(|cursor| cursor.to_string()))?;
    out.bytes(b"}\n")
}

async fn text(
    batches: &mut Batches<'_>,
    next: Option<Cursor>,
    mut printer: Printer<'_>,
) -> Result<()> {
    let session = batches.session;
    printer.heading(session)?;
    let places: std::collections::HashMap<_, _> = session
        .outline()
        .into_iter()
        .zip(1..)
        .map(|(head, number)| ((head.first.seq, &head.id), (number, head)))
        .collect();
    while let Some(turns) = batches.next().await? {
        for turn in turns {
            if let Some((number, head)) = places.get(&(turn.seq, &turn.id)) {
                printer.turn_rule(*number, head, true)?;
            }
            turn.items.iter().try_for_each(|entry| printer.item(&entry.item))?;
        }
    }
    let id = session.summary().id.short();
    next.map_or(Ok(()), |cursor| {
        printer.out.line(DIM, format_args!("\nEarlier turns: turnseal show {id} --cursor {cursor}"))
    })
}

fn sources(session: &Session, context: &mut Context) -> Result<()> {
    let sources = &session.summary().sources;
    if context.json {
        return context.out.json_lines(sources);
    }
    let rows = sources.iter().map(|source| {
        let [number, generation] =
            [source.track.source, source.track.generation].map(|n| n.to_string());
        let (role, size) = (words::name(&source.role), words::size(source.bytes));
        [number, generation, role, size, words::second(source.imported_at), source.path.clone()]
    });
    table(&mut context.out, [">SOURCE", ">GENERATION", "ROLE", ">SIZE", "IMPORTED", "PATH"], rows)
}
