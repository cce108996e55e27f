//! Tokens and their cost, from the cached read models.

pub(crate) mod commits;
mod names;
pub(crate) mod prices;
pub(crate) mod responses;
pub(crate) mod status;
pub(crate) mod totals;
mod turns;
mod windows;

use turnseal_core::SessionId;
use turnseal_projections::Response;

use self::turns::Turns;
use crate::Result;
use crate::read::{Filter, Scope, SessionSummary, SharedFacts};

/// A response, with the session that owns it if it is a copy.
type Spent<'a> = (&'a Response, Option<&'a SessionId>);

/// Calls `map` with each session's responses that pass the filter. The `Turns` that it gets are
/// empty unless `with_turns`.
async fn spending<T: Send>(
    scope: &Scope,
    filter: &Filter,
    with_turns: bool,
    map: impl Fn(&SessionSummary, &Turns, &mut dyn Iterator<Item = Spent<'_>>) -> T + Sync,
) -> Result<Vec<T>> {
    let ids: Vec<_> = scope.sessions.iter().map(|session| &session.id).collect();
    let turns = match with_turns {
        true => scope.catalog.map_parts(&ids, |_, index| Turns::new(&index)).await?,
        false => ids.iter().map(|_| Turns::default()).collect(),
    };
    let each = |at: usize, mut shared: SharedFacts| {
        let relation = scope.relations.get(ids[at]);
        let wanted = (shared.responses.iter_mut())
            .filter(|r| filter.admits_time(r.at) && filter.admits_model(r.model.as_deref()));
        let settled = wanted.map(|response| {
            let owner = relation.and_then(|relation| relation.settle(response));
            (&*response, owner)
        });
        let mut spent = settled.filter(|(one, owner)| {
            owner.is_some()
                || one.tokens.total() > 0
                || one.recorded_cost.is_some_and(|cost| f64::from(cost) > 0.0)
        });
        map(&scope.sessions[at], &turns[at], &mut spent)
    };
    scope.catalog.map_parts(&ids, each).await
}

/// Drops the noise that sums of binary fractions leave.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
