//! Storing log slices from another store, whether they came by a push, a pull or a bundle.
//!
//! Text that this store has redacted is masked on arrival, as a fork or a resume may repeat it.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{LogId, Seq};
use turnseal_log::{Destroy, Error as StoreError, LogSlice, Receipt};
use turnseal_secrets::{Finder, Fingerprints, Rules, Scanner};

use super::amend::amend;
use super::amendments::StoredAmendment;
use super::blocklist::Blocklist;
use super::erase::requests;
use super::keys::keyring::Keyring;
use super::keys::{signing, trust};
use super::order::Order;
use super::{Integrity, amend};
use crate::journal::{IMPORT_LOCK, Journal};
use crate::{Error, Result};

const NEEDS_KEY: &str = "the receiving store has redacted text, and needs its own key to keep that out; reach it through its server, or from the machine that has the key";

/// How many earlier records to search too, as a text may begin in an earlier delivery's deltas.
const RECORDS_BEFORE: u64 = 256;

/// Stores slices whose sender is trusted. [`Receipt::Kept`] means that a request stays open.
pub(crate) async fn take_in(
    integrity: &Integrity,
    slices: Vec<LogSlice>,
    rules: &Rules,
) -> Result<Vec<Result<Receipt, StoreError>>> {
    let blocklist = signing::blocklist(&integrity.keyring).await.map_err(|error| match error {
        Error::KeyMissing(_) => StoreError::Invalid(NEEDS_KEY.to_owned()).into(),
        error => error,
    })?;
    accept_carried(&integrity.keyring, &slices).await?;
    let sent = Vec::from_iter(slices.iter().map(|slice| (slice.log().clone(), slice.seqs())));
    let mut receipts = integrity.journal.store.receive(slices).await?;
    let (mut arrived, mut kept) = (Vec::new(), Vec::new());
    for ((log, seqs), receipt) in sent.iter().zip(&receipts) {
        if let Ok(Receipt::Taken(_) | Receipt::Kept(_)) = receipt {
            arrived.push((log.clone(), seqs.clone()));
        }
        kept.extend(matches!(receipt, Ok(Receipt::Kept(_))).then(|| log.clone()));
    }
    // A redaction may have ended while the slices were being written.
    let blocklist = if blocklist.is_current(&integrity.journal).await? {
        blocklist
    } else {
        signing::blocklist(&integrity.keyring).await?
    };
    mask_blocked(integrity, &blocklist, arrived).await?;
    let open = requests::accept_masked_secrets(integrity, &kept, rules).await?;
    for ((log, _), receipt) in sent.iter().zip(&mut receipts) {
        if let Ok(Receipt::Kept(grown)) = *receipt
            && !open.contains(log)
        {
            *receipt = Ok(Receipt::Taken(grown));
        }
    }
    integrity.journal.notify();
    integrity.journal.store.confirm(Vec::new()).await?;
    amend::scrub(integrity, false).await?;
    Ok(receipts)
}

/// Accepts the amendments made by stores that relayed these logs, whose keys this store does not
/// know. The sender has checked them, and none affects a record that is already here.
async fn accept_carried(keyring: &Keyring, slices: &[LogSlice]) -> Result<()> {
    let foreign =
        slices.iter().filter(|slice| slice.log().origin != keyring.journal.store.origin());
    let unknown = trust::unsigned_among(keyring, foreign.flat_map(carried).collect()).await?;
    if !unknown.is_empty()
        && let Some(key) = signing::key_if_here(keyring).await?
    {
        let mut order = Order::by("turnseal");
        order.reason = Some("they came with their sessions from another store".to_owned());
        let ids = unknown.iter().map(StoredAmendment::id).collect();
        signing::accept_amendments(keyring, ids, order.unsigned_sign_off(), &key).await?;
    }
    Ok(())
}

/// Masks the blocked texts in these new records of other origins' logs.
pub(crate) async fn mask_blocked(
    integrity: &Integrity,
    blocklist: &Blocklist,
    arrived: Vec<(LogId, Range<Seq>)>,
) -> Result<()> {
    let everywhere = blocklist.texts(None);
    for (log, seqs) in
        arrived.into_iter().filter(|(log, _)| log.origin != integrity.journal.store.origin())
    {
        let own = log.name.parse().ok().and_then(|session| blocklist.texts(Some(&session)));
        let blocked = Vec::from_iter(everywhere.iter().chain(&own));
        let seqs = seqs.start.saturating_sub(RECORDS_BEFORE)..seqs.end;
        if blocked.is_empty()
            || find_blocked(&integrity.journal, &log, seqs.clone(), &blocked).await?.is_empty()
        {
            continue;
        }
        // Another redaction may have changed those records meanwhile.
        let _lock = integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await?;
        let masked = find_blocked(&integrity.journal, &log, seqs, &blocked).await?;
        if !masked.is_empty() {
            let mut order = Order::by("turnseal");
            order.reason = Some("they repeat text that was redacted here".to_owned());
            let secrets = amend::secrets_in(integrity, std::slice::from_ref(&log), None).await?;
            let sign_off = amend::sign_off(&integrity.keyring, &order).await?;
            amend(integrity, &log, Destroy::Masking(masked), sign_off, &secrets).await?;
        }
    }
    Ok(())
}

async fn find_blocked(
    journal: &Journal,
    log: &LogId,
    seqs: Range<Seq>,
    blocked: &[&Fingerprints],
) -> Result<BTreeMap<Seq, Bytes>> {
    let mut scanner = Scanner::new(blocked.iter().copied().map(Finder::Fingerprints).collect());
    journal.records_of(log).each(seqs, |seq, record| scanner.feed(seq, record)).await?;
    Ok(scanner.finish().masked)
}

pub(crate) fn carried(slice: &LogSlice) -> Vec<StoredAmendment> {
    StoredAmendment::in_amendment_log(slice.log(), &slice.amendments().iter().collect())
}
