//! Runs of records, and their two stored forms.
//!
//! A live append is a small uncompressed *batch* frame; batches gather in a tail until it is
//! sealed into one compressed *chunk* frame. Sealing keeps the seed, and so the leaves.

use std::ops::Range;

use bincode::Options;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, LogId, Record, RecordKind, Seq, StrandId, Timestamp};

use crate::frame::{self, Kind, PART_BYTES_MAX};
use crate::leaf::{Seed, leaf_hash, random};
use crate::merkle::Frontier;
use crate::{Error, Hash, Result};

const ZSTD_LEVEL: i32 = 3;

/// Consecutive records of one log, with what it takes to hash them.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub(crate) opening: Opening,
    pub(crate) records: Vec<Record>,
    /// The tree after the last record, as stored when the chunk was sealed.
    pub(crate) end: Option<Frontier>,
}

/// What precedes a chunk's first record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) log: LogId,
    pub(crate) seed: Seed,
    /// Kept in every chunk, so that losing one does not lose the proofs after it.
    pub(crate) start: Frontier,
}

/// An append that carried an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Keyed {
    pub(crate) key: [u8; 16],
    pub(crate) records: Range<Seq>,
}

/// The metadata of a chunk frame.
#[derive(Serialize, Deserialize)]
pub(crate) struct ChunkMeta {
    pub(crate) opening: Opening,
    pub(crate) end: Frontier,
    plain_bytes: u32,
    pub(crate) keys: Vec<Keyed>,
}

/// The metadata of a batch frame.
#[derive(Serialize, Deserialize)]
pub(crate) struct BatchMeta {
    /// Present in the first batch of a tail.
    pub(crate) opening: Option<Opening>,
    pub(crate) records: Range<Seq>,
    pub(crate) key: Option<[u8; 16]>,
}

/// A record without its payload.
#[derive(Serialize, Deserialize)]
struct Envelope {
    at_millis: i64,
    kind: u8,
    format: u16,
    source: u32,
    generation: u32,
    payload_bytes: u32,
}

impl Chunk {
    /// The sequence numbers of its records.
    pub fn seqs(&self) -> Range<Seq> {
        let first = self.opening.start.size();
        first..first + self.records.len() as u64
    }

    /// Its records with their sequence numbers, from `seq` on.
    pub fn records_from(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Record)> {
        let seqs = self.seqs();
        let first = seq.clamp(seqs.start, seqs.end);
        (first..).zip(&self.records[(first - seqs.start) as usize..])
    }

    /// An empty chunk that continues the tree `start`.
    pub(crate) fn open(log: LogId, start: Frontier) -> Result<Self> {
        let opening = Opening { log, seed: Seed(random()?), start };
        Ok(Self { opening, records: Vec::new(), end: None })
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = Hash> {
        let Opening { log, seed, .. } = &self.opening;
        self.records_from(0).map(|(seq, record)| leaf_hash(log, seed, seq, record))
    }

    /// The tree after the last record, computed from the records.
    pub(crate) fn frontier(&self) -> Frontier {
        let mut frontier = self.opening.start.clone();
        self.leaves().for_each(|leaf| frontier.push(leaf));
        frontier
    }

    /// The chunk frame, and its metadata.
    pub(crate) fn seal(&self, keys: Vec<Keyed>) -> Result<(Vec<u8>, ChunkMeta)> {
        let plain = pack(&self.records)?;
        let body = zstd::bulk::compress(&plain, ZSTD_LEVEL)
            .map_err(|cause| Error::io("compress", "a chunk", cause))?;
        let (opening, end) = (self.opening.clone(), self.frontier());
        let meta = ChunkMeta { opening, end, plain_bytes: plain.len() as u32, keys };
        Ok((frame::encode(Kind::Chunk, &meta, &body)?, meta))
    }

    /// The chunk of a frame, unless its body is not what its metadata says.
    pub(crate) fn unseal(meta: ChunkMeta, body: &[u8]) -> Option<Self> {
        let plain_bytes = Some(meta.plain_bytes as usize).filter(|n| *n <= PART_BYTES_MAX)?;
        let plain = zstd::bulk::decompress(body, plain_bytes).ok()?;
        let records = unpack(&plain.into(), meta.seqs())?;
        Some(Self { opening: meta.opening, records, end: Some(meta.end) })
    }
}

impl ChunkMeta {
    pub(crate) fn seqs(&self) -> Range<Seq> {
        self.opening.start.size()..self.end.size()
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.opening.start.is_sound() && self.end.is_sound() && !self.seqs().is_empty()
    }
}

/// All envelopes, then all payloads: like bytes together compress better.
pub(crate) fn pack(records: &[Record]) -> Result<Vec<u8>> {
    let envelope = |record: &Record| Envelope {
        at_millis: record.at.millis(),
        kind: record.kind.0,
        format: record.format.0,
        source: record.strand.source,
        generation: record.strand.generation,
        payload_bytes: record.payload.len() as u32,
    };
    let mut plain = frame::to_bytes(&records.iter().map(envelope).collect::<Vec<_>>())?;
    plain.reserve_exact(records.iter().map(|record| record.payload.len()).sum());
    for record in records {
        plain.extend_from_slice(&record.payload);
    }
    Ok(plain)
}

/// The records in `plain`, if it holds exactly those numbered `seqs`.
pub(crate) fn unpack(plain: &Bytes, seqs: Range<Seq>) -> Option<Vec<Record>> {
    let mut rest = &plain[..];
    let count: u64 = frame::codec().deserialize_from(&mut rest).ok()?;
    if Some(count) != seqs.end.checked_sub(seqs.start) || count > crate::Append::RECORDS_MAX as u64
    {
        return None;
    }
    let envelopes: Vec<Envelope> = (0..count)
        .map(|_| frame::codec().deserialize_from(&mut rest).ok())
        .collect::<Option<_>>()?;
    let mut records = Vec::with_capacity(envelopes.len());
    for envelope in envelopes {
        let (payload, after) = rest.split_at_checked(envelope.payload_bytes as usize)?;
        rest = after;
        records.push(Record {
            at: Timestamp::from_millis(envelope.at_millis),
            kind: RecordKind(envelope.kind),
            format: FormatCode(envelope.format),
            strand: StrandId { source: envelope.source, generation: envelope.generation },
            payload: plain.slice_ref(payload),
        });
    }
    rest.is_empty().then_some(records)
}
