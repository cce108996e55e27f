//! A session laid out for the viewer, whether that is served or exported.

mod facts;
mod markdown;
mod record;
mod scene;
mod timeline;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use turnseal::read::{SourceRole, SourceSummary};
use turnseal::team::Witnessed;
use turnseal::{Recorder, Seq, Session, SessionId, SessionSummary, TurnStatus};

pub(crate) use self::record::{RawRecord, images};
pub(crate) use self::scene::{ShownItem, ShownTurn, show, shown_turns};
pub(crate) use self::timeline::{Reels, Timeline};

/// A session at a glance.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listed {
    #[serde(flatten)]
    summary: SessionSummary,
    /// Whether it came from an agent's files, and none of them is where it was found.
    source_deleted: bool,
    /// The name of the token that pushes it to this store.
    owner: Option<String>,
}

impl Listed {
    pub(crate) fn new(summary: SessionSummary, origins: &[Witnessed]) -> Self {
        let source_deleted = summary.origin.is_none()
            && own_files(&summary).next().is_some()
            && own_files(&summary)
                .all(|file| matches!(Path::new(&file.path).try_exists(), Ok(false)));
        Self { owner: owner_of(&summary, origins).map(str::to_owned), summary, source_deleted }
    }
}

pub(crate) fn owner_of<'a>(summary: &SessionSummary, origins: &'a [Witnessed]) -> Option<&'a str> {
    let origin = summary.origin.as_ref()?.parse().ok()?;
    origins.iter().find(|known| known.origin == origin)?.owner.as_deref()
}

/// The stores that have pushed, if any of `sessions` may be from one.
pub(crate) async fn origins_of(
    recorder: &Recorder,
    sessions: &[SessionSummary],
) -> turnseal::Result<Vec<Witnessed>> {
    match sessions.iter().any(|session| session.origin.is_some()) {
        true => recorder.team().origins().await,
        false => Ok(Vec::new()),
    }
}

/// The files in which the agent keeps the conversation.
fn own_files(summary: &SessionSummary) -> impl Iterator<Item = &SourceSummary> {
    let is_own = |role| matches!(role, SourceRole::Transcript | SourceRole::Snapshot);
    summary.sources.iter().filter(move |source| is_own(source.role))
}

/// A session with its turns' places.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Outline {
    summary: Listed,
    /// The sessions that it started, oldest first.
    subagents: Vec<SessionId>,
    /// How many versions its conversation has had.
    generations: u32,
    /// The version that this is, unless it is the latest.
    pub(crate) generation: Option<u32>,
    /// Its turns, oldest first.
    turns: Vec<TurnMark>,
}

/// One turn of an outline.
#[derive(Serialize, JsonSchema)]
struct TurnMark {
    id: String,
    status: TurnStatus,
    /// Whether a rewind took it out of the conversation.
    undone: bool,
    /// The record of its latest event.
    last_seq: Seq,
}

impl Outline {
    pub(crate) fn new(session: &Session, generation: Option<u32>, origins: &[Witnessed]) -> Self {
        let files = own_files(session.summary());
        let generations = files.map(|file| file.track.generation).max().unwrap_or(1);
        let generation = generation.filter(|generation| *generation < generations);
        let turns = session.outline().into_iter().map(|head| TurnMark {
            id: head.id.clone(),
            status: head.status,
            undone: head.undone,
            last_seq: head.runs.last().map_or(head.first.seq, |run| run.end().seq),
        });
        let summary = Listed::new(session.summary().clone(), origins);
        Self {
            summary,
            subagents: session.subagents().to_vec(),
            generations,
            generation,
            turns: turns.collect(),
        }
    }
}
