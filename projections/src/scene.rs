//! Scenes: turns with the steps by which their items changed, for playback in the viewer.

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Seq, Timestamp};

use crate::router::PROMPT_ID;
use crate::{Projection, Turn, TurnBody, TurnHead};

/// Deltas that follow a step this closely are a part of it.
const STEP_MILLIS: i64 = 100;

/// A turn, ready to be played back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// The turn as it stands.
    pub turn: Turn,
    /// The changes to its items, in order.
    pub steps: Vec<SceneStep>,
    /// Events about the session's settings and environment, each with the number of steps before
    /// it.
    pub asides: Vec<(usize, Event)>,
}

/// One change to an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SceneStep {
    /// The item's place in [`Turn::items`].
    pub item: usize,
    /// The record that tells of the change.
    pub seq: Seq,
    /// When it happened.
    pub at: Timestamp,
    /// If the item's text is streaming, how many of its bytes have come.
    pub text_bytes: Option<usize>,
}

/// Builds a [`Scene`] from one turn's events and those just before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SceneBody {
    body: TurnBody,
    steps: Vec<SceneStep>,
    asides: Vec<(usize, Event)>,
}

impl SceneBody {
    /// The scene of the turn that `head` describes.
    pub fn into_scene(self, head: &TurnHead) -> Scene {
        Scene { turn: self.body.into_turn(head), steps: self.steps, asides: self.asides }
    }
}

impl Projection for SceneBody {
    fn apply(&mut self, entry: &Entry) {
        self.body.apply(entry);
        let changed = match &entry.event {
            Event::TurnQueued { prompt: Some(_), .. }
            | Event::TurnStarted { prompt: Some(_), .. } => self.body.find(PROMPT_ID),
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } => self.body.last(),
            Event::Item { item, .. } => self.body.find(&item.id),
            Event::ItemUpdated { update, .. } => self.body.find(&update.id),
            Event::SessionInfo(_)
            | Event::Route(_)
            | Event::Setting { .. }
            | Event::RunStarted(_)
            | Event::RunEnded(_)
            | Event::EnvironmentRecorded { .. }
            | Event::EnvironmentPatched { .. }
            | Event::EnvironmentNoted { .. }
            | Event::EnvironmentCleared
            | Event::SetupMarker { .. } => {
                return self.asides.push((self.steps.len(), entry.event.clone()));
            }
            _ => None,
        };
        let Some((item, changed)) = changed else { return };
        let text_bytes = changed.is_streaming().then_some(changed.text.len());
        let mut step = SceneStep { item, seq: entry.address.seq, at: entry.at, text_bytes };
        let goes_on = |last: &mut SceneStep| {
            last.item == item
                && last.text_bytes.and(text_bytes).is_some()
                && entry.at.millis() - last.at.millis() < STEP_MILLIS
        };
        step.at = self.steps.pop_if(goes_on).map_or(step.at, |last| last.at);
        self.steps.push(step);
    }
}
