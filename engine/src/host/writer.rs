//! [`Writer`], which holds a session's lock and begins its turns.

use std::sync::Arc;

use tokio::task::JoinHandle;
use turnseal_core::{Event, SessionId, Snapshot};
use turnseal_formats::runner::Stream;
use turnseal_projections::{Lifecycle, ResumePoint, Turn};

use super::environment::sandbox::Sandbox;
use super::environment::snapshots::WorkingTree;
use super::pipe::{Held, Pipe};
use super::slots::Slot;
use super::start::{self, Begun, Unclaimed, interruption, is_waiting};
use super::turn::ActiveTurn;
use crate::journal::Journal;
use crate::{Error, Result};

/// The right to run a session's turns, from [`Recorder::lock`](crate::Recorder::lock).
///
/// Once the session is closed, every write fails with [`Error::Closed`], even if it is reopened. A
/// dropped writer keeps the lock until the events that it took are stored, but only
/// [`Writer::unlock`] waits for that and reports a failure.
pub struct Writer {
    pub(super) pipe: Arc<Pipe>,
    /// The turn that it has begun, and not ended.
    pub(super) turn: Option<Arc<Begun>>,
    /// The work of a [`Writer::begin_next`] that has not returned.
    starting: Option<JoinHandle<Result<Unclaimed>>>,
    pub(super) tree: Option<WorkingTree>,
    /// What a runner wrote after the end of the last turn.
    pub(super) unread: Option<(Stream, Vec<u8>)>,
}

impl Writer {
    pub(super) async fn open(
        journal: &Journal,
        session: &SessionId,
        slot: Arc<Slot>,
        held: Held,
    ) -> Result<Self> {
        let generation = slot.lifecycle.lock().await.catch_up(journal).await?.generation();
        let pipe = Pipe::new(journal, session, slot, generation, held);
        let recover = |session: &Lifecycle| {
            if is_waiting(session) { Vec::new() } else { interruption(session) }
        };
        pipe.commit(recover, |_| ()).await.inspect_err(|_| pipe.unlock())?;
        Ok(Self { pipe, turn: None, starting: None, tree: None, unread: None })
    }

    /// The session.
    pub fn session(&self) -> &SessionId {
        &self.pipe.session
    }

    /// The session's current state: its route, queue, environment and latest turn.
    pub async fn state(&self) -> Result<Lifecycle> {
        self.pipe.read(Lifecycle::clone).await
    }

    /// The latest turn, if it was interrupted, with its partial text and with `unknown` as the status
    /// of each call that had no result. It is given until another turn begins, so a second crash
    /// does not lose it.
    pub async fn interrupted(&self) -> Result<Option<(Turn, ResumePoint)>> {
        self.pipe.read(Lifecycle::interrupted).await
    }

