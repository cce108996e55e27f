//! One search of a log for secrets, which resumes where it left off when the log grows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use turnseal_core::{Record, Seq, TrackId};
use turnseal_secrets::{Find, Finder, Scan, Scanner};

use crate::Result;
use crate::journal::{Patch, Records};

/// What was found in the first `size` records of a log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub(crate) size: Seq,
    /// For each track, the first record whose text a later one could continue.
    open_from: BTreeMap<TrackId, Seq>,
    pub(crate) holders: BTreeMap<Seq, Holder>,
}

/// A record that holds a secret, or a part of one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Holder {
    track: TrackId,
    pub(crate) patch: Patch,
    /// The secrets that begin in this record.
    pub(crate) finds: Vec<Find>,
}

impl Pass {
    pub(crate) fn finds(&self) -> impl Iterator<Item = &Find> {
        self.holders.values().flat_map(|holder| &holder.finds)
    }

    /// Extends the search to `size` records. Unfinished text in a grown track is searched again.
    pub(crate) async fn extend(
        &mut self,
        records: &mut Records,
        size: Seq,
        finders: Vec<Finder<'_>>,
    ) -> Result<()> {
        let restarts = self.restarts(records, size).await?;
        let is_due = |seq: Seq, track: TrackId| {
            seq >= restarts.get(&track).copied().unwrap_or(Seq::MAX).min(self.size)
        };
        self.holders.retain(|seq, holder| !is_due(*seq, holder.track));
        let first = restarts.values().copied().min().unwrap_or(self.size);
        let mut scanner = Scanner::new(finders);
        let feed = |seq, record: &Record| {
            if is_due(seq, record.track) {
                scanner.feed(seq, record);
                let open_from = self.open_from.entry(record.track).or_insert(seq);
                *open_from = fresh_start(&scanner, seq, record).unwrap_or(*open_from);
            }
        };
        records.each(first..size, feed).await?;
        self.size = size;
        self.take(scanner.finish(), records).await
    }

    /// Where each known track that has grown is searched from. An amendment voids the whole pass.
    async fn restarts(
        &mut self,
        records: &mut Records,
        size: Seq,
    ) -> Result<BTreeMap<TrackId, Seq>> {
        let (mut restarts, seqs) = (BTreeMap::new(), self.size..size);
        let note = |_, Record { track, .. }: &Record| {
            restarts.extend(self.open_from.get(track).map(|from| (*track, *from)));
        };
        if self.size > 0 && !records.each_unless_amended(seqs, note).await? {
            (*self, restarts) = Default::default();
        }
        Ok(restarts)
    }

    async fn take(&mut self, scan: Scan, records: &mut Records) -> Result<()> {
        let begun = scan.finds.iter().map(|find| find.seq);
        for seq in BTreeSet::from_iter(begun.chain(scan.masked.keys().copied())) {
            let hold = |_, record: &Record| {
                let masked = scan.masked.get(&seq).unwrap_or(&record.payload);
                let patch = Patch::between(&record.payload, masked);
                self.holders.insert(seq, Holder { track: record.track, patch, finds: Vec::new() });
            };
            records.each(seq..seq + 1, hold).await?;
        }
        for find in scan.finds {
            if let Some(holder) = self.holders.get_mut(&find.seq) {
                holder.finds.push(find);
            }
        }
        Ok(())
    }
}

/// The record from which a new scanner could take over this track, if this record gives one. Typed
/// deltas are grouped by turn, so for them the scanner must see the turn begin.
fn fresh_start(scanner: &Scanner, seq: Seq, record: &Record) -> Option<Seq> {
    if scanner.is_within_text(record.track) {
        None
    } else if record.track == TrackId::TYPED && scanner.has_only_keys() {
        Some(seq + 1)
    } else if record.track == TrackId::TYPED {
        record.payload.starts_with(br#"{"type":"turn_started""#).then_some(seq)
    } else {
        Some(seq + 1)
    }
}
