//! The summary of a session that `list` shows: identity, title, times and counts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Entry, Event, SessionId, Timestamp, TitleOrigin, remote};

use crate::router::{PROMPT_ID, Router};
use crate::{Projection, digest, title};

/// The facts of a [`Summary`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Facts {
    /// The agent or host.
    pub agent: Option<String>,
    /// That agent's own id for the session.
    pub native_id: Option<String>,
    /// The session that started it as a subagent.
    pub parent: Option<SessionId>,
    /// The session whose history it began with.
    pub forked_from: Option<SessionId>,
    /// The working directory.
    pub cwd: Option<String>,
    /// Whether another program runs it.
    pub external: Option<bool>,
    /// The git branch.
    pub branch: Option<String>,
    /// Every branch that it has been on.
    pub branches: BTreeSet<String>,
    /// Each branch that it went to, with the time.
    pub switches: Vec<(Timestamp, String)>,
    /// The address of the git remote, without credentials, if the agent recorded it.
    pub remote: Option<String>,
    /// The title, with where it comes from.
    pub title: Option<(TitleOrigin, String)>,
    /// The time of the first event. A copied history can hold earlier ones.
    pub started_at: Option<Timestamp>,
    /// The earliest time of any event.
    pub earliest_at: Option<Timestamp>,
    /// The latest time of any event.
    pub updated_at: Option<Timestamp>,
    /// What the person typed, counted by message.
    pub prompts: u64,
    /// The model's calls, whatever their outcome.
    pub tool_calls: u64,
    /// The models that were chosen or that answered.
    pub models: BTreeSet<String>,
    /// Whether the session is closed.
    pub closed: bool,
    /// The host's own keys and values.
    pub metadata: BTreeMap<String, String>,
    /// The host's own tags.
    pub tags: BTreeSet<String>,
    /// The agents' sessions in which its turns ran, each as an agent and its own id.
    pub threads: BTreeSet<(String, String)>,
    /// Whether it has snapshots of a working tree.
    pub has_snapshots: bool,
}

impl Facts {
    /// Takes in the facts of a track that follows this one.
    pub fn merge(&mut self, later: &Self) {
        self.describe(later);
        if let Some((origin, text)) = &later.title {
            self.set_title(*origin, text);
        }
        self.started_at = self.started_at.or(later.started_at);
        self.earliest_at = self.earliest_at.into_iter().chain(later.earliest_at).min();
        self.updated_at = self.updated_at.max(later.updated_at);
        self.switches.extend_from_slice(&later.switches);
        self.prompts += later.prompts;
        self.tool_calls += later.tool_calls;
        self.models.extend(later.models.iter().cloned());
        self.closed |= later.closed;
        self.metadata.extend(later.metadata.clone());
        self.tags.extend(later.tags.iter().cloned());
    }

    /// Sets the title, unless the current one has a stronger origin. A fallback title replaces only
    /// an uninformative one.
    fn set_title(&mut self, origin: TitleOrigin, text: &str) {
        let text = text.trim();
        let is_no_better = origin == TitleOrigin::Fallback
            && self.title.is_some()
            && title::is_uninformative(text);
        if self.wants_title(origin) && !text.is_empty() && !is_no_better {
            self.title = Some((origin, text.to_owned()));
        }
    }

    fn wants_title(&self, origin: TitleOrigin) -> bool {
        self.title.as_ref().is_none_or(|(held, text)| {
            origin >= *held && (origin != TitleOrigin::Fallback || title::is_uninformative(text))
        })
    }

    fn describe(&mut self, later: &Self) {
        fn set<T: Clone>(field: &mut Option<T>, new: &Option<T>) {
            *field = new.clone().or(field.take());
        }
        set(&mut self.agent, &later.agent);
        set(&mut self.native_id, &later.native_id);
        set(&mut self.parent, &later.parent);
        set(&mut self.forked_from, &later.forked_from);
        set(&mut self.external, &later.external);
        set(&mut self.cwd, &later.cwd);
        set(&mut self.branch, &later.branch);
        set(&mut self.remote, &later.remote);
        self.branches.extend(later.branches.iter().chain(&later.branch).cloned());
    }

