//! The [`Runner`] trait. It lies here because one of its methods takes the recorder.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::Recorder;
use crate::Result;
use crate::host::{BoundRunner, BoundRunners, OfficialPage, ResumeFailure};
use crate::read::SessionSummary;

/// What a host can ask of an agent's own program.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Takes over an external session, or says why not.
    async fn resume(&self, session: &SessionSummary) -> Result<(), ResumeFailure>;

    /// Finds the sessions that the store lacks and adds them, as with [`Recorder::import`].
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

    /// Whether a transcript with unreadable or lost lines is acceptable.
    fn accepts_truncated(&self) -> bool {
        false
    }
}

/// The runners that are available, by the name of their agent.
pub type Runners = HashMap<String, Arc<dyn Runner>>;

struct Bound<'a>(&'a dyn Runner, &'a Recorder);

impl Recorder {
    pub(super) fn bind<'a>(&'a self, runners: &'a Runners) -> BoundRunners<'a> {
        let bind = |runner: &'a dyn Runner| Box::new(Bound(runner, self)) as Box<dyn BoundRunner>;
        runners.iter().map(|(agent, runner)| (agent.as_str(), bind(&**runner))).collect()
    }
}

#[async_trait]
impl BoundRunner for Bound<'_> {
    async fn resume(&self, session: &SessionSummary) -> Result<(), ResumeFailure> {
        self.0.resume(session).await
    }

    async fn discover(&self) {
        self.0.discover(self.1).await;
    }

    async fn history(
        &self,
        native_id: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Option<OfficialPage> {
        self.0.history(native_id, cursor, limit).await
    }

    fn accepts_truncated(&self) -> bool {
        self.0.accepts_truncated()
    }
}
