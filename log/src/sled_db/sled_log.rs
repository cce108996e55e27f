//! Checks sled 0.34's internal log for damage without opening the database.
//!
//! On opening, sled replays its log from the last snapshot, treats the first bad message as the
//! end, and overwrites the rest. This module reads the same range, plus one header for each
//! segment. The layout is that of sled's `pagecache`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use super::guard::SEGMENT_BYTES;

const SEGMENT_HEADER_BYTES: usize = 20;
/// No message begins with less than this left in its segment.
const MESSAGE_HEADER_BYTES_MAX: usize = 32;
/// The kind of the message that pads a segment.
const CAP: u8 = 2;
/// The kinds of the messages that name a file in `blobs/`.
const BLOB_KINDS: [u8; 3] = [7, 9, 11];

/// The log sequence number at which the log ends, or `None` if sled might discard something.
pub(super) fn clean_end(folder: &Path) -> Option<u64> {
    flushed_end(folder).filter(|(_, is_clean)| *is_clean).map(|(end, _)| end)
}

/// Where the part of the log ends that may have been flushed, and whether nothing follows it. `None`
/// if sled might discard some of that part.
///
/// sled writes the end of one segment and the start of the next on two threads, and a flush waits for
/// both. So what follows an end that was never written was not flushed either.
pub(super) fn flushed_end(folder: &Path) -> Option<(u64, bool)> {
    let mut file = File::open(folder.join("db")).ok()?;
    let offsets = segment_offsets(&mut file)?;
    let last = *offsets.keys().next_back()?;
    for number in snapshot_end(folder)? / SEGMENT_BYTES..=last {
        let segment = read_at(&mut file, *offsets.get(&number)?, SEGMENT_BYTES)?;
        match walk(&segment, number, folder)? {
            Walk::Full => {}
            Walk::EndsAt(end) if number == last && !holds_more(&segment[end..], number) => {
                return Some((number * SEGMENT_BYTES + end as u64, true));
            }
            Walk::EndsAt(end)
                if number + 1 == last && segment[end..].iter().all(|byte| *byte == 0) =>
            {
                return Some((number * SEGMENT_BYTES + end as u64, false));
            }
            Walk::EndsAt(_) => return None,
        }
    }
    None
}

