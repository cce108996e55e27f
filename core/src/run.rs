//! The start and the end of an agent's process, as `record` saw them.

use serde::{Deserialize, Serialize};

/// How a recorded process began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct RunStart {
    /// Its arguments, the program first; none if only its output was seen.
    pub command: Vec<String>,
    /// The folder that it started in.
    pub cwd: Option<String>,
    /// The prompt in its arguments or its input, where its output does not repeat that.
    pub prompt: Option<String>,
    /// The repository around that folder.
    pub git: Option<GitState>,
}

/// How a recorded process ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct RunExit {
    /// Its exit status, unless a signal ended it or only its output was seen.
    pub exit_code: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// Whether it had been sent a signal to stop.
    pub was_stopped: bool,
    /// The repository that it worked in.
    pub git: Option<GitState>,
}

/// A git work tree at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct GitState {
    /// Its top folder.
    pub root: String,
    /// The commit that is checked out, unless there is none yet.
    pub head: Option<String>,
    /// The branch, unless the head is detached.
    pub branch: Option<String>,
    /// How many paths differ from that commit or are untracked.
    pub dirty: u64,
    /// The first thousand of them.
    pub paths: Vec<DirtyPath>,
}

/// A path that differs from the commit that is checked out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct DirtyPath {
    /// The path, from the top folder.
    pub path: String,
    /// The two letters of `git status --short`.
    pub status: String,
    /// The SHA-256 of its content, unless it is gone, large or no regular file.
    pub sha256: Option<String>,
}
