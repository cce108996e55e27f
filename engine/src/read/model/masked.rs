//! The read models of sessions that hold secrets, made from their masked records.
//!
//! Folding truncates titles and excerpts, and no rule finds half of a secret, so masking must come
//! first. These models are cached in their own tables, with the masks that they were made with.

use turnseal_core::{LogId, Seq};
use turnseal_log::{Row, Tables};

use super::fold::Fold;
use super::{Model, Overview};
use crate::Result;
use crate::journal::{Journal, Overlay, content, decode, digest, key, row};

/// The table of the masks behind each log's masked rows. Verification rebuilds the rows from it.
pub(crate) const OVERLAYS: &str = "masks";

pub(crate) fn stamp(size: Seq, overlay: &Overlay) -> u64 {
    digest(&(size, &**overlay))
}

impl Overview {
    /// This overview of another state of a session, with what the catalog knows of the `latest`:
    /// its amendments, and its relatives' ids. `patched` of its records were masked for display.
    pub(crate) fn settled_as(mut self, latest: Self, patched: u64) -> Self {
        for track in &mut self.tracks {
            if let Some(same) = latest.tracks.iter().find(|same| same.extent.id == track.extent.id)
            {
                let (facts, known) = (&mut track.facts, &same.facts);
                facts.parent = facts.parent.take().and(known.parent.clone());
                facts.forked_from = facts.forked_from.take().and(known.forked_from.clone());
            }
        }
        let Self { amendments, amended_here, masked_for_display, .. } = latest;
        Self {
            amendments,
            amended_here,
            masked_for_display: masked_for_display.min(patched),
            ..self
        }
    }

    /// How many records hold masks in the store itself.
    pub(crate) fn masked_records(&self) -> u64 {
        let all: u64 = self.tracks.iter().map(|track| track.extent.masked).sum();
        all.saturating_sub(self.masked_for_display)
    }

    /// Takes the masked tracks, but keeps the relatives and status that the catalog worked out.
    pub(crate) fn take_text_of(&mut self, masked: Self) {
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

/// A log's masked model, and the rows to cache.
pub(crate) async fn fold_masked(
    journal: &Journal,
    log: &LogId,
    size: Seq,
    overlay: &Overlay,
) -> Result<(Model, Vec<Row>)> {
    let mut fold = Fold::default();
    fold.catch_up(&mut journal.records_of(log).with_overlay(overlay.clone()), size).await?;
    let model = fold.finish();
    let mut rows = Vec::new();
    if !model.overview.damaged {
        rows = model.masked_rows(log, stamp(size, overlay));
        rows.push(row(OVERLAYS, &key(log), size, &**overlay));
    }
    Ok((model, rows))
}

/// The tables whose current masked row differs from a fresh fold of the log.
pub(crate) async fn wrong_masked_tables(
    journal: &Journal,
    log: &LogId,
    size: Seq,
    tables: &dyn Tables,
) -> Result<Vec<&'static str>> {
    let on_record = tables.get(OVERLAYS, &key(log)).await?;
    let Some(overlay) = on_record.and_then(|bytes| decode(&bytes, |stamp| stamp == size)) else {
        return Ok(Vec::new());
    };
    let (overlay, mut wrong) = (Overlay::new(overlay), Vec::new());
    let current = stamp(size, &overlay);
    let content = |bytes: &Option<Vec<u8>>| content(bytes.as_ref()?, |stamp| stamp == current);
    for row in fold_masked(journal, log, size, &overlay).await?.1 {
        let cached = content(&tables.get(row.table, &row.key).await?);
        if cached.is_some() && cached != content(&row.value) {
            wrong.push(row.table);
        }
    }
    Ok(wrong)
}
