//! The read models of sessions that hold secrets, made from their masked records.
//!
//! A title or an excerpt is cut short as it is folded, and no rule finds half of a secret. So these
//! models are folded apart, and cached in tables of their own beside the masks that they were made with.

use std::collections::HashMap;

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::{Row, Tables};

use super::cache::{content, key, read_rows};
use super::{Catalog, Fold, Model, Overview, Part, Relations, decode, digest, row};
use crate::records::Overlay;
use crate::secrets::Masks;
use crate::{Recorder, Result};

/// The masks behind each log's masked rows, by which those can be verified.
const OVERLAYS: &str = "masks";

/// The stamp of a masked part.
pub(super) fn stamp(size: Seq, overlay: &Overlay) -> u64 {
    digest(&(size, &**overlay))
}

impl Catalog {
    /// If the recorder masks, these sessions' overviews, parts and titles are masked from here on.
    pub(crate) async fn mask(
        &mut self,
        relations: &mut Relations,
        ids: &[&SessionId],
    ) -> Result<Option<Masks>> {
        let Some(rules) = self.recorder.masking.as_deref() else { return Ok(None) };
        let masks = self.recorder.masks_in(self, relations, ids, rules).await?;
        let (mut overlays, mut holders) = (HashMap::new(), Vec::new());
        for id in ids {
            let log = self.log(id)?;
            if let Some(title) = relations.get_mut(*id).and_then(|owed| owed.title.as_mut()) {
                *title = masks.masker_of(log).mask(title);
            }
            if let Some(overlay) = masks.overlay(log) {
                overlays.insert(log.clone(), overlay);
                holders.push(*id);
            }
        }
        self.overlays = overlays;
        self.drop_other_masks(&holders).await?;
        for (id, masked) in holders.iter().zip(self.parts_of::<Overview>(&holders).await?) {
            if let Some((_, overview)) = self.sessions.get_mut(*id) {
                overview.take_text_of(masked);
            }
        }
        Ok(Some(masks))
    }

    /// What to mask in a session's records, once [`Catalog::mask`] has been asked for it.
    pub(crate) fn overlay(&self, session: &SessionId) -> Result<Overlay> {
        Ok(self.overlays.get(self.log(session)?).cloned().unwrap_or_default())
    }

    /// Whether [`Catalog::mask`] has found anything to mask in a session.
    pub(crate) fn is_masked(&self, session: &SessionId) -> bool {
        self.log(session).is_ok_and(|log| self.overlays.contains_key(log))
    }

    /// Has these sessions folded anew, unless the masks on record for them are today's.
    async fn drop_other_masks(&self, ids: &[&SessionId]) -> Result<()> {
        let logs = ids.iter().map(|id| self.sized_log(id)).collect::<Result<Vec<_>>>()?;
        let keys = logs.iter().map(|(log, _)| key(log)).collect();
        let rows = read_rows(&self.recorder, &*self.tables, OVERLAYS, keys).await?;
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

impl Overview {
    /// How many records hold masks in the store itself.
    pub(crate) fn masked_records(&self) -> u64 {
        let all: u64 = self.tracks.iter().map(|track| track.extent.masked).sum();
        all.saturating_sub(self.masked_for_display)
    }

    /// Keeps what a catalog has settled from beyond the log: relatives, status and amendments.
    fn take_text_of(&mut self, masked: Self) {
        let stored = self.masked_records();
        self.masked_for_display = masked.masked_records().saturating_sub(stored);
        let exact = std::mem::replace(&mut self.tracks, masked.tracks);
        for track in &mut self.tracks {
            if let Some(exact) = exact.iter().find(|exact| exact.extent.id == track.extent.id) {
                track.facts.parent = exact.facts.parent.clone();
                track.facts.forked_from = exact.facts.forked_from.clone();
                track.last_status = exact.last_status;
            }
        }
    }
}

impl Recorder {
    /// A log's masked model, and the rows to cache.
    pub(super) async fn fold_masked(
        &self,
        log: &LogId,
        size: Seq,
        overlay: &Overlay,
    ) -> Result<(Model, Vec<Row>)> {
        let mut fold = Fold::default();
        fold.catch_up(&mut self.records_of(log).with_overlay(overlay.clone()), size).await?;
        let model = fold.finish();
        let mut rows = Vec::new();
        if !model.overview.damaged {
            rows = model.masked_rows(log, stamp(size, overlay));
            rows.push(row(OVERLAYS, &key(log), size, &**overlay));
        }
        Ok((model, rows))
    }

    /// The tables with a masked row that a query would use, and that the log does not bear out.
    pub(crate) async fn wrong_masked_tables(
        &self,
        log: &LogId,
        size: Seq,
        tables: &dyn Tables,
    ) -> Result<Vec<&'static str>> {
        let on_record = tables.get(OVERLAYS, &key(log)).await?;
        let Some(overlay) = on_record.and_then(|bytes| decode(&bytes, |stamp| stamp == size))
        else {
            return Ok(Vec::new());
        };
        let (overlay, mut wrong) = (Overlay::new(overlay), Vec::new());
        let current = stamp(size, &overlay);
        let content = |bytes: &Option<Vec<u8>>| content(bytes.as_ref()?, |stamp| stamp == current);
        for row in self.fold_masked(log, size, &overlay).await?.1 {
            let cached = content(&tables.get(row.table, &row.key).await?);
            if cached.is_some() && cached != content(&row.value) {
                wrong.push(row.table);
            }
        }
        Ok(wrong)
    }
}
