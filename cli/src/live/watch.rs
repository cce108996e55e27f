//! Imports agents' files as they change, for `watch` and `serve --watch`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use turnseal::ingest::{FileNote, SourceRoot};
use turnseal::live::WatchOptions;
use turnseal::{Finding, ImportReport, Recorder};
use turnseal_platform::signals::Shutdown;

use super::outage::{Outage, RETRY};
use super::pushing::Pushing;
use super::sweeper::Sweeper;
use crate::context::{Context, Status};
use crate::flags::rules::MaskArgs;
use crate::output::{note, warning};
use crate::remote::Sending;
use crate::report::import::{print_notes, summarise};
use crate::store::agent_folders;

/// How many printed notes are remembered, so that they are not repeated.
const NOTED_MAX: usize = 10_000;
/// How long the last import and push may take after a signal.
const LAST_WORK: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(
    after_help = "`turnseal tail` shows what arrives, and `turnseal setup` runs this as a service.\n\
    Example: turnseal watch --mask"
)]
pub(crate) struct Args {
    /// Files or folders, which need not exist yet [default: the agents' own folders]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Look at the files from time to time, where the system sends no notifications
    #[arg(long)]
    poll: bool,
    /// Also keep pushing to a server or a store, as `turnseal push` does
    #[arg(long, value_name = "TO", env = "TURNSEAL_PUSH", hide_env_values = true)]
    push: Option<String>,
    #[command(flatten)]
    sending: Sending,
    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub(crate) fn usual() -> Self {
        Self {
            paths: Vec::new(),
            poll: false,
            push: None,
            sending: Sending::default(),
            mask: MaskArgs::usual(),
        }
    }
}

/// Imports until a signal comes.
pub(crate) async fn follow(
    args: Args,
    recorder: Recorder,
    context: &mut Context,
) -> Result<Status> {
    let are_usual = args.paths.is_empty();
    let paths = if are_usual { agent_folders()?.session_folders() } else { args.paths };
    let mut options = WatchOptions::default();
    options.import.mask = args.mask.rules()?;
    let inbox = context.store.inbox()?;
    let rules = options.import.mask.as_ref().map(|_| args.mask.rules.file()).transpose()?;
    (options.inbox, options.is_polling) = (Some(inbox.clone()), args.poll);
    if !context.store.is_sled() {
        let words = ["sweep".into()].into_iter().chain(args.mask.words()).collect();
        let sweeper =
            Sweeper { program: std::env::current_exe()?, words, store: context.store.argument()? };
        options.importer = Some(Arc::new(sweeper));
    }
    let mask = (!context.no_mask).then(|| args.mask.rules.load()).transpose()?;
    let to = args.push.filter(|to| !to.is_empty());
    let target = to.map(|to| args.sending.to(to, mask)).transpose()?;
    let mut roots = args.mask.roots(&paths, are_usual)?;
    let (mut shutdown, mut outage) = (Shutdown::listen()?, Outage::default());
    let start = async || {
        // Hooks do not see this command's flags, so the inbox keeps the request to mask, even after exit.
        match &rules {
            Some(file) => inbox.ask_for_masking(file.as_deref())?,
            None => inbox.stop_masking()?,
        }
        recorder.watch(&paths, options.clone()).await
    };
    let starting = async {
        loop {
            match outage.ride(start().await).transpose() {
                Some(started) => break started,
                None => tokio::time::sleep(RETRY).await,
            }
        }
    };
    let (mut watch, report) = tokio::select! {
        started = starting => started?,
        () = shutdown.asked() => leave_unfinished(),
    };
    let mut can_note = true;
    note_sources(&mut roots, &report, &mut can_note, context);
    let pushing = target.map(|target| Pushing::start(recorder.clone(), target));
    let (mut noted, mut has_warned) = (HashSet::new(), false);
    if !context.json && report.sessions > 0 {
        summarise(&report, None, &mut context.out)?;
    }
    tell(report, &mut noted, context)?;
    let present = paths.iter().filter(|path| path.exists()).count();
    note!("watching {} places, of which {present} exist; Ctrl-C stops", paths.len());
    loop {
        if let Some(cause) =
            watch.polling_cause().filter(|_| !std::mem::replace(&mut has_warned, true))
        {
            warning!("polling, as file notifications failed: {cause}");
        }
        tokio::select! {
            (again, report) = async { watch.wait().await; (Vec::from_iter(roots.iter().map(SourceRoot::again)), watch.work().await) } => {
                let Some(report) = outage.ride(report)? else { continue };
                roots = again;
                note_sources(&mut roots, &report, &mut can_note, context);
                tell(report, &mut noted, context)?;
            }
            () = shutdown.asked() => break,
        }
    }
    let finish = async {
        let report = watch.finish().await;
        if let Some(pushing) = pushing {
            pushing.finish().await;
        }
        report
    };
    tokio::select! {
        report = finish => return tell(report?, &mut noted, context).map(|()| Status::Success),
        () = tokio::time::sleep(LAST_WORK) => {}
        () = shutdown.asked() => {}
    }
    leave_unfinished()
}

fn leave_unfinished() -> ! {
    note!("stopped before the last changes were in; the next import takes them");
    // A thread may be waiting for a lock.
    std::process::exit(0)
}

/// Warns of only the first in a run of failures.
fn note_sources(
    roots: &mut [SourceRoot],
    report: &ImportReport,
    has_worked: &mut bool,
    context: &Context,
) {
    let noted = context.store.try_note_sources(roots, report);
    if let (true, Err(error)) = (std::mem::replace(has_worked, noted.is_ok()), noted) {
        warning!("{error:#}");
    }
}

fn tell(
    mut report: ImportReport,
    noted: &mut HashSet<String>,
    context: &mut Context,
) -> Result<()> {
    if noted.len() > NOTED_MAX {
        noted.clear();
    }
    report.notes.retain(|FileNote { path, finding, .. }| match finding {
        Finding::Waiting => false,
        Finding::Flawed(_) => noted.insert(path.clone()),
        finding => noted.insert(format!("{path} {finding:?}")),
    });
    print_notes(&report.notes, false);
    if context.json && (report.records > 0 || !report.notes.is_empty()) {
        context.out.json_lines([&report])?;
    }
    context.out.flush()
}
