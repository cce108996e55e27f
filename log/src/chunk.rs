//! Chunks: runs of consecutive records, and how their records are encoded.
//!
//! A small append is stored as an uncompressed batch frame in the log's tail. A full tail is sealed
//! into one compressed chunk frame, which keeps the seed and therefore the hashes.

use std::ops::Range;

use bincode::Options;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, LogId, Record, RecordKind, Seq, Timestamp, TrackId};

use crate::frame;
use crate::leaf::{Salt, Seed, payload_hash, random, record_leaf};
use crate::merkle::Frontier;
use crate::{Hash, Provenance, Result};

/// A tail is sealed before it passes this size, which bounds the work of opening a log.
pub(crate) const TAIL_BYTES_MAX: u64 = 256 << 10;
/// The bit of an envelope's kind that is set for a masked payload.
const MASKED: u8 = 0x80;
pub(crate) const RECORDS_MAX: usize = 1 << 20;

/// Consecutive records of one log, with the data needed to hash them.
///
/// A gap is a chunk with sequence numbers but no records. A repair writes one for lost records.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub(crate) opening: Opening,
    pub(crate) records: Vec<Record>,
    /// The tree after the last record, as stored when the chunk was sealed.
    pub(crate) end: Option<Frontier>,
    /// One for each record once the seed has been destroyed; empty before that.
    pub(crate) leaf_inputs: Vec<LeafInput>,
    /// For a log from another store, the proof that came with the log up to this chunk.
    pub(crate) provenance: Option<Box<Provenance>>,
}

/// What is needed to compute a record's leaf once its chunk's seed has been destroyed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LeafInput {
    /// The salt of the payload that the record has now.
    salt: Salt,
    /// The hash of the payload that it was appended with, if that has been destroyed.
    original: Option<Hash>,
}

/// The start of a chunk: its log, its seed, and the tree before its first record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) log: LogId,
    pub(crate) seed: Option<Seed>,
    /// Kept in every chunk, so that losing one does not lose the proofs after it.
    pub(crate) start: Frontier,
}

/// An append that carried an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Keyed {
    pub(crate) key: [u8; 16],
    pub(crate) records: Range<Seq>,
}

/// The metadata of a batch frame.
#[derive(Serialize, Deserialize)]
pub(crate) struct BatchMeta {
    /// Present in the first batch of a tail.
    pub(crate) opening: Option<Opening>,
    pub(crate) records: Range<Seq>,
    pub(crate) key: Option<[u8; 16]>,
    /// Names its log, should the frame be found outside its file.
    pub(crate) stem: [u8; 16],
    /// A hash of the batch, by which a repair confirms that it has corrected a bad byte.
    pub(crate) check: [u8; 8],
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

impl LeafInput {
    /// Whether the record's payload is not the one that it was appended with.
    pub(crate) fn is_replaced(&self) -> bool {
        self.original.is_some()
    }
}

impl Chunk {
    /// The sequence numbers of its records.
    pub fn seqs(&self) -> Range<Seq> {
        let first = self.opening.start.size();
        first..self.end.as_ref().map_or(first + self.records.len() as u64, Frontier::size)
    }

    /// The log that it belongs to.
    pub fn log(&self) -> &LogId {
        &self.opening.log
    }

    /// Its records with their sequence numbers, from `seq` on.
    pub fn records_from(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Record)> {
        let seqs = self.seqs();
        let first = seq.clamp(seqs.start, seqs.end);
        (first..).zip(self.records.get((first - seqs.start) as usize..).unwrap_or_default())
    }

    /// An empty chunk that continues the tree `start`.
    pub(crate) fn open(log: LogId, start: Frontier) -> Result<Self> {
        Ok(Self::empty(Opening { log, seed: Some(Seed(random()?)), start }))
    }

    pub(crate) fn empty(opening: Opening) -> Self {
        Self { opening, records: Vec::new(), end: None, leaf_inputs: Vec::new(), provenance: None }
    }

    pub(crate) fn gap(log: LogId, start: Frontier, end: Frontier) -> Self {
        Self { end: Some(end), ..Self::empty(Opening { log, seed: None, start }) }
    }

    pub(crate) fn is_gap(&self) -> bool {
        self.records.is_empty() && !self.seqs().is_empty()
    }

    /// Drops the records from `size` on.
    pub(crate) fn cut(mut self, size: Seq) -> Self {
        if size < self.seqs().end {
            let kept = size.saturating_sub(self.seqs().start) as usize;
            self.records.truncate(kept);
            self.leaf_inputs.truncate(kept);
            (self.end, self.provenance) = (None, None);
        }
        self
    }

    /// Drops the records before `seq`. A gap stays whole.
    pub(crate) fn skip_to(mut self, seq: Seq) -> Self {
        let count = (seq.saturating_sub(self.seqs().start) as usize).min(self.records.len());
        let leaves: Vec<Hash> = self.leaves().take(count).collect();
        leaves.into_iter().for_each(|leaf| self.opening.start.push(leaf));
        self.records.drain(..count);
        self.leaf_inputs.drain(..count.min(self.leaf_inputs.len()));
        self
    }

    /// Destroys the seed, and keeps each record's salt in its place.
    pub(crate) fn unseed(&mut self) {
        if self.opening.seed.is_some() {
            self.leaf_inputs = self.records_from(0).map(|(seq, _)| self.leaf_input(seq)).collect();
            self.opening.seed = None;
        }
    }

