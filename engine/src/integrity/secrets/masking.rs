//! Making a [`Reader`] that masks secrets.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use turnseal_core::{LogId, SessionId};
use turnseal_secrets::Rules;

use super::masks;
use crate::Result;
use crate::integrity::Integrity;
use crate::integrity::keys::keyring::Keyring;
use crate::journal::Overlay;
use crate::read::{Catalog, Masking, Reader, Relations};

/// Masks what `rules` find in a session, and each secret of its family wherever that is repeated.
pub(crate) struct SecretMasking {
    pub(crate) keyring: Keyring,
    pub(crate) rules: Arc<Rules>,
}

/// A reader that masks by `rules`, or else by those of `integrity` if it has any.
pub(crate) fn reader(integrity: &Integrity, rules: Option<&Rules>) -> Reader {
    let rules = rules.cloned().map(Arc::new).or_else(|| integrity.rules.clone());
    let masking =
        |rules| Arc::new(SecretMasking { keyring: integrity.keyring.clone(), rules }) as _;
    Reader { masking: rules.map(masking), ..integrity.reader.clone() }
}

#[async_trait]
impl Masking for SecretMasking {
    fn rules(&self) -> Arc<Rules> {
        self.rules.clone()
    }

    async fn overlays(
        &self,
        catalog: &Catalog,
        relations: &mut Relations,
        sessions: &[&SessionId],
    ) -> Result<HashMap<LogId, Overlay>> {
        let masks =
            masks::masks_in(&self.keyring, catalog, relations, sessions, &self.rules).await?;
        let mut overlays = HashMap::new();
        for id in sessions {
            let log = catalog.log(id)?;
            if let Some(title) = relations.get_mut(*id).and_then(|own| own.title.as_mut()) {
                *title = masks.masker_of(log).mask(title);
            }
            overlays.extend(masks.overlay(log).map(|overlay| (log.clone(), overlay)));
        }
        Ok(overlays)
    }
}
