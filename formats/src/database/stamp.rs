//! Stamps, by which an import skips the files and rows that have not changed.

use std::fs::Metadata;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Two writes within this time can get the same time from the clock.
const TICK: Duration = Duration::from_millis(50);

/// A digest that changes whenever a file or row does. It is `None` when that cannot be promised, as
/// just after a write.
pub type Stamp = Option<u64>;

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The stamp of something that was last written at `written`.
pub(crate) fn stamp_at(written: SystemTime, value: impl Hash) -> Stamp {
    let age = written.elapsed().unwrap_or_else(|ahead| ahead.duration());
    (age > TICK).then(|| digest((written, value)))
}

/// A file's stamp. It covers the change time, as a rewrite can restore the size and modification time.
pub fn file_stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let (changed, inode) =
        (turnseal_platform::changed_at(metadata)?, turnseal_platform::inode(metadata));
    // A second write within one tick of the file system's clock would leave the same times.
    let tick = if changed.subsec_nanos() == 0 { Duration::from_secs(2) } else { TICK };
    let is_settled = SystemTime::UNIX_EPOCH.elapsed().ok()? > changed + tick;
    let parts = [metadata.len().into(), modified.as_nanos(), changed.as_nanos(), inode.into()];
    is_settled.then(|| xxh3_64(parts.map(u128::to_le_bytes).as_flattened()))
}

/// The stamp of a SQLite database. Most writes change only its WAL, whose change time is left out
/// because a reader can alter that.
pub(crate) fn sqlite_stamp(path: &Path) -> Stamp {
    let wal = match wal_of(&path.canonicalize().ok()?).metadata() {
        Ok(wal) => Some(stamp_at(wal.modified().ok()?, wal.len())?),
        Err(_) => None,
    };
    Some(digest((file_stamp(&path.metadata().ok()?)?, wal)))
}

/// The write-ahead log, in which SQLite keeps a database's latest commits.
pub fn wal_of(database: &Path) -> PathBuf {
    beside(database, "-wal")
}

pub(super) fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(ending);
    path.into()
}
