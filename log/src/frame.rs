//! Frames, the unit in which every file of a store is written.
//!
//! A frame is a fixed header, bincode metadata and an opaque body. Each has its own CRC, so a file
//! can be indexed without reading bodies, and a damaged length is never followed.

use bincode::Options;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Fault;
use crate::{Error, Result};

pub(crate) const HEADER_BYTES: u64 = 26;
/// The largest metadata or body, checked before anything is allocated.
pub(crate) const PART_BYTES_MAX: usize = 320 << 20;
/// Not valid UTF-8, so it occurs in no event and in no sound transcript.
const MAGIC: [u8; 4] = *b"\xF7TSL";
/// The version of the stored format. A frame names the first version that can read it.
pub const FORMAT: u8 = 3;

/// What a frame holds. Codes are stored, so one is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Store = 1,
    Chunk = 2,
    Batch = 3,
    Page = 4,
    Manifest = 5,
    LogSlice = 6,
    Amendments = 7,
}

impl Kind {
    fn version(self) -> u8 {
        match self {
            Self::Chunk | Self::Batch | Self::Page | Self::Manifest => 1,
            Self::Amendments => 2,
            Self::Store | Self::LogSlice => 3,
        }
    }
}

/// The one bincode configuration of the stored format.
pub(crate) fn codec() -> impl Options {
    bincode::DefaultOptions::new().with_limit(PART_BYTES_MAX as u64)
}

pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    codec()
        .serialize(value)
        .map_err(|cause| Error::io("encode", "a frame", std::io::Error::other(cause)))
}

pub(crate) fn encode(kind: Kind, meta: &impl Serialize, body: &[u8]) -> Result<Vec<u8>> {
    Ok(assemble(kind.version(), kind, &to_bytes(meta)?, body))
}

pub(crate) fn assemble(version: u8, kind: Kind, meta: &[u8], body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(HEADER_BYTES as usize + meta.len() + body.len());
    frame.extend(MAGIC);
    frame.extend([version, kind as u8]);
    for part in [meta, body] {
        frame.extend((part.len() as u32).to_le_bytes());
        frame.extend(crc32fast::hash(part).to_le_bytes());
    }
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame.extend(meta);
    frame.extend(body);
    frame
}

/// Whether `bytes` begin like a frame of this kind, in any version.
pub(crate) fn begins(kind: Kind, bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) && bytes.get(5) == Some(&(kind as u8))
}

/// The length and CRC of metadata or body.
#[derive(Clone, Copy)]
struct Part {
    bytes: u64,
    crc: u32,
}

struct Header {
    version: u8,
    kind: u8,
    meta: Part,
    body: Part,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_BYTES as usize] = bytes.first_chunk()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|n| bytes[at + n]));
        let part = |at: usize| Part { bytes: word(at).into(), crc: word(at + 4) };
        let header = Self { version: bytes[4], kind: bytes[5], meta: part(6), body: part(14) };
        let bounded = header.meta.bytes.max(header.body.bytes) <= PART_BYTES_MAX as u64;
        (bytes[..4] == MAGIC && crc32fast::hash(&bytes[..22]) == word(22) && bounded)
            .then_some(header)
    }
}

/// Corrects one changed byte in the frame at the start of `bytes`, and returns the frame's length.
///
/// For a large part, about one in a hundred CRC-32 mismatches fits a one-byte change by chance. So
/// `is_right` must check each candidate against a hash.
pub(crate) fn correct(bytes: &mut [u8], is_right: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let stored = u32::from_le_bytes(*bytes.get(22..)?.first_chunk()?);
    let mut changes = single_changes(&bytes[..22], stored, 0);
    let difference = (stored ^ crc32fast::hash(&bytes[..22])).to_le_bytes();
    changes.extend((22..).zip(difference).filter(|(_, bits)| *bits != 0));
    if let Some(header) = Header::parse(bytes) {
        let mut start = HEADER_BYTES as usize;
        for part in [header.meta, header.body] {
            let end = start + part.bytes as usize;
            changes.extend(single_changes(bytes.get(start..end)?, part.crc, start));
            start = end;
        }
    }
    changes.into_iter().find_map(|(at, bits)| {
        bytes[at] ^= bits;
        let len = first(bytes).filter(|frame| is_right(frame)).map(<[u8]>::len);
        bytes[at] ^= if len.is_some() { 0 } else { bits };
        len
    })
}

