//! Opens and calls sled 0.34 safely: it can panic, hang on a full disk, and write when it opens.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use super::copies::TemporaryCopy;
use crate::disk::create_private_dir;

/// It cannot change once a database exists.
pub(super) const SEGMENT_BYTES: u64 = 512 << 10;
/// The size of sled's cache. Rows of tables are mostly read once.
const CACHE_SEGMENTS: u64 = 16;
/// Covers the segments and the snapshot that sled may write whatever it is asked.
const ROOM_BYTES_MIN: u64 = 8 << 20;

/// Runs a sled operation, turning a panic into an error.
pub(crate) fn guarded<T>(operation: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) => Err(error),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "the sled database is damaged")),
    }
}

/// Opens the sled database in `folder`.
pub(crate) fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    create_private_dir(folder)?;
    ensure_room(folder, 0)?;
    let config = sled::Config::new()
        .path(folder)
        .flush_every_ms(None)
        .cache_capacity(CACHE_SEGMENTS * SEGMENT_BYTES)
        .segment_size(SEGMENT_BYTES as usize);
    // sled's lock can briefly outlive its last handle. Only the message identifies that error.
    let is_locked = |error: &io::Error| error.to_string().contains("could not acquire lock");
    for _ in 0..200 {
        match guarded(|| config.open()) {
            Err(error) if is_locked(&error) => std::thread::sleep(Duration::from_millis(10)),
            // A kill during an earlier open can leave a half-written snapshot, which sled trips on.
            Err(_) if remove_unfinished_snapshots(folder)? => {}
            result => return result,
        }
    }
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "another process has it open"))
}

fn remove_unfinished_snapshots(folder: &Path) -> io::Result<bool> {
    let mut removed = false;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(path)?;
            removed = true;
        }
    }
    Ok(removed)
}

/// Opens a copy of the database in `folder`, which must be dropped before the returned copy.
pub(crate) fn open_sled_copy(folder: &Path) -> io::Result<(sled::Db, TemporaryCopy)> {
    let copy = TemporaryCopy::of(folder)?;
    Ok((open_sled(&copy.path())?, copy))
}

/// Fails if the disk is nearly full, since sled can hang for ever after a write runs out of space.
pub(crate) fn ensure_room(folder: &Path, bytes: u64) -> io::Result<()> {
    let needed = ROOM_BYTES_MIN + 3 * bytes;
    if fs4::available_space(folder).is_ok_and(|room| room < needed) {
        let cause = format!("no space left on device: sled needs {} MiB free", needed >> 20);
        return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
    }
    Ok(())
}
