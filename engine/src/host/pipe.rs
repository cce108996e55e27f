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
    /// The last turn that this writer began or resumed.
    own_turn: Mutex<Option<String>>,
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
            own_turn: None.into(),
        })
    }

    /// Waits until the writer is not too far ahead of the disk.
    pub(super) async fn room(self: &Arc<Self>) -> Result<()> {
        if locked(&self.pending).bytes > PENDING_BYTES_MAX { self.flush().await } else { Ok(()) }
    }

    /// Takes all of these events or none, to be stored soon and together.
    pub(super) fn push(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let events = with_records(events)?;
        let mut pending = locked(&self.pending);
        pending.check()?;
        pending.bytes += events.iter().map(|(record, _)| record.payload.len()).sum::<usize>();
        pending.events.extend(events);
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
            let mut events = with_records(decide(&lifecycle.state))?;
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

    pub(super) fn is_unlocked(&self) -> bool {
        locked(&self.held).is_none()
    }

    /// Makes `turn` the one that events go to unless they name another.
    pub(super) fn own(&self, turn: &str) {
        *locked(&self.own_turn) = Some(turn.to_owned());
    }

    /// If someone else has begun a turn since, it makes the events name the writer's own.
    fn address(&self, session: &Lifecycle, events: &mut [(Record, Event)]) {
        let own = locked(&self.own_turn);
        if own.is_none() || own.as_ref() == session.latest().map(|head| &head.id) {
            return;
        }
        for (record, event) in events.iter_mut().take_while(|(_, event)| !is_start(event)) {
            if let Some(turn @ None) = event.turn_mut() {
                turn.clone_from(&own);
                *record = Record::event(record.at, event);
            }
        }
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
        self.address(&lifecycle.state, events);
        let mut append = Append::new(
            self.session.as_str(),
            events.iter().map(|(record, _)| record.clone()).collect(),
        );
        append.fence = Some(self.fence.clone());
        if self.journal.write_at(lifecycle.size, append).await?.is_none() {
            return Ok(false);
        }
        let has_start = events.iter().any(|(_, event)| is_start(event));
        lifecycle.apply(events.drain(..).map(|(record, event)| (record.at, event)));
        lifecycle
            .state
            .latest()
            .filter(|_| has_start)
            .into_iter()
            .for_each(|head| self.own(&head.id));
        Ok(true)
    }
}

fn is_start(event: &Event) -> bool {
    matches!(event, Event::TurnStarted { .. })
}

fn with_records(events: impl IntoIterator<Item = Event>) -> Result<Vec<(Record, Event)>> {
    let at = now();
    let with_record = |event| {
        let record = storable(at, &event)?;
        let (what, size, limit) = ("the bytes in an event", record.payload.len(), RECORD_BYTES_MAX);
        if size > limit {
            return Err(turnseal_log::Error::TooLarge { what, size, limit }.into());
        }
        Ok((record, event))
    };
    events.into_iter().map(with_record).collect()
}

/// The locks that a writer holds. They are released in this order, so that the next holder finds
/// them all free.
pub(super) struct Held {
    pub(super) _presence: Presence,
    pub(super) lock: Lock,
    pub(super) _local: OwnedMutexGuard<()>,
}
