//! Finds the piece of text in a line of a streaming protocol, so that the pieces can be joined.
//!
//! This module knows the field names of each agent's deltas. It matches keys at any depth, so a
//! wrapper or a truncated line changes nothing.
//!
//! | Writer | The piece |
//! | --- | --- |
//! | Claude Code | `text`, `thinking` or `partial_json` of a `content_block_delta` |
//! | Codex, OpenCode | `delta` |
//! | Codex 0.29, for a command's output | `chunk`, a list of bytes |
//! | ACP | `text` of a `sessionUpdate` that ends in `_chunk` |
//! | ACP, for a terminal's output | `data`, in base64 |
//! | turnseal | `text` of a `text_delta` or `reasoning_delta` |

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use memchr::memmem;

use crate::json::{Field, Level, Role, Unfolded};
use crate::places::Places;

/// Keys that identify the session or thread of a text. Claude Code adds the `index` of a block.
const OWNER: [&str; 5] = ["session_id", "parent_tool_use_id", "sessionId", "sessionID", "threadId"];
/// Keys that tell apart the texts of one session or thread.
const SUBJECT: [&str; 14] = [
    "type",
    "method",
    "sessionUpdate",
    "itemId",
    "item_id",
    "call_id",
    "stream",
    "toolCallId",
    "terminalId",
    "messageId",
    "messageID",
    "assistantMessageID",
    "partID",
    "field",
];
/// Keys that may hold the piece.
const PIECES: [&str; 5] = ["delta", "text", "thinking", "partial_json", "data"];
/// Later strings under one key neither are a piece nor name its text.
const STRINGS_MAX: usize = 64;

/// One line, read for its delta.
pub(crate) struct Line<'a> {
    raw: &'a [u8],
    json: Unfolded,
    places: OnceCell<Places<'a>>,
}

/// A line's piece of text.
pub(crate) struct Delta {
    pub(crate) key: &'static str,
    pub(crate) text: Vec<u8>,
    place: Place,
}

enum Place {
    /// A string, within the unfolded line.
    Text(Range<usize>),
    /// A list of bytes, within the line itself.
    Bytes(Range<usize>),
    /// A string in base64, within the unfolded line.
    Encoded(Range<usize>),
}

/// A quick test that nearly every line of a transcript fails.
pub(crate) fn may_matter(line: &[u8]) -> bool {
    static SIGNS: LazyLock<[memmem::Finder; 4]> = LazyLock::new(|| {
        ["delta\"", "_chunk\"", "_block_start\"", "terminal_update\""].map(memmem::Finder::new)
    });
    SIGNS.iter().any(|sign| sign.find(line).is_some())
}

impl<'a> Line<'a> {
    pub(crate) fn new(raw: &'a [u8]) -> Self {
        let mut counts = [0; PIECES.len() + OWNER.len() + SUBJECT.len()];
        let keep = |text: &mut [u8], field: &Field| {
            if field.key == field.text || field.role == Role::Number {
                return false;
            }
            let mut keys = PIECES.iter().chain(&OWNER).chain(&SUBJECT);
            let found = keys.position(|key| *key.as_bytes() == text[field.key.clone()]);
            found.is_some_and(|at| {
                counts[at] += 1;
                counts[at] <= STRINGS_MAX
            })
        };
        Self { raw, json: Unfolded::new(raw, Level::default(), keep), places: OnceCell::new() }
    }

    pub(crate) fn delta(&self) -> Option<Delta> {
        let is_a = |key, end: &str| self.values(key).any(|value| value.ends_with(end.as_bytes()));
        if self.values("sessionUpdate").any(|kind| kind.starts_with(b"terminal_")) {
            let span = self.fields("data").next()?.text.clone();
            let data = self.json.text[span.clone()].split(|byte| *byte == b'=').next()?;
            let text = STANDARD_NO_PAD.decode(data).ok()?;
            return Some(Delta { key: "data", text, place: Place::Encoded(span) });
        }
        let keys: &[&'static str] = if is_a("type", "_delta")
            || is_a("type", ".delta")
            || is_a("sessionUpdate", "_chunk")
        {
            &["delta", "text", "thinking", "partial_json"]
        } else {
            &["delta"]
        };
        let string = keys.iter().find_map(|key| Some((*key, self.fields(key).next()?)));
        if let Some((key, Field { text, .. })) = string {
            let place = Place::Text(text.clone());
            return Some(Delta { key, text: self.json.text[text.clone()].to_vec(), place });
        }
        let rest = self.after("\"chunk\"").filter(|rest| rest.starts_with(b"["))?;
        let (start, len) = (self.raw.len() - rest.len(), memchr::memchr(b']', rest)? + 1);
        let text = serde_json::from_slice(&rest[..len]).ok()?;
        Some(Delta { key: "chunk", text, place: Place::Bytes(start..start + len) })
    }

    /// Whether its owner begins a new text, so that the earlier ones are complete.
    pub(crate) fn starts_text(&self) -> bool {
        self.values("type").any(|kind| kind == b"content_block_start")
    }

    pub(crate) fn owner(&self) -> Vec<u8> {
        let index = self.after("\"index\"").unwrap_or_default();
        let digits = index.iter().copied().take_while(u8::is_ascii_digit);
        self.name(&OWNER).into_iter().chain(digits).collect()
    }

    pub(crate) fn subject(&self) -> Vec<u8> {
        self.name(&SUBJECT)
    }

    /// The stretch of the line to mask for `span` of its delta, and whether it must become a string.
    pub(crate) fn place(&self, delta: &Delta, span: Range<usize>) -> (Range<usize>, bool) {
        match &delta.place {
            Place::Text(text) => {
                (self.raw_span(text.start + span.start..text.start + span.end), false)
            }
            Place::Encoded(whole) => (self.raw_span(whole.clone()), false),
            Place::Bytes(list) => (list.clone(), true),
        }
    }

    /// The place of `tail` in a line that repeats the whole text so far, as early OpenCode does.
    pub(crate) fn restated(&self, delta: &Delta, tail: &[u8]) -> Option<Range<usize>> {
        let whole = self.fields("text").next().filter(|_| delta.key == "delta")?.text.clone();
        let start = whole.start + self.json.text[whole.clone()].strip_suffix(tail)?.len();
        Some(self.raw_span(start..whole.end))
    }

    fn raw_span(&self, span: Range<usize>) -> Range<usize> {
        let places = self.places.get_or_init(|| Places::new(self.raw));
        places.of(span.start)..places.of(span.end)
    }

    /// The strings under `key`, which must be in one of this module's lists.
    fn fields(&self, key: &str) -> impl Iterator<Item = &Field> {
        let is_under = move |field: &&Field| self.json.text[field.key.clone()] == *key.as_bytes();
        self.json.fields.iter().filter(is_under)
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &[u8]> {
        self.fields(key).map(|field| &self.json.text[field.text.clone()])
    }

    fn name(&self, keys: &[&str]) -> Vec<u8> {
        keys.iter().flat_map(|key| self.values(key)).collect::<Vec<_>>().join(&0)
    }

    /// The rest of the line from the value of a key that is given with its quotes.
    fn after(&self, key: &str) -> Option<&'a [u8]> {
        memmem::find_iter(self.raw, key).find_map(|at| {
            let rest = self.raw[at + key.len()..].trim_ascii_start();
            Some(rest.strip_prefix(b":")?.trim_ascii_start())
        })
    }
}
