//! Snapshots of a git working tree.

use serde::{Deserialize, Serialize};

use crate::FileChange;

/// A git working tree at one moment. Its files lie in that repository's object store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Snapshot {
    /// The turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    /// The working tree's top folder.
    pub root: String,
    /// The commit that was checked out, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// The id of the tree that holds every file which git does not ignore.
    pub tree: String,
    /// At a turn's end, all that changed since its start, with paths from `root`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<FileChange>>,
    /// The files that the turn's tools edited and that are ignored or lie in a submodule, by their
    /// absolute paths.
    #[serde(default)]
    pub ignored: Vec<String>,
}
