//! A prefilter that tells in one fast pass which built-in rules may match a text: usually none.
//!
//! It looks for the rules' [`Anchor`]s in a line as it is stored, before the line is parsed.

use std::sync::LazyLock;

use crate::anchor::{Anchor, WINDOW_BYTES};
use crate::builtin::{COUNT, RULES};

/// So many places are tried without a branch.
const BLOCK_BYTES: usize = 64;
const SPAN_BYTES: usize = BLOCK_BYTES + WINDOW_BYTES - 1;
const GRAMS: usize = 1 << 14;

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

/// The anchors, grouped by three of their bytes.
struct Prefilter {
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

static PREFILTER: LazyLock<Prefilter> = LazyLock::new(|| {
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
    Prefilter { is_start, followers, anchors, starts }
});

impl Prefilter {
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
pub(crate) fn candidate_rules(text: &[u8]) -> Places {
    let (prefilter, mut places) = (&*PREFILTER, Places::default());
    for start in (0..text.len()).step_by(BLOCK_BYTES) {
        let (rest, mut padded) = (&text[start..], [0; SPAN_BYTES]);
        let block = match rest.first_chunk() {
            Some(block) => block,
            None => {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let mut candidates = prefilter.candidates(block);
        while candidates != 0 {
            let at = candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            let (gram, class) = gram(&block[at..]);
            if prefilter.followers[gram] >> class & 1 == 1 {
                prefilter.try_anchors(text, start + at, gram, &mut places);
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
