//! Read models: what is cached about each session, and how it is made from the log.
//!
//! Each track is decoded and folded on its own, so a session reads the same in whatever order its
//! files were imported. The result is kept in parts, so that a query loads only what it needs.

pub(crate) mod amended;
mod branches;
pub(crate) mod channels;
mod described;
pub(crate) mod fold;
pub(crate) mod hosted;
pub(crate) mod layout;
pub(crate) mod masked;
pub(crate) mod relations;
mod supplements;
pub(crate) mod tables;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Fate, FormatCode, Person, Record, RecordKind, Seq, Source, SourceRole, Timestamp, Tokens,
    TrackId,
};
use turnseal_formats::{Continuation, Format, Span, Tally};
use turnseal_projections::{Actions, Facts, Filters, Response, TurnHead, TurnStatus, packed};

use self::amended::Amended;
use self::channels::Shown;

/// All that is cached about one session.
pub(crate) struct Model {
    pub(crate) overview: Overview,
    pub(crate) turns: TurnIndex,
    pub(crate) activity: ActivityIndex,
    pub(crate) shared: SharedFacts,
    pub(crate) search: SearchIndex,
}

/// The part that listing sessions needs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Overview {
    /// In order of id, as in every other part.
    pub(crate) tracks: Vec<Track>,
    /// The tokens of all generations, since a rewritten file's were still spent.
    pub(crate) usage: Tokens,
    /// Changes whenever the [`SharedFacts`] part does.
    pub(crate) shared_digest: u64,
    pub(crate) amendments: Vec<Amended>,
    /// For a log from another store, the size of its amendment log.
    #[serde(skip)]
    pub(crate) amended_here: u64,
    /// How many of its tracks' masked records are masked only for display.
    #[serde(skip)]
    pub(crate) masked_for_display: u64,
    /// Whether records cannot be read, in which case the model is not cached.
    pub(crate) damaged: bool,
    /// Whether its turns come from several channels.
    pub(crate) is_merged: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Track {
    pub(crate) extent: Extent,
    pub(crate) facts: Facts,
    pub(crate) turns: u64,
    pub(crate) last_status: Option<TurnStatus>,
    /// The position of its last turn, if that is in an agent's file which does not say that it ended.
    pub(crate) open_turn: Option<usize>,
    pub(crate) tally: Tally,
    /// How many of its calls are to unknown tools, which may have run or changed anything.
    pub(crate) unknown_calls: u64,
    pub(crate) continues: Option<Continuation>,
}

/// What a track is, and where its records lie.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) id: TrackId,
    pub(crate) format: FormatCode,
    pub(crate) source: Option<Source>,
    pub(crate) captured_by: Option<Person>,
    /// When its first record was appended.
    pub(crate) appended_at: Timestamp,
    pub(crate) runs: Vec<Range<Seq>>,
    pub(crate) native_bytes: u64,
    pub(crate) masked: u64,
    /// Whether a fold found that bytes which it copies from an earlier version are gone.
    pub(crate) lacks_base: bool,
}

/// The part that reading a page of turns needs.
#[derive(Serialize, Deserialize)]
pub(crate) struct TurnIndex {
    pub(crate) tracks: Vec<TrackTurns>,
    /// The merged turns in order, if the session has several channels.
    pub(crate) merged: Option<Vec<Shown>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TrackTurns {
    pub(crate) heads: Vec<TurnHead>,
    pub(crate) spans: Vec<Span>,
    pub(crate) ordinals: Vec<(u64, String)>,
    /// For a version that the next one repeats, in place of `heads`: the records in which its turns
    /// end, each with the number of the last turn that ends there.
    pub(crate) repeated: Vec<(Seq, usize)>,
}

/// The commands, edits and other calls of each track.
#[derive(Serialize, Deserialize)]
pub(crate) struct ActivityIndex(pub(crate) Vec<Actions>);

/// The search filters of each track.
#[derive(Serialize, Deserialize)]
pub(crate) struct SearchIndex(pub(crate) Vec<Filters>);

/// The part that relates sessions: responses that a fork may copy, and digests of ids and titles.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SharedFacts {
    #[serde(with = "packed::responses")]
    pub(crate) responses: Vec<Response>,
    #[serde(with = "packed::digests")]
    pub(crate) digests: Vec<u64>,
    #[serde(with = "packed::digests")]
    pub(crate) copies: Vec<u64>,
    pub(crate) titles: Vec<(u64, String)>,
}

impl TurnIndex {
    /// Each turn by the records in which its stretches end. Of several, the first counts.
    #[cfg(feature = "reports")]
    pub(crate) fn ends(&self) -> std::collections::BTreeMap<Seq, &TurnHead> {
        let (mut ends, mut later) = (std::collections::BTreeMap::new(), &[][..]);
        for track in self.tracks.iter().rev() {
            later = if track.heads.is_empty() { later } else { &track.heads };
            let repeated =
                track.repeated.iter().filter_map(|(seq, turn)| Some((*seq, later.get(*turn)?)));
            let own = track
                .heads
                .iter()
                .flat_map(|head| head.runs.iter().map(move |run| (run.end().seq, head)));
            ends.extend(repeated.chain(own.rev()));
        }
        ends
    }

    pub(crate) fn statuses(&mut self) -> Vec<&mut TurnStatus> {
        self.tracks
            .iter_mut()
            .flat_map(|track| &mut track.heads)
            .map(|head| &mut head.status)
            .collect()
    }
}

impl Extent {
    /// An empty extent for the track that begins with this record.
    pub(crate) fn opened_by(record: &Record) -> Self {
        Self { id: record.track, format: record.format, appended_at: record.at, ..Self::default() }
    }

