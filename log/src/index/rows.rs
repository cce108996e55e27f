//! The ordered map behind a handle to the tables, and its keys.

use std::collections::BTreeMap;
use std::ops::Range;

/// Keys and their values, in order.
pub(super) type Pairs = Vec<(Vec<u8>, Vec<u8>)>;
/// The rows of one write. `None` deletes a key.
pub(super) type Batch = BTreeMap<Vec<u8>, Option<Vec<u8>>>;
pub(super) type Keys = Range<Vec<u8>>;

pub(super) trait Rows: Send + Sync {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;
    /// The first `count` rows in a range.
    fn range(&self, keys: &Keys, count: usize) -> Pairs;
    fn write(&self, batch: Batch);
}

pub(super) fn full_key(table: &str, key: &[u8]) -> Vec<u8> {
    [table.as_bytes(), &[0], key].concat()
}

pub(super) fn keys_of(table: &str, prefix: &[u8]) -> Keys {
    let start = full_key(table, prefix);
    // The NUL after the table's name is such a byte.
    let last = start.iter().rposition(|byte| *byte < u8::MAX).unwrap_or(0);
    let end = [&start[..last], &[start[last] + 1]].concat();
    start..end
}

/// A table's name is UTF-8, in which no byte is 0xFF.
pub(super) fn all_keys() -> Keys {
    Vec::new()..vec![0xFF]
}

pub(super) fn bytes_of(batch: &Batch) -> u64 {
    batch.iter().map(|(key, value)| (key.len() + value.as_ref().map_or(0, Vec::len)) as u64).sum()
}
