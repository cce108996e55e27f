//! Makes a copy of a store a store of its own.
//!
//! Every hash covers the origin, so the records are appended anew, under the same numbers, to a
//! store that is built beside the copy and then takes its place. The copy is kept, as only it can
//! answer to the checkpoints that were signed so far.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::Serialize;
use turnseal_core::{FormatCode, LogId, Origin, Record, Seq, SessionId, Timestamp, TrackId};
use turnseal_log::{Append, Error as StoreError, VerifyingKey};

use super::live::collect::{collect, collect_alone};
use super::live::inbox::Inbox;
use super::sources;
use crate::integrity::{Integrity, STATEMENTS_LOG, inherit_key, verify};
use crate::journal::{IMPORT_LOCK, INBOX_LOCK, Journal};
use crate::parallel::parallel;
use crate::{Error, Result, boxed};

/// What [`Recorder::detach`](crate::Recorder::detach) did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Detached {
    /// The store's new origin.
    pub origin: Origin,
    /// Its new public key.
    pub key: String,
    /// The folder that now holds the store as it was. No erasure in the new store reaches it.
    pub former: PathBuf,
}

/// Opens or creates the local store in a folder, with the same folder of keys.
type Open = dyn Fn(&Path) -> Result<Integrity> + Sync;
/// How many records of each log have been copied.
type Copied = HashMap<LogId, Seq>;

fn invalid(cause: String) -> Error {
    StoreError::Invalid(cause).into()
}

#[boxed]
pub(crate) async fn detach(old: &Integrity, open: &Open) -> Result<Detached> {
    let not_local = "only a local store can be detached; a backup of any store is one";
    let folder = old.journal.store.folder().ok_or_else(|| invalid(not_local.to_owned()))?;
    let (folder, origin) = (
        turnseal_platform::real_path(&folder).map_err(Error::file(&folder))?,
        old.journal.store.origin(),
    );
    let beside = |suffix: &str| {
        let mut name = folder.clone().into_os_string();
        name.extend([".", suffix].map(std::ffi::OsStr::new));
        PathBuf::from(name)
    };
    let (draft, former) =
        (beside("detaching"), beside(&origin.to_string()[..SessionId::SHORT_CHARS]));
    if former.symlink_metadata().is_ok() {
        return Err(Error::file(&former)(ErrorKind::AlreadyExists.into()));
    }
    let locks = (
        old.journal.wait_for_lock(IMPORT_LOCK, || ()).await?,
        old.journal.wait_for_lock(INBOX_LOCK, || ()).await?,
    );
    remove_folder(&draft)?;
    let built = build(old, &folder, &draft, open).await.and_then(|built| {
        // Windows cannot rename a folder that holds an open file.
        let mut locks = Some(locks);
        let moved = fs::rename(&folder, &former).or_else(|_| {
            locks = None;
            turnseal_platform::rename(&folder, &former)
        });
        moved.map(|()| (built, locks)).map_err(Error::file(&folder))
    });
    let ((key, copied), _locks) = built.inspect_err(|_| drop(remove_folder(&draft)))?;

    // From here on the old store acknowledges nothing.
    let stranded = |what: &str, error: Error| {
        invalid(format!("{what}: {error}; the store as it was is in {}", former.display()))
    };
    let placed = turnseal_platform::rename(&draft, &folder)
        .and_then(|()| turnseal_platform::sync_parent(&folder));
    placed
        .map_err(|cause| stranded("the new store is not in place", Error::file(&draft)(cause)))?;
    let caught_up = async {
        let (moved, new) = (open(&former)?, open(&folder)?);
        copy_logs(&moved.journal, &new.journal, copied).await?;
        collect(&new.keyring, &Inbox::of_store(&former), None).await?;
        new.journal.confirm_all().await?;
        sources::hand_over(&former, &folder).map(|()| new.journal.store.origin())
    };
    let new_origin =
        caught_up.await.map_err(|error| stranded("the new store lacks the last writes", error))?;
    if let Some(keys) = &old.keyring.folder {
        keys.forget_checkpoint_of(origin, &folder)?;
    }
    Ok(Detached { origin: new_origin, key: key.to_string(), former })
}

