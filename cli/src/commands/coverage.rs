//! Saying what an answer could not see, and the status of a gate.

use anyhow::Result;
use turnseal::{Coverage, Finding, ImportOptions, Recorder, SourceRoot};

use super::{Context, Status, verdict};
use crate::config::MaskArgs;
use crate::output::warn;
use crate::render::words::{count, minute};

/// The options of `audit` and `secrets`, which must not pass over what they have not read.
#[derive(clap::Args)]
pub(super) struct GateArgs {
    /// Also exit with 2 for unknown lines and tools, masked records and forgotten sessions
    #[arg(long)]
    strict: bool,
    /// Do not import what is new first
    #[arg(long)]
    no_import: bool,
}

/// How a store stands to its sources.
pub(super) enum Intake {
    /// It has just been brought up to date, except for so many files.
    Current { failed_files: u64 },
    /// Nothing was imported.
    AsItWas,
}

impl GateArgs {
    /// Takes in what is new in this machine's sources, unless that would mean waiting.
    pub(super) async fn catch_up(&self, recorder: &Recorder, context: &Context) -> Intake {
        if self.no_import {
            return Intake::AsItWas;
        }
        import_new(recorder, context).await.unwrap_or_else(|error| {
            warn("note", format_args!("nothing was imported first: {error:#}"));
            Intake::AsItWas
        })
    }

    /// `coverage`, with the files that `intake` has left out.
    pub(super) fn covering(
        &self,
        mut coverage: Coverage,
        intake: &Intake,
        context: &Context,
    ) -> Coverage {
        coverage.unimported_files = match intake {
            Intake::Current { failed_files } => *failed_files,
            Intake::AsItWas => unimported_files(context),
        };
        coverage
    }

    /// Whether finding nothing would be an all-clear.
    pub(super) fn can_pass(&self, coverage: &Coverage) -> bool {
        if self.strict { coverage.is_complete() } else { coverage.is_sound() }
    }

    /// Says what was covered, and gives the status.
    pub(super) fn conclude(
        &self,
        printed: Result<()>,
        has_findings: bool,
        coverage: &Coverage,
        context: &mut Context,
    ) -> Result<Status> {
        let status = verdict(printed.and_then(|()| context.out.flush()), !has_findings)?;
        warn("coverage", describe(coverage));
        Ok(if has_findings || self.can_pass(coverage) { status } else { Status::Failure })
    }
}

async fn import_new(recorder: &Recorder, context: &Context) -> Result<Intake> {
    let sources = context.store.sources()?;
    let (mut roots, mut failed_files) = (sources.roots(), 0);
    roots.retain(|root| root.path.exists());
    roots.sort_by_key(|root| (root.masks, root.rules.clone()));
    for alike in roots.chunk_by(|a, b| (a.masks, &a.rules) == (b.masks, &b.rules)) {
        let again = Vec::from_iter(alike.iter().map(SourceRoot::again));
        let mut options = ImportOptions::default();
        (options.mask, options.is_sweep) = (MaskArgs::of(&alike[0]).rules()?, true);
        let paths = Vec::from_iter(alike.iter().map(|root| root.path.clone()));
        let report = recorder.exact().import_if_idle(&paths, options).await?;
        let Some(mut report) = report else { anyhow::bail!("another import is running") };
        report
            .notes
            .retain(|note| matches!(note.finding, Finding::Failed { .. } | Finding::Withheld));
        super::import::print_notes(&report.notes, false);
        failed_files += report.notes.len() as u64;
        sources.note(&again)?;
    }
    Ok(if roots.is_empty() { Intake::AsItWas } else { Intake::Current { failed_files } })
}

pub(super) fn unimported_files(context: &Context) -> u64 {
    context.store.sources().map_or(0, |sources| sources.unimported_files())
}

/// For a query that is no gate: says what it could not see, if there is any such thing. The status is
/// 1 for damage.
pub(super) fn report(
    mut coverage: Coverage,
    heeds_calls: bool,
    context: &mut Context,
) -> Result<Status> {
    coverage.unimported_files = unimported_files(context);
    coverage.unknown_calls *= u64::from(heeds_calls);
    if !gaps(&coverage).is_empty() {
        verdict(context.out.flush(), true)?;
        warn("coverage", describe(&coverage));
    }
    Ok(if coverage.damaged { Status::Finding } else { Status::Success })
}

/// In one line.
pub(super) fn describe(coverage: &Coverage) -> String {
    let Coverage { sessions, hidden, latest, forgotten_sessions, .. } = *coverage;
    let until = latest.map(|at| format!(", recorded up to {}", minute(at))).unwrap_or_default();
    let read = match (sessions, hidden) {
        (0, 0) if forgotten_sessions == 0 => "the store is empty".to_owned(),
        (0, 0) => "no session was judged".to_owned(),
        (0, _) => format!("no session was judged; the store has {hidden}{until}"),
        (_, 0) => format!("{}{until}", count(sessions, "session")),
        _ => format!("{sessions} of {}{until}", count(sessions + hidden, "session")),
    };
    Vec::from_iter([read].into_iter().chain(gaps(coverage))).join("; ")
}

fn gaps(coverage: &Coverage) -> Vec<String> {
    let counts = [
        (coverage.unimported_files, "file", " not imported"),
        (coverage.unreadable_lines, "unreadable line", ""),
        (coverage.unknown_lines, "line", " of unknown type"),
        (coverage.unknown_calls, "call", " of unknown tools"),
        (coverage.masked_records, "masked record", ""),
        (coverage.forgotten_sessions, "forgotten session", ""),
    ];
    let counts = counts.into_iter().filter(|(number, ..)| *number > 0);
    let unmatched = coverage.unmatched.iter().map(|name| format!("no session has {name}"));
    let damaged =
        coverage.damaged.then(|| "records are lost, and `turnseal verify` says which".to_owned());
    unmatched
        .chain(damaged)
        .chain(counts.map(|(number, noun, rest)| count(number, noun) + rest))
        .collect()
}
