//! Joins a text that was streamed in deltas, searches it whole, and masks each delta.

use std::ops::Range;

use crate::Finder;
use crate::delta::{Delta, Line};
use crate::document::{Hit, search};
use crate::finds::Finds;
use crate::joined::Joined;
use crate::json::WITHIN_TEXT;

#[derive(Default)]
pub(crate) struct Stream {
    text: Vec<u8>,
    pieces: Vec<Piece>,
    /// Where something else came between two deltas.
    breaks: Vec<usize>,
    /// The scanner's count of other events and lines when the last piece came.
    others: u64,
    /// Whether it has had no piece since this was set.
    pub(crate) is_idle: bool,
}

struct Piece {
    /// Its part of the stream's text.
    span: Range<usize>,
    records: Joined,
    /// Where its line lies in the text of those records.
    line: Range<usize>,
}

impl Stream {
    pub(crate) fn push(
        &mut self,
        delta: &Delta,
        records: &Joined,
        line: Range<usize>,
        others: u64,
    ) {
        let start = self.text.len();
        if std::mem::replace(&mut self.others, others) != others && start > 0 {
            self.breaks.push(start);
        }
        self.text.extend_from_slice(&delta.text);
        self.is_idle = false;
        if !delta.text.is_empty() {
            self.pieces.push(Piece {
                span: start..self.text.len(),
                records: records.clone(),
                line,
            });
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.text.len()
    }

    /// Searches the whole text, and also each part between breaks, where a new message may begin.
    pub(crate) fn search(mut self, finders: &[Finder], finds: &mut Finds) {
        let mut hits = search(finders, &self.text, WITHIN_TEXT);
        self.breaks.push(self.text.len());
        self.breaks.dedup();
        let starts = [0].into_iter().chain(self.breaks.iter().copied());
        for (start, end) in starts.zip(&self.breaks).filter(|_| self.breaks.len() > 1) {
            let found = search(finders, &self.text[start..*end], WITHIN_TEXT);
            hits.extend(found.into_iter().map(|hit| hit.moved(|at| start + at)));
        }
        self.mask(hits, finds);
    }

    /// Masks piece by piece, so that each line is parsed once however many hits it has.
    fn mask(&self, hits: Vec<Hit>, finds: &mut Finds) {
        let mut cuts = Vec::new();
        for (number, hit) in hits.iter().enumerate() {
            for span in &hit.spans {
                let first = self.pieces.partition_point(|piece| piece.span.end <= span.start);
                let end = self.pieces.partition_point(|piece| piece.span.start < span.end);
                cuts.extend((first..end).map(|piece| (piece, number, span.clone())));
            }
        }
        cuts.sort_by_key(|(piece, ..)| *piece);
        let mut masked = vec![(Vec::new(), None); hits.len()];
        for cuts in cuts.chunk_by(|a, b| a.0 == b.0) {
            let piece = &self.pieces[cuts[0].0];
            let (text, Range { start, end }) = (piece.records.text(), piece.span.clone());
            let line = Line::new(&text.bytes[piece.line.clone()]);
            let Some(delta) = line.delta() else { continue };
            let parts = |span: Range<usize>| {
                let in_text = piece.line.start + span.start..piece.line.start + span.end;
                piece.records.parts(&text, &in_text)
            };
            for (_, number, span) in cuts {
                let own = span.start.saturating_sub(start)..span.end.min(end) - start;
                let (place, is_quoted) = line.place(&delta, own);
                let (all, key) = &mut masked[*number];
                if finds.mask(&parts(place.clone()), is_quoted, text.wide_star) {
                    *key = Some(delta.key);
                }
                all.extend(parts(place));
                let so_far = self.text.get(span.start..end).filter(|_| end <= span.end);
                if let Some(place) = so_far.and_then(|tail| line.restated(&delta, tail)) {
                    finds.mask(&parts(place), false, text.wide_star);
                }
            }
        }
        for (hit, (parts, key)) in
            hits.into_iter().zip(masked).filter(|(_, (_, key))| key.is_some())
        {
            finds.note(Hit { field: key.map(str::to_owned), ..hit }, &parts);
        }
    }
}
