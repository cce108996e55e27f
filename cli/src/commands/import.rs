//! `turnseal import`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use turnseal::store::IfAbsent;
use turnseal::{
    FileNote, Finding, ImportOptions, ImportReport, Progress, Recorder, SourceRoot, Tally,
};

use super::{Context, Status};
use crate::config::{MaskArgs, verifying_key};
use crate::output::{Output, warn};
use crate::render::words::{self, count};
use crate::render::{PLAIN, safe};
use crate::store::agent_folders;

/// Failures and rewrites are always listed; other notes up to this many, unless all are asked for.
const MINOR_NOTES_MAX: usize = 10;
pub(super) const WITHHELD: &str = "damage has destroyed a redaction's masks, and the file could bring its text back; `turnseal import --even-redacted` takes it in, to be redacted again";
const PROGRESS_TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = "Run it again at any time: only what is new is taken in.\n\
    Example: turnseal import ~/Downloads/session.jsonl")]
pub(crate) struct Args {
    /// Files, folders or bundles [default: the agents' own folders, which `turnseal doctor` lists]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List every file that was skipped or not wholly understood
    #[arg(long, short)]
    verbose: bool,
    /// Say what would be taken in, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Take in a damaged session anew even if that can bring redacted text back
    #[arg(long)]
    even_redacted: bool,
    /// The public key that a bundle must be signed by, or a file with it
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    pub(super) mask: MaskArgs,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let started = Instant::now();
    let searched =
        if args.paths.is_empty() { agent_folders()?.session_folders() } else { args.paths.clone() };
    let paths: Vec<PathBuf> =
        searched.iter().filter(|path| !args.paths.is_empty() || path.exists()).cloned().collect();
    let mut options = ImportOptions::default();
    options.key = args.key.as_deref().map(verifying_key).transpose()?;
    options.even_redacted = args.even_redacted;
    (options.mask, options.dry_run) = (args.mask.rules()?, args.dry_run);
    let is_masking = options.mask.is_some();
    let recorder = if args.dry_run {
        context.store.open_or_empty()?
    } else {
        context.store.open(IfAbsent::Create)?
    };
    let mut roots = args.mask.roots(&searched, args.paths.is_empty())?;
    let report = import_with_progress(&recorder, &paths, options).await?;
    if !args.dry_run {
        // A path that was named in vain is no source.
        let has_failed = |root: &SourceRoot| {
            let is_it = |note: &FileNote| {
                std::path::absolute(&note.path).is_ok_and(|path| path == root.path)
            };
            !args.paths.is_empty()
                && report.notes.iter().any(|note| note.session.is_none() && is_it(note))
        };
        roots.retain(|root| !has_failed(root));
        note_sources(&mut roots, &report, context);
    }

    print_notes(&report.notes, args.verbose);
    if is_masking && report.agents.contains_key("bundled") {
        warn(
            "warning",
            "a bundle is stored as it was signed; `turnseal redact --secrets` masks any secret that it holds",
        );
    }
    let has_failed = report
        .notes
        .iter()
        .any(|note| matches!(note.finding, Finding::Failed { .. } | Finding::Withheld));
    let has_read = report.files + report.unchanged + report.forgotten > 0;
    let out = &mut context.out;
    if context.json {
        out.json_lines([&report])?;
    } else if has_read && args.dry_run {
        let (size, files) = (words::size(report.bytes), count(report.files, "file"));
        out.line(
            PLAIN,
            format_args!(
                "Would take in {size} from {files}, for {}.",
                count(report.sessions, "session")
            ),
        )?;
    } else if has_read {
        summarise(&report, Some(started.elapsed()), out)?;
        out.line(PLAIN, format_args!("The store is {}.", safe::line(&context.store.name()?)))?;
        out.line(
            PLAIN,
            "Next: `turnseal list`, then `turnseal show SESSION` or `turnseal replay SESSION`.",
        )?;
    } else if !has_failed {
        out.line(PLAIN, "No sessions found in:")?;
        searched.iter().try_for_each(|path| {
            out.line(PLAIN, format_args!("  {}", safe::line(&path.to_string_lossy())))
        })?;
        out.line(
            PLAIN,
            "Name a file or folder with `turnseal import PATH`, or try `turnseal demo`.",
        )?;
    }
    Ok(match (has_failed, has_read) {
        (false, _) => Status::Success,
        (true, true) => Status::Finding,
        (true, false) => Status::Failure,
    })
}

/// Lets a gate import from there first. The import itself has succeeded even if this does not.
pub(super) fn note_sources(roots: &mut [SourceRoot], report: &ImportReport, context: &Context) {
    roots.iter_mut().for_each(|root| root.note_failures(report));
    if let Err(error) = context.store.sources().and_then(|sources| Ok(sources.note(roots)?)) {
        warn("warning", format_args!("cannot note what was imported: {error:#}"));
    }
}