    fn fall_back_on(&mut self, message: &str) {
        if self.wants_title(TitleOrigin::Fallback) {
            self.set_title(TitleOrigin::Fallback, &title::of(message));
        }
    }
}

/// Identity, title, times and counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    facts: Facts,
    router: Router,
    /// The prompts and calls counted so far; an item can be given more than once.
    counted: HashSet<u64>,
}

impl Summary {
    /// The facts so far.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }
}

impl Projection for Summary {
    fn apply(&mut self, entry: &Entry) {
        let facts = &mut self.facts;
        let turn = self.router.route(entry).unwrap_or("");
        let mut count = |id: &str| u64::from(self.counted.insert(digest(turn, id)));
        match &entry.event {
            // Its time is that of the import.
            Event::SourceOpened(source) => {
                let (agent, native_id) = (Some(source.agent.clone()), source.native_id.clone());
                let parent = source.parent.clone();
                return facts.describe(&Facts {
                    agent,
                    native_id,
                    parent,
                    external: Some(true),
                    ..Facts::default()
                });
            }
            // These events can come from a line that has no timestamp.
            Event::Setting { .. } | Event::CostTotal { .. } => return,
            Event::GitRemote { url } => facts.remote = Some(remote::without_credentials(url)),
            Event::SessionInfo(info) => facts.describe(&Facts {
                agent: info.agent.clone(),
                native_id: info.native_id.clone(),
                parent: info.parent.clone(),
                forked_from: info.forked_from.as_ref().map(|fork| fork.session.clone()),
                cwd: info.cwd.clone(),
                external: info.external,
                branch: info.branch.clone(),
                ..Facts::default()
            }),
            Event::TurnQueued { prompt: Some(text), .. }
            | Event::TurnStarted { prompt: Some(text), .. } => {
                facts.prompts += count(PROMPT_ID);
                facts.fall_back_on(text);
            }
            Event::Item { item, .. } => match item.detail {
                Detail::UserMessage => {
                    facts.prompts += count(&item.id);
                    facts.fall_back_on(&item.text);
                }
                Detail::AgentMessage if facts.parent.is_some() => facts.fall_back_on(&item.text),
                _ if item.is_models_call() => facts.tool_calls += count(&item.id),
                _ => {}
            },
            // A folder that the agent reports takes precedence over the one that it was started in.
            Event::RunStarted(run) => {
                facts.cwd = facts.cwd.take().or(run.cwd.clone());
                let branch = run.git.as_ref().and_then(|git| git.branch.clone());
                facts.describe(&Facts { branch, ..Facts::default() });
            }
            Event::Usage { model, .. } => facts.models.extend(model.clone()),
            Event::Route(route) => facts.models.extend(route.model.clone()),
            Event::Title { text, origin } => facts.set_title(*origin, text),
            Event::SessionClosed { .. } => facts.closed = true,
            Event::SessionReopened => facts.closed = false,
            Event::Snapshot(_) => facts.has_snapshots = true,
            Event::Metadata { values, tags, untag } => {
                for (key, value) in values {
                    match value {
                        Some(value) => facts.metadata.insert(key.clone(), value.clone()),
                        None => facts.metadata.remove(key),
                    };
                }
                facts.tags.extend(tags.iter().cloned());
                facts.tags.retain(|tag| !untag.contains(tag));
            }
            Event::RunnerState { runner, .. } => {
                facts.threads.extend(facts.native_id.clone().map(|thread| (runner.clone(), thread)))
            }
            _ => {}
        }
        if let Some(branch) = facts
            .branch
            .as_ref()
            .filter(|now| facts.switches.last().is_none_or(|last| last.1 != **now))
        {
            facts.switches.push((entry.at, branch.clone()));
        }
        facts.started_at.get_or_insert(entry.at);
        facts.earliest_at = Some(facts.earliest_at.map_or(entry.at, |at| at.min(entry.at)));
        facts.updated_at = facts.updated_at.max(Some(entry.at));
    }
}
