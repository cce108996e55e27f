//! The Merkle tree of RFC 9162, section 2.1, grown one leaf at a time, and its proofs.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A SHA-256 digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

    /// Pads the tree to `size` leaves, for records that were lost before any root covered them.
    /// Nothing was ever proved about those, so the hashes are arbitrary.
    pub(crate) fn padded(self, size: u64) -> Self {
        if size <= self.size {
            return self;
        }
        Self { size, peaks: vec![self.head().root; size.count_ones() as usize] }
    }

    pub(crate) fn head(&self) -> Head {
        let root = self.peaks.iter().copied().rev().reduce(|right, left| Hash::node(left, right));
        Head { size: self.size, root: root.unwrap_or_else(|| Hash::of(&[])) }
    }
}

/// The two subtrees of one that has more than one leaf.
fn halves(tree: &Range<u64>) -> (Range<u64>, Range<u64>) {
    let split = tree.start + (1 << (tree.end - tree.start - 1).ilog2());
    (tree.start..split, split..tree.end)
}

/// The subtrees beside the path from the root towards leaf `index`, lowest first, and the subtree
/// at which `is_reached` ends that path.
fn path(
    index: u64,
    size: u64,
    is_reached: impl Fn(&Range<u64>) -> bool,
) -> (Vec<Range<u64>>, Range<u64>) {
    let (mut tree, mut siblings) = (0..size, Vec::new());
    while tree.end - tree.start > 1 && !is_reached(&tree) {
        let (left, right) = halves(&tree);
        let (inner, sibling) = if index < left.end { (left, right) } else { (right, left) };
        siblings.push(sibling);
        tree = inner;
    }
    siblings.reverse();
    (siblings, tree)
}

/// The subtrees of a consistency proof from `old` leaves to `size` (RFC 9162, 2.1.4.1).
fn bridge(old: u64, size: u64) -> Vec<Range<u64>> {
    if old == 0 || old >= size {
        return Vec::new();
    }
    let (siblings, last) = path(old - 1, size, |tree| tree.end == old);
    // The verifier knows the old root.
    Some(last).filter(|last| last.start > 0).into_iter().chain(siblings).collect()
}

/// The nodes that prove a tree's last leaves. For each height, it has the number of the first.
pub(crate) struct Tree {
    size: u64,
    levels: Vec<(u64, Vec<Hash>)>,
}

impl Tree {
    /// The tree that adds `leaves` to `start`.
    pub(crate) fn new(start: &Frontier, leaves: Vec<Hash>) -> Self {
        let (size, mut peaks) = (start.size + leaves.len() as u64, start.peaks.clone());
        let (mut levels, mut first, mut nodes) = (Vec::new(), start.size, leaves);
        loop {
            if first % 2 == 1 {
                nodes.splice(..0, peaks.pop());
                first -= 1;
            }
            let parent = |pair: &[Hash]| pair.iter().copied().reduce(Hash::node);
            let above = nodes.chunks(2).filter_map(parent).collect();
            let is_top = first == 0 && nodes.len() <= 1;
            levels.push((first, std::mem::replace(&mut nodes, above)));
            if is_top {
                return Self { size, levels };
            }
            first /= 2;
        }
    }

    fn node(&self, height: usize, number: u64) -> Option<Hash> {
        let (first, nodes) = self.levels.get(height)?;
        nodes.get(number.checked_sub(*first)? as usize).copied()
    }

    /// The inclusion proof of one of the added leaves.
    pub(crate) fn prove(&self, index: u64) -> Vec<Hash> {
        let heights = 0..self.levels.len();
        heights.filter_map(|height| self.node(height, (index >> height) ^ 1)).collect()
    }

    /// The proof that the tree begins with the tree of its first `old` leaves, which must be no
    /// smaller than the one that it was added to.
    pub(crate) fn prove_growth(&self, old: u64) -> Vec<Hash> {
        let node = |tree: Range<u64>| {
            let height = (tree.end - tree.start).next_power_of_two().ilog2();
            self.node(height as usize, tree.start >> height)
        };
        bridge(old, self.size).into_iter().filter_map(node).collect()
    }
}

impl Head {
    /// Whether `proof` shows `leaf` at `index` of this tree.
    pub(crate) fn includes(&self, leaf: Hash, index: u64, proof: &[Hash]) -> bool {
        let (siblings, _) = path(index, self.size, |_| false);
        let root = siblings.iter().zip(proof).fold(leaf, |hash, (place, sibling)| {
            if place.start > index {
                Hash::node(hash, *sibling)
            } else {
                Hash::node(*sibling, hash)
            }
        });
        index < self.size && siblings.len() == proof.len() && root == self.root
    }

