//! The workspace that a session runs in.

mod layout;
mod links;

use serde::{Deserialize, Serialize};

pub use self::layout::{
    Checkout, Layout, LayoutError, checkout_under, contained, directory_name, parent_of, same_slug,
    sanitise,
};
pub use self::links::{Link, Missing, Project, Targets};

/// The checkouts of a session. It holds no token or clone URL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Environment {
    /// The only checkout, or the folder that holds them all.
    pub working_directory: String,
    /// The checkouts, in order.
    #[serde(default)]
    pub repositories: Vec<Repository>,
    /// A remark for the agent.
    #[serde(default)]
    pub note: Option<String>,
}

/// One checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Repository {
    /// `owner/name`.
    pub slug: String,
    /// Where it is checked out.
    pub dir: String,
    /// The branch, or `None` when detached.
    pub branch: Option<String>,
    /// The branch that changes are proposed against.
    pub default_branch: String,
    /// Its place in the list, from 1.
    pub position: u32,
    /// How its setup command went.
    pub setup_status: SetupStatus,
    /// The open pull or merge request.
    #[serde(default)]
    pub change_request_url: Option<String>,
}

/// How a repository's setup went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SetupStatus {
    /// It ran, or had been done before.
    Ok,
    /// It failed.
    Failed,
    /// There is no command.
    Skipped,
}

/// A command to run in a checkout when the environment is given up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Teardown {
    /// The repository.
    pub slug: String,
    /// Where to run it.
    pub dir: String,
    /// The shell command.
    pub command: String,
}

/// What a setup command prepares.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
pub enum MarkerTarget {
    /// The workspace as a whole.
    Workspace,
    /// The repository with this slug.
    Repository(String),
}

/// How far a setup command got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MarkerOutcome {
    /// It is about to run.
    Started,
    /// It succeeded.
    Done,
    /// It failed.
    Failed,
}
