//! What makes `audit`, `review` and `secrets` safe as gates in CI: they import what is new first, and exit
//! with 2 if they could not read every record.

use anyhow::{Context as _, Result};
use turnseal::ingest::SourceRoot;
use turnseal::read::Coverage;
use turnseal::store::IfAbsent;
use turnseal::{Finding, ImportOptions, Recorder};

use crate::context::{Context, Status, verdict};
use crate::flags::rules::MaskArgs;
use crate::output::{Output, note, warn};
use crate::render::{GREEN, YELLOW};
use crate::report::coverage::{describe, unimported_files};
use crate::report::import::print_notes;

#[derive(clap::Args)]
pub(crate) struct GateArgs {
    /// Also exit with 2 for unknown lines and tools, masked records and forgotten sessions
    #[arg(long)]
    strict: bool,
    /// Do not import what is new first
    #[arg(long)]
    no_import: bool,
}

/// The result of importing first, which a gate needs for its exit status.
pub(crate) struct Gate {
    is_strict: bool,
    /// Whether this machine's sources were imported just now.
    has_imported: bool,
    unimported_files: u64,
}

impl GateArgs {
    /// The gate for sessions that did not come from this machine's store.
    pub(crate) fn without_store(&self) -> Gate {
        Gate { is_strict: self.strict, has_imported: true, unimported_files: 0 }
    }

    /// Opens the store and imports what is new on this machine, unless another import is running.
    pub(crate) async fn open(&self, context: &Context) -> Result<(Recorder, Gate)> {
        let has_hooks = !self.no_import && context.store.inbox()?.is_waiting();
        let if_absent = if has_hooks { IfAbsent::Create } else { IfAbsent::Fail };
        let recorder = context.store.impatient().open(if_absent)?;
        let failed = match self.no_import {
            true => None,
            false => import_new(&recorder.exact(), context).await.unwrap_or_else(|error| {
                note!("cannot import first: {error:#}");
                None
            }),
        };
        // What an agent writes from here on does not count as left out.
        let unimported_files = failed.unwrap_or_else(|| unimported_files(context));
        Ok((
            recorder,
            Gate { is_strict: self.strict, has_imported: failed.is_some(), unimported_files },
        ))
    }
}

impl Gate {
    /// Adds the files that were not imported to `coverage`.
    pub(crate) fn covering(&self, mut coverage: Coverage) -> Coverage {
        coverage.unimported_files = self.unimported_files;
        coverage
    }

    /// Whether finding nothing would be an all-clear.
    pub(crate) fn can_pass(&self, coverage: &Coverage) -> bool {
        if self.is_strict { coverage.is_complete() } else { coverage.is_sound() }
    }

    /// Reports no findings: with `all_clear` if the coverage allows that, or else with a caveat.
    pub(crate) fn print_nothing(
        &self,
        all_clear: &str,
        coverage: &Coverage,
        out: &mut Output,
    ) -> Result<()> {
        match coverage.sessions {
            _ if !self.can_pass(coverage) => {
                out.line(YELLOW, "Nothing was found, but not all could be judged.")
            }
            0 => out.line(YELLOW, "No session was judged."),
            _ => out.line(GREEN, all_clear),
        }
    }

    /// Says what was covered, and gives the status.
    pub(crate) fn conclude(
        &self,
        printed: Result<()>,
        has_findings: bool,
        coverage: &Coverage,
        context: &mut Context,
    ) -> Result<Status> {
        let status = verdict(printed.and_then(|()| context.out.flush()), !has_findings)?;
        let as_it_was = if self.has_imported { "" } else { "; nothing was imported first" };
        warn("coverage", describe(coverage) + as_it_was);
        Ok(if has_findings || self.can_pass(coverage) { status } else { Status::Failure })
    }
}

/// Imports from the store's known sources. Returns how many files failed, or `None` if the store
/// has no source on this machine.
async fn import_new(recorder: &Recorder, context: &Context) -> Result<Option<u64>> {
    let (sources, inbox) = (context.store.sources()?, context.store.inbox()?);
    let mut roots = sources.roots();
    // A watcher's masking applies to every source. Otherwise the sources that mask are imported
    // first, so that a file in two sources is stored masked.
    let watched = inbox.masking().map(|rules| (true, rules));
    let masking = |root: &SourceRoot| watched.clone().unwrap_or((root.masks, root.rules.clone()));
    let rules = |(masks, file)| MaskArgs::of(masks, file).rules();
    roots.sort_by_key(|root| std::cmp::Reverse(masking(root)));

    let strictest = watched.clone().or(roots.first().map(masking)).unwrap_or_default();
    let had_hooks = inbox.is_waiting();
    let collected = recorder.collect_if_idle(&inbox, rules(strictest)?.as_ref()).await?;
    let mut failed = u64::from(had_hooks && collected == 0 && inbox.is_waiting());

    roots.retain(|root| root.path.try_exists().unwrap_or(true));
    for alike in roots.chunk_by(|a, b| masking(a) == masking(b)) {
        let mut again = Vec::from_iter(alike.iter().map(SourceRoot::again));
        let mut options = ImportOptions::default();
        (options.mask, options.is_sweep) = (rules(masking(&alike[0]))?, true);
        let paths = Vec::from_iter(alike.iter().map(|root| root.path.clone()));
        let report = recorder.import_if_idle(&paths, options).await?;
        let mut report = report.context("another import is running")?;
        for root in &mut again {
            root.failed.clear();
            root.note_failures(&report);
        }
        report.notes.retain(|note| match note.finding {
            Finding::Failed { .. } | Finding::Withheld => true,
            _ => again.iter().any(|root| root.failed.contains(std::path::Path::new(&note.path))),
        });
        print_notes(&report.notes, false);
        failed += report.notes.len() as u64;
        sources.note(&again)?;
    }
    Ok((had_hooks || !roots.is_empty()).then_some(failed))
}
