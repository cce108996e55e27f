//! Assigns each event to its turn.

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event};

/// The id, within its turn, of the prompt that a turn was queued or started with.
pub(crate) const PROMPT_ID: &str = "prompt";

/// The id of a turn that begins at record `seq` without one of its own.
pub fn turn_id_at(seq: turnseal_core::Seq) -> String {
    format!("turn-{seq}")
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Router {
    current: Option<String>,
    /// The id of the last queued turn, kept so that [`Router::route`] can return a reference.
    queued: String,
}

impl Router {
    pub(crate) fn current(&self) -> Option<&str> {
        self.current.as_deref()
    }

    /// The event's turn, if it has one. Content that precedes every turn starts one.
    pub(crate) fn route<'a>(&'a mut self, entry: &'a Entry) -> Option<&'a str> {
        let named =
            |turn: &Option<String>| turn.clone().unwrap_or_else(|| turn_id_at(entry.address.seq));
        let turn = match &entry.event {
            Event::TurnQueued { turn, .. } => {
                self.queued = named(turn);
                return Some(&self.queued);
            }
            Event::TurnStarted { turn, .. } => return Some(self.current.insert(named(turn))),
            Event::TextDelta { turn, .. }
            | Event::ReasoningDelta { turn, .. }
            | Event::Item { turn, .. } => {
                self.current.get_or_insert_with(|| named(turn));
                turn
            }
            Event::TurnCancelling { turn }
            | Event::TurnEnded { turn, .. }
            | Event::ItemUpdated { turn, .. }
            | Event::TurnWaiting { turn, .. }
            | Event::TurnResumed { turn, .. }
            | Event::Usage { turn, .. }
            | Event::Billing { turn, .. }
            | Event::UsageTotal { turn, .. } => turn,
            _ => return None,
        };
        turn.as_deref().or(self.current())
    }
}
