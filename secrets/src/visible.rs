//! Removes colour codes and Markdown escapes from text, and maps positions back to the original.
//!
//! `grep --color` puts such a code inside the very token that it finds.

use std::ops::Range;

const ESCAPE: u8 = 0x1B;
const CODE_BYTES_MAX: usize = 40;

pub(crate) struct Visible {
    pub(crate) text: Vec<u8>,
    /// After each edit: the place in `text`, and how many bytes have been removed so far.
    removed: Vec<(usize, usize)>,
    /// The places in `text` of the bytes that each stand for an escape of three.
    unescaped: Vec<usize>,
}

impl Visible {
    /// `None` if the reader sees `raw` as it is.
    pub(crate) fn of(raw: &[u8]) -> Option<Self> {
        Self::edited(raw, places(raw), |at| Some((hidden_len(&raw[at..])?, None)))
    }

    /// For each of `places`, `edit` may say how many bytes to remove there, and a byte to put instead.
    pub(crate) fn edited(
        raw: &[u8],
        places: impl IntoIterator<Item = usize>,
        edit: impl Fn(usize) -> Option<(usize, Option<u8>)>,
    ) -> Option<Self> {
        let mut visible = Self { text: Vec::new(), removed: Vec::new(), unescaped: Vec::new() };
        let mut done = 0;
        for at in places {
            let Some((len, byte)) = (at >= done).then(|| edit(at)).flatten() else { continue };
            visible.text.extend_from_slice(&raw[done..at]);
            visible.unescaped.extend(byte.map(|_| visible.text.len()));
            visible.text.extend(byte);
            done = at + len;
            visible.removed.push((visible.text.len(), done - visible.text.len()));
        }
        (done > 0).then(|| {
            visible.text.extend_from_slice(&raw[done..]);
            visible
        })
    }

    /// Where a stretch of the text that is not empty lies in the raw one.
    pub(crate) fn origin(&self, range: Range<usize>) -> Range<usize> {
        let raw = |at: usize| {
            let earlier = &self.removed[..self.removed.partition_point(|(place, _)| *place <= at)];
            at + earlier.last().map_or(0, |(_, bytes)| *bytes)
        };
        let last = range.end - 1;
        let last_len = if self.unescaped.binary_search(&last).is_ok() { 3 } else { 1 };
        raw(range.start)..raw(last) + last_len
    }
}

/// Where something that a reader does not see may begin.
pub(crate) fn places(raw: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(ESCAPE, b'\\', raw)
}

/// How many bytes at the start of `text` a reader does not see.
pub(crate) fn hidden_len(text: &[u8]) -> Option<usize> {
    match text {
        [b'\\', b'_' | b'-', ..] => Some(1),
        [ESCAPE, b'[', rest @ ..] => Some(code_len(rest)? + 2),
        _ => None,
    }
}

/// The length of a control sequence's parameters and final letter.
fn code_len(rest: &[u8]) -> Option<usize> {
    let is_parameter = |byte: &&u8| byte.is_ascii_digit() || b";?".contains(byte);
    let len = rest.iter().take(CODE_BYTES_MAX).take_while(is_parameter).count();
    rest.get(len).is_some_and(u8::is_ascii_alphabetic).then_some(len + 1)
}
