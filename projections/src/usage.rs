//! Counts tokens and cost for each response of a model.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Address, Dollars, Entry, Event, Timestamp, Tokens};

use crate::{Projection, digest};

/// One response of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// A digest of its id, which its copies in other sessions share.
    pub key: Option<u64>,
    /// The event that first reported it.
    pub address: Address,
    /// When it was first reported.
    pub at: Timestamp,
    /// The model that gave it.
    pub model: Option<String>,
    /// The largest of each count that was reported for it.
    pub tokens: Tokens,
    /// The part of its cache writes that is kept for an hour.
    pub cache_write_1h: u64,
    /// Its tier of service, unless that is the standard one.
    pub tier: Option<String>,
    /// What the agent says that it cost.
    pub recorded_cost: Option<Dollars>,
}

impl Response {
    /// A response without an id.
    pub fn unnamed(address: Address, at: Timestamp, model: Option<String>, tokens: Tokens) -> Self {
        Self {
            key: None,
            address,
            at,
            model,
            tokens,
            cache_write_1h: 0,
            tier: None,
            recorded_cost: None,
        }
    }

    /// Merges in another report of the same response.
    pub fn raise(&mut self, other: &Self) {
        self.tokens = self.tokens.larger(other.tokens);
        self.cache_write_1h = self.cache_write_1h.max(other.cache_write_1h);
        self.bill(other.tier.as_deref(), other.recorded_cost);
    }

    fn bill(&mut self, tier: Option<&str>, cost: Option<Dollars>) {
        self.tier = self.tier.take().or_else(|| tier.map(str::to_owned));
        self.recorded_cost = self.recorded_cost.max(cost);
    }
}

/// The responses of a track, each once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    responses: Vec<Response>,
    positions: HashMap<u64, usize>,
    totals: HashMap<String, CostTotal>,
}

/// A model's last running total, and how many responses came before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct CostTotal {
    tokens: Tokens,
    cost: Dollars,
    responses: usize,
}

impl Usage {
    /// The responses, in order of first report.
    pub fn responses(&self) -> &[Response] {
        &self.responses
    }

    /// The tokens of all responses.
    pub fn total(&self) -> Tokens {
        self.responses.iter().map(|response| response.tokens).sum()
    }

    /// Takes in a report, such as one from another track.
    pub fn add(&mut self, report: Response) {
        let next = self.responses.len();
        let position = report.key.map_or(next, |key| *self.positions.entry(key).or_insert(next));
        match self.responses.get_mut(position) {
            Some(known) => known.raise(&report),
            None => self.responses.push(report),
        }
    }

    /// Divides the growth of a model's running cost among the responses since its last total. The
    /// share of unrecorded requests, such as a subagent's, goes to no response.
    fn share(&mut self, model: &str, tokens: Tokens, cost: Dollars) {
        let now = CostTotal { tokens, cost, responses: self.responses.len() };
        let last = self.totals.insert(model.to_owned(), now).unwrap_or_default();
        let gained = tokens.since(last.tokens);
        let has_restarted = gained == tokens;
        let cost = f64::from(cost) - if has_restarted { 0.0 } else { f64::from(last.cost) };
        let meanwhile = self.responses.iter_mut().skip(last.responses);
        let own: Vec<_> = meanwhile.filter(|one| one.model.as_deref() == Some(model)).collect();
        let spent: Tokens = own.iter().map(|one| one.tokens).sum();
        let is_one_tier = own.windows(2).all(|pair| pair[0].tier == pair[1].tier);
        if is_one_tier && spent.larger(gained) == gained {
            for one in own {
                let share = cost * weight(one.tokens) / weight(gained);
                one.recorded_cost = one.recorded_cost.or(Dollars::try_from(share).ok());
            }
        }
    }
}

/// Weights tokens by their usual price relative to input. It affects the shares, not their sum.
fn weight(Tokens { input, output, cache_read, cache_write }: Tokens) -> f64 {
    input as f64 + output as f64 * 5.0 + cache_read as f64 * 0.1 + cache_write as f64 * 1.25
}

impl Projection for Usage {
    fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Usage { response, model, tokens, cache_write_1h, .. } => self.add(Response {
                key: response.as_ref().map(|id| digest("response", id)),
                cache_write_1h: cache_write_1h.unwrap_or(0),
                ..Response::unnamed(entry.address, entry.at, model.clone(), *tokens)
            }),
            Event::Billing { response, tier, cost, .. } => {
                let position = match response {
                    Some(id) => self.positions.get(&digest("response", id)).copied(),
                    None => self.responses.len().checked_sub(1),
                };
                if let Some(known) = position.and_then(|at| self.responses.get_mut(at)) {
                    known.bill(tier.as_deref(), *cost);
                }
            }
            Event::CostTotal { model, tokens, cost } => self.share(model, *tokens, *cost),
            _ => {}
        }
    }
}
