//! Saying what an answer could not see.

use anyhow::Result;
use turnseal::Coverage;

use super::{Context, Status, verdict};
use crate::output::warn;
use crate::render::words::{count, minute};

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
