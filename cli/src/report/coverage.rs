//! Warns of what an answer leaves out: damage, files not imported, subagents, and filtered
//! sessions.

use anyhow::Result;
use turnseal::ingest::Sources;
use turnseal::read::Coverage;
use turnseal::store::Damage;

use crate::context::{Context, Status, verdict};
use crate::output::{note, warn, warning};
use crate::render::words::{count, minute};

pub(crate) fn unimported_files(context: &Context) -> u64 {
    context.store.sources().map_or(0, |sources| sources.unimported_files())
}

/// Begins to count them beside a query, as looking at the agents' folders takes as long as most queries.
pub(crate) fn count_unimported(context: &mut Context) {
    let count = |sources: Sources| {
        std::thread::Builder::new().spawn(move || sources.unimported_files()).ok()
    };
    context.unimported = context.store.sources().ok().and_then(count);
}

/// Warns of the gaps in a query's coverage, and gives status 1 for damage. Calls of unknown tools
/// count as a gap only with `heeds_calls`.
pub(crate) fn report(
    mut coverage: Coverage,
    heeds_calls: bool,
    context: &mut Context,
) -> Result<Status> {
    let counted = context.unimported.take().and_then(|counting| counting.join().ok());
    coverage.unimported_files = counted.unwrap_or_else(|| unimported_files(context));
    coverage.unknown_calls *= u64::from(heeds_calls);
    if !gaps(&coverage).is_empty() {
        verdict(context.out.flush(), true)?;
        warn("coverage", describe(&coverage));
    }
    Ok(if coverage.damaged { Status::Finding } else { Status::Success })
}

/// Says in one line what was read and what was not.
pub(crate) fn describe(coverage: &Coverage) -> String {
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

/// Warns if damage has cost the answer any records, and then gives status 1.
pub(crate) fn report_damage(lost: &[Damage], is_damaged: bool) -> Status {
    lost.iter().for_each(|damage| warn("damage", damage));
    if lost.is_empty() && !is_damaged {
        return Status::Success;
    }
    warning!("records are lost, so this answer may be incomplete; `turnseal verify` says which");
    Status::Finding
}

/// Says that an answer is empty, and whether the filters may be why.
pub(crate) fn note_nothing(what: &str, hidden: u64) {
    match hidden {
        0 => note!("no {what}"),
        _ => note!("no {what}; the filters hid {}", count(hidden, "session")),
    }
}

/// Says that an answer leaves out what some subagents did, or whatever else `verb` names.
pub(crate) fn note_subagents(left_out: usize, verb: &str) {
    if left_out > 0 {
        let sessions = count(left_out as u64, "subagent session");
        note!("this leaves out {sessions}; --subagents adds what they {verb}");
    }
}
