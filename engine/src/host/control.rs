//! What anyone may do to a session without its lock, from any process.

use turnseal_core::{
    Decision, Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Record, Route, SessionId,
    SessionInfo, TitleOrigin,
};
use turnseal_log::Append;
use turnseal_projections::Lifecycle;

use super::turn::lapse;
use crate::recorder::{now, storable};
use crate::{Error, Recorder, Result};

impl Recorder {
    /// Creates a session, unless one has this id.
    pub async fn create(&self, session: &SessionId, info: SessionInfo) -> Result<()> {
        self.create_with(session, vec![storable(now(), &Event::SessionInfo(info))?]).await
    }

    /// The session as it stands: its route, queue, environment and latest turn.
    pub async fn state(&self, session: &SessionId) -> Result<Lifecycle> {
        self.look(session, Lifecycle::clone).await
    }

    /// Queues a turn for [`Writer::begin_next`](crate::Writer::begin_next), and returns its id.
    pub async fn queue(&self, session: &SessionId, prompt: impl Into<String>) -> Result<String> {
        let seqs = self
            .append(session, &[Event::TurnQueued { turn: None, prompt: Some(prompt.into()) }])
            .await?;
        Ok(turnseal_projections::turn_id_at(seqs.start))
    }

    /// Asks the running turn to stop, or takes `turn` out of the queue. Returns whether there was one.
    pub async fn cancel(&self, session: &SessionId, turn: Option<&str>) -> Result<bool> {
        let slot = self.shared.slots.get(session);
        let mut lifecycle = slot.lifecycle.lock().await;
        loop {
            let state = lifecycle.catch_up(self).await?;
            let active = state
                .active()
                .map(|head| head.id.clone())
                .filter(|id| turn.is_none_or(|turn| turn == id));
            let Some(queued) = state.queued().map(|(id, _)| id).find(|id| Some(*id) == turn) else {
                let Some(id) = active else { return Ok(false) };
                return self
                    .append(session, &[Event::TurnCancelling { turn: Some(id) }])
                    .await
                    .map(|_| true);
            };
            // Only if it is still queued: a turn that has just begun is its writer's to end.
            let ended = Event::TurnEnded {
                turn: Some(queued.to_owned()),
                status: Outcome::Cancelled,
                failure: None,
            };
            let append = Append::new(session.as_str(), vec![storable(now(), &ended)?]);
            if self.write_at(lifecycle.size, append).await?.is_some() {
                return Ok(true);
            }
        }
    }

    /// Decides a pending approval of the running turn. Of two decisions the first stands, and the
    /// other fails with [`Error::NotPending`], as does one that comes too late.
    pub async fn decide(
        &self,
        session: &SessionId,
        approval: &str,
        decision: Decision,
        by: &str,
    ) -> Result<()> {
        let (decision, decided_by) = (Some(decision), Some(by.to_owned()));
        let update =
            ItemUpdate { id: approval.to_owned(), decision, decided_by, ..ItemUpdate::default() };
        self.reply(session, update, |detail| matches!(detail, Detail::Approval { .. })).await
    }

    /// Answers a pending question of the running turn, like [`Recorder::decide`].
    pub async fn answer(
        &self,
        session: &SessionId,
        question: &str,
        answer: impl Into<String>,
    ) -> Result<()> {
        let update = ItemUpdate {
            output: Some(answer.into()),
            ..ItemUpdate::ended(question, ItemStatus::Completed)
        };
        self.reply(session, update, |detail| matches!(detail, Detail::InputRequest { .. })).await
    }

    /// Gives the session a title, unless it has one of a stronger origin. A person's locks it.
    pub async fn set_title(
        &self,
        session: &SessionId,
        text: &str,
        origin: TitleOrigin,
    ) -> Result<()> {
        self.require(session).await?;
        self.append(session, &[Event::Title { text: text.to_owned(), origin }]).await.map(drop)
    }

    /// Holds a route until the next turn begins, in place of any other; `None` drops the held one.
    pub async fn hold_route(&self, session: &SessionId, route: Option<Route>) -> Result<()> {
        self.require(session).await?;
        self.append(session, &[Event::RouteHeld { route }]).await.map(drop)
    }

