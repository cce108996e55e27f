//! Taking in other stores' slices.

use std::collections::HashMap;

use turnseal_core::{Amendment, Fate, SessionId};
use turnseal_log::{Error as StoreError, LogSlice, Receipt, VerifyingKey, signer};

use super::{Offence, Pusher, SliceOutcome};
use crate::blocklist::Blocklist;
use crate::proof::StoredAmendment;
use crate::{Error, Order, Recorder, Result, Rules};

const NEEDS_KEY: &str = "the receiving store has redacted text, and needs its own key to keep that out; reach it through its server, or from the machine that has the key";

impl Recorder {
    /// [`Peer::receive`](super::Peer::receive), for someone who came with a token if there is a `pusher`.
    ///
    /// Where the sender has erased what this store has, that becomes a [request](Recorder::erasures).
    /// It is carried out at once if it masks nothing but what `rules` find.
    pub async fn receive_from(
        &self,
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
                verdicts.insert(signer.clone(), self.distrust(pusher, &checkpoint, &key).await?);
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
        let receipts = self.take_in(trusted, rules).await?;
        for ((at, log, checkpoint), receipt) in places.into_iter().zip(receipts) {
            if let Err(StoreError::Forked(_)) = receipt {
                self.refuse(pusher, Offence::Forked, Some(&log), &checkpoint).await?;
            }
            outcomes[at] = match receipt {
                Err(error @ (StoreError::Io { .. } | StoreError::Poisoned)) => {
                    return Err(error.into());
                }
                receipt => receipt.map_or_else(
                    |error| SliceOutcome::Refused(error.to_string()),
                    SliceOutcome::from,
                ),
            };
        }
        Ok(outcomes)
    }

    /// Stores slices whose sender is trusted. [`Receipt::Kept`] means that a request stays open.
    pub(crate) async fn take_in(
        &self,
        slices: Vec<LogSlice>,
        rules: &Rules,
    ) -> Result<Vec<Result<Receipt, StoreError>>> {
        let blocklist = Blocklist::load(self).await.map_err(|error| match error {
            Error::KeyMissing(_) => StoreError::Invalid(NEEDS_KEY.to_owned()).into(),
            error => error,
        })?;
        self.accept_carried(&slices).await?;
        let sent = Vec::from_iter(slices.iter().map(|slice| (slice.log().clone(), slice.seqs())));
        let mut receipts = self.store.receive(slices).await?;
        let (mut arrived, mut kept) = (Vec::new(), Vec::new());
        for ((log, seqs), receipt) in sent.iter().zip(&receipts) {
            if let Ok(Receipt::Taken(_) | Receipt::Kept(_)) = receipt {
                arrived.push((log.clone(), seqs.clone()));
            }
            kept.extend(matches!(receipt, Ok(Receipt::Kept(_))).then(|| log.clone()));
        }
        // A redaction may have ended while the slices were being written.
        let blocklist = if blocklist.are_current(self).await? {
            blocklist
        } else {
            Blocklist::load(self).await?
        };
        self.mask_blocked(&blocklist, arrived).await?;
        let open = self.accept_masked_secrets(&kept, rules).await?;
        for ((log, _), receipt) in sent.iter().zip(&mut receipts) {
            if let Ok(Receipt::Kept(grown)) = *receipt
                && !open.contains(log)
            {
                *receipt = Ok(Receipt::Taken(grown));
            }
        }
        self.shared.appended.notify_waiters();
        self.store.confirm(Vec::new()).await?;
        self.scrub(false).await?;
        Ok(receipts)
    }

    /// Signs for the amendments of the stores that these logs have passed through, whose keys this
    /// one does not know. The sender has checked them. None has effect on a record that is here.
    async fn accept_carried(&self, slices: &[LogSlice]) -> Result<()> {
        let foreign = slices.iter().filter(|slice| slice.log().origin != self.store.origin());
        let unknown = self.unsigned_among(foreign.flat_map(carried).collect()).await?;
        if !unknown.is_empty()
            && let Some(key) = self.key_if_here().await?
        {
            let mut order = Order::by("turnseal");
            order.reason = Some("they came with their sessions from another store".to_owned());
            let ids = unknown.iter().map(StoredAmendment::id).collect();
            self.accept_amendments(ids, order.unsigned_sign_off(), &key).await?;
        }
        Ok(())
    }
}

/// The amendments that come with a slice.
pub(super) fn carried(slice: &LogSlice) -> Vec<StoredAmendment> {
    StoredAmendment::in_amendment_log(slice.log(), &slice.amendments().iter().collect())
}

/// A store's own erasures lie in its logs, under its checkpoint. All that it adds is masks.
fn has_only_own_masks(slice: &LogSlice, key: &VerifyingKey) -> bool {
    slice.amendments().iter().all(|record| {
        Amendment::of(record).is_some_and(|amendment| amendment.fate == Fate::MaskedInTransit)
            && signer(slice.log(), record).as_ref() == Some(key)
    })
}
