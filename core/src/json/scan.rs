//! Steps through JSON text, and counts its nodes without building any.

use std::collections::BTreeMap;
use std::ops::Range;

/// How many levels of a text are measured once and for all.
pub(super) const LEVELS_MAX: usize = 32;
/// A smaller array or object is measured again when it is needed.
const NOTED_NODES_MIN: usize = 4096;

/// Where the string that opens `text` ends, or else the text's length.
pub fn string_end(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if text[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    text.len()
}

fn token_end(text: &[u8], mut at: usize) -> usize {
    match text[at] {
        b'"' => return at + string_end(&text[at..]),
        b'[' | b']' | b'{' | b'}' | b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => return at + 1,
        _ => at += 1,
    }
    while at < text.len()
        && matches!(text[at], b'0'..=b'9' | b'a'..=b'z' | b'E' | b'+' | b'-' | b'.')
    {
        at += 1;
    }
    at
}

/// Whether `text` has more than `max` nodes: keys, values, arrays and objects. Of text that is not
/// JSON, it is true if a parser might take it for that many.
pub fn has_more_nodes(text: &[u8], max: usize) -> bool {
    let (mut at, mut nodes, mut signs) = (0, 0, 0);
    while at < text.len() && text.len() > max {
        match text[at] {
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b']' | b'}' | b',' | b':' => signs += 1,
            // Parsers differ on which of the later quotes begin a string.
            b'\\' => return true,
            _ => nodes += 1,
        }
        if nodes > max || signs > 2 * max {
            return true;
        }
        at = token_end(text, at);
    }
    false
}

/// An item of an array, or a field of an object.
pub(super) struct Member {
    /// With its quotes. An item's is empty.
    pub(super) key: Range<usize>,
    pub(super) value: Range<usize>,
    /// The nodes of its value.
    pub(super) nodes: usize,
}

/// The end and the nodes of large arrays and objects, by their start.
pub(super) type Sizes = BTreeMap<usize, (usize, usize)>;

/// The end and the nodes of the valid value at `at`. `note` gets the start, end and nodes of the
/// large arrays and objects in it.
pub(super) fn measure(
    text: &[u8],
    mut at: usize,
    mut note: impl FnMut(usize, (usize, usize)),
) -> (usize, usize) {
    let (mut nodes, mut depth, mut open) = (0, 0_usize, Vec::new());
    while at < text.len() {
        match text[at] {
            b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => {}
            b'[' | b'{' => {
                if depth < LEVELS_MAX {
                    open.push((at, nodes));
                }
                (depth, nodes) = (depth + 1, nodes + 1);
            }
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                if depth < LEVELS_MAX
                    && let Some((start, before)) = open.pop()
                    && nodes - before >= NOTED_NODES_MIN
                {
                    note(start, (at + 1, nodes - before));
                }
            }
            _ => nodes += 1,
        }
        at = token_end(text, at);
        if depth == 0 {
            break;
        }
    }
    (at, nodes)
}

/// The members of the valid array or object at `start`.
pub(super) fn members<'a>(
    text: &'a [u8],
    start: usize,
    sizes: Option<&'a Sizes>,
) -> impl Iterator<Item = Member> + 'a {
    let (is_object, mut at) = (text.get(start) == Some(&b'{'), start + 1);
    let next_token = move |mut at: usize| {
        while matches!(text.get(at)?, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') {
            at += 1;
        }
        (!matches!(text[at], b']' | b'}')).then_some(at)
    };
    std::iter::from_fn(move || {
        let first = next_token(at)?;
        let key = first..if is_object { token_end(text, first) } else { first };
        let start = next_token(key.end)?;
        let known = sizes.and_then(|sizes| sizes.get(&start)).copied();
        let (end, nodes) = known.unwrap_or_else(|| measure(text, start, |_, _| ()));
        at = end;
        Some(Member { key, value: start..end, nodes })
    })
}
