//! The key of a store that takes over another's records.

use turnseal_core::LogId;
use turnseal_log::{SigningKey, VerifyingKey};

use super::amendments::{StoredAmendment, stored_amendments};
use super::blocklist::Blocklist;
use super::keys::keyring::Keyring;
use super::keys::signing::{put_statement, required_key};
use super::keys::statement::Claims;
use super::keys::trust::{Authority, Trust};
use super::secrets::remembered::Remembered;
use crate::journal::now;
use crate::{Error, Result};

/// Makes the key of `new`, which accepts the amendments that are valid in `old`.
///
/// Fingerprints are keyed and cannot be made again. So if `old` has any, the new key keeps the old
/// one's secret, and redacted text stays out.
pub(crate) async fn inherit_key(old: &Keyring, new: &Keyring) -> Result<VerifyingKey> {
    let (former, origin) = (old.journal.store.origin(), new.journal.store.origin());
    let secret = match Blocklist::read(&old.journal).await?.has_texts() {
        true => Some(required_key(old).await?),
        false => Remembered::load(old).await?.into_key(),
    };
    let key = secret.map_or_else(|| SigningKey::generate(origin), |key| Ok(key.renamed(origin)))?;
    let key = new.key_folder().ok_or(Error::NoKeys)?.keep_key(origin, &key)?;

    let (trust, reason) = (Trust::load(old, None, None).await?, format!("detached from {former}"));
    let mut claims = Claims { at: now(), reason: Some(reason), ..Claims::default() };
    for amendment in stored_amendments(&old.journal).await? {
        let ids = match trust.authority(old, &amendment).await? {
            Authority::Key => &mut claims.accepts,
            Authority::Inherited => &mut claims.inherits,
            _ => continue,
        };
        let log = amendment.log.clone();
        let log = if log.origin == former { LogId { origin, ..log } } else { log };
        ids.push(StoredAmendment { log, ..amendment }.id());
    }
    put_statement(new, claims, &key).await.map(|()| key.verifying_key())
}