/// Builds the new store in `draft`, and verifies it.
#[boxed]
async fn build(
    old: &Integrity,
    folder: &Path,
    draft: &Path,
    open: &Open,
) -> Result<(VerifyingKey, Copied)> {
    for (log, size) in old.journal.store.sizes(Some(old.journal.store.origin()), "").await? {
        if let Ok(session) = log.name.parse()
            && !old.journal.has_no_writer(&log, size).await?
        {
            return Err(Error::Running(session));
        }
    }
    let inbox = Inbox::of_store(folder);
    if inbox.is_waiting() {
        collect_alone(&old.keyring, &inbox, None).await?;
    }
    // New hashes would hide whatever is wrong with the old ones.
    require_sound(old, "this store fails verification").await?;
    let new = open(draft)?;
    let key = inherit_key(&old.keyring, &new.keyring).await?;
    let copied = copy_logs(&old.journal, &new.journal, Copied::new()).await?;
    new.journal.confirm_all().await?;
    require_sound(&new, "the new store would not verify").await?;
    if let Some(rules) = inbox.masking() {
        Inbox::of_store(draft).ask_for_masking(rules.as_deref())?;
    }
    Ok((key, copied))
}

async fn require_sound(store: &Integrity, otherwise: &str) -> Result<()> {
    match verify::verify_with(store, None).await?.problems.first() {
        Some(problem) => Err(invalid(format!("{otherwise}: {}", problem.message))),
        None => Ok(()),
    }
}

/// Copies what is not yet `copied`. Other stores' logs come as they are, under their own proof.
#[boxed]
async fn copy_logs(from: &Journal, to: &Journal, mut copied: Copied) -> Result<Copied> {
    let (mut own, mut foreign) = (Vec::new(), Vec::new());
    for (log, size) in from.store.list_logs().await?.logs {
        let done = copied.insert(log.clone(), size).unwrap_or(0);
        match log.origin == from.store.origin() {
            _ if size <= done => {}
            true if log.name == STATEMENTS_LOG => {}
            true => own.push((log, done..size)),
            false => foreign.push(log),
        }
    }
    let journals = (from.clone(), to.clone());
    let mut results = parallel(own, async move |(log, seqs): (LogId, std::ops::Range<Seq>)| {
        append_anew(&journals.0, &journals.1, &log, seqs).await
    });
    // The draft may be removed next, so every worker must have ended.
    let mut appended = Ok(());
    while let Some(result) = results.next().await? {
        appended = appended.and(result);
    }
    appended?;
    for log in foreign {
        for receipt in to.store.receive(vec![from.store.slice(&log, 0, None).await?]).await? {
            receipt?;
        }
    }
    Ok(copied)
}

/// Appends a chunk at a time. A record that was lost becomes an erased one, which keeps the numbers.
async fn append_anew(
    from: &Journal,
    to: &Journal,
    log: &LogId,
    mut seqs: std::ops::Range<Seq>,
) -> Result<()> {
    let lost = Record::native(Timestamp::default(), FormatCode::NONE, TrackId::TYPED, Bytes::new());
    let (mut stored, mut next) = (from.records_of(log).strict(), seqs.start);
    while let Some(stretch) = stored.next(&mut seqs).await? {
        let mut readable = stretch.iter().map(|(_, record)| record.clone());
        while next < seqs.start {
            let count = (seqs.start - next).min(Append::RECORDS_MAX as u64);
            let record = |_| readable.next().unwrap_or_else(|| lost.masked(Bytes::new()));
            let mut append = Append::new(log.name.clone(), (0..count).map(record).collect());
            (append.expect, append.seal, append.past_tombstone) = (Some(next), true, true);
            next = to.store.append(append).await?.end;
        }
    }
    Ok(())
}

fn remove_folder(folder: &Path) -> Result<()> {
    let is_gone = |error: &io::Error| error.kind() == ErrorKind::NotFound;
    fs::remove_dir_all(folder)
        .or_else(|error| if is_gone(&error) { Ok(()) } else { Err(Error::file(folder)(error)) })
}
