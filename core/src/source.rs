//! Sources: descriptions of the files that native records were imported from.

use serde::{Deserialize, Serialize};

use crate::{SessionId, Timestamp};

/// One version of an imported file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Source {
    /// The agent that wrote it, such as `claude-code`.
    pub agent: String,
    /// The agent's own id for the session, if the file had named it.
    pub native_id: Option<String>,
    /// The session that started this one as a subagent.
    pub parent: Option<SessionId>,
    /// The part that the file plays in its session.
    pub role: SourceRole,
    /// Identifies the file within its session, whichever folder it is imported from.
    pub key: String,
    /// Where it was found.
    pub path: String,
    /// When it had last been modified, at its first import.
    pub modified_at: Timestamp,
    /// Whether it is a copy that differs from the file imported before, and is older than that file.
    /// Such a generation is read only on request.
    #[serde(default)]
    pub is_stale: bool,
    /// Whether it was imported again because damage had destroyed part of it in the log.
    #[serde(default)]
    pub heals: bool,
}

/// The part that a file plays in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SourceRole {
    /// The conversation, or a part of it, as the agent keeps it.
    Transcript,
    /// A sidecar: a file that the transcript refers to, such as a large tool output.
    Side,
    /// A description that the agent rewrites in normal use.
    Metadata,
    /// The whole conversation as one document, which is written anew when it changes.
    Snapshot,
    /// An agent's output or its traffic with a client, which someone saved as a file.
    Stream,
    /// An agent's output or traffic, taken down as it passed. Each record bears its line's time.
    Recording,
    /// What the agent told its hooks.
    Hooks,
}

impl SourceRole {
    /// Whether its events make turns.
    pub fn is_conversation(self) -> bool {
        !matches!(self, Self::Side | Self::Metadata)
    }

    /// Whether a new version of such a file is normal, and no sign of tampering.
    pub fn is_rewritten_in_use(self) -> bool {
        matches!(self, Self::Metadata | Self::Snapshot | Self::Stream)
    }
}