    /// Stores a tombstone, which cancels the session's open turns and makes its writers stale.
    /// It returns the new generation. Closing a closed session changes nothing.
    pub async fn close_session(&self, session: &SessionId) -> Result<u64> {
        let (is_closed, generation) =
            self.look(session, |state| (state.is_closed(), state.generation())).await?;
        if !is_closed {
            match self
                .append(
                    session,
                    &[Event::SessionClosed { generation: generation.saturating_add(1) }],
                )
                .await
            {
                Ok(_) | Err(Error::Closed(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let generation = self.look(session, Lifecycle::generation).await?;
        self.unload(session).await.map(|()| generation)
    }

    /// Lets a closed session take events again.
    pub async fn reopen(&self, session: &SessionId) -> Result<()> {
        if self.look(session, Lifecycle::is_closed).await? {
            self.append(session, &[Event::SessionReopened]).await?;
        }
        Ok(())
    }

    /// Frees what this process holds in memory for a session that is not in use. Nothing is lost.
    pub async fn unload(&self, session: &SessionId) -> Result<()> {
        self.shared.slots.get(session).lifecycle.lock().await.save(self).await?;
        self.shared.slots.forget(session);
        Ok(())
    }

    /// Gives `read` an existing session as it stands.
    pub(super) async fn look<T>(
        &self,
        session: &SessionId,
        read: impl FnOnce(&Lifecycle) -> T,
    ) -> Result<T> {
        let slot = self.shared.slots.get(session);
        let mut lifecycle = slot.lifecycle.lock().await;
        let found = read(lifecycle.catch_up(self).await?);
        if lifecycle.size == 0 { Err(self.absence(session).await) } else { Ok(found) }
    }

    pub(super) async fn create_with(
        &self,
        session: &SessionId,
        records: Vec<Record>,
    ) -> Result<()> {
        let written = self.write_at(0, Append::new(session.as_str(), records)).await?;
        written.map(drop).ok_or_else(|| Error::Exists(session.clone()))
    }

    /// Appends a reply without a condition, which a streaming writer could keep from ever holding,
    /// and then reads whether it was the first.
    async fn reply(
        &self,
        session: &SessionId,
        update: ItemUpdate,
        fits: fn(&Detail) -> bool,
    ) -> Result<()> {
        let not_pending = || Error::NotPending(update.id.clone());
        let pending = |state: &Lifecycle| {
            let request = state
                .item(&update.id)
                .filter(|item| fits(&item.detail) && item.status.is_open())?;
            Some((state.active()?.id.clone(), request.clone()))
        };
        let (turn, mut expected): (String, Item) =
            self.look(session, pending).await?.ok_or_else(not_pending)?;
        let given = lapse(&expected).unwrap_or_else(|| update.clone());
        self.append(session, &[Event::ItemUpdated { turn: Some(turn.clone()), update: given }])
            .await?;
        expected.amend(&update);
        let stands = match self
            .look(session, |state| {
                (state.latest().map(|head| head.id.clone()), state.item(&update.id).cloned())
            })
            .await?
        {
            (Some(latest), item) if latest == turn => item,
            // The writer has already gone on to another turn.
            _ => self.item_of(session, &turn, &update.id).await?,
        };
        let is_own = stands
            .is_some_and(|item| (item.detail, item.output) == (expected.detail, expected.output));
        if is_own { Ok(()) } else { Err(not_pending()) }
    }

    async fn item_of(&self, session: &SessionId, turn: &str, id: &str) -> Result<Option<Item>> {
        let session = self.exact().session(session.as_str()).await?;
        let Some(place) = session.outline().iter().rposition(|head| head.id == turn) else {
            return Ok(None);
        };
        let mut items =
            session.turns(place..place + 1).await?.turns.into_iter().flat_map(|turn| turn.items);
        Ok(items.find(|entry| entry.item.id == format!("{turn}:{id}")).map(|entry| entry.item))
    }
}
