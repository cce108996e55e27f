//! Writes and recognises masks: `[redacted]` where it fits, and stars up to the original's length.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::MASK_LABEL;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) const STAR: u8 = b'*';

/// Masks a stretch of `bytes`, and any label that it cuts. Line ends stay.
pub(crate) fn paint(bytes: &mut [u8], mut span: Range<usize>) {
    let is_label = |at: &usize| bytes[*at..].starts_with(MASK_LABEL);
    let around = |at: usize| (at.saturating_sub(MASK_LABEL.len() - 1)..at).find(is_label);
    span = around(span.start).unwrap_or(span.start)
        ..around(span.end).map_or(span.end, |at| at + MASK_LABEL.len());
    for line in bytes[span].split_mut(|byte| b"\r\n".contains(byte)) {
        line.fill(STAR);
        line.get_mut(..MASK_LABEL.len())
            .into_iter()
            .for_each(|start| start.copy_from_slice(MASK_LABEL));
    }
}

/// Masks a stretch of UTF-16, in which `star` is the unit for a star.
pub(crate) fn paint_wide(bytes: &mut [u8], star: [u8; 2]) {
    let is_line_end = |unit: &[u8]| {
        b"\r\n".iter().any(|end| unit == star.map(|byte| if byte == 0 { 0 } else { *end }))
    };
    for unit in bytes.chunks_mut(2).filter(|unit| !is_line_end(unit)) {
        unit.copy_from_slice(&star[..unit.len()]);
    }
}

/// Whether `masked` is what masking could have made of `original`.
pub fn stands_for(masked: &[u8], original: &[u8]) -> bool {
    let mut at = 0;
    while let (Some(byte), Some(other)) = (masked.get(at), original.get(at)) {
        let is_beside_star = masked[at.saturating_sub(2)..masked.len().min(at + 3)].contains(&STAR);
        if masked[at..].starts_with(MASK_LABEL) {
            at += MASK_LABEL.len();
        } else if byte == other || *byte == STAR || [0, b'"'].contains(byte) && is_beside_star {
            at += 1;
        } else {
            return false;
        }
    }
    masked.len() == original.len()
}

/// Remembers masked lines, so that their originals get the same masks if they are imported again.
#[derive(Default)]
pub struct MaskedLines {
    /// By length, then by how many bytes at each end are free of masks, then by a hash of those.
    lines: HashMap<usize, HashMap<(usize, usize), Alike>>,
}

type Alike = HashMap<u64, Vec<Bytes>>;

fn ends_hash(line: &[u8], (start, end): (usize, usize)) -> u64 {
    xxh3_64(&line[..start]) ^ xxh3_64(&line[line.len() - end..]).rotate_left(1)
}

impl MaskedLines {
    /// Adds one. The space around it, such as its line end, does not count.
    pub fn insert(&mut self, masked: &[u8]) {
        let line = masked.trim_ascii();
        let labels = || memchr::memmem::find_iter(line, MASK_LABEL);
        let first =
            memchr::memchr(STAR, line).into_iter().chain(labels().next()).min().unwrap_or(0);
        let last = memchr::memrchr(STAR, line)
            .into_iter()
            .chain(labels().last().map(|at| at + MASK_LABEL.len()))
            .max();
        // A quote or half a UTF-16 unit beside a star can be part of the mask.
        let ends = (
            first.saturating_sub(2),
            line.len().saturating_sub(last.map_or(line.len(), |at| at + 3)),
        );
        let alike = self.lines.entry(line.len()).or_default().entry(ends).or_default();
        alike.entry(ends_hash(line, ends)).or_default().push(Bytes::copy_from_slice(line));
    }

    /// `original` as it was masked before, if it was.
    pub fn mask(&self, original: &[u8]) -> Option<Bytes> {
        let (line, start) =
            (original.trim_ascii(), original.len() - original.trim_ascii_start().len());
        let shapes = self.lines.get(&line.len())?.iter();
        let mut known =
            shapes.filter_map(|(ends, alike)| alike.get(&ends_hash(line, *ends))).flatten();
        let masked = known.find(|masked| stands_for(masked, line))?;
        Some([&original[..start], masked, &original[start + line.len()..]].concat().into())
    }
}
