//! Maps places in [unfolded](crate::json::Unfolded) text back to the JSON that it came from.

use crate::json::escape;

/// The distance between marks, and so the most that a look-up reads.
const MARK_BYTES: usize = 128;

pub(crate) struct Places<'a> {
    raw: &'a [u8],
    marks: Vec<Mark>,
}

/// The start of a byte or an escape.
#[derive(Clone, Copy, Default)]
struct Mark {
    raw: usize,
    text: usize,
    is_quoted: bool,
}

impl Mark {
    fn next(self, raw: &[u8]) -> Option<Self> {
        let (byte, mut lens) = (*raw.get(self.raw)?, (1, 1));
        if byte == b'\\' && self.is_quoted {
            let (c, len) = escape(&raw[self.raw..]);
            lens = (len, c.len_utf8());
        }
        let is_quoted = self.is_quoted != (byte == b'"');
        Some(Self { raw: self.raw + lens.0, text: self.text + lens.1, is_quoted })
    }
}

impl<'a> Places<'a> {
    pub(crate) fn new(raw: &'a [u8]) -> Self {
        let all = std::iter::successors(Some(Mark::default()), |mark| mark.next(raw));
        Self { raw, marks: all.step_by(MARK_BYTES).collect() }
    }

    /// Where the text's byte `at` came from. Past the text, that is the end.
    pub(crate) fn of(&self, at: usize) -> usize {
        let mut mark = self.marks[self.marks.partition_point(|mark| mark.text <= at) - 1];
        while let Some(next) = mark.next(self.raw).filter(|next| next.text <= at) {
            mark = next;
        }
        mark.raw
    }
}
