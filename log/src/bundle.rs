//! Bundles: files that hold whole logs, with the proof that a signed checkpoint covers them.
//!
//! A bundle is a manifest frame, an optional frame of amendments, and each log's chunk frames.
//! About the store's other logs it reveals only the ledger's size and salted hashes.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Record, RecordKind, Seq};

use crate::chunk::{decode_records, encode_records};
use crate::disk::{Disk, File, Folder, Memory};
use crate::error::Fault;
use crate::frame::{self, Bodies, Kind};
use crate::note::Note;
use crate::sealed::{ChunkMeta, check_expansion};
use crate::{
    AmendmentLog, CheckedLog, Checkpoint, Chunk, Damage, Error, Hash, Head, Inclusion, Ledger,
    LogCheck, LogSlice, Nature, Provenance, Prover, Result, SigningKey, VerifyingKey,
};

const MANIFEST_BYTES_MAX: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    checkpoint: String,
    key: String,
    inclusions: Vec<Inclusion>,
}

/// An open bundle. Opening checks only its structure: see [`Bundle::check`].
#[derive(Clone)]
pub struct Bundle(Arc<Opened>);

struct Opened {
    file: File,
    checkpoint: Checkpoint,
    key: VerifyingKey,
    inclusions: Vec<Inclusion>,
    /// Signs the hashes of the manifest and the amendments, so that nothing can be left out.
    signature: Note,
    /// The text that `signature` must cover.
    signed_text: String,
    /// For each inclusion, the amendments that come with its log.
    amendments: Vec<Vec<Record>>,
    /// For each inclusion, the numbers and the bytes of its chunks.
    chunks: Vec<Vec<(Range<Seq>, Range<u64>)>>,
    damage: Vec<Damage>,
}

/// The number of amendments of each log, and all of those amendments, encoded.
type Amendments = (Vec<u64>, bytes::Bytes);

fn text_to_sign(manifest: &Manifest, amendments: Option<&Amendments>) -> Result<String> {
    let mut text = format!("turnseal bundle\n{}\n", Hash::of(&[&frame::to_bytes(manifest)?]));
    if let Some((counts, encoded)) = amendments {
        text += &format!("{}\n", Hash::of(&[&frame::to_bytes(counts)?, encoded]));
    }
    Ok(text)
}

/// Splits the amendments by log. Returns `None` if the frame is malformed.
fn split(amendments: Option<Amendments>, logs: usize) -> Option<Vec<Vec<Record>>> {
    let Some((counts, encoded)) = amendments else { return Some(vec![Vec::new(); logs]) };
    let total = counts.iter().try_fold(0_u64, |sum, count| sum.checked_add(*count))?;
    let mut records = decode_records(&encoded, 0..total)?.0.into_iter();
    let of_log = |count: &u64| records.by_ref().take(*count as usize).collect();
    (counts.len() == logs).then(|| counts.iter().map(of_log).collect())
}

impl Bundle {
    /// Writes whole logs, each up to its last head in `ledger`.
    pub fn write(
        ledger: &Ledger,
        slices: &[LogSlice],
        key: &SigningKey,
        (out, place): (&mut dyn Write, &str),
    ) -> Result<()> {
        let mut write =
            |bytes: &[u8]| out.write_all(bytes).map_err(|e| Error::io("write", place, e));
        let prover = Prover::new(ledger);
        let manifest = Manifest {
            checkpoint: Checkpoint::sign(ledger, key)?.to_string(),
            key: key.verifying_key().to_string(),
            inclusions: slices
                .iter()
                .map(|one| prover.include(one.log()))
                .collect::<Result<_>>()?,
        };
        let records = Vec::from_iter(slices.iter().flat_map(LogSlice::amendments).cloned());
        let counts = slices.iter().map(|slice| slice.amendments().len() as u64).collect();
        let amendments =
            Some((counts, encode_records(&records)?.into())).filter(|_| !records.is_empty());
        let signature = Note::sign(text_to_sign(&manifest, amendments.as_ref())?, key);
        // An earlier release would read a file without the bytes that its copy records stand for.
        let has_copies =
            |chunk: Chunk| chunk.records.iter().any(|one| one.kind == RecordKind::COPY);
        let mut frames = slices.iter().flat_map(|slice| &slice.frames);
        let version = if frames.any(|frame| frame.open().is_ok_and(has_copies)) { 3 } else { 1 };
        let (manifest, signature) = (frame::to_bytes(&manifest)?, signature.to_string());
        write(&frame::assemble(version, Kind::Manifest, &manifest, signature.as_bytes()))?;
        if let Some((counts, encoded)) = &amendments {
            write(&frame::encode(Kind::Amendments, counts, encoded)?)?;
        }
        slices.iter().flat_map(|slice| &slice.frames).try_for_each(|frame| write(&frame.encode()?))
    }

