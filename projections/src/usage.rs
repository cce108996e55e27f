//! Tokens, by response.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Timestamp, Tokens};

use crate::{Projection, digest};

/// One response of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// A digest of its id, which its copies in other sessions share.
    pub key: Option<u64>,
    /// When it was first reported.
    pub at: Timestamp,
    /// The model that gave it.
    pub model: Option<String>,
    /// The largest of each count that was reported for it.
    pub tokens: Tokens,
}

impl Response {
    /// Tokens that no response's id stands for.
    pub fn unnamed(at: Timestamp, model: Option<String>, tokens: Tokens) -> Self {
        Self { key: None, at, model, tokens }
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
            Some(known) => known.tokens = known.tokens.larger(report.tokens),
            None => self.responses.push(report),
        }
    }
}

impl Projection for Usage {
    fn apply(&mut self, entry: &Entry) {
        if let Event::Usage { response, model, tokens, .. } = &entry.event {
            let key = response.as_ref().map(|id| digest("response", id));
            self.add(Response { key, at: entry.at, model: model.clone(), tokens: *tokens });
        }
    }
}
