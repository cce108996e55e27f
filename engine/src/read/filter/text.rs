//! Parses a filter that is given as text, on a command line or in a request.

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Filter;
use super::dates::{InvalidPeriod, parse_period};

/// A [`Filter`] whose dates are still text.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FilterText {
    /// One session: its whole id or native id.
    pub session: Option<String>,
    /// Whether that session's subagents come with it. They do by default.
    pub subagents: Option<bool>,
    /// A folder, as an absolute path or a name, with its subfolders and git worktrees.
    pub project: Option<String>,
    /// A git branch.
    pub branch: Option<String>,
    /// An agent, such as `claude` or `codex`.
    pub agent: Option<String>,
    /// Who captured the session: their login, `user@host`, or git's name or email.
    pub user: Option<String>,
    /// Part of a model's name.
    pub model: Option<String>,
    /// A file or folder that was changed or named; unless it is absolute, at any depth.
    pub path: Option<String>,
    /// From this on: `2026-12-01`, `2026-12-01T09:30`, `today`, `yesterday`, or an age such as `7d`.
    pub since: Option<String>,
    /// Up to and including this.
    pub until: Option<String>,
    /// Tags that the session has, or as `KEY=VALUE` its metadata, with commas between them.
    pub tag: Option<String>,
}

/// A field of a [`FilterText`] that holds no date.
#[derive(Debug, thiserror::Error)]
#[error("`{field}`: {cause}")]
#[non_exhaustive]
pub struct InvalidFilter {
    /// The field's name.
    pub field: &'static str,
    /// What is wrong with its text.
    pub cause: InvalidPeriod,
}

impl FilterText {
    /// The filter, with its dates read in `zone` as by [`parse_period`].
    pub fn parse(self, zone: &TimeZone) -> Result<Filter, InvalidFilter> {
        let Self {
            session,
            subagents,
            project,
            branch,
            agent,
            user,
            model,
            path,
            since,
            until,
            tag,
        } = self;
        let given = || tag.iter().flat_map(|tags| tags.split(',')).filter(|tag| !tag.is_empty());
        let tags = given().filter(|tag| !tag.contains('=')).map(str::to_owned).collect();
        let metadata = given()
            .filter_map(|tag| tag.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let period = |field, text: Option<String>| {
            let period = text.map(|text| parse_period(&text, zone)).transpose();
            period.map_err(|cause| InvalidFilter { field, cause })
        };
        let since = period("since", since)?.map(|period| period.start);
        let until = period("until", until)?.map(|period| period.end);
        let subagents = subagents.unwrap_or(true);
        Ok(Filter {
            session,
            subagents,
            project,
            branch,
            agent,
            user,
            model,
            path,
            since,
            until,
            tags,
            metadata,
            origins: None,
            among: None,
        })
    }
}
