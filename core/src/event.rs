//! Events: what happens in a session.
//!
//! The JSON form of [`Event`] is a stored format: a field or a variant may be added, but never
//! renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Amendment, Blob, Dollars, Environment, Failure, Item, ItemUpdate, MarkerOutcome, MarkerTarget,
    RunExit, RunStart, Seq, SessionId, Snapshot, Source, Teardown, Timestamp, Tokens,
};

/// One thing that happened in a session.
///
/// Where a variant has a `turn`, leaving it out means the turn that started last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Facts about the session.
    SessionInfo(SessionInfo),
    /// An imported file, or a new version of one, begins. Only import writes this.
    SourceOpened(Source),
    /// Earlier records were redacted, forgotten or lost. Only the store writes this.
    Amended(Amendment),
    /// A turn waits for the running one to end.
    TurnQueued {
        /// Its id; made up if absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// What the person asked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
    },
    /// A turn begins, which ends any turn that is still running.
    TurnStarted {
        /// Its id, or that of a queued turn; made up if absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// What the person asked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
    },
    /// Someone asked for the turn to stop.
    TurnCancelling {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
    },
    /// A turn ends. Later events can add to it, but do not reopen it.
    TurnEnded {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// How it ended.
        #[serde(default)]
        status: Outcome,
        /// Why it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    /// The conversation was rewound. The turns stay in the record: their work did happen.
    TurnsUndone {
        /// The first turn undone; every later one so far is undone too.
        from: String,
    },
    /// More of a reply.
    TextDelta {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The text to add.
        text: String,
    },
    /// More of the model's reasoning.
    ReasoningDelta {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The text to add.
        text: String,
    },
    /// An item, whole.
    Item {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The item.
        #[serde(flatten)]
        item: Item,
    },
    /// A result, decision or answer for an earlier item.
    ItemUpdated {
        /// The item's turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// What changed.
        #[serde(flatten)]
        update: ItemUpdate,
    },
    /// Tokens spent.
    Usage {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The model's response. Reports with one id count once, by the largest of each count;
        /// reports without an id add up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        response: Option<String>,
        /// The model that answered.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
        /// The counts.
        #[serde(flatten)]
        tokens: Tokens,
        /// The part of `cache_write` that is kept for an hour, which costs more.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cache_write_1h: Option<u64>,
    },
    /// All that the session has spent so far, from an agent that reports nothing finer. The turn is
    /// charged with what earlier turns do not account for. Only decoders give this.
    UsageTotal {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The counts.
        #[serde(flatten)]
        tokens: Tokens,
    },
    /// How a response was billed. It follows that response's [`Event::Usage`].
    Billing {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The response; without an id, the one that was last added.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        response: Option<String>,
        /// The tier of service, such as `fast`, `priority` or `flex`, unless it is the standard one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tier: Option<String>,
        /// What the agent says that it cost.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cost: Option<Dollars>,
    },
    /// What the agent says that one model has cost so far. The responses since the last such total
    /// share what it has gained. Only decoders give this.
    CostTotal {
        /// The model.
        model: String,
        /// The tokens that the cost is for, which can include requests that are not on record.
        #[serde(flatten)]
        tokens: Tokens,
        /// The cost.
        cost: Dollars,
    },
    /// The session works in a clone of this repository.
    GitRemote {
        /// Its address, [without credentials](crate::remote::without_credentials).
        url: String,
    },
    /// An agent's process begins.
    RunStarted(RunStart),
    /// That process has ended.
    RunEnded(RunExit),
    /// The session gets a title, unless it has one of a stronger origin.
    Title {
        /// The title.
        text: String,
        /// Where it comes from.
        #[serde(default)]
        origin: TitleOrigin,
    },
    /// Turns go to this model from now on. It replaces any held route.
    Route(Route),
    /// A route to apply before the next turn.
    RouteHeld {
        /// The route, or `None` to drop the held one.
        route: Option<Route>,
    },
    /// One of the agent's settings for permissions has this value from now on.
    Setting {
        /// Such as `permission_mode`, `approval_policy` or `sandbox`.
        name: String,
        /// As the agent spells it.
        value: String,
    },
    /// What a runner needs to resume its own thread.
    RunnerState {
        /// The runner, such as `codex`.
        runner: String,
        /// Opaque to turnseal.
        #[cfg_attr(feature = "testkit", arbitrary(with = arbitrary_json))]
        state: Value,
    },
    /// The environment, whole.
    EnvironmentRecorded {
        /// The new state.
        environment: Environment,
        /// What to run when it is given up.
        #[serde(default)]
        teardown: Vec<Teardown>,
    },
    /// A change to one repository of the environment.
    EnvironmentPatched {
        /// The repository, in any letter case.
        slug: String,
        /// Its new branch; `Some(None)`, or null in JSON, means detached.
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        branch: Option<Option<String>>,
        /// Its pull or merge request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        change_request_url: Option<String>,
    },
    /// The environment's note is set.
    EnvironmentNoted {
        /// The note; `None` or empty removes it.
        note: Option<String>,
    },
    /// The environment is gone, with its teardown list and remembered failures.
    EnvironmentCleared,
    /// A setup command started, finished or failed.
    SetupMarker {
        /// What it prepares.
        target: MarkerTarget,
        /// The command, exactly as run.
        command: String,
        /// How far it got.
        outcome: MarkerOutcome,
    },
    /// The session is closed.
    SessionClosed {
        /// Writers of an earlier generation are stale.
        #[serde(default)]
        generation: u64,
    },
    /// A closed session takes events again. Writers from before its closing stay stale.
    SessionReopened,
    /// A write to the key-value store, in whose log it lies.
    KeyWritten {
        /// The key.
        key: String,
        /// The value as JSON text, or `None` to delete the key.
        json: Option<String>,
        /// Whether the text is another program's, to be handed back as it is.
        #[serde(default)]
        verbatim: bool,
    },
    /// An event of the host's own.
    Custom {
        /// Its kind.
        name: String,
        /// Opaque to turnseal.
        #[serde(default)]
        #[cfg_attr(feature = "testkit", arbitrary(with = arbitrary_json))]
        data: Value,
    },
    /// The turn waits, and goes on waiting if its host stops.
    TurnWaiting {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The request that it waits for. Without one, it waits for a host to run it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    /// A host has taken what the turn waited for.
    TurnResumed {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The request, as in `turn_waiting`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    /// A message for the running turn. One that no turn takes becomes the next prompt.
    Steering {
        /// What the person said.
        text: String,
    },
    /// A message of the model's context, exactly as the provider takes or gives it.
    Message {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The context's name, if it is not `main`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<String>,
        /// If the context has a message with this id, that one is replaced.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        /// The message as JSON text.
        json: String,
    },
    /// The context loses its later messages. A compaction keeps none, and adds the new ones.
    ContextTruncated {
        /// The turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turn: Option<String>,
        /// The context's name, if it is not `main`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<String>,
        /// How many of its first messages stay.
        keep: u64,
    },
    /// A change to the session's metadata and tags.
    Metadata {
        /// The values to set, or with `None` to remove.
        #[serde(default)]
        values: BTreeMap<String, Option<String>>,
        /// The tags to add.
        #[serde(default)]
        tags: Vec<String>,
        /// The tags to remove.
        #[serde(default)]
        untag: Vec<String>,
    },
    /// An attachment or a large output.
    Blob(Blob),
    /// The working tree at a turn's start or end.
    Snapshot(Snapshot),
}

/// Tells a field that is null from one that is absent.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}

/// Facts about a session. Absent fields stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct SessionInfo {
    /// The agent or host that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// That agent's own id for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native_id: Option<String>,
    /// The session that started it as a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<SessionId>,
    /// The session whose history it began with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<ForkPoint>,
    /// The working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Whether another program runs it, so that a host must resume it to go on with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<bool>,
    /// The git branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// Where a fork left the session that it began as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct ForkPoint {
    /// That session.
    pub session: SessionId,
    /// Its last record that the fork shares, where known.
    #[serde(default)]
    pub seq: Option<Seq>,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran to its end.
    #[default]
    Completed,
    /// An error stopped it.
    Failed,
    /// Someone stopped it.
    Cancelled,
    /// Its process died, or its record just stops.
    Interrupted,
}

/// Where a title comes from, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TitleOrigin {
    /// The first prompt.
    Fallback,
    /// A model.
    Generated,
    /// A person, which locks it.
    #[default]
    User,
}

