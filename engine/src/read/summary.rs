//! A session's summary, made from its cached overview.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Person, RecordedTokens, Seq, SessionId, SourceRole, Timestamp, TitleOrigin, Tokens, TrackId,
};
use turnseal_formats::Format;
use turnseal_projections::{Facts, TurnStatus};

use super::model::amended::Amended;
use super::model::relations::Relation;
use super::model::{Overview, Track};

/// The agent of a session whose host has not named itself.
const UNNAMED_AGENT: &str = "host";

/// The main facts about a session.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionSummary {
    /// The session's id, which is the same in any store that imports it.
    pub id: SessionId,
    /// The agent that ran it.
    pub agent: String,
    /// The agent's own id for the session.
    pub native_id: Option<String>,
    /// The session that started it as a subagent, which need not be in the store.
    pub parent: Option<SessionId>,
    /// The session that it was forked from.
    pub forked_from: Option<SessionId>,
    /// The title that a person or a model gave it, or else its first meaningful prompt.
    pub title: Option<String>,
    /// The folder that it started in.
    pub cwd: Option<String>,
    /// Whether another program runs it, as with every imported session.
    pub external: bool,
    /// Its git branch.
    pub branch: Option<String>,
    /// Every branch that it has been on or made, sorted.
    pub branches: Vec<String>,
    /// Its git remote, without credentials, if the agent recorded it.
    pub remote: Option<String>,
    /// Its status.
    pub status: SessionStatus,
    /// The time of its first event.
    pub started_at: Timestamp,
    /// The time of its latest event.
    pub updated_at: Timestamp,
    /// How many records its log has.
    pub records: u64,
    /// How many turns it has, including undone ones.
    pub turns: u64,
    /// How many messages the person typed.
    pub prompts: u64,
    /// How many tool calls the model made, whatever their outcome.
    pub tool_calls: u64,
    /// The models that it used, sorted.
    pub models: Vec<String>,
    /// The tokens of its own responses, without those copied from another session in the store.
    #[serde(skip)]
    pub usage: Tokens,
    /// The same, without the counts that its agent has not recorded.
    #[serde(rename = "usage")]
    pub recorded_usage: RecordedTokens,
    /// Whether one of its files shrank or changed after it was imported.
    pub rewritten: bool,
    /// Whether some of its records cannot be read, and no repair has accounted for them.
    pub damaged: bool,
    /// How many of its records hold masked text.
    pub masked_records: u64,
    /// What was redacted, forgotten or lost, oldest first.
    pub amendments: Vec<Amended>,
    /// The origin of the store that recorded it, if that is not this store.
    pub origin: Option<String>,
    /// How many lines of its files are not one JSON object.
    pub unreadable_lines: u64,
    /// How many lines of its files are of a type that no decoder knows.
    pub unknown_lines: u64,
    /// Every version of every file imported into it.
    pub sources: Vec<SourceSummary>,
    /// The keys and values that its host has given it.
    pub metadata: BTreeMap<String, String>,
    /// The tags that its host has given it, sorted.
    pub tags: Vec<String>,
    /// Who first captured it, if that is on record.
    pub captured_by: Option<Person>,
    /// Each branch that it went to, with the time, in order.
    #[serde(skip)]
    pub(crate) switches: Vec<(Timestamp, String)>,
    /// The earliest time of any event, in any version, and the latest.
    #[serde(skip)]
    pub(crate) span: (Timestamp, Timestamp),
}

/// A session's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionStatus {
    /// It has no turn.
    Empty,
    /// It has been closed.
    Closed,
    /// All that it held has been erased.
    Forgotten,
    /// The status of its last turn.
    #[serde(untagged)]
    Turn(TurnStatus),
}

/// One version of an imported file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SourceSummary {
    /// The file's number within the session, and this version's generation.
    #[serde(flatten)]
    pub track: TrackId,
    /// The file's role, such as transcript or recording.
    pub role: SourceRole,
    /// Where it was found.
    pub path: String,
    /// Its uncompressed size in bytes.
    pub bytes: u64,
    /// When its import began.
    pub imported_at: Timestamp,
}

/// Numbers of sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// All sessions.
    pub sessions: u64,
    /// Those that have a parent.
    pub subagents: u64,
    /// Those without a parent in the store. Each heads one family.
    pub families: u64,
}

