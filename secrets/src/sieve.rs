//! A prefilter that tells in one fast pass which built-in rules may match a text: usually none.
//!
//! It looks for the rules' [`Anchor`]s in a line as it is stored, before the line is parsed.

use std::sync::LazyLock;

use crate::builtin::{COUNT, RULES};

/// Every anchor, with what must follow it, has at least this many bytes.
const WINDOW_BYTES: usize = 4;
/// So many places are tried without a branch.
const BLOCK_BYTES: usize = 64;
const SPAN_BYTES: usize = BLOCK_BYTES + WINDOW_BYTES - 1;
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
    /// In any case. Anything may follow.
    Word(&'static str),
    /// The end of an XML attribute, which `value=` follows.
    Quoted(&'static str),
    /// `#` is any digit, `%` any hexadecimal one, and `?` any digit or letter.
    Shape(&'static str),
    /// `://`, with an `@` in the same word.
    UserInUrl,
}

/// Some of the built-in rules, by their places in [`RULES`].
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Places([u64; COUNT.div_ceil(64)]);

impl Places {
    pub(crate) fn contains(self, place: usize) -> bool {
        self.0[place / 64] >> (place % 64) & 1 == 1
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::default()
    }

    fn insert(&mut self, place: usize) {
        self.0[place / 64] |= 1 << (place % 64);
    }
}

/// Whether `byte` is one that this character of an [`Anchor::Shape`] stands for.
fn fits(shape: u8, byte: u8) -> bool {
    match shape {
        b'#' => byte.is_ascii_digit(),
        b'%' => byte.is_ascii_hexdigit(),
        b'?' => byte.is_ascii_alphanumeric(),
        _ => byte == shape,
    }
}

impl Anchor {
    fn literal(self) -> &'static [u8] {
        match self {
            Self::Text(text) | Self::Prefix(text) | Self::Name(text) => text.as_bytes(),
            Self::Word(text) | Self::Quoted(text) | Self::Shape(text) => text.as_bytes(),
            Self::UserInUrl => b"://",
        }
    }

    /// Where the bytes lie that the sieve looks for. The starts of names such as `typeform` and
    /// `messagebird` are in every record, and their ends are not.
    fn offset(self) -> usize {
        match self {
            Self::Name(name) => name.len().saturating_sub(WINDOW_BYTES + 1),
            _ => 0,
        }
    }

    /// The bytes that can stand so far past its offset.
    fn bytes_at(self, at: usize) -> Vec<u8> {
        match (self, self.literal().get(self.offset() + at)) {
            (Self::Shape(_), Some(shape)) => (0..128).filter(|byte| fits(*shape, *byte)).collect(),
            (_, Some(byte)) => vec![*byte],
            (_, None) => (0..32).collect(),
        }
    }

    fn begins(self, text: &[u8]) -> bool {
        let literal = self.literal();
        let Some((start, rest)) = text.split_at_checked(literal.len()) else { return false };
        let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte);
        match self {
            Self::Name(_) => start.eq_ignore_ascii_case(literal) && begins_with_separator(rest),
            Self::Word(_) => start.eq_ignore_ascii_case(literal),
            Self::Shape(_) => literal.iter().zip(start).all(|(shape, byte)| fits(*shape, *byte)),
            _ if start != literal => false,
            Self::Text(_) => true,
            Self::Quoted(_) => {
                let quotes = rest.iter().take_while(|byte| b"\\\"".contains(byte)).count();
                rest[quotes..].starts_with(b" value=")
            }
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
            [b':' | b'=', ..] | [b'?', b'=', ..] => return true,
            [b'\\', b'n' | b't', rest @ ..] => rest,
            [b'0'..=b'9' | b'\\' | b'"' | b'\'' | b']' | b' ' | b'\t' | b'\n', rest @ ..] => rest,
            _ => return false,
        };
    }
    true
}

