//! Recording a turn: its text and items, its requests to a person, and its end.

use std::sync::Arc;

use turnseal_core::{Decision, Event, Failure, Item, ItemStatus, ItemUpdate, Outcome};
use turnseal_projections::{Lifecycle, RouteChange, TurnStatus};

use super::pipe::Pipe;
use crate::journal::now;
use crate::{Error, Result};

/// A running turn. One that is dropped without an end is recorded as interrupted when the next
/// begins, or when the lock is next taken.
pub struct ActiveTurn<'a> {
    pub(super) pipe: &'a Arc<Pipe>,
    pub(super) id: String,
    pub(super) prompt: String,
    pub(super) route_change: Option<RouteChange>,
}

impl ActiveTurn<'_> {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the person asked.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// What a held route changed as the turn began.
    pub fn route_change(&self) -> Option<&RouteChange> {
        self.route_change.as_ref()
    }

    /// Adds to the reply, without waiting for the disk.
    pub async fn text(&mut self, text: impl Into<String>) -> Result<()> {
        self.record(Event::text(text)).await
    }

    /// Adds an item, an update to one, or any other event, without waiting for the disk.
    pub async fn record(&mut self, event: impl Into<Event>) -> Result<()> {
        self.pipe.push(event.into()).await
    }

    /// Returns once every event so far is durable. Await it before a tool's effects begin.
    pub async fn durable(&mut self) -> Result<()> {
        self.pipe.flush().await
    }

    /// Stores an [approval](Item::approval) or a [question](Item::question), and only then calls
    /// `announce`. It waits for [`decide`](crate::Recorder::decide) or
    /// [`answer`](crate::Recorder::answer), from any process, and returns the updated item.
    ///
    /// Its status is `completed` if it was approved or answered, and `declined` if denied. If it
    /// lapses, or the turn is cancelled meanwhile, it is `cancelled`.
    pub async fn ask(&mut self, request: Item, announce: impl FnOnce(&Item)) -> Result<Item> {
        self.record(request.clone()).await?;
        self.durable().await?;
        announce(&request);
        let pipe = self.pipe;
        loop {
            let appended = pipe.journal.news();
            let give_up = |session: &Lifecycle| {
                let item = session.item(&request.id).filter(|item| item.status.is_open())?;
                lapse(item).or_else(|| {
                    is_cancelled(session)
                        .then(|| ItemUpdate::ended(&item.id, ItemStatus::Cancelled))
                })
            };
            let decide =
                |session: &Lifecycle| give_up(session).map(Event::from).into_iter().collect();
            let item = pipe.commit(decide, |session| session.item(&request.id).cloned()).await?;
            match item.ok_or_else(|| Error::NotPending(request.id.clone()))? {
                item if item.status.is_open() => appended.await,
                item => return Ok(item),
            }
        }
    }

    /// Completes once someone has asked the turn to stop. Race it against the turn's work.
    ///
    /// The future does not borrow the turn, so that the work can go on recording.
    pub fn cancelled(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let (journal, slot) = (self.pipe.journal.clone(), self.pipe.slot.clone());
        async move {
            loop {
                let appended = journal.news();
                // Spawned, so that a caller who stops polling cannot leave the state locked.
                let (journal, slot) = (journal.clone(), slot.clone());
                let look = tokio::spawn(async move {
                    slot.lifecycle.lock().await.catch_up(&journal).await.map(is_cancelled)
                });
                if look.await.map_err(|_| Error::Worker)?? {
                    return Ok(());
                }
                appended.await;
            }
        }
    }

    /// Ends the turn as completed, durably.
    pub async fn finish(self) -> Result<()> {
        self.end(Outcome::Completed).await
    }

    /// Ends the turn with this status, durably.
    pub async fn end(self, status: Outcome) -> Result<()> {
        self.end_with(status, None).await
    }

    /// Ends the turn as failed, durably. The provider's error text gives the failure its class.
    pub async fn fail(self, error: &str) -> Result<()> {
        self.end_with(Outcome::Failed, Some(Failure::from_text(error))).await
    }

    pub(super) async fn end_with(
        mut self,
        status: Outcome,
        failure: Option<Failure>,
    ) -> Result<()> {
        self.record(Event::TurnEnded { turn: Some(self.id.clone()), status, failure }).await?;
        self.durable().await
    }
}

fn is_cancelled(session: &Lifecycle) -> bool {
    session.active().is_none_or(|turn| turn.status == TurnStatus::Cancelling)
}

/// The update that ends a request whose time is up.
pub(super) fn lapse(request: &Item) -> Option<ItemUpdate> {
    let has_lapsed = request.expires_at().is_some_and(|at| at <= now());
    has_lapsed.then(|| ItemUpdate {
        decision: Some(Decision::Expired),
        ..ItemUpdate::ended(&request.id, ItemStatus::Cancelled)
    })
}
