//! Erasing text from a store without breaking its proofs: redacting, forgetting, and other stores'
//! requests for either.

pub(crate) mod forget;
pub(crate) mod redact;
pub(crate) mod requests;

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Fate, LogId, Seq};
use turnseal_log::{Damage, Destroy, Error as StoreError, Lock, SignOff};

use super::amend::{SecretTest, amend};
use super::ends::Ends;
use super::proof::report::Problem;
use super::secrets::targets::Target;
use super::{Integrity, amend, blocklist};
use crate::integrity::Order;
use crate::journal::{IMPORT_LOCK, Journal};
use crate::parallel::parallel;
use crate::{Error, Result};

/// What a redaction or a forgetting destroyed, or in a dry run would destroy.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Destroyed {
    /// How many records were changed.
    pub records: u64,
    /// The sessions that were changed, in order of id.
    pub sessions: Vec<DestroyedSession>,
    /// Whether this was a dry run, which changes nothing.
    pub dry_run: bool,
    /// Damage that kept a session from being searched or changed. Repair it, and try again.
    pub skipped: Vec<Problem>,
    /// How many of the texts are not on the blocklist, and so stay unmasked in a new line or a
    /// fork. Such a text is too short or too plain, or the store has no signing key.
    pub unbarred: u64,
    /// Whether bytes that recovery or a repair had set aside were removed, as possible copies.
    pub removed_aside: bool,
    /// Whether the text may remain in PostgreSQL's files, or in a sled database that the host owns.
    pub lingers: bool,
}

/// One session of a [`Destroyed`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DestroyedSession {
    /// The session, or `/kv` for the store's keys and values.
    pub session: String,
    /// How many of its records were changed.
    pub records: u64,
    /// For a redaction, the sequence numbers of those records.
    pub seqs: Vec<Seq>,
    #[serde(skip)]
    pub(crate) ends: Option<Ends>,
}

type Outcome = Result<Result<Option<DestroyedSession>, Vec<Damage>>>;

fn logs_of(targets: &[Target]) -> Vec<LogId> {
    targets.iter().map(|target| target.log.clone()).collect()
}

pub(crate) async fn destroy(
    integrity: &Integrity,
    target: &Target,
    which: Option<Destroy>,
    (sign_off, secrets): (&SignOff, &SecretTest),
    erased: DestroyedSession,
) -> Outcome {
    let Some(which) = which else { return Ok(Ok(Some(erased))) };
    match amend(integrity, &target.log, which, sign_off.clone(), secrets).await {
        Err(Error::Store(StoreError::Damaged(damage))) => Ok(Err(vec![*damage])),
        done => done.map(|()| Ok(Some(erased))),
    }
}

/// Runs `work` on each log, and then removes the copies of what it destroyed.
pub(crate) async fn erase_each(
    integrity: &Integrity,
    targets: Vec<Target>,
    fate: Fate,
    dry_run: bool,
    work: impl AsyncFn(Target) -> Outcome + Send + Sync + 'static,
) -> Result<Destroyed> {
    let (work, mut erased, mut failure) =
        (Arc::new(work), Destroyed { dry_run, ..Destroyed::default() }, None);
    let own = targets.iter().filter(|target| target.log.origin == integrity.journal.store.origin());
    let own: HashSet<String> = own.map(|target| target.name.clone()).collect();
    let mut results = parallel(targets, async move |target| work(target).await);
    while let Some(outcome) = results.next().await? {
        match outcome {
            Ok(Ok(session)) => erased.sessions.extend(session),
            Ok(Err(damage)) => erased.skipped.extend(damage.into_iter().map(Problem::from)),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    erased.sessions.sort_by(|a, b| a.session.cmp(&b.session));
    erased.records = erased.sessions.iter().map(|session| session.records).sum();
    if dry_run {
        return failure.map_or(Ok(erased), Err);
    }
    integrity.journal.notify();
    // Set-aside bytes cannot be searched, so a redaction removes them even if it found nothing.
    let scrubbed = amend::scrub(integrity, fate == Fate::Redacted).await;
    let own = erased.sessions.iter().filter(|one| own.contains(&one.session));
    let own = own.map(|one| (one.session.clone(), one.seqs.clone(), one.ends.clone()));
    let noted = blocklist::note_erased(&integrity.journal, fate, own.collect()).await;
    let confirmed = integrity.journal.store.confirm(Vec::new()).await;
    let scrubbed = failure.map_or(scrubbed, Err)?;
    noted.and(confirmed.map_err(Error::from))?;
    Ok(Destroyed { removed_aside: scrubbed.had_aside, lingers: scrubbed.lingers, ..erased })
}

/// The import lock, which an erasure holds throughout. A dry run changes nothing, and needs none.
async fn lock_unless_dry_run(journal: &Journal, order: &Order) -> Result<Option<Lock>> {
    match order.dry_run {
        true => Ok(None),
        false => journal.wait_for_lock(IMPORT_LOCK, || ()).await.map(Some),
    }
}
