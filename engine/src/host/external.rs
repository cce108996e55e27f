//! Resuming an external session, which another program has run, as a new session of the host's.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use turnseal_core::{Event, Route, SessionId, SessionInfo, TitleOrigin};
use turnseal_projections::Turn;

use super::{Host, control, runner};
use crate::journal::{Journal, now, storable};
use crate::read::{SessionSummary, View, open};
use crate::{Error, Result, boxed};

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

/// The runners, by the name of their agent.
pub(crate) type BoundRunners<'a> = HashMap<&'a str, Box<dyn BoundRunner + 'a>>;

/// A page from [`Runner::history`](crate::runner::Runner::history). A turn that the host ran must
/// have the same id here as in the session.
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
    /// The reason, as a code.
    pub code: String,
    /// An explanation for people.
    pub detail: Option<String>,
    /// The code to report to the sender of a message, in place of `code`.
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
    /// It is not using the session.
    Idle,
    /// There is no runner to ask.
    Unavailable,
}

/// How the last attempt to resume a session went. Nothing is kept of earlier attempts.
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
    /// It is external, and has a native id.
    Resumable,
    /// It is not external, or has no native id.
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

#[boxed]
pub(crate) async fn resume_state(host: &Host, session: &SessionId) -> Result<Option<ResumeState>> {
    control::read_state(host, session, |state| {
        ResumeState::deserialize(state.runner_state(STATE)?).ok()
    })
    .await
}

#[boxed]
pub(crate) async fn resume<'a>(
    host: &Host,
    query: &str,
    runners: &BoundRunners<'a>,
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
        && control::read_state(host, &managed, |state| !state.is_closed()).await.unwrap_or(false)
    {
        return Ok(managed);
    }
    let asked = match runners.get(&*summary.agent) {
        Some(runner) => runner.resume(&summary).await,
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
    let attempt = Event::RunnerState { runner: STATE.to_owned(), state: json!(state) };
    host.journal.append(&summary.id, &[attempt]).await?;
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

/// Creates the session that continues `external`. Its id is derived from the size of the external
/// session's log, so that a retry after a crash finds the same session.
async fn take_over(
    journal: &Journal,
    external: &SessionSummary,
    route: &Route,
) -> Result<SessionId> {
    let size = journal.size(external.id.as_str()).await?.to_string();
    let managed = SessionId::derive(&["resumed", external.id.as_str(), &size]);
    let SessionSummary { agent, native_id, cwd, title, .. } = external.clone();
    let info = SessionInfo { agent: Some(agent), native_id, cwd, ..SessionInfo::default() };
    let mut events = vec![Event::SessionInfo(info), Event::Route(route.clone())];
    events.extend(runner::inherited_state(external));
    events.extend(title.map(|text| Event::Title { text, origin: TitleOrigin::Generated }));
    let records = events.iter().map(|event| storable(now(), event)).collect::<Result<_>>()?;
    match control::create_with(journal, &managed, records).await {
        Ok(()) | Err(Error::Exists(_)) => Ok(managed),
        Err(error) => Err(error),
    }
}
