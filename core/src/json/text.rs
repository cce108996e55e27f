//! JSON that is read and written as text, so that its size alone decides the memory that it takes.

use serde::de::IgnoredAny;
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::scan::{measure, members};
use super::thin::{Part, unquoted};

/// A longer array or object is serialised a member at a time.
const PARSED_BYTES_MAX: usize = 16 << 10;
/// As deep as `serde_json` reads.
const LEVELS_MAX: usize = 127;
/// Every integer with fewer digits fits in 64 bits.
const LONG_DIGITS: usize = 19;

/// The text of one valid JSON value. It serialises as that value, without building it in memory.
#[derive(Clone, Copy, Debug)]
pub struct JsonText<'a>(&'a str);

impl<'a> JsonText<'a> {
    /// Checks that `text` is JSON.
    pub fn new(text: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice::<IgnoredAny>(text)?;
        std::str::from_utf8(text.trim_ascii()).map(Self).map_err(serde_json::Error::custom)
    }

    /// The text, without space around it.
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Its items, if it is an array.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        let items = members(self.0.as_bytes(), 0, None).map(move |item| Self(&self.0[item.value]));
        self.0.starts_with('[').then_some(items)
    }

    /// Its keys and their values, if it is an object.
    pub fn fields(self) -> Option<impl Iterator<Item = (String, Self)>> {
        let fields = members(self.0.as_bytes(), 0, None)
            .map(move |field| (unquoted(&self.0[field.key]), Self(&self.0[field.value])));
        self.0.starts_with('{').then_some(fields)
    }

    /// Whether it may hold a number that 64 bits cannot.
    pub fn has_long_number(self) -> bool {
        let (mut rest, mut digits) = (self.0.as_bytes(), 0);
        while let Some(byte) = rest.first().filter(|_| digits < LONG_DIGITS) {
            digits = if byte.is_ascii_digit() {
                digits + 1
            } else if *byte == b'.' {
                digits
            } else {
                0
            };
            rest = &rest[if *byte == b'"' { super::string_end(rest) } else { 1 }..];
        }
        digits == LONG_DIGITS
    }

    pub(super) fn nodes(self) -> usize {
        measure(self.0.as_bytes(), 0, |_, _| ()).1
    }
}

/// Chooses about `nodes` of the nodes in `text`. The largest arrays and objects stay text.
pub fn thin(text: JsonText<'_>, nodes: usize) -> Part<'_> {
    Part::of(text.0, nodes)
}

impl Serialize for JsonText<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Nested(*self, 0).serialize(to)
    }
}

/// A value, and the number of arrays and objects around it.
struct Nested<'a>(JsonText<'a>, usize);

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(text, level) = *self;
        if text.0.len() > PARSED_BYTES_MAX || text.has_long_number() {
            if level > LEVELS_MAX {
                return Err(S::Error::custom("recursion limit exceeded"));
            } else if let Some(items) = text.items() {
                return to.collect_seq(items.map(|item| Self(item, level + 1)));
            } else if let Some(fields) = text.fields() {
                return to.collect_map(fields.map(|(key, value)| (key, Self(value, level + 1))));
            } else if !text.0.starts_with('"') {
                // A parsed number would be rounded.
                return serde_json::from_str::<&RawValue>(text.0)
                    .map_err(S::Error::custom)?
                    .serialize(to);
            }
        }
        serde_json::from_str::<Value>(text.0).map_err(S::Error::custom)?.serialize(to)
    }
}
