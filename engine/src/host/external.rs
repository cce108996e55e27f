//! Going on with a session that another program has run.

use std::collections::HashMap;
use std::fmt::Debug;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use turnseal_core::{Event, Route, SessionId, SessionInfo, TitleOrigin};
use turnseal_formats::runner::ThreadState;
use turnseal_projections::Turn;

use super::{Host, control};
use crate::journal::logs::{Journal, now, storable};
use crate::read::model::View;
use crate::read::session::open;
use crate::read::summary::SessionSummary;
use crate::{Error, Result};

/// The key of a [`ResumeState`] among a session's runner states.
const STATE: &str = "external";

/// A host's [`Runner`](crate::runner::Runner), bound to the recorder that it imports into.
#[async_trait]
pub(crate) trait BoundRunner: Send + Sync {
    async fn resume(&self, session: &SessionSummary) -> Result<(), ResumeFailure>;
    async fn discover(&self);
    async fn history(
        &self,
        native_id: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Option<OfficialPage>;
    fn accepts_truncated(&self) -> bool;
}

/// By the name of their agent.
pub(crate) type BoundRunners<'a> = HashMap<&'a str, Box<dyn BoundRunner + 'a>>;

/// A page from [`Runner::history`]. A turn that the host ran has the id that it has in the session.
#[derive(Clone, Debug, Default)]
pub struct OfficialPage {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The runner's cursor of the page before.
    pub next: Option<String>,
}

/// Why a session was not resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResumeFailure {
    /// The reason, for a program.
    pub code: String,
    /// More, for a person.
    pub detail: Option<String>,
    /// The reason to give whoever sent a message, if it differs.
    pub message_code: Option<String>,
    /// What the session's own program is doing, if the runner could tell.
    pub activity: Option<Activity>,
}

impl Default for ResumeFailure {
    fn default() -> Self {
        Self {
            code: "SESSION_RESUME_REJECTED".to_owned(),
            detail: None,
            message_code: None,
            activity: None,
        }
    }
}

/// What an external session's own program is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// It is using the session.
    Active,
    /// It is not.
    Idle,
    /// There is no runner to ask.
    Unavailable,
}

/// How the last attempt to resume a session went. Each replaces the one before, whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResumeState {
    /// This session took it over.
    Resumed(SessionId),
    /// It was not taken over.
    Failed(ResumeFailure),
}

/// Whether a message can reach a session by resuming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// It is external, and its agent has named it.
    Resumable,
    /// It is not.
    Rejected,
}

impl Delivery {
    /// Whether a message can reach `session` by resuming it.
    pub fn of(session: &SessionSummary) -> Self {
        if session.external && session.native_id.is_some() {
            Delivery::Resumable
        } else {
            Delivery::Rejected
        }
    }
}

pub(crate) async fn resume_state(host: &Host, session: &SessionId) -> Result<Option<ResumeState>> {
    control::look(host, session, |state| ResumeState::deserialize(state.runner_state(STATE)?).ok())
        .await
}

pub(crate) async fn resume(
    host: &Host,
    query: &str,
    runners: &BoundRunners<'_>,
    route: &Route,
) -> Result<SessionId> {
    let mut found = open::session_in(&host.reader, query, View::default()).await;
    if matches!(found, Err(Error::NoSuchSession(_))) {
        for runner in runners.values() {
            runner.discover().await;
        }
        found = open::session_in(&host.reader, query, View::default()).await;
    }
    let summary = found?.summary().clone();
    if !summary.external {
        return Ok(summary.id);
    }
    let _lock = host.journal.wait_for_lock(&format!("resume/{}", summary.id), || ()).await?;
    if let Some(ResumeState::Resumed(managed)) = resume_state(host, &summary.id).await?
        && control::look(host, &managed, |state| !state.is_closed()).await.unwrap_or(false)
    {
        return Ok(managed);
    }
    let asked = match runners.get(&*summary.agent) {
        Some(runner) if Delivery::of(&summary) == Delivery::Resumable => {
            runner.resume(&summary).await
        }
        Some(_) => Err(ResumeFailure::default()),
        None => Err(ResumeFailure {
            code: "RUNNER_UNAVAILABLE".to_owned(),
            activity: Some(Activity::Unavailable),
            ..ResumeFailure::default()
        }),
    };
    let state = match asked {
        Ok(()) => ResumeState::Resumed(take_over(&host.journal, &summary, route).await?),
        Err(failure) => ResumeState::Failed(failure),
    };
    host.journal
        .append(
            &summary.id,
            &[Event::RunnerState { runner: STATE.to_owned(), state: json!(state) }],
        )
        .await?;
    match state {
        ResumeState::Resumed(managed) => Ok(managed),
        ResumeState::Failed(failure) if failure.activity == Some(Activity::Active) => {
            Err(Error::NotResumed("EXTERNAL_SESSION_ACTIVE".to_owned()))
        }
        ResumeState::Failed(failure) => {
            Err(Error::NotResumed(failure.message_code.unwrap_or(failure.code)))
        }
    }
}

/// The new id follows from the log's size, so a retry after a crash finds the session it made.
async fn take_over(
    journal: &Journal,
    external: &SessionSummary,
    route: &Route,
) -> Result<SessionId> {
    let size = journal.size(external.id.as_str()).await?.to_string();
    let managed = SessionId::derive(&["resumed", external.id.as_str(), &size]);
    let SessionSummary { agent, native_id, cwd, title, .. } = external.clone();
    let thread = native_id.clone().unwrap_or_default();
    // What the thread has spent so far is not the next turn's.
    let state = match agent.as_str() {
        "codex" => ThreadState {
            thread,
            cwd: cwd.clone().unwrap_or_default(),
            baseline: Some(external.usage),
            ..ThreadState::default()
        }
        .to_value(),
        _ => thread.into(),
    };
    let info = SessionInfo { agent: Some(agent.clone()), native_id, cwd, ..SessionInfo::default() };
    let events = [
        Event::SessionInfo(info),
        Event::Route(route.clone()),
        Event::RunnerState { runner: agent, state },
    ];
    let title = title.map(|text| Event::Title { text, origin: TitleOrigin::Generated });
    let records =
        events.iter().chain(&title).map(|event| storable(now(), event)).collect::<Result<_>>()?;
    match control::create_with(journal, &managed, records).await {
        Ok(()) | Err(Error::Exists(_)) => Ok(managed),
        Err(error) => Err(error),
    }
}
