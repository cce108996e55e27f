//! What the database and the tree have in common.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::io;
use std::time::{Duration, SystemTime};

use turnseal_formats::opencode::Row;
use xxhash_rust::xxh3::Xxh3;

/// Two writes within this time can leave the same stamp.
const TICK: Duration = Duration::from_millis(50);

/// Changes whenever the thing that it describes does; `None` if there is no being sure of that.
pub(super) type Stamp = Option<u64>;

/// One reading of a store. Its methods block.
pub(super) trait View: Send + Sync {
    /// Each session, the latest first, with a stamp that OpenCode changes in each turn.
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>>;

    /// A session's rows, its own among them, without their content.
    fn rows(&self, session: &str) -> io::Result<Vec<(Row, Stamp)>>;

    /// A row's JSON.
    fn read(&self, session: &str, row: &Row) -> io::Result<Vec<u8>>;

    /// Where a row lies within the store, for an error to say.
    fn place(&self, session: &str, row: &Row) -> String;

    /// The rows of whose removal the store has kept a record.
    fn removed(&self, _session: &str) -> io::Result<Vec<Row>> {
        Ok(Vec::new())
    }

    /// The last JSON of those removed rows, and of the parts of those that are messages.
    fn remains(&self, _session: &str, _rows: &HashSet<Row>) -> io::Result<Vec<(Row, Vec<u8>)>> {
        Ok(Vec::new())
    }

    /// Whether all that has been read so far is of one moment, where the store promises that.
    fn is_consistent(&self) -> bool {
        true
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The stamp of something that was last written at `written`.
pub(super) fn stamp_at(written: SystemTime, value: impl Hash) -> Stamp {
    let age = written.elapsed().unwrap_or_else(|ahead| ahead.duration());
    (age > TICK).then(|| digest((written, value)))
}
