//! Reporting invalid amendments, and erasures since a checkpoint, as problems of a verification.

use std::ops::Range;

use turnseal_core::{Fate, Seq};
use turnseal_log::Nature;

use super::report::{LogProof, Problem, Verification};
use crate::integrity::amendments::StoredAmendment;
use crate::integrity::keys::trust::Authority;

/// Beyond this many, runs of records are only counted.
const RUNS_SHOWN_MAX: usize = 8;

/// How much a checkpoint covers of a log, and of its amendment log.
#[derive(Clone, Copy)]
pub(crate) struct Covered {
    pub(crate) log: Seq,
    pub(crate) amendment_log: Seq,
}

/// Describes which records an amendment erased, by whom and why.
pub(crate) fn describe(stored: &StoredAmendment) -> String {
    format!("{}: {}", stored.log.name, told(stored, &stored.in_effect))
}

fn told(stored: &StoredAmendment, runs: &[Range<Seq>]) -> String {
    let run = |run: &Range<Seq>| match run.end - run.start {
        1 => run.start.to_string(),
        _ => format!("{} to {}", run.start, run.end - 1),
    };
    let mut records = Vec::from_iter(runs.iter().take(RUNS_SHOWN_MAX).map(run)).join(", ");
    let count = |runs: &[Range<Seq>]| runs.iter().map(|run| run.end - run.start).sum::<u64>();
    if let Some(rest) = runs.get(RUNS_SHOWN_MAX..).filter(|rest| !rest.is_empty()) {
        records += &format!(" and {} more", count(rest));
    }
    let (noun, was) = if count(runs) == 1 { ("record", "was") } else { ("records", "were") };
    let done = match stored.amendment.fate {
        Fate::Forgotten => "forgotten",
        Fate::Redacted => "redacted",
        _ => "masked",
    };
    let (at, by) = (stored.record.at, &stored.amendment.by);
    if stored.amendment.fate == Fate::Lost {
        return format!("{noun} {records} {was} found lost by a repair at {at}");
    }
    let reason = stored.amendment.reason.as_deref().unwrap_or("no reason given");
    format!("{noun} {records} {was} {done} at {at} by {by} ({reason})")
}

impl Verification {
    /// Adds a problem if the amendment is not valid, or has taken away what a checkpoint covers.
    pub(crate) fn judge(
        &mut self,
        proof: &LogProof,
        stored: &StoredAmendment,
        authority: Authority,
        covered: Option<Covered>,
    ) {
        let problem = |runs: &[Range<Seq>], nature, cause: &str| Problem {
            session: Some(proof.session.clone()),
            records: runs.first().zip(runs.last()).map(|(first, last)| first.start..=last.end - 1),
            nature,
            cache_only: false,
            message: format!("{}: {}, {cause}", proof.session, told(stored, runs)),
        };
        let is_covered = covered.is_some_and(|covered| {
            stored.seq
                < if stored.is_in_amendment_log { covered.amendment_log } else { covered.log }
        });
        // The checkpoint's signature covers the amendment, even if the key has since changed.
        if is_covered && stored.signer.is_none() {
            return;
        } else if authority == Authority::None {
            let cause = match &stored.signer {
                Some(_) => "and the key that signed that is not the store's",
                None => "and nobody signed that",
            };
            self.problems.push(problem(&stored.in_effect, Nature::Erasure, cause));
            return;
        }
        let is_news = !is_covered && authority != Authority::NotNeeded;
        let Some(covered) = covered.filter(|_| is_news) else { return };
        let runs = stored.in_effect.iter().map(|run| run.start..run.end.min(covered.log));
        let runs = Vec::from_iter(runs.filter(|run| !run.is_empty()));
        let since = "after the checkpoint that covers them";
        match (stored.amendment.fate, authority) {
            _ if runs.is_empty() => {}
            // Anyone could damage a log and repair it, so a repair is no excuse.
            (Fate::Lost, _) => self.problems.push(problem(&runs, Nature::Missing, since)),
            (_, Authority::Key) => {
                self.erasures.push(problem(&runs, Nature::Erasure, since));
                self.problems.push(problem(&runs, Nature::Erasure, since));
            }
            _ => {
                let cause = format!("{since}, and the store's key did not sign that");
                self.problems.push(problem(&runs, Nature::Erasure, &cause));
            }
        }
    }
}
