//! What makes `audit`, `review` and `secrets` safe as gates in CI: they import what is new first, and exit
//! with 2 if they could not read every record.

use anyhow::Result;
use turnseal::Recorder;
use turnseal::read::Coverage;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status, verdict};
use crate::output::{Output, note, warn};
use crate::refresh::{add_sources, import_new};
use crate::render::{GREEN, YELLOW};
use crate::report::coverage::{describe, unimported_files};
use crate::store::agent_folders;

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

    /// On a machine that has no store yet, makes the usual one, to be filled from the agents' folders.
    pub(crate) fn begin_store(&self, context: &Context) -> Result<()> {
        if !self.no_import && context.store.is_default() && !context.store.folder()?.exists() {
            note!("importing your agents' sessions into {}", context.store.name()?);
            context.store.open(IfAbsent::Create)?;
            add_sources(context, &agent_folders()?.session_folders(), true)?;
        }
        Ok(())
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