impl SessionSummary {
    pub(crate) fn new(
        id: &SessionId,
        records: Seq,
        overview: &Overview,
        generation: Option<u32>,
        relation: &Relation,
    ) -> Self {
        let view: Vec<&Track> =
            overview.in_view(generation).into_iter().map(|at| &overview.tracks[at]).collect();
        let conversations = || view.iter().filter(|track| track.extent.is_conversation());
        let mut facts = facts_in_view(&view);
        // An emptied or truncated file may have lost its title and folder, so use older ones.
        for older in overview.tracks.iter().rev().map(|track| &track.facts) {
            facts.title = facts.title.or_else(|| older.title.clone());
            facts.cwd = facts.cwd.or_else(|| older.cwd.clone());
        }
        let has_own_title =
            facts.title.as_ref().is_some_and(|(origin, _)| *origin > TitleOrigin::Fallback);
        let title =
            relation.title.clone().filter(|_| !has_own_title).or(facts.title.map(|(_, text)| text));
        let undated = || {
            let extent = view.first().map(|track| &track.extent);
            extent
                .map(|e| e.source.as_ref().map_or(e.appended_at, |source| source.modified_at))
                .or(overview.amendments.last().map(|amended| amended.at))
                .unwrap_or_default()
        };
        let times = || {
            overview
                .tracks
                .iter()
                .filter(|s| s.extent.is_conversation())
                .flat_map(|s| [s.facts.earliest_at, s.facts.updated_at])
                .flatten()
        };
        let span = times().min().zip(times().max()).unwrap_or_else(|| (undated(), undated()));
        let last_turn = conversations().filter_map(|track| track.last_status).next_back();
        let sources: Vec<_> = overview.tracks.iter().filter_map(SourceSummary::new).collect();
        let captors = overview.tracks.iter().filter_map(|Track { extent, .. }| {
            Some((extent.seqs().start, extent.captured_by.as_ref()?))
        });
        facts.switches.sort_by_key(|(at, _)| *at);
        let agent = facts.agent.unwrap_or_else(|| UNNAMED_AGENT.to_owned());
        let (usage, recorded) =
            (relation.usage.unwrap_or(overview.usage), Format::recorded_by(&agent)(overview.usage));
        let recorded_usage = RecordedTokens {
            input: recorded.input.and(Some(usage.input)),
            output: recorded.output.and(Some(usage.output)),
            cache_read: recorded.cache_read.and(Some(usage.cache_read)),
            cache_write: recorded.cache_write.and(Some(usage.cache_write)),
        };
        Self {
            id: id.clone(),
            agent,
            native_id: facts.native_id,
            parent: facts.parent,
            forked_from: facts.forked_from,
            title,
            cwd: facts.cwd,
            external: facts.external == Some(true),
            branch: facts.branch,
            branches: facts.branches.into_iter().collect(),
            remote: facts.remote,
            status: match last_turn {
                _ if overview.is_forgotten() => SessionStatus::Forgotten,
                _ if facts.closed => SessionStatus::Closed,
                Some(status) => SessionStatus::Turn(status),
                None => SessionStatus::Empty,
            },
            started_at: facts.started_at.unwrap_or_else(undated),
            updated_at: facts.updated_at.unwrap_or_else(undated),
            records,
            turns: conversations().map(|track| track.turns).sum(),
            prompts: facts.prompts,
            tool_calls: facts.tool_calls,
            models: facts.models.into_iter().collect(),
            usage,
            recorded_usage,
            rewritten: overview.is_rewritten(),
            damaged: overview.damaged,
            masked_records: overview.masked_records(),
            amendments: overview.amendments.clone(),
            origin: None,
            unreadable_lines: conversations().map(|track| track.tally.unreadable).sum(),
            unknown_lines: conversations().map(|track| track.tally.unknown).sum(),
            sources,
            metadata: facts.metadata,
            tags: facts.tags.into_iter().collect(),
            captured_by: captors.min_by_key(|(seq, _)| *seq).map(|(_, person)| person.clone()),
            switches: facts.switches,
            span,
        }
    }
}

fn facts_in_view(view: &[&Track]) -> Facts {
    let mut facts = Facts::default();
    for track in view {
        if track.extent.is_conversation() {
            facts.merge(&track.facts);
        } else {
            // Such a track has only its file's time, which says nothing about the conversation.
            let mut timeless = track.facts.clone();
            (timeless.started_at, timeless.updated_at) = (None, None);
            facts.merge(&timeless);
        }
    }
    facts
}

impl SourceSummary {
    fn new(track: &Track) -> Option<Self> {
        let (extent, source) = (&track.extent, track.extent.source.as_ref()?);
        Some(Self {
            track: extent.id,
            role: source.role,
            path: source.path.clone(),
            bytes: extent.native_bytes,
            imported_at: extent.appended_at,
        })
    }
}
