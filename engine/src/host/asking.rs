//! A turn's side of approvals and questions: storing a request, and waiting for its reply.

use std::sync::Arc;

use turnseal_core::{Event, Item, ItemStatus, ItemUpdate};
use turnseal_projections::Lifecycle;

use super::pipe::Pipe;
use super::replies::lapse;
use super::turn::{ActiveTurn, is_cancelled};
use crate::{Error, Result};

impl ActiveTurn<'_> {
    /// Stores an [approval](Item::approval) or a [question](Item::question), and only then calls
    /// `announce`, with the request under the id to [decide](crate::Recorder::decide) or
    /// [answer](crate::Recorder::answer) it by. It waits for that, and returns the updated item.
    ///
    /// Its status is `completed` if it was approved or answered, and `declined` if denied. If it
    /// lapses, or the turn is cancelled meanwhile, it is `cancelled`.
    pub async fn ask(&mut self, request: Item, announce: impl FnOnce(&Item)) -> Result<Item> {
        let announced = Item { id: self.request(request.clone()).await?, ..request.clone() };
        announce(&announced);
        match self.reply(&announced.id).await {
            Err(Error::NotPending(_)) => Ok(Item { status: ItemStatus::Cancelled, ..request }),
            reply => reply.map(|reply| Item { id: request.id, ..reply }),
        }
    }

    /// The first half of [`ActiveTurn::ask`]. It stores a request durably, and returns an id that
    /// names no other in the session.
    pub async fn request(&mut self, request: Item) -> Result<String> {
        self.store_request(request, false).await
    }

    /// Like [`ActiveTurn::request`], and the turn goes on waiting if its host stops. The request
    /// can be decided meanwhile, and the next host [resumes](crate::Writer::resume) the turn.
    pub async fn request_resumable(&mut self, request: Item) -> Result<String> {
        self.store_request(request, true).await
    }

    /// The second half of [`ActiveTurn::ask`]. It does not borrow the turn.
    ///
    /// A resumable turn durably stops waiting before this returns. So after a crash no host acts
    /// on the same approval again.
    pub fn reply(&self, request: &str) -> impl Future<Output = Result<Item>> + Send + use<> {
        let (pipe, turn) = (Arc::downgrade(&self.writer.pipe), self.turn.id.clone());
        let (id, is_taken) = (self.own_id(request), self.turn.has_given(request));
        let journal = self.writer.pipe.journal.clone();
        async move {
            let not_pending = || Error::NotPending(id.clone());
            loop {
                let appended = journal.news();
                let pipe = pipe
                    .upgrade()
                    .filter(|pipe| !pipe.is_unlocked() && !is_taken)
                    .ok_or_else(not_pending)?;
                // Spawned, so that a caller who stops polling cannot leave the state locked.
                let look = tokio::spawn(settle(pipe, turn.clone(), id.clone()));
                match look.await.map_err(|_| Error::Worker)??.ok_or_else(not_pending)? {
                    item if item.status.is_open() => appended.await,
                    item => return Ok(item),
                }
            }
        }
    }

    /// Like [`ActiveTurn::reply`], but gives `None` at once if the request is still pending.
    pub async fn try_reply(&mut self, request: &str) -> Result<Option<Item>> {
        let item =
            settle(self.writer.pipe.clone(), self.turn.id.clone(), self.own_id(request)).await?;
        let item = item
            .filter(|_| !self.turn.has_given(request))
            .ok_or_else(|| Error::NotPending(request.to_owned()))?;
        Ok(Some(item).filter(|item| !item.status.is_open()))
    }

    fn own_id(&self, request: &str) -> String {
        request.strip_prefix(&format!("{}:", self.turn.id)).unwrap_or(request).to_owned()
    }

    async fn store_request(&mut self, request: Item, is_resumable: bool) -> Result<String> {
        if !request.is_request() || request.status != ItemStatus::Pending {
            let cause = "a request is a pending approval or question".to_owned();
            return Err(turnseal_log::Error::Invalid(cause).into());
        }
        let mut id = String::new();
        let store = |session: &Lifecycle| {
            // The same request may still be pending, from a call that was dropped.
            let is_free = |id: &String| {
                session
                    .item(id)
                    .is_none_or(|known| *known == Item { id: id.clone(), ..request.clone() })
            };
            let numbered = (2..).map(|number| format!("{}#{number}", request.id));
            id = [request.id.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
            let waiting =
                is_resumable.then(|| Event::TurnWaiting { turn: None, request: Some(id.clone()) });
            [Item { id: id.clone(), ..request.clone() }.into()].into_iter().chain(waiting).collect()
        };
        self.writer.pipe.commit(store, |_| ()).await?;
        Ok(format!("{}:{id}", self.turn.id))
    }
}

/// The request as it stands, after ending it if it has lapsed or its turn is cancelled.
async fn settle(pipe: Arc<Pipe>, turn: String, id: String) -> Result<Option<Item>> {
    let request = |session: &Lifecycle| {
        session.latest().filter(|head| head.id == turn)?;
        session.request(&format!("{turn}:{id}")).cloned()
    };
    let decide = |session: &Lifecycle| {
        let Some(item) = request(session) else { return Vec::new() };
        let cancel =
            || is_cancelled(session, &turn).then(|| ItemUpdate::ended(&id, ItemStatus::Cancelled));
        let given_up = item.status.is_open().then(|| lapse(&item).or_else(cancel)).flatten();
        let is_settled = !item.status.is_open() || given_up.is_some();
        let resumed = Some(id.clone())
            .filter(|id| is_settled && session.waits().iter().flatten().any(|own| own == id));
        let resumed = resumed.map(|id| Event::TurnResumed { turn: None, request: Some(id) });
        given_up.map(Event::from).into_iter().chain(resumed).collect()
    };
    pipe.commit(decide, request).await
}
