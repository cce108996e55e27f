//! What a diff says about one file.

use serde::Serialize;
use turnseal_core::ChangeKind;

use super::draft::Caveat;
use crate::read::Place;

/// The net effect on one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileDiff {
    /// Its last path: relative to the root, or absolute if it lies outside.
    pub path: String,
    /// Its first path, if it moved.
    pub moved_from: Option<String>,
    /// What happened to it.
    pub change: ChangeKind,
    /// Its patch for `git apply`, if the log holds enough to make one.
    pub patch: Option<String>,
    /// How many lines the patch adds.
    pub added: u64,
    /// How many lines the patch removes.
    pub removed: u64,
    /// Why there is no patch, or what to know about it.
    pub caveats: Vec<Caveat>,
    /// The calls that changed it, in order.
    pub edits: Vec<Place>,
}
