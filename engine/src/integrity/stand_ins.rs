//! Masking the records that hold secrets in slices that go to another store or into a bundle.

use turnseal_core::{LogId, Seq};
use turnseal_log::{LogSlice, SignOff, SigningKey};
use turnseal_secrets::Rules;

use super::amend::SecretTest;
use super::secrets::masks::{Masks, masks};
use super::{Integrity, amend};
use crate::journal::now;
use crate::{Error, Result};

/// Masks slices on their way out, unless they are to be exact.
pub(crate) struct StandIns(Option<Sender>);

struct Sender {
    integrity: Integrity,
    masks: Masks,
    secrets: SecretTest,
    key: SigningKey,
}

impl StandIns {
    pub(crate) const EXACT: Self = Self(None);

    pub(crate) async fn new(
        integrity: &Integrity,
        logs: &[LogId],
        rules: Option<&Rules>,
        key: &SigningKey,
    ) -> Result<Self> {
        let Some(rules) = rules.filter(|_| !logs.is_empty()) else { return Ok(Self::EXACT) };
        Ok(Self(Some(Sender {
            integrity: integrity.clone(),
            masks: masks(integrity, logs, rules).await?,
            secrets: amend::secrets_in(integrity, logs, Some(rules)).await?,
            key: key.clone(),
        })))
    }

    /// Whether a running writer is in the middle of a secret, which could not be masked once sent.
    pub(crate) async fn must_wait(&self, log: &LogId, from: Seq) -> Result<bool> {
        let Some(Sender { integrity, masks, .. }) = &self.0 else { return Ok(false) };
        let size = integrity.journal.store.size(log).await?;
        Ok(!integrity.journal.has_no_writer(log, size).await?
            && masks.ends_within_secret(&integrity.journal, log, from).await?)
    }

    pub(crate) async fn mask(&self, slice: LogSlice) -> Result<LogSlice> {
        let Some(Sender { integrity, masks, secrets, key }) = &self.0 else { return Ok(slice) };
        let scan = masks.scan(integrity, slice.log(), slice.seqs()).await?;
        let mut contents = amend::contents(integrity, slice.log(), &scan.masked, secrets).await?;
        contents.secrets = scan.finds.into_iter().map(|find| (find.seq, find.rule)).collect();
        contents.secrets.dedup();
        let mut sign_off = SignOff::new(now(), "turnseal");
        (sign_off.contents, sign_off.key) = (Some(contents), Some(key.clone()));
        let masked = tokio::task::spawn_blocking(move || slice.masked(&scan.masked, &sign_off));
        Ok(masked.await.map_err(|_| Error::Worker)??)
    }
}
