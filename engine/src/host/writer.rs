//! [`Writer`], which holds a session's lock and begins its turns.

use std::sync::Arc;

use turnseal_core::{Event, Outcome, SessionId};
use turnseal_projections::{Lifecycle, ResumePoint, Turn};

use super::pipe::{Held, Pipe};
use super::slots::Slot;
use super::turn::ActiveTurn;
use crate::Result;
use crate::journal::Journal;

/// The right to run a session's turns, from [`Recorder::lock`](crate::Recorder::lock).
///
/// Once the session is closed, every write fails with [`Error::Closed`](crate::Error::Closed), even
/// if it is reopened. A dropped writer keeps the lock until the events that it took are stored, but
/// only [`Writer::unlock`] waits for that and reports a failure.
pub struct Writer {
    pub(super) pipe: Arc<Pipe>,
}

/// The event that ends a turn that was left open, if there is one.
fn interruption(session: &Lifecycle) -> Option<Event> {
    let turn = Some(session.active()?.id.clone());
    Some(Event::TurnEnded { turn, status: Outcome::Interrupted, failure: None })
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
        let recovered =
            pipe.commit(|session| interruption(session).into_iter().collect(), |_| ()).await;
        recovered.inspect_err(|_| pipe.unlock()).map(|()| Self { pipe })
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
        let start = Event::prompt(prompt);
        self.start(|_| Some(start.clone())).await?.ok_or(crate::Error::Worker)
    }

    /// Begins the turn that has been [queued](crate::Recorder::queue) longest, if any is.
    ///
    /// Do not race it: if the future is dropped, the turn may have begun, and is then interrupted.
    pub async fn begin_next(&mut self) -> Result<Option<ActiveTurn<'_>>> {
        self.start(|session| {
            Some(Event::TurnStarted {
                turn: Some(session.queued().next()?.0.to_owned()),
                prompt: None,
            })
        })
        .await
    }

    /// Takes an event without waiting for the disk. It is stored soon, and in order.
    pub async fn record(&mut self, event: impl Into<Event>) -> Result<()> {
        self.pipe.push(event.into()).await
    }

    /// Returns once every event taken so far is durable.
    pub async fn durable(&mut self) -> Result<()> {
        self.pipe.flush().await
    }

    /// Makes every event durable, and frees the lock.
    pub async fn unlock(self) -> Result<()> {
        let flushed = self.pipe.flush().await;
        let saved = self.pipe.slot.lifecycle.lock().await.save(&self.pipe.journal).await;
        self.pipe.unlock();
        flushed.and(saved)
    }

    /// Begins the turn that `start` gives. The held route is applied in the same append, so that a
    /// crash cannot lose it.
    async fn start(
        &mut self,
        start: impl Fn(&Lifecycle) -> Option<Event>,
    ) -> Result<Option<ActiveTurn<'_>>> {
        let mut change = None;
        let decide = |session: &Lifecycle| {
            let start = start(session);
            change = start.as_ref().map(|_| session.route_change());
            let route = change.clone().flatten().map(|change| Event::Route(change.route));
            start
                .map(|start| [interruption(session), route, Some(start)])
                .into_iter()
                .flatten()
                .flatten()
                .collect()
        };
        let read = |session: &Lifecycle| {
            Some((session.latest()?.id.clone(), session.prompt().unwrap_or("").to_owned()))
        };
        let latest = self.pipe.commit(decide, read).await?;
        Ok(change.zip(latest).map(|(route_change, (id, prompt))| ActiveTurn {
            pipe: &self.pipe,
            id,
            prompt,
            route_change,
        }))
    }
}
