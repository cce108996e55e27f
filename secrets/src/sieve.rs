//! Tells in one quick pass which built-in rules may match a text, which is mostly none.
//!
//! Each rule names *anchors*: literals, one of which is in every match. They hold no character that
//! JSON must escape, so the sieve works on a line as it is stored, before it is parsed.

use std::sync::LazyLock;

use crate::builtin::RULES;

/// Every anchor, with what must follow it, has at least this many bytes.
const WINDOW_BYTES: usize = 4;
const GRAMS: usize = 1 << 14;
/// What follows an anchor is read this far, and then taken to fit.
const LOOK_BYTES_MAX: usize = 256;

/// A literal of at least three bytes, and what must follow it.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    /// Anything may follow.
    Text(&'static str),
    /// At least ten characters of a token follow.
    Prefix(&'static str),
    /// In any case. `:` or `=` follows, perhaps after a digit, quotes and space.
    Name(&'static str),
    /// `://`, with an `@` in the same word.
    UserInUrl,
}

/// Some of the built-in rules, by their places in [`RULES`].
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Places(u64);

const _: () = assert!(RULES.len() <= u64::BITS as usize);

impl Places {
    pub(crate) fn contains(self, place: usize) -> bool {
        self.0 >> place & 1 == 1
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Anchor {
    fn literal(self) -> &'static [u8] {
        match self {
            Self::Text(text) | Self::Prefix(text) | Self::Name(text) => text.as_bytes(),
            Self::UserInUrl => b"://",
        }
    }

    fn begins(self, text: &[u8]) -> bool {
        let literal = self.literal();
        let Some((start, rest)) = text.split_at_checked(literal.len()) else { return false };
        let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte);
        match self {
            Self::Name(_) => start.eq_ignore_ascii_case(literal) && begins_with_separator(rest),
            _ if start != literal => false,
            Self::Text(_) => true,
            Self::Prefix(_) => rest.get(..10).is_some_and(|token| token.iter().all(is_token)),
            Self::UserInUrl => {
                let end = rest.iter().take(LOOK_BYTES_MAX).find(|byte| b"@ \"".contains(byte));
                end.map_or(rest.len() > LOOK_BYTES_MAX, |end| *end == b'@')
            }
        }
    }
}

fn begins_with_separator(mut text: &[u8]) -> bool {
    for _ in 0..LOOK_BYTES_MAX {
        text = match text {
            [b':' | b'=', ..] => return true,
            [b'\\', b'n' | b't', rest @ ..] => rest,
            [b'0'..=b'9' | b'\\' | b'"' | b'\'' | b']' | b' ' | b'\t' | b'\n', rest @ ..] => rest,
            _ => return false,
        };
    }
    true
}

/// The anchors, grouped by their first bytes.
struct Sieve {
    /// For each gram, the number of its group. Group 0 is empty.
    numbers: Box<[u8; GRAMS]>,
    groups: Vec<Vec<(Anchor, usize)>>,
}

/// A hash of the first three of these bytes, whatever their case.
fn gram(text: &[u8]) -> usize {
    let bytes = text.first_chunk().copied().unwrap_or_default();
    let folded = u32::from_le_bytes(bytes) & 0x00DF_DFDF;
    (folded.wrapping_mul(0x9E37_79B1) >> (u32::BITS - GRAMS.ilog2())) as usize
}

static SIEVE: LazyLock<Sieve> = LazyLock::new(|| {
    let mut sieve = Sieve { numbers: Box::new([0; _]), groups: vec![Vec::new()] };
    for (place, (.., anchors)) in RULES.iter().enumerate() {
        for anchor in *anchors {
            let gram = gram(&[anchor.literal(), &[0]].concat());
            if sieve.numbers[gram] == 0 {
                sieve.numbers[gram] = sieve.groups.len() as u8;
                sieve.groups.push(Vec::new());
            }
            sieve.groups[usize::from(sieve.numbers[gram])].push((*anchor, place));
        }
    }
    sieve
});

/// The rules that have an anchor in `text`.
pub(crate) fn sift(text: &[u8]) -> Places {
    let Sieve { numbers, groups } = &*SIEVE;
    let (mut places, mut rest) = (Places::default(), text);
    while let Some(at) = rest.windows(WINDOW_BYTES).position(|window| numbers[gram(window)] != 0) {
        rest = &rest[at..];
        for (anchor, place) in &groups[usize::from(numbers[gram(rest)])] {
            if !places.contains(*place) && anchor.begins(rest) {
                places.0 |= 1 << place;
            }
        }
        rest = &rest[1..];
    }
    places
}

/// Whether unfolding `raw`, or taking out its colour codes, could join or reveal plain characters.
pub(crate) fn may_hide_text(raw: &[u8]) -> bool {
    memchr::memchr2_iter(b'\\', 0x1B, raw).any(|at| {
        matches!(
            raw[at..],
            [0x1B, ..] | [_, b'_' | b'-' | b'/', ..] | [_, b'u', b'0', b'0', b'0'..=b'7', ..]
        )
    })
}