fn read_at(file: &mut File, offset: u64, len: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(len).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// A snapshot's name says how much of the log it covers. sled checks its content before it writes.
pub(super) fn snapshot_end(folder: &Path) -> Option<u64> {
    let mut end = 0;
    for entry in fs::read_dir(folder).ok()? {
        if let Some(number) = entry.ok()?.file_name().to_string_lossy().strip_prefix("snap.") {
            end = end.max(u64::from_str_radix(number, 16).ok()?);
        }
    }
    Some(end)
}

/// Where each segment lies, by its number in the log. A free segment's header may be zeros.
fn segment_offsets(file: &mut File) -> Option<BTreeMap<u64, u64>> {
    let mut offsets = BTreeMap::new();
    for offset in (0..file.metadata().ok()?.len()).step_by(SEGMENT_BYTES as usize) {
        let header = read_at(file, offset, SEGMENT_HEADER_BYTES as u64)?;
        if header.iter().all(|byte| *byte == 0) {
            continue;
        }
        let (crc, rest) = header.split_first_chunk()?;
        if !u32::from_le_bytes(*crc) != crc32fast::hash(rest) {
            return None;
        }
        let start = u64::from_le_bytes(*rest.first_chunk()?) ^ i64::MAX as u64;
        offsets.insert(start / SEGMENT_BYTES, offset);
    }
    Some(offsets)
}

enum Walk {
    Full,
    /// The offset after the last sound message.
    EndsAt(usize),
}

/// `None` if a message names a damaged blob.
fn walk(segment: &[u8], number: u64, folder: &Path) -> Option<Walk> {
    let mut offset = SEGMENT_HEADER_BYTES;
    while offset + MESSAGE_HEADER_BYTES_MAX <= SEGMENT_BYTES as usize {
        let rest = segment.get(offset..)?;
        let Some((header, body)) = sound_message(rest, number) else {
            return Some(Walk::EndsAt(offset));
        };
        if header.kind == CAP {
            break;
        } else if BLOB_KINDS.contains(&header.kind) && is_blob_damaged(folder, body) {
            return None;
        }
        offset += header.len + body.len();
    }
    Some(Walk::Full)
}

/// Whether the rest of a segment holds a current message. Reused segments also hold stale ones.
fn holds_more(rest: &[u8], number: u64) -> bool {
    let begins_one = Header::parse(rest).is_some_and(|header| header.is_of(number));
    let used = rest.iter().rposition(|byte| *byte != 0).unwrap_or(0);
    begins_one || (1..used).any(|offset| sound_message(&rest[offset..], number).is_some())
}

/// sled removes a blob that it no longer needs, and passes over the message.
pub(super) fn is_blob_damaged(folder: &Path, id: &[u8]) -> bool {
    let Ok(id) = id.try_into().map(i64::from_le_bytes) else { return true };
    match fs::read(folder.join("blobs").join(id.to_string())) {
        Ok(blob) => blob
            .split_first_chunk()
            .is_none_or(|(crc, rest)| u32::from_le_bytes(*crc) != crc32fast::hash(rest)),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

struct Header {
    crc: u32,
    kind: u8,
    body_len: usize,
    segment: u64,
    len: usize,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (crc, rest) = bytes.split_first_chunk()?;
        let (kind, rest) = rest.split_first()?;
        let (body_len, rest) = varint(rest)?;
        let (segment, rest) = varint(rest)?;
        let (_page, rest) = varint(rest)?;
        Some(Self {
            crc: u32::from_le_bytes(*crc),
            kind: *kind,
            body_len: body_len.try_into().ok()?,
            segment,
            len: bytes.len() - rest.len(),
        })
    }

    fn is_of(&self, segment: u64) -> bool {
        self.kind != 0 && self.segment == segment
    }
}

fn sound_message(bytes: &[u8], segment: u64) -> Option<(Header, &[u8])> {
    let header = Header::parse(bytes).filter(|header| header.is_of(segment))?;
    let body = bytes[header.len..].get(..header.body_len)?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(body);
    hasher.update(&bytes[size_of::<u32>()..header.len]);
    (!hasher.finalize() == header.crc).then_some((header, body))
}

/// SQLite's variable-length integer, with the longer forms little-endian.
fn varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (first, rest) = bytes.split_first()?;
    let following = match first {
        0..=240 => 0,
        241..=248 => 1,
        _ => usize::from(*first) - 247,
    };
    let (digits, rest) = rest.split_at_checked(following)?;
    let value = match *digits {
        [] => u64::from(*first),
        [low] => 240 + 256 * (u64::from(*first) - 241) + u64::from(low),
        [high, low] => 2288 + u64::from(u16::from_be_bytes([high, low])),
        _ => digits.iter().rev().fold(0, |value, digit| value << 8 | u64::from(*digit)),
    };
    Some((value, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sled_db::guard::open_sled;

    #[test]
    fn a_segment_that_a_kill_left_unfinished_is_told_from_one_that_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let (db, path) = (open_sled(folder.path()).unwrap(), folder.path().join("db"));
        let mut end = 0;
        for key in 0_u8.. {
            if path.metadata().unwrap().len() > SEGMENT_BYTES {
                break;
            }
            end = clean_end(folder.path()).map_or(end, |end| end as usize);
            db.open_tree([key]).unwrap().insert([key], vec![1; 60_000]).unwrap();
            db.flush().unwrap();
        }
        let (whole, copy) = (fs::read(&path).unwrap(), tempfile::tempdir().unwrap());
        let end_with = |change: &dyn Fn(&mut [u8])| {
            let mut bytes = whole.clone();
            change(&mut bytes[end..SEGMENT_BYTES as usize]);
            fs::write(copy.path().join("db"), bytes).unwrap();
            flushed_end(copy.path())
        };
        assert!(end_with(&|_| ()).is_some_and(|(_, is_clean)| is_clean));
        assert_eq!(end_with(&|rest| rest.fill(0)), Some((end as u64, false)));
        assert_eq!(end_with(&|rest| rest[4] = 0), None);
    }
}
