//! Reads `extra.turnseal`, where turnseal's own exports put what ATIF has no field for.

use turnseal_core::{Detail, Item};

use super::Reader;
use crate::json::Json;
use crate::sink::Sink;

/// The item that a step or a call stands for, without its input and output.
pub(super) fn item(holder: Json) -> Option<Item> {
    let own = Some(holder.get("extra").get("turnseal")).filter(|own| own.is_object())?;
    serde_json::from_value(own.to_input()?).ok()
}

impl Reader {
    /// A step that is one item: a message to the model, the user's command, an approval, a notice.
    pub(super) fn own_step(&self, step: Json, item: Item, sink: &mut Sink) {
        let Item { mut detail, status, text, .. } = item;
        match (&detail, self.is_sidechain(step)) {
            (Detail::UserMessage, false) => return sink.start_turn(Some(text)),
            (Detail::UserMessage, true) => detail = Detail::AgentMessage,
            (Detail::AgentMessage, false) => sink.start_turn(None),
            _ => {}
        }
        let result = step.get("observation").get("results").items().next();
        let output = result.map(|result| result.get("content").joined_text());
        let item = Item { status, output, ..sink.item(detail, text) };
        self.put(step, item, sink);
    }
}
