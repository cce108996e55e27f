//! Masked stand-ins for the records that hold secrets: making them for another store, and telling
//! of those that have arrived.

use turnseal_core::{Fate, LogId, Seq};
use turnseal_log::{LogSlice, SignOff, SigningKey, record_set};

use super::Want;
use crate::amend::Secrets;
use crate::proof::StoredAmendment;
use crate::recorder::now;
use crate::secrets::Masks;
use crate::{Error, Recorder, Result, Rules};

/// Masks slices on their way out, unless they are to be exact.
pub(crate) struct StandIns(Option<Masking>);

struct Masking {
    recorder: Recorder,
    masks: Masks,
    secrets: Secrets,
    key: SigningKey,
}

impl StandIns {
    pub(super) const EXACT: Self = Self(None);

    pub(crate) async fn new(
        recorder: &Recorder,
        logs: &[LogId],
        rules: Option<&Rules>,
        key: &SigningKey,
    ) -> Result<Self> {
        let Some(rules) = rules.filter(|_| !logs.is_empty()) else { return Ok(Self::EXACT) };
        Ok(Self(Some(Masking {
            recorder: recorder.clone(),
            masks: recorder.masks(logs, rules).await?,
            secrets: recorder.secrets_in(logs, Some(rules)).await?,
            key: key.clone(),
        })))
    }

    /// Whether a live writer is in the middle of a secret. What has been sent cannot be masked later.
    pub(super) async fn must_wait(&self, Want { log, from }: &Want) -> Result<bool> {
        let Some(Masking { recorder, masks, .. }) = &self.0 else { return Ok(false) };
        let size = recorder.store.size(log).await?;
        Ok(!recorder.has_no_writer(log, size).await?
            && masks.ends_within_secret(log, *from).await?)
    }

    pub(crate) async fn mask(&self, slice: LogSlice) -> Result<LogSlice> {
        let Some(Masking { recorder, masks, secrets, key }) = &self.0 else { return Ok(slice) };
        let scan = masks.scan(slice.log(), slice.seqs()).await?;
        let mut contents = recorder.contents(slice.log(), &scan.masked, secrets).await?;
        contents.secrets = scan.finds.into_iter().map(|find| (find.seq, find.rule)).collect();
        contents.secrets.dedup();
        let mut sign_off = SignOff::new(now(), "turnseal");
        (sign_off.contents, sign_off.key) = (Some(contents), Some(key.clone()));
        let masked = tokio::task::spawn_blocking(move || slice.masked(&scan.masked, &sign_off));
        Ok(masked.await.map_err(|_| Error::Worker)??)
    }
}

impl Recorder {
    /// The record and the rule of each secret that was masked on its way to this store, in order.
    pub(crate) async fn secrets_masked_in_transit(
        &self,
        log: &LogId,
    ) -> Result<Vec<(Seq, String)>> {
        let mut found = Vec::new();
        for stored in StoredAmendment::in_amendment_log(log, &self.amendment_log(log).await?) {
            let in_effect = record_set(&stored.in_effect);
            match stored.amendment.fate {
                Fate::Forgotten => found.retain(|(seq, _)| !in_effect.contains(seq)),
                Fate::MaskedInTransit => {
                    let secrets = stored.amendment.contents.unwrap_or_default().secrets;
                    found.extend(secrets.into_iter().filter(|(seq, _)| in_effect.contains(seq)));
                }
                _ => {}
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}
