//! Sealed chunks: the compressed frames in which chunks are stored, sent and rewritten.

use std::ops::Range;

use bincode::Options;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, LogId, Record, RecordKind, Seq, TrackId};

use crate::chunk::{Keyed, Opening, decode_records, encode_records, is_closed_after};
use crate::frame::{self, Kind, PART_BYTES_MAX};
use crate::merkle::Frontier;
use crate::{Chunk, Damage, Error, Nature, Provenance, Result, compress};

/// Frames may decompress to this much, plus [`EXPANSION_MAX`] times their size.
const PLAIN_BYTES_FREE: u64 = 320 << 20;
const EXPANSION_MAX: u64 = 200;
/// A record costs about this much work, however short it is.
const RECORD_BYTES: u64 = 64;

#[derive(Clone)]
pub(crate) struct Sealed {
    pub(crate) meta: ChunkMeta,
    pub(crate) body: Bytes,
}

/// The metadata of a chunk frame.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChunkMeta {
    pub(crate) opening: Opening,
    pub(crate) end: Frontier,
    /// 0 for a gap.
    pub(crate) plain_bytes: u32,
    pub(crate) keys: Vec<Keyed>,
    /// Whether the log is closed after this chunk, so that an append need not read it.
    pub(crate) is_closed: bool,
    pub(crate) import_info: Option<ImportInfo>,
    pub(crate) provenance: Option<Box<Provenance>>,
}

/// What is needed to rebuild an imported chunk, besides the bytes of its file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ImportInfo {
    pub(crate) at_millis: i64,
    pub(crate) format: FormatCode,
    pub(crate) track: TrackId,
    /// The payload of its first record, if that opens the track.
    pub(crate) source: Option<Vec<u8>>,
    pub(crate) native_bytes: u64,
}

impl ChunkMeta {
    pub(crate) fn seqs(&self) -> Range<Seq> {
        self.opening.start.size()..self.end.size()
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.opening.start.is_sound() && self.end.is_sound() && !self.seqs().is_empty()
    }
}

impl ImportInfo {
    pub(crate) fn of(records: &[Record]) -> Option<Self> {
        let first = records.first().filter(|first| !first.is_masked)?;
        let source = (first.kind == RecordKind::SOURCE).then(|| first.payload.to_vec());
        let lines = &records[usize::from(source.is_some())..];
        let is_line = |r: &Record| {
            (r.kind, r.at, r.track, r.is_masked)
                == (RecordKind::NATIVE, first.at, first.track, false)
        };
        let native_bytes = lines.iter().map(|line| line.payload.len() as u64).sum();
        lines.iter().all(is_line).then_some(Self {
            at_millis: first.at.millis(),
            format: first.format,
            track: first.track,
            source,
            native_bytes,
        })
    }
}

impl Chunk {
    /// Compresses the chunk into a frame. A stored frontier is kept rather than recomputed, so that
    /// sealing again cannot make changed records look valid.
    pub(crate) fn seal(&self, keys: Vec<Keyed>, was_closed: bool) -> Result<Sealed> {
        let (mut plain, mut body) = (Vec::new(), Vec::new());
        if !self.is_gap() {
            plain = encode_records(&self.records)?;
            for leaf_input in &self.leaf_inputs {
                plain.extend(frame::to_bytes(leaf_input)?);
            }
            body = compress::compress(&plain)
                .map_err(|cause| Error::io("compress", "a chunk", cause))?;
        }
        let meta = ChunkMeta {
            opening: self.opening.clone(),
            end: self.end.clone().unwrap_or_else(|| self.frontier()),
            plain_bytes: plain.len() as u32,
            keys,
            is_closed: is_closed_after(was_closed, &self.records),
            import_info: self.opening.seed.and_then(|_| ImportInfo::of(&self.records)),
            provenance: self.provenance.clone(),
        };
        Ok(Sealed { meta, body: body.into() })
    }

