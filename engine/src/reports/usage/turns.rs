//! Finding the turn that a response belongs to.

use std::collections::{BTreeMap, HashMap};

use turnseal_core::Address;

use crate::read::TurnIndex;

/// By the start of each stretch of a session's events: its end, and the id of its turn.
#[derive(Default)]
pub(super) struct Turns(BTreeMap<Address, (Address, String)>);

impl Turns {
    pub(super) fn new(index: &TurnIndex) -> Self {
        // A turn can be read from one channel, and take its tokens from another.
        let merged = index.merged.iter().flatten();
        let shown: HashMap<_, _> = merged.map(|shown| (shown.usage_from, shown.turn)).collect();
        let mut runs = BTreeMap::new();
        for (track, turns) in index.tracks.iter().enumerate() {
            for (place, head) in turns.heads.iter().enumerate() {
                let shown = (shown.get(&(track, place)))
                    .and_then(|(track, place)| index.tracks.get(*track)?.heads.get(*place));
                let id = &shown.unwrap_or(head).id;
                runs.extend(head.runs.iter().map(|run| (*run.start(), (*run.end(), id.clone()))));
            }
        }
        Self(runs)
    }

    pub(super) fn at(&self, address: Address) -> Option<&str> {
        // Tracks can interleave, so a nearer stretch of another may have ended already.
        let mut earlier = self.0.range(..=address).rev().map(|(_, run)| run);
        earlier.find(|(end, _)| *end >= address).map(|(_, id)| id.as_str())
    }
}
