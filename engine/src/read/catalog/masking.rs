//! Applying masks to a catalog's sessions. `integrity` finds the secrets, behind [`Masking`].

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use turnseal_core::{LogId, SessionId};
use turnseal_log::Row;
use turnseal_secrets::Rules;

use super::Catalog;
use crate::Result;
use crate::journal::{Overlay, decode, key, read_rows};
use crate::read::model::Overview;
use crate::read::model::masked::OVERLAYS;
use crate::read::model::relations::Relations;
use crate::read::model::tables::Part;

/// Decides what to mask in sessions.
#[async_trait]
pub(crate) trait Masking: Send + Sync {
    fn rules(&self) -> Arc<Rules>;

    /// Returns the patches for each of these sessions' logs that holds a secret. It also masks the
    /// sessions' titles in `relations`.
    async fn overlays(
        &self,
        catalog: &Catalog,
        relations: &mut Relations,
        sessions: &[&SessionId],
    ) -> Result<HashMap<LogId, Overlay>>;
}

impl Catalog {
    /// Makes the catalog give masked overviews, parts and titles for these sessions.
    pub(crate) async fn mask(
        &mut self,
        masking: &dyn Masking,
        relations: &mut Relations,
        ids: &[&SessionId],
    ) -> Result<()> {
        self.overlays = masking.overlays(self, relations, ids).await?;
        let holders = Vec::from_iter(ids.iter().copied().filter(|id| self.is_masked(id)));
        self.drop_other_masks(&holders).await?;
        for (id, masked) in holders.iter().zip(self.parts_of::<Overview>(&holders).await?) {
            if let Some((_, overview)) = self.sessions.get_mut(*id) {
                overview.take_text_of(masked);
            }
        }
        Ok(())
    }

    /// The patches for a session's records. It is empty until [`Catalog::mask`] has covered it.
    pub(crate) fn overlay(&self, session: &SessionId) -> Result<Overlay> {
        Ok(self.overlays.get(self.log(session)?).cloned().unwrap_or_default())
    }

    /// Whether [`Catalog::mask`] has found anything to mask in a session.
    pub(crate) fn is_masked(&self, session: &SessionId) -> bool {
        self.log(session).is_ok_and(|log| self.overlays.contains_key(log))
    }

    /// Drops these sessions' cached masked overviews if they were made with other masks.
    async fn drop_other_masks(&self, ids: &[&SessionId]) -> Result<()> {
        let logs = ids.iter().map(|id| self.sized_log(id)).collect::<Result<Vec<_>>>()?;
        let keys = logs.iter().map(|(log, _)| key(log)).collect();
        let rows = read_rows(&self.journal, &*self.tables, OVERLAYS, keys).await?;
        let mut dropped = Vec::new();
        for ((log, size), bytes) in logs.into_iter().zip(rows) {
            let on_record = bytes.and_then(|bytes| decode(&bytes, |stamp| stamp == *size));
            if on_record.as_ref() != self.overlays.get(log).map(|overlay| &**overlay) {
                dropped.push(Row { table: Overview::MASKED_TABLE, key: key(log), value: None });
            }
        }
        if !dropped.is_empty() {
            self.tables.write(dropped).await?;
        }
        Ok(())
    }
}
