//! What the fuzz targets share.
//!
//! An input is plain text where it can be, so that seeds and failures can be read. Whatever else a
//! target must choose, such as where to cut it, comes from [`Dice`].

pub mod files;
pub mod json;
pub mod laws;
pub mod stores;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use xxhash_rust::xxh3::xxh3_64;

/// One runtime for all inputs.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// Choices that follow from the input alone, so that a failure repeats.
pub struct Dice(u64);

impl Dice {
    /// The dice of `input`.
    pub fn new(input: &[u8]) -> Self {
        Self(xxh3_64(input))
    }

    /// A number below `end`, which is not 0.
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        (self.0 % end as u64) as usize
    }

    /// One of `choices`, which is not empty.
    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// `bytes` in pieces, many of them empty or shorter than a character.
    pub fn cut<'a>(&mut self, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
        let mut pieces = Vec::new();
        while !bytes.is_empty() {
            let end = *self.pick(&[3, 100, 1000]);
            pieces.extend(bytes.split_off(..self.below(end).min(bytes.len())));
        }
        pieces
    }
}

/// The first line of `input`, which says how to take the rest, and the rest.
pub fn heading(input: &[u8]) -> (String, &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let first = String::from_utf8_lossy(parts.next().unwrap_or_default());
    (first.into_owned(), parts.next().unwrap_or_default())
}

/// The lines of `bytes`, each with its line feed.
pub fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Asserts that joining `parts` to a folder cannot lead out of it.
pub fn assert_plain(parts: &[String]) {
    for part in parts {
        let is_special = matches!(part.as_str(), "" | "." | "..");
        assert!(!is_special && !part.contains(['/', '\\', ':', '\0']), "{parts:?}");
    }
}
