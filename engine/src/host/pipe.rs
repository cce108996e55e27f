//! Stores a writer's events in the background. Those that come during one sync share the next.

use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;
use turnseal_core::{Event, RECORD_BYTES_MAX, Record, SessionId};
use turnseal_log::{Append, Fence, Lock};
use turnseal_projections::Lifecycle;

use super::slots::Slot;
use crate::journal::{Journal, Presence, Projector, now, storable};
use crate::parallel::locked;
use crate::{Error, Result};

/// A writer that is this far ahead of the disk waits for it.
const PENDING_BYTES_MAX: usize = 1 << 20;

/// A writer's queue of events. It owns the session's lock, so that the lock is held until the events
/// of a dropped writer are stored.
pub(super) struct Pipe {
    pub(super) journal: Journal,
    pub(super) session: SessionId,
    pub(super) slot: Arc<Slot>,
    generation: u64,
    fence: Fence,
    pending: Mutex<Pending>,
    held: Mutex<Option<Held>>,
}

#[derive(Default)]
struct Pending {
    events: Vec<(Record, Event)>,
    bytes: usize,
    is_scheduled: bool,
    /// Why some events could not be stored. Later events are then refused, so that the log has no gap.
    failure: Option<Arc<Error>>,
}

impl Pending {
    fn check(&self) -> Result<()> {
        match self.failure.as_ref().map(|failure| (failure, &**failure)) {
            None => Ok(()),
            Some((_, Error::Closed(session))) => Err(Error::Closed(session.clone())),
            Some((failure, _)) => Err(Error::Stopped(failure.clone())),
        }
    }
}

impl Pipe {
    pub(super) fn new(
        journal: &Journal,
        session: &SessionId,
        slot: Arc<Slot>,
        generation: u64,
        held: Held,
    ) -> Arc<Self> {
        let (journal, session, fence) = (journal.clone(), session.clone(), held.lock.fence());
        Arc::new(Self {
            journal,
            session,
            slot,
            generation,
            fence,
            pending: Mutex::default(),
            held: Some(held).into(),
        })
    }

    /// Takes an event, to be stored soon.
    pub(super) async fn push(self: &Arc<Self>, event: Event) -> Result<()> {
        let record = storable(now(), &event)?;
        if record.payload.len() > RECORD_BYTES_MAX {
            let (what, size) = ("the bytes in an event", record.payload.len());
            return Err(
                turnseal_log::Error::TooLarge { what, size, limit: RECORD_BYTES_MAX }.into()
            );
        }
        if locked(&self.pending).bytes > PENDING_BYTES_MAX {
            self.flush().await?;
        }
        let mut pending = locked(&self.pending);
        pending.check()?;
        pending.bytes += record.payload.len();
        pending.events.push((record, event));
        if !std::mem::replace(&mut pending.is_scheduled, true) {
            tokio::spawn(self.clone().store_pending());
        }
        Ok(())
    }

    /// Returns once every event taken so far is durable.
    pub(super) async fn flush(self: &Arc<Self>) -> Result<()> {
        // In a task of its own, so that a caller who gives up cannot drop events in mid-flight.
        tokio::spawn(self.clone().store_pending()).await.map_err(|_| Error::Worker)?;
        locked(&self.pending).check()
    }

    /// Stores the events that `decide` gives for the current state, and calls `read` with the new
    /// state. If another process appends first, `decide` is called again.
    pub(super) async fn commit<T>(
        self: &Arc<Self>,
        mut decide: impl FnMut(&Lifecycle) -> Vec<Event>,
        read: impl FnOnce(&Lifecycle) -> T,
    ) -> Result<T> {
        self.flush().await?;
        let mut lifecycle = self.slot.lifecycle.lock().await;
        loop {
            lifecycle.catch_up(&self.journal).await?;
            let (at, events) = (now(), decide(&lifecycle.state).into_iter());
            let mut events =
                events.map(|event| Ok((storable(at, &event)?, event))).collect::<Result<_>>()?;
            if self.try_append(&mut lifecycle, &mut events).await? {
                return Ok(read(&lifecycle.state));
            }
        }
    }

    /// Calls `read` with the session's current state, which includes every event taken so far.
    pub(super) async fn read<T>(self: &Arc<Self>, read: impl FnOnce(&Lifecycle) -> T) -> Result<T> {
        self.commit(|_| Vec::new(), read).await
    }

    pub(super) fn unlock(&self) {
        locked(&self.held).take();
    }

    async fn store_pending(self: Arc<Self>) {
        let mut lifecycle = self.slot.lifecycle.lock().await;
        let mut events = {
            let mut pending = locked(&self.pending);
            (pending.bytes, pending.is_scheduled) = (0, false);
            let events = std::mem::take(&mut pending.events);
            if events.is_empty() || pending.failure.is_some() {
                return;
            }
            events
        };
        let stored = async {
            while !self.try_append(&mut lifecycle, &mut events).await? {
                lifecycle.catch_up(&self.journal).await?;
            }
            Ok(())
        };
        if let Err(failure) = stored.await {
            locked(&self.pending).failure = Some(Arc::new(failure));
        }
    }

    /// Appends and takes `events`, unless the log has records that `lifecycle` has not seen.
    async fn try_append(
        &self,
        lifecycle: &mut Projector<Lifecycle>,
        events: &mut Vec<(Record, Event)>,
    ) -> Result<bool> {
        if lifecycle.state.is_closed() || lifecycle.state.generation() != self.generation {
            return Err(Error::Closed(self.session.clone()));
        }
        if events.is_empty() {
            return Ok(true);
        }
        let mut append = Append::new(
            self.session.as_str(),
            events.iter().map(|(record, _)| record.clone()).collect(),
        );
        append.fence = Some(self.fence.clone());
        if self.journal.write_at(lifecycle.size, append).await?.is_none() {
            return Ok(false);
        }
        lifecycle.apply(events.drain(..).map(|(record, event)| (record.at, event)));
        Ok(true)
    }
}

/// The locks that a writer holds. They are released in this order, so that the next holder finds
/// them all free.
pub(super) struct Held {
    pub(super) _presence: Presence,
    pub(super) lock: Lock,
    pub(super) _local: OwnedMutexGuard<()>,
}
