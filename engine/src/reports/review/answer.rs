//! What a review says.

use serde::Serialize;
use turnseal_core::{SessionId, Timestamp};

use crate::read::{Coverage, SessionSummary};
use crate::reports::{Author, Breach, CommandRow, UsageRow};

/// What agents did for a range of commits. Secrets are masked in all of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Review {
    /// The commit that the range starts from, unless it is the whole history.
    pub base: Option<String>,
    /// Its last commit.
    pub head: String,
    /// Its commits, oldest first.
    pub commits: Vec<ReviewedCommit>,
    /// The files that it changes.
    pub files: Vec<ReviewedFile>,
    /// The sessions behind its commits and lines, with their parents and subagents, oldest first.
    pub sessions: Vec<SessionId>,
    /// Their summaries.
    pub summaries: Vec<SessionSummary>,
    /// Their tokens and cost. Each row's key is a session's id.
    pub usage: Vec<UsageRow>,
    /// All that they ran or were refused.
    pub commands: Vec<CommandRow>,
    /// What an audit finds in them.
    pub findings: Vec<ReviewFinding>,
    /// Whether one of them ran tests after their last edit to those files, whatever the outcome.
    pub tested_after_last_edit: bool,
    /// Those runs.
    pub test_runs: Vec<TestRun>,
    /// The tests that the range deletes, skips or weakens.
    pub test_changes: Vec<TestChange>,
    /// What could not be read of those sessions.
    pub coverage: Coverage,
}

/// A commit of the range.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewedCommit {
    /// Its id.
    pub commit: String,
    /// When it was first made.
    pub at: Timestamp,
    /// Its message's first line.
    pub subject: String,
    /// The sessions that wrote its new lines, changed its files by a command, or made it.
    pub sessions: Vec<SessionId>,
}

/// A file that the range changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewedFile {
    /// Its path from the repository's root.
    pub path: String,
    /// How many lines the range adds.
    pub added: usize,
    /// How many it removes.
    pub removed: usize,
    /// How many of the added lines a recorded call wrote.
    pub by_agents: usize,
    /// The added lines, in runs that have one author or none.
    pub hunks: Vec<ReviewedHunk>,
    /// Its diff, if [`ReviewRules::has_diff`](super::ReviewRules::has_diff) asks for it and it is not too long.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<DiffLine>,
}

/// A line of a diff.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DiffLine {
    /// `+`, `-`, or a space for a line that stays.
    pub sign: char,
    /// Its number in the new text, unless it is removed.
    pub line: Option<usize>,
    /// Its text.
    pub text: String,
}

/// Added lines that follow one another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewedHunk {
    /// The first one's number, from 1.
    pub line: usize,
    /// How many they are.
    pub lines: usize,
    /// The call that wrote them, if that is on record.
    #[serde(flatten)]
    pub author: Option<Author>,
}

/// A finding, with what lets it pass.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewFinding {
    /// A digest of its rule, session, call and subject, which is the same in every store.
    pub id: String,
    /// The finding.
    #[serde(flatten)]
    pub breach: Breach,
    /// Why it does not fail the review.
    pub waived: Option<String>,
}

/// A command that ran tests.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TestRun {
    /// The command.
    #[serde(flatten)]
    pub command: CommandRow,
    /// Whether they passed. That is unknown if the status is, or may be that of another command on the line.
    pub passed: Option<bool>,
}

/// A change that makes the tests prove less.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TestChange {
    /// The file.
    pub path: String,
    /// The line at or after which it happened.
    pub line: usize,
    /// `deleted`, `skipped`, or `weakened` if assertions were removed.
    pub change: &'static str,
    /// The line that shows it.
    pub text: String,
    /// The session that made it, if that is on record.
    pub session: Option<SessionId>,
}
