//! Log slices: a range of a log's chunk frames with a signed head, as sent between stores.
//!
//! On the wire, a slice is one header frame and then the chunk frames as the sender stores them.

mod admit;
mod merge;
mod restore;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{Amendment, Fate, LogId, Record, Seq};

pub(crate) use self::admit::{Change, Checked, Fit};

use crate::chunk::{decode_records, encode_records};
use crate::frame::{self, Kind};
use crate::patch::with_masks;
use crate::sealed::{Sealed, check_expansion, pieces};
use crate::{AmendmentLog, Damage, Destroy, Error, Provenance, Result, SignOff, amendment_id};

/// The records of one log from some point up to a signed head. Nothing in it is trusted until a
/// store has [received](crate::Store::receive) it.
#[derive(Clone)]
pub struct LogSlice {
    /// Consecutive frames. The last one carries `provenance`.
    pub(crate) frames: Vec<Sealed>,
    provenance: Provenance,
    /// Amendments that the log itself does not hold. They go to the receiver's [`AmendmentLog`].
    pub(crate) amendments: Vec<Record>,
    /// Whether later records may continue the last chunk with its seed. It is not sent.
    pub(crate) is_open: bool,
}

/// What a store did with a [`LogSlice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// The slice holds nothing new.
    Known,
    /// The slice is stored, and the log grew by this many records: 0 if only amendments or
    /// originals were new.
    Taken(u64),
    /// Like `Taken`, but the sender has erased text that this store has [kept](crate::Kept).
    Kept(u64),
    /// Nothing was written. The store needs the log from its first record, as it does to compare
    /// the records that an amendment names.
    WantsWhole,
}

#[derive(Serialize, Deserialize)]
struct Label {
    frames: u64,
    amendments: u64,
}

impl LogSlice {
    /// The most bytes that [`LogSlice::decode`] takes.
    pub const BYTES_MAX: usize = 1 << 30;

