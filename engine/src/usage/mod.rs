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
use crate::model::Shared;
use crate::query::Scope;
use crate::{Filter, Result, SessionSummary};

/// A session's responses, each with the session that owns it if it is a copy.
type Spending<'a> = (&'a SessionSummary, Vec<(Response, Option<&'a SessionId>)>);

impl Scope {
    /// The responses that pass the filter, of each session that has any.
    async fn spending(&self, filter: &Filter) -> Result<Vec<Spending<'_>>> {
        let mut parts = Vec::new();
        if filter.session.is_some() {
            for session in &self.sessions {
                parts.push((session, self.catalog.part::<Shared>(&session.id).await?));
            }
        } else {
            let all = self.catalog.sessions.keys().zip(self.catalog.parts::<Shared>().await?);
            parts.extend(all.filter_map(|(id, shared)| Some((self.get(id)?, shared))));
        }
        let each = parts.into_iter().map(|(session, shared)| {
            let relation = self.relations.get(&session.id);
            let wanted = (shared.responses.into_iter())
                .filter(|r| filter.admits_time(r.at) && filter.admits_model(r.model.as_deref()));
            let settled = wanted.map(|mut response| {
                let owner = relation.and_then(|relation| relation.settle(&mut response));
                (response, owner)
            });
            let spent = settled.filter(|(one, owner)| owner.is_some() || one.tokens.total() > 0);
            (session, spent.collect::<Vec<_>>())
        });
        Ok(each.filter(|(_, responses)| !responses.is_empty()).collect())
    }
}

/// Drops the noise that sums of binary fractions leave.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
