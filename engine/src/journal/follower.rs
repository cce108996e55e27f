//! Decoding a log's events as it grows.

use std::collections::{HashMap, VecDeque};

use serde::Serialize;
use turnseal_core::{Address, Entry, LogId, Seq, TrackId};
use turnseal_formats::Decoder;

use super::logs::Journal;
use super::records::Records;
use crate::Result;

/// An event, and the track that it comes from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TrackEntry {
    /// The event, with its address and time.
    #[serde(flatten)]
    pub entry: Entry,
    /// The source file's number and generation. Both are 0 for an appended event.
    #[serde(flatten)]
    pub track: TrackId,
}

/// A position in a log, with the state of each track's decoder there.
pub(crate) struct Follower {
    pub(crate) journal: Journal,
    log: LogId,
    pub(crate) records: Records,
    from: Address,
    /// The first record that has not been read.
    pub(crate) next: Seq,
    is_from_start: bool,
    decoders: HashMap<TrackId, Decoder>,
    /// The events that have been decoded but not yet returned.
    pub(crate) ready: VecDeque<TrackEntry>,
}

impl Follower {
    pub(crate) fn new(journal: &Journal, log: LogId, from: Address) -> Self {
        Self {
            journal: journal.clone(),
            records: journal.records_of(&log).expanded(),
            log,
            from,
            next: from.seq,
            is_from_start: from.seq == 0,
            decoders: HashMap::new(),
            ready: VecDeque::new(),
        }
    }

    /// The next events that are already stored, up to a chunk's worth.
    pub(crate) async fn take(&mut self) -> Result<Vec<Entry>> {
        self.read_before(Seq::MAX).await?;
        Ok(self.ready.drain(..).map(|row| row.entry).collect())
    }

    /// Reads on until an event is ready, but no further than record `end`.
    pub(crate) async fn read_before(&mut self, end: Seq) -> Result<()> {
        while self.ready.is_empty() {
            let mut seqs = self.next..end.min(self.journal.store.size(&self.log).await?);
            let stretch = self.records.next(&mut seqs).await?;
            self.records.ensure_whole()?;
            let Some(stretch) = stretch else { break };
            // Decoding a line of an agent's file needs the lines before it, so start again from 0.
            if !self.is_from_start
                && stretch.iter().any(|(_, record)| record.track != TrackId::TYPED)
            {
                (self.from, self.next) = (self.from.max(Address { seq: self.next, index: 0 }), 0);
                (self.is_from_start, self.decoders) = (true, HashMap::new());
                continue;
            }
            let mut entries = Vec::new();
            for (seq, record) in stretch.iter() {
                self.decoders.entry(record.track).or_default().decode(seq, record, &mut entries);
                let new = entries.drain(..).filter(|entry| entry.address >= self.from);
                self.ready.extend(new.map(|entry| TrackEntry { entry, track: record.track }));
            }
            self.next = seqs.start;
        }
        Ok(())
    }
}
