//! Knowing a text again without keeping it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::encoded::{self, Form, is_base64};

const START_BYTES: usize = 8;
/// Up to this many starts are worth the memory of the fastest kind of search.
const DFA_STARTS_MAX: usize = 4096;

/// The keyed fingerprint of one text. Without the key, it tells only the text's length.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bar {
    bytes: usize,
    /// 24 bits of a hash of its first bytes, which spares hashing at every place.
    start: u32,
    hash: String,
    /// For base64: whether the character before it, and the one after it, are masked with it.
    #[serde(default, skip_serializing_if = "shares_none")]
    shares: [bool; 2],
}

fn shares_none(shares: &[bool; 2]) -> bool {
    *shares == [false; 2]
}

/// Texts to be found by their [`Bar`]s: as they are, in base64, or encoded for a URL.
pub struct Barred {
    key: [u8; 32],
    seed: u64,
    /// Which values the low 16 bits of a start take.
    filter: Box<[bool; 1 << 16]>,
    lengths: HashMap<u32, BTreeSet<usize>>,
    /// What each text shares with its neighbours, by its hash.
    hashes: HashMap<String, [bool; 2]>,
    /// Finds the texts' first bytes, if those are known.
    starts: Option<AhoCorasick>,
    /// Whether JSON holds all of those without an escape.
    are_starts_plain: bool,
}

impl Barred {
    /// No texts yet.
    pub fn new(key: [u8; 32]) -> Self {
        let digest = Sha256::digest(key);
        let seed = u64::from_le_bytes(std::array::from_fn(|at| digest[at]));
        Self {
            key,
            seed,
            filter: Box::new([false; _]),
            lengths: HashMap::new(),
            hashes: HashMap::new(),
            starts: None,
            are_starts_plain: false,
        }
    }

    /// Texts that need not be kept secret from this process, and so are found more quickly.
    pub fn of(texts: &[Vec<u8>]) -> Self {
        let mut barred = Self::new([0; 32]);
        let forms = Vec::from_iter(texts.iter().flat_map(|text| forms(text)));
        let bars = Vec::from_iter(forms.iter().filter_map(|form| barred.bar_of(form)));
        bars.into_iter().for_each(|bar| barred.insert(bar));
        let starts = BTreeSet::from_iter(forms.iter().filter_map(|f| f.text.get(..START_BYTES)));
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte);
        let are_starts_plain = starts.iter().all(|start| start.iter().all(is_plain));
        let starts = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind((starts.len() <= DFA_STARTS_MAX).then_some(AhoCorasickKind::DFA))
            .build(starts);
        Self { starts: starts.ok(), are_starts_plain, ..barred }
    }

    /// The fingerprint of `text`, unless it is shorter than 8 bytes.
    pub fn bar(&self, text: &[u8]) -> Option<Bar> {
        self.bar_of(&Form { text: text.to_vec(), shares: [false; 2] })
    }

    /// The fingerprints of `text` and of its encoded forms, unless it is shorter than 8 bytes.
    pub fn bars(&self, text: &[u8]) -> Vec<Bar> {
        forms(text).iter().filter_map(|form| self.bar_of(form)).collect()
    }

    fn bar_of(&self, Form { text, shares }: &Form) -> Option<Bar> {
        Some(Bar {
            bytes: text.len(),
            start: self.start(text.first_chunk()?),
            hash: self.hash(text),
            shares: *shares,
        })
    }

    /// Adds a fingerprint that was made with the same key.
    pub fn insert(&mut self, bar: Bar) {
        self.starts = None;
        self.filter[usize::from(bar.start as u16)] = true;
        self.lengths.entry(bar.start).or_default().insert(bar.bytes);
        self.hashes.insert(bar.hash, bar.shares);
    }

    /// Whether it has no text.
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    fn start(&self, start: &[u8; START_BYTES]) -> u32 {
        (xxh3_64_with_seed(start, self.seed) >> 40) as u32
    }

    fn hash(&self, text: &[u8]) -> String {
        hex::encode(&Sha256::new().chain_update(self.key).chain_update(text).finalize()[..16])
    }

    /// Whether it may find anything in a line that hides none of its text in escapes.
    pub(crate) fn may_find(&self, raw: &[u8]) -> bool {
        let starts = self.starts.as_ref().filter(|_| self.are_starts_plain);
        starts.is_none_or(|starts| starts.is_match(raw) || encoded::may_be_encoded(raw))
    }

    pub(crate) fn find(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        self.find_in(text, &mut found);
        if let Some(decoded) = encoded::decoded(text) {
            self.find_in(&decoded.text, |span| found(decoded.origin(span)));
        }
    }

    fn find_in(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        let skip = |at: usize| match (&self.starts, text.get(at..)) {
            (Some(starts), Some(rest)) => at + starts.find(rest).map_or(rest.len(), |m| m.start()),
            _ => at,
        };
        let mut at = skip(0);
        while let Some(window) = text.get(at..).and_then(<[u8]>::first_chunk::<START_BYTES>) {
            let start = self.start(window);
            let lengths = self.filter[usize::from(start as u16)].then(|| self.lengths.get(&start));
            let shares = |len: &usize| {
                Some((at + len, *self.hashes.get(&self.hash(text[at..].get(..*len)?))?))
            };
            let longest = lengths.flatten().and_then(|all| all.iter().rev().find_map(shares));
            if let Some((end, [shares_before, shares_after])) = longest {
                let before = shares_before && text[..at].last().is_some_and(is_base64);
                let after = shares_after && text.get(end).is_some_and(is_base64);
                found(at - usize::from(before)..end + usize::from(after));
            }
            at = skip(longest.map_or(0, |(end, _)| end).max(at + 1));
        }
    }
}

fn forms(text: &[u8]) -> Vec<Form> {
    if text.len() < START_BYTES { Vec::new() } else { encoded::forms(text) }
}
