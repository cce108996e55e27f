//! What masked text looks like: a label where it fits, and stars to the original's length.

use std::ops::Range;

const LABEL: &[u8] = b"[redacted]";
pub(crate) const STAR: u8 = b'*';

/// Masks a stretch of `bytes`, and any label that it cuts. Line ends stay.
pub(crate) fn paint(bytes: &mut [u8], mut span: Range<usize>) {
    let is_label = |at: &usize| bytes[*at..].starts_with(LABEL);
    let around = |at: usize| (at.saturating_sub(LABEL.len() - 1)..at).find(is_label);
    span = around(span.start).unwrap_or(span.start)
        ..around(span.end).map_or(span.end, |at| at + LABEL.len());
    for line in bytes[span].split_mut(|byte| b"\r\n".contains(byte)) {
        line.fill(STAR);
        line.get_mut(..LABEL.len()).into_iter().for_each(|start| start.copy_from_slice(LABEL));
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
        let is_beside_star = masked[at.saturating_sub(1)..masked.len().min(at + 2)].contains(&STAR);
        if masked[at..].starts_with(LABEL) {
            at += LABEL.len();
        } else if byte == other || *byte == STAR || *byte == 0 && is_beside_star {
            at += 1;
        } else {
            return false;
        }
    }
    masked.len() == original.len()
}