    /// Whether `proof` shows that this tree begins with the tree `old`.
    pub(crate) fn grew_from(&self, old: Head, proof: &[Hash]) -> bool {
        let places = bridge(old.size, self.size);
        if places.len() != proof.len() || old.size > self.size {
            return false;
        }
        if old.size == 0 {
            return old == Frontier::default().head();
        }
        let mut nodes = places.iter().zip(proof.iter().copied()).peekable();
        let last = nodes.next_if(|(place, _)| place.end == old.size);
        let last = last.map_or(old.root, |(_, hash)| hash);
        let roots = nodes.fold((last, last), |(before, after), (place, hash)| {
            if place.start >= old.size {
                (before, Hash::node(after, hash))
            } else {
                (Hash::node(hash, before), Hash::node(hash, after))
            }
        });
        roots == (old.root, self.root)
    }
}

#[cfg(test)]
mod tests {
    use tlog_tiles::Hash as Theirs;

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
    fn every_proof_convinces_another_implementation_and_no_spoiled_one_passes() {
        let leaves: Vec<Hash> = (0..70_u8).map(|n| Hash::of(&[&[0, n]])).collect();
        for size in 1..=leaves.len() {
            let head = Head { size: size as u64, root: tree_hash(&leaves[..size]) };
            let tree = Tree::new(&Frontier::default(), leaves[..size].to_vec());
            for (index, leaf) in (0..).zip(leaves[..size].iter().copied()) {
                let proof = tree.prove(index);
                let theirs = proof.iter().map(|hash| Theirs(hash.0)).collect();
                let root = Theirs(head.root.0);
                tlog_tiles::check_record(&theirs, head.size, root, index, Theirs(leaf.0)).unwrap();
                assert!(head.includes(leaf, index, &proof));
                assert!(!head.includes(leaf, index + 1, &proof));
                assert!(!head.includes(leaf, index, &[&proof[..], &[leaf]].concat()));
                for at in 0..proof.len() {
                    let mut spoiled = proof.clone();
                    spoiled[at].0[0] ^= 1;
                    assert!(!head.includes(leaf, index, &spoiled));
                    assert!(!head.includes(leaf, index, &proof[..at]));
                }
            }
        }
    }

    #[test]
    fn every_proof_of_growth_convinces_another_implementation_and_no_spoiled_one_passes() {
        let leaves: Vec<Hash> = (0..40_u8).map(|n| Hash::of(&[&[0, n]])).collect();
        let head = |size: usize| Head { size: size as u64, root: tree_hash(&leaves[..size]) };
        for size in 1..=leaves.len() {
            let (new, tree) =
                (head(size), Tree::new(&Frontier::default(), leaves[..size].to_vec()));
            assert!(new.grew_from(head(0), &tree.prove_growth(0)));
            for old in (1..=size).map(head) {
                let proof = tree.prove_growth(old.size);
                let theirs = proof.iter().map(|hash| Theirs(hash.0)).collect();
                let (root, old_root) = (Theirs(new.root.0), Theirs(old.root.0));
                tlog_tiles::check_tree(&theirs, new.size, root, old.size, old_root).unwrap();
                assert!(new.grew_from(old, &proof));
                assert_eq!(old.grew_from(new, &proof), old == new);
                assert!(!new.grew_from(Head { root: Hash([7; 32]), ..old }, &proof));
                assert!(!new.grew_from(old, &[&proof[..], &[old.root]].concat()));
                for at in 0..proof.len() {
                    let mut spoiled = proof.clone();
                    spoiled[at].0[0] ^= 1;
                    assert!(!new.grew_from(old, &spoiled));
                    assert!(!new.grew_from(old, &proof[..at]));
                }
            }
        }
    }

    #[test]
    fn the_last_leaves_alone_give_the_same_proofs() {
        let leaves: Vec<Hash> = (0..36_u8).map(|n| Hash::of(&[&[0, n]])).collect();
        for size in 0..=leaves.len() {
            let mut start = Frontier::default();
            let whole = Tree::new(&start, leaves[..size].to_vec());
            for first in 0..size {
                let end = Tree::new(&start, leaves[first..size].to_vec());
                for later in first as u64..size as u64 {
                    assert_eq!(end.prove(later), whole.prove(later));
                    assert_eq!(end.prove_growth(later), whole.prove_growth(later));
                }
                start.push(leaves[first]);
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