/// Where a session's requests go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct Route {
    /// The provider.
    pub provider: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The reasoning effort.
    pub effort: Option<String>,
}

/// Where an event lies in its log.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Address {
    /// Its record. For a line stored in several records, the last of them.
    pub seq: Seq,
    /// Its place among the events of that record.
    pub index: u32,
}

/// An event with its place and time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Entry {
    /// Where it lies.
    #[serde(flatten)]
    pub address: Address,
    /// When it happened. Imported times are the agent's, and need not be in order.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

impl Event {
    /// The start of a turn with this prompt.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::TurnStarted { turn: None, prompt: Some(text.into()) }
    }

    /// More of the current turn's reply.
    pub fn text(text: impl Into<String>) -> Self {
        Self::TextDelta { turn: None, text: text.into() }
    }

    /// The `turn` of an event that adds to a turn which has begun.
    pub fn turn_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::TurnCancelling { turn }
            | Self::TurnEnded { turn, .. }
            | Self::TurnWaiting { turn, .. }
            | Self::TurnResumed { turn, .. }
            | Self::TextDelta { turn, .. }
            | Self::ReasoningDelta { turn, .. }
            | Self::Item { turn, .. }
            | Self::ItemUpdated { turn, .. }
            | Self::Usage { turn, .. }
            | Self::UsageTotal { turn, .. }
            | Self::Billing { turn, .. }
            | Self::Message { turn, .. }
            | Self::ContextTruncated { turn, .. }
            | Self::Snapshot(Snapshot { turn, .. }) => Some(turn),
            _ => None,
        }
    }

    /// A message for the main context, given as JSON text.
    pub fn message(json: impl Into<String>) -> Self {
        Self::Message { turn: None, context: None, id: None, json: json.into() }
    }

    /// Whether only turnseal itself may write it.
    pub fn is_reserved(&self) -> bool {
        matches!(
            self,
            Self::SourceOpened(_)
                | Self::Amended(_)
                | Self::UsageTotal { .. }
                | Self::CostTotal { .. }
        )
    }

    /// The end of the current turn.
    pub fn ended(status: Outcome) -> Self {
        Self::TurnEnded { turn: None, status, failure: None }
    }
}

impl From<Item> for Event {
    fn from(item: Item) -> Self {
        Self::Item { turn: None, item }
    }
}

impl From<ItemUpdate> for Event {
    fn from(update: ItemUpdate) -> Self {
        Self::ItemUpdated { turn: None, update }
    }
}

#[cfg(feature = "testkit")]
fn arbitrary_json(bytes: &mut arbitrary::Unstructured) -> arbitrary::Result<Value> {
    let text: &str = bytes.arbitrary()?;
    Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}
