//! The Merkle tree of RFC 9162, section 2.1, grown one leaf at a time.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A SHA-256 digest.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// The first 128 bits, for names and salts.
    pub(crate) fn half(self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[index])
    }

    fn node(left: Self, right: Self) -> Self {
        Self::of(&[&[1], &left.0, &right.0])
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A log's size and the root of its tree at that size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The number of records.
    pub size: u64,
    /// The root hash.
    pub root: Hash,
}

/// The roots of a tree's complete subtrees, largest first: all that is needed to extend it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// Whether a frontier read from disk has the shape of one, with room to grow.
    pub(crate) fn is_sound(&self) -> bool {
        self.size < 1 << 62 && self.peaks.len() == self.size.count_ones() as usize
    }

    pub(crate) fn push(&mut self, leaf: Hash) {
        let kept = self.peaks.len().saturating_sub(self.size.trailing_ones() as usize);
        let peak = self.peaks.drain(kept..).rfold(leaf, |right, left| Hash::node(left, right));
        self.peaks.push(peak);
        self.size += 1;
    }

    pub(crate) fn head(&self) -> Head {
        let root = self.peaks.iter().copied().rev().reduce(|right, left| Hash::node(left, right));
        Head { size: self.size, root: root.unwrap_or_else(|| Hash::of(&[])) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The recursive definition, as the RFC gives it.
    fn tree_hash(leaves: &[Hash]) -> Hash {
        match leaves {
            [] => Hash::of(&[]),
            [leaf] => *leaf,
            _ => {
                let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
                Hash::of(&[&[1], &tree_hash(left).0, &tree_hash(right).0])
            }
        }
    }

    #[test]
    fn every_size_has_the_root_of_the_definition() {
        let leaves: Vec<Hash> = (0..130_u8).map(|n| Hash::of(&[&[0, n]])).collect();
        let mut frontier = Frontier::default();
        for (size, leaf) in leaves.iter().enumerate() {
            assert!(frontier.is_sound());
            assert_eq!(frontier.head().root, tree_hash(&leaves[..size]), "size {size}");
            frontier.push(*leaf);
        }
    }
}