/// The single-byte changes that give `part` this CRC, each as an offset from `base` and a mask.
///
/// A CRC is linear, so running the difference backwards through the register finds them in one
/// pass.
fn single_changes(part: &[u8], crc: u32, base: usize) -> Vec<(usize, u8)> {
    const POLYNOMIAL: u32 = 0xEDB8_8320;
    let back =
        |bits: u32, _| if bits >> 31 == 1 { (bits ^ POLYNOMIAL) << 1 | 1 } else { bits << 1 };
    let mut difference = crc ^ crc32fast::hash(part);
    if difference == 0 {
        return Vec::new();
    }
    let change = |at: usize| {
        difference = (0..8).fold(difference, back);
        Some((base + at, u8::try_from(difference).ok().filter(|bits| *bits != 0)?))
    };
    (0..part.len()).rev().filter_map(change).collect()
}

/// A frame's metadata and body, or what is wrong with it.
pub(crate) type Content<M> = Result<(M, Bytes), &'static str>;

/// A sound frame. Its body is empty if the scan skipped it.
pub(crate) struct Frame<M> {
    pub(crate) offset: u64,
    pub(crate) end: u64,
    /// Its CRCs tell this frame from another in the same place.
    pub(crate) header: Bytes,
    pub(crate) meta: M,
    pub(crate) body: Bytes,
}

/// What a stretch of a file holds.
pub(crate) struct Scan<M> {
    pub(crate) frames: Vec<Frame<M>>,
    /// Faults with something written after them, which no crash explains.
    pub(crate) faults: Vec<Fault>,
    /// A fault that runs to the end of the file, as an interrupted write leaves.
    pub(crate) torn: Option<Fault>,
}

/// Which bodies a scan reads and checks. Only the last can be torn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bodies {
    All,
    Last,
}

/// Reads the frames of one kind between two offsets of a file.
pub(crate) struct Scanner<'a> {
    /// Returns `len` bytes at `offset`, or fewer at the end of the file.
    pub(crate) read: &'a dyn Fn(u64, u64) -> Result<Bytes>,
    pub(crate) place: &'a dyn Fn() -> String,
    pub(crate) kind: Kind,
    pub(crate) bodies: Bodies,
    pub(crate) end: u64,
}

