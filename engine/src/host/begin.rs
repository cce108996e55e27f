//! The methods of a [`Writer`] that give it a running turn.

use turnseal_core::Event;
use turnseal_projections::Lifecycle;

use super::start::{self, Begun};
use super::turn::ActiveTurn;
use super::writer::Writer;
use crate::{Error, Result};

impl Writer {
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
        self.finish_rewind().await?;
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
            let mut turn = Begun::latest(session)?;
            let requests = Vec::from_iter(
                session.waits().iter().flatten().map(|id| format!("{}:{id}", turn.id)),
            );
            let items = session.turn(false)?.items.into_iter().map(|entry| entry.item);
            let given = items.filter(|item| {
                item.is_request() && !item.status.is_open() && !requests.contains(&item.id)
            });
            turn.given = given.map(|item| item.id).collect();
            (!requests.is_empty()).then_some((turn, requests))
        };
        let (turn, requests) = self.pipe.read(waiting).await?.unzip();
        Ok(self.run(turn).zip(requests))
    }

    /// The turn that this writer has begun and not ended, for a host that cannot keep the borrow.
    pub fn turn(&mut self) -> Option<ActiveTurn<'_>> {
        Some(ActiveTurn { turn: self.turn.clone()?, writer: self })
    }

    fn run(&mut self, turn: Option<Begun>) -> Option<ActiveTurn<'_>> {
        self.pipe.own(&self.turn.insert(turn?.into()).id);
        self.turn()
    }
}
