//! Folding a session's records into its read model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Record, RecordKind, Seq, SourceRole, Tokens, TrackId};
use turnseal_formats::{Decoder, is_known_tool};
use turnseal_projections::{
    Activity, Digests, Grams, Occurred, Occurrence, Outline, Projection, Summary, TurnHead, Usage,
};

use super::amended::Amended;
use super::channels::Folded;
use super::{
    ActivityIndex, Extent, Model, Overview, SearchIndex, SharedFacts, Track, TrackTurns, TurnIndex,
    View, branches,
};
use crate::Result;
use crate::journal::{Records, Resumable, digest};

/// The decoders and projections of every track. Serialised, it is a snapshot to resume from.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fold {
    size: Seq,
    tracks: BTreeMap<TrackId, (Decoder, Projections)>,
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
    digests: Digests,
    grams: Grams,
    /// Whether a recorded run has started and not ended.
    is_recording: bool,
}

impl Projections {
    fn apply(&mut self, entries: &mut Vec<Entry>) {
        for entry in entries.drain(..) {
            if let Some(turn) = self.outline.place(&entry) {
                self.grams.take(turn, &entry.event);
            }
            self.summary.apply(&entry);
            self.usage.apply(&entry);
            self.activity.apply(&entry);
            if self.extent.id != TrackId::TYPED {
                self.digests.apply(&entry);
            }
            match entry.event {
                Event::RunStarted(_) => self.is_recording = true,
                Event::RunEnded(_) => self.is_recording = false,
                _ => {}
            }
        }
    }
}

impl Resumable for Fold {
    fn size(&self) -> Seq {
        self.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        // An amendment is no part of the conversation, and does not make a session newer.
        if record.is_erased() || record.kind == RecordKind::AMENDMENT {
            return self.amendments.extend(Amended::of(seq, record));
        }
        let (decoder, projections) = self.tracks.entry(record.track).or_insert_with(|| {
            let extent = Extent::opened_by(record);
            (Decoder::default(), Projections { extent, ..Projections::default() })
        });
        projections.extent.take(seq, record);
        projections.grams.grow(record.payload.len());
        if record.kind == RecordKind::NATIVE
            && projections
                .extent
                .source
                .as_ref()
                .is_some_and(|source| source.role == SourceRole::Side)
        {
            projections.grams.go_on(0, &record.payload);
        }
        decoder.decode(seq, record, &mut self.entries);
        projections.apply(&mut self.entries);
    }

    fn reset(&mut self) {
        *self = Self::default();
    }
}

impl Fold {
    /// Feeds the log's records up to `size`, and notes whether any is lost.
    pub(crate) async fn catch_up(&mut self, records: &mut Records, size: Seq) -> Result<()> {
        records.catch_up(self, size).await?;
        self.damaged |= !records.lost.is_empty();
        Ok(())
    }

    pub(crate) fn finish(self) -> Model {
        self.finish_in(View::default())
    }

    pub(crate) fn finish_in(mut self, view: View) -> Model {
        let (mut tracks, mut turns, mut activity) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shared, mut folded, mut search) =
            (SharedFacts::default(), Vec::new(), SearchIndex(Vec::new()));
        for (id, (decoder, mut projections)) in self.tracks {
            let (spans, links, tally) = decoder.finish(&mut self.entries);
            projections.apply(&mut self.entries);
            let mut heads = projections.outline.heads().to_vec();
            // A file does not say whether its agent is alive, so no imported turn is running.
            if id != TrackId::TYPED && !projections.is_recording {
                heads.iter_mut().for_each(TurnHead::settle);
            }
            let actions = projections.activity.into_actions();
            let agent = projections.extent.source.as_ref().map_or("", |source| &source.agent);
            let is_unknown = |other: &&Occurrence| match &other.what {
                Occurred::Call { tool, .. } => !is_known_tool(agent, tool),
                _ => false,
            };
            let mut facts = projections.summary.facts().clone();
            facts.branches.extend(actions.commands.iter().flat_map(branches::of));
            tracks.push(Track {
                unknown_calls: actions.others.iter().filter(is_unknown).count() as u64,
                extent: projections.extent,
                facts,
                turns: heads.len() as u64,
                last_status: heads
                    .iter()
                    .max_by_key(|head| head.started.map(|(at, _)| at))
                    .map(|head| head.status),
                tally,
                continues: links.continues,
            });
            turns.push(TrackTurns { heads, spans, ordinals: links.turn_ordinals });
            activity.push(actions);
            search.0.push(projections.grams.finish());
            projections.digests.finish();
            folded.push(Folded { digests: projections.digests, usage: projections.usage });
            shared.digests.extend(links.digests);
            shared.copies.extend(links.copies);
            shared.titles.extend(links.titles);
        }
        let overview = Overview {
            masked_for_display: 0,
            tracks,
            usage: Tokens::default(),
            shared_digest: 0,
            is_merged: false,
            amended_here: 0,
            amendments: self.amendments,
            damaged: self.damaged,
        };
        let turns = TurnIndex { tracks: turns, merged: None };
        let mut model =
            Model { overview, turns, activity: ActivityIndex(activity), shared, search };
        model.shared.responses = model.merge_channels(&folded, view);
        model.overview.usage = model.shared.responses.iter().map(|response| response.tokens).sum();
        model.overview.shared_digest = digest(&model.shared);
        model
    }
}
