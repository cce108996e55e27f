//! Making bundles, and checking them without a store.

use std::io;
use std::path::Path;

use serde::Serialize;
use turnseal_core::SessionId;
use turnseal_log::{Bundle, Error as StoreError, VerifyingKey};

use super::{CheckpointProof, InclusionProof, KeySource, LogProof, Problem, Verification};
use crate::model::{Amended, Catalog};
use crate::output::{Existing, NewFile};
use crate::views::Focus;
use crate::{Error, Recorder, Result};

/// What [`Recorder::bundle`] wrote.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    /// The sessions, subagents' included.
    pub sessions: Vec<SessionId>,
    /// Their records.
    pub records: u64,
    /// The file's size.
    pub bytes: u64,
    /// The key that verifies it. Whoever checks the bundle should get this by another way.
    pub key: String,
}

impl Recorder {
    /// Writes these sessions and their subagents' to a new file, with the proof that a signed
    /// checkpoint covers them. It holds all that they hold, secrets included, and of other sessions
    /// only the size of the ledger and salted hashes.
    pub async fn bundle(&self, queries: &[&str], path: &Path) -> Result<Bundled> {
        let exists =
            || Error::file(path)(io::Error::new(io::ErrorKind::AlreadyExists, "it exists already"));
        if path.symlink_metadata().is_ok() {
            return Err(exists());
        }
        // A redaction in the middle would spoil it. Where no lock can be taken, none can run.
        let _lock = self.wait_for_lock(crate::import::LOCK, || ()).await.ok();
        let (catalog, mut sessions, mut logs) =
            (Catalog::on(self, Focus::Named(queries)).await?, Vec::new(), Vec::new());
        for query in queries {
            for session in catalog.family(&catalog.resolve(query)?) {
                if !sessions.contains(&session) {
                    logs.push(catalog.log(&session)?.clone());
                    sessions.push(session);
                }
            }
        }
        drop(catalog);
        for log in logs.iter().filter(|log| log.origin != self.store.origin()) {
            if self.size(&turnseal_log::companion(log)).await? > 0 {
                let cause = format!(
                    "session {} came in a bundle and was amended here; ask its origin for a new one",
                    log.name
                );
                return Err(StoreError::Invalid(cause).into());
            }
        }
        let (_, ledger, key) = self.sign(false).await?;
        let (mut file, place) = (NewFile::create(path)?, path.display().to_string());
        Bundle::write(&*self.store, &ledger, &logs, &key, (&mut file.writer, &place)).await?;
        let checked =
            check_bundle(&Bundle::open(file.draft()?)?, Some(&key.verifying_key())).await?;
        if let Some(problem) = checked.problems.first() {
            return Err(StoreError::Invalid(format!(
                "the bundle would not verify: {}",
                problem.message
            ))
            .into());
        }
        if !file.finish(Existing::Keep)? {
            return Err(exists());
        }
        let (records, bytes) = (
            checked.logs.iter().map(|log| log.records).sum(),
            path.metadata().map_err(Error::file(path))?.len(),
        );
        Ok(Bundled { sessions, records, bytes, key: key.verifying_key().to_string() })
    }
}

/// Checks every byte of a bundle against its signed checkpoint. It needs no store, and writes nothing.
///
/// Without `key` it takes the one that the bundle names, which shows only that the bundle agrees
/// with itself; the result says so in [`CheckpointProof::key_source`].
pub async fn verify_bundle(path: &Path, key: Option<&VerifyingKey>) -> Result<Verification> {
    match Bundle::open(path) {
        Err(StoreError::Damaged(damage)) => Ok(Verification::from(*damage)),
        bundle => check_bundle(&bundle?, key).await,
    }
}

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
            let mut amendments = Vec::new();
            let audited = bundle.audit(place, Vec::new(), |chunk| {
                amendments.extend(
                    chunk.records_from(0).filter_map(|(seq, record)| Amended::of(seq, record)),
                );
                Ok(())
            })?;
            let size = inclusion.head().size;
            verification.problems.extend(audited.damage.into_iter().map(Problem::from));
            verification.logs.push(LogProof {
                covered: Some(size),
                amendments,
                inclusion: Some(InclusionProof::of(inclusion)),
                ..LogProof::new(inclusion.log(), inclusion.head(), size)
            });
        }
        Ok(verification.concluded())
    };
    tokio::task::spawn_blocking(check).await.map_err(|_| Error::Worker)?
}