    /// Decompresses a frame. Returns `None` if its body does not match its metadata.
    pub(crate) fn unseal(meta: ChunkMeta, body: &[u8]) -> Option<Self> {
        let plain_bytes = Some(meta.plain_bytes as usize).filter(|n| *n <= PART_BYTES_MAX)?;
        let (mut records, mut leaf_inputs) = (Vec::new(), Vec::new());
        if plain_bytes > 0 || !body.is_empty() {
            let plain = Bytes::from(compress::decompress(body, plain_bytes)?);
            let mut rest;
            (records, rest) = decode_records(&plain, meta.seqs())?;
            while meta.opening.seed.is_none() && leaf_inputs.len() < records.len() {
                leaf_inputs.push(frame::codec().deserialize_from(&mut rest).ok()?);
            }
            rest.is_empty().then_some(())?;
        }
        meta.is_sound().then_some(Self {
            opening: meta.opening,
            records,
            end: Some(meta.end),
            leaf_inputs,
            provenance: meta.provenance,
        })
    }

    /// Seals the chunk as the frame that follows `earlier` in its log.
    pub(crate) fn seal_after(&self, keys: Vec<Keyed>, earlier: &[Sealed]) -> Result<Sealed> {
        self.seal(keys, earlier.last().is_some_and(|last| last.meta.is_closed))
    }
}

impl Sealed {
    /// `None` unless `frame` is one sound chunk frame.
    pub(crate) fn decode(frame: Bytes) -> Option<Self> {
        let (meta, body) = frame::decode_shared::<ChunkMeta>(Kind::Chunk, frame)?;
        meta.is_sound().then_some(Self { meta, body })
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        frame::encode(Kind::Chunk, &self.meta, &self.body)
    }

    pub(crate) fn seqs(&self) -> Range<Seq> {
        self.meta.seqs()
    }

    pub(crate) fn open(&self) -> Result<Chunk> {
        Chunk::unseal(self.meta.clone(), &self.body).ok_or_else(|| {
            let cause = "a chunk does not decode";
            Damage::of(&self.meta.opening.log, self.seqs(), Nature::Rewrite, cause).into()
        })
    }

    /// Decompresses the chunk, applies `edit`, and seals it again.
    pub(crate) fn edited(&self, edit: impl FnOnce(Chunk) -> Chunk) -> Result<Self> {
        edit(self.open()?).seal(Vec::new(), self.meta.is_closed)
    }

    /// Whether `next` continues this frame with the same seed.
    fn runs_into(&self, next: &Self) -> bool {
        let (seed, next) = (self.meta.opening.seed, &next.meta.opening);
        seed.is_some() && seed == next.seed && self.meta.end == next.start
    }
}

/// Groups the frames that share a seed, and so are pieces of one chunk. Destroying a payload
/// destroys the seed, so it must rewrite the whole group.
pub(crate) fn pieces(frames: &[Sealed]) -> impl Iterator<Item = &[Sealed]> {
    frames.chunk_by(Sealed::runs_into)
}

/// The chunk of some [`pieces`], and its keys.
pub(crate) fn join(pieces: &[Sealed]) -> Result<(Chunk, Vec<Keyed>)> {
    let none = || Error::Invalid("a chunk has no frame".to_owned());
    let (first, rest) = pieces.split_first().ok_or_else(none)?;
    let mut chunk = first.open()?;
    for piece in rest {
        let Chunk { records, end, provenance, .. } = piece.open()?;
        chunk.records.extend(records);
        (chunk.end, chunk.provenance) = (end, provenance);
    }
    Ok((chunk, pieces.iter().flat_map(|piece| piece.meta.keys.iter().cloned()).collect()))
}

/// Fails unless `frames` hold all of `records`.
pub(crate) fn check_unbroken(log: &LogId, frames: &[Sealed], records: Range<Seq>) -> Result<()> {
    let mut next = records.start;
    for seqs in frames.iter().map(Sealed::seqs).chain(std::iter::once(records.end..records.end)) {
        if seqs.start > next {
            return Err(Damage::missing(log, next..seqs.start).into());
        }
        next = seqs.end;
    }
    Ok(())
}

/// Refuses a decompression bomb: frames of `bytes` in total that expand far beyond that.
pub(crate) fn check_expansion<'a>(
    metas: impl Iterator<Item = &'a ChunkMeta>,
    bytes: u64,
) -> Result<(), String> {
    let work = |meta: &ChunkMeta| {
        let (records, plain) = (meta.seqs(), u64::from(meta.plain_bytes));
        plain.max(records.end.saturating_sub(records.start).min(plain) * RECORD_BYTES)
    };
    if metas.map(work).sum::<u64>() > PLAIN_BYTES_FREE + EXPANSION_MAX * bytes {
        return Err(format!("it unpacks to more than {EXPANSION_MAX} times its size"));
    }
    Ok(())
}
