//! One file that holds some logs whole, with the proof that a signed checkpoint covers them.
//!
//! It is a manifest frame and then each log's chunk frames. Of other logs it holds only the
//! ledger's size and salted hashes.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Seq};

use crate::chunk::ChunkMeta;
use crate::disk::{Disk, File, Folder, Memory};
use crate::frame::{self, Bodies, Fault, Kind};
use crate::ledger::Entry;
use crate::merkle::Tree;
use crate::note::Note;
use crate::{
    Audit, Audited, Checkpoint, Chunk, Damage, Error, Hash, Head, Ledger, Nature, Result,
    SigningKey, Store, VerifyingKey,
};

/// A bundle may unpack to this much, and to [`EXPANSION_MAX`] times its size on top.
const PLAIN_BYTES_FREE: u64 = 320 << 20;
const EXPANSION_MAX: u64 = 200;
/// A record costs about this much work, however short it is.
const RECORD_BYTES: u64 = 64;
const MANIFEST_BYTES_MAX: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    checkpoint: String,
    key: String,
    inclusions: Vec<Inclusion>,
}

/// A log's head, and the proof of its place in the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inclusion {
    entry: Entry,
    index: u64,
    proof: Vec<Hash>,
}

/// A bundle that has been opened, and of which nothing has been checked but the shape.
#[derive(Clone)]
pub struct Bundle(Arc<Opened>);

struct Opened {
    file: File,
    checkpoint: Checkpoint,
    key: VerifyingKey,
    inclusions: Vec<Inclusion>,
    /// Signs the manifest's hash, so that no log can be left out.
    seal: Note,
    manifest: Hash,
    /// For each inclusion, the numbers and the bytes of its chunks.
    chunks: Vec<Vec<(Range<Seq>, Range<u64>)>>,
    damage: Vec<Damage>,
}

impl Inclusion {
    /// The log.
    pub fn log(&self) -> &LogId {
        &self.entry.log
    }

    /// Its size and root.
    pub fn head(&self) -> Head {
        self.entry.frontier.head()
    }

    /// The index of its leaf in the ledger, that leaf's hash, and the RFC 9162 inclusion proof.
    pub fn proof(&self) -> (u64, Hash, &[Hash]) {
        (self.index, self.entry.leaf(), &self.proof)
    }
}

fn seal_text(manifest: Hash) -> String {
    format!("turnseal bundle\n{manifest}\n")
}

impl Bundle {
    /// Writes `logs`, each up to its last head in `ledger`. Check the result with [`Bundle::audit`].
    pub async fn write(
        store: &dyn Store,
        ledger: &Ledger,
        logs: &[LogId],
        key: &SigningKey,
        (out, place): (&mut (dyn Write + Send), &str),
    ) -> Result<()> {
        let mut write =
            |bytes: &[u8]| out.write_all(bytes).map_err(|e| Error::io("write", place, e));
        let tree = Tree::new(ledger.entries.iter().map(Entry::leaf).collect());
        let mut latest: Vec<_> = ledger.entries.iter().enumerate().collect();
        latest.sort_by_key(|(_, entry)| entry.frontier.size());
        let latest: HashMap<_, _> =
            latest.into_iter().map(|(at, entry)| (&entry.log, at)).collect();
        let include = |log: &LogId| {
            let absent = || Error::Invalid(format!("the ledger has no head of {}", log.name));
            let at = *latest.get(log).ok_or_else(absent)?;
            Ok(Inclusion {
                entry: ledger.entries[at].clone(),
                index: at as u64,
                proof: tree.prove(at),
            })
        };
        let manifest = Manifest {
            checkpoint: Checkpoint::sign(ledger, key)?.to_string(),
            key: key.verifying_key().to_string(),
            inclusions: logs.iter().map(include).collect::<Result<_>>()?,
        };
        let seal = Note::sign(seal_text(Hash::of(&[&frame::to_bytes(&manifest)?])), key);
        write(&frame::encode(Kind::Manifest, &manifest, seal.to_string().as_bytes())?)?;
        for inclusion in &manifest.inclusions {
            let (log, size, mut seq) = (inclusion.log(), inclusion.head().size, 0);
            while seq < size {
                let chunk = store.read(log, seq).await?.ok_or(Damage::missing(log, seq..size))?;
                seq = chunk.seqs().end;
                write(&Arc::unwrap_or_clone(chunk).cut(size).seal(Vec::new(), false)?.0)?;
            }
        }
        Ok(())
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
            return Err(invalid("not a turnseal bundle"));
        }
        let (end, content) = file.first_frame::<Manifest>(Kind::Manifest, MANIFEST_BYTES_MAX)?;
        let (manifest, seal) =
            content.map_err(|cause| Damage::at(file.place(), Fault::accident(0, cause)))?;
        let seal = std::str::from_utf8(&seal).ok().and_then(|seal| Note::parse(seal).ok());
        let hash = Hash::of(&[&frame::to_bytes(&manifest)?]);
        let Manifest { checkpoint, key, inclusions } = manifest;
        let places: HashMap<_, _> = inclusions.iter().map(Inclusion::log).zip(0_usize..).collect();
        let is_sound = places.len() == inclusions.len()
            && inclusions.iter().all(|inclusion| inclusion.entry.frontier.is_sound());
        let (Ok(checkpoint), Ok(key), Some(seal), true) =
            (checkpoint.parse(), key.parse(), seal, is_sound)
        else {
            let fault =
                Fault { offset: 0, cause: "the manifest is malformed", nature: Nature::Rewrite };
            return Err(Damage::at(file.place(), fault).into());
        };

