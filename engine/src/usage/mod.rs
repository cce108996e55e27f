//! Tokens and their cost, from the cached read models.

mod names;
mod prices;
mod responses;
mod totals;
mod turns;

use turnseal_core::SessionId;
use turnseal_projections::Response;

pub use self::prices::{InvalidPrices, PricedBy, Prices};
pub use self::responses::ResponseRow;
pub use self::totals::{GroupBy, Unpriced, UsageRow};
use self::turns::Turns;
use crate::model::SharedFacts;
use crate::query::Scope;
use crate::{Filter, Result, SessionSummary};

/// A response, with the session that owns it if it is a copy.
type Spent<'a> = (Response, Option<&'a SessionId>);

impl Scope {
    /// What `map` makes of each session's responses that pass the filter. Their turns can be looked
    /// up only `with_turns`.
    async fn spending<'a, T: Send>(
        &'a self,
        filter: &Filter,
        with_turns: bool,
        map: impl Fn(&SessionSummary, &Turns, &mut dyn Iterator<Item = Spent<'a>>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let ids: Vec<_> = self.sessions.iter().map(|session| &session.id).collect();
        let turns = match with_turns {
            true => self.catalog.map_parts(&ids, |_, index| Turns::new(&index)).await?,
            false => ids.iter().map(|_| Turns::default()).collect(),
        };
        let each = |at: usize, shared: SharedFacts| {
            let relation = self.relations.get(ids[at]);
            let wanted = (shared.responses.into_iter())
                .filter(|r| filter.admits_time(r.at) && filter.admits_model(r.model.as_deref()));
            let settled = wanted.map(|mut response| {
                let owner = relation.and_then(|relation| relation.settle(&mut response));
                (response, owner)
            });
            let mut spent =
                settled.filter(|(one, owner)| owner.is_some() || one.tokens.total() > 0);
            map(&self.sessions[at], &turns[at], &mut spent)
        };
        self.catalog.map_parts(&ids, each).await
    }
}

/// Drops the noise that sums of binary fractions leave.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
