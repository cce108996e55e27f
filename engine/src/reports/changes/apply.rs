//! Applying one step of an edit to a file whose whole text is known.

use turnseal_formats::edits::{Hunk, Replacement, Request, Sign, Step};

use super::{lines, squeezed};

/// Bounds the memory that a file and its edits can take.
const TEXT_BYTES_MAX: usize = turnseal_core::RECORD_BYTES_MAX;

/// The text after `step`, unless the step does not fit `text`.
pub(super) fn apply(text: &str, step: &Step) -> Option<String> {
    let asked = match &step.request {
        Request::Patch => return patched(text, &step.hunks),
        Request::Delete => return Some(String::new()),
        Request::Write(content) => Some(content.clone()),
        Request::Append(more) => Some(format!("{text}{more}")),
        Request::Replace(all) => all.iter().try_fold(text.to_owned(), |text, r| replaced(&text, r)),
    };
    if step.hunks.is_empty() {
        return asked;
    }
    // The request has the exact white space, but the diff shows what the client really did.
    match (asked, patched(text, &step.hunks)) {
        (Some(asked), Some(told))
            if !asked.lines().map(squeezed).eq(told.lines().map(squeezed)) =>
        {
            Some(told)
        }
        (Some(asked), Some(_)) => Some(asked),
        (asked, None) => asked.filter(|_| matches!(step.request, Request::Write(_))),
        (None, told) => told,
    }
}

fn replaced(text: &str, Replacement { old, new, is_global }: &Replacement) -> Option<String> {
    // Editing tools accept LF in a request for a file with CRLF line ends.
    let is_crlf = text.contains("\r\n") && !text.replace("\r\n", "").contains('\n');
    let ended = |part: &str| match is_crlf {
        true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => part.to_owned(),
    };
    let (old, new) = (ended(old), ended(new));
    let count = if old.is_empty() { 0 } else { text.matches(&old).count() };
    let fits = count.saturating_mul(new.len()).saturating_add(text.len()) <= TEXT_BYTES_MAX;
    (fits && (count == 1 || count > 1 && *is_global)).then(|| text.replace(&old, &new))
}

/// Hunks are matched without regard to white space, and the lines that they keep stay as they are.
fn patched(text: &str, hunks: &[Hunk]) -> Option<String> {
    let (old, mut new, mut done) = (lines(text), String::new(), 0);
    for hunk in hunks {
        let at = place(&old, done, hunk)?;
        new.extend(old[done..at].iter().copied());
        done = at;
        for (sign, line) in &hunk.lines {
            match sign {
                Sign::Kept => new.push_str(old.get(done)?),
                Sign::Added if new.is_empty() || new.ends_with('\n') => new.push_str(line),
                Sign::Added => new.extend(["\n", line]),
                Sign::Removed => {}
            }
            done += usize::from(*sign != Sign::Added);
        }
    }
    new.extend(old[done..].iter().copied());
    // `apply_patch` ends every file with a line feed.
    if hunks.iter().any(|hunk| hunk.start.is_none()) && !new.is_empty() && !new.ends_with('\n') {
        new.push('\n');
    }
    Some(new)
}

fn place(text: &[&str], mut from: usize, hunk: &Hunk) -> Option<usize> {
    let old: Vec<&str> = hunk.side(Sign::Added).collect();
    let fits = |at: usize, is_same: fn(&str, &str) -> bool| {
        let here = text.get(at..at + old.len());
        here.is_some_and(|here| here.iter().zip(&old).all(|(a, b)| is_same(a, b)))
    };
    let loosely: fn(&str, &str) -> bool = |a, b| a.trim() == b.trim();
    if let Some(start) = hunk.start {
        let start = if text.is_empty() { 0 } else { start };
        return (start >= from && fits(start, loosely)).then_some(start);
    }
    for anchor in &hunk.anchors {
        from += text[from..].iter().position(|line| loosely(line, anchor))? + 1;
    }
    if old.is_empty() {
        return Some(text.len());
    }
    let find = |is_same| (from..text.len()).find(|at| fits(*at, is_same));
    find(|a, b| a == b).or_else(|| find(loosely))
}