        let scan = file.scan::<ChunkMeta>(Kind::Chunk, end..len, Bodies::Last)?;
        let mut faults: Vec<Fault> = scan.faults.into_iter().chain(scan.torn).collect();
        let (mut chunks, mut work) = (vec![Vec::new(); inclusions.len()], 0_u64);
        for frame in scan.frames {
            let (meta, bytes) = (frame.meta, frame.offset..frame.end);
            match places.get(&meta.opening.log).filter(|_| meta.is_sound()) {
                Some(at) => chunks[*at].push((meta.seqs(), bytes)),
                None => faults.push(Fault::misplaced(bytes.start)),
            }
            let records = meta.end.size().saturating_sub(meta.opening.start.size());
            work += u64::from(meta.plain_bytes)
                .max(records.min(meta.plain_bytes.into()) * RECORD_BYTES);
        }
        if work > PLAIN_BYTES_FREE + EXPANSION_MAX * len {
            return Err(invalid(&format!(
                "it unpacks to more than {EXPANSION_MAX} times its size"
            )));
        }
        let damage = faults.into_iter().map(|fault| Damage::at(file.place(), fault)).collect();
        Ok(Self(Arc::new(Opened {
            file,
            checkpoint,
            key,
            inclusions,
            seal,
            manifest: hash,
            chunks,
            damage,
        })))
    }

    /// The checkpoint that it carries.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.0.checkpoint
    }

    /// The key that it names. Anyone can make a bundle that is sound under a key of their own.
    pub fn claimed_key(&self) -> &VerifyingKey {
        &self.0.key
    }

    /// Its logs.
    pub fn inclusions(&self) -> &[Inclusion] {
        &self.0.inclusions
    }

    /// What is wrong with its frames, its signatures under `key`, and its inclusion proofs.
    pub fn check(&self, key: &VerifyingKey) -> Vec<Damage> {
        let Opened { checkpoint, inclusions, seal, manifest, damage, .. } = &*self.0;
        let signed = checkpoint.verify(key).and_then(|()| seal.verify("the manifest", key));
        let mut damage: Vec<Damage> =
            damage.iter().cloned().chain(signed.err().map(|d| *d)).collect();
        if seal.text != seal_text(*manifest) {
            damage
                .push(Damage::new(Nature::Rewrite, "the manifest is not the one that was signed"));
        }
        for Inclusion { entry, index, proof } in inclusions {
            if !checkpoint.head().includes(entry.leaf(), *index, proof) {
                let cause = "the checkpoint does not cover them";
                damage.push(Damage::of(
                    &entry.log,
                    0..entry.frontier.size(),
                    Nature::Rewrite,
                    cause,
                ));
            }
        }
        damage
    }

    /// Hashes the log at this place in [`Bundle::inclusions`], which must also pass through
    /// `heads`, and hands each chunk to `take`. Nothing is proved until it has returned.
    pub fn audit(
        &self,
        place: usize,
        mut heads: Vec<Head>,
        mut take: impl FnMut(&Chunk) -> Result<()>,
    ) -> Result<Audited> {
        let absent = || Error::Invalid(format!("the bundle has no log {place}"));
        let inclusion = self.0.inclusions.get(place).ok_or_else(absent)?;
        let (log, head) = (inclusion.log(), inclusion.head());
        heads.push(head);
        let (mut audit, mut damage, mut size) = (Audit::new(log.clone(), heads), Vec::new(), 0);
        for (seqs, bytes) in &self.0.chunks[place] {
            if seqs.start < size || seqs.end > head.size {
                let cause = "they are repeated, or beyond the signed head";
                damage.push(Damage::of(log, seqs.clone(), Nature::Rewrite, cause));
                continue;
            }
            damage.extend((seqs.start > size).then(|| Damage::missing(log, size..seqs.start)));
            size = seqs.end;
            match self.0.file.chunk(log, seqs.clone(), bytes.clone()) {
                Ok((chunk, _)) => take(&chunk).map(|()| audit.check(&chunk))?,
                Err(Error::Damaged(lost)) => damage.push(*lost),
                Err(error) => return Err(error),
            }
        }
        let mut audited = audit.finish(size);
        audited.damage.splice(..0, damage);
        Ok(audited)
    }
}
