//! Repairing damaged logs.

use turnseal_log::{Repairs, SourceReader};

use super::keys::keyring::Keyring;
use super::keys::signing;
use super::order::Order;
use crate::Result;

/// Repairs what it can, and records the rest as lost. `reread` supplies records from agents' files.
/// The caller holds the import lock.
pub(crate) async fn mend(
    keyring: &Keyring,
    order: &Order,
    reread: SourceReader,
) -> Result<Repairs> {
    order.refuse_dry_run()?;
    let journal = &keyring.journal;
    // The key's own log may be damaged. Without the key, a loss is left unsigned, to be accepted.
    let mut sign_off = order.unsigned_sign_off();
    sign_off.key = signing::unrecorded_key(keyring).await.ok();
    let has_key = sign_off.key.is_some();
    let repairs = journal.store.repair(sign_off, reread).await?;
    journal.store.scrub(false).await?;
    if has_key {
        signing::signing_key(keyring).await?;
    }
    journal.confirm_all().await.map(|()| repairs)
}
