//! [`Writer`], which holds a session's lock.

use std::sync::Arc;

use tokio::task::JoinHandle;
use turnseal_core::{Event, SessionId};
use turnseal_formats::runner::Stream;
use turnseal_projections::{Lifecycle, ResumePoint, Turn};

use super::pipe::{Held, Pipe};
use super::rewind::rewind;
use super::sandbox::Sandbox;
use super::slots::Slot;
use super::snapshots::WorkingTree;
use super::start::{Begun, Unclaimed, interruption, is_waiting};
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
    pub(super) starting: Option<JoinHandle<Result<Unclaimed>>>,
    /// The same for [`Writer::rewind`].
    rewinding: Option<JoinHandle<Result<()>>>,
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
        Ok(Self { pipe, turn: None, starting: None, rewinding: None, tree: None, unread: None })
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
    /// A runner starts a new thread, as its old one holds those turns.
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
        let files = self.tree.clone().map(|tree| {
            before
                .map(|before| (tree, before))
                .ok_or_else(|| lacks(format!("snapshot from before `{turn}`")))
        });
        let work = rewind(self.pipe.clone(), turn.to_owned(), files.transpose()?);
        (self.turn, self.rewinding) = (None, Some(tokio::spawn(work)));
        self.finish_rewind().await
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

    pub(super) async fn finish_rewind(&mut self) -> Result<()> {
        let Some(rewinding) = &mut self.rewinding else { return Ok(()) };
        let rewound = rewinding.await;
        self.rewinding = None;
        rewound.map_err(|_| Error::Worker)?
    }

    /// Lets the turn that a dropped [`Writer::begin_next`] began wait for a host again.
    pub(super) async fn give_back(&mut self) -> Result<()> {
        self.finish_rewind().await?;
        let Some(starting) = &mut self.starting else { return Ok(()) };
        let begun = starting.await;
        self.starting = None;
        begun.map_err(|_| Error::Worker)?.map(drop)
    }
}