    /// Begins a turn, and returns once its prompt is durable. A held route takes effect with it.
    pub async fn begin(&mut self, prompt: impl Into<String>) -> Result<ActiveTurn<'_>> {
        self.start(Some(prompt.into())).await
    }

    /// Like [`Writer::begin`], for a turn that no person has asked for, as after a client's tool.
    pub async fn begin_unprompted(&mut self) -> Result<ActiveTurn<'_>> {
        self.start(None).await
    }

    async fn start(&mut self, prompt: Option<String>) -> Result<ActiveTurn<'_>> {
        self.give_back().await?;
        let start = Event::TurnStarted { turn: None, prompt };
        let turn = start::begin(&self.pipe, self.tree.clone(), |_| Some(start.clone())).await?;
        self.run(turn).ok_or(Error::Worker)
    }

    /// Begins the turn that has been [queued](crate::Recorder::queue) longest, if any is.
    /// [Steering](crate::Recorder::steer) that no turn took comes before it.
    ///
    /// If the future is dropped, the next call gives that turn, on this writer or a later one.
    pub async fn begin_next(&mut self) -> Result<Option<ActiveTurn<'_>>> {
        loop {
            let is_fresh = self.starting.is_none();
            let begin = || tokio::spawn(start::begin_next(self.pipe.clone(), self.tree.clone()));
            let begun = self.starting.get_or_insert_with(begin).await;
            self.starting = None;
            let turn = begun.map_err(|_| Error::Worker)??.claim();
            if turn.is_some() || is_fresh {
                return Ok(self.run(turn));
            }
        }
    }

    /// Whether [`Writer::begin_next`] has a turn to begin.
    pub async fn has_prompt(&self) -> Result<bool> {
        Ok(self.starting.is_some() || self.pipe.read(start::next_start).await?.is_some())
    }

    /// Completes once [`Writer::begin_next`] has a turn to begin. It does not borrow the writer.
    pub fn prompted(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let is_starting = self.starting.is_some();
        self.until(move |session| {
            (is_starting || start::next_start(session).is_some()).then_some(())
        })
    }

    /// Takes up the turn that was [waiting](ActiveTurn::request_resumable) when its host stopped, if
    /// there is one. It also gives the requests that the turn waits for, for [`ActiveTurn::reply`].
    pub async fn resume(&mut self) -> Result<Option<(ActiveTurn<'_>, Vec<String>)>> {
        let waiting = |session: &Lifecycle| {
            let turn = Begun::latest(session)?;
            let requests = Vec::from_iter(
                session.waits().iter().flatten().map(|id| format!("{}:{id}", turn.id)),
            );
            (!requests.is_empty()).then_some((turn, requests))
        };
        let (turn, requests) = self.pipe.read(waiting).await?.unzip();
        Ok(self.run(turn).zip(requests))
    }

    /// The turn that this writer has begun and not ended, for a host that cannot keep the borrow.
    pub fn turn(&mut self) -> Option<ActiveTurn<'_>> {
        Some(ActiveTurn { turn: self.turn.clone()?, writer: self })
    }

    /// Takes an event without waiting for the disk. It is stored soon, and in order.
    pub async fn record(&mut self, event: impl Into<Event>) -> Result<()> {
        self.record_all([event.into()]).await
    }

    /// Like [`Writer::record`], for events that a crash must not part.
    pub async fn record_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.pipe.room().await?;
        self.pipe.push(events)
    }

    /// Returns once every event taken so far is durable.
    pub async fn durable(&mut self) -> Result<()> {
        self.pipe.flush().await
    }

    /// From now on, each turn records the git working tree around `folder` as it begins and ends.
    /// The user's index and branches stay as they are.
    pub async fn keep_snapshots(&mut self, sandbox: Arc<dyn Sandbox>, folder: &str) -> Result<()> {
        self.tree =
            Some(WorkingTree::around(sandbox, folder, self.pipe.journal.store.folder()).await?);
        Ok(())
    }

    /// Undoes `turn` and all later ones, durably. The context is then as it was before that turn,
    /// and with [snapshots](Writer::keep_snapshots) so are the files. The turns stay in the record.
    pub async fn rewind(&mut self, turn: &str) -> Result<()> {
        self.give_back().await?;
        self.durable().await?;
        let Pipe { journal, slot, session, .. } = &*self.pipe;
        let lacks = |wanted| Error::NoSuchSource { session: session.clone(), wanted };
        let (before, _) = slot
            .contents(journal, |all| {
                all.has_turn(turn).then(|| all.tree_before(turn).map(str::to_owned))
            })
            .await?;
        let before = before.ok_or_else(|| lacks(format!("turn `{turn}` to undo")))?;
        let mut events = vec![Event::TurnsUndone { from: turn.to_owned() }];
        if let Some(tree) = &self.tree {
            let before = before.ok_or_else(|| lacks(format!("snapshot from before `{turn}`")))?;
            // The files that are about to be replaced can be got back.
            let now = tree.snapshot().await?;
            self.pipe.push([Event::Snapshot(now.clone())])?;
            self.pipe.flush().await?;
            tree.restore(&before).await?;
            events.push(Event::Snapshot(Snapshot { tree: before, ..now }));
        }
        self.turn = None;
        self.pipe.commit(|session| [interruption(session), events.clone()].concat(), |_| ()).await
    }

    /// Makes `folder` a new working tree of `repository`, with the files of the session's last
    /// snapshot. That gives a [fork](crate::Recorder::fork) its own files.
    pub async fn check_out_snapshot(
        &self,
        sandbox: Arc<dyn Sandbox>,
        repository: &str,
        folder: &str,
    ) -> Result<()> {
        self.pipe.flush().await?;
        let Pipe { journal, slot, session, .. } = &*self.pipe;
        let (snapshot, _) = slot.contents(journal, |all| all.last_snapshot().cloned()).await?;
        let lacks =
            || Error::NoSuchSource { session: session.clone(), wanted: "snapshot".to_owned() };
        WorkingTree::around(sandbox, repository, None)
            .await?
            .check_out(&snapshot.ok_or_else(lacks)?, folder)
            .await
    }

    /// Makes every event durable, and frees the lock.
    pub async fn unlock(mut self) -> Result<()> {
        let given_back = self.give_back().await;
        let flushed = self.pipe.flush().await;
        let saved = self.pipe.slot.lifecycle.lock().await.save(&self.pipe.journal).await;
        self.pipe.unlock();
        flushed.and(given_back).and(saved)
    }

    /// Waits until `test` gives something for the stored state. The future holds no lock.
    pub(super) fn until<T, F>(&self, test: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&Lifecycle) -> Option<T> + Clone + Send + 'static,
    {
        let (journal, slot) = (self.pipe.journal.clone(), self.pipe.slot.clone());
        let session = self.pipe.session.clone();
        async move {
            loop {
                let appended = journal.news();
                // Spawned, so that a caller who stops polling cannot leave the state locked.
                let (journal, slot, test) = (journal.clone(), slot.clone(), test.clone());
                let look = tokio::spawn(async move {
                    slot.lifecycle
                        .lock()
                        .await
                        .catch_up(&journal)
                        .await
                        .map(|state| (test(state), state.is_closed()))
                });
                match look.await.map_err(|_| Error::Worker)?? {
                    (Some(found), _) => return Ok(found),
                    (None, true) => return Err(Error::Closed(session)),
                    (None, false) => appended.await,
                }
            }
        }
    }

    fn run(&mut self, turn: Option<Begun>) -> Option<ActiveTurn<'_>> {
        self.pipe.own(&self.turn.insert(turn?.into()).id);
        self.turn()
    }

    /// Lets the turn that a dropped [`Writer::begin_next`] began wait for a host again.
    async fn give_back(&mut self) -> Result<()> {
        let Some(starting) = &mut self.starting else { return Ok(()) };
        let begun = starting.await;
        self.starting = None;
        begun.map_err(|_| Error::Worker)?.map(drop)
    }
}
