//! `turnseal import`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use turnseal::ingest::{FileNote, SourceRoot};
use turnseal::store::IfAbsent;
use turnseal::{Finding, ImportOptions, ImportReport, Progress, Recorder};

use crate::config::verifying_key;
use crate::context::{Context, Status};
use crate::flags::rules::MaskArgs;
use crate::output::{safe, say, warning};
use crate::render::PLAIN;
use crate::render::words::{self, count};
use crate::report::import::{print_notes, summarise};
use crate::store::agent_folders;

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
    pub(crate) mask: MaskArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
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
        // A named path that could not be read is not remembered as a source.
        let has_failed = |root: &SourceRoot| {
            let is_it = |note: &FileNote| {
                std::path::absolute(&note.path).is_ok_and(|path| path == root.path)
            };
            !args.paths.is_empty()
                && report.notes.iter().any(|note| note.session.is_none() && is_it(note))
        };
        roots.retain(|root| !has_failed(root));
        context.store.note_sources(&mut roots, &report);
    }

    print_notes(&report.notes, args.verbose);
    if is_masking && report.agents.contains_key("bundled") {
        warning!(
            "a bundle is stored as it was signed; `turnseal redact --secrets` masks any secret that it holds"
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
        say!(out, "Would take in {size} from {files}, for {}.", count(report.sessions, "session"))?;
    } else if has_read {
        summarise(&report, Some(started.elapsed()), out)?;
        say!(out, "The store is {}.", safe::line(&context.store.name()?))?;
        say!(
            out,
            "Next: `turnseal list`, then `turnseal show SESSION` or `turnseal replay SESSION`."
        )?;
    } else if !has_failed && args.paths.is_empty() {
        say!(out, "No agent's sessions were found; `turnseal doctor` names their folders.")?;
        say!(out, "Name a file or folder with `turnseal import PATH`, or try `turnseal demo`.")?;
    } else if !has_failed {
        out.line(PLAIN, "No sessions found in:")?;
        searched
            .iter()
            .try_for_each(|path| say!(out, "  {}", safe::line(&path.to_string_lossy())))?;
        say!(out, "Name a file or folder with `turnseal import PATH`, or try `turnseal demo`.")?;
    }
    Ok(match (has_failed, has_read) {
        (false, _) => Status::Success,
        (true, true) => Status::Finding,
        (true, false) => Status::Failure,
    })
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
    let mut import = std::pin::pin!(recorder.import_with(paths, options, progress.clone()));
    loop {
        if let Ok(report) = tokio::time::timeout(PROGRESS_TICK, &mut import).await {
            bar.finish_and_clear();
            return Ok(report?);
        }
        let (done, total) = progress.bytes();
        bar.set_length(total.max(1));
        bar.set_position(done);
    }
}
