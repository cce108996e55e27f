//! Making bundles, and checking them without a store.

use std::io;
use std::path::Path;

use serde::Serialize;
use turnseal_core::SessionId;
use turnseal_log::{Bundle, Error as StoreError, Provenance, Prover, VerifyingKey};
use turnseal_secrets::Rules;

use super::checkpoint;
use super::report::{CheckpointProof, InclusionProof, LogProof, Problem, Verification};
use crate::integrity::Integrity;
use crate::integrity::amendments::StoredAmendment;
use crate::integrity::keys::trust::KeySource;
use crate::integrity::stand_ins::StandIns;
use crate::journal::IMPORT_LOCK;
use crate::new_file::{Existing, NewFile};
use crate::read::Focus;
use crate::{Error, Result, boxed};

/// What [`Recorder::bundle`](crate::Recorder::bundle) wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    /// The sessions, subagents' included.
    pub sessions: Vec<SessionId>,
    /// How many records they have.
    pub records: u64,
    /// How many of those records hold secrets, and so are masked in the bundle.
    pub masked: u64,
    /// The file's size in bytes.
    pub bytes: u64,
    /// The key that verifies the bundle. The recipient should get it by another route.
    pub key: String,
    /// Whether the store does not extend the last checkpoint that its key signed, as an older backup
    /// does not. The sessions may then have more records elsewhere.
    pub diverged: bool,
}

#[boxed]
pub(crate) async fn bundle_with(
    integrity: &Integrity,
    queries: &[&str],
    path: &Path,
    mask: Option<&Rules>,
) -> Result<Bundled> {
    if path.symlink_metadata().is_ok() {
        return Err(exists(path));
    }
    if let Ok(bundled) = write(integrity, queries, path, mask).await? {
        return Ok(bundled);
    }
    // A redaction may have come between the checkpoint and the records, so keep them out this time.
    // A store that cannot be locked cannot be redacted either.
    let _lock = match integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await {
        Err(Error::Store(StoreError::Io { .. })) => None,
        lock => Some(lock?),
    };
    write(integrity, queries, path, mask).await?.map_err(|problem| {
        StoreError::Invalid(format!("the bundle would not verify: {}", problem.message)).into()
    })
}

fn exists(path: &Path) -> Error {
    Error::file(path)(io::Error::new(io::ErrorKind::AlreadyExists, "it exists already"))
}

/// Writes the bundle if it verifies, and otherwise returns its first problem.
#[boxed]
async fn write(
    integrity: &Integrity,
    queries: &[&str],
    path: &Path,
    mask: Option<&Rules>,
) -> Result<Result<Bundled, Problem>> {
    let (catalog, mut sessions, mut logs) =
        (integrity.reader.catalog(Focus::Named(queries)).await?, Vec::new(), Vec::new());
    for query in queries {
        for session in catalog.family(&catalog.resolve(query)?) {
            if !sessions.contains(&session) {
                logs.push(catalog.log(&session)?.clone());
                sessions.push(session);
            }
        }
    }
    drop(catalog);
    let ((checkpoint, ledger, key), diverged) =
        checkpoint::sign_for_bundle(&integrity.keyring).await?;
    let (stand_ins, prover) =
        (StandIns::new(integrity, &logs, mask, &key).await?, Prover::new(&ledger));
    let mut slices = Vec::new();
    for log in &logs {
        let inclusion = prover.include(log)?;
        let size = inclusion.head().size;
        // Another origin's log keeps that origin's proof, unless it has just grown.
        let is_relayed = log.origin != integrity.journal.store.origin()
            && integrity.journal.store.size(log).await? == size;
        let proof =
            (!is_relayed).then(|| Provenance::new(&checkpoint, &key.verifying_key(), inclusion));
        slices.push(stand_ins.mask(integrity.journal.store.slice(log, 0, proof).await?).await?);
    }
    let (mut file, place) = (NewFile::create(path)?, path.display().to_string());
    Bundle::write(&ledger, &slices, &key, (&mut file.writer, &place))?;
    drop(slices);
    let checked = check_bundle(&Bundle::open(file.draft()?)?, Some(&key.verifying_key())).await?;
    if let Some(problem) = checked.problems.first() {
        return Ok(Err(problem.clone()));
    }
    if !file.finish(Existing::Keep)? {
        return Err(exists(path));
    }
    let (records, bytes) = (
        checked.logs.iter().map(|log| log.records).sum(),
        path.metadata().map_err(Error::file(path))?.len(),
    );
    let masked = checked.logs.iter().map(|log| log.vouched).sum();
    Ok(Ok(Bundled {
        sessions,
        records,
        masked,
        bytes,
        key: key.verifying_key().to_string(),
        diverged,
    }))
}

/// Checks every byte of a bundle against its signed checkpoint, without a store or any write.
///
/// Without `key` it takes the one that the bundle names, which shows only that the bundle agrees
/// with itself; the result says so in [`CheckpointProof::key_source`].
pub async fn verify_bundle(path: &Path, key: Option<&VerifyingKey>) -> Result<Verification> {
    match Bundle::open(path) {
        Err(StoreError::Damaged(damage)) => Ok(Verification::from(*damage)),
        bundle => check_bundle(&bundle?, key).await,
    }
}

#[boxed]
pub(crate) async fn check_bundle(
    bundle: &Bundle,
    key: Option<&VerifyingKey>,
) -> Result<Verification> {
    let source = if key.is_some() { KeySource::Given } else { KeySource::Bundle };
    let (bundle, key) = (bundle.clone(), key.unwrap_or(bundle.claimed_key()).clone());
    let check = move || {
        let mut verification = Verification {
            problems: bundle.check(&key).into_iter().map(Problem::from).collect(),
            checkpoint: Some(CheckpointProof::new(bundle.checkpoint(), Some(&key), source)),
            ..Verification::default()
        };
        for (place, inclusion) in bundle.inclusions().iter().enumerate() {
            let (log, amendment_log, mut stored) =
                (inclusion.log(), bundle.amendment_log(place), Vec::new());
            let checked = bundle.check_log(place, Vec::new(), |chunk| {
                let of = |(seq, record)| StoredAmendment::in_log(log, seq, record, &amendment_log);
                stored.extend(chunk.records_from(0).filter_map(of));
                Ok(())
            })?;
            stored.extend(StoredAmendment::in_amendment_log(log, &amendment_log));
            stored.retain(|one| !one.in_effect.is_empty());
            let size = inclusion.head().size;
            verification.problems.extend(checked.damage.into_iter().map(Problem::from));
            verification.logs.push(LogProof {
                covered: Some(size),
                amendments: stored.iter().map(StoredAmendment::shown).collect(),
                vouched: checked.masked_in_transit,
                inclusion: Some(InclusionProof::of(inclusion)),
                ..LogProof::new(inclusion.log(), inclusion.head(), size)
            });
        }
        Ok(verification.concluded())
    };
    tokio::task::spawn_blocking(check).await.map_err(|_| Error::Worker)?
}