/// The anchors, grouped by three of their bytes.
struct Sieve {
    /// For each gram, 1 if it is an anchor's. Only this is read for every byte.
    is_start: Box<[u8; GRAMS]>,
    /// For each gram, a bit for each class of byte that follows it in some anchor.
    followers: Box<[u32; GRAMS]>,
    /// Each anchor with its gram and the place of its rule, in the order of the grams.
    anchors: Vec<(usize, Anchor, usize)>,
    /// For each gram, where its anchors begin.
    starts: Box<[u16; GRAMS]>,
}

/// A hash of the first three of these bytes, whatever their case, and the class of the fourth.
fn gram(text: &[u8]) -> (usize, u32) {
    let bytes = u32::from_le_bytes(text.first_chunk().copied().unwrap_or_default());
    let hash = (bytes & 0x00DF_DFDF).wrapping_mul(0x9E37_79B1) >> (u32::BITS - GRAMS.ilog2());
    (hash as usize, bytes >> 24 & 31)
}

static SIEVE: LazyLock<Sieve> = LazyLock::new(|| {
    let (mut followers, mut anchors) = (Box::new([0_u32; GRAMS]), Vec::new());
    for (place, rule) in RULES.iter().enumerate() {
        for anchor in rule.anchors() {
            let [firsts, seconds, thirds, fourths] = [0, 1, 2, 3].map(|at| anchor.bytes_at(at));
            let classes = fourths.iter().fold(0, |bits, byte| bits | 1 << (byte & 31));
            for (first, second) in firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
                for third in &thirds {
                    let (gram, _) = gram(&[*first, *second, *third, 0]);
                    followers[gram] |= classes;
                    anchors.push((gram, anchor, place));
                }
            }
        }
    }
    anchors.sort_by_key(|(gram, ..)| *gram);
    let mut starts = Box::new([0; GRAMS]);
    anchors.iter().enumerate().rev().for_each(|(at, (gram, ..))| starts[*gram] = at as u16);
    let is_start = Box::new(followers.map(|classes| u8::from(classes != 0)));
    Sieve { is_start, followers, anchors, starts }
});

impl Sieve {
    /// A bit for each place in the block at which an anchor's gram may lie.
    fn candidates(&self, block: &[u8; SPAN_BYTES]) -> u64 {
        let bit = |at: usize| u64::from(self.is_start[gram(&block[at..at + WINDOW_BYTES]).0]);
        let eight = |from: usize| (0..8).rev().fold(0, |bits, at| bits * 2 + bit(from + at));
        (0..BLOCK_BYTES / 8).fold(0, |bits, nth| bits | eight(nth * 8) << (nth * 8))
    }

    /// Adds the rules that have an anchor whose gram lies at `at`.
    fn try_anchors(&self, text: &[u8], at: usize, gram: usize, places: &mut Places) {
        let group = self.anchors[usize::from(self.starts[gram])..].iter();
        for (_, anchor, place) in group.take_while(|(its, ..)| *its == gram) {
            let rest = at.checked_sub(anchor.offset()).and_then(|start| text.get(start..));
            if !places.contains(*place) && rest.is_some_and(|rest| anchor.begins(rest)) {
                places.insert(*place);
            }
        }
    }
}

/// The rules that have an anchor in `text`.
pub(crate) fn sift(text: &[u8]) -> Places {
    let (sieve, mut places) = (&*SIEVE, Places::default());
    for start in (0..text.len()).step_by(BLOCK_BYTES) {
        let (rest, mut padded) = (&text[start..], [0; SPAN_BYTES]);
        let block = match rest.first_chunk() {
            Some(block) => block,
            None => {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let mut candidates = sieve.candidates(block);
        while candidates != 0 {
            let at = candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            let (gram, class) = gram(&block[at..]);
            if sieve.followers[gram] >> class & 1 == 1 {
                sieve.try_anchors(text, start + at, gram, &mut places);
            }
        }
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
