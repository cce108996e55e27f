//! Collects output that arrives in pieces.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Item};

use crate::sink::{Sink, TurnNumber};

/// Held output is copied into every snapshot, so it is bounded.
const HELD_BYTES_MAX: usize = 64 << 10;

/// The bytes so far. A piece can end within a character.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Output {
    bytes: Vec<u8>,
    is_untold: bool,
}

impl Output {
    /// Adds a piece of the output of `item`. Of a long one, the earlier parts become items below it.
    pub(super) fn push(&mut self, piece: &[u8], (turn, item): (TurnNumber, &str), sink: &mut Sink) {
        if self.bytes.len() > HELD_BYTES_MAX {
            let end = memchr::memrchr(b'\n', &self.bytes).map_or(self.bytes.len(), |at| at + 1);
            let output = Some(String::from_utf8_lossy(&self.bytes[..end]).into_owned());
            self.bytes.drain(..end);
            let number = sink.item(Detail::Notice, "").id;
            let id = format!("{item}/{}{number}", sink.numbering.turn);
            let earlier = Item::new(id, Detail::Notice, "earlier output");
            sink.put_in(turn, Item { output, parent: Some(item.to_owned()), ..earlier });
        }
        self.bytes.extend_from_slice(piece);
        self.is_untold = true;
    }

    pub(super) fn replace(&mut self, bytes: Vec<u8>) {
        *self = Self { bytes, is_untold: true };
    }

    /// All that is held, if it has changed since it was last asked for.
    pub(super) fn news(&mut self) -> Option<String> {
        std::mem::take(&mut self.is_untold).then(|| self.text())
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
