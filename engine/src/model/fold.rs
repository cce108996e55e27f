//! From a session's records to its model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Record, RecordKind, Seq, StrandId};
use turnseal_formats::Decoder;
use turnseal_projections::{Activity, Outline, Projection, Summary, TurnHead, Usage};

use super::{
    ActivityIndex, Amended, Extent, Model, Overview, Shared, Strand, StrandTurns, TurnIndex,
};
use crate::Result;
use crate::records::Records;

/// The decoders and projections of every strand. Serialised, it is a snapshot to resume from.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fold {
    size: Seq,
    strands: BTreeMap<StrandId, (Decoder, Projections)>,
    amendments: Vec<Amended>,
    damaged: bool,
    #[serde(skip)]
    entries: Vec<Entry>,
}

#[derive(Default, Serialize, Deserialize)]
struct Projections {
    extent: Extent,
    outline: Outline,
    summary: Summary,
    usage: Usage,
    activity: Activity,
}

impl Projections {
    fn apply(&mut self, entries: &mut Vec<Entry>) {
        for entry in entries.drain(..) {
            self.outline.apply(&entry);
            self.summary.apply(&entry);
            self.usage.apply(&entry);
            self.activity.apply(&entry);
            if let Event::SourceOpened(source) = entry.event {
                self.extent.source = Some(source);
            }
        }
    }
}

impl Fold {
    /// The sequence number of the next record.
    pub(crate) fn size(&self) -> Seq {
        self.size
    }

    pub(crate) fn feed(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        // An amendment is no part of the conversation, and does not make a session newer.
        if record.is_erased() || record.kind == RecordKind::AMENDMENT {
            return self.amendments.extend(Amended::of(seq, record));
        }
        let (decoder, projections) = self.strands.entry(record.strand).or_insert_with(|| {
            let (id, format, appended_at) = (record.strand, record.format, record.at);
            let extent = Extent { id, format, appended_at, ..Extent::default() };
            (Decoder::default(), Projections { extent, ..Projections::default() })
        });
        projections.extent.extend(seq..seq + 1);
        projections.extent.masked += u64::from(record.is_masked);
        if record.kind == RecordKind::NATIVE {
            projections.extent.native_bytes += record.payload.len() as u64;
        }
        decoder.decode(seq, record, &mut self.entries);
        projections.apply(&mut self.entries);
    }

    /// Feeds the log's records up to `size`.
    pub(crate) async fn catch_up(&mut self, records: &mut Records, size: Seq) -> Result<()> {
        let (mut seqs, mut is_resumed) = (self.size..size, self.size > 0);
        while let Some(stretch) = records.next(&mut seqs).await? {
            if is_resumed && stretch.is_amended() {
                (*self, seqs, is_resumed) = (Self::default(), 0..size, false);
                continue;
            }
            stretch.iter().for_each(|(seq, record)| self.feed(seq, record));
        }
        self.damaged |= !records.lost.is_empty();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Model {
        let (mut strands, mut turns, mut activity) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shared, mut usage) = (Shared::default(), Usage::default());
        for (id, (decoder, mut projections)) in self.strands {
            let (spans, links, tally) = decoder.finish(&mut self.entries);
            projections.apply(&mut self.entries);
            let mut heads = projections.outline.heads().to_vec();
            // A file does not say whether its writer lives, so no imported turn reads as running.
            if id != StrandId::TYPED {
                heads.iter_mut().for_each(TurnHead::settle);
            }
            strands.push(Strand {
                extent: projections.extent,
                facts: projections.summary.facts().clone(),
                turns: heads.len() as u64,
                last_status: heads
                    .iter()
                    .max_by_key(|head| head.started.map(|(at, _)| at))
                    .map(|head| head.status),
                tally,
                continues: links.continues,
            });
            turns.push(StrandTurns { heads, spans, ordinals: links.turn_ordinals });
            activity.push(projections.activity.into_parts());
            projections.usage.responses().iter().for_each(|response| usage.add(response.clone()));
            shared.marks.extend(links.marks);
            shared.copies.extend(links.copies);
            shared.titles.extend(links.titles);
        }
        shared.responses = usage.responses().to_vec();
        let shared_digest = super::cache::digest(&shared);
        let overview = Overview {
            strands,
            usage: usage.total(),
            shared_digest,
            amendments: self.amendments,
            damaged: self.damaged,
        };
        Model { overview, turns: TurnIndex(turns), activity: ActivityIndex(activity), shared }
    }
}
