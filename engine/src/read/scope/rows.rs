//! The rows of an answer, and where in a session each of them lies.

use serde::Serialize;
use turnseal_core::{Seq, SessionId, Timestamp};

use super::coverage::Coverage;

/// The session, turn and record behind a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Place {
    /// The session.
    pub session: SessionId,
    /// The turn's id.
    pub turn: String,
    /// The item's id, as in a [`Turn`](crate::Turn).
    pub item: String,
    /// The record in which the item first appears.
    pub seq: Seq,
    /// When the item began.
    pub at: Timestamp,
    /// Whether a rewrite has removed it from the agent's file, so that only the log has it.
    pub erased: bool,
}

/// The answer to a query.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows<T> {
    /// The rows.
    pub rows: Vec<T>,
    /// Whether records are known to be lost, so that rows may be missing.
    pub damaged: bool,
    /// If the filter names a session, its subagents whose rows were left out.
    pub subagents: Vec<SessionId>,
    /// How many sessions the filter hid.
    pub hidden: u64,
    /// All that the answer could not read, including `damaged` and `hidden`.
    pub coverage: Coverage,
}

impl<T> Rows<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(Vec<T>) -> Vec<U>) -> Rows<U> {
        let Self { rows, damaged, subagents, hidden, coverage } = self;
        Rows { rows: change(rows), damaged, subagents, hidden, coverage }
    }
}