/// The bar shows only on a terminal, and only once the import has taken a moment.
async fn import_with_progress(
    recorder: &Recorder,
    paths: &[PathBuf],
    options: ImportOptions,
) -> Result<ImportReport> {
    let style = ProgressStyle::with_template(
        "Importing {wide_bar} {decimal_bytes} of {decimal_total_bytes}",
    )?;
    let (bar, progress) = (ProgressBar::new(0).with_style(style), Arc::new(Progress::default()));
    let mut has_waited = false;
    let mut import = std::pin::pin!(recorder.import_with(paths, options, progress.clone()));
    loop {
        if let Ok(report) = tokio::time::timeout(PROGRESS_TICK, &mut import).await {
            bar.finish_and_clear();
            return Ok(report?);
        }
        if progress.is_waiting() && !std::mem::replace(&mut has_waited, true) {
            warn("note", "waiting for another import to finish");
        }
        let (done, total) = progress.bytes();
        bar.set_length(total.max(1));
        bar.set_position(done);
    }
}

pub(super) fn summarise(
    report: &ImportReport,
    took: Option<Duration>,
    out: &mut Output,
) -> Result<()> {
    if report.forgotten > 0 {
        out.line(
            PLAIN,
            format_args!(
                "Left out {} with nothing but what was forgotten.",
                count(report.forgotten, "file")
            ),
        )?;
    }
    if report.masked > 0 {
        out.line(PLAIN, format_args!("Masked text in {}.", count(report.masked, "record")))?;
    }
    if report.sessions == 0 {
        return out.line(
            PLAIN,
            format_args!("Nothing new in {}.", count(report.unchanged + report.forgotten, "file")),
        );
    }
    let agents: Vec<String> =
        report.agents.iter().map(|(agent, sessions)| format!("{sessions} {agent}")).collect();
    let subagents =
        (report.subagents > 0).then(|| format!("; {} of them by subagents", report.subagents));
    let sessions = count(report.sessions, "session");
    out.line(
        PLAIN,
        format_args!(
            "Imported {sessions} ({}{}).",
            agents.join(", "),
            subagents.unwrap_or_default()
        ),
    )?;
    let (records, files) = (count(report.records, "record"), count(report.files, "file"));
    let took = took
        .map(|took| format!(" in {}", words::duration(took.as_millis() as i64)))
        .unwrap_or_default();
    let unchanged = (report.unchanged > 0)
        .then(|| format!("; {} had nothing new", count(report.unchanged, "file")));
    let size = words::size(report.bytes);
    out.line(
        PLAIN,
        format_args!(
            "Took in {size} as {records} from {files}{took}{}.",
            unchanged.unwrap_or_default()
        ),
    )
}

pub(super) fn print_notes(notes: &[FileNote], verbose: bool) {
    let (mut minor, mut has_failed) = (0, false);
    for FileNote { path, session, finding, .. } in notes {
        let id = session.as_ref().map_or("SESSION", turnseal::SessionId::short);
        let (label, text) = match finding {
            Finding::Failed { cause } => {
                has_failed = true;
                ("error", cause.clone())
            }
            Finding::Rewritten { source, generation } => {
                let read = format!("turnseal export {id} --source {source} --generation N");
                (
                    "rewritten",
                    format!(
                        "differs from what was imported before, and is kept as generation {generation}; `{read}` prints any version"
                    ),
                )
            }
            Finding::Skipped { cause } => ("skipped", format!("not a session: {cause}")),
            Finding::Withheld => ("error", WITHHELD.to_owned()),
            Finding::Healed => (
                "healed",
                "damage had cost the store a part of it, so it was taken in anew".to_owned(),
            ),
            Finding::Unpinned { key } => (
                "warning",
                format!(
                    "the key was only taken from the bundle itself, so anyone could have made it; --key checks who did ({key})"
                ),
            ),
            Finding::Kept => (
                "kept",
                format!(
                    "text of session {id} is erased in it, and stays here; see `turnseal erasures`"
                ),
            ),
            Finding::Flawed(tally) => ("warning", flaws(tally)),
            _ => {
                ("waiting", "its first line is unfinished; a later import will take it".to_owned())
            }
        };
        let is_minor = !matches!(
            finding,
            Finding::Failed { .. }
                | Finding::Rewritten { .. }
                | Finding::Unpinned { .. }
                | Finding::Withheld
                | Finding::Kept
        );
        minor += usize::from(is_minor);
        if !is_minor || verbose || minor <= MINOR_NOTES_MAX {
            warn(label, format_args!("{path}: {text}"));
        }
    }
    if minor > MINOR_NOTES_MAX && !verbose {
        let more = count((minor - MINOR_NOTES_MAX) as u64, "more file");
        warn("warning", format_args!("{more} with such notes, which --verbose would list"));
    }
    if has_failed {
        warn(
            "hint",
            "name files or folders as the agent wrote them; `turnseal doctor` shows where they lie",
        );
    }
}

fn flaws(tally: &Tally) -> String {
    let types =
        tally.unknown_types.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let parts = [
        (tally.first_unreadable.as_ref()).map(|(line, cause)| {
            format!(
                "{} (first at line {line}: {cause})",
                count(tally.unreadable, "unreadable line")
            )
        }),
        (tally.unknown > 0)
            .then(|| format!("{} of unknown type ({types})", count(tally.unknown, "line"))),
        (tally.not_utf8 > 0).then(|| format!("{} not in UTF-8", count(tally.not_utf8, "line"))),
        tally.unfinished.then(|| "an unfinished last line".to_owned()),
    ];
    format!("kept whole, with {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
}
