//! Going on with a session that another program has run.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use turnseal_core::{Event, Route, SessionId, SessionInfo, TitleOrigin};
use turnseal_formats::runner::ThreadState;

use super::OfficialPage;
use crate::recorder::{now, storable};
use crate::{Error, Recorder, Result, SessionSummary};

/// The key of a [`ResumeState`] among a session's runner states.
const STATE: &str = "external";

/// What a host can ask of an agent's own program.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Takes over an external session, or says why not.
    async fn resume(&self, session: &SessionSummary) -> Result<(), ResumeFailure>;

    /// Looks for sessions that the store does not have yet, as by [`Recorder::import`].
    async fn discover(&self, _recorder: &Recorder) {}

    /// A page of the runner's own history of a thread, if it can give one.
    async fn history(
        &self,
        _native_id: &str,
        _cursor: Option<&str>,
        _limit: usize,
    ) -> Option<OfficialPage> {
        None
    }

    /// Whether a transcript with unreadable or lost lines will do.
    fn accepts_truncated(&self) -> bool {
        false
    }
}

/// The runners that are available, by the name of their agent.
pub type Runners = HashMap<String, Arc<dyn Runner>>;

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

impl SessionSummary {
    /// Whether a message can reach the session by resuming it.
    pub fn delivery(&self) -> Delivery {
        if self.external && self.native_id.is_some() {
            Delivery::Resumable
        } else {
            Delivery::Rejected
        }
    }
}

impl Recorder {
    /// How the last attempt to resume an external session went.
    pub async fn resume_state(&self, session: &SessionId) -> Result<Option<ResumeState>> {
        self.look(session, |state| ResumeState::deserialize(state.runner_state(STATE)?).ok()).await
    }

    /// The session that a message for `query` goes to: the one named, or for an external session the
    /// one that has taken it over. If none has, or that one is closed, the runner is asked, and a new
    /// session inherits the agent, folder, native id and title, with `route`.
    pub async fn resume(&self, query: &str, runners: &Runners, route: &Route) -> Result<SessionId> {
        let mut found = self.session(query).await;
        if matches!(found, Err(Error::NoSuchSession(_))) {
            for runner in runners.values() {
                runner.discover(self).await;
            }
            found = self.session(query).await;
        }
        let summary = found?.summary().clone();
        if !summary.external {
            return Ok(summary.id);
        }
        let _lock = self.wait_for_lock(&format!("resume/{}", summary.id), || ()).await?;
        if let Some(ResumeState::Resumed(managed)) = self.resume_state(&summary.id).await?
            && self.look(&managed, |state| !state.is_closed()).await.unwrap_or(false)
        {
            return Ok(managed);
        }
        let asked = match runners.get(&summary.agent) {
            Some(runner) if summary.delivery() == Delivery::Resumable => {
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
            Ok(()) => ResumeState::Resumed(self.take_over(&summary, route).await?),
            Err(failure) => ResumeState::Failed(failure),
        };
        self.append(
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
    async fn take_over(&self, external: &SessionSummary, route: &Route) -> Result<SessionId> {
        let size = self.size(external.id.as_str()).await?.to_string();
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
        let info =
            SessionInfo { agent: Some(agent.clone()), native_id, cwd, ..SessionInfo::default() };
        let events = [
            Event::SessionInfo(info),
            Event::Route(route.clone()),
            Event::RunnerState { runner: agent, state },
        ];
        let title = title.map(|text| Event::Title { text, origin: TitleOrigin::Generated });
        let records = events
            .iter()
            .chain(&title)
            .map(|event| storable(now(), event))
            .collect::<Result<_>>()?;
        match self.create_with(&managed, records).await {
            Ok(()) | Err(Error::Exists(_)) => Ok(managed),
            Err(error) => Err(error),
        }
    }
}
