//! Checking the signatures and senders of other stores' slices, before storing them.

use std::collections::HashMap;

use turnseal_core::{Amendment, Fate, SessionId};
use turnseal_log::{Error as StoreError, LogSlice, VerifyingKey, signer};
use turnseal_secrets::Rules;

use super::peer::SliceOutcome;
use super::witness;
use super::witness::Pusher;
use crate::Result;
use crate::integrity::{Integrity, receive};
use crate::refusal::Offence;

pub(crate) async fn receive_from(
    integrity: &Integrity,
    pusher: Option<Pusher<'_>>,
    slices: Vec<LogSlice>,
    rules: &Rules,
) -> Result<Vec<SliceOutcome>> {
    let (mut outcomes, mut trusted, mut places) = (Vec::new(), Vec::new(), Vec::new());
    let mut verdicts = HashMap::new();
    for slice in slices {
        let ((checkpoint, key), log) = (slice.provenance().signed()?, slice.log().clone());
        let signer = (checkpoint.to_string(), key.to_string());
        if !verdicts.contains_key(&signer) {
            verdicts.insert(
                signer.clone(),
                witness::distrust(&integrity.keyring, pusher, &checkpoint, &key).await?,
            );
        }
        let cause = if log.name.parse::<SessionId>().is_err() {
            Some("it is no session".to_owned())
        } else if checkpoint.origin() != log.origin {
            Some("its proof is another store's".to_owned())
        } else if pusher.is_some() && !has_only_own_masks(&slice, &key) {
            Some("its store did not sign the masks in it".to_owned())
        } else {
            verdicts.get(&signer).cloned().flatten()
        };
        outcomes.push(cause.as_ref().map_or(SliceOutcome::Known, |cause| {
            SliceOutcome::Refused(format!("{}: {cause}", log.name))
        }));
        if cause.is_none() {
            places.push((outcomes.len() - 1, log, checkpoint));
            trusted.push(slice);
        }
    }
    let receipts = receive::take_in(integrity, trusted, rules).await?;
    for ((at, log, checkpoint), receipt) in places.into_iter().zip(receipts) {
        if let Err(StoreError::Forked(_)) = receipt {
            witness::refuse(&integrity.journal, pusher, Offence::Forked, Some(&log), &checkpoint)
                .await?;
        }
        outcomes[at] = match receipt {
            Err(error @ (StoreError::Io { .. } | StoreError::Busy { .. })) => {
                return Err(error.into());
            }
            receipt => receipt
                .map_or_else(|error| SliceOutcome::Refused(error.to_string()), SliceOutcome::from),
        };
    }
    Ok(outcomes)
}

/// Whether every amendment beside the slice is a mask in transit that `key` signed. A store's own
/// erasures lie within its logs, so a pusher has no others to send.
fn has_only_own_masks(slice: &LogSlice, key: &VerifyingKey) -> bool {
    slice.amendments().iter().all(|record| {
        Amendment::of(record).is_some_and(|amendment| amendment.fate == Fate::MaskedInTransit)
            && signer(slice.log(), record).as_ref() == Some(key)
    })
}
