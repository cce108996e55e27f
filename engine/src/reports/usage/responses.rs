//! Listing the responses behind a usage total, and the copies that it leaves out.

use serde::Serialize;
use turnseal_core::{RecordedTokens, Seq, SessionId, Timestamp, Tokens};
use turnseal_formats::Format;

use super::prices::{PricedBy, Prices};
use super::{rounded, spending};
use crate::read::{Filter, Rows, Scope};
use crate::{Result, boxed};

/// One response of a model, or a copy of one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ResponseRow {
    /// The session that holds it.
    pub session: SessionId,
    /// Its turn, if it lies in one.
    pub turn: Option<String>,
    /// The record that first reports it.
    pub seq: Seq,
    /// The time of that report.
    pub at: Timestamp,
    /// The model that gave it.
    pub model: Option<String>,
    /// Its tokens.
    #[serde(skip)]
    pub tokens: Tokens,
    /// The same, without the counts that its agent has not recorded.
    #[serde(flatten)]
    pub recorded_tokens: RecordedTokens,
    /// How many of its cache-write tokens are cached for an hour.
    pub cache_write_1h: u64,
    /// What those tokens cost in US dollars, if a table or the agent says.
    pub cost: Option<f64>,
    /// False for a copy, which adds to no total.
    pub counted: bool,
    /// The session that it counts in.
    pub counted_in: SessionId,
    /// Its tier of service, unless that is the standard one.
    pub tier: Option<String>,
    /// Where `cost` comes from.
    pub priced_by: Option<PricedBy>,
}

#[boxed]
pub(crate) async fn responses(
    scope: &Scope,
    filter: &Filter,
    prices: &Prices,
) -> Result<Rows<ResponseRow>> {
    let pricer = prices.pricer();
    let listed = spending(scope, filter, true, |session, turns, responses| {
        let recorded = Format::recorded_by(&session.agent);
        let priced = responses.map(|(one, owner)| (pricer.tariff(one).cost(one), one, owner));
        Vec::from_iter(priced.map(|(cost, response, owner)| ResponseRow {
            session: session.id.clone(),
            turn: turns.at(response.address).map(str::to_owned),
            seq: response.address.seq,
            at: response.at,
            tokens: response.tokens,
            recorded_tokens: recorded(response.tokens),
            cache_write_1h: response.cache_write_1h.min(response.tokens.cache_write),
            cost: cost.map(|(cost, _)| rounded(cost)),
            priced_by: cost.map(|(_, by)| by),
            tier: response.tier.clone(),
            model: response.model.clone(),
            counted: owner.is_none(),
            counted_in: owner.unwrap_or(&session.id).clone(),
        }))
    });
    let mut rows: Vec<_> = listed.await?.into_iter().flatten().collect();
    rows.sort_by_key(|row| (row.at, !row.counted));
    Ok(scope.answer(rows))
}