    pub(crate) fn take(&mut self, seq: Seq, record: &Record) {
        self.extend(seq..seq + 1);
        self.masked += u64::from(record.is_masked);
        self.native_bytes += record.file_bytes();
        self.captured_by = self.captured_by.take().or_else(|| record.captured_by());
        if record.kind == RecordKind::SOURCE {
            self.source = serde_json::from_slice(&record.payload).ok();
        }
    }

    /// Whether its events make turns.
    pub(crate) fn is_conversation(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.role.is_conversation())
    }

    /// Whether it is a file whose opening record is lost.
    pub(crate) fn is_headless(&self) -> bool {
        self.id != TrackId::TYPED && self.source.is_none()
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_stale)
    }

    pub(crate) fn extend(&mut self, seqs: Range<Seq>) {
        match self.runs.last_mut().filter(|run| run.end == seqs.start) {
            Some(run) => run.end = seqs.end,
            None => self.runs.push(seqs),
        }
    }

    /// The range from its first record to its last. Other tracks' records may lie within it.
    pub(crate) fn seqs(&self) -> Range<Seq> {
        self.runs.first().map_or(0, |run| run.start)..self.runs.last().map_or(0, |run| run.end)
    }
}

impl Overview {
    /// The names that a query can use for the session `id`.
    pub(crate) fn names<'a>(
        &'a self,
        id: &'a turnseal_core::SessionId,
    ) -> impl Iterator<Item = &'a str> + Clone {
        let native = self.tracks.iter().filter_map(|s| s.facts.native_id.as_deref());
        native.flat_map(|name| [name, name.trim_start_matches("agent-")]).chain([id.as_str()])
    }

    /// The ids that imports give to the agents' sessions in which its host ran turns.
    pub(crate) fn threads(&self) -> impl Iterator<Item = turnseal_core::SessionId> {
        let threads = self.tracks.iter().flat_map(|track| &track.facts.threads);
        threads.filter_map(|(agent, native_id)| Some(Format::of(agent)?.session_id(native_id)))
    }

    pub(crate) fn updated_at(&self) -> Option<Timestamp> {
        self.tracks.iter().filter_map(|track| track.facts.updated_at).max()
    }

    /// Whether this track is a snapshot file that its agent has since rewritten.
    pub(crate) fn is_superseded(&self, position: usize) -> bool {
        let (track, later) = (&self.tracks[position], &self.tracks[position + 1..]);
        let is_newer = |other: &Track| {
            other.extent.id.source == track.extent.id.source && !other.extent.is_stale()
        };
        track.role() == SourceRole::Snapshot
            && (track.extent.is_stale() || later.iter().any(is_newer))
    }

    pub(crate) fn has(&self, fate: Fate) -> bool {
        self.amendments.iter().any(|amended| amended.fate == fate)
    }

    /// Whether it was forgotten, and has had no event since.
    pub(crate) fn is_forgotten(&self) -> bool {
        self.tracks.is_empty() && self.has(Fate::Forgotten)
    }

    /// Whether a file shrank or changed, other than one that its agent rewrites in normal use.
    pub(crate) fn is_rewritten(&self) -> bool {
        !self.rewrites().is_empty()
    }

    /// The generations that such changes began.
    pub(crate) fn rewrites(&self) -> Vec<&Extent> {
        let extents = || self.tracks.iter().map(|track| &track.extent);
        // An import that claims to restore lost records is believed only if some were lost.
        let is_cut = |extent: &Extent| {
            self.damaged || self.amendments.iter().any(|a| a.may_have_cut(extent))
        };
        let had_lost = |later: &Extent| {
            extents().any(|e| e.id.source == later.id.source && e.id < later.id && is_cut(e))
        };
        let is_unexplained = |extent: &&Extent| {
            (extent.source.as_ref())
                .is_none_or(|s| !(s.role.is_rewritten_in_use() || s.heals && had_lost(extent)))
        };
        extents().filter(|extent| extent.id.generation > 1).filter(is_unexplained).collect()
    }

    /// The positions of the tracks in view, conversations first and in reading order. Each file has
    /// its last generation up to `generation`, or all if its agent rewrites it in normal use.
    pub(crate) fn in_view(&self, generation: Option<u32>) -> Vec<usize> {
        let mut view: Vec<usize> = Vec::new();
        for (position, track) in self.tracks.iter().enumerate() {
            let own = track.extent.id.generation;
            let is_kept = track.extent.is_conversation()
                && track.role().is_rewritten_in_use()
                && generation.is_none();
            let is_wanted = is_kept || !track.extent.is_stale() || generation == Some(own);
            if is_wanted && generation.is_none_or(|last| own <= last) {
                view.pop_if(|older| {
                    !is_kept && self.tracks[*older].extent.id.source == track.extent.id.source
                });
                view.push(position);
            }
        }
        view.sort_by_key(|position| self.tracks[*position].rank());
        view
    }
}

impl Track {
    /// Sorts a thread's first file before those that continue it, and typed events after both.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let key = self.extent.source.as_ref().map(|source| source.key.clone());
        let is_typed = self.extent.id == TrackId::TYPED;
        (
            !self.extent.is_conversation(),
            is_typed,
            self.facts.started_at,
            self.continues.is_some(),
            key,
        )
    }
}

/// Which state of a session to read. The default is the latest.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The last record to read.
    pub at: Option<Seq>,
    /// The last generation to read of each file that was rewritten.
    pub generation: Option<u32>,
    /// Whether to read turns from a recording, which has deltas, rather than from a transcript.
    pub prefers_recording: bool,
}
