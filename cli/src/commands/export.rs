//! `turnseal export`

use anyhow::{Result, ensure};
use turnseal::read::NativeBytes;
use turnseal::store::IfAbsent;
use turnseal::{Event, ExportFormat, ExportOptions, SessionStatus, SessionSummary};
use turnseal_server::{HtmlExport, HtmlOptions};

use crate::config;
use crate::context::{Context, Status};
use crate::flags::rules::RulesArgs;
use crate::flags::session::SessionArgs;
use crate::output::{Output, note, safe, warning};
use crate::render::{PLAIN, words};
use crate::report::coverage::{self, report_damage};

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal export 3f2a --format native > session.jsonl")]
pub(crate) struct Args {
    #[command(flatten)]
    session: SessionArgs,
    #[arg(long, value_enum, default_value_t = Format::Native, help = "What to write")]
    format: Format,
    /// Which file, by its number, name or path in `show --sources` [default: the latest transcript]
    #[arg(long)]
    source: Option<String>,
    /// With html, md, atif or otlp, add the sessions of its subagents
    #[arg(long)]
    subagents: bool,
    /// With otlp, add messages and the arguments and results of calls
    #[arg(long)]
    content: bool,
    /// Mask secrets, as every format but native does anyway
    #[arg(long)]
    mask: bool,
    #[command(flatten)]
    pub(crate) rules: RulesArgs,
}

impl Args {
    pub(crate) fn is_exact(&self) -> bool {
        self.format == Format::Native && !self.mask
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The agent's own file, byte for byte
    Native,
    /// The conversation's events, one a line, in one vocabulary for all agents
    Jsonl,
    /// The viewer, as one file that needs no server
    Html,
    /// Markdown, to read or share
    #[value(alias = "markdown")]
    Md,
    /// A trajectory in the Agent Trajectory Interchange Format
    Atif,
    /// OpenTelemetry GenAI spans, as OTLP/JSON
    #[value(alias = "otel")]
    Otlp,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    ensure!(
        args.source.is_none() || args.format == Format::Native,
        "--source goes with --format native"
    );
    ensure!(!args.mask || !context.no_mask, "--mask cannot go with --no-mask");
    ensure!(!args.content || args.format == Format::Otlp, "--content goes with --format otlp");
    match args.format {
        Format::Html => return page(&args, context).await,
        Format::Md => return document(&args, ExportFormat::Markdown, context).await,
        Format::Atif => return document(&args, ExportFormat::Atif, context).await,
        Format::Otlp => return document(&args, ExportFormat::Otlp, context).await,
        _ => ensure!(!args.subagents, "--subagents goes with --format html, md, atif or otlp"),
    }
    let session = args.session.open(None, context).await?;
    ensure_remembered(session.summary())?;
    if args.format == Format::Native {
        ensure!(
            !session.summary().sources.is_empty(),
            "the session was not imported from a file; use --format jsonl"
        );
        return native(session.native(args.source.as_deref())?, &mut context.out).await;
    }
    let mut events = session.conversation();
    while let Some(batch) = events.next().await? {
        let happened =
            batch.iter().filter(|row| !matches!(row.entry.event, Event::SourceOpened(_)));
        context.out.json_lines(happened)?;
    }
    Ok(report_damage(events.lost(), session.summary().damaged))
}

async fn document(args: &Args, format: ExportFormat, context: &mut Context) -> Result<Status> {
    let mut options = ExportOptions::default();
    (options.view, options.subagents) = (args.session.view(None), args.subagents);
    options.span_content = args.content;
    let (recorder, out) = (context.store.open(IfAbsent::Fail)?, &mut context.out);
    let mut export = recorder.export(&args.session.session, format, None, options).await?;
    ensure_remembered(export.summary())?;
    while let Some(text) = export.next().await? {
        write(&text, out)?;
    }
    finish(export.subagents_left_out(), out)?;
    Ok(report_damage(export.lost(), export.is_damaged()))
}

async fn page(args: &Args, context: &mut Context) -> Result<Status> {
    ensure!(!context.out.is_terminal, "a page is no use on a terminal; add `> session.html`");
    let mut options = HtmlOptions::default();
    (options.view, options.subagents) = (args.session.view(None), args.subagents);
    options.unmasked = context.no_mask;
    let (recorder, settings) =
        (context.store.open(IfAbsent::Fail)?, config::server_settings(args.rules.load()?)?);
    let mut export = HtmlExport::new(&recorder, &args.session.session, &settings, options).await?;
    ensure_remembered(export.summary())?;
    while let Some(text) = export.next().await? {
        write(&text, &mut context.out)?;
    }
    finish(export.subagents_left_out(), &mut context.out)?;
    if export.records_with_pictures() > 0 && !context.no_mask {
        let records = words::count(export.records_with_pictures() as u64, "record");
        note!("the page has the pictures of {records}; a secret in one is not masked");
    }
    Ok(report_damage(&[], export.is_damaged()))
}

fn ensure_remembered(summary: &SessionSummary) -> Result<()> {
    ensure!(summary.status != SessionStatus::Forgotten, "the session has been forgotten");
    Ok(())
}

fn write(text: &str, out: &mut Output) -> Result<()> {
    match out.is_terminal {
        true => out.text(PLAIN, text.split('\n').map(safe::line).collect::<Vec<_>>().join("\n")),
        false => out.bytes(text.as_bytes()),
    }
}

fn finish(subagents_left_out: usize, out: &mut Output) -> Result<()> {
    out.flush()?;
    coverage::note_subagents(subagents_left_out, "did");
    Ok(())
}

/// A terminal gets the text made safe; anything else gets the bytes.
async fn native(mut file: NativeBytes, out: &mut Output) -> Result<Status> {
    while let Some(pieces) = file.next().await? {
        if out.is_terminal {
            let text = String::from_utf8_lossy(&pieces.concat()).into_owned();
            text.lines().try_for_each(|line| out.line(PLAIN, safe::line(line)))?;
        } else {
            pieces.iter().try_for_each(|piece| out.bytes(piece))?;
        }
    }
    out.flush()?;
    if file.masked_records() > 0 {
        note!(
            "this is not the original file: text is masked in {}",
            words::count(file.masked_records(), "record")
        );
    }
    if file.lacks_forgotten_start() {
        note!("this is not the original file: it begins where the session was forgotten");
    }
    if file.may_be_incomplete() {
        warning!("the session has lost records to damage, so this file may be incomplete");
        return Ok(Status::Finding);
    }
    Ok(Status::Success)
}
