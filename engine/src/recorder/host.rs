//! Running and steering sessions, for agent hosts.

use std::ops::Range;

use turnseal_core::{
    Blob, Decision, Event, ForkPoint, Route, Seq, SessionId, SessionInfo, TitleOrigin,
};
use turnseal_projections::{Cursor, Lifecycle, Turn};

use super::Recorder;
use super::runners::Runners;
use crate::Result;
use crate::host::contents::Context;
use crate::host::{
    History, HistoryCursor, Kv, Outbox, ResumeState, Writer, contents, control, external, fork,
    history, lock, outbox, page, replies,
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
    /// left open is recorded as interrupted, unless it is waiting. Dropping the future gives up the
    /// place in the queue.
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

    /// Like [`Recorder::attend`], but it keeps nobody from locking or forgetting the session.
    pub async fn show_running(&self, session: &SessionId) -> Result<Option<Presence>> {
        self.integrity.journal.show_running(session).await
    }

    /// The session's current state: its route, queue, environment and latest turn.
    pub async fn state(&self, session: &SessionId) -> Result<Lifecycle> {
        control::state(&self.host(), session).await
    }

    /// The turn that started last. Its pending items are the requests that wait for a reply.
    pub async fn latest_turn(&self, session: &SessionId) -> Result<Option<Turn>> {
        control::latest_turn(&self.host(), session).await
    }

    /// The model's context: the [messages](Event::Message) of that name, or else of `main`. It is
    /// as it stands now, or as it stood before the turn after `turn`. It is never masked.
    pub async fn context(
        &self,
        session: &SessionId,
        name: Option<&str>,
        turn: Option<&str>,
    ) -> Result<Context> {
        contents::context(&self.host(), session, name, turn).await
    }

    /// Stores a blob durably, unless the session has it. See also [`ActiveTurn::attach`](crate::ActiveTurn::attach).
    pub async fn put_blob(&self, session: &SessionId, blob: Blob) -> Result<()> {
        contents::put_blob(&self.host(), session, blob).await
    }

    /// The session's blob with this digest.
    pub async fn blob(&self, session: &SessionId, digest: &str) -> Result<Blob> {
        contents::blob(&self.host(), &self.integrity, session, digest).await
    }

    /// Sends a message into the running turn, for [`ActiveTurn::steering`](crate::ActiveTurn::steering).
    /// If no turn takes it, it is the next prompt.
    pub async fn steer(&self, session: &SessionId, text: impl Into<String>) -> Result<()> {
        self.append(session, &[Event::Steering { text: text.into() }]).await.map(drop)
    }

    /// Queues a turn for [`Writer::begin_next`], and returns its id.
    pub async fn queue(&self, session: &SessionId, prompt: impl Into<String>) -> Result<String> {
        control::queue(&self.integrity.journal, session, prompt).await
    }

    /// Asks the running turn to stop, or dequeues `turn`. Returns whether there was such a turn.
    ///
    /// Stopping a turn also cancels the running and queued turns of the session's subagents.
    pub async fn cancel(&self, session: &SessionId, turn: Option<&str>) -> Result<bool> {
        control::cancel(&self.host(), session, turn).await
    }

    /// Decides a pending approval of the running or waiting turn. `approval` is the id that was
    /// announced, which is also the item's in a [`Turn`]. The item's own id will do only as long as
    /// the session has used it for no other request.
    ///
    /// Only the first decision counts. A second or late one fails with
    /// [`Error::NotPending`](crate::Error::NotPending).
    pub async fn decide(
        &self,
        session: &SessionId,
        approval: &str,
        decision: Decision,
        by: &str,
    ) -> Result<()> {
        replies::decide(&self.host(), session, approval, decision, by).await
    }

    /// Answers a pending question of the running turn, like [`Recorder::decide`].
    pub async fn answer(
        &self,
        session: &SessionId,
        question: &str,
        answer: impl Into<String>,
    ) -> Result<()> {
        replies::answer(&self.host(), session, question, answer.into()).await
    }

    /// Like [`Recorder::append_if`], for events from outside the host. It refuses an approval or
    /// an answer that [`Recorder::decide`] or [`Recorder::answer`] would.
    pub async fn append_checked(
        &self,
        session: &SessionId,
        events: &[Event],
        expected: Option<Seq>,
        key: Option<&str>,
    ) -> Result<Range<Seq>> {
        let Err(refusal) = replies::check(&self.host(), session, events).await else {
            return self.append_if(session, events, expected, key).await;
        };
        // No log has that size, so this succeeds only for a key that the session has seen.
        self.append_if(session, events, Some(i64::MAX as Seq), key).await.map_err(|_| refusal)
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

    /// Like [`Recorder::outbox`], but returns `None` if another holds it.
    pub async fn try_outbox(&self, session: &SessionId, consumer: &str) -> Result<Option<Outbox>> {
        outbox::try_outbox(&self.integrity.journal, session, consumer).await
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