/// Every place in `bytes` where a frame may begin.
pub(crate) fn starts(bytes: &[u8]) -> Vec<usize> {
    // Half of the magic number is enough, as the other half may hold the bad byte.
    let halves = |half: usize| {
        memchr::memmem::find_iter(bytes, &MAGIC[half..half + 2])
            .filter_map(move |at| at.checked_sub(half))
    };
    halves(0).chain(halves(2)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The frame that `bytes` begin with, going by its header.
pub(crate) fn first(bytes: &[u8]) -> Option<&[u8]> {
    let header = Header::parse(bytes)?;
    bytes.get(..(HEADER_BYTES + header.meta.bytes + header.body.bytes) as usize)
}

/// The version of the frame that `bytes` begin with.
pub(crate) fn version(bytes: &[u8]) -> Option<u8> {
    Header::parse(bytes).map(|header| header.version)
}

/// Fails if `bytes` begin with a frame of a later version.
pub(crate) fn check_version(bytes: &[u8], place: &str) -> Result<()> {
    match version(bytes) {
        Some(version) if version > FORMAT => Err(Error::Newer { place: place.into(), version }),
        _ => Ok(()),
    }
}

/// The metadata of the frame that `bytes` begin with, whatever has become of its body.
pub(crate) fn meta_of<M: DeserializeOwned>(bytes: &[u8]) -> Option<M> {
    let Part { bytes: len, crc } = Header::parse(bytes)?.meta;
    let meta = bytes.get(HEADER_BYTES as usize..)?.get(..len as usize)?;
    codec().deserialize(Some(meta).filter(|meta| crc32fast::hash(meta) == crc)?).ok()
}

/// The metadata and body of `bytes`, if they are one sound frame.
pub(crate) fn decode<M: DeserializeOwned>(kind: Kind, bytes: &[u8]) -> Option<(M, Bytes)> {
    decode_shared(kind, Bytes::copy_from_slice(bytes))
}

/// [`decode`] without a copy.
pub(crate) fn decode_shared<M: DeserializeOwned>(kind: Kind, bytes: Bytes) -> Option<(M, Bytes)> {
    let end = bytes.len() as u64;
    let read =
        |at: u64, len: u64| Ok(bytes.slice(at.min(end) as usize..(at + len).min(end) as usize));
    let scanner = Scanner { read: &read, place: &String::new, kind, bodies: Bodies::All, end };
    scanner.frame_at(0).ok()?.1.ok()
}

impl Scanner<'_> {
    pub(crate) fn scan<M: DeserializeOwned>(&self, mut offset: u64) -> Result<Scan<M>> {
        let mut scan = Scan { frames: Vec::new(), faults: Vec::new(), torn: None };
        while offset < self.end {
            let header = (self.read)(offset, HEADER_BYTES)?;
            let (next, frame) = self.frame_at(offset)?;
            match frame {
                Ok((meta, body)) => {
                    scan.frames.push(Frame { offset, end: next, header, meta, body })
                }
                Err(cause) if next >= self.end => scan.torn = Some(Fault::accident(offset, cause)),
                Err(cause) => scan.faults.push(Fault::accident(offset, cause)),
            }
            offset = next;
        }
        Ok(scan)
    }

    /// Where the next frame starts, and this one's content or what is wrong with it.
    pub(crate) fn frame_at<M: DeserializeOwned>(&self, offset: u64) -> Result<(u64, Content<M>)> {
        let Some(header) = Header::parse(&(self.read)(offset, HEADER_BYTES)?) else {
            return Ok((self.next_header(offset + 1)?, Err("a frame header is cut or corrupt")));
        };
        if header.version > FORMAT {
            return Err(Error::Newer { place: (self.place)(), version: header.version });
        }
        let meta_offset = offset + HEADER_BYTES;
        let body_offset = meta_offset + header.meta.bytes;
        let end = body_offset + header.body.bytes;
        if end > self.end {
            return Ok((end, Err("the file ends inside a frame")));
        }
        if header.kind != self.kind as u8 {
            return Ok((end, Err("a frame is of the wrong kind")));
        }
        let meta = self.part(meta_offset, header.meta)?;
        let Some(meta) = meta.and_then(|meta| codec().deserialize(&meta).ok()) else {
            return Ok((end, Err("a frame's metadata is corrupt")));
        };
        let body = if self.bodies == Bodies::All || end == self.end {
            self.part(body_offset, header.body)?
        } else {
            Some(Bytes::new())
        };
        Ok((end, body.map(|body| (meta, body)).ok_or("a frame's body fails its CRC")))
    }

    fn part(&self, offset: u64, part: Part) -> Result<Option<Bytes>> {
        let bytes = (self.read)(offset, part.bytes)?;
        Ok((bytes.len() as u64 == part.bytes && crc32fast::hash(&bytes) == part.crc)
            .then_some(bytes))
    }

    /// The offset of the first sound header from `offset` on, or the end.
    fn next_header(&self, mut offset: u64) -> Result<u64> {
        const WINDOW_BYTES: u64 = 1 << 20;
        while offset < self.end {
            let window = (self.read)(offset, (WINDOW_BYTES + HEADER_BYTES).min(self.end - offset))?;
            let mut starts = memchr::memmem::find_iter(&window, &MAGIC);
            if let Some(start) = starts.find(|start| Header::parse(&window[*start..]).is_some()) {
                return Ok(offset + start as u64);
            }
            offset += WINDOW_BYTES;
        }
        Ok(self.end)
    }
}

#[cfg(test)]
mod tests;
