//! Joins a character whose UTF-16 halves arrive in two deltas, as JavaScript may cut it.

use std::borrow::Cow;

use crate::{Event, InvalidEvent};

const ESCAPE_BYTES: usize = 6;

/// Reads the events of one stream. If a delta ends with half a character, the next gets it whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventParser {
    /// The escape of the first half, which has been taken off its delta.
    held: Option<[u8; ESCAPE_BYTES]>,
}

impl EventParser {
    /// Like [`Event::parse`], for the stream's next event.
    pub fn parse(&mut self, json: &str) -> Result<Event, InvalidEvent> {
        let alone = Event::parse(json)?;
        let (Event::TextDelta { text, .. } | Event::ReasoningDelta { text, .. }) = &alone else {
            return Ok(alone);
        };
        if text.is_empty() || self.held.is_none() && !text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(alone);
        }
        let is_widowed = self.held.is_some() && !text.starts_with(char::REPLACEMENT_CHARACTER);
        let mut event = Event::parse(&String::from_utf8_lossy(&self.join(json.as_bytes())))?;
        if let Event::TextDelta { text, .. } | Event::ReasoningDelta { text, .. } = &mut event
            && is_widowed
        {
            text.insert(0, char::REPLACEMENT_CHARACTER);
        }
        Ok(event)
    }

    /// The JSON of a delta, with the held half put before a string that begins with the other, and
    /// without a first half at the end of a string. That one is held in turn.
    pub fn join<'a>(&mut self, json: &'a [u8]) -> Cow<'a, [u8]> {
        let held = self.held.take();
        if memchr::memmem::find(json, b"\\u").is_none() {
            return json.into();
        }
        let (mut joined, mut rest) = (Vec::with_capacity(json.len() + ESCAPE_BYTES), json);
        while let Some(start) = memchr::memchr(b'"', rest) {
            let end = start + crate::json::string_end(&rest[start..]);
            let Some(mut text) = rest.get(start + 1..end - 1) else { break };
            joined.extend(&rest[..=start]);
            if matches!(text.first_chunk().and_then(unit), Some(0xDC00..=0xDFFF)) {
                joined.extend(held.iter().flatten());
            }
            if let Some((before, last)) = text.split_last_chunk()
                && matches!(unit(last), Some(0xD800..=0xDBFF))
                && before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
            {
                (text, self.held) = (before, Some(*last));
            }
            joined.extend(text);
            joined.push(rest[end - 1]);
            rest = &rest[end..];
        }
        joined.extend(rest);
        joined.into()
    }
}

fn unit(escape: &[u8; ESCAPE_BYTES]) -> Option<u16> {
    u16::from_str_radix(std::str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(deltas: &[&str]) -> Vec<String> {
        let mut parser = EventParser::default();
        let text =
            |delta| match parser.parse(&format!(r#"{{"type":"text_delta","text":"{delta}"}}"#)) {
                Ok(Event::TextDelta { text, .. }) => text,
                other => format!("{other:?}"),
            };
        deltas.iter().map(text).collect()
    }

    #[test]
    fn halves_in_two_deltas_make_one_character() {
        assert_eq!(texts(&[r"a\ud83c", "", r"\udf0a\uD83D", r"\uDE00b"]), ["a", "", "🌊", "😀b"]);
    }

    #[test]
    fn a_half_without_its_other_is_replaced() {
        assert_eq!(texts(&[r"a\ud83c", "b", r"\udf0a"]), ["a", "\u{fffd}b", "\u{fffd}"]);
    }

    #[test]
    fn an_escaped_backslash_begins_no_half() {
        assert_eq!(texts(&[r"\\ud83c", r"\udf0a"]), [r"\ud83c", "\u{fffd}"]);
    }
}
