//! Joins the payloads of several records into one text, and maps positions back to the records.

use std::borrow::Cow;
use std::ops::Range;

use turnseal_core::{Record, Seq};

use crate::finds::{Part, WideStar};
use crate::mask::STAR;

#[derive(Clone, Default)]
pub(crate) struct Joined {
    /// Each record, with where its payload starts in the whole.
    pieces: Vec<(usize, Seq, Record)>,
    len: usize,
}

/// A [`Joined`] as UTF-8, which may be invalid.
pub(crate) struct Text<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) wide_star: WideStar,
    /// For UTF-16, where each byte came from, and then the end.
    places: Vec<u32>,
}

impl Joined {
    pub(crate) fn of(seq: Seq, record: &Record) -> Self {
        let mut joined = Self::default();
        joined.push(seq, record);
        joined
    }

    pub(crate) fn push(&mut self, seq: Seq, record: &Record) {
        self.pieces.push((self.len, seq, record.clone()));
        self.len += record.payload.len();
    }

    pub(crate) fn append(&mut self, more: &Self) {
        more.pieces.iter().for_each(|(_, seq, record)| self.push(*seq, record));
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    fn bytes(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.pieces.iter().flat_map(|(.., record)| record.payload.iter().copied())
    }

    pub(crate) fn ends_line(&self) -> bool {
        let mut end = self.bytes().rev();
        matches!((end.next(), end.next()), (Some(b'\n'), _) | (Some(0), Some(b'\n')))
    }

    pub(crate) fn wide_star(&self) -> WideStar {
        let mut start = self.bytes();
        match (start.next()?, start.next()?) {
            (0xFF, 0xFE) | (1.., 0) => Some([STAR, 0]),
            (0xFE, 0xFF) | (0, 1..) => Some([0, STAR]),
            _ => None,
        }
    }

    /// The bytes as they are.
    pub(crate) fn plain(&self) -> Text<'_> {
        let bytes = match &self.pieces[..] {
            [(.., only)] => Cow::Borrowed(&only.payload[..]),
            all => all.iter().map(|(.., r)| &r.payload[..]).collect::<Vec<_>>().concat().into(),
        };
        Text { bytes, wide_star: None, places: Vec::new() }
    }

    /// The bytes decoded, if they begin like UTF-16.
    pub(crate) fn text(&self) -> Text<'_> {
        let (plain, wide_star) = (self.plain(), self.wide_star());
        let Some([first, _]) = wide_star else { return plain };
        let (bytes, places) = narrowed(&plain.bytes, first == STAR);
        Text { bytes: bytes.into(), wide_star, places }
    }

    /// Where a stretch of `text` lies in the records.
    pub(crate) fn parts(&self, text: &Text, span: &Range<usize>) -> Vec<Part<'_>> {
        let place = |at: usize| text.places.get(at).map_or(at, |place| *place as usize);
        let span = place(span.start)..place(span.end);
        let first =
            self.pieces.partition_point(|(start, ..)| *start <= span.start).saturating_sub(1);
        let pieces = self.pieces.iter().skip(first).take_while(|(start, ..)| *start < span.end);
        pieces
            .map(|(start, seq, record)| {
                let end = (span.end - start).min(record.payload.len());
                (*seq, record, span.start.saturating_sub(*start)..end)
            })
            .collect()
    }
}

/// UTF-16 as UTF-8, with where each byte came from and then the end.
fn narrowed(wide: &[u8], is_little: bool) -> (Vec<u8>, Vec<u32>) {
    let unit = if is_little { u16::from_le_bytes } else { u16::from_be_bytes };
    let (mut text, mut places, mut at) = (Vec::new(), Vec::new(), 0);
    for c in char::decode_utf16(wide.as_chunks().0.iter().copied().map(unit)) {
        let c = c.unwrap_or(char::REPLACEMENT_CHARACTER);
        text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        places.resize(text.len(), at);
        at += 2 * c.len_utf16() as u32;
    }
    places.push(at);
    (text, places)
}
