//! Replies, thoughts, summaries and other sessions' messages, whole or in chunks.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Item, ItemStatus, ItemUpdate};

use super::output::Output;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Messages {
    /// The reply or thought that is streaming, where the agent names it.
    streaming: Option<String>,
    /// The item, of a kind that has no deltas, whose chunks are being gathered.
    gathering: Option<(TurnNumber, String, Output)>,
}

const COMPACTION: &str = "compaction/";

fn spoken(update: Json) -> (Detail, Option<String>) {
    let (detail, kind) = match update.text("sessionUpdate").unwrap_or("") {
        "agent_thought" | "agent_thought_chunk" => (Detail::Reasoning, "thought"),
        "session_message" | "session_message_chunk" => (Detail::AgentMessage, "note"),
        _ => (Detail::AssistantMessage, "message"),
    };
    (detail, update.text("messageId").map(|id| format!("{kind}/{id}")))
}

fn is_new(id: &str, sink: &mut Sink) -> bool {
    let turn = sink.some_turn();
    sink.memory.is_new(Key::new("message", id).and(turn.to_le_bytes()))
}

impl Messages {
    /// Without `content`, it leaves the message as it is.
    pub(super) fn whole(&mut self, update: Json, sink: &mut Sink) {
        if update.fields().any(|(key, _)| key == "content") {
            let (detail, id) = spoken(update);
            let id = id.unwrap_or_else(|| sink.item(Detail::Notice, "").id);
            self.flush(sink);
            is_new(&id, sink);
            sink.put(Item::new(id, detail, update.get("content").joined_text()));
        }
    }

    pub(super) fn chunk(&mut self, update: Json, sink: &mut Sink) {
        let (content, (detail, id)) = (update.get("content"), spoken(update));
        let Some(text) = content.get("text").str().map(str::to_owned) else {
            let name = content.text("uri").unwrap_or(content.kind());
            return sink.say(Detail::Notice, format!("sent {name}"));
        };
        if detail == Detail::AgentMessage {
            return self.gather(id.unwrap_or_default(), &text, sink);
        }
        let is_reasoning = detail == Detail::Reasoning;
        sink.some_turn();
        if id != self.streaming {
            self.streaming.clone_from(&id);
            // A message that goes on after another item does so as a new one.
            let id = id.filter(|id| is_new(id, sink));
            let id = id.unwrap_or_else(|| sink.item(Detail::Notice, "").id);
            sink.put(Item { status: ItemStatus::InProgress, ..Item::new(id, detail, "") });
        }
        sink.events.push(match is_reasoning {
            true => Event::ReasoningDelta { turn: None, text },
            false => Event::text(text),
        });
    }

    /// A `compaction_update` or a `compaction_summary_chunk`.
    pub(super) fn compaction(&mut self, update: Json, sink: &mut Sink) {
        let id = format!("{COMPACTION}{}", update.text("compactionId").unwrap_or(""));
        if is_new(&id, sink) {
            sink.put(Item::new(&id, Detail::Compaction, ""));
        }
        if let Some(text) = update.get("content").text("text") {
            return self.gather(id, text, sink);
        }
        self.flush(sink);
        let status = match update.text("status") {
            Some("failed") => ItemStatus::Failed,
            Some("cancelled") => ItemStatus::Cancelled,
            _ => ItemStatus::Completed,
        };
        let output = Some(update.get("summary").joined_text()).filter(|text| !text.is_empty());
        sink.events.push(ItemUpdate { output, ..ItemUpdate::ended(id, status) }.into());
    }

    fn gather(&mut self, id: String, text: &str, sink: &mut Sink) {
        if self.gathering.as_ref().is_some_and(|(_, held, _)| *held != id) {
            self.flush(sink);
        }
        let turn = sink.some_turn();
        let (turn, id, output) = self.gathering.get_or_insert((turn, id, Output::default()));
        output.push(text.as_bytes(), (*turn, id), sink);
    }

    /// Emits the chunks that have been gathered.
    pub(super) fn flush(&mut self, sink: &mut Sink) {
        match self.gathering.take() {
            Some((turn, id, output)) if id.starts_with(COMPACTION) => {
                let output = Some(output.text());
                sink.update(turn, ItemUpdate { id, output, ..ItemUpdate::default() });
            }
            Some((turn, id, output)) => {
                let id = if is_new(&id, sink) { id } else { sink.item(Detail::Notice, "").id };
                sink.put_in(turn, Item::new(id, Detail::AgentMessage, output.text()));
            }
            None => {}
        }
    }
}
