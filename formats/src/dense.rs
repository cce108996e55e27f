//! Reads a line that has too many values to give each a node.
//!
//! The parser gets a skeleton of the line, without its largest arrays and objects. Those are then
//! put on the parser's tape as text. Usually they are a call's input or output, which a reader only
//! passes on. If it looks into one for something that may be there, that is noted, so that the line
//! does not count as read.

use std::cell::Cell;

use simd_json::Node;
use turnseal_core::json::{JsonText, LINE_NODES, Part, REST_KEY, thin};

/// On the tape, text is the only string in an array of this length.
const TEXT_LEN: usize = usize::MAX;

thread_local! {
    static HAS_MISSED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Skeleton<'a> {
    pub(crate) json: String,
    /// The string that stands for each text. It is the line's hash, so the line does not hold it.
    stand_in: String,
    /// Arrays, objects, and runs of an object's fields.
    texts: Vec<&'a str>,
}

impl<'a> Skeleton<'a> {
    pub(crate) fn of(line: JsonText<'a>) -> Self {
        let stand_in = format!("{:x}", xxhash_rust::xxh3::xxh3_128(line.as_str().as_bytes()));
        let mut skeleton = Self { json: String::new(), stand_in, texts: Vec::new() };
        skeleton.write(&thin(line, LINE_NODES));
        skeleton
    }

    fn write(&mut self, part: &Part<'a>) {
        let comma = |at: usize| if at == 0 { "" } else { "," };
        match part {
            Part::Whole(text) => self.json.push_str(text),
            Part::Text(text) => {
                self.json.extend(["[\"", self.stand_in.as_str(), "\"]"]);
                self.texts.push(text);
            }
            Part::Array(items) => {
                self.json.push('[');
                for (at, item) in items.iter().enumerate() {
                    self.json.push_str(comma(at));
                    self.write(item);
                }
                self.json.push(']');
            }
            Part::Object(fields, rest) => {
                self.json.push('{');
                for (at, (key, value)) in fields.iter().enumerate() {
                    self.json.extend([comma(at), *key, ":"]);
                    self.write(value);
                }
                if let Some(rest) = rest {
                    self.json.extend([comma(fields.len()), "\"", REST_KEY, "\":"]);
                    self.write(&Part::Text(rest));
                }
                self.json.push('}');
            }
        }
    }

    /// Puts the texts on the tape of [`Skeleton::json`].
    pub(crate) fn fill<'t>(&'t self, tape: &mut [Node<'t>]) {
        let mut texts = self.texts.iter();
        for at in 1..tape.len() {
            if matches!(tape[at], Node::String(text) if text == self.stand_in)
                && let Some(text) = texts.next()
            {
                tape[at - 1] = Node::Array { len: TEXT_LEN, count: 1 };
                tape[at] = Node::String(text);
            }
        }
    }
}

/// The text of a value that was left as text.
pub(crate) fn text<'a>(value: &[Node<'a>]) -> Option<&'a str> {
    match value {
        [Node::Array { len: TEXT_LEN, .. }, Node::String(text)] => Some(text),
        _ => None,
    }
}

/// Notes that a reader wanted the items of `text`, if they can tell it anything.
pub(crate) fn note_items(text: &str) {
    if text.starts_with('[') && text.contains('"') {
        HAS_MISSED.set(true);
    }
}

/// Notes that a reader wanted the field `key` of `value`, or all, if that may have been left as text.
pub(crate) fn note_missing(value: &[Node], key: Option<&str>) {
    let fields = match value {
        [Node::Array { len: TEXT_LEN, .. }, Node::String(text)] if text.starts_with('{') => text,
        [Node::Object { .. }, .., Node::Array { len: TEXT_LEN, .. }, Node::String(text)]
            if text.starts_with('"') =>
        {
            text
        }
        _ => return,
    };
    let holds = |text: &str| memchr::memmem::find(fields.as_bytes(), text.as_bytes()).is_some();
    if key.is_none_or(|key| holds(&format!("\"{key}\"")) || holds("\\u00")) {
        HAS_MISSED.set(true);
    }
}

/// Notes that a reader passed on a value with parts hidden that others may look for.
pub(crate) fn note_hidden() {
    HAS_MISSED.set(true);
}

/// Whether a reader on this thread may have missed something since the last call.
pub(crate) fn take_note() -> bool {
    HAS_MISSED.take()
}
