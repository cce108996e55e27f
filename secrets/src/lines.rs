//! Searches an agent's file by lines: JSON objects, server-sent events, or pretty-printed JSON.

use std::ops::Range;

use crate::Finder;
use crate::document::{Hit, search, search_tokens};
use crate::json::{Level, Unfolded};

/// Each line that is not blank, without its line feed and any byte order sign or `data:` before it.
pub(crate) fn spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        end - line.strip_prefix(b"data:").map_or(line, <[u8]>::trim_ascii_start).len()..end
    });
    lines.filter(|line| !text[line.clone()].trim_ascii().is_empty())
}

/// Whether a line is a part of a larger document. No string in JSON goes on past its line.
fn is_fragment(line: &[u8], follows_one: bool) -> bool {
    match line.trim_ascii_end() {
        [b'{', .., b'}'] => false,
        [first, ..] if follows_one || b" \t\"{}[],".contains(first) => {
            Unfolded::new(line, Level::default(), |_, _| false).is_json
        }
        _ => false,
    }
}

/// Whether `text` ends within a document, or at its end, so that more of it may follow.
pub(crate) fn may_go_on(text: &[u8], follows_fragment: bool) -> bool {
    spans(text).last().map_or(follows_fragment, |last| is_fragment(&text[last], follows_fragment))
}

/// Searches each line. The lines of one document are searched together, as a field's role depends
/// on its parents, and a private key can be stored as a list of lines.
pub(crate) fn search_lines<'a>(finders: &[Finder<'a>], text: &[u8]) -> Vec<Hit<'a>> {
    let mut stretches: Vec<(Range<usize>, bool)> = Vec::new();
    for line in spans(text) {
        let document = stretches.last_mut().filter(|(_, is_document)| *is_document);
        match (is_fragment(&text[line.clone()], document.is_some()), document) {
            (true, Some((span, _))) => span.end = line.end,
            (is_fragment, _) => stretches.push((line, is_fragment)),
        }
    }
    let mut hits = Vec::new();
    for (span, is_document) in stretches {
        let found = match is_document {
            true => search_tokens(finders, &text[span.clone()]),
            false => search(finders, &text[span.clone()], Level::default()),
        };
        hits.extend(found.into_iter().map(|hit| hit.moved(|at| span.start + at)));
    }
    hits
}
