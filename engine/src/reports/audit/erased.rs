//! Finding the commands, edits and approvals that were erased.
//!
//! An amendment names records, and one record can hold a command beside much else. So a log is
//! decoded twice, the second time with other characters in the masks of those records. An action
//! that differs between the two has a mask in it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use turnseal_core::{Address, Fate, LogId, Record, Seq, Timestamp};
use turnseal_log::record_set;

use crate::Result;
use crate::integrity::{Action, Keyring, StoredAmendment, amendments, each_action, trust};
use crate::read::Overview;

/// Forgetting a session that was idle for less than this is never treated as retention.
const RETAINED_MIN: Duration = Duration::from_secs(24 * 3600);
const LABEL: &[u8] = b"[redacted]";

/// An erased action, which an audit can no longer judge.
pub(super) struct Erased {
    pub(super) subject: String,
    pub(super) seq: Seq,
    /// When it was erased.
    pub(super) at: Timestamp,
}

/// `payload` with other characters in its masks.
fn remasked(payload: &[u8]) -> Bytes {
    let mut other =
        Vec::from_iter(payload.iter().map(|byte| if *byte == b'*' { b'#' } else { *byte }));
    for at in memchr::memmem::find_iter(payload, LABEL) {
        other[at + 1..at + LABEL.len() - 1].fill(b'#');
    }
    other.into()
}

fn erased(what: &str, seq: Seq, stored: &StoredAmendment) -> Erased {
    let amendment = &stored.amendment;
    let how = match amendment.fate {
        Fate::Forgotten => format!("forgotten by {}", amendment.by),
        Fate::Lost => "lost to damage".to_owned(),
        Fate::MaskedInTransit => "masked by its sender".to_owned(),
        Fate::MaskedOnImport => "masked on import".to_owned(),
        _ => format!("redacted by {}", amendment.by),
    };
    let reason = amendment.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Erased { subject: format!("{what} ({how}{reason})"), seq, at: stored.record.at }
}

/// Whether it is the signed forgetting of a session that had long been idle.
async fn is_retention(keyring: &Keyring, stored: &StoredAmendment) -> Result<bool> {
    let idle_since = stored.amendment.contents.as_ref().and_then(|contents| contents.idle_since);
    Ok(stored.amendment.fate == Fate::Forgotten
        && idle_since.is_some_and(|since| since.after(RETAINED_MIN) <= stored.record.at)
        && trust::unsigned_among(keyring, vec![stored.clone()]).await?.is_empty())
}

/// What has been erased of a session's actions, other than secrets that the built-in rules find.
pub(super) async fn erased_actions(
    keyring: &Keyring,
    log: &LogId,
    overview: &Overview,
) -> Result<Vec<Erased>> {
    let (mut found, mut masked) = (Vec::new(), rangemap::RangeMap::new());
    let amendments = amendments::amendments_of(&keyring.journal, log, overview).await?;
    for (place, stored) in amendments.iter().enumerate() {
        if is_retention(keyring, stored).await? {
            continue;
        }
        let (contents, first) = (stored.amendment.contents.as_ref(), stored.in_effect[0].start);
        let gone = contents.and_then(|contents| contents.actions);
        match (stored.amendment.fate, gone) {
            (_, Some(1)) => found.push(erased("1 command, call or approval", first, stored)),
            (_, Some(many @ 2..)) => {
                found.push(erased(&format!("{many} commands, calls or approvals"), first, stored))
            }
            (Fate::Lost, _) if overview.is_healed() => {}
            (Fate::Forgotten | Fate::Lost, None) => {
                found.push(erased("records of unknown content", first, stored))
            }
            _ => {}
        }
        if !matches!(stored.amendment.fate, Fate::Forgotten | Fate::Lost) {
            let suspect = record_set(contents.map_or(&stored.in_effect, |c| &c.not_secrets));
            masked.extend(
                suspect.intersection(&record_set(&stored.in_effect)).map(|run| (run, place)),
            );
        }
    }
    if masked.is_empty() {
        return Ok(found);
    }

    let (mut otherwise, mut told) = (HashMap::new(), HashSet::new());
    let payload = |seq, record: &Record| {
        let stored = &amendments[*masked.get(&seq)?];
        found.extend((record.payload == LABEL).then(|| erased("a whole record", seq, stored)));
        Some(remasked(&record.payload))
    };
    let keep =
        |address, action: Action| drop(otherwise.insert(address, (action.text, action.facts)));
    each_action(&keyring.journal, log, Seq::MAX, payload, keep).await?;
    let compare = |address: Address, Action { kind, text, facts, .. }| {
        let is_same = |(other, also): &(String, Value)| *other == text && *also == facts;
        let last = masked.overlapping(&(0..address.seq + 1)).next_back();
        if let Some((_, place)) = last.filter(|_| !otherwise.get(&address).is_some_and(is_same)) {
            // An edit's result repeats the edit, and is not reported again.
            if kind.is_some() || !told.contains(place) {
                let what = format!("{} {text}", kind.unwrap_or("call"));
                found.push(erased(&what, address.seq, &amendments[*place]));
            }
            told.insert(*place);
        }
    };
    each_action(&keyring.journal, log, Seq::MAX, |_, _| None, compare).await?;
    Ok(found)
}
