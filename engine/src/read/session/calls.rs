//! Reading turns with each item's model and last record, which diff and blame need.

use std::collections::HashMap;

use turnseal_core::{Event, Seq};
use turnseal_projections::{Projection, Turn, TurnBody};

use super::Session;
use crate::Result;
use crate::journal::Records;

/// Reads turns one at a time.
pub(crate) struct Calls<'a> {
    session: &'a Session,
    records: Records,
}

/// What a [`Turn`] does not say of one of its items.
pub(crate) struct ItemFacts {
    pub(crate) model: Option<String>,
    /// The record that last updated the item.
    pub(crate) result: Seq,
}

impl Session {
    pub(crate) fn calls(&self) -> Calls<'_> {
        Calls { session: self, records: self.records() }
    }
}

impl<'a> Calls<'a> {
    /// The position and id of each turn, oldest first.
    pub(crate) fn turns(&self) -> Vec<(usize, &'a str)> {
        let session = self.session;
        session.order.all().into_iter().map(|at| (at, session.head(at).id.as_str())).collect()
    }

    /// The turn at `position`, and the facts about each of its items.
    pub(crate) async fn turn(&mut self, position: usize) -> Result<(Turn, Vec<ItemFacts>)> {
        let (index, head) = (&self.session.index, self.session.head(position));
        let entries = index.entries(&index.turns[position], &head.runs, &mut self.records).await?;
        let (mut body, mut models, mut results) = (TurnBody::default(), Vec::new(), HashMap::new());
        let mut routed = match &self.session.summary.models[..] {
            [only] => Some(only),
            _ => None,
        };
        for entry in &entries {
            body.apply(entry);
            let seq = entry.address.seq;
            match &entry.event {
                Event::Usage { model: Some(model), .. } => models.push((seq, model)),
                Event::Route(route) => routed = route.model.as_ref().or(routed),
                Event::Item { item, .. } => drop(results.insert(item.id.as_str(), seq)),
                Event::ItemUpdated { update, .. } => drop(results.insert(&update.id, seq)),
                _ => {}
            }
        }
        let seqs = body.seqs().to_vec();
        let turn = body.into_turn(head);
        let each = turn.items.iter().zip(seqs).map(|(entry, seq)| {
            // A response's tokens are reported with its calls, or after them.
            let report = models.get(models.partition_point(|(at, _)| *at < seq)).or(models.last());
            let id = entry.item.id.get(turn.id.len() + 1..).unwrap_or("");
            ItemFacts {
                model: report.map(|(_, model)| *model).or(routed).cloned(),
                result: results.get(id).copied().unwrap_or(seq),
            }
        });
        let facts = each.collect();
        Ok((turn, facts))
    }

    pub(crate) async fn record(&mut self, seq: Seq) -> Result<Vec<u8>> {
        let stretch = self.records.next(&mut (seq..seq + 1)).await?;
        let payload = stretch.and_then(|one| Some(one.iter().next()?.1.payload.to_vec()));
        Ok(payload.unwrap_or_default())
    }

    pub(crate) fn is_damaged(&self) -> bool {
        !self.records.lost.is_empty()
    }
}
