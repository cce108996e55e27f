//! Moves hooks' payloads from the inbox into their sessions' logs, each exactly once.
//!
//! A batch's name is the idempotency key of its appends, and its files are removed last. So after a
//! crash the batch is stored again, to no effect.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use turnseal_core::{Record, SessionId, SourceRole, TrackId};
use turnseal_formats::{Identity, Side, Sorter};
use turnseal_log::Error as StoreError;
use turnseal_secrets::Rules;

use super::inbox::{Batch, Inbox, Line};
use super::{BATCH_BYTES_MAX, BATCH_RECORDS_MAX, opening};
use crate::ingest::import::masked::{Masked, appending};
use crate::ingest::import::masker::mask_lines;
use crate::ingest::import::policy::Policy;
use crate::integrity::Keyring;
use crate::journal::{INBOX_LOCK, now};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn collect(keyring: &Keyring, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
    if !inbox.is_waiting() {
        return Ok(0);
    }
    let _lock = keyring.journal.wait_for_lock(INBOX_LOCK, || ()).await?;
    collect_alone(keyring, inbox, mask).await
}

#[boxed]
pub(crate) async fn collect_if_idle(
    keyring: &Keyring,
    inbox: &Inbox,
    mask: Option<&Rules>,
) -> Result<u64> {
    if !inbox.is_waiting() {
        return Ok(0);
    }
    let Some(_lock) = keyring.journal.lock_if_idle(INBOX_LOCK).await? else { return Ok(0) };
    collect_alone(keyring, inbox, mask).await
}

/// The caller holds [`INBOX_LOCK`].
pub(in crate::ingest) async fn collect_alone(
    keyring: &Keyring,
    inbox: &Inbox,
    mask: Option<&Rules>,
) -> Result<u64> {
    let failed = Error::file(inbox.folder());
    let is_settled = inbox.settle().await.map_err(&failed)?;
    let (policy, mut count) = (Policy::live(keyring, mask.cloned()).await?, 0);
    for batch in inbox.take().map_err(&failed)? {
        count += store_batch(&policy, inbox, &batch).await?;
        batch.remove()?;
    }
    let what = "a hook of an earlier release to finish writing to the inbox".to_owned();
    if is_settled { Ok(count) } else { Err(StoreError::Busy { what }.into()) }
}

async fn store_batch(policy: &Policy, inbox: &Inbox, batch: &Batch) -> Result<u64> {
    let (mut lines, mut count) = (batch.lines().peekable(), 0);
    for part in 0.. {
        let key = format!("{}/{part}", batch.name);
        let sessions = sorted(&mut lines).map_err(Error::file(inbox.folder()))?;
        for (identity, mut waiting) in sessions.into_values() {
            let forgettings = policy.blocklist.forgotten_at(&identity.session);
            let parents = identity.parent.iter().flat_map(|id| policy.blocklist.forgotten_at(id));
            let forgotten_at = forgettings.iter().chain(parents).max();
            waiting.retain(|(record, _)| Some(&record.at) > forgotten_at);
            let (mut records, hides_more): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            if !records.is_empty() {
                let mut masked = mask_lines(policy, &identity, &mut records);
                masked.not_secrets.extend((0..records.len()).filter(|at| hides_more[*at]));
                count += records.len() as u64;
                let times = forgettings.len();
                store_hooks(&policy.keyring, &identity, records, masked, &key, times).await?;
            }
        }
        if lines.peek().is_none() {
            break;
        }
    }
    Ok(count)
}

async fn store_hooks(
    keyring: &Keyring,
    identity: &Identity,
    records: Vec<Record>,
    masked: Masked,
    key: &str,
    forgettings: usize,
) -> Result<()> {
    let (at, count) = (records.first().map_or_else(now, |record| record.at), records.len() as u64);
    // Forgetting erases the opening record too, so another is needed.
    let opening_key = match forgettings {
        0 => "opening".to_owned(),
        times => format!("opening/{times}"),
    };
    let keyed = |records, key: &str| {
        let mut append = appending(&identity.session, records);
        append.key = Some(format!("\0hooks/{key}"));
        append
    };
    let opening = opening(&keyring.journal, identity, TrackId::HOOKS, "(hooks)", at);
    keyring.journal.write(keyed(vec![opening], &opening_key)).await?;
    let seqs = keyring.journal.write(keyed(records, key)).await?;
    // A batch that has shrunk was being removed, so its masks are noted already.
    if seqs.end - seqs.start == count {
        masked.note(keyring, identity.session.as_str(), seqs.start).await?;
    }
    Ok(())
}

/// A session's payloads, each with whether its hook masked more than the built-in rules find.
type Waiting = (Identity, Vec<(Record, bool)>);

/// Reads as many lines as fit in one append, and sorts them by session.
fn sorted(
    lines: &mut impl Iterator<Item = io::Result<Vec<u8>>>,
) -> io::Result<BTreeMap<SessionId, Waiting>> {
    let (mut sessions, mut bytes) = (BTreeMap::new(), 0);
    for line in lines.take(BATCH_RECORDS_MAX) {
        let line = line?;
        let Some(Line { at, is_masked, hides_more, payload }) = Line::parse(&line) else {
            continue;
        };
        let mut sorter = Sorter::new(SourceRole::Hooks, "hooks".to_owned());
        sorter.push(Side::Agent, payload, ());
        let Some(identity) = sorter.sessions().first().filter(|_| sorter.is_hooks()) else {
            continue;
        };
        let stored = Bytes::from([payload, b"\n"].concat());
        let record = Record::native(at, identity.format, TrackId::HOOKS, stored);
        let entry = sessions.entry(identity.session.clone());
        let (_, waiting) = entry.or_insert_with(|| (identity.clone(), Vec::new()));
        waiting.push((Record { is_masked, ..record }, hides_more));
        bytes += payload.len();
        if bytes > BATCH_BYTES_MAX {
            break;
        }
    }
    Ok(sessions)
}
