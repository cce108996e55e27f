//! Fingerprints: keyed hashes by which a secret is recognised without being stored.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::encoded::{self, Form, is_base64};

const START_BYTES: usize = 8;
/// A text's first bytes always hold a sample at a multiple of [`STRIDE`], so only those are tested.
const SAMPLE_BYTES: usize = 5;
const STRIDE: usize = START_BYTES - SAMPLE_BYTES + 1;

/// The keyed fingerprint of one text. Without the key, it tells only the text's length.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    bytes: usize,
    /// 24 bits of a hash of its first bytes, so that few places need the full hash.
    start: u32,
    hash: String,
    /// For base64: whether the character before it, and the one after it, are masked with it.
    #[serde(default, skip_serializing_if = "shares_none")]
    shares: [bool; 2],
}

fn shares_none(shares: &[bool; 2]) -> bool {
    *shares == [false; 2]
}

/// Texts to be found by their [`Fingerprint`]s: as they are, in base64, or encoded for a URL.
pub struct Fingerprints {
    key: [u8; 32],
    seed: u64,
    /// Which values the low 16 bits of a start take.
    filter: Box<[bool; 1 << 16]>,
    lengths: HashMap<u32, BTreeSet<usize>>,
    /// The `shares` of each fingerprint, by its hash.
    hashes: HashMap<String, [bool; 2]>,
    /// Which values [`quick_hash`] gives for the samples in the texts' starts, if those are known.
    samples: Option<Box<[bool; 1 << 16]>>,
    /// Whether JSON holds all of those without an escape.
    are_starts_plain: bool,
}

impl Fingerprints {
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
            samples: None,
            are_starts_plain: false,
        }
    }

    /// Fingerprints of texts that the caller has. Knowing the texts makes the search faster.
    pub fn of(texts: &[Vec<u8>]) -> Self {
        Self::with_encoded(texts, &[])
    }

    /// Like [`Fingerprints::of`], and also finds `encoded`, but only in its base64 forms.
    pub fn with_encoded(texts: &[Vec<u8>], encoded: &[Vec<u8>]) -> Self {
        let mut known = Self::new([0; 32]);
        let encoded = encoded.iter().flat_map(|text| encoded::in_base64(text));
        let encoded = encoded.filter(|form| form.text.len() >= START_BYTES);
        let forms = Vec::from_iter(texts.iter().flat_map(|text| forms(text)).chain(encoded));
        let fingerprints =
            Vec::from_iter(forms.iter().filter_map(|form| known.fingerprint_of(form)));
        fingerprints.into_iter().for_each(|fingerprint| known.insert(fingerprint));
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte);
        let (mut samples, mut are_starts_plain) = (Box::new([false; _]), true);
        for start in forms.iter().filter_map(|form| form.text.get(..START_BYTES)) {
            start.windows(SAMPLE_BYTES).for_each(|sample| samples[quick_hash(sample)] = true);
            are_starts_plain &= start.iter().all(is_plain);
        }
        Self { samples: Some(samples), are_starts_plain, ..known }
    }

    /// The fingerprint of `text`, unless it is shorter than 8 bytes.
    pub fn fingerprint(&self, text: &[u8]) -> Option<Fingerprint> {
        self.fingerprint_of(&Form { text: text.to_vec(), shares: [false; 2] })
    }

    /// The fingerprints of `text` and of its encoded forms, unless it is shorter than 8 bytes.
    pub fn fingerprints(&self, text: &[u8]) -> Vec<Fingerprint> {
        forms(text).iter().filter_map(|form| self.fingerprint_of(form)).collect()
    }

    fn fingerprint_of(&self, Form { text, shares }: &Form) -> Option<Fingerprint> {
        Some(Fingerprint {
            bytes: text.len(),
            start: self.start(text.first_chunk()?),
            hash: self.hash(text),
            shares: *shares,
        })
    }

    /// Adds a fingerprint that was made with the same key.
    pub fn insert(&mut self, fingerprint: Fingerprint) {
        (self.samples, self.are_starts_plain) = (None, false);
        self.filter[usize::from(fingerprint.start as u16)] = true;
        self.lengths.entry(fingerprint.start).or_default().insert(fingerprint.bytes);
        self.hashes.insert(fingerprint.hash, fingerprint.shares);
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
        !self.are_starts_plain || encoded::may_be_encoded(raw) || self.next_start(raw, 0).is_some()
    }

    /// The first place from `from` on where a text may begin, and the possible lengths.
    fn next_start(&self, text: &[u8], from: usize) -> Option<(usize, &BTreeSet<usize>)> {
        let start_at = |at: usize| {
            let start = self.start(text.get(at..)?.first_chunk()?);
            let lengths = self.filter[usize::from(start as u16)].then(|| self.lengths.get(&start));
            Some((at, lengths??))
        };
        let Some(samples) = &self.samples else { return (from..text.len()).find_map(start_at) };
        let mut at = from;
        while let Some(window) = text.get(at..at + START_BYTES) {
            if samples[quick_hash(&window[STRIDE - 1..])]
                && let Some(found) = (at..at + STRIDE).find_map(start_at)
            {
                return Some(found);
            }
            at += STRIDE;
        }
        None
    }

    pub(crate) fn find(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        self.find_in(text, &mut found);
        if let Some(decoded) = encoded::decoded(text) {
            self.find_in(&decoded.text, |span| found(decoded.origin(span)));
        }
    }

    fn find_in(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        let mut from = 0;
        while let Some((at, lengths)) = self.next_start(text, from) {
            let shares = |len: &usize| {
                Some((at + len, *self.hashes.get(&self.hash(text[at..].get(..*len)?))?))
            };
            let longest = lengths.iter().rev().find_map(shares);
            if let Some((end, [shares_before, shares_after])) = longest {
                let before = shares_before && text[..at].last().is_some_and(is_base64);
                let after = shares_after && text.get(end).is_some_and(is_base64);
                found(at - usize::from(before)..end + usize::from(after));
            }
            from = longest.map_or(0, |(end, _)| end).max(at + 1);
        }
    }
}

fn quick_hash(sample: &[u8]) -> usize {
    let &[a, b, c, d, e] = sample else { return 0 };
    (u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48)
        as usize
}

fn forms(text: &[u8]) -> Vec<Form> {
    if text.len() < START_BYTES { Vec::new() } else { encoded::forms(text) }
}
