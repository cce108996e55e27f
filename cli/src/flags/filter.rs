//! The flags that narrow a query, such as `--project` and `--since`.

use anyhow::{Result, anyhow, ensure};
use turnseal::Filter;
use turnseal::read::{FilterText, path};

use crate::dates;

#[derive(Clone, clap::Args, serde::Deserialize, schemars::JsonSchema)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterArgs {
    /// A folder or a git remote, or its name, with subfolders, worktrees and clones
    #[arg(long, visible_alias = "repo", value_name = "DIR")]
    project: Option<String>,
    /// A git branch that the session was on, or made
    #[arg(long, value_hint = clap::ValueHint::Other)]
    branch: Option<String>,
    /// An agent, such as claude or codex
    #[arg(long, value_hint = clap::ValueHint::Other)]
    agent: Option<String>,
    /// Who captured the session: their login, user@host, or git's name or email
    #[arg(long, value_hint = clap::ValueHint::Other)]
    user: Option<String>,
    /// Part of a model's name, such as opus
    #[arg(long, value_hint = clap::ValueHint::Other)]
    model: Option<String>,
    /// A file or folder that was changed or named; unless it starts with / or ., at any depth
    #[arg(long)]
    path: Option<String>,
    /// From DATE on: 2026-12-01, 2026-12, 2026-12-01T09:30, monday, "last week", or an age such as 7d
    #[arg(long, value_name = "DATE", value_hint = clap::ValueHint::Other)]
    since: Option<String>,
    /// Up to and including DATE
    #[arg(long, value_name = "DATE", value_hint = clap::ValueHint::Other)]
    until: Option<String>,
    /// A tag that its host gave the session, or KEY=VALUE of its metadata; several with commas
    #[arg(long, value_hint = clap::ValueHint::Other)]
    tag: Option<String>,
}

/// Makes the value of `--project` absolute if it is a folder. A git remote or a name stays as it is.
pub(crate) fn project(given: &str) -> String {
    let is_folder = |name: &str| path::is_absolute(name) || std::path::Path::new(name).exists();
    match given.trim_end_matches('/') {
        name if name.is_empty() || is_from_here(name) => absolute(given),
        name if name.contains('/') && is_folder(name) => absolute(given),
        name => name.to_owned(),
    }
}

fn absolute(given: &str) -> String {
    path::resolve(&std::env::current_dir().unwrap_or_default().to_string_lossy(), given)
}

fn is_from_here(given: &str) -> bool {
    matches!(given.split('/').next(), Some("." | ".."))
}

impl FilterArgs {
    /// The filter for a session with its subagents, or with `None` for all.
    pub(crate) fn of(&self, session: Option<&str>) -> Result<Filter> {
        let path =
            |given: &str| if is_from_here(given) { absolute(given) } else { given.to_owned() };
        let Self { branch, agent, user, model, since, until, tag, .. } = self.clone();
        let (project, path) =
            (self.project.as_deref().map(project), self.path.as_deref().map(path));
        let (session, subagents) = (session.map(str::to_owned), None);
        let filter = FilterText {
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
        }
        .parse(dates::zone())
        .map_err(|error| anyhow!("--{}: {}", error.field, error.cause))?;
        let is_backwards =
            filter.since.zip(filter.until).is_some_and(|(since, until)| since >= until);
        ensure!(!is_backwards, "--since is later than --until");
        Ok(filter)
    }
}
