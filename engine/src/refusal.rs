//! A witness's refusal of another store's history.

use serde::{Deserialize, Serialize};
use turnseal_core::{Origin, Timestamp};

/// A witness's record that it refused another store's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[error("store {origin} is refused: {}", self.cause())]
#[non_exhaustive]
pub struct Refusal {
    /// The store whose history was refused.
    pub origin: Origin,
    /// When it was refused.
    pub at: Timestamp,
    /// The name of the token that made the push.
    pub by: Option<String>,
    /// What is wrong.
    pub offence: Offence,
    /// The session, if only one is concerned.
    pub session: Option<String>,
    /// The refused checkpoint. Together with the witnessed one, it is the evidence.
    pub checkpoint: String,
}

/// Why a history was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Offence {
    /// The checkpoint is not signed with the pinned key.
    OtherKey,
    /// The history is shorter than the one that was witnessed.
    Shrunk,
    /// The history does not begin with the one that was witnessed.
    Forked,
}

impl Refusal {
    /// The offence in words.
    pub fn cause(&self) -> String {
        match (self.offence, &self.session) {
            (Offence::OtherKey, _) => {
                "it is signed with another key than the pinned one".to_owned()
            }
            (Offence::Shrunk, _) => {
                "its history is shorter than the one that was witnessed".to_owned()
            }
            (Offence::Forked, None) => {
                "its history does not extend the one that was witnessed".to_owned()
            }
            (Offence::Forked, Some(session)) => {
                format!("it has another history of session {session}")
            }
        }
    }
}
