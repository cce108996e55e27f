//! Windows of five hours, in which Claude's subscriptions measure use.

use std::collections::BTreeSet;
use std::time::Duration;

use turnseal_core::Timestamp;

use super::spending;
use crate::Result;
use crate::read::{Filter, Scope};

pub(super) const LENGTH: Duration = Duration::from_secs(5 * 3600);
const HOUR_MILLIS: i64 = 3_600_000;

/// The full hours in which a scope's sessions had responses, from `since` on.
pub(super) async fn busy_hours(scope: &Scope, since: Option<Timestamp>) -> Result<Vec<Timestamp>> {
    let filter = Filter { since, ..Filter::default() };
    let hours = spending(scope, &filter, false, |_, _, responses| {
        BTreeSet::from_iter(responses.map(|(one, _)| one.at.millis().div_euclid(HOUR_MILLIS)))
    });
    let hours = BTreeSet::from_iter(hours.await?.into_iter().flatten());
    Ok(hours.into_iter().map(|hour| Timestamp::from_millis(hour * HOUR_MILLIS)).collect())
}

/// The start of each window: every busy hour that no earlier window holds.
pub(super) fn starts(hours: &[Timestamp]) -> Vec<Timestamp> {
    let mut starts = Vec::<Timestamp>::new();
    for &hour in hours {
        starts
            .extend(starts.last().is_none_or(|start| hour >= start.after(LENGTH)).then_some(hour));
    }
    starts
}

/// The busy hours from the last pause that no window can span, if there is one after `known_from`.
/// What came before such a pause cannot move a later window.
pub(super) fn since_pause(hours: &[Timestamp], known_from: Timestamp) -> Option<&[Timestamp]> {
    let before = |at: usize| at.checked_sub(1).map_or(known_from, |at| hours[at]);
    (0..hours.len()).rfind(|at| hours[*at] >= before(*at).after(LENGTH)).map(|at| &hours[at..])
}
