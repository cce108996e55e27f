//! Tokens and their cost, from the cached read models.

mod names;
mod prices;
mod responses;
mod totals;
mod turns;

use turnseal_core::SessionId;
use turnseal_projections::Response;

pub use self::prices::{InvalidPrices, Prices};
pub use self::responses::ResponseRow;
pub use self::totals::{GroupBy, Unpriced, UsageRow};
use self::turns::Turns;
use crate::model::Shared;
use crate::query::Scope;
use crate::{Filter, Result, SessionSummary};

/// A response, with the session that owns it if it is a copy.
type Spent<'a> = (Response, Option<&'a SessionId>);

impl Scope {
    /// Hands over each session's responses that pass the filter, in no set order of sessions.
    /// Their turns can be looked up only `with_turns`.
    async fn spending<'a>(
        &'a self,
        filter: &Filter,
        with_turns: bool,
        mut take: impl FnMut(&SessionSummary, &Turns, &mut dyn Iterator<Item = Spent<'a>>),
    ) -> Result<()> {
        let ids: Vec<_> = self.sessions.iter().map(|session| &session.id).collect();
        let mut turns: Vec<Turns> = ids.iter().map(|_| Turns::default()).collect();
        if with_turns {
            self.catalog.each_part(&ids, |at, index| turns[at] = Turns::new(&index)).await?;
        }
        let each = |at: usize, shared: Shared| {
            let relation = self.relations.get(ids[at]);
            let wanted = (shared.responses.into_iter())
                .filter(|r| filter.admits_time(r.at) && filter.admits_model(r.model.as_deref()));
            let settled = wanted.map(|mut response| {
                let owner = relation.and_then(|relation| relation.settle(&mut response));
                (response, owner)
            });
            let mut spent =
                settled.filter(|(one, owner)| owner.is_some() || one.tokens.total() > 0);
            take(&self.sessions[at], &turns[at], &mut spent);
        };
        self.catalog.each_part(&ids, each).await
    }
}

/// Drops the noise that sums of binary fractions leave.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
