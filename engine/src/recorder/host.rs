//! Running and steering sessions, for agent hosts.

use turnseal_core::{Decision, ForkPoint, Route, Seq, SessionId, SessionInfo, TitleOrigin};
use turnseal_projections::{Cursor, Lifecycle};

use super::Recorder;
use super::runners::Runners;
use crate::Result;
use crate::host::{
    History, HistoryCursor, Kv, Outbox, ResumeState, Writer, control, external, fork, history,
    lock, outbox, page,
};
use crate::journal::Presence;
use crate::read::Page;

impl Recorder {
    /// Creates a session, unless one has this id.
    pub async fn create(&self, session: &SessionId, info: SessionInfo) -> Result<()> {
        control::create(&self.integrity.journal, session, info).await
    }

    /// Waits for the session's lock, which holds across processes and is freed if its holder dies.
    ///
    /// A session that does not exist is created by its first event. A turn that the last writer
    /// left open is recorded as interrupted. Dropping the future gives up the place in the queue.
    pub async fn lock(&self, session: &SessionId) -> Result<Writer> {
        lock::lock(&self.host(), session).await
    }

    /// Takes the session's lock, or returns `None` if anyone, even this caller, holds or awaits it.
    pub async fn try_lock(&self, session: &SessionId) -> Result<Option<Writer>> {
        lock::try_lock(&self.host(), session).await
    }

    /// Whether someone is waiting for the session's lock.
    pub async fn is_contended(&self, session: &SessionId) -> Result<bool> {
        lock::is_contended(&self.host(), session).await
    }

    /// Marks the session as having a running writer. Returns `None` if it has one already.
    ///
    /// A [`Writer`] does this itself. Call it when you run a turn with [`Recorder::append`] alone,
    /// or the open turn reads as interrupted. Meanwhile, nobody gets the session's lock.
    pub async fn attend(&self, session: &SessionId) -> Result<Option<Presence>> {
        self.integrity.journal.attend(session).await
    }

    /// The session's current state: its route, queue, environment and latest turn.
    pub async fn state(&self, session: &SessionId) -> Result<Lifecycle> {
        control::state(&self.host(), session).await
    }

    /// Queues a turn for [`Writer::begin_next`], and returns its id.
    pub async fn queue(&self, session: &SessionId, prompt: impl Into<String>) -> Result<String> {
        control::queue(&self.integrity.journal, session, prompt).await
    }

    /// Asks the running turn to stop, or dequeues `turn`. Returns whether there was such a turn.
    pub async fn cancel(&self, session: &SessionId, turn: Option<&str>) -> Result<bool> {
        control::cancel(&self.host(), session, turn).await
    }

    /// Decides a pending approval of the running turn. Only the first decision counts: a second or
    /// late one fails with [`Error::NotPending`](crate::Error::NotPending).
    pub async fn decide(
        &self,
        session: &SessionId,
        approval: &str,
        decision: Decision,
        by: &str,
    ) -> Result<()> {
        control::decide(&self.host(), session, approval, decision, by).await
    }

    /// Answers a pending question of the running turn, like [`Recorder::decide`].
    pub async fn answer(
        &self,
        session: &SessionId,
        question: &str,
        answer: impl Into<String>,
    ) -> Result<()> {
        control::answer(&self.host(), session, question, answer).await
    }

    /// Sets the session's title. A person's outranks a generated one, which outranks the fallback.
    pub async fn set_title(
        &self,
        session: &SessionId,
        text: &str,
        origin: TitleOrigin,
    ) -> Result<()> {
        control::set_title(&self.integrity.journal, session, text, origin).await
    }

    /// Sets the route that takes effect when the next turn begins. `None` drops the waiting route.
    pub async fn hold_route(&self, session: &SessionId, route: Option<Route>) -> Result<()> {
        control::hold_route(&self.integrity.journal, session, route).await
    }

    /// Closes the session, which cancels its open turns and stops its writers from appending. It
    /// returns the new generation. Closing a closed session changes nothing.
    pub async fn close_session(&self, session: &SessionId) -> Result<u64> {
        control::close_session(&self.host(), session).await
    }

    /// Lets a closed session take events again.
    pub async fn reopen(&self, session: &SessionId) -> Result<()> {
        control::reopen(&self.host(), session).await
    }

    /// Frees what this process holds in memory for a session that is not in use. Nothing is lost.
    pub async fn unload(&self, session: &SessionId) -> Result<()> {
        control::unload(&self.host(), session).await
    }

    /// Creates the session `new` as a copy of the one that `query` names: all of it, or up to and
    /// including record `at`. The copy is one append, so it exists wholly or not at all.
    ///
    /// The fork is open, with no runner's thread. Tokens, commands and teardown stay its parent's.
    pub async fn fork(&self, query: &str, at: Option<Seq>, new: &SessionId) -> Result<ForkPoint> {
        fork::fork(&self.reader, query, at, new).await
    }

    /// Like [`Session::page`](crate::Session::page), but quicker for a host that pages repeatedly.
    ///
    /// For a session of appended events, a page costs the same however long the session is. It
    /// first reads the records that no earlier call, in any process, has seen. What it has loaded
    /// stays in memory until the session is [unloaded](Recorder::unload).
    pub async fn page(
        &self,
        session: &SessionId,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> Result<Page> {
        page::page(&self.host(), session, cursor, limit).await
    }

    /// Up to `limit` turns before `cursor`: from the runner if it answers, else from the agent's
    /// transcript unless a turn is running here, else from the session's own events.
    pub async fn history(
        &self,
        query: &str,
        runners: &Runners,
        cursor: Option<&HistoryCursor>,
        limit: usize,
    ) -> Result<History> {
        history::history(&self.reader, query, &self.bind(runners), cursor, limit).await
    }

    /// Opens the session's outbox for `consumer`, after waiting for any other holder of it.
    pub async fn outbox(&self, session: &SessionId, consumer: &str) -> Result<Outbox> {
        outbox::outbox(&self.integrity.journal, session, consumer).await
    }

    /// Returns the session that a new message for `query` should go to. That is the named session,
    /// or for an external one the open session that took it over. If there is none, the runner is
    /// asked, and a new session with `route` inherits the agent, folder, native id and title.
    pub async fn resume(&self, query: &str, runners: &Runners, route: &Route) -> Result<SessionId> {
        external::resume(&self.host(), query, &self.bind(runners), route).await
    }

    /// How the last attempt to resume an external session went.
    pub async fn resume_state(&self, session: &SessionId) -> Result<Option<ResumeState>> {
        external::resume_state(&self.host(), session).await
    }

    /// The store's keys and values.
    pub fn kv(&self) -> Kv {
        Kv::new(&self.integrity)
    }
}