    /// Makes a slice of `frames`, from record `from` to the head of `proof`. Without `proof`, it
    /// runs to the last frame, which must carry one.
    pub(crate) fn from_frames(
        log: &LogId,
        mut frames: Vec<Sealed>,
        from: Seq,
        proof: Option<Provenance>,
        amendment_log: &AmendmentLog,
    ) -> Result<Self> {
        let unproven = || Error::Invalid(format!("{}: no proof covers its records", log.name));
        let stored = || frames.last()?.meta.provenance.as_deref().cloned();
        let provenance = proof.or_else(stored).ok_or_else(unproven)?;
        let size = provenance.inclusion().head().size;
        frames.retain(|frame| frame.seqs().end > from && frame.seqs().start < size);
        for frame in &mut frames {
            if frame.seqs().start < from || frame.seqs().end > size {
                // The seed would tell the salts of the records that are left out.
                *frame = frame.edited(|chunk| chunk.cut(size).skip_to(from).unseeded())?;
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
        let is_needed = |record: &&Record| match Amendment::of(record) {
            Some(masks) if masks.fate == Fate::MaskedInTransit => amendment_log
                .in_effect(&amendment_id(record), &masks.records)
                .overlaps(&(from..size)),
            _ => true,
        };
        let amendments = amendment_log.amendments.iter().map(|(_, record)| record);
        Self::new(frames, amendments.filter(is_needed).cloned().collect())
    }

    /// Masks some payloads and adds an amendment that says so. The root does not change.
    ///
    /// Call it even if there is nothing to mask, since it also removes the seed from any chunk that
    /// is sent in parts. A seed would let the receiver test guesses at that chunk's masked records.
    pub fn masked(mut self, masks: &BTreeMap<Seq, Bytes>, sign_off: &SignOff) -> Result<Self> {
        let mut stand_ins = BTreeMap::new();
        for frame in self.frames.iter().filter(|frame| masks.range(frame.seqs()).next().is_some()) {
            for (seq, record) in frame.open()?.records_from(0) {
                // A redaction may have changed the record since its masks were made.
                let masked = masks.get(&seq).and_then(|masked| with_masks(&record.payload, masked));
                stand_ins.extend(masked.map(|masked| (seq, masked)));
            }
        }
        if !stand_ins.is_empty() {
            let (frames, amendment) =
                Destroy::Masking(stand_ins).apply_unsigned(self.log(), &self.frames, sign_off)?;
            let amendment = Amendment { fate: Fate::MaskedInTransit, ..amendment };
            self.amendments.push(sign_off.record(self.log(), amendment));
            self.frames = frames;
        }
        let runs = Vec::from_iter(pieces(&self.frames).map(<[Sealed]>::len));
        let first = runs.first().filter(|_| self.start().size() > 0).map_or(0, |len| *len);
        let last = runs.last().filter(|_| self.is_open).map_or(0, |len| *len);
        let last = self.frames.len() - last;
        for (at, frame) in self.frames.iter_mut().enumerate() {
            if (at < first || at >= last) && frame.meta.opening.seed.is_some() {
                *frame = frame.edited(crate::Chunk::unseeded)?;
            }
        }
        Ok(self)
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
        Ok(Self { frames, provenance, amendments, is_open: false })
    }

    /// The log.
    pub fn log(&self) -> &LogId {
        self.provenance.inclusion().log()
    }

    /// The proof that it claims for its last record.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The numbers of its records.
    pub fn seqs(&self) -> std::ops::Range<Seq> {
        self.start().size()..self.provenance.inclusion().head().size
    }

    /// The amendments that come with it, beside those in the log. No checkpoint covers them.
    pub fn amendments(&self) -> &[Record] {
        &self.amendments
    }

    /// The size of its records, compressed.
    pub fn bytes(&self) -> usize {
        self.frames.iter().map(|frame| frame.body.len()).sum()
    }

    /// Slices as the bytes that [`LogSlice::decode`] reads.
    pub fn encode(slices: &[Self]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for Self { frames, amendments, .. } in slices {
            let label = Label { frames: frames.len() as u64, amendments: amendments.len() as u64 };
            bytes.extend(frame::encode(Kind::LogSlice, &label, &encode_records(amendments)?)?);
            for frame in frames {
                bytes.extend(frame.encode()?);
            }
        }
        Ok(bytes)
    }

    /// Decodes slices. It checks their CRCs and structure, and refuses a decompression bomb.
    pub fn decode(mut bytes: Bytes) -> Result<Vec<Self>> {
        let (size, limit) = (bytes.len(), Self::BYTES_MAX);
        if size > limit {
            return Err(Error::TooLarge { what: "the bytes in one delivery", size, limit });
        }
        let mut slices = Vec::new();
        while !bytes.is_empty() {
            let corrupt = || malformed("a frame is corrupt");
            let label = frame::decode_shared::<Label>(Kind::LogSlice, next_frame(&mut bytes)?);
            let (label, body) = label.ok_or_else(corrupt)?;
            let (amendments, _) = decode_records(&body, 0..label.amendments).ok_or_else(corrupt)?;
            let frame = |_| Sealed::decode(next_frame(&mut bytes)?).ok_or_else(corrupt);
            slices
                .push(Self::new((0..label.frames).map(frame).collect::<Result<_>>()?, amendments)?);
        }
        let metas = slices.iter().flat_map(|slice| &slice.frames).map(|frame| &frame.meta);
        check_expansion(metas, size as u64).map_err(|cause| malformed(&cause))?;
        Ok(slices)
    }
}

fn next_frame(bytes: &mut Bytes) -> Result<Bytes> {
    frame::check_version(bytes, "a log slice")?;
    let len = frame::first(bytes).ok_or_else(|| malformed("a frame is cut or corrupt"))?.len();
    Ok(bytes.split_to(len))
}

fn malformed(cause: &str) -> Error {
    Error::Invalid(format!("not a log slice: {cause}"))
}