    pub(crate) fn unseeded(mut self) -> Self {
        self.unseed();
        self
    }

    /// Replaces record `seq` with another copy's version of it.
    pub(crate) fn overlay(&mut self, seq: Seq, record: Record, leaf_input: LeafInput) {
        self.unseed();
        let at = (seq - self.opening.start.size()) as usize;
        (self.records[at], self.leaf_inputs[at]) = (record, leaf_input);
    }

    pub(crate) fn leaf_input(&self, seq: Seq) -> LeafInput {
        let kept = self.leaf_inputs.get((seq - self.opening.start.size()) as usize).cloned();
        let salt = || self.opening.seed.map(|seed| seed.salt(seq)).unwrap_or_default();
        kept.unwrap_or_else(|| LeafInput { salt: salt(), original: None })
    }

    /// The records that have a payload which may be destroyed.
    pub(crate) fn destroyable(&self) -> Vec<Seq> {
        let is_fit = |record: &Record| record.kind != RecordKind::AMENDMENT && !record.is_erased();
        self.records_from(0).filter(|(_, record)| is_fit(record)).map(|(seq, _)| seq).collect()
    }

    /// The records whose payloads were destroyed, each with the hash of its replacement.
    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = (Seq, &Record, Hash)> {
        let replaced =
            self.records_from(0).zip(&self.leaf_inputs).filter(|(_, r)| r.original.is_some());
        replaced.map(|((seq, record), kept)| (seq, record, payload_hash(&kept.salt, record)))
    }

    /// Destroys one payload, its salt and the seed, without changing any leaf. Returns the hash of
    /// the replacement, which gets a new salt so that it can be destroyed later too.
    pub(crate) fn replace(&mut self, seq: Seq, stand_in: Bytes) -> Result<Hash> {
        self.unseed();
        let at = (seq - self.opening.start.size()) as usize;
        let (record, leaf_input) = (&mut self.records[at], &mut self.leaf_inputs[at]);
        leaf_input.original.get_or_insert_with(|| payload_hash(&leaf_input.salt, record));
        leaf_input.salt = if stand_in.is_empty() { Salt::default() } else { random()? };
        *record = record.masked(stand_in);
        Ok(payload_hash(&leaf_input.salt, record))
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = Hash> {
        self.records_from(0).map(|(seq, record)| {
            let LeafInput { salt, original } = self.leaf_input(seq);
            let payload = original.unwrap_or_else(|| payload_hash(&salt, record));
            record_leaf(self.log(), seq, record, payload)
        })
    }

    /// The tree after the last record, computed from the records.
    pub(crate) fn frontier(&self) -> Frontier {
        let mut frontier = self.opening.start.clone();
        self.leaves().for_each(|leaf| frontier.push(leaf));
        frontier
    }
}

/// Only events open or close a log: imports and amendments leave it as it is.
pub(crate) fn is_closed_after(was_closed: bool, records: &[Record]) -> bool {
    let mut kinds = records.iter().filter(|record| !record.is_erased()).map(|record| record.kind);
    let last = kinds.rfind(|kind| [RecordKind::EVENT, RecordKind::TOMBSTONE].contains(kind));
    last.map_or(was_closed, |kind| kind == RecordKind::TOMBSTONE)
}

impl BatchMeta {
    /// What `check` must be for this body.
    pub(crate) fn check_of(&self, body: &[u8]) -> Result<[u8; 8]> {
        let hash = Hash::of(&[
            &frame::to_bytes(&(&self.opening, &self.records, self.key, self.stem))?,
            body,
        ]);
        Ok(std::array::from_fn(|at| hash.0[at]))
    }
}

/// Writes all envelopes and then all payloads, since similar bytes compress better together.
pub(crate) fn encode_records(records: &[Record]) -> Result<Vec<u8>> {
    let envelope = |record: &Record| Envelope {
        at_millis: record.at.millis(),
        kind: record.kind.0 | if record.is_masked { MASKED } else { 0 },
        format: record.format.0,
        source: record.track.source,
        generation: record.track.generation,
        payload_bytes: record.payload.len() as u32,
    };
    let mut plain = frame::to_bytes(&records.iter().map(envelope).collect::<Vec<_>>())?;
    plain.reserve_exact(records.iter().map(|record| record.payload.len()).sum());
    for record in records {
        plain.extend_from_slice(&record.payload);
    }
    Ok(plain)
}

/// Decodes the records numbered `seqs` from the start of `plain`, and returns the rest too.
pub(crate) fn decode_records(plain: &Bytes, seqs: Range<Seq>) -> Option<(Vec<Record>, &[u8])> {
    let mut rest = &plain[..];
    let count: u64 = frame::codec().deserialize_from(&mut rest).ok()?;
    if Some(count) != seqs.end.checked_sub(seqs.start) || count > RECORDS_MAX as u64 {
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
            kind: RecordKind(envelope.kind & !MASKED),
            is_masked: envelope.kind & MASKED != 0,
            format: FormatCode(envelope.format),
            track: TrackId { source: envelope.source, generation: envelope.generation },
            payload: plain.slice_ref(payload),
        });
    }
    Some((records, rest))
}

#[cfg(test)]
mod tests;
