//! Knowing a text again without keeping it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const START_BYTES: usize = 8;

/// The keyed fingerprint of one text. Without the key, it tells only the text's length.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bar {
    bytes: usize,
    /// 24 bits of a hash of its first bytes, which spares hashing at every place.
    start: u32,
    hash: String,
}

/// Texts to be found by their [`Bar`]s.
pub struct Barred {
    key: [u8; 32],
    seed: u64,
    /// Which values the low 16 bits of a start take.
    filter: Box<[bool; 1 << 16]>,
    lengths: HashMap<u32, BTreeSet<usize>>,
    hashes: HashSet<String>,
    /// Finds the texts' first bytes, if those are known.
    starts: Option<AhoCorasick>,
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
            hashes: HashSet::new(),
            starts: None,
        }
    }

    /// Texts that need not be kept secret from this process, and so are found more quickly.
    pub fn of(texts: &[Vec<u8>]) -> Self {
        let mut barred = Self::new([0; 32]);
        let bars = Vec::from_iter(texts.iter().filter_map(|text| barred.bar(text)));
        bars.into_iter().for_each(|bar| barred.insert(bar));
        let starts = texts.iter().filter_map(|text| text.get(..START_BYTES));
        let starts = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(starts);
        Self { starts: starts.ok(), ..barred }
    }

    /// The fingerprint of `text`, unless it is shorter than 8 bytes.
    pub fn bar(&self, text: &[u8]) -> Option<Bar> {
        Some(Bar {
            bytes: text.len(),
            start: self.start(text.get(..START_BYTES)?),
            hash: self.hash(text),
        })
    }

    /// Adds a fingerprint that was made with the same key.
    pub fn insert(&mut self, bar: Bar) {
        self.starts = None;
        self.filter[usize::from(bar.start as u16)] = true;
        self.lengths.entry(bar.start).or_default().insert(bar.bytes);
        self.hashes.insert(bar.hash);
    }

    /// Whether it has no text.
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    fn start(&self, start: &[u8]) -> u32 {
        (xxh3_64_with_seed(start, self.seed) >> 40) as u32
    }

    fn hash(&self, text: &[u8]) -> String {
        hex::encode(&Sha256::new().chain_update(self.key).chain_update(text).finalize()[..16])
    }

    pub(crate) fn find(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        let skip = |at: usize| match (&self.starts, text.get(at..)) {
            (Some(starts), Some(rest)) => at + starts.find(rest).map_or(rest.len(), |m| m.start()),
            _ => at,
        };
        let mut at = skip(0);
        while let Some(window) = text.get(at..).and_then(<[u8]>::first_chunk::<START_BYTES>) {
            let start = self.start(window);
            let lengths = self.filter[usize::from(start as u16)].then(|| self.lengths.get(&start));
            let is_barred = |len: &&usize| {
                text[at..].get(..**len).is_some_and(|text| self.hashes.contains(&self.hash(text)))
            };
            let len = lengths.flatten().and_then(|lengths| lengths.iter().rfind(is_barred));
            len.into_iter().for_each(|len| found(at..at + len));
            at = skip(at + len.map_or(1, |len| (*len).max(1)));
        }
    }
}
