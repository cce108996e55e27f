//! Deciding which key is a store's, and whether an amendment is validly signed.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use turnseal_core::{Fate, Origin, Timestamp};
use turnseal_log::{Checkpoint, VerifyingKey};

use super::keyring::Keyring;
use super::statements::Statements;
use crate::Result;
use crate::integrity::amendments::StoredAmendment;
use crate::integrity::pins;

/// What makes an amendment valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    /// The store's key signed it, or has accepted it.
    Key,
    /// The store that made the log signed it, or signed a checkpoint that covers it.
    Origin,
    /// It was made when the store could not sign it.
    Inherited,
    /// It destroyed nothing that was stored.
    NotNeeded,
    /// It is not valid.
    None,
}

/// Where the key of a verification came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeySource {
    /// The caller gave it.
    Given,
    /// It is in this machine's key folder.
    Local,
    /// It came from the bundle itself, which proves nothing about who made the bundle.
    Bundle,
    /// The store keeps it, so whoever can read the store can sign with it.
    Store,
    /// The store names it, and whoever can write to the store could name another.
    Record,
    /// There was no key, so the signature was not checked.
    None,
}

/// A replacement of a store's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KeyChange {
    /// The new public key.
    pub key: String,
    /// When the key was replaced.
    pub at: Timestamp,
    /// Who replaced it. Nothing checks the name.
    pub by: String,
    /// The reason that they gave.
    pub reason: Option<String>,
}

/// The key that is trusted as a store's, and the amendments that it has accepted.
pub(crate) struct Trust {
    pub(crate) key: Option<VerifyingKey>,
    pub(crate) source: KeySource,
    /// The key that the store names, if that has displaced this machine's.
    pub(crate) rival: Option<VerifyingKey>,
    pub(crate) changes: Vec<KeyChange>,
    /// Whether the first recorded key replaced one that was lost before it could be recorded.
    pub(crate) has_unknown_past: bool,
    replaced: Vec<VerifyingKey>,
    accepted: HashSet<String>,
    inherited: HashSet<String>,
    /// Whether no key has signed a statement, in the store or in the key folder.
    is_keyless: bool,
    is_format_1: bool,
    origin_keys: tokio::sync::Mutex<HashMap<Origin, HashSet<String>>>,
}

impl Trust {
    /// Trusts `given` if it is this store's key, or else this machine's key. Failing both, it
    /// trusts the last key that the store names and, with a `checkpoint`, that signed it.
    pub(crate) async fn load(
        keyring: &Keyring,
        given: Option<&VerifyingKey>,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Self> {
        let (origin, statements) =
            (keyring.journal.store.origin(), Statements::read(keyring).await?);
        let local = keyring.key_folder().map(|keys| keys.verifying_key(origin)).transpose()?;
        let has_signed = |key: &&VerifyingKey| checkpoint.is_none_or(|c| c.verify(key).is_ok());
        let candidates = [
            (given.filter(|key| key.is_for(origin)).cloned(), KeySource::Given),
            (keyring.journal.store.signing_key().map(|key| key.verifying_key()), KeySource::Store),
            (local.flatten(), KeySource::Local),
            (
                statements.on_record.iter().map(|one| &one.key).rfind(has_signed).cloned(),
                KeySource::Record,
            ),
        ];
        let (key, source) = (candidates.into_iter().find(|(key, _)| key.is_some()))
            .unwrap_or((None, KeySource::None));

        let claims = || key.iter().flat_map(|key| statements.of(key));
        let is_own = matches!(source, KeySource::Local | KeySource::Store);
        let is_keyless = statements.size == 0 && statements.beside_key.is_empty();
        Ok(Self {
            rival: key
                .as_ref()
                .filter(|_| is_own)
                .and_then(|key| statements.rival_of(key))
                .cloned(),
            changes: changes(&statements),
            has_unknown_past: statements
                .on_record
                .first()
                .is_some_and(|first| first.claims.by.is_some() && Some(&first.key) == key.as_ref()),
            replaced: claims()
                .flat_map(|c| &c.replaces)
                .filter_map(|key| key.parse().ok())
                .collect(),
            accepted: claims().flat_map(|claims| claims.accepts.clone()).collect(),
            inherited: claims().flat_map(|claims| claims.inherits.clone()).collect(),
            is_format_1: is_keyless && keyring.journal.store.format().await? == 1,
            is_keyless,
            origin_keys: Default::default(),
            key,
            source,
        })
    }

    /// The key, and those that it has replaced.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &VerifyingKey> {
        self.key.iter().chain(&self.replaced)
    }

    pub(crate) async fn authority(
        &self,
        keyring: &Keyring,
        stored: &StoredAmendment,
    ) -> Result<Authority> {
        let (fate, id, origin) = (stored.amendment.fate, stored.id(), stored.log.origin);
        let is_foreign = origin != keyring.journal.store.origin();
        let is_unsigned = stored.amendment.signature.is_none();
        let is_inherited = self.inherited.contains(&id)
            || is_unsigned && (self.is_format_1 || self.is_keyless && fate == Fate::Lost);
        Ok(match &stored.signer {
            _ if fate == Fate::MaskedOnImport => Authority::NotNeeded,
            signer if signer.is_some() && *signer == self.key => Authority::Key,
            _ if self.accepted.contains(&id) => Authority::Key,
            _ if is_foreign && !stored.is_in_amendment_log => Authority::Origin,
            _ if is_inherited => Authority::Inherited,
            Some(signer)
                if is_foreign
                    && fate == Fate::MaskedInTransit
                    && self.is_key_of(keyring, origin, signer).await? =>
            {
                Authority::Origin
            }
            _ => Authority::None,
        })
    }

    /// Whether this store has ever pinned this key for `origin`.
    async fn is_key_of(
        &self,
        keyring: &Keyring,
        origin: Origin,
        key: &VerifyingKey,
    ) -> Result<bool> {
        let (mut known, key) = (self.origin_keys.lock().await, key.to_string());
        let known = known.entry(origin).or_default();
        if !known.contains(&key) && pins::has_pinned(&keyring.journal, origin, &key).await? {
            known.insert(key.clone());
        }
        Ok(known.contains(&key))
    }
}

fn changes(statements: &Statements) -> Vec<KeyChange> {
    let (mut changes, mut last) = (Vec::new(), None);
    for one in &statements.on_record {
        // The first key is made on first use, without an order, and is not a change.
        let is_change = last.map_or(one.claims.by.is_some(), |last| last != &one.key);
        changes.extend(is_change.then(|| KeyChange {
            key: one.key.to_string(),
            at: one.claims.at,
            by: one.claims.by.clone().unwrap_or_else(|| "turnseal".to_owned()),
            reason: one.claims.reason.clone(),
        }));
        last = Some(&one.key);
    }
    changes
}

pub(crate) async fn unsigned_among(
    keyring: &Keyring,
    amendments: Vec<StoredAmendment>,
) -> Result<Vec<StoredAmendment>> {
    if amendments.is_empty() {
        return Ok(amendments);
    }
    let (trust, mut unsigned) = (Trust::load(keyring, None, None).await?, Vec::new());
    for stored in amendments {
        if trust.authority(keyring, &stored).await? == Authority::None {
            unsigned.push(stored);
        }
    }
    Ok(unsigned)
}
