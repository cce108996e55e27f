//! Text as a reader sees it: without the codes that colour it, and without Markdown's escapes.
//!
//! `grep --color` puts such a code within the very token that it finds.

use std::ops::Range;

const ESCAPE: u8 = 0x1B;
const CODE_BYTES_MAX: usize = 40;

pub(crate) struct Shown {
    pub(crate) text: Vec<u8>,
    /// After each removal: the place in `text`, and how many bytes have been removed so far.
    removed: Vec<(usize, usize)>,
}

impl Shown {
    /// `None` if the reader sees `raw` as it is.
    pub(crate) fn of(raw: &[u8]) -> Option<Self> {
        let (mut text, mut removed, mut done) = (Vec::new(), Vec::new(), 0);
        for at in memchr::memchr2_iter(ESCAPE, b'\\', raw) {
            let len = match raw[at..] {
                [b'\\', b'_' | b'-', ..] => 1,
                [ESCAPE, b'[', ref rest @ ..] => code_len(rest).map_or(0, |len| len + 2),
                _ => 0,
            };
            if len > 0 {
                text.extend_from_slice(&raw[done..at]);
                done = at + len;
                removed.push((text.len(), done - text.len()));
            }
        }
        (done > 0).then(|| {
            text.extend_from_slice(&raw[done..]);
            Self { text, removed }
        })
    }

    /// Where a stretch of the text that is not empty lies in the raw one.
    pub(crate) fn origin(&self, range: Range<usize>) -> Range<usize> {
        let raw = |at: usize| {
            let earlier = &self.removed[..self.removed.partition_point(|(place, _)| *place <= at)];
            at + earlier.last().map_or(0, |(_, bytes)| *bytes)
        };
        raw(range.start)..raw(range.end - 1) + 1
    }
}

/// The length of a control sequence's parameters and final letter.
fn code_len(rest: &[u8]) -> Option<usize> {
    let is_parameter = |byte: &&u8| byte.is_ascii_digit() || b";?".contains(byte);
    let len = rest.iter().take(CODE_BYTES_MAX).take_while(is_parameter).count();
    rest.get(len).is_some_and(u8::is_ascii_alphabetic).then_some(len + 1)
}
