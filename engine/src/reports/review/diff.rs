//! A range's diff for display, with secrets masked.

use super::answer::{DiffLine, ReviewedFile};
use super::range::{Change, CommitRange};
use crate::integrity::Masker;

const CONTEXT_LINES: usize = 3;
/// A file gets no diff if it changes more lines than the first, or if the second is used up.
const LINES_MAX: (usize, usize) = (3000, 30_000);

/// Gives each of `files`, which are the range's changes in order, its diff.
pub(super) fn add(files: &mut [ReviewedFile], range: &CommitRange, masker: &Masker) {
    let mut room = LINES_MAX.1;
    for (file, change) in files.iter_mut().zip(&range.changes) {
        if file.added + file.removed <= room.min(LINES_MAX.0) {
            room -= file.added + file.removed;
            file.diff = lines(change, range.text(change), masker);
        }
    }
}

/// Texts are masked whole, as a secret can span lines.
fn lines(change: &Change, text: &str, masker: &Masker) -> Vec<DiffLine> {
    let (text, removed) =
        (masker.mask(text), masker.mask(&Vec::from_iter(change.removed()).join("\n")));
    let (text, mut removed) = (Vec::from_iter(text.lines()), removed.split('\n'));
    let numbered = |sign, line: usize| {
        Some(DiffLine {
            sign,
            line: Some(line),
            text: (*text.get(line.checked_sub(1)?)?).to_owned(),
        })
    };
    let kept = |lines: std::ops::Range<usize>| lines.filter_map(|line| numbered(' ', line));
    let starts = Vec::from_iter(
        change.hunks.iter().map(|hunk| hunk.line + usize::from(hunk.added.is_empty())),
    );
    let (mut diff, mut next) = (Vec::new(), 1);
    for (at, hunk) in change.hunks.iter().enumerate() {
        let (start, end) = (starts[at], starts[at] + hunk.added.len());
        diff.extend(kept(start.saturating_sub(CONTEXT_LINES).max(next)..start));
        let gone = removed.by_ref().take(hunk.removed.len());
        diff.extend(gone.map(|text| DiffLine { sign: '-', line: None, text: text.to_owned() }));
        diff.extend((start..end).filter_map(|line| numbered('+', line)));
        next = starts.get(at + 1).map_or(usize::MAX, |later| *later).min(end + CONTEXT_LINES);
        diff.extend(kept(end..next));
    }
    diff
}
