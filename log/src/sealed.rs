//! Sealed chunks: the compressed frames in which chunks are stored, sent and rewritten.

use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{LogId, Seq};

use crate::chunk::{ChunkMeta, Keyed};
use crate::frame::{self, Kind};
use crate::{Chunk, Damage, Error, Nature, Result};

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
