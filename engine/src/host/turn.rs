//! Recording a turn: its text and items, what a person sends into it, and its end.

use std::sync::Arc;

use turnseal_core::{Blob, Detail, Event, Failure, Item, Outcome};
use turnseal_projections::{Lifecycle, RouteChange, TurnStatus};

use super::start::Begun;
use super::writer::Writer;
use crate::Result;

/// A running turn. One that is dropped without an end is recorded as interrupted when the next
/// begins, or when the lock is next taken.
///
/// Its futures can be raced: one that is dropped has either taken its events or not, and loses
/// nothing that others sent.
pub struct ActiveTurn<'a> {
    pub(super) writer: &'a mut Writer,
    pub(super) turn: Arc<Begun>,
}

impl ActiveTurn<'_> {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.turn.id
    }

    /// What the person asked.
    pub fn prompt(&self) -> &str {
        &self.turn.prompt
    }

    /// What a held route changed as the turn began.
    pub fn route_change(&self) -> Option<&RouteChange> {
        self.turn.route_change.as_ref()
    }

    /// Adds to the reply, without waiting for the disk.
    pub async fn text(&mut self, text: impl Into<String>) -> Result<()> {
        self.record(Event::text(text)).await
    }

    /// Adds an item, an update to one, or any other event, without waiting for the disk.
    pub async fn record(&mut self, event: impl Into<Event>) -> Result<()> {
        self.writer.record(event).await
    }

    /// Like [`ActiveTurn::record`], for events that a crash must not part, such as a compaction.
    pub async fn record_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.writer.record_all(events).await
    }

    /// Adds an attachment or a large output, without waiting for the disk. A session stores the
    /// same bytes once.
    pub async fn attach(&mut self, blob: Blob) -> Result<()> {
        let pipe = &self.writer.pipe;
        pipe.flush().await?;
        let (stored, _) = pipe.slot.contents(&pipe.journal, |all| all.blob(&blob.digest)).await?;
        let text =
            format!("attached {} ({})", blob.name.as_deref().unwrap_or("a blob"), blob.digest);
        let notice = Item::new(&blob.digest, Detail::Notice, text).into();
        pipe.push(stored.is_none().then_some(Event::Blob(blob)).into_iter().chain([notice]))
    }

    /// Returns once every event so far is durable. Await it before a tool's effects begin.
    pub async fn durable(&mut self) -> Result<()> {
        self.writer.durable().await
    }

    /// Completes once someone has asked the turn to stop. Race it against the turn's work.
    ///
    /// The future does not borrow the turn, so that the work can go on recording.
    pub fn cancelled(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let turn = self.turn.clone();
        self.writer.until(move |session| is_cancelled(session, &turn.id).then_some(()))
    }

    /// Completes once [`ActiveTurn::steering`] has a message. It does not borrow the turn.
    pub fn steered(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let turn = self.turn.clone();
        self.writer.until(move |session| {
            session.steering().next().filter(|_| !is_cancelled(session, &turn.id)).map(drop)
        })
    }

    /// Takes the messages that have been [sent](crate::Recorder::steer) into the turn, and records
    /// them in it as the person's. Call it between the model's steps.
    pub async fn steering(&mut self) -> Result<Vec<String>> {
        let message = |(id, text): (&str, &str)| Item::new(id, Detail::UserMessage, text);
        let pipe = &self.writer.pipe;
        let own = |session: &Lifecycle| {
            Vec::from_iter(
                session.steering().filter(|_| !is_cancelled(session, &self.turn.id)).map(message),
            )
        };
        let items = pipe.read(own).await?;
        let texts = items.iter().map(|item| item.text.clone()).collect();
        pipe.push(items.into_iter().map(Event::from)).map(|()| texts)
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

    pub(super) async fn end_with(self, status: Outcome, failure: Option<Failure>) -> Result<()> {
        let unrecorded =
            |error| Item::new("snapshot", Detail::Warning, format!("no snapshot: {error}")).into();
        let snapshot = self.last_snapshot().await.unwrap_or_else(|error| Some(unrecorded(error)));
        let ended = Event::TurnEnded { turn: Some(self.turn.id.clone()), status, failure };
        self.writer.pipe.push(snapshot.into_iter().chain([ended]))?;
        self.writer.turn = None;
        self.writer.durable().await
    }

    async fn last_snapshot(&self) -> Result<Option<Event>> {
        let (Some(tree), pipe) = (&self.writer.tree, &self.writer.pipe) else { return Ok(None) };
        let turn = pipe.read(|session| session.turn(false)).await?;
        let items = turn.into_iter().flat_map(|turn| turn.items);
        let edited = items.flat_map(|entry| match entry.item.detail {
            Detail::FileChange { changes } => changes,
            _ => Vec::new(),
        });
        let (before, _) = pipe
            .slot
            .contents(&pipe.journal, |all| all.tree_before(self.id()).map(str::to_owned))
            .await?;
        let Some(before) = before else { return Ok(None) };
        let snapshot =
            tree.snapshot_since(&before, edited.map(|change| change.path).collect()).await?;
        Ok(Some(Event::Snapshot(snapshot)))
    }
}

pub(super) fn is_cancelled(session: &Lifecycle, turn: &str) -> bool {
    session.active().is_none_or(|head| head.id != turn || head.status == TurnStatus::Cancelling)
}
