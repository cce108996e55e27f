//! Removes the blob files that sled 0.34 leaks.
//!
//! sled writes each version of a large node to a new file in `blobs/`. It removes the old version
//! once the current segment is full, and forgets to if it is closed first. A short-lived process
//! therefore leaves behind every large node that it replaced.
//!
//! On opening, sled writes a snapshot of where each live node lies. A blob from before that snapshot
//! is dead if its number occurs nowhere in it. sled passes over log messages that name such a blob.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use super::sled_log::{is_blob_damaged, snapshot_end};

/// Less than this is left alone, as is less than a quarter of the live blobs, which are read first.
const LEAKED_BYTES_MIN: u64 = 1 << 20;

/// Call it just after sled has opened `folder`.
pub(super) fn remove_leaked(folder: &Path) -> io::Result<()> {
    let (blobs, end) = (folder.join("blobs"), snapshot_end(folder).unwrap_or(0));
    let (mut leaked, mut live) = (BTreeMap::new(), BTreeMap::new());
    for entry in fs::read_dir(&blobs)? {
        let entry = entry?;
        let number = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
        if let Some(number) = number.filter(|number| *number < end) {
            leaked.insert(number, entry.metadata()?.len());
        }
    }
    let bytes = |blobs: &BTreeMap<u64, u64>| blobs.values().sum::<u64>();
    if bytes(&leaked) < LEAKED_BYTES_MIN {
        return Ok(());
    }
    // The nodes' places are followed by their length as 8 bytes, and their CRC.
    let snapshot = fs::read(folder.join(format!("snap.{end:016X}")))?;
    let Some((rest, crc)) = snapshot.split_last_chunk() else { return Ok(()) };
    let places = &rest[..rest.len().saturating_sub(8)];
    if places.is_empty() || crc32fast::hash(places) != u32::from_le_bytes(*crc) {
        return Ok(());
    }
    let numbers = places.windows(8).filter_map(|bytes| bytes.try_into().ok());
    for number in numbers.map(u64::from_le_bytes).filter(|number| *number < end) {
        live.extend(leaked.remove_entry(&number));
    }
    if bytes(&leaked) < LEAKED_BYTES_MIN.max(bytes(&live) / 4) {
        return Ok(());
    }
    // An old version may be all that a repair could recover, unless the new one is sound and synced.
    for number in live.keys() {
        if is_blob_damaged(folder, &number.to_le_bytes()) {
            return Ok(());
        }
        turnseal_platform::open_to_sync(&blobs.join(number.to_string()))?.sync_data()?;
    }
    turnseal_platform::sync_folder(&blobs)?;
    turnseal_platform::sync_folder(folder)?;
    leaked.keys().try_for_each(|number| fs::remove_file(blobs.join(number.to_string())))
}
