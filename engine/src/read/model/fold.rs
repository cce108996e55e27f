//! Folding a session's records into its read model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Record, RecordKind, Seq, SourceRole, Tokens, TrackId};
use turnseal_formats::{Decoder, is_known_tool};
use turnseal_projections::{
    Activity, Digests, Grams, Occurred, Occurrence, Outline, Projection, Summary, TurnHead,
    TurnStatus, Usage,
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
    #[serde(skip)]
    view: View,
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
    /// For a snapshot file, the digest of each event.
    events: Vec<u64>,
    /// What is kept of a version that the next one repeats.
    repeated: TrackTurns,
}

impl Projections {
    fn is_current_snapshot(&self) -> bool {
        let source = self.extent.source.as_ref();
        source.is_some_and(|source| source.role == SourceRole::Snapshot && !source.is_stale)
    }

    /// The digests of all its events, if the track ends here.
    fn final_events(&self, decoder: &Decoder) -> Vec<u64> {
        let mut last = Vec::new();
        decoder.clone().finish(&mut last);
        let last = last.iter().map(|entry| decoder.digest(entry));
        self.events.iter().copied().chain(last).collect()
    }

    /// Keeps only where its records and turns lie.
    fn reduce(&mut self, decoder: Decoder) {
        let mut entries = Vec::new();
        let (spans, ..) = decoder.finish(&mut entries);
        self.apply(&mut entries);
        let heads = self.outline.heads().iter().enumerate();
        let ends = heads.filter_map(|(turn, head)| Some((head.runs.last()?.end().seq, turn)));
        let repeated = Vec::from_iter(BTreeMap::from_iter(ends));
        let repeated = TrackTurns { spans, repeated, ..TrackTurns::default() };
        *self = Self { extent: std::mem::take(&mut self.extent), repeated, ..Self::default() };
    }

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
        if record.kind == RecordKind::SOURCE {
            self.reduce_version(TrackId {
                generation: record.track.generation.saturating_sub(2),
                ..record.track
            });
        }
        let (decoder, projections) = self.tracks.entry(record.track).or_insert_with(|| {
            let extent = Extent::opened_by(record);
            (Decoder::default(), Projections { extent, ..Projections::default() })
        });
        projections.extent.take(seq, record);
        projections.extent.lacks_base |= record.kind == RecordKind::COPY;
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
        if record.kind != RecordKind::SOURCE && projections.is_current_snapshot() {
            projections.events.extend(self.entries.iter().map(|entry| decoder.digest(entry)));
        }
        projections.apply(&mut self.entries);
    }

    fn reset(&mut self) {
        *self = Self::of(self.view);
    }
}

impl Fold {
    /// An empty fold, for a model of this view.
    pub(crate) fn of(view: View) -> Self {
        Self { view, ..Self::default() }
    }

    /// Drops the state of one version of a snapshot file if the next version has all its events, in
    /// order. A file that is rewritten each turn then costs no more than its last version.
    fn reduce_version(&mut self, id: TrackId) {
        let next = TrackId { generation: id.generation.saturating_add(1), ..id };
        let events = |id| {
            let (decoder, track) = self.tracks.get(&id)?;
            track.is_current_snapshot().then(|| track.final_events(decoder))
        };
        if self.view.generation.is_none_or(|last| next.generation <= last)
            && let Some(old) = events(id)
            && let Some(mut new) = events(next).map(Vec::into_iter)
            && old.iter().all(|event| new.any(|other| other == *event))
            && let Some((decoder, track)) = self.tracks.get_mut(&id)
        {
            track.reduce(std::mem::take(decoder));
        }
    }

    /// Feeds the log's records up to `size`, and notes whether any is lost.
    pub(crate) async fn catch_up(&mut self, records: &mut Records, size: Seq) -> Result<()> {
        records.expand_copies();
        records.catch_up(self, size).await?;
        self.damaged |= !records.lost.is_empty();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Model {
        let ids = Vec::from_iter(self.tracks.keys().copied());
        for versions in ids.chunk_by(|a, b| a.source == b.source) {
            versions.iter().rev().nth(1).into_iter().for_each(|id| self.reduce_version(*id));
        }
        let (mut tracks, mut turns, mut activity) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shared, mut folded, mut search) =
            (SharedFacts::default(), Vec::new(), SearchIndex(Vec::new()));
        for (id, (decoder, mut projections)) in self.tracks {
            let (spans, links, tally) = decoder.finish(&mut self.entries);
            projections.apply(&mut self.entries);
            let mut heads = projections.outline.heads().to_vec();
            let last = (0..heads.len()).max_by_key(|at| heads[*at].started.map(|(at, _)| at));
            let mut open_turn = None;
            // A file does not say whether its agent is alive; see `running`.
            if id != TrackId::TYPED && !projections.is_recording {
                open_turn = last.filter(|at| heads[*at].status == TurnStatus::Running);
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
                last_status: last.map(|at| heads[at].status),
                open_turn,
                tally,
                continues: links.continues,
            });
            let TrackTurns { spans: earlier, repeated, .. } = projections.repeated;
            let spans = earlier.into_iter().chain(spans).collect();
            turns.push(TrackTurns { heads, spans, ordinals: links.turn_ordinals, repeated });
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
        model.shared.responses = model.merge_channels(&folded, self.view);
        model.name_model(&folded);
        model.locate_edits();
        model.overview.usage = model.shared.responses.iter().map(|response| response.tokens).sum();
        model.overview.shared_digest = digest(&model.shared);
        model
    }
}
