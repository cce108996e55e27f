//! A stretch of one log on its way to another store, with the proof of where it came from.
//!
//! On the wire it is a parcel frame and then chunk frames, as they lie in the sender's store.

mod admit;
mod holding;
mod merge;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Record, Seq};

pub(crate) use self::admit::{Change, Checked, Fit};
pub use self::holding::{Holding, holdings};
use crate::chunk::{pack, unpack};
use crate::frame::{self, Kind};
use crate::sealed::{Sealed, check_expansion};
use crate::{Damage, Error, Provenance, Result};

/// The records of one log from some point up to a signed head. Nothing in it is trusted until a
/// store has [received](crate::Store::receive) it.
#[derive(Clone)]
pub struct Parcel {
    /// Unbroken, and the last has `provenance`.
    frames: Vec<Sealed>,
    provenance: Provenance,
    /// What the sender's [companion](crate::companion) of the log holds.
    amendments: Vec<Record>,
}

/// What a store did with a [`Parcel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// It has nothing that the store wants.
    Known,
    /// It is durable, and the log grew by this many records; by none if it only destroyed payloads.
    Taken(u64),
    /// Nothing was written. The store needs the log from its first record, as it does to destroy
    /// what a redaction names.
    WantsWhole,
}

#[derive(Serialize, Deserialize)]
struct Label {
    frames: u64,
    amendments: u64,
}

impl Parcel {
    /// The most bytes that [`Parcel::decode`] takes.
    pub const BYTES_MAX: usize = 1 << 30;

    /// The records of `frames` from `from` to the head that `proof` proves, or without one to the
    /// end, where a proof must lie.
    pub(crate) fn pack(
        log: &LogId,
        mut frames: Vec<Sealed>,
        from: Seq,
        proof: Option<Provenance>,
        amendments: Vec<Record>,
    ) -> Result<Self> {
        let unproven = || Error::Invalid(format!("{}: no proof covers its records", log.name));
        let stored = || frames.last()?.meta.provenance.as_deref().cloned();
        let provenance = proof.or_else(stored).ok_or_else(unproven)?;
        let size = provenance.inclusion().head().size;
        frames.retain(|frame| frame.seqs().end > from && frame.seqs().start < size);
        for frame in &mut frames {
            if frame.seqs().start < from || frame.seqs().end > size {
                *frame = frame.edited(|chunk| chunk.cut(size).behead(from))?;
            }
            frame.meta.keys.clear();
        }
        match frames.last_mut() {
            Some(last) if last.seqs().end == size => {
                last.meta.provenance = Some(Box::new(provenance.clone()));
            }
            last => {
                let end = last.map_or(from, |last| last.seqs().end);
                return Err(Damage::missing(log, end..size).into());
            }
        }
        Self::new(frames, amendments)
    }

    fn new(frames: Vec<Sealed>, amendments: Vec<Record>) -> Result<Self> {
        let provenance = frames.last().and_then(|last| last.meta.provenance.as_deref().cloned());
        let provenance = provenance.ok_or_else(|| malformed("it has no proof"))?;
        if let Some([before, after]) =
            frames.windows(2).find(|pair| pair[0].seqs().end != pair[1].seqs().start)
        {
            let lost = before.seqs().end..after.seqs().start;
            return Err(Damage::missing(provenance.inclusion().log(), lost).into());
        }
        Ok(Self { frames, provenance, amendments })
    }

    /// The log.
    pub fn log(&self) -> &LogId {
        self.provenance.inclusion().log()
    }

    /// The proof that it claims for its last record.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The size of its records, compressed.
    pub fn bytes(&self) -> usize {
        self.frames.iter().map(|frame| frame.body.len()).sum()
    }

    /// Parcels as the bytes that [`Parcel::decode`] reads.
    pub fn encode(parcels: &[Self]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for Self { frames, amendments, .. } in parcels {
            let label = Label { frames: frames.len() as u64, amendments: amendments.len() as u64 };
            bytes.extend(frame::encode(Kind::Parcel, &label, &pack(amendments)?)?);
            for frame in frames {
                bytes.extend(frame.encode()?);
            }
        }
        Ok(bytes)
    }

    /// The parcels in `bytes`. It checks their CRCs and shape, and that they do not unpack to far
    /// more than their size.
    pub fn decode(mut bytes: Bytes) -> Result<Vec<Self>> {
        let (size, limit) = (bytes.len(), Self::BYTES_MAX);
        if size > limit {
            return Err(Error::TooLarge { what: "the bytes in one delivery", size, limit });
        }
        let mut parcels = Vec::new();
        while !bytes.is_empty() {
            let corrupt = || malformed("a frame is corrupt");
            let label = frame::decode_shared::<Label>(Kind::Parcel, next_frame(&mut bytes)?);
            let (label, body) = label.ok_or_else(corrupt)?;
            let (amendments, _) = unpack(&body, 0..label.amendments).ok_or_else(corrupt)?;
            let frame = |_| Sealed::decode(next_frame(&mut bytes)?).ok_or_else(corrupt);
            parcels
                .push(Self::new((0..label.frames).map(frame).collect::<Result<_>>()?, amendments)?);
        }
        let metas = parcels.iter().flat_map(|parcel| &parcel.frames).map(|frame| &frame.meta);
        check_expansion(metas, size as u64).map_err(|cause| malformed(&cause))?;
        Ok(parcels)
    }
}

fn next_frame(bytes: &mut Bytes) -> Result<Bytes> {
    frame::check_version(bytes, "a parcel")?;
    let len = frame::first(bytes).ok_or_else(|| malformed("a frame is cut or corrupt"))?.len();
    Ok(bytes.split_to(len))
}

fn malformed(cause: &str) -> Error {
    Error::Invalid(format!("not a parcel of records: {cause}"))
}
