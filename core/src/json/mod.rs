//! Limits and repairs that apply wherever turnseal reads JSON.

mod scan;
#[cfg(test)]
mod tests;
mod text;
mod thin;

use serde::de::Error;
use serde_json::{Map, Result, Value};

pub use self::scan::{has_more_nodes, string_end};
pub use self::text::{JsonText, thin};
pub use self::thin::{Part, REST_KEY};

/// The deepest nesting that is decoded.
pub const DEPTH_MAX: usize = 128;
/// The most nodes (keys, values, arrays and objects) in free-form JSON, such as a call's input.
pub const NODES_MAX: usize = 100_000;
/// The most nodes in a typed event. Up to here, an event is always read whole.
pub const EVENT_NODES_MAX: usize = 1_000_000;
/// How many nodes are kept of free-form JSON that has more.
const KEPT_NODES: usize = 10_000;
/// Any line may have this many nodes.
pub const LINE_NODES: usize = 250_000;
/// A longer line may have one node for this many bytes.
const NODE_BYTES_MIN: usize = 32;

/// The most nodes that a line of this many bytes may have.
pub fn line_nodes_max(bytes: usize) -> usize {
    LINE_NODES.max(bytes / NODE_BYTES_MIN)
}

/// Parses free-form JSON. Past [`NODES_MAX`], its largest arrays and objects become strings of
/// their text.
pub fn value(json: &[u8]) -> Result<Value> {
    match has_more_nodes(json, NODES_MAX) {
        true => Ok(thin(JsonText::new(json)?, KEPT_NODES).to_value()),
        false => serde_json::from_slice(json),
    }
}

impl JsonText<'_> {
    /// The value. Past 100,000 nodes, its largest arrays and objects become strings of their text.
    pub fn to_value(self) -> Result<Value> {
        value(self.as_str().as_bytes())
    }
}

/// Parses a stored event that is too dense to read whole. Its free-form fields are read as by
/// [`value`].
pub(crate) fn thinned_event(json: &[u8]) -> Result<Value> {
    let (mut kept, mut room) = (Map::new(), EVENT_NODES_MAX);
    for (key, text) in JsonText::new(json)?.fields().into_iter().flatten() {
        let is_free = ["input", "data", "state"].contains(&key.as_str());
        let nodes = 1 + if is_free { 1 } else { text.nodes() };
        let too_many =
            || serde_json::Error::custom(format_args!("`{key:.40}` holds too many values"));
        room = room.checked_sub(nodes).ok_or_else(too_many)?;
        let field = if is_free { text.to_value() } else { serde_json::from_str(text.as_str()) };
        kept.insert(key, field?);
    }
    Ok(kept.into())
}

/// Turns each unpaired surrogate escape into that of U+FFFD.
///
/// JavaScript programs cut strings inside a pair, and write the half that is left.
pub fn replace_lone_surrogates(text: &mut [u8]) {
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut from = 0;
    while let Some(found) = text.get(from..).and_then(|rest| memchr::memmem::find(rest, b"\\u")) {
        let at = from + found;
        from = at + 2;
        if text[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1 {
            continue;
        }
        match (unit(text, at), unit(text, at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => from = at + 12,
            (Some(0xD800..=0xDFFF), _) => text[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
    }
}
