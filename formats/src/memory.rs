//! The part of a decoder's state that grows with the session.
//!
//! Decoders must know which ids they have seen, however long ago. A snapshot with all of them would
//! make paging through a long session slow. But an entry never changes, so a span of records
//! decodes the same given only the few earlier entries that it looked up.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A 64-bit digest of an id within a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub(crate) u64);

impl Key {
    pub(crate) fn new(namespace: &str, id: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(namespace.as_bytes())).and(id)
    }

    pub(crate) fn and(self, more: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(more.as_ref(), self.0))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// Each value, with the last span that knew it.
    entries: HashMap<Key, (u32, u32)>,
    span: u32,
    /// The entries of earlier spans that this one has asked for.
    carried: Vec<(Key, u32)>,
}

impl Memory {
    pub(crate) fn holding(entries: &[(Key, u32)]) -> Self {
        let entries = entries.iter().map(|(key, value)| (*key, (*value, 0))).collect();
        Self { entries, ..Self::default() }
    }

    pub(crate) fn recall(&mut self, key: Key) -> Option<u32> {
        let (value, span) = self.entries.get_mut(&key)?;
        if *span != self.span {
            *span = self.span;
            self.carried.push((key, *value));
        }
        Some(*value)
    }

    /// Stores `value` unless the key is known, and returns the known value.
    pub(crate) fn remember(&mut self, key: Key, value: u32) -> Option<u32> {
        let known = self.recall(key);
        if known.is_none() {
            self.entries.insert(key, (value, self.span));
        }
        known
    }

    /// Whether this is the first time that `key` is met.
    pub(crate) fn is_new(&mut self, key: Key) -> bool {
        self.remember(key, 0).is_none()
    }

    /// Begins the next span, and returns what the last one needed.
    pub(crate) fn end_span(&mut self) -> Vec<(Key, u32)> {
        self.span += 1;
        std::mem::take(&mut self.carried)
    }
}
