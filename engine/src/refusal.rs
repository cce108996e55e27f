//! Why a witness would not take another store's history.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use turnseal_core::{Origin, Timestamp};

/// A history that a store would not take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[error("store {origin} is refused: {}", self.cause())]
#[non_exhaustive]
pub struct Refusal {
    /// The store that showed it.
    pub origin: Origin,
    /// When it first did.
    pub at: Timestamp,
    /// The name of the token that it came with.
    pub by: Option<String>,
    /// What is wrong.
    pub offence: Offence,
    /// The session, if only one is concerned.
    pub session: Option<String>,
    /// The checkpoint that it showed. With the witnessed one, it is the evidence.
    pub checkpoint: String,
}

/// Why a history was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Offence {
    /// It is not signed with the pinned key.
    OtherKey,
    /// It is shorter than the one that was witnessed.
    Shrunk,
    /// It does not begin with the one that was witnessed.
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
