//! Tokens, by response.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Address, Entry, Event, Timestamp, Tokens};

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
}

impl Response {
    /// Tokens that no response's id stands for.
    pub fn unnamed(address: Address, at: Timestamp, model: Option<String>, tokens: Tokens) -> Self {
        Self { key: None, address, at, model, tokens, cache_write_1h: 0 }
    }

    /// Takes in another report of the same response.
    pub fn raise(&mut self, other: &Self) {
        self.tokens = self.tokens.larger(other.tokens);
        self.cache_write_1h = self.cache_write_1h.max(other.cache_write_1h);
    }
}

/// The responses of a strand, each once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    responses: Vec<Response>,
    positions: HashMap<u64, usize>,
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

    /// Takes in a report, such as one from another strand.
    pub fn add(&mut self, report: Response) {
        let next = self.responses.len();
        let position = report.key.map_or(next, |key| *self.positions.entry(key).or_insert(next));
        match self.responses.get_mut(position) {
            Some(known) => known.raise(&report),
            None => self.responses.push(report),
        }
    }
}

impl Projection for Usage {
    fn apply(&mut self, entry: &Entry) {
        if let Event::Usage { response, model, tokens, cache_write_1h, .. } = &entry.event {
            let key = response.as_ref().map(|id| digest("response", id));
            self.add(Response {
                key,
                address: entry.address,
                at: entry.at,
                model: model.clone(),
                tokens: *tokens,
                cache_write_1h: cache_write_1h.unwrap_or(0),
            });
        }
    }
}
