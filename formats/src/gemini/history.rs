//! Marks turns as undone when Gemini CLI removes their messages from the conversation.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The last turn whose prompt has not been erased. Each remembers the one before it.
    last_kept: TurnNumber,
    /// Whether a summary has just come. The messages that outlast it are then written again under
    /// new ids, and the old ones removed.
    pub(super) is_compacting: bool,
}

/// Holds the turn in which a message first appeared.
pub(super) fn message_key(id: &str) -> Key {
    Key::new("message", id)
}

fn prompt_key(id: &str) -> Key {
    Key::new("prompt", id)
}

fn previous_key(turn: TurnNumber) -> Key {
    Key::new("previous", turn.to_le_bytes())
}

fn turns_begun_by<'a>(ids: impl Iterator<Item = &'a str>, sink: &mut Sink) -> HashSet<TurnNumber> {
    ids.filter_map(|id| sink.memory.recall(prompt_key(id))).collect()
}

impl History {
    /// Notes that the message `id` has begun the current turn.
    pub(super) fn prompted(&mut self, id: Option<&str>, sink: &mut Sink) {
        let Some(id) = id else { return };
        let turn = sink.numbering.turn;
        sink.memory.remember(prompt_key(id), turn);
        sink.memory.remember(previous_key(turn), std::mem::replace(&mut self.last_kept, turn));
    }

    /// Erases a message and all after it; or everything, if there is no such message.
    pub(super) fn rewind(&mut self, id: &str, sink: &mut Sink) {
        let first = sink
            .memory
            .recall(prompt_key(id))
            .unwrap_or_else(|| sink.memory.recall(message_key(id)).unwrap_or(0).saturating_add(1));
        self.erase(|turn| turn >= first, sink);
    }

    pub(super) fn remove(&mut self, ids: Json, sink: &mut Sink) {
        if !self.is_compacting {
            let removed = turns_begun_by(ids.items().filter_map(Json::str), sink);
            self.erase(|turn| removed.contains(&turn), sink);
        }
    }

    pub(super) fn keep_only(&mut self, messages: Json, sink: &mut Sink) {
        let kept = turns_begun_by(messages.items().filter_map(|message| message.text("id")), sink);
        self.erase(|turn| !kept.contains(&turn), sink);
    }

    /// Undoes the latest turns that are gone. Removing earlier ones only shortens the model's
    /// context.
    fn erase(&mut self, is_gone: impl Fn(TurnNumber) -> bool, sink: &mut Sink) {
        let mut first = None;
        while self.last_kept > 0 && is_gone(self.last_kept) {
            first = Some(self.last_kept);
            let previous = sink.memory.recall(previous_key(self.last_kept));
            self.last_kept = previous.filter(|turn| *turn < self.last_kept).unwrap_or(0);
        }
        if let Some(first) = first {
            sink.undo_from(first);
            sink.numbering.open = false;
        }
    }
}