    /// Whether a file that begins with `start` is meant as a bundle.
    pub fn is_start(start: &[u8]) -> bool {
        frame::begins(Kind::Manifest, start)
    }

    /// Opens the bundle in a file.
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Error::io("read", path.display(), cause))?;
        if !metadata.is_file() {
            return Err(Error::Invalid(format!("{} is not a regular file", path.display())));
        }
        let disk: Arc<dyn Disk> = Arc::new(Folder(path.to_owned()));
        Self::read(File::new(&disk, ""))
    }

    /// Opens a bundle in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let disk: Arc<dyn Disk> = Arc::new(Memory::default());
        let file = File::new(&disk, "bundle");
        file.write(bytes).and_then(|()| Self::read(file))
    }

    fn read(file: File) -> Result<Self> {
        let invalid = |cause: &str| Error::Invalid(format!("{}: {cause}", file.place()));
        let len = file.len()?;
        if !Self::is_start(&file.read(0, frame::HEADER_BYTES)?) {
            return Err(invalid("not a turnseal bundle; `turnseal bundle` writes one"));
        }
        let (mut end, content) =
            file.frame_at::<Manifest>(Kind::Manifest, 0, MANIFEST_BYTES_MAX)?;
        let (manifest, signature) =
            content.map_err(|cause| Damage::at(file.place(), Fault::accident(0, cause)))?;
        let signature =
            std::str::from_utf8(&signature).ok().and_then(|signature| Note::parse(signature).ok());
        let mut amendments = None;
        if frame::begins(Kind::Amendments, &file.read(end, frame::HEADER_BYTES)?) {
            let (next, content) = file.frame_at(Kind::Amendments, end, len)?;
            let damage = |cause| Damage::at(file.place(), Fault::accident(end, cause));
            (amendments, end) = (Some(content.map_err(damage)?), next);
        }
        let signed_text = text_to_sign(&manifest, amendments.as_ref())?;
        let amendments = split(amendments, manifest.inclusions.len());
        let Manifest { checkpoint, key, inclusions } = manifest;
        let places: HashMap<_, _> = inclusions.iter().map(Inclusion::log).zip(0_usize..).collect();
        let is_sound = places.len() == inclusions.len()
            && inclusions.iter().all(|inclusion| inclusion.entry.frontier.is_sound());
        let (Ok(checkpoint), Ok(key), Some(signature), Some(amendments), true) =
            (checkpoint.parse(), key.parse(), signature, amendments, is_sound)
        else {
            let fault =
                Fault { offset: 0, cause: "the manifest is malformed", nature: Nature::Rewrite };
            return Err(Damage::at(file.place(), fault).into());
        };

        let scan = file.scan::<ChunkMeta>(Kind::Chunk, end..len, Bodies::Last)?;
        let mut faults: Vec<Fault> = scan.faults.into_iter().chain(scan.torn).collect();
        check_expansion(scan.frames.iter().map(|frame| &frame.meta), len)
            .map_err(|cause| invalid(&cause))?;
        let mut chunks = vec![Vec::new(); inclusions.len()];
        for frame in scan.frames {
            let (meta, bytes) = (frame.meta, frame.offset..frame.end);
            match places.get(&meta.opening.log).filter(|_| meta.is_sound()) {
                Some(at) => chunks[*at].push((meta.seqs(), bytes)),
                None => faults.push(Fault::misplaced(bytes.start)),
            }
        }
        let damage = faults.into_iter().map(|fault| Damage::at(file.place(), fault)).collect();
        Ok(Self(Arc::new(Opened {
            file,
            checkpoint,
            key,
            inclusions,
            signature,
            signed_text,
            amendments,
            chunks,
            damage,
        })))
    }

    /// The checkpoint that it carries.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.0.checkpoint
    }

    /// The key that the bundle names. That proves nothing: anyone can sign a bundle with their own.
    pub fn claimed_key(&self) -> &VerifyingKey {
        &self.0.key
    }

    /// Its logs.
    pub fn inclusions(&self) -> &[Inclusion] {
        &self.0.inclusions
    }

    /// The amendments that come with the log at this place in [`Bundle::inclusions`].
    pub fn amendment_log(&self, place: usize) -> AmendmentLog {
        self.0.amendments.get(place).into_iter().flatten().collect()
    }

    /// What is wrong with its frames, its signatures under `key`, and its inclusion proofs.
    pub fn check(&self, key: &VerifyingKey) -> Vec<Damage> {
        let Opened { checkpoint, inclusions, signature, signed_text, damage, .. } = &*self.0;
        let signed = checkpoint.verify(key).and_then(|()| signature.verify("the manifest", key));
        let mut damage: Vec<Damage> =
            damage.iter().cloned().chain(signed.err().map(|d| *d)).collect();
        if signature.text != *signed_text {
            damage
                .push(Damage::new(Nature::Rewrite, "the manifest is not the one that was signed"));
        }
        let uncovered = inclusions.iter().filter_map(|inclusion| inclusion.check(checkpoint).err());
        damage.extend(uncovered.map(|damage| *damage));
        damage
    }

    /// The log at this place in [`Bundle::inclusions`], for a store to
    /// [receive](crate::Store::receive).
    pub fn slice(&self, place: usize) -> Result<LogSlice> {
        let Opened { file, checkpoint, key, chunks, .. } = &*self.0;
        let inclusion = self.inclusion(place)?;
        let read = |(seqs, bytes)| file.sealed(inclusion.log(), seqs, bytes);
        let frames = chunks[place].iter().cloned().map(read).collect::<Result<Vec<_>>>()?;
        // A log that the signer had from its origin keeps the origin's proof.
        let is_relayed = frames.last().is_some_and(|last| {
            last.meta.provenance.is_some() && last.meta.end == inclusion.entry.frontier
        });
        let proof = (!is_relayed).then(|| Provenance::new(checkpoint, key, inclusion.clone()));
        LogSlice::from_frames(inclusion.log(), frames, 0, proof, &self.amendment_log(place))
    }

    fn inclusion(&self, place: usize) -> Result<&Inclusion> {
        let absent = || Error::Invalid(format!("the bundle has no log {place}"));
        self.0.inclusions.get(place).ok_or_else(absent)
    }

    /// Hashes the log at this place in [`Bundle::inclusions`], which must also pass through
    /// `heads`. `take` gets each chunk, which is unverified until this returns.
    pub fn check_log(
        &self,
        place: usize,
        mut heads: Vec<Head>,
        mut take: impl FnMut(&Chunk) -> Result<()>,
    ) -> Result<CheckedLog> {
        let inclusion = self.inclusion(place)?;
        let (log, head) = (inclusion.log(), inclusion.head());
        heads.push(head);
        let mut log_check =
            LogCheck::new(log.clone(), heads).with_amendment_log(self.amendment_log(place));
        let (mut damage, mut size) = (Vec::new(), 0);
        for (seqs, bytes) in &self.0.chunks[place] {
            if seqs.start < size || seqs.end > head.size {
                let cause = "they are repeated, or beyond the signed head";
                damage.push(Damage::of(log, seqs.clone(), Nature::Rewrite, cause));
                continue;
            }
            damage.extend((seqs.start > size).then(|| Damage::missing(log, size..seqs.start)));
            size = seqs.end;
            match self.0.file.chunk(log, seqs.clone(), bytes.clone()) {
                Ok((chunk, _)) => take(&chunk).map(|()| log_check.check(&chunk))?,
                Err(Error::Damaged(lost)) => damage.push(*lost),
                Err(error) => return Err(error),
            }
        }
        let mut checked = log_check.finish(size);
        checked.damage.splice(..0, damage);
        Ok(checked)
    }
}

#[cfg(test)]
mod tests;
