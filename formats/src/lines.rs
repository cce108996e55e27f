//! Splits a file's bytes into lines, however they were cut into records.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};
use turnseal_core::RECORD_BYTES_MAX;

/// How much is kept of a line that is too long to read.
const START_BYTES: usize = 1024;

/// How a file writes its text. Only a line feed ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    /// UTF-8, as every client writes.
    Utf8,
    /// UTF-16, as a Windows shell or editor may save it.
    Utf16Le,
    /// UTF-16, big-endian.
    Utf16Be,
}

impl Encoding {
    /// The encoding that the byte order mark at `start` names. A later session of a UTF-16 stream is
    /// stored without the mark, so there the opening brace of its JSON tells.
    pub fn of(start: &[u8]) -> Self {
        match (encoding_rs::Encoding::for_bom(start), start) {
            (Some((named, _)), _) if named == UTF_16LE => Self::Utf16Le,
            (Some((named, _)), _) if named == UTF_16BE => Self::Utf16Be,
            (_, [b'{', 0, ..]) => Self::Utf16Le,
            (_, [0, b'{', ..]) => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// Where the first line of `bytes` ends, terminator included, given that none of the first
    /// `searched` bytes ends it.
    pub fn line_end(self, bytes: &[u8], searched: usize) -> Option<usize> {
        let from = searched.saturating_sub(1).min(bytes.len());
        let mut feeds = memchr::memchr_iter(b'\n', &bytes[from..]).map(|at| from + at);
        match self {
            Self::Utf8 => feeds.next().map(|at| at + 1),
            Self::Utf16Le => {
                feeds.find(|at| at % 2 == 0 && bytes.get(at + 1) == Some(&0)).map(|at| at + 2)
            }
            Self::Utf16Be => feeds.find(|at| at % 2 == 1 && bytes[at - 1] == 0).map(|at| at + 1),
        }
    }

    /// A line as UTF-8, which may be invalid, without byte order mark or surrounding space.
    pub fn text(self, line: &[u8]) -> Cow<'_, [u8]> {
        fn trim(line: &[u8]) -> &[u8] {
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
        }
        let utf16 = match self {
            Self::Utf8 => return trim(line).into(),
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        // An odd byte is the start of a character that has yet to arrive.
        let text = utf16.decode_with_bom_removal(&line[..line.len() & !1]).0;
        trim(text.as_bytes()).to_vec().into()
    }
}

/// Joins and splits the pieces of one file into lines.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lines {
    encoding: Option<Encoding>,
    /// The start of a line whose end has not arrived.
    pending: Vec<u8>,
    /// How many bytes of that line are not kept.
    dropped: usize,
    count: u64,
}

impl Lines {
    /// Calls `line` with the number and text of each finished line that is not blank. Of one over
    /// [`RECORD_BYTES_MAX`], the text is only its start.
    pub(crate) fn push(&mut self, bytes: &[u8], mut line: impl FnMut(u64, &[u8])) {
        self.push_checked(bytes, |number, text, _| line(number, text));
    }

    /// Like `push`, and also tells `line` whether the line is too long.
    pub(crate) fn push_checked(&mut self, bytes: &[u8], mut line: impl FnMut(u64, &[u8], bool)) {
        let mut searched = self.pending.len();
        let mut joined = std::mem::take(&mut self.pending);
        if searched > 0 {
            joined.extend_from_slice(bytes);
        }
        let mut rest = if searched > 0 { &joined } else { bytes };
        if self.encoding.is_none() && rest.len() >= 2 {
            self.encoding = Some(Encoding::of(rest));
        }
        while let Some(encoding) = self.encoding
            && let Some(end) = encoding.line_end(rest, searched)
        {
            self.count += 1;
            let is_too_long = std::mem::take(&mut self.dropped) > 0 || end > RECORD_BYTES_MAX;
            let text = encoding.text(&rest[..if is_too_long { START_BYTES } else { end }]);
            if is_too_long || !text.is_empty() {
                line(self.count, &text, is_too_long);
            }
            (rest, searched) = (&rest[end..], 0);
        }
        if self.dropped > 0 || rest.len() >= RECORD_BYTES_MAX {
            // An odd byte stays, as it may be half of a line feed in UTF-16.
            let kept = [&rest[..START_BYTES], &rest[rest.len() & !1..]].concat();
            self.dropped = self.dropped.saturating_add(rest.len() - kept.len());
            self.pending = kept;
        } else {
            self.pending = if searched > 0 { joined } else { rest.to_vec() };
        }
    }

    /// How many lines have ended.
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The start of the line whose end has not arrived.
    pub(crate) fn into_pending(self) -> Vec<u8> {
        self.pending
    }

    pub(crate) fn pending_bytes(&self) -> usize {
        self.pending.len().saturating_add(self.dropped)
    }

    /// Whether the line whose end has not arrived is already too long.
    pub(crate) fn is_overlong(&self) -> bool {
        self.dropped > 0
    }

    /// The number and text of an unterminated last line, unless it is blank.
    pub(crate) fn unfinished(&self) -> Option<(u64, Cow<'_, [u8]>)> {
        let text = self.encoding.unwrap_or(Encoding::Utf8).text(&self.pending);
        (!text.is_empty() || self.is_overlong()).then_some((self.count + 1, text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlong_line_is_not_held_and_ends_even_within_a_unit() {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for piece in [b"\xFF\xFE{\0", &vec![0; RECORD_BYTES_MAX][..], b"x\0\n", b"\0b\0\n\0"] {
            lines.push_checked(piece, |number, text, is_long| {
                found.push((number, text[0], is_long))
            });
            assert!(lines.pending.len() <= START_BYTES + 1);
        }
        assert_eq!(found, [(1, b'{', true), (2, b'b', false)]);
    }

    #[test]
    fn any_encoding_cut_anywhere_gives_the_same_lines() {
        // U+0A0A, U+0A00 and U+010A hold the byte of a line feed in UTF-16.
        let text = "\u{feff}{a\u{2028}\u{a0a}\u{a00}\u{100}\u{10a}}\r\n \n{b}\n{c";
        let utf16 = |to: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to).collect::<Vec<u8>>();
        for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            for piece_bytes in 1..=bytes.len() {
                let (mut lines, mut found) = (Lines::default(), Vec::new());
                for piece in bytes.chunks(piece_bytes) {
                    lines.push(piece, |number, text| found.push((number, text.to_vec())));
                }
                found.extend(lines.unfinished().map(|(number, text)| (number, text.to_vec())));
                let first = "{a\u{2028}\u{a0a}\u{a00}\u{100}\u{10a}}";
                assert_eq!(found, [(1, first.into()), (3, "{b}".into()), (4, "{c".into())]);
            }
        }
    }
}
