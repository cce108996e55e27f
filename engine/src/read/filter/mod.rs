//! Which sessions and rows a question is about.

pub(crate) mod dates;
pub(crate) mod text;

use std::collections::{BTreeMap, HashSet};

use turnseal_core::{Origin, SessionId, Timestamp, path};
use turnseal_shell::{Script, locate};

use super::spelling::{has_parts, lies_in};
use super::summary::SessionSummary;
use crate::journal::digest;

/// Narrows a question. The default is the whole store; what is set must all hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// One session, by its id or its native id.
    pub session: Option<String>,
    /// Whether that session's subagents come with it.
    pub subagents: bool,
    /// An absolute path, a git remote, or the name of either. Subfolders, worktrees and clones belong to it.
    pub project: Option<String>,
    /// A branch that the session was on at some time, or made.
    pub branch: Option<String>,
    /// The agent. `claude` stands for `claude-code`.
    pub agent: Option<String>,
    /// Who captured the session: their login, `user@host`, or git's name or email.
    pub user: Option<String>,
    /// A part of the name of a model that the session used, in any letter case.
    pub model: Option<String>,
    /// A file or folder that was changed or read, or that a command names. One that is not absolute matches
    /// at any depth.
    pub path: Option<String>,
    /// The first moment.
    pub since: Option<Timestamp>,
    /// The first moment that is too late.
    pub until: Option<Timestamp>,
    /// Tags that the session has.
    pub tags: Vec<String>,
    /// Values that its metadata has.
    pub metadata: BTreeMap<String, String>,
    /// Only the sessions of these other stores.
    pub origins: Option<Vec<Origin>>,
    /// Only these sessions.
    pub(crate) among: Option<HashSet<SessionId>>,
}

/// One session, or with `None` all.
impl From<Option<&str>> for Filter {
    fn from(session: Option<&str>) -> Self {
        Self { session: session.map(str::to_owned), ..Self::default() }
    }
}

impl From<&Self> for Filter {
    fn from(filter: &Self) -> Self {
        filter.clone()
    }
}

impl Filter {
    /// Whether it asks for more than one session by name.
    pub(crate) fn is_narrow(&self) -> bool {
        let texts = [&self.project, &self.branch, &self.agent, &self.user, &self.model, &self.path];
        texts.iter().any(|text| text.is_some())
            || self.since.or(self.until).is_some()
            || self.label().is_some()
            || self.origins.is_some()
    }

    /// One of its values or tags, as the session index knows it.
    pub(crate) fn label(&self) -> Option<u64> {
        labels(&self.metadata, &self.tags).next()
    }

    /// All but the project and the path, which need more than the summary.
    pub(crate) fn admits(&self, session: &SessionSummary) -> bool {
        let names = [Some(&*session.agent), session.agent.split('-').next()];
        self.agent
            .as_ref()
            .is_none_or(|agent| names.iter().flatten().any(|name| name.eq_ignore_ascii_case(agent)))
            && self.branch.as_ref().is_none_or(|branch| session.branches.contains(branch))
            && (self.model.is_none()
                || session.models.iter().any(|model| self.admits_model(Some(model))))
            && self.user.as_ref().is_none_or(|user| {
                session.captured_by.as_ref().is_some_and(|person| person.is_called(user))
            })
            && self
                .origins
                .as_ref()
                .is_none_or(|all| all.iter().any(|one| Some(one.to_string()) == session.origin))
            && self.among.as_ref().is_none_or(|among| among.contains(&session.id))
            && self.tags.iter().all(|tag| session.tags.contains(tag))
            && self.metadata.iter().all(|(key, value)| session.metadata.get(key) == Some(value))
            && self.since.is_none_or(|since| session.span.1 >= since)
            && self.until.is_none_or(|until| session.span.0 < until)
    }

    pub(crate) fn admits_time(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }

    pub(crate) fn admits_model(&self, model: Option<&str>) -> bool {
        self.model.as_ref().is_none_or(|wanted| {
            model.is_some_and(|model| model.to_lowercase().contains(&wanted.to_lowercase()))
        })
    }

    pub(crate) fn admits_path(&self, absolute: &str) -> bool {
        self.path.as_deref().is_none_or(|wanted| match path::is_absolute(wanted) {
            true => lies_in(wanted, absolute),
            false => has_parts(absolute, wanted),
        })
    }

    /// Whether a command that starts in `cwd` runs in such a path, uses one, or has one as an argument.
    pub(crate) fn admits_command(&self, line: &str, cwd: &str) -> bool {
        let Some(wanted) = self.path.as_deref() else { return true };
        if path::is_absolute(wanted) && self.admits_path(cwd) {
            return true;
        }
        // Parsing costs more than all the rest of a query.
        let name = path::parts(wanted).next_back().unwrap_or("");
        let may_name = |text: &str| match name.is_ascii() {
            true => text.to_ascii_lowercase().contains(&name.to_ascii_lowercase()),
            false => !text.is_ascii(),
        };
        if !may_name(line) && !may_name(cwd) && !line.contains(['{', '$', '\\']) {
            return false;
        }
        Script::parse(line, cwd).commands.iter().any(|command| {
            let mut named = command.args.iter().flat_map(|arg| arg.rsplit('=').next());
            command.files.iter().any(|file| self.admits_path(&file.abs_path))
                || named.any(|word| !word.is_empty() && self.admits_path(&locate(cwd, word)))
        })
    }
}

/// A digest of each value and tag.
pub(crate) fn labels<'a>(
    metadata: &'a BTreeMap<String, String>,
    tags: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = u64> {
    let values = metadata.iter().map(|(key, value)| digest(&(key, Some(value))));
    values.chain(tags.into_iter().map(|tag| digest(&(tag, None::<&String>))))
}
